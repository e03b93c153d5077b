"""Recording the running kernel, and the views of single switches."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest

from harness import MS, SCHEDWHY, SLACK, exact, lines, named, report, run, stat, truth_counters
from harness import wait_until, workload


@pytest.fixture
def truth(bpf, two_cpus, tmp_path):
    """A recording of the workload, and what each of its threads counted for itself."""
    run("record", "--", workload("truth"), "counters", cwd=tmp_path)
    counters = {row["comm"]: row for row in truth_counters(tmp_path / "counters")}
    return tmp_path / "schedwhy.swy", counters


@pytest.mark.timing
def test_each_of_hoppers_moves_is_shown(truth):
    path, counters = truth
    moves = lines("migrations", "-i", path, "-t", counters["hopper"]["tid"])
    forced = [move for move in moves if move["cause"] == "affinity"]
    assert 49 <= len(moves) <= 53 and len(forced) >= 45, moves
    assert all(a["to_cpu"] == b["from_cpu"] for a, b in zip(moves, moves[1:]))
    assert [move["to_cpu"] for move in moves[-49:]] == [1, 0] * 24 + [1]


@pytest.mark.timing
def test_each_of_nappers_slices_is_shown(truth):
    path, counters = truth
    tid = counters["napper"]["tid"]
    rows = lines("timehist", "-w", "-i", path, "-t", tid)
    slices = [row for row in rows if row["event"] == "switch"]
    whole = stat("-i", path, "-t", tid)["threads"][0]
    with exact():
        assert sum(row["run_ns"] for row in slices) == whole["running_ns"]
        assert sum(row["delay_ns"] for row in slices) == whole["runnable_ns"]
        assert sum(row["wait_ns"] + row["run_ns"] for row in slices) == whole["wall_ns"]
    assert abs(len(slices) - counters["napper"]["slices"]) <= 4
    assert abs(sum(row["reason"] == "timed sleep" for row in slices) - 100) <= 2
    assert sum(row.get("waker_kind") == "timer" for row in rows) >= 90


def test_the_views_agree_with_each_other(truth):
    path, _ = truth
    threads = {row["tid"]: row for row in stat("-i", path)["threads"]}
    for row in report("latency", "-i", path)["threads"]:
        assert row["total_ns"] == threads[row["tid"]]["runnable_ns"]
    cpus = report("cpus", "-i", path)["cpus"]
    running = sum(row["running_ns"] for row in threads.values())
    assert sum(cpu["busy_ns"] for cpu in cpus) == running
    assert all(cpu["idle_ns"] is None for cpu in cpus)


def test_explain_works_on_a_default_recording(truth):
    result = report("explain", "-i", truth[0])
    assert "spin-b" in [rival["comm"] for rival in named(result, "spin-a")["waited_behind"]]
    assert named(result, "waiter")["blocked_on"][0]["reason"] == "futex"


@pytest.mark.timing
def test_messaging_is_recorded_without_loss(bpf, tool, tmp_path):
    load = (tool("perf"), "bench", "sched", "messaging", "-g", 4)
    run("record", "-o", tmp_path / "a.swy", "--", *load)
    result = stat("-i", tmp_path / "a.swy")
    assert result["lost_events"] == 0 and len(result["threads"]) > 160


@pytest.mark.timing
def test_a_killed_recorder_leaves_a_readable_file(bpf, spawn, tmp_path):
    """Nothing stirs, and still the file keeps up."""
    sleeper, path = spawn("sleep", 60), tmp_path / "a.swy"
    recorder = spawn(SCHEDWHY, "record", "-p", sleeper.pid, "-o", path)
    wait_until(path.exists)
    time.sleep(2.2 * SLACK)
    recorder.kill()
    recorder.wait()
    result = stat("-i", path)
    assert named(result, "sleep")["sleep_ns"] > 1000 * MS
    assert [note for note in result["notes"] if "cut short" in note]


def test_a_commands_output_stays_out_of_a_piped_recording(bpf):
    done = run("record", "-o", "-", "--", "sh", "-c", "echo hello; exit 3", status=3, text=False)
    assert b"hello" in done.stderr and b"hello\n" not in done.stdout
    assert not [n for n in stat("-i", "-", input=done.stdout)["notes"] if "recording" in n]


def test_a_missing_command_displaces_no_recording(bpf, tmp_path):
    (tmp_path / "schedwhy.swy").write_text("earlier")
    run("record", "--", "/no/such/program", cwd=tmp_path, status=127)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_terminal_gets_progress_and_never_the_recording(bpf, spawn, tmp_path):
    screen, terminal = pty.openpty()
    for path, status, words in ((tmp_path / "a.swy", 0, b"Recording: "), ("-", 2, b"terminal")):
        command = (SCHEDWHY, "record", "-p", os.getpid(), "-d", "300ms", "-o", path)
        assert spawn(*command, stdout=terminal, stderr=terminal).wait() == status
        assert words in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)


def test_rows_come_while_tracing_goes_on(bpf, spawn):
    napper = spawn("sh", "-c", "while sleep 0.1; do :; done")
    viewer = spawn(
        SCHEDWHY, "timehist", "--json", "--clock", "monotonic", "-t", napper.pid, "-d", 30,
        stdout=subprocess.PIPE,
    )  # fmt: skip
    row = json.loads(viewer.stdout.readline())
    assert 0 < time.monotonic_ns() - row["time_ns"] < 2000 * MS * SLACK
    viewer.send_signal(signal.SIGINT)
    assert viewer.wait() == 0


@pytest.mark.timing
def test_a_spinner_keeps_its_cpu_busy(bpf, two_cpus, spawn):
    spinner = spawn("taskset", "-c", 1, "timeout", 10, "sh", "-c", "while :; do :; done")
    result = report("cpus", "--irq", "-d", "500ms")
    cpu = result["cpus"][1]
    assert spinner.poll() is None
    with exact():
        assert cpu["busy_ns"] + cpu["idle_ns"] + cpu["unknown_ns"] == result["window_ns"]
    assert cpu["idle_ns"] < result["window_ns"] / 10 and cpu["mean_queue"] > 0.9
    assert "sh" in [thread["comm"] for thread in cpu["occupants"]]
    assert 0 < sum(cpu["softirq_ns"] + cpu["hardirq_ns"] for cpu in result["cpus"])


@pytest.mark.timing
def test_the_perf_backend_records_too(two_cpus, root, tmp_path):
    run("record", "--backend", "perf", "--", workload("truth"), "counters", cwd=tmp_path)
    moves = lines("migrations", "-i", tmp_path / "schedwhy.swy", "-n", "hopper")
    assert 49 <= len(moves) <= 52 and {move["cause"] for move in moves} == {"unknown"}
