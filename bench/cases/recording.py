"""The size of recordings, the speed and memory of reading them, and loss under load."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import (
    MB,
    SCHEDWHY,
    Bench,
    Command,
    Row,
    at_most,
    beside,
    measure,
    megabytes,
    output,
    race,
    seconds,
    under,
)

OURS = (SCHEDWHY, "record", "-a")
PERF = ("perf", "sched", "record")
MILLION = 10**6


@dataclass(frozen=True)
class Trace:
    path: Path
    switches: int
    lost: int

    def bytes_per_switch(self) -> float:
        return self.path.stat().st_size / self.switches


def record(recorder: Command, path: Path, load: Command) -> Trace:
    output([*recorder, "-o", path, "--", *load])
    result = json.loads(output([SCHEDWHY, "cpus", "--json", "-i", path]))
    return Trace(path, sum(cpu["switches"] for cpu in result["cpus"]), result["lost_events"])


def pipes(switches: int) -> Command:
    """A pair of threads on each of two CPUs, with one wakeup for each switch."""
    pair = f"perf bench sched pipe -T -l {switches // 4}"
    return ["sh", "-c", f"taskset -c 0 {pair} & taskset -c 1 {pair}; wait"]


def size_row(what: str, ours: Trace, theirs: Trace) -> Row:
    return at_most(
        f"bytes per switch, {what}",
        ours.bytes_per_switch(),
        theirs.bytes_per_switch(),
        1 / 4,
        lambda size: f"{size:.1f}",
        peer="perf sched record -z",
    )


def reading(bench: Bench, ours: Trace, theirs: Trace, what: str) -> Iterator[Row]:
    """Both tools read their own recording of the same load."""
    commands: dict[str, Command] = {
        "stat": [SCHEDWHY, "stat", "-i", ours.path],
        "timehist -s": [SCHEDWHY, "timehist", "-s", "-i", ours.path],
        "perf": ["perf", "sched", "timehist", "-s", "-i", theirs.path],
    }
    took = race(commands, bench.rounds(7))
    peer, label = took["perf"].wall * MILLION / theirs.switches, "perf sched timehist -s"
    stat, timehist = (took[view].wall * MILLION / ours.switches for view in ("stat", "timehist -s"))
    yield at_most(f"stat -i per million switches, {what}", stat, peer, 1 / 20, seconds, peer=label)
    yield beside(f"timehist -s per million switches, {what}", timehist, peer, seconds, peer=label)
    yield under(
        f"memory of stat -i at {ours.switches:,} switches, {what}",
        took["stat"].peak,
        64 * MB,
        megabytes,
        peer=f"{megabytes(took['perf'].peak)} ({label})",
    )


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "taskset", root=True)
    switches = bench.size(MILLION, 50_000)
    loads: dict[str, Command] = {
        "pipes": pipes(switches),
        "messaging": ["perf", "bench", "sched", "messaging", "-l", bench.size(300, 30)],
    }
    for what, load in loads.items():
        ours = record(OURS, bench.scratch / f"{what}.swy", load)
        yield size_row(what, ours, record([*PERF, "-z"], bench.scratch / "z.data", load))
        yield Row(f"events lost, {what}", str(ours.lost), target="0", met=not ours.lost)
        if what == "pipes":
            yield from reading(bench, ours, record(PERF, bench.scratch / "perf.data", load), what)

    # Without -a both have the same threads, whatever else the machine does meanwhile.
    short = record([SCHEDWHY, "record"], bench.scratch / "short.swy", pipes(switches))
    long = record([SCHEDWHY, "record"], bench.scratch / "long.swy", pipes(10 * switches))
    less, more = (measure([SCHEDWHY, "stat", "-i", trace.path]).peak for trace in (short, long))
    what = f"memory of stat -i at {long.switches:,} switches"
    yield at_most(what, more, less, 1.25, megabytes, peer="ours, at a tenth of them")
