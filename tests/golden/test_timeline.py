"""The terminal timeline and the Perfetto export, on a small trace whose every figure is known."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import pftrace
import swy
from harness import DATA, MS, S, SCHEDWHY, US, run, stat

TRACE = DATA / "timeline.txt"
START = 100 * S


def rows(*args, trace=TRACE):
    return run("timeline", "-i", trace, *args).stdout.splitlines()


def cell(lines, row, share):
    """The character of a row at some share of the window."""
    rule = re.search(r"[-|]{10,}", next(line for line in lines if "THREAD" in line))
    line = next(line for line in lines if re.match(rf". {row}\b", line))
    return line[rule.start() + int(share * len(rule[0]))]


def key(lines, name):
    return next(line[0] for line in lines if line[2:].startswith(name))


def with_names(tmp_path, **names):
    text = TRACE.read_bytes()
    for old, new in names.items():
        text = text.replace(old.encode(), new)
    (tmp_path / "named.txt").write_bytes(text)
    return tmp_path / "named.txt"


def test_thread_rows_show_each_state_in_its_place():
    lines = rows()
    assert [cell(lines, "consumer", ms / 100) for ms in (5, 25, 45, 54, 65, 90)] == list(".w#w#.")
    assert [cell(lines, "disk", ms / 100) for ms in (5, 30, 50)] == list("?d#")
    assert [cell(lines, "child", ms / 100) for ms in (50, 65, 75, 90)] == list(" w# ")
    assert max(map(len, lines)) <= 100


def test_cpu_rows_name_threads_by_their_keys():
    lines = rows()
    held = [cell(lines, "CPU 1", ms / 100) for ms in (15, 35, 45, 95)]
    assert held == [key(lines, "hog"), key(lines, "helper"), key(lines, "consumer"), "."]
    assert cell(lines, "  irq", 0.445) == "|"


def test_the_legend_explains_every_character_drawn():
    drawing, legend = "\n".join(rows()).split("\nThreads:")
    for meaning in ("# running", "w waiting for a CPU", "d uninterruptible", "? unknown", ". idle"):
        assert meaning in legend
    assert "throttled" not in legend and "\x1b" not in drawing


def test_colour_changes_no_character():
    coloured = run("timeline", "-i", TRACE, "--color", "always").stdout
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).splitlines() == rows()


def test_from_and_to_zoom_and_keep_the_times_of_the_trace():
    lines = rows("--from", "38ms", "--to", "42ms")
    assert [cell(lines, "consumer", share) for share in (0.45, 0.55)] == ["w", "#"]
    assert any(re.search(r"38(\.0)?ms.*40(\.0)?ms", line) for line in lines)


def test_a_stall_narrower_than_a_column_is_marked(tmp_path):
    (tmp_path / "long.txt").write_text(TRACE.read_text().replace("100.100000", "160.000000"))
    assert cell(rows(trace=tmp_path / "long.txt"), "consumer", 0) == "!"


def test_cut_rows_are_counted_and_still_named_on_the_cpus():
    text = "\n".join(rows("--top", "1"))
    assert "5 more; --top 0 shows all" in text
    assert re.search(r"[B-F] helper 201", text)


def test_an_empty_selection_says_so():
    assert any("Nothing to draw" in line for line in rows("-n", "nobody"))


def test_names_stay_text(tmp_path):
    trace = with_names(tmp_path, helper=b"\x1b[2J\xff\xc3", disk="日本語".encode())
    lines = rows(trace=trace)
    assert not any("\x1b" in line for line in lines)
    wide, plain = (next(line for line in lines if name in line) for name in ("日本語", "producer"))
    assert len(wide) + 3 == len(plain)


@pytest.mark.parametrize(
    "args, start",
    [
        (["-o", "a.HTML"], b"<!doctype html>"),
        (["-o", "a.pftrace"], b"\n"),
        (["-o", "a.txt", "--format", "html"], b"<!doctype html>"),
        (["-o", "a.html", "--format", "text"], b"timeline.txt"),
    ],
)
def test_the_format_follows_the_option_or_else_the_extension(tmp_path, args, start):
    (tmp_path / "timeline.txt").write_bytes(TRACE.read_bytes())
    run("timeline", "-i", "timeline.txt", *args, cwd=tmp_path)
    assert (tmp_path / args[1]).read_bytes().startswith(start)


def test_usage_errors_name_the_fix():
    assert "-o FILE" in run("timeline", "--format", "html", "--", "true", status=125).stderr
    assert "256K" in run("timeline", "-i", TRACE, "--max-size", "1K", status=2).stderr


@pytest.fixture
def export(tool, tmp_path):
    def packets(*args, trace=TRACE):
        run("timeline", "-i", trace, "-o", tmp_path / "out.pftrace", *args)
        return pftrace.decode(tool("protoc"), tmp_path / "out.pftrace")

    return packets


def tree(packets, kind, key):
    """The last entry for each thread or process."""
    entries = [p["process_tree"][kind] for p in packets if kind in p.get("process_tree", {})]
    return {entry[key]: entry for entry in entries}


def test_perfetto_replays_to_the_totals_of_stat(export):
    packets = export()
    system = packets[0]["system_info"]["utsname"]
    assert system["sysname"] == "Linux" and system["release"] == "4.15.0"
    totals = pftrace.replay(packets)
    for row in stat("-i", TRACE)["threads"]:
        assert totals[row["tid"]]["running"] == row["running_ns"], row
        assert totals[row["tid"]]["runnable"] == row["runnable_ns"], row


def test_perfetto_has_wakers_moves_lives_and_interrupts(export):
    packets = export()
    woken = pftrace.events(packets, "sched_waking")
    wakers = {(e["timestamp"] - START, e["sched_waking"]["pid"]): e["pid"] for e in woken}
    assert wakers[10 * MS, 102] == 101
    assert wakers[44500 * US, 103] == 0
    [move] = pftrace.events(packets, "sched_migrate_task")
    assert (move["sched_migrate_task"]["orig_cpu"], move["sched_migrate_task"]["dest_cpu"]) == (1, 0)
    [birth] = pftrace.events(packets, "task_newtask")
    assert (birth["pid"], birth["task_newtask"]["clone_flags"]) == (102, 0)
    [death] = pftrace.events(packets, "sched_process_free")
    assert death["timestamp"] == START + 80 * MS + 1
    [irq] = pftrace.events(packets, "irq_handler_entry")
    assert irq["irq_handler_entry"] == {"irq": 24, "name": "nvme0q1"}
    assert pftrace.events(packets, "irq_handler_exit")[0]["irq_handler_exit"]["ret"] == 1


def test_perfetto_names_threads_and_processes(export, tmp_path):
    packets = export(trace=with_names(tmp_path, helper=b"\x1b\xff"))
    threads, processes = tree(packets, "threads", "tid"), tree(packets, "processes", "pid")
    assert threads[102] == {"tid": 102, "name": "consumer", "tgid": 101}
    assert processes[101] == {"pid": 101, "ppid": 0, "cmdline": ["producer"]}
    assert processes[104]["ppid"] == 101
    assert threads[201]["name"] == r"\x1b\xff"


def family():
    """Process 10 forks 20, whose first thread ends before its second, and after its parent."""
    trace = swy.Trace()
    trace.thread(10, "Web Content", swy.RUNNING, 0)
    for us, tid, parent in (100, 20, 10), (300, 21, 20):
        trace.event(4, us, 1, tid, parent, swy.WAKEUP, flags=4)
        trace.name(us, tid, "child", 20)
        if tid == 20:
            trace.switch(200, 1, 0, swy.PREEMPTED, 20)
    trace.switch(400, 0, 10, swy.DEAD, 0)
    trace.switch(500, 1, 20, swy.DEAD, 21)
    trace.switch(600, 1, 21, swy.DEAD, 0)
    trace.clock(700)
    return trace


def test_perfetto_frees_a_leader_last_and_gives_no_freed_parent(export, tmp_path):
    packets = export(trace=family().save(tmp_path))
    deaths = pftrace.events(packets, "sched_process_free")
    assert [death["sched_process_free"]["pid"] for death in deaths] == [10, 21, 20]
    assert deaths[1]["timestamp"] < deaths[2]["timestamp"]
    assert tree(packets, "processes", "pid") == {10: {"pid": 10, "ppid": 0, "cmdline": ["Web Content", ""]}}
    assert pftrace.events(packets, "task_rename")[0]["task_rename"] == {"pid": 20, "newcomm": "child"}


def test_perfetto_gets_no_cpu_that_it_refuses(export, tmp_path):
    (tmp_path / "high.txt").write_text(TRACE.read_text().replace("[001]", "[1024]").replace("cpu=001", "cpu=1024"))
    packets = export(trace=tmp_path / "high.txt")
    assert max(event["cpu"] for event in pftrace.events(packets)) < 1024
    assert (102, "running on CPU 1024", START + 40 * MS, START + 50 * MS) in pftrace.slices(packets)
    done = run("timeline", "-i", tmp_path / "high.txt", "-o", tmp_path / "high.pftrace")
    assert "only CPUs 0 to 1023" in done.stderr


def spanned():
    """Two spans that overlap without nesting, an instant, and a span that never ends."""
    trace = swy.Trace(sees=swy.SEES_SCHEDULER | 1 << 20)
    trace.thread(10, "app", swy.RUNNING, 0)
    for number, name in enumerate(["query", "flush", "tick"], 1):
        trace.text(0, 7, number, name)
    for ms, name, phase in (1, 1, 0), (4, 2, 0), (5, 1, 1), (6, 2, 1), (7, 3, 2), (8, 1, 0):
        trace.event(22, 1000 * ms, 0, 10, name, phase)
    trace.switch(10000, 0, 10, swy.SLEEP, 0)
    return trace


def test_perfetto_draws_spans_on_their_thread(export, tmp_path):
    found = pftrace.slices(export(trace=spanned().save(tmp_path)))
    assert [(tid, name, (a - START) / MS, (b - START) / MS) for tid, name, a, b in found] == [
        (10, "query", 1, 5),
        (10, "flush", 4, 6),
        (10, "tick", 7, 7),
        (10, "query (cut short)", 8, 10),
    ]


def test_the_terminal_draws_spans_under_their_thread(tmp_path):
    lines = rows(trace=spanned().save(tmp_path))
    assert [cell(lines, "  spans", ms / 10) for ms in (0.5, 1, 3, 4, 5.5, 6.5, 9)] == list(" [=[= =")


def test_a_page_keeps_its_limit_among_many_spans_and_samples(tmp_path):
    trace, draw, us = swy.Trace(sees=swy.SEES_SCHEDULER | 3 << 19), random.Random(1).randrange, 0
    trace.thread(10, "app", swy.RUNNING, 0)
    for n in range(1, 30000):
        trace.text(us, 3, n, f"f{draw(10**9)}\nmain")
        trace.event(22, us, 0, 10, 1, 0)
        trace.event(21, us, 0, 10, n)
        trace.event(22, us := us + draw(10**5), 0, 10, 1, 1)
        if n % 1000 == 0:
            trace.flush()
    done = run("timeline", "-i", trace.save(tmp_path), "-o", tmp_path / "a.html", "--max-size", "256K")
    assert (tmp_path / "a.html").stat().st_size < 256 << 10
    assert re.search(r"spans under .* were left out", done.stderr)


def test_a_page_of_more_names_than_fit_says_so(tmp_path):
    trace, draw = swy.Trace(), random.Random(1).randrange
    for tid in range(100, 20100):
        trace.thread(tid, f"{draw(10**15)}", swy.SLEEP, 0)
    trace.clock(1000)
    done = run("timeline", "-i", trace.save(tmp_path), "-o", tmp_path / "a.html", "--max-size", "256K")
    assert "exceeds --max-size" in done.stderr and "merged" not in done.stderr


def test_perfetto_keeps_no_ended_threads(tmp_path):
    def peak_kb(children):
        trace = swy.Trace()
        trace.thread(10, "parent", swy.RUNNING, 0)
        for n in range(children):
            trace.event(4, 3 * n, 1, 100 + n, 10, swy.WAKEUP, flags=4)
            trace.switch(3 * n + 1, 1, 0, swy.PREEMPTED, 100 + n)
            trace.switch(3 * n + 2, 1, 100 + n, swy.DEAD, 0)
            if n % 2000 == 1999:
                trace.flush()
        command = [SCHEDWHY, "timeline", "-i", "-", "-o", tmp_path / "a.pftrace"]
        reuse = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=reuse) as process:
            process.stdin.write(trace.bytes()[:-1])
            process.stdin.flush()
            status = Path(f"/proc/{process.pid}/status").read_text()
            process.stdin.write(trace.bytes()[-1:])
        assert process.returncode == 0
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    assert peak_kb(50000) - peak_kb(20000) < 6000


def test_perfetto_clips_to_the_window(export):
    packets = export("--from", "15ms", "--to", "52ms")
    times = [event["timestamp"] - START for event in pftrace.events(packets)]
    assert (min(times), max(times)) == (15 * MS, 52 * MS)
    assert pftrace.replay(packets)[102]["running"] == 10 * MS


def test_perfetto_gives_a_missing_switch_to_a_stand_in(export, tmp_path):
    kept = [line for line in TRACE.read_text().splitlines(True) if "100.030000" not in line]
    (tmp_path / "hole.txt").write_text("".join(kept))
    packets = export(trace=tmp_path / "hole.txt")
    totals = pftrace.replay(packets)
    assert totals[5000001]["running"] == 40 * MS and totals[200]["running"] == 40 * MS
    assert "unknown" in {packet.get("track_event", {}).get("name") for packet in packets}


@pytest.mark.parametrize("name", ["guest/same-run/perf.data", "public/ftrace-text/android-overwritten-irq.txt"])
def test_perfetto_agrees_with_stat_on_real_traces(export, corpus, name):
    totals = pftrace.replay(export(trace=corpus / name))
    threads = stat("-i", corpus / name)["threads"]
    for tid in {row["tid"] for row in threads}:
        assert totals[tid]["running"] == sum(r["running_ns"] for r in threads if r["tid"] == tid)
