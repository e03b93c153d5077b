"""How large a timeline page is, and how fast Chromium opens, redraws and scrolls it."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import (
    MB,
    ROOT,
    SCHEDWHY,
    Bench,
    Command,
    Row,
    Unavailable,
    measure,
    megabytes,
    output,
    seconds,
    under,
    workload,
)


def record(pairs: int, switches: int) -> None:
    """Records, into load.swy, pairs of threads that pass a byte to and fro."""
    pair = f"perf bench sched pipe -T -l {switches * 52 // 100 // pairs}"
    load = f"for i in $(seq {pairs}); do {pair} & done; wait"
    output([SCHEDWHY, "record", "--buffer", "64M", "-o", "load.swy", "--", "sh", "-c", load])


def count_switches() -> int:
    report = json.loads(output([SCHEDWHY, "stat", "--json", "-i", "load.swy"]))
    return sum(thread["slices"] for thread in report["threads"])


def drive(bench: Bench, page: str) -> dict[str, float]:
    """The medians of several fresh browsers."""
    command: Command = ["node", ROOT / "bench" / "page.js", page]
    runs = [json.loads(output(command)) for _ in range(bench.rounds(3))]
    return {key: statistics.median(timings[key] for timings in runs) for key in runs[0]}


def page_rows(bench: Bench, name: str) -> Iterator[Row]:
    took = measure([SCHEDWHY, "timeline", "-i", "load.swy", "-o", "page.html"])
    timings = drive(bench, "page.html")
    detail = "reduced" if timings["reduced"] else "full"
    what = f"page of {count_switches():,} switches ({name}), {detail} detail"
    yield under(what, Path("page.html").stat().st_size, 10 * MB, megabytes)
    yield Row("… writing it", seconds(took.wall))
    yield under("… opening it", timings["open"], 3, seconds)
    yield under("… a redraw while zooming, 95th percentile", timings["zoom"], 0.05, seconds)


def run(bench: Bench) -> Iterator[Row]:
    bench.need("node", "chromium", "perf", root=True)
    if not (ROOT / "node_modules" / "playwright-core").exists():
        raise Unavailable("needs `npm ci`")
    switches, threads = bench.size((1_000_000, 5000), (20_000, 200))

    for pairs in bench.size([1, 40], [1]):
        record(pairs, switches)
        yield from page_rows(bench, f"{2 * pairs} busy threads")

    output([SCHEDWHY, "timeline", "-o", "throng.html", "--", workload("throng"), threads, 100])
    scroll = drive(bench, "throng.html")["scroll"]
    yield under(f"a frame while scrolling {threads:,} threads, 95th percentile", scroll, 1 / 30, seconds)
