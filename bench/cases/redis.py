"""What tracing costs a real server: Redis under redis-benchmark, on loopback.

Both share one CPU and there is one client, so every request takes two wakeups and two switches.
That is the worst case: a server with a backlog switches far less often.
"""

import csv
import socket
import statistics
from collections.abc import Iterator

from harness import (
    NO_TRACER,
    SCHEDWHY,
    WORKLOAD_CPU,
    Bench,
    Row,
    Tracer,
    Unavailable,
    at_most,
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
AGREEMENT = 0.02
MOST_ROUNDS = 20


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def has_settled(runs: list[float]) -> bool:
    return len(runs) >= 30 and sorted(runs)[2] < min(runs) * (1 + AGREEMENT)


def cost(times: dict[str, list[float]], name: str) -> float:
    """A busy host only ever adds time, often to most runs: so the three fastest count."""
    return statistics.mean(sorted(times[name])[:3]) / statistics.mean(sorted(times[""])[:3]) - 1


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "redis-server", "redis-benchmark", root=True)
    port, log = str(free_port()), bench.scratch / "redis.log"
    server = ["redis-server", "--bind", HOST, "--port", port, "--save", "", "--logfile", str(log)]
    client = ["redis-benchmark", "-h", HOST, "-p", port, "-c", "1", "-t", "get", "--csv"]
    client += ["-n", str(bench.size(3000, 1000))]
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

    times: dict[str, list[float]] = {name: [] for name in tracers}
    with background(pinned(WORKLOAD_CPU, server)):
        wait_until(lambda: log.exists() and "Ready to accept" in log.read_text(), "Redis")
        for _ in range(bench.rounds(MOST_ROUNDS)):
            for name, tracer in tracers.items():
                with tracer.attached():
                    times[name] += [request_time() for _ in range(bench.rounds(6))]
            if all(map(has_settled, times.values())) and abs(cost(times, CONTROL)) < AGREEMENT:
                break
        else:
            if not bench.quick:
                raise Unavailable("the host is too busy: the fastest runs do not agree")

    for view in VIEWS:
        what = f"time added to a Redis request by `{view}`"
        if view == "stat":
            yield beside(what, cost(times, view), cost(times, PERF), percent, peer=PERF)
        else:
            yield at_most(what, cost(times, view), cost(times, PERF), 1 / 3, percent, peer=PERF)
    yield Row("the same with no tracer, which is the noise", percent(cost(times, CONTROL)))
