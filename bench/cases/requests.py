"""What a span costs beside bpftrace, what the report costs, and whether real programs agree."""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from diagnosis import scenes
from diagnosis.stage import SOURCES, Stage, program
from harness import MB, NO_TRACER, SCHEDWHY, Bench, Command, Row, Tracer
from harness import at_most, beside, medians, megabytes, output, race, seconds, under, workload

SPANS = workload("spans")
HISTOGRAM = """
{begin} {{ @start[tid] = nsecs; }}
{end} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}
"""
PROBES = {
    "marked": (f"usdt:{SPANS}:schedwhy:step__begin", f"usdt:{SPANS}:schedwhy:step__end"),
    "func:step": (f"uprobe:{SPANS}:step", f"uretprobe:{SPANS}:step"),
}


def nanoseconds(value: float) -> str:
    return f"{value:,.0f} ns"


def cost_per_span(bench: Bench) -> Iterator[Row]:
    def cost(tracer: Tracer) -> Callable[[], float]:
        return lambda: float(tracer.trace([SPANS, bench.size(100_000, 10_000)]))

    yield Row("a span of schedwhy.h and a call, untraced", f"{cost(NO_TRACER)():.1f} ns")
    for span, (begin, end) in PROBES.items():
        options = ["-o", os.devnull, "--span", span, "--binary", SPANS]
        ours = Tracer([SCHEDWHY, "requests", *options, "--"])
        peer = Tracer(["bpftrace", "-e", HISTOGRAM.format(begin=begin, end=end)])
        took = medians({"ours": cost(ours), "peer": cost(peer)}, bench.rounds(9))
        what = f"`--span {span}`: cost per span"
        yield beside(what, took["ours"], took["peer"], nanoseconds, peer="bpftrace")


def report_cost(bench: Bench) -> Iterator[Row]:
    def commands(path: str) -> dict[str, Command]:
        return {view: [SCHEDWHY, view, "-i", path] for view in ("requests", "stat")}

    loads: dict[str, Command] = {
        "bursts": ["--", workload("pingpong"), bench.size(1000, 100)],
        "marks": ["--span", "marked", "--", SPANS, bench.size(2_000_000, 200_000)],
    }
    for what, load in loads.items():
        output([SCHEDWHY, "record", "-o", f"{what}.swy", *load])
        used = race(commands(f"{what}.swy"), bench.rounds(5))
        ours, stat = used["requests"], used["stat"]
        yield at_most(f"`requests -i`, {what}: CPU", ours.cpu, stat.cpu, 5, seconds, peer="stat")
        yield under(f"`requests -i`, {what}: memory", ours.peak, 64 * MB, megabytes)


def study(*options: object) -> Any:
    printed = output([SCHEDWHY, "requests", "--json", "-o", "report.json", *map(str, options)])
    return json.loads(Path("report.json").read_text()) | {"printed": printed}


def verdict(what: str, ours: str, truth: str, met: bool) -> Row:
    return Row(what, ours, truth, None, "agree", met)


def postgres(stage: Stage) -> Iterator[Row]:
    """One session keeps holding a row, which one of pgbench's queries in 50 wants."""
    server = scenes.Postgres(stage, tcp=False)
    Path("update.sql").write_text((SOURCES / "update_row.sql").read_text().splitlines()[0])
    Path("read.sql").write_text("SELECT 1;\n\\sleep 1 ms\n")
    (holder,) = server.load(stage, 1, "-f", SOURCES / "hold_row.sql")
    load = server.pgbench("-c", 4, "-f", "read.sql@98", "-f", "update.sql@2", seconds=3)
    source = ["--span", "usdt:postgresql:query__start,query__done", "-p", server.pid]

    # Without --tree, the only sessions traced are pgbench's, which start later.
    result = study(*source, "--", *load)
    (processed,) = re.findall(r"actually processed: (\d+)", result["printed"])
    count = str(result["spans"][0]["count"])
    yield verdict("PostgreSQL: queries", count, f"{processed} (pgbench)", count == processed)

    result = study(*source, "--tree", "--", *load)
    slowest = result["slowest"][: result["spans"][0]["tail"]["count"]]
    blamed = sum(span["critical_path"][0]["tid"] == holder for span in slowest)
    what = "PostgreSQL: queries of the slowest 1% that lead to the row's holder"
    yield verdict(what, str(blamed), f"{len(slowest)} (all)", blamed == len(slowest) > 0)


def redis(stage: Stage) -> Iterator[Row]:
    longest = study(*scenes.redis(stage, 0.5, "eval", "for i=1,2e7 do end", "0"))["slowest"][0]
    ours = f"{seconds(longest['duration_ns'] / 1e9)} on {longest['comm']}"
    met = longest["tid"] in stage.culprits() and longest["running_ns"] > 20e6
    yield verdict("Redis: the longest burst", ours, "a slow script", met)


def java(stage: Stage) -> Iterator[Row]:
    options = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xlog:gc,safepoint:file=gc.log"]
    pid = stage.start(["java", *options, "-cp", program("Service.java"), "Service", "gc"])
    result = study("--span", "usdt:hotspot:gc__begin,gc__end", *scenes.attach(pid))
    # The probes fire inside the safepoint, and around what the collector logs as its pause.
    log = (stage.scratch / "gc.log").read_text()
    logged = re.findall(r"Pause Full.* ([\d.]+)ms\n.* Total: (\d+) ns", log)
    pauses = [span["duration_ns"] for span in result["slowest"]]
    fitting = [ns for ns in pauses if any(float(a) * 1e6 <= ns <= int(b) for a, b in logged)]
    what = "JVM: GC pauses that fit the JVM's own log"
    yield verdict(what, str(len(fitting)), f"{len(pauses)} (all)", len(fitting) == len(pauses) > 0)


def run(bench: Bench) -> Iterator[Row]:
    bench.need("bpftrace", "redis-server", "javac", "pgbench", root=True)
    yield from cost_per_span(bench)
    yield from report_cost(bench)
    bench.scratch.chmod(0o711)
    for scene in (postgres, redis, java):
        with Stage(bench.scratch, bench.scratch) as stage:
            yield from scene(stage)
