"""Traces with events missing, doubled or out of order: unknown time and a note, never a guess."""

import lzma
import random
import re

import pytest

from harness import DATA, MS, US, named, report, run, stat
from tracefiles import (
    NAMES,
    STORY,
    STORY_MS,
    Migrate,
    PerfData,
    Switch,
    Waking,
    milliseconds,
    notes,
    read,
    text,
)


def real(name):
    return lzma.decompress((DATA / "imports" / name).read_bytes()).decode().splitlines(True)


def times(row):
    return tuple(row[key] / MS for key in ("running_ns", "runnable_ns", "unknown_ns"))


# beta is preempted and the CPU goes idle. beta's next slice, which ends in a sleep, is missing.
BEFORE = [Switch(0, 0, 0, 0, 12), Switch(1, 0, 12, 0, 11), Switch(2, 0, 11, 1, 0)]
AFTER = [Waking(5000, 0, 0, 12, 8), Switch(5001, 0, 0, 0, 12), Switch(5002, 0, 12, 1, 0)]


@pytest.mark.parametrize("write", [text, lambda events: text(events, "perf"), PerfData().file])
@pytest.mark.parametrize("between", [[], [Waking(3, 0, 12, 11)]], ids=["woken", "current"])
def test_a_missing_slice_is_no_wait(write, between):
    result = read(write(BEFORE + between + AFTER))
    assert times(named(result, "beta")) == (2, 1, 4999) and "1 hole" in notes(result)


def test_any_event_shows_who_is_running():
    other = "beta-12 [000] ..... 100.020000: sys_enter: NR 0 (3, 0)\n"
    result = read(text([Switch(0, 0, 0, 0, 11)]) + other + text([Switch(30, 0, 11, 1, 0)]))
    assert times(named(result, "alpha")) == (0, 0, 30) and "1 hole" in notes(result)


def test_the_previous_task_is_current_until_its_switch_is_over():
    other = "alpha-11 [000] d..2. 100.010002: tlb_flush: pages:-1 reason:flush on task switch\n"
    result = read(text(STORY[:3]) + other + text(STORY[3:]))
    assert milliseconds(result) == STORY_MS and "hole" not in notes(result)


def test_a_thread_that_waits_through_a_hole_may_have_run():
    events = [Switch(0, 0, 0, 0, 12), Switch(1, 0, 12, 0, 11), Switch(50, 0, 13, 1, 12)]
    assert times(named(read(text(events)), "beta")) == (1, 0, 49)


def test_a_wait_that_an_idle_cpu_never_ends_is_unknown():
    result = read(text(BEFORE + [Switch(100, 1, 0, 0, 13)]))
    assert times(named(result, "beta")) == (1, 0, 99) and "1 thread still waited" in notes(result)


def test_throttling_is_a_wait_but_an_uncertain_one():
    result = read(text(BEFORE + [Switch(80, 0, 0, 0, 12)]))
    assert times(named(result, "beta")) == (1, 79, 0) and "throttling, a hyper" in notes(result)


def test_a_wakeup_of_a_running_thread_does_not_end_its_next_sleep():
    events = [Switch(0, 0, 0, 0, 11), Waking(1, 0, 11, 11, 8), Switch(2, 0, 11, 1, 12)]
    events += [Waking(3, 0, 12, 13), Switch(4, 0, 12, 1, 13), Switch(50, 0, 13, 1, 11)]
    result = read(text(events))
    assert times(named(result, "alpha")) == (2, 0, 48) and "1 hole" in notes(result)


def test_a_move_to_a_cpu_that_was_not_recorded_ends_the_wait():
    events = [Switch(0, 0, 0, 0, 12), Switch(1, 0, 12, 0, 11), Migrate(2, 0, 11, 12, 0, 1)]
    events += [Migrate(ms, 0, 11, 13, 0, 1) for ms in (3, 4)] + [Switch(9, 0, 11, 1, 12)]
    assert times(named(read(text(events)), "beta")) == (1, 0, 8)


@pytest.mark.parametrize("cpu", ["", "[000] "])
@pytest.mark.parametrize("count", [2, 5])
def test_per_task_text_invents_no_running_time(cpu, count):
    names = {11: "alpha", **{tid: f"other{tid}" for tid in range(20, 25)}}
    events = [Switch(100 * n, 0, 11, 1, 20 + n) for n in range(count)]
    result = read(text(events, "perf", names=names).replace("[000] ", cpu))
    assert [(row["comm"], row["running_ns"]) for row in result["threads"]] == [("alpha", 0)]
    assert "per-task" in notes(result) and "lost" not in notes(result)


def test_a_hole_shows_without_cpu_numbers():
    trace = text([event for event in STORY if event.ms != 50], "perf")
    result = read(re.sub(r"\[00\d\] ", "", trace))
    assert named(result, "beta")["running_ns"] == 28 * MS and "hole" in notes(result)


def test_grep_is_recognised_without_cpu_numbers():
    lines = [line for line in real("perf-script.txt.xz") if "comm=spin-a" in line]
    result = read(re.sub(r" \[00\d\]", "", "".join(lines)))
    assert [row["comm"] for row in result["threads"]] == ["spin-a"] and "filtered" in notes(result)


def shifted(last):
    """alpha is preempted four times by a kworker, as Linux 4.15 reports it."""
    events = []
    for ms in range(0, 400, 100):
        events += [Switch(ms, 0, 11, 1, 12), Switch(ms + 1, 0, 12, 256, 11)]
    names = {**NAMES, 12: "kworker/0:1"}
    return read(text(events + [Switch(400, 0, 11, 2, last)], "perf", "plugin", names))


def test_shifted_states_show_without_the_idle_task_leaving():
    result = shifted(last=0)
    assert [named(result, name)["runnable_ns"] for name in ("alpha", "kworker/0:1")] == [4 * MS, 0]
    assert "No kworker or rcu thread ever sleeps" in notes(shifted(last=13))


def test_shifted_states_show_in_the_wakeups():
    events = [Switch(0, 0, 11, 2, 12), Waking(1, 0, 12, 11)]
    for ms in range(10, 50, 10):
        events += [Switch(ms, 0, 12, 1, 11), Switch(ms + 1, 0, 11, 2, 12)]
        events += [Waking(ms + 9, 0, 12, 11)]
    assert named(read(text(events)), "beta")["preempted_ns"] == 4 * MS


@pytest.mark.parametrize("write", [text, PerfData().file])
@pytest.mark.parametrize("later_ms", [0, 0.001])
def test_events_that_were_recorded_twice(write, later_ms):
    result = read(write([e for one in STORY for e in (one, one._replace(ms=one.ms + later_ms))]))
    assert [named(result, "alpha")[key] for key in ("slices", "migrations")] == [2, 1]
    assert times(named(result, "alpha")) == (55, 5, 0) and "11 events" in notes(result)


def test_switch_records_that_were_recorded_twice():
    lines = []
    for n, (comm, tid, other) in enumerate(3 * [("swapper", 0, 11), ("alpha", 11, 0)]):
        record = f"PERF_RECORD_SWITCH_CPU_WIDE OUT next pid/tid: {other}/{other}"
        lines += [f"{comm} {tid} [001] 20.00{n}00{us}: {record}\n" for us in (0, 3)]
    result = read("".join(lines))
    assert [named(result, "alpha")[key] for key in ("slices", "running_ns")] == [3, 3 * MS]


@pytest.mark.parametrize("name", ["ftrace.txt.xz", "perf-script.txt.xz"])
@pytest.mark.parametrize("overlap", [0, 0.5])
def test_a_trace_followed_by_itself(name, overlap):
    lines = real(name)
    result = read("".join(lines + lines[int(overlap * len(lines)) :]))
    assert result["threads"] == read("".join(lines))["threads"] and "twice" in notes(result)


def test_the_gap_between_two_traces_is_unknown():
    first = text([Switch(0, 0, 0, 0, 11), Waking(10, 0, 11, 12)])
    second = text([Switch(5000, 0, 11, 0, 12), Switch(5010, 0, 12, 1, 0)])
    result = read(f"# tracer: nop\n{first}# tracer: nop\n{second}")
    assert times(named(result, "alpha"))[0] == 10 and "lost in 1 place" in notes(result)
    assert times(named(result, "beta"))[:2] == (10, 0)


def test_a_long_trace_followed_by_itself():
    events = [Switch(n, 0, 11 * (n % 2), n % 2, 11 * (1 - n % 2)) for n in range(40000)]
    result = read(2 * text(events))
    assert [named(result, "alpha")[key] for key in ("slices", "running_ns")] == [20000, 20000 * MS]
    assert "pass one at a time" in notes(result)


@pytest.mark.parametrize("mode", ["file", "pipe"])
def test_a_second_perf_data_is_reported(mode):
    data = getattr(PerfData(), mode)(STORY)
    result = read(2 * data)
    assert milliseconds(result) == STORY_MS and f"starts at byte {len(data)}" in notes(result)
    assert "second" not in notes(read(data))


def test_a_second_recording_is_reported(tmp_path):
    run("record", "-i", "-", "-o", tmp_path / "run.swy", input=text(STORY))
    data = (tmp_path / "run.swy").read_bytes()
    assert "ignored" in notes(read(2 * data)) and "ignored" not in notes(read(data))


# In each, alpha runs for 10 ms, is off the CPU for 20 ms and runs for 10 ms, give or take 5 us.
SKEWED = {
    "wakeup on another CPU": [Switch(10, 0, 11, 1, 0), Switch(30, 0, 0, 0, 11)]
    + [Waking(30.005, 1, 13, 11), Switch(40, 0, 11, 1, 0)],
    "wakeup on the same CPU": [Switch(10, 0, 11, 1, 12), Waking(30.005, 0, 12, 11)]
    + [Switch(30, 0, 12, 1, 11), Switch(40, 0, 11, 1, 0)],
    "wakeup after a short slice": [Switch(19.998, 0, 11, 1, 0), Switch(30, 0, 0, 0, 11)]
    + [Switch(30.002, 0, 11, 1, 0), Waking(30.005, 1, 13, 11), Switch(40, 1, 13, 1, 0)],
    "move": [Waking(1, 1, 13, 13), Switch(10, 1, 13, 1, 11), Switch(10.005, 0, 11, 0, 12)]
    + [Switch(20, 1, 11, 1, 0), Switch(40, 0, 12, 1, 0)],
    "two switches": [Switch(10, 0, 11, 1, 0), Waking(30, 1, 13, 11), Switch(30.005, 0, 0, 0, 12)]
    + [Switch(30.001, 0, 12, 1, 11), Switch(40, 0, 11, 1, 0)],
}


@pytest.mark.parametrize("write", [text, PerfData().file])
@pytest.mark.parametrize("order", [list, lambda events: sorted(events, key=lambda event: event.ms)])
@pytest.mark.parametrize("case", SKEWED)
def test_a_clock_that_steps_back(case, order, write):
    result = read(write(order([Switch(0, 0, 0, 0, 11), Switch(0, 1, 0, 0, 13), *SKEWED[case]])))
    alpha = named(result, "alpha")
    assert abs(alpha["running_ns"] - 20 * MS) <= 5 * US and alpha["runnable_ns"] <= 5 * US
    assert alpha["unknown_ns"] == 0 and "steps back in 1 place" in notes(result)
    assert "hole" not in notes(result) and "no wakeup" not in notes(result)


def test_skew_is_mended_across_batches():
    events = [Switch(0, 1, 0, 0, 13), Switch(0, 0, 11, 1, 0)]
    for ms in range(1, 15001):
        events += [Switch(ms, 0, 0, 0, 11), Waking(ms + 0.005, 1, 13, 11)]
        events += [Switch(ms + 0.5, 0, 11, 1, 0)]
    assert times(named(read(text(events)), "alpha")) == (7500, 0, 0)


SCHEDULER_EVENT = re.compile(r"sched_(switch|waking|wakeup|wakeup_new|migrate_task):")
SWITCH = re.compile(r"\[(\d+)\].* prev_pid=(\d+) .* next_pid=(\d+) ")


def leaves_no_trace(lines, removed):
    """Without a CPU's first or last switch, or switches that lead back to where they began, what
    remains can be a flawless trace of another run."""
    chains = {}
    for number, line in enumerate(lines):
        if found := SWITCH.search(line):
            chains.setdefault(found[1], []).append((number, found[2], found[3]))
    for chain in chains.values():
        gone = [place for place, switch in enumerate(chain) if switch[0] in removed]
        if gone and (gone[0] == 0 or gone[-1] == len(chain) - 1):
            return True
        if len(gone) > 1 and chain[gone[0]][1] == chain[gone[-1]][2]:
            return gone[-1] - gone[0] == len(gone) - 1
    return False


@pytest.mark.parametrize("name", ["ftrace.txt.xz", "perf-script.txt.xz"])
def test_no_few_lines_add_time_without_a_note(name):
    lines, rng, tried = real(name), random.Random(name), 0
    whole = read("".join(lines))
    rows = {row["tid"]: row for row in whole["threads"]}
    events = [number for number, line in enumerate(lines) if SCHEDULER_EVENT.search(line)]
    for _ in range(120):
        count, start = rng.randint(1, 4), rng.randrange(len(events))
        chosen = set(rng.choice([rng.sample(events, count), events[start : start + count]]))
        copies = rng.choice([0, 0, 0, 2])
        if not copies and leaves_no_trace(lines, chosen):
            continue
        tried += 1
        changed = (line * (copies if n in chosen else 1) for n, line in enumerate(lines))
        result = read("".join(changed))
        added = [
            row[key] - rows[row["tid"]][key]
            for row in result["threads"]
            for key in ("running_ns", "runnable_ns")
        ]
        assert max(added) <= 0 or set(result["notes"]) - set(whole["notes"]), (chosen, copies)
        assert max(added) < 10 * MS and "filtered" not in notes(result), (chosen, copies)
        assert not copies or result["threads"] == whole["threads"], chosen
    assert tried > 100


@pytest.mark.parametrize("share", [0.03, 0.1, 0.3])
def test_scattered_damage_is_not_taken_for_a_filter(share):
    rng = random.Random(share)
    for _ in range(5):
        kept = [line for line in real("ftrace.txt.xz") if rng.random() > share]
        assert "filtered" not in notes(read("".join(kept)))


@pytest.mark.parametrize("how", ["", "prev_pid="])
def test_one_damaged_thread_is_not_taken_for_a_filter(how):
    lines = [
        (line.replace(how, "?") if how else "") if "comm=napper" in line else line
        for line in real("ftrace.txt.xz")
    ]
    assert "filtered" not in notes(read("".join(lines)))


@pytest.mark.parametrize("flags", ["....", "...1", "d..3"])
def test_flags_that_a_converter_made_up_name_no_waker(flags):
    ticks = [Waking(ms, 0, 0, 12) for ms in (60, 61)]
    trace = re.sub(r"d\.[.h]2\.", flags, text(STORY[:7] + ticks + STORY[7:]))
    result = report("explain", "-i", "-", input=trace)
    assert all(waker["tid"] is None for waker in named(result, "alpha")["woken_by"])
    assert "The trace has no interrupt flags" in notes(result)
    assert "flags" not in notes(stat("-i", "-", input=text(STORY)))
