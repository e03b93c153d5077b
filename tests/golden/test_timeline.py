"""The terminal timeline and the Perfetto export, on a small trace whose every figure is known."""

import re

import pytest

import pftrace
from harness import DATA, MS, S, US, run, stat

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


def test_perfetto_names_threads_and_processes(export, tmp_path):
    packets = export(trace=with_names(tmp_path, helper=b"\x1b\xff"))
    trees = {p["process_tree"]["threads"]["tid"]: p["process_tree"] for p in packets if "process_tree" in p}
    assert trees[102]["threads"] == {"tid": 102, "name": "consumer", "tgid": 101}
    assert trees[102]["processes"] == {"pid": 101, "cmdline": "producer"}
    assert trees[201]["threads"]["name"] == r"\x1b\xff"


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
