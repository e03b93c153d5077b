"""Reading recordings, good and bad, and copying them with `record -i`."""

import os
import random
import resource
import subprocess

import pytest

import swy
from events import Events
from harness import DATA, MS, SCHEDWHY, US, lines, named, report, run, stat

SAMPLE = DATA / "truth-v1.swy"


def test_the_sample_of_version_2_opens_whole():
    result = stat("-i", DATA / "objects-v2.swy")
    assert result["lost_events"] == 0 and not [note for note in result["notes"] if "recording" in note]
    events = Events(DATA / "objects-v2.swy")
    mutex, client = events.blocks_of("mutex", "futex")[0], events.blocks_of("client-epoll", "poll")[0]
    assert (mutex.object.kind, mutex.object.name, mutex.holder) == ("lock", "first_mu", "objects")
    assert (client.via, client.ready.flags) == ("network", {"opened"})
    assert client.ready.name.startswith("tcp 127.0.0.1:")


def test_the_sample_of_version_1_opens_whole():
    result = stat("-i", SAMPLE)
    assert result["lost_events"] == 0
    assert not [note for note in result["notes"] if "recording" in note]
    assert {row["comm"] for row in result["threads"]} >= {"napper", "hopper", "a b:1 [2] ==>"}
    assert (result["window_ns"], len(result["threads"])) == (1954606042, 11)
    keys = ("running_ns", "runnable_ns", "blocked_ns", "slices", "migrations")
    assert [named(result, "hopper")[key] for key in keys] == [3185941, 509437457, 103346296, 101, 49]
    assert "do_nanosleep_[k]" in run("timehist", "-g", "-n", "napper", "-i", SAMPLE).stdout
    assert report("cpus", "-i", SAMPLE)["cpus"][0]["interrupts"][0]["count"] == 418


def test_a_file_written_from_the_specification_reads(tmp_path):
    app = named(stat("-i", swy.story().save(tmp_path)), "app")
    keys = ("running_ns", "wakeup_ns", "preempted_ns", "iowait_ns", "sleep_ns", "unknown_ns")
    assert [app[key] // US for key in keys] == [3600, 600, 2000, 1000, 2800, 0]


def test_what_a_newer_writer_adds_is_skipped(tmp_path):
    trace = swy.Trace(fields={99: b"a later field"})
    trace.thread(10, "app", swy.RUNNING, 0)
    trace.event(200, 5, 0, 10, 1, 2, 3, string=b"a later kind")
    trace.event(1, 10, 0, 10, 0, swy.SLEEP, 250, 120, 120, 0, 0, 7, 7, 7)
    trace.flush(more_columns=[b"a later column"])
    trace.chunks.append(swy.chunk(swy.varints(77) + b"a later chunk"))
    trace.clock(30)
    result = stat("-i", trace.save(tmp_path))
    app = named(result, "app")
    assert (app["running_ns"], app["sleep_ns"], result["lost_events"]) == (10 * US, 20 * US, 0)
    assert [note for note in result["notes"] if "Skipped 1 event" in note]


def test_a_damaged_chunk_becomes_unknown_time(tmp_path):
    trace = swy.story()
    trace.chunks[1] = trace.chunks[1][:9] + bytes(len(trace.chunks[1]) - 9)
    result = stat("-i", trace.save(tmp_path))
    app = named(result, "app")
    assert result["lost_events"] == 3 and result["window_ns"] == 10 * MS
    assert (app["unknown_ns"], app["running_ns"]) == (5000 * US, 1600 * US)
    assert [note for note in result["notes"] if "damaged in 1 place" in note]


def test_a_cut_file_opens_up_to_its_last_whole_chunk():
    result = stat("-i", "-", input=swy.story().bytes()[:-40])
    assert result["window_ns"] == 6500 * US
    assert [note for note in result["notes"] if "cut short" in note]


def test_random_damage_never_breaks_the_sums():
    whole, chance = SAMPLE.read_bytes(), random.Random(1)
    for _ in range(20):
        data, at = bytearray(whole), chance.randrange(400, len(whole) - 100)
        data[at : at + 16] = chance.randbytes(chance.randrange(32))
        result = stat("-i", "-", input=bytes(data))
        assert [note for note in result["notes"] if "damaged" in note or "cut short" in note]


@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "empty"),
        (swy.MAGIC + b"\3\0\0\0" + bytes(100), "version 3"),
        (swy.MAGIC + b"\1\0", "header"),
        (swy.MAGIC + b"\1\0\0\0" + bytes(100), "header is damaged"),
        (b"\x7fELF" + bytes(1000), "not a"),
    ],
)
def test_an_unreadable_file_says_why(tmp_path, data, words):
    (tmp_path / "bad").write_bytes(data)
    done = run("timehist", "-i", tmp_path / "bad", status=1)
    assert words in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


@pytest.mark.parametrize("view", [("timehist", "-w"), ("record", "-o", "-")])
def test_a_closed_pipe_ends_quietly(view):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([SCHEDWHY, *view, "-i", SAMPLE], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_copy_is_private_and_keeps_the_earlier_file(tmp_path):
    (tmp_path / "schedwhy.swy").write_text("earlier")
    run("record", "-i", SAMPLE, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["schedwhy.swy", "schedwhy.swy.old"]
    assert (tmp_path / "schedwhy.swy.old").read_text() == "earlier"
    assert (tmp_path / "schedwhy.swy").stat().st_mode & 0o777 == 0o600
    assert report("explain", "-i", tmp_path / "schedwhy.swy") == report("explain", "-i", SAMPLE)


def test_a_failure_leaves_earlier_files_alone(tmp_path):
    for name in ("a.swy", "a.swy.old"):
        (tmp_path / name).write_bytes(SAMPLE.read_bytes())
    run("record", "-i", "missing", "-o", "a.swy", cwd=tmp_path, status=1)
    for source in ("a.swy", "a.swy.old"):
        assert "input" in run("record", "-i", source, "-o", "a.swy", cwd=tmp_path, status=2).stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SAMPLE.read_bytes()] * 2


def test_a_full_disk_is_an_error_and_the_start_is_readable(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = run("record", "-i", SAMPLE, "-o", tmp_path / "a.swy", status=1, preexec_fn=limit)
    assert "can be read up to that point" in done.stderr
    assert [note for note in stat("-i", tmp_path / "a.swy")["notes"] if "cut short" in note]
    assert "No space" in run("record", "-i", SAMPLE, "-o", "/dev/full", status=1).stderr


def figures(result):
    return {
        row["tid"]: {key: value for key, value in row.items() if key != "kernel_cpu_ns"}
        for row in result["threads"]
    }


@pytest.mark.parametrize(
    "cut",
    [
        ("-t", 10),
        ("-n", "hog"),
        ("--from", "1200us"),
        ("--from", "2ms", "--to", "7ms"),
        ("-p", 10, "--from", "3ms", "--to", "8ms"),
    ],
)
def test_an_excerpt_reads_as_the_filtered_whole(tmp_path, cut):
    whole, part = swy.story().save(tmp_path), tmp_path / "part.swy"
    run("record", "-i", whole, *cut, "-o", part)
    assert figures(stat("-i", part)) == figures(stat("-i", whole, *cut))
    rows = [lines("timehist", "--clock", "monotonic", "-i", *how) for how in ([part], [whole, *cut])]
    assert rows[0] == rows[1]
    ours, theirs = (report("cpus", "-i", *how)["cpus"] for how in ([part], [whole, *cut]))
    assert [cpu["busy_ns"] for cpu in ours] == [cpu["busy_ns"] for cpu in theirs]


def test_an_excerpt_keeps_the_rivals_and_drops_the_rest(tmp_path):
    trace = swy.Trace()
    trace.thread(10, "app", swy.PREEMPTED, 0)
    trace.thread(20, "first", swy.RUNNING, 0)
    trace.thread(21, "second", swy.PREEMPTED, 0)
    trace.thread(30, "stranger", swy.RUNNING, 1)
    trace.switch(100, 1, 30, swy.SLEEP, 0)
    trace.switch(300, 0, 20, swy.SLEEP, 21)
    trace.switch(400, 0, 21, swy.SLEEP, 10)
    trace.clock(500)
    part = tmp_path / "part.swy"
    done = run("record", "-i", trace.save(tmp_path), "-t", 10, "-o", part)
    assert "2 switches" in done.stderr
    (app,) = report("explain", "-i", part)["threads"]
    behind = [(rival["comm"], rival["time_ns"]) for rival in app["waited_behind"]]
    assert behind == [("first", 300 * US), ("second", 100 * US)]


def test_an_excerpt_keeps_the_threads_that_an_import_first_mentions_later(tmp_path):
    whole, cut = DATA / "imports" / "trace-v7.dat", ("--from", "10ms", "--to", "100ms")
    run("record", "-i", whole, *cut, "-o", tmp_path / "part.swy")
    ours, theirs = (
        {(r["tid"], r["wall_ns"], r["unknown_ns"] == r["wall_ns"]) for r in stat("-i", *how)["threads"]}
        for how in ([tmp_path / "part.swy"], [whole, *cut])
    )
    assert ours == theirs and any(unseen for _, _, unseen in ours)


def test_an_excerpt_of_a_real_trace_matches(tmp_path):
    cut = ("-n", "napper", "-n", "spin-?", "--from", "100ms", "--to", "400ms")
    run("record", "-i", SAMPLE, *cut, "-o", tmp_path / "part.swy")
    assert figures(stat("-i", tmp_path / "part.swy")) == figures(stat("-i", SAMPLE, *cut))
