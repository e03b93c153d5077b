"""`explain` and `watch` on made-up traces, whose answers are exact."""

import csv
import io
import json

import pytest

import swy
from explaining import Trace, explain, total, words
from harness import MS, lines, named, report, run, stat

VICTIM, A, B, IDLE = ("victim", 10), ("first", 11, 39), ("second", 12), Trace.IDLE


def shares():
    """Woken at 10 ms, the victim waits for 30 ms behind one thread and 10 ms behind another."""
    trace = Trace()
    trace.switch(0, 1, B)
    trace.switch(0, 0, VICTIM)
    trace.switch(1, 1, IDLE)
    trace.switch(1, 0, A, "S")
    trace.wake(10, 0, VICTIM, 0, interrupt=True)
    trace.switch(40, 0, B, "S")
    trace.switch(50, 0, VICTIM, "S")
    trace.switch(55, 0, IDLE, "S")
    return trace


def behind(entries):
    return [(entry["tid"], entry["time_ns"] // MS) for entry in entries]


def test_blame_is_weighted_by_time(tmp_path):
    path = shares().write(tmp_path / "trace")
    victim = named(explain("-i", path), "victim")
    assert behind(victim["waited_behind"]) == [(11, 30), (12, 10)]
    assert [(w["kind"], w["tid"], w["time_ns"]) for w in victim["woken_by"]] == [("hardirq", None, 9 * MS)]
    wait = victim["worst_waits"][0]
    assert (wait["offset_ns"], wait["duration_ns"], wait["cpu"]) == (10 * MS, 40 * MS, 0)
    assert wait["idle_cpu"] == {"cpu": 1, "idle_ns": 40 * MS, "allowed": None}
    text = words(run("explain", "-i", path, "-t", 10).stdout)
    assert "Worst wait for a CPU: 40.0 ms at +0.010 s, after an interrupt woke it" in text
    assert "CPU 0 ran 30.0 ms 75.0% first 11 (real-time 60, higher priority)" in text
    assert "CPU 1 was idle for 40.0 ms of this." in text


def test_a_clipped_wait_is_blamed_for_its_part(tmp_path):
    result = explain("-i", shares().write(tmp_path / "trace"), "--from", "35ms", "--to", "43ms")
    assert behind(named(result, "victim")["waited_behind"]) == [(11, 5), (12, 3)]


def test_the_json_is_stats_and_more(tmp_path):
    path = shares().write(tmp_path / "trace")
    explained = explain("-i", path)
    for row in stat("-i", path)["threads"]:
        assert row.items() <= named(explained, row["comm"]).items()
    assert len(explain("-i", path, "--by", "name")["groups"]) == 3
    rows = list(csv.DictReader(io.StringIO(run("explain", "-i", path, "--csv").stdout)))
    blame = [r for r in rows if r["tid"] == "10" and r["section"] == "waited_behind"]
    assert [(r["other_comm"], int(r["time_ns"])) for r in blame] == [("first", 30 * MS), ("second", 10 * MS)]


def test_a_wait_that_moves_blames_each_queue_in_turn(tmp_path):
    trace = Trace()
    trace.switch(0, 0, VICTIM)
    trace.switch(0, 1, B)
    trace.switch(1, 0, A)
    trace.migrate(8, 1, VICTIM, 0, 1)
    trace.switch(10, 1, VICTIM)
    trace.switch(20, 0, IDLE, "S")
    victim = named(explain("-i", trace.write(tmp_path / "trace")), "victim")
    assert behind(victim["waited_behind"]) == [(11, 7), (12, 2)]


def test_no_waker_is_invented(tmp_path):
    trace = shares()
    trace.switch(56, 0, A)
    trace.switch(60, 0, VICTIM)
    trace.switch(61, 0, IDLE, "S")
    victim = named(explain("-i", trace.write(tmp_path / "trace")), "victim")
    assert [(waker["kind"], waker["count"]) for waker in victim["woken_by"]] == [("hardirq", 1)]


def test_a_source_without_wakeups_says_what_it_cannot_give(tmp_path):
    trace = shares()
    trace.lines = [line for line in trace.lines if "sched_waking" not in line]
    result = explain("-i", trace.write(tmp_path / "trace"))
    assert named(result, "victim")["woken_by"] is None and result["critical_path"] is None
    assert any("who woke a thread" in note for note in result["notes"])


def chain(rounds):
    """In each round of 10 ms the victim waits for one thread, which waits for another."""
    trace = Trace(3)
    for ms in range(0, 10 * rounds, 10):
        for cpu, task in enumerate((VICTIM, A, B)):
            if not ms:
                trace.switch(ms, cpu, task)
        trace.switch(ms + 1, 0, IDLE, "S")
        trace.switch(ms + 2, 1, IDLE, "S")
        trace.wake(ms + 8, 2, A, 1)
        trace.switch(ms + 8, 1, A)
        trace.wake(ms + 10, 1, VICTIM, 0)
        trace.switch(ms + 10, 0, VICTIM)
    trace.switch(10 * rounds, 0, IDLE, "S")
    return trace


def test_the_critical_path_follows_wakeups_back(tmp_path):
    path = chain(5).write(tmp_path / "trace")
    root = explain("-i", path, "--path", 10)["critical_path"]
    assert behind(root["parts"]) == [(12, 30), (11, 15), (10, 5)]
    assert total(root["parts"], state="running") == 50 * MS
    text = words(run("explain", "-i", path, "--path", 10).stdout)
    assert "Critical path of victim 10" in text and "30.0 ms 60.0% second 12, running" in text
    assert "Longest block: 9.00 ms" in text
    assert "was not traced" in run("explain", "-i", path, "--path", 99).stdout


def test_a_short_history_shortens_only_the_path(tmp_path):
    result = explain("-i", chain(200).write(tmp_path / "trace"), "--history", "1K")
    victim = named(result, "victim")
    assert total(victim["woken_by"], tid=11) == 1800 * MS
    assert 0 < total(victim["critical_path"]) < 500 * MS
    assert any("--history" in note for note in result["notes"])


def test_very_many_rivals_are_merged_by_name(tmp_path):
    trace = Trace(1)
    trace.switch(0, 0, VICTIM)
    for number in range(3000):
        trace.switch(1 + number, 0, ("job", 100 + number), "Z" if number else "R")
    trace.switch(3001, 0, VICTIM, "Z")
    victim = named(explain("-i", trace.write(tmp_path / "trace"), "-t", 10), "victim")
    assert len(victim["waited_behind"]) <= 128
    assert total(victim["waited_behind"], comm="job") == 3000 * MS


def test_names_stay_text(tmp_path):
    path = shares().write(tmp_path / "trace")
    path.write_text(path.read_text().replace("first", '\x1b[2J",\\'))
    for view in ("explain", "watch"):
        for form in ((), ("--json",), ("--csv",)):
            text = run(view, "-i", path, *form).stdout
            assert "\x1b" not in text and "x1b[2J" in text


def periodic(count, period_ms=100):
    """The victim waits for 20 ms in each period."""
    trace = Trace(1)
    trace.switch(0, 0, VICTIM)
    for ms in range(0, count * period_ms, period_ms):
        trace.switch(ms + 1, 0, A, "S")
        trace.wake(ms + 10, 0, VICTIM, 0)
        trace.switch(ms + 30, 0, VICTIM)
    return trace


def events(kind, *args):
    return [line for line in lines("watch", *args) if line["event"] == kind]


def test_watch_tells_only_what_is_over_the_limit(tmp_path):
    path = shares().write(tmp_path / "trace")
    (stall,) = events("stall", "-i", path, "-t", 10, "--over", "39ms")
    assert behind(stall["waited_behind"]) == [(11, 30), (12, 10)] and not stall["ongoing"]
    assert not events("stall", "-i", path, "-t", 10, "--over", "40ms")
    both = events("stall", "-i", path, "-t", 10, "--over", "5ms", "--blocked")
    assert [stall["state"] for stall in both] == ["sleep", "wakeup"]
    assert len(events("stall", "-i", path, "-t", 10, "--over", "5ms", "--uninterruptible")) == 1


def test_watch_counts_what_its_rate_limit_leaves_out(tmp_path):
    told = lines("watch", "-i", periodic(600).write(tmp_path / "trace"), "-t", 10, "--rate", 30)
    stalls = sum(line["event"] == "stall" for line in told)
    assert 30 <= stalls <= 40
    assert stalls + sum(line["stalls"] for line in told if line["event"] == "suppressed") == 600
    assert told[-1]["event"] == "end" and told[-1]["stalls"] == 600


@pytest.mark.parametrize("memory", ["32M", "4K"])
def test_a_saved_recording_stands_alone(tmp_path, memory):
    trace = chain(1000)
    trace.wake(10001, 2, VICTIM, 0)
    trace.switch(10001, 0, ("late", 13))
    trace.switch(10051, 0, VICTIM)
    path = trace.write(tmp_path / "trace")
    (saved,) = events("saved", "-i", path, "--save", tmp_path / "kept", "--memory", memory)
    result = explain("-i", saved["path"])
    assert result["window_ns"] == (2050 * MS if memory == "32M" else saved["window_ns"])
    assert behind(named(result, "victim")["worst_waits"][0]["waited_behind"]) == [(13, 50)]
    # This one has not switched since long before the recording starts.
    assert named(result, "second")["running_ns"] == result["window_ns"]
    assert not any(named(result, name)["unknown_ns"] for name in ("victim", "first"))
    assert any("victim 10" in note for note in result["notes"])
    for view in ("stat", "timehist", "migrations", "cpus", "latency", "watch"):
        assert run(view, "-i", saved["path"]).stdout


def test_watch_keeps_within_its_disk_limit_and_deletes_nothing_else(tmp_path):
    kept = tmp_path / "kept"
    kept.mkdir()
    (kept / "watch-mine.swy").write_text("x" * 5000)
    options = ("-i", periodic(40000, 50).write(tmp_path / "trace"), "-t", 10, "--save", kept)
    saved = events("saved", *options, "--max-disk", "2K")
    ours = sorted(kept.glob("watch-2*"))
    assert len(ours) < len(saved) and str(ours[-1]) == saved[-1]["path"]
    assert sum(path.stat().st_size for path in ours) <= 2048
    done = run("watch", *options, "--max-disk", "10", "--json", status=1)
    assert "over --max-disk" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["stalls"] == 40000
    assert sorted(kept.iterdir()) == [*ours, kept / "watch-mine.swy"]


@pytest.mark.parametrize(
    "args, status, message",
    [
        (("explain", "--stalls", 0), 2, "--stalls"),
        (("explain", "--path", "1,2"), 2, "--path"),
        (("watch", "--over", 0), 2, "--over"),
        (("watch", "--memory", 1), 2, "--memory"),
        (("watch", "--save", "trace"), 1, "--save"),
    ],
)
def test_bad_options(tmp_path, args, status, message):
    shares().write(tmp_path / "trace")
    assert message in run(*args, "-i", "trace", status=status, cwd=tmp_path).stderr


def test_real_traces_add_up(corpus):
    for name in ("same-run/perf.data", "same-run/ftrace.txt", "variants/perf-lost.data"):
        path = corpus / "guest" / name
        assert len(explain("-i", path)["threads"]) == len(report("stat", "-i", path)["threads"])


def test_a_long_queue_is_grouped_but_still_adds_up_and_names_a_hog(tmp_path):
    """Each wait covers 300 turns, and the trace outlasts the logs of who held the CPU."""
    trace, us = swy.Trace(), 0
    tids = range(100, 400)
    for tid in tids:
        trace.thread(tid, f"job{chr(97 + tid % 26)}{chr(97 + tid // 26)}", swy.PREEMPTED, 0, pid=100)
    trace.thread(50, "hog", swy.RUNNING, 0)
    for _ in range(80):
        for prev, tid in zip([50, *tids], [*tids, 50]):
            us += 100 if prev == 50 else 1
            trace.switch(us, 0, prev, swy.PREEMPTED, tid)
        trace.flush()
    result = explain("-i", trace.save(tmp_path))
    for row in result["threads"]:
        behind = row["waited_behind"]
        assert total(behind, kind="unknown") == 0
        if row["comm"] != "hog":
            assert total(behind, tid=50) == 80 * 100_000
            assert total(behind, kind="process", pid=100) > 0.9 * 80 * 299_000
    assert "too many to name" in run("explain", "-i", tmp_path / "trace.swy").stdout
