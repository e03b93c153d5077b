"""What on-CPU samples cost a busy program without frame pointers, beside perf, in one run."""

import statistics
from collections.abc import Callable, Iterator

from harness import (
    SCHEDWHY,
    Bench,
    Command,
    Row,
    Tracer,
    alternate,
    at_most,
    beside,
    output,
    percent,
    race,
    under,
    workload,
)

PERF = "perf record --call-graph dwarf"


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "taskset", root=True)
    ours, theirs = bench.scratch / "samples.swy", bench.scratch / "perf.data"
    recorders: dict[str, Command] = {
        "ours": [SCHEDWHY, "record", "-q", "-g", "-o", ours, "--"],
        PERF: [*PERF.split(), "-q", "-N", "-e", "cpu-clock", "-F", 99, "-o", theirs, "--"],
    }
    ms = bench.size(3000, 300)

    def interrupted(command: Command) -> Callable[[], float]:
        """The share of its time that a loop on the clock loses, which a noisy host hardly moves."""
        return lambda: float(Tracer(command).trace([workload("burns"), ms, "gaps"]))

    contenders = {name: interrupted(command) for name, command in recorders.items()}
    got = alternate({"none": interrupted([]), **contenders}, bench.rounds(9))
    cost = {
        name: statistics.median(a - b for a, b in zip(got[name], got["none"])) for name in recorders
    }
    peer = f"{cost[PERF]:.2%} ({PERF})"
    yield under("sampling at 99 Hz, overhead", cost["ours"], 0.01, lambda x: f"{x:.2%}", peer=peer)

    def cpu(load_ms: int) -> dict[str, float]:
        load: Command = [workload("burns"), load_ms]
        took = race({name: [*tool, *load] for name, tool in recorders.items()}, bench.rounds(5))
        return {name: usage.cpu - load_ms / 1000 for name, usage in took.items()}

    short, long = cpu(ms // 3), cpu(ms // 3 + ms)
    own = {name: (long[name] - short[name]) * 1000 / ms for name in recorders}
    what = "the recorder's own CPU; ours unwinds as it goes, and perf afterwards"
    yield beside(what, own["ours"], own[PERF], percent, peer=PERF)

    for tool in recorders.values():
        output([*tool, workload("burns"), ms])
    sizes = ours.stat().st_size, theirs.stat().st_size
    yield at_most("bytes of samples", *sizes, 1 / 10, lambda size: f"{size:,.0f}", peer=PERF)
