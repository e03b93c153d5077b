"""Spans in made-up recordings and in logs, whose every figure is known."""

import csv
import gzip
import json
import os

import pytest
from swy import DEAD, NONE, PREEMPTED, RUNNING, SLEEP, START, Trace, story, varints

from explaining import total, words
from harness import MS, S, US, lines, report, run
from requesting import counts, kind, requests

BEGIN, END, INSTANT, LOST = range(4)
POLL = 4
WALL = 1769868187 * S  # 2026-01-31T14:03:07Z, when the traces with a time of day start
WITH_WALL = {"fields": {9: varints(WALL - START)}}


def marked(*markers):
    """Thread 10 runs for 10 ms. Each marker is (microseconds, phase, name)."""
    trace, ids = Trace(), {None: 0}
    trace.thread(10, "app", RUNNING, 0)
    for us, phase, name in markers:
        if name not in ids:
            ids[name] = len(ids)
            trace.text(us, 7, ids[name], name)
        trace.event(22, us, 0, NONE if phase == LOST else 10, ids[name], phase)
    trace.clock(10000)
    return trace


def lengths(result):
    return [(span["name"], span["duration_ns"] // US) for span in result["slowest"]]


def log_of(folder, *spans, name="log.csv", origin=START):
    """Each span is (name, tid, start, end), in microseconds from the start of the trace."""
    rows = [f"{n},{tid},{origin + a * US},{origin + b * US}\n" for n, tid, a, b in spans]
    (folder / name).write_text("name,tid,start_ns,end_ns\n" + "".join(rows))
    return folder / name


def joined(folder, log, *options, trace=None):
    return requests("-i", (trace or story(**WITH_WALL)).save(folder), "--spans", log, *options)


def refusal(folder, log, trace=None):
    path = (trace or story(**WITH_WALL)).save(folder)
    return run("requests", "-i", path, "--spans", log, status=1).stderr


def test_nested_unfinished_and_unmatched_spans_are_counted(tmp_path):
    trace = marked(
        (100, END, "a"),
        (200, BEGIN, "abandoned"),
        (1000, BEGIN, "a"),
        (1100, BEGIN, "a"),
        (1200, INSTANT, "tick"),
        (1300, END, None),
        (4000, END, "a"),
        (5000, BEGIN, "a"),
    )
    result = requests("-i", trace.save(tmp_path))
    assert lengths(result) == [("a", 3000), ("a", 200)]
    assert result["nested"] == 1
    assert (kind(result, "a")["unfinished"], kind(result, "a")["unmatched"]) == (1, 1)
    assert (kind(result, "abandoned")["count"], kind(result, "abandoned")["p99_ns"]) == (0, None)
    assert kind(result, "tick")["instants"] == 1


def test_no_span_reaches_across_lost_markers(tmp_path):
    trace = marked((100, BEGIN, "a"), (5000, LOST, None), (5000, END, "a"))
    row = kind(requests("-i", trace.save(tmp_path)), "a")
    assert (row["count"], row["unfinished"], row["unmatched"]) == (0, 1, 1)


def test_spans_that_never_end_do_not_disturb_the_rest(tmp_path):
    markers = [(us, BEGIN, "a") for us in range(1, 3000)] + [(5000, BEGIN, "a"), (5007, END, "a")]
    result = requests("-i", marked(*markers).save(tmp_path))
    assert lengths(result) == [("a", 7)] and kind(result, "a")["unfinished"] == 2999


def test_a_clipped_span_is_not_measured(tmp_path):
    spans = [(1000, 3000), (4000, 4500), (6000, 9000)]
    trace = marked(*[m for a, b in spans for m in ((a, BEGIN, "a"), (b, END, "a"))])
    result = requests("-i", trace.save(tmp_path), "--from", "2ms", "--to", "7ms")
    assert lengths(result) == [("a", 500)]
    assert (kind(result, "a")["unfinished"], kind(result, "a")["unmatched"]) == (1, 1)


@pytest.mark.parametrize(
    "span, begin, end, name",
    [
        ("usdt:pg:tx__start,tx__done", "sdt_pg:tx__start", "sdt_pg:tx__done_1", "pg:tx"),
        ("usdt:app:open,close", "app:open", "app:close", "app:open..close"),
        ("func:serve", "probe_app:serve", "probe_app:serve__return", "serve"),
        ("func:read,write", "read", "write", "read..write"),
        ("func:poll,poll", "probe_app:poll", "probe_app:poll", "poll..poll"),
    ],
)
def test_the_hits_of_other_tracers_probes_are_paired(tmp_path, span, begin, end, name):
    trace = marked((1000, INSTANT, begin), (1500, INSTANT, "other"), (3500, INSTANT, end))
    assert lengths(requests("-i", trace.save(tmp_path), "--span", span)) == [(name, 2500)]


def test_a_name_stays_text(tmp_path):
    name = 'a,"b"\x1b[2J\n'
    path = marked((1000, BEGIN, name), (2000, END, name)).save(tmp_path)
    assert "\x1b" not in run("requests", "-i", path).stdout
    (row,) = csv.DictReader(run("requests", "-i", path, "--csv").stdout.splitlines())
    assert (row["name"], row["max_ns"]) == ('a,"b"\\x1b[2J\\x0a', str(MS))


def test_a_logged_span_has_the_states_of_its_thread(tmp_path):
    """Its ends lie inside a wait for a CPU and inside a block."""
    (span,) = joined(tmp_path, log_of(tmp_path, ("get", 10, 1200, 7000)))["slowest"]
    states = {"wakeup_ns": 300, "running_ns": 3000, "preempted_ns": 2000, "iowait_ns": 500}
    assert {key: span[key] // US for key in states} == states
    assert (span["tid"], span["comm"], span["offset_ns"]) == (10, "app", 1200 * US)
    assert total(span["waited_behind"], comm="hog") == 1300 * US


def test_overlapping_spans_keep_their_own_ends(tmp_path):
    times = [(2000, 8000), (1500, 2500), (2500, 2500)]
    log = log_of(tmp_path, *[("get", 10, *pair) for pair in times])
    result = joined(tmp_path, log)
    assert lengths(result) == [("get", 6000), ("get", 1000), ("get", 0)]
    assert [span["running_ns"] // US for span in result["slowest"]] == [2900, 1000, 0]
    assert any("interleave" in note for note in result["notes"])


def chrome(*events):
    return [{"name": "get", "pid": 10, "tid": 10, **event} for event in events]


def otlp(tid=10):
    attributes = [{"key": "thread.id", "value": {"intValue": str(tid)}}] if tid else []
    times = {"startTimeUnixNano": str(WALL + 1500001), "endTimeUnixNano": str(WALL + 7 * MS)}
    span = {"name": "get", **times, "attributes": attributes, "events": [{"name": "}]"}]}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


FROM, TO = START + 1500001, START + 7 * MS
COMPLETE = chrome({"ph": "M"}, {"ph": "X", "ts": FROM / US, "dur": 5499.999})
PAIR = chrome({"ph": "B", "ts": FROM / US}, {"ph": "E", "ts": TO // US})
ONE_SPAN = {
    "csv": f"name,tid,start_ns,end_ns\nget,10,{FROM},{TO}\n".encode(),
    "no header": f"get,10,{FROM},{TO}".encode(),
    "wall": f"name,tid,start_ns,end_ns\nget,10,{WALL + 1500001},{WALL + 7 * MS}\n".encode(),
    "spreadsheet": f'\ufeffSpans, today\r\n\r\nEnd NS;tid;x;"name";start_ns\r\n;;;;\r\n'
    f'{TO}; 10;"a;""\n";"get";{FROM}\r\n'.encode(),
    "utf-16": f"name\ttid\tstart_ns\tend_ns\nget\t10\t{FROM}\t{TO}\n".encode("utf-16"),
    "cut row": f"name,tid,start_ns,end_ns\nget,10,{FROM},{TO}\nget,10,{TO},10".encode(),
    "chrome": json.dumps({"otherData": {"a": [1]}, "traceEvents": COMPLETE}, indent=1).encode(),
    "chrome, open": json.dumps(COMPLETE).replace("]", ',{"name": "ge').encode(),
    "chrome, pairs": json.dumps(PAIR).encode(),
    "chrome, wall": b'[{"name":"get","ph":"X","tid":"10","ts":%d.001,"dur":5499.999}]'
    % (WALL // US + 1500),
    "otlp": otlp().encode(),
    "otlp lines": gzip.compress(f"{otlp(None)}\n{otlp()}\n".encode()),
}


@pytest.mark.parametrize("form", ONE_SPAN)
def test_every_form_of_log_gives_the_same_span(tmp_path, form):
    (tmp_path / "log").write_bytes(ONE_SPAN[form])
    (span,) = joined(tmp_path, tmp_path / "log")["slowest"]
    assert (span["name"], span["offset_ns"], span["duration_ns"]) == ("get", 1500001, 5499999)


@pytest.mark.parametrize(
    "text, cause",
    [
        (f"get,10,{FROM // US},{TO // US}", "unit, 1000 times too small"),
        (f"get,10,{WALL // MS + 1},{WALL // MS + 7}", "unit, 1000000 times too small"),
        (json.dumps(chrome({"ph": "X", "ts": FROM, "dur": 5 * MS})), "1000 times too large"),
        (f"get,10,{WALL + 3600 * S},{WALL + 3601 * S}", "not in UTC"),
        (f"get,10,{7 * S},{8 * S}", "not CLOCK_MONOTONIC"),
        (f"get,77,{FROM},{TO}", "pid namespace"),
        ("name,tid,start_ns,end_ns\nget,10,1.77E+18,1.77E+18\n", "line 2: start_ns is '1.77E+18'"),
        (f"get,10,{TO},{FROM}\n", "before its start"),
        (otlp(None), "thread.id"),
        ('[\n{"ph": "X", "tid": 10, "ts": oops}]', "line 2: not valid JSON"),
        ('[{"a": ' + "[" * 1000 + "}]", "nesting too deep"),
        ('"' + "x" * 2**21, "longer than 1 MiB"),
        ("hello", "no spans"),
    ],
    ids=lambda text: text[:20],
)
def test_a_log_that_does_not_fit_names_the_cause(tmp_path, text, cause):
    (tmp_path / "log").write_text(text)
    assert cause in refusal(tmp_path, tmp_path / "log")


def test_a_wall_clock_log_needs_the_time_of_day(tmp_path):
    log = log_of(tmp_path, ("get", 10, 1500, 7000), origin=WALL)
    assert "does not hold the time of day" in refusal(tmp_path, log, story())


def test_a_log_from_a_container_uses_its_own_ids(tmp_path):
    trace = Trace()
    for tid, cpu in ((10, 0), (20, 1)):
        trace.thread(tid, "app", RUNNING, cpu)
        trace.event(6, 0, None, tid, tid, 7)
    trace.clock(10000)
    log = log_of(tmp_path, ("get", 7, 1000, 2000))
    assert "several pid namespaces" in refusal(tmp_path, log, trace)
    assert joined(tmp_path, log, "-p", 20, trace=trace)["slowest"][0]["tid"] == 20


def test_a_long_log_in_any_order_loses_no_span(tmp_path):
    count = 300_000
    starts = (START + i * 7919 % count * 30 for i in range(count))
    (tmp_path / "log").write_text("".join(f"get,10,{at},{at + 20}\n" for at in starts))
    result = joined(tmp_path, tmp_path / "log")
    assert counts(result) == {"get": count} and not result["nested"]
    assert (kind(result, "get")["p50_ns"], kind(result, "get")["max_ns"]) == (20, 20)


def event_loop(stall_us):
    """A loop works 100 us in each of 200 turns. In two of them, `hog` takes its CPU."""
    trace = Trace()
    trace.thread(10, "loop", SLEEP, 0)
    trace.thread(20, "hog", RUNNING, 0)
    trace.switch(1, 0, 20, PREEMPTED, 10)
    trace.switch(2, 0, 10, SLEEP, 20, reason=POLL)
    for turn in range(200):
        at, stall = (turn + 1) * 10000, stall_us * (turn % 100 == 50)
        trace.event(2, at, 0, 10, NONE, 4, 3, 1, 120)
        trace.switch(at + 10 + stall, 0, 20, PREEMPTED, 10)
        trace.switch(at + 110 + stall, 0, 10, SLEEP, 20, reason=POLL)
    trace.switch(2100000, 0, 20, DEAD, 0)
    return trace


def test_the_tail_of_bursts_is_set_against_the_typical(tmp_path):
    path = event_loop(5000).save(tmp_path)
    row = kind(requests("-i", path), "loop")
    assert (row["count"], row["max_ns"], row["tail"]["count"]) == (200, 5110 * US, 2)
    assert (row["typical"]["running_ns"], row["typical"]["runnable_ns"]) == (100 * US, 10 * US)
    assert (row["tail"]["running_ns"], row["tail"]["runnable_ns"]) == (100 * US, 5010 * US)
    sentence = "100% of their extra time waiting for a CPU, behind hog"
    assert sentence in words(run("requests", "-i", path).stdout)


def test_an_even_loop_has_no_cause(tmp_path):
    path = event_loop(0).save(tmp_path)
    assert kind(requests("-i", path), "loop")["cause"] is None
    assert "extra time" not in run("requests", "-i", path).stdout


@pytest.mark.parametrize("span", ["burst", "marked"])
def test_blame_outlasts_the_history_of_the_cpu(tmp_path, span):
    """Two hogs take 60,000 turns. One span waits through half of them, and then briefly."""
    trace = Trace()
    trace.text(0, 7, 1, "get")
    for tid, name, state in ((20, "hog", RUNNING), (21, "hog", PREEMPTED), (10, "app", SLEEP)):
        trace.thread(tid, name, state, 0)
    trace.wake(1, 0, 10, 0)
    turns = [20, 10] + [21, 20] * 15000 + [10, 21, 10] + [20, 21] * 15000
    for us, (before, after) in enumerate(zip(turns, turns[1:]), 2):
        if us == 3 or us == 30006:
            trace.event(22, us, 0, 10, 1, BEGIN if us == 3 else END)
        trace.switch(us, 0, before, SLEEP if us == 30006 else PREEMPTED, after, reason=POLL)
        if us % 20000 == 0:
            trace.flush()
    (slowest,) = requests("-i", trace.save(tmp_path), "-t", 10, "--span", span)["slowest"]
    assert total(slowest["waited_behind"], comm="hog") == slowest["runnable_ns"] > 30 * MS


def test_watch_tells_each_slow_span_and_no_other(tmp_path):
    log = log_of(tmp_path, ("get", 10, 1500, 2400), ("put", 10, 2450, 8000))
    source = ["-i", story().save(tmp_path), "--spans", log]
    stall, end = lines("watch", *source, "--over", "1ms")
    assert (stall["span"], stall["duration_ns"], end["stalls"]) == ("put", 5550 * US, 1)
    assert total(stall["critical_path"]) == stall["duration_ns"]
    assert lines("watch", *source, "--over", "6ms")[-1]["stalls"] == 0


def test_an_excerpt_keeps_its_spans(tmp_path):
    path = marked((1000, BEGIN, "a"), (2000, END, "a"), (6000, BEGIN, "a"), (6500, END, "a"))
    run("record", "-i", path.save(tmp_path), "--from", "5ms", "-o", tmp_path / "part.swy")
    assert lengths(requests("-i", tmp_path / "part.swy")) == [("a", 500)]


def test_fail_if_tests_each_kind_of_span(tmp_path):
    path = event_loop(5000).save(tmp_path)
    run("requests", "-i", path, "-t", 10, "--fail-if", "max_ns > 5ms", status=3)
    run("requests", "-i", path, "-t", 10, "--fail-if", "p90_ns > 1ms")


@pytest.mark.parametrize("span", ["usdt:x", "usdt:p:a,", "usdt:p:a,b,c", "func:a,", "serve"])
def test_a_wrong_span_is_a_usage_error(span):
    assert "usdt:PROVIDER:START,END" in run("requests", "--span", span, "-a", status=2).stderr


@pytest.mark.parametrize(
    "time",
    [
        "2.5ms",
        "mono:100.0025",
        "[  100.002500]",
        "@1769868187.0025",
        "1769868187.0025",
        "1769868187002500",
        "2026-01-31T14:03:07.0025Z",
        "2026-01-31T09:03:07.002500-05:00",
        "2026-01-31 14:03:07,0025 UTC",
        "2026-01-31 15:03:07.0025 CET",
        "2026/01/31 15:03:07.0025",
        "[31/Jan/2026:16:03:07.0025 +0200]",
        "31 Jan 2026 15:03:07.0025",
        "Jan 31 15:03:07.0025",
        "15:03:07.0025",
    ],
)
def test_from_and_to_take_times_as_logs_print_them(tmp_path, time):
    path, env = story(**WITH_WALL).save(tmp_path), {**os.environ, "TZ": "CET-1"}
    assert report("stat", "-i", path, "--from", time, env=env)["window_ns"] == 7500 * US
    assert report("stat", "-i", path, "--to", time, env=env)["window_ns"] == 2500 * US


def test_a_time_outside_the_trace_names_the_likely_cause(tmp_path):
    path = story(**WITH_WALL).save(tmp_path)
    assert "time zone" in run("-i", path, "--to", "2026-01-31T13:03:07Z", status=1).stderr
    assert "time zone" in words(run("-i", path, "--from", "2026-01-31T15:03:07Z").stdout)
    assert "mono:" in run("-i", path, "--from", "100.002").stdout
    assert report("stat", "-i", path, "--to", "1000000000")["window_ns"] == 10 * MS
    run("-i", path, "--from", "15:03:07 XYZ", status=2)
    assert "time of day" in run("-i", story().save(tmp_path), "--from", "14:03:07", status=1).stderr
