"""Starts the `scene` workload, and a tracer that a test can talk to while it runs."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from harness import SCHEDWHY, SLACK, adds_up, runnable_allowance, running_allowance, wait_until
from harness import workload

SCENE = workload("scene")


def ready(spawn, *scene, prefix=(), **popen):
    """A scene that has finished setting itself up."""
    process = spawn(*prefix, SCENE, *scene, stdout=subprocess.PIPE, **popen)
    assert process.stdout.readline() == b"ready\n"
    return process


def tell(process):
    process.stdin.write(b"\n")
    process.stdin.flush()


def counters_when_stopped(pid):
    """Stops a process, and gives the kernel's CPU time, run delay and switches for it."""
    os.kill(pid, signal.SIGSTOP)
    # The kernel names the function only once the thread is off its CPU.
    wait_until(lambda: "signal" in Path(f"/proc/{pid}/wchan").read_text())
    ran, waited, _ = Path(f"/proc/{pid}/schedstat").read_text().split()
    switches = re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(ran), int(waited), sum(map(int, switches))


class Between:
    """Lets processes run only inside the window, so that the kernel's counters cover just that."""

    def __init__(self, pids, seconds=1):
        self.before = {pid: counters_when_stopped(pid) for pid in pids}
        forth, back = (" ".join(map(str, order)) for order in (pids, reversed(pids)))
        # A throttled process takes the signal only when it next runs.
        stopped = f"until grep -q signal /proc/$pid/wchan; do sleep {0.02 * SLACK}; done"
        script = f"kill -CONT {forth}; sleep {seconds}; kill -STOP {back}"
        script += f"; for pid in {forth}; do {stopped}; done"
        self.source = ["-p", ",".join(map(str, pids)), "--", "sh", "-c", script]

    def counted(self, pid):
        return [now - then for now, then in zip(counters_when_stopped(pid), self.before[pid])]


def check_against_truth(row, own, stolen_ns):
    """The bounds of docs/states.md, against a thread of the `truth` workload."""
    allowed = running_allowance(own["cpu_ns"], own["slices"]) + stolen_ns
    assert abs(row["running_ns"] - own["cpu_ns"]) <= allowed, (row, own)
    allowed = runnable_allowance(own["run_delay_ns"], own["slices"]) + stolen_ns
    assert abs(row["runnable_ns"] - own["run_delay_ns"]) <= allowed, (row, own)
    assert abs(row["slices"] - own["slices"]) <= 4, (row, own)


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
