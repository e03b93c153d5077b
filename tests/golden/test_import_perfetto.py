"""Traces of Perfetto 56's recorder, against ftrace's text of the same run; and our own export."""

import lzma
import random
import zlib

import pytest

from harness import DATA, MS, named, report, run, stat
from tracefiles import STORY, STORY_MS, milliseconds, notes, read, text, time_of, zstd_frame

FILES = DATA / "imports"
COMPACT = FILES / "compact.pftrace"


@pytest.mark.parametrize("name", ["compact.pftrace", "plain.pftrace.xz"])
def test_the_real_recorder_agrees_with_ftrace(name):
    result = stat("-i", FILES / name, "-n", "load", "-n", "spin 1")
    reference = stat("-i", FILES / "pftrace-reference.txt.xz")["threads"]
    assert result["source"] == "perfetto" and len(result["threads"]) == 2
    for row in result["threads"]:
        (other,) = [other for other in reference if other["tid"] == row["tid"]]
        for key in "comm", "slices", "voluntary", "migrations", "unknown_ns":
            assert row[key] == other[key], key
        # Each tracer reads the clock for itself, which takes microseconds under emulation.
        for key in "running_ns", "runnable_ns", "blocked_ns":
            assert abs(row[key] - other[key]) < MS, key
    assert named(result, "spin 1")["pid"] == named(result, "load")["tid"]


def test_compact_wakeups_have_their_flags():
    result = report("explain", "-i", COMPACT, "-n", "load")
    wakers = named(result, "load")["woken_by"]
    assert sum(waker["count"] for waker in wakers if waker["kind"] == "timer") == 10
    assert "flags" not in notes(result)


def test_what_the_kernel_dropped_is_unknown():
    result = stat("-i", FILES / "lost.pftrace.xz", "-n", "sched-pipe")
    assert "Events were lost" in notes(result)
    assert all(row["unknown_ns"] > 1000 * MS for row in result["threads"])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def packet(number, value):
    return field(1, field(3, 0) + field(number, value))


def event(ms, tid, number, *fields):
    payload = b"".join(field(n, value) for n, value in enumerate(fields, 1))
    return field(2, field(1, time_of(STORY[0]) + ms * MS) + field(2, tid) + field(number, payload))


def bundle(*events, previous_end_ms=None):
    head = b"" if previous_end_ms is None else field(10, time_of(STORY[0]) + previous_end_ms * MS)
    return packet(1, field(1, 0) + head + b"".join(events))


IN = event(0, 0, 4, b"swapper", 0, 120, 0, b"alpha", 11, 120)
OUT = event(10, 11, 4, b"alpha", 11, 120, 2, b"swapper", 0, 120)
BACK = [
    event(30, 0, 20, b"alpha", 11, 120, 1, 0),
    event(30, 0, 18, 11, 0, 1),
    event(31, 0, 4, b"swapper", 0, 120, 0, b"alpha", 11, 120),
]
TREE = packet(2, field(2, field(1, 11) + field(3, 7)))


@pytest.mark.parametrize(
    "wrap",
    [bytes, lambda it: packet(50, zlib.compress(it)), lambda it: packet(133, zstd_frame(it))],
)
def test_blocked_reasons_and_process_trees(wrap):
    alpha = named(read(wrap(TREE + bundle(IN, OUT) + bundle(*BACK, previous_end_ms=10))), "alpha")
    assert [alpha[key] for key in ("pid", "running_ns", "iowait_ns")] == [7, 10 * MS, 20 * MS]


def test_a_bundle_that_was_overwritten_is_a_loss():
    result = read(bundle(IN, OUT) + bundle(*BACK, previous_end_ms=20))
    assert named(result, "alpha")["blocked_ns"] == 0 and "lost in 1 place" in notes(result)


def test_our_export_gives_back_its_totals(tmp_path):
    path = tmp_path / "story.pftrace"
    run("timeline", "-i", "-", "-o", path, input=text(STORY))
    result = stat("-i", path)
    assert milliseconds(result) == STORY_MS and "hole" not in notes(result)


def test_an_export_of_a_real_trace_gives_back_its_totals(tmp_path):
    path = tmp_path / "real.pftrace"
    run("timeline", "-i", FILES / "perf.data.xz", "-o", path)
    result, original = stat("-i", path), stat("-i", FILES / "perf.data.xz")
    for name in "spin-a", "napper", "hopper", "disk", "waiter":
        for key in "running_ns", "runnable_ns", "blocked_ns", "migrations":
            # The export delays a wakeup that overtook its switch by a nanosecond.
            error = named(result, name)[key] - named(original, name)[key]
            assert abs(error) <= 100 * key.endswith("_ns"), (name, key)


@pytest.mark.parametrize(
    "trace, cause",
    [
        (TREE, "add sched/sched_switch"),
        (TREE + b"hello", "damaged at byte"),
        (packet(50, b"\1\2\3"), "compressed packet before byte"),
        (packet(50, zlib.compress(bytes(33 << 20))), "over 32 MB"),
    ],
    ids=["no switches", "garbage", "not zlib", "too large"],
)
def test_refusals_name_the_cause(trace, cause):
    assert cause in run("-i", "-", input=trace, status=1).stderr.decode()


def test_a_damaged_trace_gives_its_first_part_or_a_message():
    data, rng = lzma.decompress((FILES / "lost.pftrace.xz").read_bytes()), random.Random(1)
    assert "cut short at byte 50000" in notes(read(data[:50000]))
    for _ in range(30):
        changed = bytearray(data)
        for _ in range(20):
            changed[rng.randrange(len(data))] = rng.randrange(256)
        done = run("-i", "-", input=bytes(changed), status=None)
        assert len(done.stderr.splitlines()) == done.returncode <= 1, done.stderr
