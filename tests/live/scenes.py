"""Starts the `scene` workload, and a tracer that a test can talk to while it runs."""

import json
import subprocess

from harness import SCHEDWHY, adds_up, workload

SCENE = workload("scene")


def ready(spawn, *scene, prefix=(), **popen):
    """A scene that has finished setting itself up."""
    process = spawn(*prefix, SCENE, *scene, stdout=subprocess.PIPE, **popen)
    assert process.stdout.readline() == b"ready\n"
    return process


def tell(process):
    process.stdin.write(b"\n")
    process.stdin.flush()


class Tracer:
    """`stat` with repeated reports, the first of which shows that tracing has begun."""

    def __init__(self, spawn, *args, interval="50ms"):
        self.process = spawn(SCHEDWHY, "--json", "-I", interval, *args, stdout=subprocess.PIPE)
        self.reports = []
        self.next()

    def next(self):
        self.reports.append(json.loads(self.process.stdout.readline()))
        return self.reports[-1]

    def finish(self):
        """Each thread's figures added up over all reports, by its last name."""
        self.reports += map(json.loads, self.process.stdout)
        assert self.process.wait() == 0
        threads = {}
        for row in (row for report in self.reports for row in report["threads"]):
            total = threads.setdefault(row["tid"], {"wall_ns": 0})
            total.update(row, wall_ns=total["wall_ns"] + row["wall_ns"])
        adds_up(self.reports[0])
        return {row["comm"]: row for row in threads.values()}
