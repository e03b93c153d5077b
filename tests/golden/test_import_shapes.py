"""Every option that changes what perf script, tracefs and trace-cmd report print."""

import lzma
import re
import subprocess
import tarfile

import pytest

from harness import DATA, MS, US, named, report, run
from tracefiles import NAMES, STORY, STORY_MS, Switch, milliseconds, notes, read, text

FILES = DATA / "imports"
CLEAN = text(STORY)


def figures(result):
    """Those that need neither the task's column nor the first event of the trace."""
    keys = ("runnable_ns", "sleep_ns", "uninterruptible_ns", "voluntary", "involuntary")
    busy = [row for row in result["threads"] if row["slices"] > 9]
    return {row["tid"]: [row[key] for key in keys] for row in busy}


def check(trace, reference, cause):
    if cause:
        assert cause in run("-i", "-", input=trace, status=1).stderr.decode(errors="replace")
        return
    result = read(trace)
    assert figures(result).keys() == figures(reference).keys() and figures(result)
    for tid, expected in figures(reference).items():
        # Times that start from another origin are rounded to other microseconds.
        assert figures(result)[tid][:3] == pytest.approx(expected[:3], abs=50 * US)
        assert figures(result)[tid][3:] == expected[3:]
    assert not re.search("Could not|hole|filtered|namespace", notes(result))


@pytest.fixture(scope="module")
def dumps():
    """One tracefs buffer, and one of function_graph, read with each option changed."""
    with tarfile.open(FILES / "tracefs-options.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


TRACEFS = """fields irq-info latency-format latency-verbose printk-msg-only record-tgid sym-addr
sym-offset graph-abstime graph-cpu graph-duration graph-proc graph-latency-format""".split()
REFUSED = {"raw": "raw, hex", "hex": "raw, hex", "bin": "raw, hex", "context-info": "context-info"}


@pytest.mark.parametrize("option", [*TRACEFS, *REFUSED, "graph-default"])
def test_tracefs(dumps, option):
    reference = read(dumps["graph-all" if option.startswith("graph") else "default"])
    check(dumps[option], reference, {**REFUSED, "graph-default": "funcgraph-abstime"}.get(option))


SCRIPT = """-L --reltime --header -D -F-comm -F-tid -F-comm,-tid -F+pid -F+pid,-tid -F+misc,+period
-F+flags -F+ip -F+ip,+sym,+symoff,+dso --show-task-events --show-round-events""".split()
NOT_SCRIPT = {"--deltatime": "--deltatime", "-F-time": "+time", "-F-event": "+event"}
NOT_SCRIPT["-F-trace"] = "+trace"


@pytest.mark.parametrize("option", [*SCRIPT, *NOT_SCRIPT])
def test_perf_script(option, tool, tmp_path):
    path = tmp_path / "perf.data"
    path.write_bytes(lzma.decompress((FILES / "perf-pipe.data.xz").read_bytes()))
    command = [tool("perf"), "script", "-i", path]
    printed = [subprocess.run(c, capture_output=True).stdout for c in (command + [option], command)]
    check(printed[0], read(printed[1]), NOT_SCRIPT.get(option))


REPORT = "-w -L -V --debug --boundary --align-ts --ts-check --ts-offset=5000 -rsched_switch".split()
NOT_REPORT = {"--raw-ts": "--raw-ts", "--profile": "pass the trace.dat"}


@pytest.mark.parametrize("option", [*REPORT, *NOT_REPORT])
def test_trace_cmd_report(option, tool):
    command = [tool("trace-cmd"), "report", "-i", FILES / "trace-v7.dat"]
    printed = [subprocess.run(c, capture_output=True).stdout for c in (command + [option], command)]
    check(printed[0], read(printed[1]), NOT_REPORT.get(option))


@pytest.mark.parametrize("name", ["migration/0", "kworker/0:1", "worker 7", "a 1/2", "K"])
@pytest.mark.parametrize("column", ["", " 12", " 12/12"])
@pytest.mark.parametrize("extra", ["", "K ", "U 2026-01-02 03:04:05.678901 "])
def test_perf_columns_that_are_not_the_tid(name, column, extra):
    trace = text(STORY, "perf", "plugin", {**NAMES, 11: name})
    columns = re.compile(r" +(\d+) (\[\d+\] )")
    trace = columns.sub(lambda found: f"{column * (found[1] != '0')} {found[2]}{extra}", trace)
    result = read(trace.replace("[120]\n", "[120] ffffffff81000000 __schedule\n"))
    assert milliseconds(result) == STORY_MS
    assert not re.search("Could not|hole|namespace", notes(result))


def coloured(word):
    return CLEAN.replace(word, f"\x1b[01;31m\x1b[K{word}\x1b[m\x1b[K")


PASTED = {
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "some no-break spaces": text(STORY, "perf").replace("  ", "\xa0 "),
    "grep --color of an event": coloured("sched_switch"),
    "grep --color of a name": coloured("alpha"),
    "grep -n": "".join(f"t.txt:{n}:{line}" for n, line in enumerate(CLEAN.splitlines(True))),
    "zeroes after a crash": CLEAN.replace("\n", "\n" + "\0" * 9, 3),
}


@pytest.mark.parametrize("how", PASTED)
def test_pasted_text(how):
    result = read(PASTED[how])
    assert milliseconds(result) == STORY_MS and named(result, "alpha")["slices"] == 2


LINE = text([Switch(40, 2, 0, 0, 13)])
UNREADABLE = {
    "Latin-1 spaces": LINE.replace(" ", "\xa0").encode("latin-1"),
    "narrow spaces": LINE.replace(" ", "\u202f").encode(),
    "a misspelt name": LINE.replace("sched_switch", "sched_swich").encode(),
    "joined to a switch": (text(STORY[-1:])[:-1] + LINE).encode(),
    "joined to another event": ("beta-12 [000] ..... 100.090000: sys_exit: 0" + LINE).encode(),
    "too long": LINE[:-1].encode() + b"x" * 70000 + b"\n",
    "half of the plugin's form": b"swapper:0 [120] R ==> gamma:13 [120]\n",
}


@pytest.mark.parametrize("how", UNREADABLE)
def test_an_event_that_is_not_read_is_counted(how):
    assert "Could not read 1 line" in notes(read(CLEAN.encode() + UNREADABLE[how]))


def test_frames_without_files_or_with_source_lines():
    frames = "\tffffffff81000001 schedule\n  core.c:1\n\tffffffff81000002 do_nanosleep\n\n"
    trace = text(STORY[:3], "perf") + frames + text(STORY[3:], "perf")
    assert "do_nanosleep" in run("stacks", "-i", "-", "-n", "alpha", input=trace).stdout


@pytest.mark.parametrize("iowait", [0, 1])
@pytest.mark.parametrize("place, task, time", [(8, "<idle>-0", 70), (6, "beta-12", 50)])
def test_androids_blocked_reason(iowait, place, task, time):
    reason = f"sched_blocked_reason: pid=12 iowait={iowait} caller=wait_on_page_bit+0x10/0x20"
    line = f"{task} [000] d..2. 100.0{time}: {reason}\n"
    trace = text(STORY[:place]) + line + text(STORY[place:])
    beta = named(read(trace), "beta")
    assert beta["iowait_ns"] == iowait * 20 * MS == 20 * MS - beta["uninterruptible_ns"]
    assert "wait_on_page_bit" in run("stacks", "-i", "-", "-n", "beta", input=trace).stdout


def test_perf_data_tells_a_timer_from_other_interrupts():
    result = report("explain", "-i", FILES / "perf-probes.data.xz", "-n", "load")
    wakers = [waker for row in result["threads"] for waker in row["woken_by"]]
    assert sum(waker["count"] for waker in wakers if waker["kind"] == "timer") == 10
