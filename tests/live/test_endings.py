"""Tracing ends when it should whatever the reader does, and a shortage is a clear failure."""

import fcntl
import json
import os
import pty
import signal
import termios
import time
from pathlib import Path

import pytest

from harness import SANITIZED, SCHEDWHY, SLACK, run, stat, wait_until

pytestmark = pytest.mark.usefixtures("bpf")
STREAMING = [
    "timehist",
    "timehist --backend perf",
    "record -o -",
    "stat -I 10ms",
    "top -I 100ms",
    "watch --blocked",
]


def attachments(process):
    """How many BPF links and perf events it holds."""
    try:
        targets = [os.readlink(path) for path in Path(f"/proc/{process.pid}/fd").iterdir()]
    except FileNotFoundError:
        return attachments(process) if process.poll() is None else 0
    return sum("bpf_link" in target or "perf_event" in target for target in targets)


@pytest.fixture
def napper(spawn):
    return spawn("sh", "-c", "while sleep 0.01; do :; done").pid


@pytest.fixture
def stalled(spawn, napper):
    """Starts a view whose output is a pipe that is already full. Gives it and what to read."""
    with_pipes = []

    def start(*args):
        reader, writer = os.pipe()
        os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
        tracer = spawn(SCHEDWHY, *args, "-p", napper, stdout=writer)
        os.close(writer)
        with_pipes.append(os.fdopen(reader, "rb"))
        wait_until(lambda: attachments(tracer))
        return tracer, with_pipes[-1]

    yield start
    for pipe in with_pipes:
        pipe.close()


def test_every_view_detaches_on_time_and_reports_later(stalled):
    tracers = [stalled(*view.split(), "-d", "1") for view in STREAMING]
    for view, (tracer, pipe) in zip(STREAMING, tracers):
        wait_until(lambda: not attachments(tracer))
        assert tracer.poll() is None, view
        output = pipe.read().lstrip(b"\n")
        assert tracer.wait() == 0 and output, view
        if view.startswith("record"):
            result = stat("-i", "-", input=output)
            assert result["window_ns"] == 10**9
            assert not any("cut short" in note for note in result["notes"])


def test_reports_that_waited_for_the_reader_are_whole(stalled):
    tracer, pipe = stalled("--json", "-I", "10ms", "-d", "500ms")
    wait_until(lambda: not attachments(tracer))
    reports = [json.loads(line) for line in pipe.read().split(b"\n") if line]
    assert sum(report["window_ns"] for report in reports) == 5 * 10**8


def test_tracing_ends_with_the_process_while_stalled(stalled, napper):
    tracer, _ = stalled("stat", "-I", "10ms")
    wait_until(lambda: "pipe_write" in Path(f"/proc/{tracer.pid}/wchan").read_text())
    os.killpg(napper, signal.SIGKILL)
    wait_until(lambda: not attachments(tracer))


@pytest.mark.parametrize("pause", [0.05, 0.7])
def test_one_signal_detaches_and_a_second_ends_it(stalled, pause):
    tracer, _ = stalled("stat", "-I", "10ms")
    wait_until(lambda: "pipe_write" in Path(f"/proc/{tracer.pid}/wchan").read_text())
    tracer.terminate()
    if pause > 0.5:
        wait_until(lambda: not attachments(tracer))
    time.sleep(pause)
    assert tracer.poll() is None
    tracer.terminate()
    assert tracer.wait(10 * SLACK) == 128 + signal.SIGTERM


def test_top_after_ctrl_s(spawn, napper):
    master, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    tracer = spawn(
        *(SCHEDWHY, "top", "-I", "100ms", "-p", napper),
        stdin=terminal,
        stdout=terminal,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    wait_until(lambda: b"thread" in os.read(master, 65536))
    assert termios.tcgetattr(terminal) != modes and attachments(tracer)
    termios.tcflow(terminal, termios.TCOOFF)
    time.sleep(0.3)
    tracer.terminate()
    wait_until(lambda: not attachments(tracer))
    time.sleep(0.6)
    tracer.terminate()
    assert tracer.wait(10 * SLACK) == 128 + signal.SIGTERM
    assert termios.tcgetattr(master)[3] == modes[3]
    os.close(master)
    os.close(terminal)


@pytest.mark.parametrize("view", ["stat", "stacks"])
@pytest.mark.parametrize("files", [8, 32, 48])
def test_too_few_files_is_named_as_the_cause(view, files):
    done = run(view, "--", "true", prefix=["prlimit", f"--nofile={files}"], status=None)
    assert done.returncode in (0, 125)
    assert "root" not in done.stderr and "sudo" not in done.stderr
    if done.returncode or "backend" in done.stderr:
        assert "`ulimit -n`" in " ".join(done.stderr.split())


def test_the_soft_limit_on_files_is_raised_for_us_alone():
    prefix = ["prlimit", "--nofile=16:1024"]
    done = run("explain", "--backend", "bpf", "--", "sh", "-c", "ulimit -n", prefix=prefix)
    assert done.stdout == "16\n"


def test_out_of_memory_is_our_own_failure():
    switch = (
        "t-{0} [000] d..2. 1.{0:06}: sched_switch: prev_comm=t prev_pid={0} prev_prio=120 "
        "prev_state=S ==> next_comm=t next_pid={1} next_prio=120\n"
    )
    trace = "".join(switch.format(tid, tid + 1) for tid in range(1, 150000))
    limit = {"prefix": ["prlimit", f"--data={48 << 20}"]}
    if SANITIZED:  # it maps terabytes, so its own allocator has to set the limit
        options = "allocator_may_return_null=1:max_allocation_size_mb=1"
        limit = {"env": {**os.environ, "ASAN_OPTIONS": options, "TSAN_OPTIONS": options}}
    assert "schedwhy: out of memory; raise" in run("-i", "-", input=trace, status=1, **limit).stderr
