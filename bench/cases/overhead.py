"""What each view adds to a wakeup and a switch, beside perf and libbpf-tools, in one run."""

from collections.abc import Iterator

from harness import BUILD, SCHEDWHY, Bench, Row, Tracer, at_most, beside, overheads, percent

PERF = "perf sched record"


def ours(view: str, *source: str) -> Tracer:
    return Tracer([SCHEDWHY, view, "--backend", "bpf", "-o", f"{view}.out", *(source or ["--"])])


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", "runqlat", "cpudist", "offcputime", root=True)
    tracers = {
        "floor": Tracer([BUILD / "bench" / "floor", BUILD / "bench" / "floor.bpf.o"]),
        "stat": ours("stat"),
        "unselected": ours("stat", "-n", "no-such-thread"),
        "record": ours("record"),
        "explain": ours("explain"),
        "stacks": ours("stacks"),
        PERF: Tracer(["perf", "sched", "record", "-o", "perf.data", "--"]),
        "runqlat": Tracer(["runqlat"]),
        "cpudist": Tracer(["cpudist"]),
        "offcputime": Tracer(["offcputime"]),
    }
    cost = overheads(tracers, bench.rounds(25), bench.size(100, 50))

    for view, share in (("stat", 1 / 5), ("record", 1 / 4), ("explain", 1 / 4)):
        yield at_most(f"`{view}` overhead", cost[view], cost[PERF], share, percent, peer=PERF)
    yield at_most(
        "`stacks` overhead", cost["stacks"], cost["offcputime"], 1 / 4, percent, peer="offcputime"
    )
    for peer in ("runqlat", "cpudist", "floor"):
        yield beside("`stat` overhead", cost["stat"], cost[peer], percent, peer=peer)
    yield Row(
        "overhead on threads that are not selected",
        percent(cost["unselected"]),
        f"{percent(cost['floor'])} (floor)",
        target="within 2 points",
        met=cost["unselected"] <= cost["floor"] + 0.02,
    )
