"""What tracing costs a real server: Redis under redis-benchmark, on loopback.

Both share one CPU and there is one client, so every request takes two wakeups and two switches.
That is the worst case: a server with a backlog switches far less often.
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
    alternate,
    background,
    beside,
    output,
    percent,
    pinned,
    wait_until,
)

HOST = "127.0.0.1"
PERF = "perf sched record"
CONTROL = "untraced again"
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
    client += ["-n", str(bench.size(4000, 1000))]
    tracers = {
        "": NO_TRACER,
        CONTROL: NO_TRACER,
        PERF: Tracer([*PERF.split(), "-o", "perf.data"]),
        **{
            view: Tracer([SCHEDWHY, view, "--backend", "bpf", "-n", "redis-*", "-o", view])
            for view in VIEWS
        },
    }

    def request_time() -> float:
        table = output(pinned(WORKLOAD_CPU, client))
        return 1 / float(next(csv.DictReader(table.splitlines()))["rps"])

    def under(tracer: Tracer) -> Callable[[], list[float]]:
        def runs() -> list[float]:
            with tracer.attached():
                return [request_time() for _ in range(bench.rounds(6))]

        return runs

    with background(pinned(WORKLOAD_CPU, server)):
        wait_until(lambda: log.exists() and "Ready to accept" in log.read_text(), "Redis")
        times = alternate({name: under(tracer) for name, tracer in tracers.items()}, bench.rounds(11))

    def undisturbed(name: str) -> float:
        """A busy host only ever adds time, and to half of all runs: so the fastest tenth counts."""
        runs = sorted(time for turn in times[name] for time in turn)
        return statistics.mean(runs[: len(runs) // 10 + 1])

    def cost(name: str) -> float:
        return undisturbed(name) / undisturbed("") - 1

    for view in VIEWS:
        what = f"time added to a Redis request by `{view}`"
        yield beside(what, cost(view), cost(PERF), percent, peer=PERF)
    yield Row("the same with no tracer, which is the noise", percent(cost(CONTROL)))
