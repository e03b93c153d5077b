"""The text of ftrace, trace-cmd, perf script and Android, as people pass it around."""

import gzip
import lzma
import re
import zlib

import pytest

from harness import DATA, MS, named, report, run
from tracefiles import (
    NAMES,
    PREFIXES,
    STORY,
    STORY_MS,
    SYNTAXES,
    Lost,
    Switch,
    Waking,
    milliseconds,
    notes,
    read,
    text,
    zstd_frame,
)

CLEAN = text(STORY)


def refusal(trace):
    done = run("-i", "-", input=trace, status=1)
    assert len(done.stderr.splitlines()) == 1 and not done.stdout
    return done.stderr if isinstance(trace, str) else done.stderr.decode()


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_every_dialect_tells_the_same_story(prefix, syntax):
    result = read(text(STORY, prefix, syntax))
    assert milliseconds(result) == STORY_MS
    assert named(result, "alpha")["migrations"] == 1
    assert named(result, "alpha")["pid"] == (11 if prefix in ("tgid", "perf -F") else None)


AWKWARD = [
    "a b:1 [2] ==>",
    "a:1 [2] S ==> b",
    "x-1 [0] 1.0: a:",
    "a prev_pid=9",
    "(7) [003]",
    "two  gaps",
    "#1",
    "é中",
]


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("dialect", [("tgid", "kernel"), ("perf", "plugin"), ("no flags", "raw")])
def test_names_cannot_confuse_the_parser(name, dialect):
    result = read(text(STORY, *dialect, names={**NAMES, 11: name, 12: name}))
    assert milliseconds(result) == STORY_MS
    assert {row["comm"] for row in result["threads"]} == {name, "gamma"}


def each_line(form):
    return "".join(form.format(line) for line in CLEAN.splitlines())


OTHER_EVENT = "  beta-12  [000] ..... 100.020000: sys_enter: NR 0 (3, 0)\n"
MANGLED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "prompt": "My trace\n\n$ trace-cmd record -e sched:sched_switch; trace-cmd report\n" + CLEAN,
    "no final newline": CLEAN[:-1],
    "cut last line": CLEAN + text([Switch(120, 0, 0, 0, 12)])[:110],
    "quoted": each_line("> > {}\n"),
    "double spaced": each_line("{}  \n\n"),
    "squeezed": re.sub(" +", " ", CLEAN),
    "tabbed": re.sub(" +", "\t", CLEAN),
    "other events": CLEAN.replace("\n", "\n" + OTHER_EVENT),
    "long line": "x" * 300_000 + "\n" + CLEAN,
    "systrace": "<!DOCTYPE html>\n<script>on('sched_switch: ')</script>\n<script>\n" + CLEAN,
    "old systrace": '<!DOCTYPE html>\nvar data = "\\\n' + each_line("{}\\n\\\n") + '";\n',
    "atrace -z": b"capturing trace... done\nTRACE:\n" + zlib.compress(CLEAN.encode()),
    "gzip": gzip.compress(CLEAN[:500].encode()) + gzip.compress(CLEAN[500:].encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd_frame(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "one CPU after the other": text(sorted(STORY, key=lambda event: event.cpu)),
}


@pytest.mark.parametrize("how", MANGLED)
def test_mangled_text_gives_the_clean_result(how):
    result = read(MANGLED[how])
    assert milliseconds(result) == STORY_MS
    assert "Could not read" not in notes(result)


def test_any_last_event_ends_the_window_with_or_without_a_newline():
    last = OTHER_EVENT.replace("100.02", "100.20")
    assert read(CLEAN + last)["window_ns"] == read(CLEAN + last[:-1])["window_ns"] == 200 * MS


def test_unreadable_lines_are_counted_and_the_first_is_shown():
    lines = CLEAN.splitlines(keepends=True)
    lines[6] = lines[6].replace("prev_pid=12", "prev_pid=\x1b[31m")
    lines[9] = lines[9][50:]
    result = read("".join(lines))
    assert re.search(r"2 lines .* line 7: beta-12 .*prev_pid=\\x1b", notes(result))


def spent(states, idle, syntax="raw", name="alpha"):
    """The state of a thread for the millisecond after it leaves with each value."""
    events = []
    for tid, state in enumerate(states, 100):
        events += [Switch(0, tid, 0, idle, tid), Switch(0, tid, tid, state, 0)]
    names = {0: "swapper", **{tid: name for tid in range(100, 100 + len(states))}}
    result = read(text(events + [Switch(1, 0, 0, idle, 100)], syntax=syntax, names=names))
    keys = ("preempted", "sleep", "uninterruptible", "stopped", "unknown")
    rows = sorted(result["threads"], key=lambda row: row["tid"])
    return [next((key for key in keys if row[key + "_ns"] == MS), "dead") for row in rows]


P, S, D, T, X = "preempted", "sleep", "uninterruptible", "stopped", "dead"
ENCODINGS = {
    "4.20": (0, "raw", {0: P, 1: S, 2: D, 4: T, 8: T, 16: X, 32: X, 64: S, 128: S, 256: P}),
    "3.2": (0, "raw", {0: P, 1: S, 130: D, 132: T, 64: X, 512: P}),
    "3.10": (0, "raw", {1024: P, 1: S, 2: D, 64: X}),
    "4.9": (0, "raw", {4096: P, 1026: S, 130: D, 64: X}),
    "4.14.0": (0, "raw", {0: P, 1: S, 2: D, 3: T, 5: X, 6: X, 7: S, 8: S, 4096: P}),
    "4.15": (1, "raw", {1: P, 2: S, 4: D, 8: T, 32: X, 64: X, 128: S, 256: P}),
    "4.9 letters": (0, "kernel", {"R+": P, "D|K": D, "T|K": T, "D|N": S, "x": X, "P": S}),
    "4.14.0 letters": (0, "kernel", {"R": P, "S|D": T, "S|T": X, "D|T": X, "t": S}),
    "4.15 letters": ("S", "kernel", {"S": P, "D": S, "T": D, "Z": X, "P": X}),
    "stale plugin, 6.1": (0, "plugin", {"R": P, "W": S, "x": S, "Z": X, "X": X}),
    "stale plugin, 4.9": (0, "plugin", {"R": P, "D|W": D, "x": X}),
}


@pytest.mark.parametrize("kernel", ENCODINGS)
def test_states_of_each_kernel(kernel):
    idle, syntax, meaning = ENCODINGS[kernel]
    assert spent(list(meaning), idle, syntax) == list(meaning.values())


def test_shifted_idle_sleep_is_not_preemption():
    assert spent([2, 256], 1, name="kworker/0:1") == [S, S]


def test_without_wakeups_the_wait_counts_as_blocked():
    result = read(text([event for event in STORY if isinstance(event, Switch)]))
    alpha = named(result, "alpha")
    assert alpha["wakeup_ns"] is None and alpha["sleep_ns"] == 25 * MS
    assert "wakeups" in notes(result)


def test_one_wakeup_of_the_pair_is_used():
    late = text([event._replace(ms=event.ms + 1) for event in STORY if isinstance(event, Waking)])
    assert milliseconds(read(CLEAN + late.replace("waking", "wakeup"))) == STORY_MS
    assert milliseconds(read(CLEAN.replace("waking", "wakeup"))) == STORY_MS


def test_a_missing_switch_is_unknown_time():
    result = read(text([event for event in STORY if event.ms != 35]))
    assert named(result, "alpha")["unknown_ns"] == 50 * MS  # from its wakeup to its last switch
    assert named(result, "alpha")["runnable_ns"] == 0
    assert "1 hole" in notes(result)


def test_lost_events_are_counted_and_unknown():
    result = read(text(STORY[:7] + [Lost(0, 0, 42)] + STORY[8:]))
    assert result["lost_events"] == 42
    assert named(result, "beta")["uninterruptible_ns"] == 0


def test_an_overwritten_buffer():
    marked = text(STORY[:1] + STORY[2:5]) + "##### CPU 1 buffer started ####\n" + text(STORY[5:])
    result = read("# entries-in-buffer/entries-written: 10/110   #P:2\n" + marked)
    assert result["lost_events"] == 100 and "overwritten" in notes(result)
    assert named(result, "alpha")["sleep_ns"] == 0  # it may have run on CPU 1 meanwhile


def test_a_cpu_that_was_not_recorded_is_no_long_wait():
    events = []
    for ms in range(0, 50, 10):
        events += [Switch(ms, 0, 0, 0, 11), Waking(ms + 1, 0, 11, 12), Switch(ms + 2, 0, 11, 1, 0)]
    result = read(text(events).replace("target_cpu=000", "target_cpu=001"))
    assert all(row["runnable_ns"] == 0 for row in result["threads"])
    assert "no switches from CPU 1" in notes(result)


def test_grep_makes_a_filtered_trace():
    whole = lzma.decompress((DATA / "imports" / "ftrace.txt.xz").read_bytes()).decode()
    result = read("".join(line for line in whole.splitlines(True) if "comm=napper" in line))
    assert [row["comm"] for row in result["threads"]] == ["napper"]
    assert "filtered" in notes(result)
    assert result["threads"][0]["sleep_ns"] == named(read(whole), "napper")["sleep_ns"]


@pytest.mark.parametrize(
    "flags, around, kind",
    [
        ("d..2.", [], "thread"),
        ("d.h2.", [], "hardirq"),
        ("d.h2.", ["hrtimer_expire_entry: hrtimer=0", "hrtimer_expire_exit: hrtimer=0"], "timer"),
        ("d.s2.", ["softirq_entry: vec=1", "softirq_exit: vec=1"], "timer"),
        ("d.s2.", ["softirq_entry: vec=3", "softirq_exit: vec=3"], "softirq"),
        ("", ["irq_handler_entry: irq=9 name=disk", "irq_handler_exit: irq=9"], "hardirq"),
    ],
)
def test_the_waker_is_not_the_interrupted_thread(flags, around, kind):
    events = [*around[:1], "sched_waking: comm=alpha pid=11 prio=120 target_cpu=000", *around[1:]]
    wakeup = "".join(f"beta-12 [000] {flags} 100.030000: {event}\n" for event in events)
    trace = text(STORY[:3]) + wakeup + text(STORY[4:])
    (waker,) = named(report("explain", "-i", "-", input=trace), "alpha")["woken_by"]
    assert (waker["kind"], waker["tid"]) == (kind, 12 if kind == "thread" else None)


def test_a_reused_tid_is_a_new_thread_of_a_known_process():
    events = [
        "task_newtask: pid=11 comm=beta clone_flags=3d0f00 oom_score_adj=0",
        "sched_wakeup_new: comm=beta pid=11 prio=120 target_cpu=000",
        "task_rename: pid=11 oldcomm=beta newcomm=heir oom_score_adj=0",
    ]
    birth = "".join(f"beta-12 (12) [000] ..... 100.09{n}: {e}\n" for n, e in enumerate(events))
    result = read(text(STORY[:-1]) + birth + text(STORY[-1:]))
    heir = named(result, "heir")
    assert (heir["tid"], heir["pid"], heir["wall_ns"], heir["wakeup_ns"]) == (
        11,
        12,
        9 * MS,
        9 * MS,
    )
    assert named(result, "alpha")["wall_ns"] == 80 * MS


def test_stacks_of_perf_script_and_of_ftrace():
    perf = run("stacks", "-i", DATA / "imports" / "perf-callchains.txt.xz", "-n", "waiter").stdout
    assert "futex_wait" in perf and "__lll_lock_wait" in perf
    stack = "alpha-11 [000] d..2. 100.010001: <stack trace>\n => schedule\n => do_nanosleep\n"
    trace = text(STORY[:3]) + stack + text(STORY[3:])
    assert "do_nanosleep" in run("stacks", "-i", "-", "-n", "alpha", input=trace).stdout


@pytest.mark.parametrize(
    "trace, cause",
    [
        ("", "empty"),
        ("hello\n", "no scheduler events"),
        (text([Waking(0, 0, 11, 12)]), "no context switches"),
        (CLEAN.replace(" 100.", " 100"), "does not count nanoseconds"),
        (CLEAN.replace("prev_prio", "prio"), "line 1 is in an unsupported syntax"),
        ("[11:55:19.9] (+0.1) host sched_switch: { cpu_id = 1 }, { prev_tid = 1 }\n", "folder"),
        (b"\x7fELF" + bytes(100), "not a known format"),
        (b"\x0a\x04\x50\x00", "Perfetto"),
        (bytes(257) + b"ustar\0", "tar archive"),
        (gzip.compress(CLEAN.encode())[:40], "cut short at byte 40"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_refusals_name_the_cause(trace, cause):
    assert cause in refusal(trace)


def test_a_cut_archive_gives_its_first_part():
    packed = (DATA / "imports" / "ftrace.txt.xz").read_bytes()
    result = read(packed[: len(packed) // 2])
    assert "xz data is cut short" in notes(result) and named(result, "spin-a")["slices"] > 5


def test_impossible_numbers_are_skipped_and_counted():
    line = text([Switch(40, 0, 12, 1, 13)])
    absurd = [("[000]", "[99999]"), ("100.04", "9999999.04"), ("pid=13", "pid=99999999")]
    result = read(
        text(STORY[:6]) + "".join(line.replace(*pair) for pair in absurd) + text(STORY[6:])
    )
    assert milliseconds(result) == STORY_MS and "3 damaged events" in notes(result)
