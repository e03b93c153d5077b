"""A large file is read by a thread of its own. The `threads` stage runs this under ThreadSanitizer."""

import os
import subprocess

import pytest

import swy
from explaining import Trace
from harness import SCHEDWHY, run, wait_until
from tracefiles import PerfData, Switch

# Enough to use each of the reader's batches again.
SWITCHES = 80000
TURNS = [(turn, 10 + turn % 7, 10 + (turn + 1) % 7) for turn in range(SWITCHES)]


def recording(path):
    trace = swy.Trace()
    for turn, tid, next_tid in TURNS:
        trace.switch(turn * 1000, 0, tid, swy.PREEMPTED, next_tid)
        if turn % 1000 == 0:
            trace.text(turn * 1000, 3, 1 + turn, f"frame{turn}")
            trace.flush()
    path.write_bytes(trace.bytes())


def text(path):
    trace = Trace()
    for turn, _, next_tid in TURNS:
        trace.switch(turn, 0, (f"worker{next_tid}", next_tid))
    trace.write(path)


def perf_data(path):
    turns = [Switch(turn, 0, 11 + turn % 2, 0, 12 - turn % 2) for turn in range(SWITCHES)]
    path.write_bytes(PerfData().file(turns))


@pytest.fixture(scope="module", params=[recording, text, perf_data])
def large(request, two_cpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "trace"
    request.param(path)
    return path


@pytest.mark.parametrize("view", ["stat -I 10s", "explain --to 20s"])
def test_the_thread_changes_nothing(large, view):
    """With one CPU, there is no reader thread."""
    command = (*view.split(), "--json", "-i", large)
    alone = run(*command, prefix=["taskset", "-c", "0"]).stdout
    assert run(*command).stdout == alone and '"slices"' in alone


def test_the_thread_ends_when_the_output_closes(large, spawn):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    viewer = spawn(SCHEDWHY, "timehist", "--csv", "-i", large, **pipes)
    viewer.stdout.readline()
    # ThreadSanitizer has a thread of its own, which it starts only with the program's second.
    wait_until(lambda: len(os.listdir(f"/proc/{viewer.pid}/task")) > 1)
    viewer.stdout.close()
    assert (viewer.stderr.read(), viewer.wait()) == (b"", 0)
