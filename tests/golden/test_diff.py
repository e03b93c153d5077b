"""`diff` on made-up recordings, whose every figure is known."""

import csv
import json
import xml.etree.ElementTree as xml
from itertools import combinations

import pytest

from harness import MS, report, run
from swy import DEAD, IOWAIT, NONE, PREEMPTED, RUNNING, SLEEP, START, Trace
from swy import SEES_SCHEDULER, SEES_STACKS, SEES_WAKEUPS

LOST, MARKER, TEXT_MARKER, SEES_MARKERS = 9, 22, 7, 1 << 20


def job(compute=100, io=10, wait=1, pid=10, name="app", worker="work-1", ends=True, **options):
    """A worker computes, waits for the disk and then for a CPU. Times are in milliseconds."""
    trace = Trace(**options)
    trace.thread(pid, name, SLEEP, 1)
    trace.thread(pid + 1, worker, RUNNING, 0, pid=pid)
    trace.text(0, 3, 1, "io_schedule_[k]\nwrite_journal\nmain")
    blocked, woken, back = (round(ms * 1000) for ms in (compute, compute + io, compute + io + wait))
    trace.switch(blocked, 0, pid + 1, IOWAIT, 0, reason=8, stack=1)
    trace.wake(woken, 0, pid + 1, 0)
    trace.switch(back, 0, 0, PREEMPTED, pid + 1)
    if ends:
        trace.switch(back, 0, pid + 1, DEAD, pid)
        trace.switch(back, 0, pid, DEAD, 0)
    trace.clock(back)
    return trace


@pytest.fixture
def sides(tmp_path):
    """Saves a trace, or a list of them as a folder, for each side."""

    def save(path, traces):
        if not isinstance(traces, list):
            path.write_bytes(traces.bytes())
            return path
        path.mkdir()
        for number, trace in enumerate(traces):
            save(path / f"{number}.swy", trace)
        return path

    return lambda old, new: (save(tmp_path / "old", old), save(tmp_path / "new", new))


def change(result, what, name="app/work-*"):
    (row,) = [c for c in result["changes"] if (c["name"], c["what"]) == (name, what)]
    return row


def runs(key, values, **options):
    return [job(**{key: value}, pid=100 * (i + 1), **options) for i, value in enumerate(values)]


def test_threads_match_by_name_and_one_run_cannot_be_tested(sides):
    result = report("diff", *sides(job(), job(io=210, pid=50, worker="work-23")))
    row = change(result, "iowait_ns")
    assert (row["before_ns"], row["after_ns"], row["change_ns"]) == (10 * MS, 210 * MS, 200 * MS)
    assert {c["significant"] for c in result["changes"]} == {None}
    assert any("no telling" in note for note in result["notes"])
    assert change(result, "elapsed_ns", "(all)")["change_ns"] == 200 * MS
    assert (result["per"], result["threads"]) == ("run", [])
    sizes = [abs(c["change_ns"]) for c in result["changes"]]
    assert sizes == sorted(sizes, reverse=True)


def test_it_leads_with_the_cause(sides):
    result = report("diff", *sides(job(), job(io=210)))
    assert [(f["kind"], f["time_ns"]) for f in result["findings"]] == [("iowait", 200 * MS)]
    assert result["headline"].startswith("It takes 200 ms longer (311 ms, from 111 ms). 200 ms of")


@pytest.mark.parametrize("new", [200, 230, 20])
def test_an_old_problem_that_is_no_worse_is_no_finding(sides, new):
    assert report("diff", *sides(job(io=200), job(io=new)))["findings"] == []


def test_noise_in_another_state_does_not_hide_a_cause(sides):
    old, new = ([job(io=io + n, wait=300 * n) for n in range(5)] for io in (10, 210))
    (finding,) = report("diff", *sides(old, new))["findings"]
    assert (finding["kind"], finding["significant"]) == ("iowait", True)


def test_a_finding_that_only_crossed_its_threshold_is_not_new(sides):
    old, new = sides(job(compute=195), job(compute=205))
    kinds = [[f["kind"] for f in report("explain", "-i", path)["findings"]] for path in (old, new)]
    assert kinds == [[], ["cpu_bound"]]
    assert report("diff", old, new)["findings"] == []


def test_spans_are_compared_one_by_one(sides):
    def serving(spans, each_ms):
        trace = Trace(sees=SEES_SCHEDULER | SEES_MARKERS)
        trace.thread(10, "app", RUNNING, 0)
        trace.text(0, TEXT_MARKER, 1, "get")
        for span in range(spans):
            trace.event(MARKER, span * each_ms * 1000, 0, 10, 1, 0)
            trace.event(MARKER, (span + 1) * each_ms * 1000, 0, 10, 1, 1)
        trace.clock(100000)
        return trace

    result = report("diff", *sides(serving(50, 2), serving(25, 4)))
    assert result["per"] == "span"
    assert change(result, "running_ns", "app")["change_ns"] == 2 * MS
    assert change(result, "p99_ns", "get")["change_ns"] == 2 * MS
    assert result["headline"].startswith("A span takes 2.00 ms longer")


def test_windows_are_compared_as_rates(sides):
    result = report("diff", *sides(job(ends=False), job(300, 30, 3, ends=False)))
    assert (result["per"], result["findings"]) == ("window", [])
    times = [c for c in result["changes"] if c["what"] not in ("p50_ns", "p99_ns")]
    assert {c["change_ns"] for c in times} == {0}
    assert change(result, "running_ns")["after_ns"] == 100 * MS


def test_a_renamed_program_matches_and_other_threads_come_and_go(sides):
    result = report("diff", *sides(job(name="before"), job(name="app", worker="pool")))
    assert change(result, "running_ns")["after_ns"] == 0
    counts = {(t["name"], t["before"], t["after"]) for t in result["threads"]}
    assert counts == {("app/work-*", 1, 0), ("app/pool", 0, 1)}


@pytest.mark.parametrize(
    "old, new, significant",
    [
        ([100, 101, 102, 103, 104], [120, 121, 122, 123, 400], True),
        ([100, 101, 102, 103], [120, 121, 122, 123], True),
        ([100, 101, 102], [120, 121, 122], None),
        ([100, 110, 120, 130, 160], [105, 140, 150, 170, 900], False),
        ([100.1, 100.2, 100.3, 100.4, 100.5], [101.1, 101.2, 101.3, 101.4, 101.5], False),
        (list(range(100, 125)), list(range(110, 135)), True),
    ],
)
def test_only_large_changes_beyond_the_noise_are_significant(sides, old, new, significant):
    result = report("diff", *sides(runs("compute", old), runs("compute", new)))
    assert change(result, "running_ns")["significant"] is significant


def test_the_p_value_is_that_of_every_permutation(sides):
    old, new = [100, 102, 104, 109, 111], [103, 106, 110, 112, 115, 120]

    def wins(side):
        return sum(a > b for a in side for b in old + new if b not in side)

    splits = list(combinations(old + new, len(old)))
    expected = 2 * sum(wins(side) <= wins(old) for side in splits) / len(splits)
    row = change(report("diff", *sides(runs("compute", old), runs("compute", new))), "running_ns")
    assert row["p_value"] == pytest.approx(expected)
    assert (row["before_ns"], row["before_spread_ns"]) == (104 * MS, 3.5 * MS)


def test_sources_are_compared_on_what_both_see(sides):
    paths = sides(job(wait=50, sees=SEES_SCHEDULER & ~SEES_WAKEUPS), job(wait=50))
    result = report("diff", *paths)
    assert any("these: wakeups." in note for note in result["notes"])
    assert change(result, "runnable_ns")["after_ns"] == 0
    assert change(result, "blocked_ns")["after_ns"] == 60 * MS
    assert result["findings"] == []
    for key in ("findings", "runnable_ns", "p99_ns"):
        run("diff", *paths, "--fail-if", f"{key} > 0", status=1)


@pytest.mark.parametrize(
    "rule, status",
    [
        ("findings > 0", 3),
        ("elapsed_ns > 100%", 3),
        ("elapsed_ns > 200ms", 0),
        ("iowait_ns > 150ms", 3),
        ("running_ns > 1%", 0),
        ("change_ns > 199ms", 3),
        ("after_ns > 1s", 0),
        ("span_ns > 1%", 1),
        ("elapsed > 1", 2),
    ],
)
def test_budget(sides, rule, status):
    errors = run("diff", *sides(job(), job(io=210)), "--fail-if", rule, status=status).stderr
    assert (rule in errors) == bool(status)


def test_a_budget_ignores_noise_but_not_a_small_steady_change(sides):
    old = [job(compute=ms, io=io) for ms, io in zip((100, 100.1, 100.2, 100.3), (10, 30, 50, 70))]
    new = [job(compute=ms, io=io) for ms, io in zip((102, 102.1, 102.2, 102.3), (20, 40, 60, 80))]
    paths = sides(old, new)
    run("diff", *paths, "--fail-if", "iowait_ns > 1%")
    run("diff", *paths, "--fail-if", "running_ns > 1%", status=3)


def test_a_budget_fails_on_lost_events_and_on_an_empty_selection(sides):
    lossy = job()
    lossy.event(LOST, 111000, 0, NONE, START + 9 * MS, START + 10 * MS, 5)
    command = ["diff", *sides(job(), lossy), "--fail-if", "findings > 0"]
    assert "events were lost" in run(*command, status=1).stderr
    assert "no thread" in run(*command, "-n", "wrok*", status=1).stderr


def test_names_stay_text_in_every_format(sides, tmp_path):
    name, sees = "=<b>|`@a\x1b[", SEES_SCHEDULER | SEES_STACKS
    paths = sides(*(job(io=io, name=name, worker=name, sees=sees) for io in (10, 210)))
    assert "\x1b" not in run("diff", *paths, "--svg", tmp_path / "out.svg").stdout
    assert "=<b>|`@a" in "".join(xml.parse(tmp_path / "out.svg").getroot().itertext())
    markdown = run("diff", *paths, "--markdown").stdout
    assert r"| =\<b\>\|\`@&#8203;a\\x1b\[ |" in markdown and "<b>" not in markdown
    rows = list(csv.DictReader(run("diff", *paths, "--csv").stdout.splitlines()))
    assert {row["name"] for row in rows} == {"(all)", "'=<b>|`@a\\x1b["}


@pytest.mark.parametrize("new, look", [(100, "m s0"), (10, "x"), (9, "l s3")])
def test_the_flame_graph_colours_each_box_by_its_change(sides, tmp_path, new, look):
    old, new = (runs("io", [ms, ms], sees=SEES_SCHEDULER | SEES_STACKS) for ms in (10, new))
    run("diff", *sides(old[:1], new), "--svg", tmp_path / "out.svg")
    boxes = xml.parse(tmp_path / "out.svg").findall(".//{*}svg[@data-ns]")
    (box,) = [box for box in boxes if box.findtext("{*}text") == "write_journal"]
    assert box.get("class") == look
    assert "was 11.0 ms" in box.findtext("{*}title")


def test_mistakes_are_named_and_lose_nothing(sides, tmp_path):
    old, new = sides([job()], job())
    (old / "0.swy.old").write_text("left by record")
    assert json.loads(run("diff", old, "-", "--json", input=new.read_bytes()).stdout)["changes"]
    assert "two traces" in run("diff", old, status=2).stderr
    assert "record -g" in run("diff", old, new, "--svg", tmp_path / "out.svg", status=1).stderr
    assert "overwrite" in run("diff", old, new, "-o", new, status=2).stderr
    assert new.read_bytes() == job().bytes()
    (old / "notes.txt").write_text("not a trace\n")
    assert "notes.txt" in run("diff", old, new, status=1).stderr
    (tmp_path / "empty").mkdir()
    assert "no traces" in run("diff", tmp_path / "empty", new, status=1).stderr
