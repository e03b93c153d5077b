"""What tracing costs a real server: Redis under redis-benchmark, on loopback.

Both share one CPU and there is one client, so every request takes two wakeups and two switches.
That is the worst case: a server with a backlog switches far less often. Such a backlog, of 500
pipelined requests, is the reference that a tracer leaves alone but a noisy host slows alike.
"""

import csv
import socket
import statistics
from collections.abc import Callable, Iterator

from harness import (
    NO_TRACER,
    SCHEDWHY,
    WORKLOAD_CPU,
    Bench,
    Row,
    Tracer,
    background,
    beside,
    medians,
    output,
    percent,
    pinned,
    wait_until,
)

HOST = "127.0.0.1"
PERF = "perf sched record"
VIEWS = ("stat", "record", "explain")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "redis-server", "redis-benchmark", root=True)
    port, log = str(free_port()), bench.scratch / "redis.log"
    server = ["redis-server", "--bind", HOST, "--port", port, "--save", "", "--logfile", str(log)]
    client = ["redis-benchmark", "-h", HOST, "-p", port, "-c", "1", "-t", "get", "--csv"]
    requests = bench.size(3000, 1000)
    tracers = {
        "": NO_TRACER,
        PERF: Tracer([*PERF.split(), "-o", "perf.data"]),
        **{
            view: Tracer([SCHEDWHY, view, "--backend", "bpf", "-n", "redis-*", "-o", view])
            for view in VIEWS
        },
    }

    def rate(*options: str) -> float:
        table = output(pinned(WORKLOAD_CPU, [*client, *options]))
        return float(next(csv.DictReader(table.splitlines()))["rps"])

    def relative_time() -> float:
        return rate("-P", "500", "-n", str(30 * requests)) / rate("-n", str(requests))

    def under(tracer: Tracer) -> Callable[[], float]:
        def sample() -> float:
            with tracer.attached():
                return statistics.median(relative_time() for _ in range(bench.rounds(5)))

        return sample

    with background(pinned(WORKLOAD_CPU, server)):
        wait_until(lambda: log.exists() and "Ready to accept" in log.read_text(), "Redis")
        times = medians({name: under(tracer) for name, tracer in tracers.items()}, bench.rounds(15))

    def cost(name: str) -> float:
        return times[name] / times[""] - 1

    for view in VIEWS:
        what = f"time added to a Redis request by `{view}`"
        yield beside(what, cost(view), cost(PERF), percent, peer=PERF)
