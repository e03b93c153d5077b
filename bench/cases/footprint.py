"""How soon `stat` is done with a trivial command, and how much memory many threads take."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness import (
    MB,
    SCHEDWHY,
    Bench,
    Row,
    at_most,
    background,
    measure,
    megabytes,
    race,
    seconds,
    under,
    wait_until,
    workload,
)

THREADS = 5000
PERF = "perf sched record"


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", root=True)
    stat = [SCHEDWHY, "--backend", "bpf"]
    took = race(
        {"ours": [*stat, "--", "true"], PERF: [*PERF.split(), "-o", "perf.data", "--", "true"]},
        bench.rounds(9),
    )
    what = "`schedwhy -- true`, start to finish"
    yield at_most(what, took["ours"].wall, took[PERF].wall, 1 / 10, seconds, peer=PERF)

    with background([workload("throng"), THREADS, 60000]) as throng:
        wait_until(lambda: len(os.listdir(f"/proc/{throng.pid}/task")) > THREADS, "the threads")
        used = measure([*stat, "--json", "-o", "stat.json", "-p", throng.pid, "-d", "500ms"])
    if len(json.loads(Path("stat.json").read_text())["threads"]) <= THREADS:
        raise RuntimeError("threads are missing from the report")
    yield under(f"memory of `stat` with {THREADS:,} threads", used.peak, 64 * MB, megabytes)
