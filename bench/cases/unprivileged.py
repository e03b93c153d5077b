"""The perf and proc backends beside the tools that an ordinary user has."""

import os
from collections.abc import Iterator

from harness import SCHEDWHY, Bench, Command, Row, Tracer
from harness import at_most, background, overheads, percent, race, seconds, wait_until, workload


def perf_overhead(bench: Bench) -> Row:
    peer = ["perf", "record", "--switch-events", "-e", "dummy"]
    tracers = {
        "ours": Tracer([SCHEDWHY, "--backend", "perf", "-o", os.devnull, "--"]),
        "peer": Tracer([*peer, "-q", "-N", "-o", "perf.data", "--"]),
    }
    cost = overheads(tracers, bench.rounds(11))
    what = "perf backend: overhead"
    return at_most(what, cost["ours"], cost["peer"], 1, percent, peer=" ".join(peer))


def polling_cost(bench: Bench, what: str, load: Command, threads: int, peer: str) -> Row:
    """The CPU time for a report each second on every thread of one process."""
    reports = bench.size(2, 1)
    with background(load) as process:
        pid = process.pid
        wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) > threads, "the threads to start")
        peers: dict[str, Command] = {
            "pidstat -t -u -w": ["pidstat", "-t", "-u", "-w", "-p", pid, 1, reports],
            # Its first report is the reading that the others start from.
            "top -H": ["top", "-H", "-b", "-p", pid, "-d", 1, "-n", reports + 1],
        }
        ours: Command = [SCHEDWHY, "--backend", "proc", "-p", pid, "-I", 1, "-d", reports]
        every_row = ["--by", "thread", "--top", "0"]
        used = race({"ours": [*ours, *every_row], peer: peers[peer]}, bench.rounds(3))
    what = f"proc backend: CPU for {reports} s of {threads:,} {what}"
    return at_most(what, used["ours"].cpu, used[peer].cpu, 1, seconds, peer=peer)


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "pidstat", "top")
    yield perf_overhead(bench)
    idle, waking, pidstat = workload("throng"), workload("antics"), "pidstat -t -u -w"
    yield polling_cost(bench, "idle threads", [idle, 1000, 60000], 1000, pidstat)
    yield polling_cost(bench, "waking threads", [waking, "tick", 1000], 1000, pidstat)
    yield polling_cost(bench, "idle threads", [idle, 5000, 60000], 5000, "top -H")
