"""`stacks` on programs whose waits are at known places."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import MS, ROOT, SLACK, lines, report, run, stat, wait_until, workload

pytestmark = pytest.mark.usefixtures("bpf")
WAITS = workload("waits")
OWN = re.findall(r"(?:void|int) \*?(\w+)\(", (ROOT / "tests/workloads/waits.c").read_text())
LONG = 300 * SLACK


def stacks(*args, **options):
    result = report("stacks", *args, **options)
    for key in ("blocked_ns", "runnable_ns"):
        assert sum(row[key] for row in result["stacks"]) == result[key]
    for row in result["stacks"]:
        assert row["user"] or row["kernel"]
        assert row["time_ns"] == row["blocked_ns"] + row["runnable_ns"]
    return result


def longest_block(result):
    return max(result["stacks"], key=lambda row: row["blocked_ns"])


def total(result, frame, key="blocked_ns"):
    return sum(row[key] for row in result["stacks"] if frame in row["user"])


def own_frames(row):
    """The workload's own functions, whatever the C library calls its."""
    return [frame for frame in row["user"] if frame in OWN]


def start_asleep(spawn, program):
    pid = spawn(program, "still", 600000).pid
    wait_until(lambda: "nanosleep" in Path(f"/proc/{pid}/wchan").read_text())
    return pid


def test_unwinds_without_frame_pointers():
    top = longest_block(stacks("--", WAITS, "still", LONG))
    assert own_frames(top) == ["nap", "hold_still", "main"]
    assert top["user"][-1] == "_start"
    assert top["kernel"][0] == "__schedule" and "do_nanosleep" in top["kernel"]
    assert top["reason"] == "timed sleep" and top["waits"] == 1


@pytest.mark.parametrize("mode, long_ms", [("twins", 9), ("rare", 50)])
@pytest.mark.timing
def test_callers_that_share_an_instruction_and_depth_are_told_apart(mode, long_ms):
    done = run("stacks", "--json", "-o", "-", "--state", "sleep", "--", WAITS, mode, 1000 * SLACK)
    result, (short, long) = json.loads(done.stdout), map(int, done.stderr.split())
    borrowed = sum(int(note.split()[0]) for note in result["notes"] if "latest sampled" in note)
    assert borrowed < short / 2
    missed = long - total(result, "long_twin", "waits")
    assert 0 <= missed <= 1
    assert total(result, "long_twin") >= (long - missed) * long_ms * MS * 0.8
    # A very short sleep can be over before the thread leaves the CPU.
    assert 0 < total(result, "short_twin", "waits") <= short + missed


@pytest.mark.timing
def test_one_lock_is_one_row():
    top = longest_block(stacks("--", WAITS, "lock", 2 * LONG))
    assert own_frames(top) == ["take_lock", "worker"]
    assert top["threads"] >= 5 and top["reason"] == "futex"
    text = run("stacks", "--state", "blocked", "--top", 1, "--", WAITS, "lock", LONG).stderr
    assert re.search(r"waits \(\d threads\): futex", text) and "take_lock" in text
    assert "more stacks" in text and "__schedule" not in text


def test_tiny_table_and_buffer_lose_no_time(tmp_path):
    file = tmp_path / "tiny"
    run("record", "--stacks", "--buffer", "4K", "-o", file, "--", WAITS, "lock", LONG)
    result, threads = stacks("-i", file), stat("-i", file)["threads"]
    for key in ("blocked_ns", "runnable_ns", "unknown_ns"):
        assert result[key] == sum(row[key] for row in threads)
    assert total(result, "[stack buffer full]", "time_ns") > 0
    assert any("[stack buffer full]" in note for note in result["notes"])


def test_thread_blocked_for_the_whole_window(spawn, tmp_path):
    pid = start_asleep(spawn, WAITS)
    run("record", "--stacks", "-o", tmp_path / "still", "-p", pid, "-d", "50ms")
    for result in stacks("-p", pid, "-d", "100ms"), stacks("-i", tmp_path / "still"):
        (row,) = result["stacks"]
        assert own_frames(row) == ["nap", "hold_still", "main"]
        assert any("nanosleep" in frame for frame in row["kernel"])
        assert row["blocked_ns"] == result["window_ns"]


@pytest.mark.timing
def test_runnable_time_and_the_state_filter():
    both = f"{WAITS} spin {LONG} & {WAITS} spin {LONG}; wait"
    result = stacks("--state", "runnable", "--", "taskset", "-c", "0", "sh", "-c", both)
    assert result["blocked_ns"] == 0
    assert total(result, "spin", "preempted_ns") > LONG * MS / 3
    assert all("main" in row["user"] for row in result["stacks"] if "spin" in row["user"])


def test_through_a_signal_handler():
    top = longest_block(stacks("--", WAITS, "signal", LONG))
    assert own_frames(top) == ["nap", "hold_still", "in_handler", "main"]


def test_a_stack_beyond_the_limit_says_so():
    user = longest_block(stacks("--", WAITS, "deep", LONG))["user"]
    assert len(user) == 257 and user[-2:] == ["descend", "[truncated]"]


@pytest.mark.parametrize("inside", [[], ["unshare", "-pf"]], ids=["plain", "pid-namespace"])
def test_jit_code_is_named_by_its_map(inside):
    result = stacks("--state", "sleep", "--", *inside, WAITS, "jit", 3 * LONG)
    (user,) = [row["user"] for row in result["stacks"] if "hold_still" in row["user"]]
    at = user.index("hold_still")
    assert user[at + 1 : at + 3] == ["Generated::run(int; <b>)", "through_jit"]


def test_jit_map_that_is_written_at_exit():
    result = stacks("--by", "process", "--", WAITS, "late-jit", LONG)
    os.unlink(f"/tmp/perf-{result['stacks'][0]['pid']}.map")
    assert total(result, "Generated::run(int; <b>)") == total(result, "hold_still") > 0
    assert not any("[jit]" in note for note in result["notes"])


def test_processes_that_exit_at_once():
    result = stacks("--", "sh", "-c", f"for i in `seq 30`; do {WAITS} lock 1; done")
    rows = [row for row in result["stacks"] if row["name"] == "waits" and row["sleep_ns"]]
    assert total(result, "contend", "waits") > 0
    assert not [row for row in rows if {"[unknown]", "[truncated]"} & set(row["user"])]


def test_stripped_binary_and_its_debug_file(tmp_path, tool):
    program, debug = tmp_path / "bare", tmp_path / "bare.debug"
    subprocess.run([tool("objcopy"), "--only-keep-debug", WAITS, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", WAITS, program], check=True)
    assert total(stacks("--", program, "still", LONG), "hold_still") > 0

    shutil.copy(workload("truth"), debug)
    result = stacks("--", program, "still", LONG)
    offsets = re.findall(r"\[bare\+(0x\w+)\]", " ".join(longest_block(result)["user"]))
    names = subprocess.check_output(["addr2line", "-fe", WAITS, *offsets], text=True).split("\n")
    assert names[:6:2] == ["nap", "hold_still", "main"]
    assert any(str(program) in note and "debug files" in note for note in result["notes"])


def test_binary_replaced_while_it_runs(tmp_path, spawn):
    program = shutil.copy(WAITS, tmp_path / "program")
    pid = start_asleep(spawn, program)
    os.unlink(program)
    shutil.copy(workload("truth"), program)
    assert total(stacks("-p", pid, "-d", "50ms"), "hold_still") > 0


@pytest.mark.parametrize("replace", ["cp {other} {program}", "rm {program}; mkfifo {program}"])
def test_binary_replaced_after_it_exits_is_never_misnamed(tmp_path, replace):
    program = shutil.copy(WAITS, tmp_path / "program")
    replace = replace.format(program=program, other=workload("truth"))
    # The command's parent is the tracer, which must not get to the file first.
    script = f"kill -STOP $PPID; {program} still {LONG}; {replace}; kill -CONT $PPID"
    result = stacks("--", "sh", "-c", script)
    top = next(row for row in result["stacks"] if row["name"] == "program" and row["sleep_ns"])
    assert not own_frames(top) and any(frame.startswith("[program+") for frame in top["user"])
    assert any(str(program) in note and "replaced" in note for note in result["notes"])


@pytest.mark.parametrize("ms", [10, 600], ids=["gone", "running"])
def test_another_mount_namespace(tmp_path, ms):
    shutil.copy(workload("truth"), tmp_path / "program")
    script = (
        f"mount -t tmpfs none {tmp_path} && cp {WAITS} {tmp_path}/program && "
        f"{tmp_path}/program still {ms * SLACK}; sleep {2 * LONG / 1000}; true"
    )
    result = stacks("--", "unshare", "-m", "sh", "-c", script)
    assert total(result, "hold_still", "waits") > 0


CXX = """#include <unistd.h>
namespace pool { template <class T> struct Queue { void pop(T us) { usleep(us); } }; }
int main() { pool::Queue<int>().pop(200000); }"""
RUST = """mod pool { #[inline(never)] pub fn pop() {
    std::thread::sleep(std::time::Duration::from_millis(200)); } }
fn main() { pool::pop(); }"""
ONLY_DEBUG_FRAME = "-g -fno-exceptions -fno-asynchronous-unwind-tables -fomit-frame-pointer"


@pytest.mark.parametrize(
    "compiler, code, name",
    [
        ("g++ -xc++", CXX, "pool::Queue<int>::pop"),
        (f"g++ -xc++ -static {ONLY_DEBUG_FRAME}", CXX, "main"),
        ("rustc", RUST, "demo::pool::pop"),
        ("rustc -Csymbol-mangling-version=v0", RUST, "demo::pool::pop"),
    ],
    ids=["c++", "static-with-debug-frame", "rust", "rust-v0"],
)
def test_other_languages(tmp_path, compiler, code, name):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler.split()[0]}")
    (tmp_path / "demo.src").write_text(code)
    subprocess.run([*compiler.split(), "demo.src", "-o", "demo"], cwd=tmp_path, check=True)
    assert total(stacks("--", tmp_path / "demo"), name) > 150 * MS


def test_a_recording_reads_without_its_binary_in_every_format(tmp_path):
    program, file = shutil.copy(WAITS, tmp_path / "a;<b>&\x1b"), tmp_path / "recording"
    run("record", "--stacks", "-o", file, "--", program, "twins", LONG)
    os.unlink(program)
    result = stacks("-i", file)
    whole = result["blocked_ns"] + result["runnable_ns"]
    assert total(result, "long_twin") > total(result, "short_twin") > 0

    text = run("stacks", "-i", file, "--folded").stdout
    folded = [line.rsplit(" ", 1) for line in text.splitlines()]
    assert abs(sum(int(us) for _, us in folded) * 1000 - whole) <= 1000 * len(result["stacks"])
    assert folded[0][0].startswith("a:<b>&\\x1b;_start;") and folded[0][0].endswith("_[k]")
    table = csv.DictReader(io.StringIO(run("stacks", "-i", file, "--csv").stdout))
    assert sum(int(row["time_ns"]) for row in table) == whole
    run("stacks", "-i", file, "-o", tmp_path / "graph.svg")
    boxes = ElementTree.parse(tmp_path / "graph.svg").findall(".//*[@data-ns]")
    assert int(boxes[0].get("data-ns")) == whole
    assert "a;<b>&\\x1b" in [box[2].text for box in boxes]

    for option in "--frames=user", "--frames=kernel", "--max-stack=1", "--by=thread":
        assert sum(row["time_ns"] for row in stacks("-i", file, option)["stacks"]) == whole
    assert "long_twin" in str(lines("timehist", "--stacks", "-i", file))


def test_migrations_show_where_the_thread_resumes(two_cpus):
    moves = "import os\nfor i in range(6): os.sched_setaffinity(0, {i % 2})"
    rows = lines("migrations", "--stacks", "--", "/usr/bin/python3", "-c", moves)
    assert sum("sched_setaffinity" in str(row["stack"]) for row in rows) >= 5


def test_call_chains_of_perf_data(tmp_path, tool):
    file = tmp_path / "perf.data"
    record = [tool("perf"), "sched", "record", "-g", "-N", "-o", file]
    subprocess.run([*record, "--", WAITS, "still", str(LONG)], check=True, capture_output=True)
    top = longest_block(stacks("-i", file, "-n", "waits"))
    assert top["kernel"][0] == "__schedule" and "do_nanosleep" in top["kernel"]
    assert "nanosleep" in top["user"][0]


def test_refusals(tmp_path):
    file = tmp_path / "plain"
    run("record", "-o", file, "--", "true")
    assert "record --stacks" in run("stacks", "-i", file, status=1).stderr
    run("record", "--stacks", "-o", file, "--", "true")
    before = file.read_bytes()
    assert "overwrite" in run("stacks", "-i", file, "--svg", file, status=2).stderr
    assert file.read_bytes() == before
    assert "'asleep' is no state" in run("stacks", "-a", "--state", "asleep", status=2).stderr
    assert "--backend bpf" in run("stacks", "--backend", "perf", "-p", os.getpid(), status=1).stderr
