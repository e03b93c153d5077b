"""Runs the built program and checks what holds for every report."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SCHEDWHY_BUILD", ROOT / "build")).resolve()
SCHEDWHY = str(BUILD / "src" / "schedwhy")
DATA = ROOT / "tests" / "data"
US, MS, S = 10**3, 10**6, 10**9

# Under emulation the kernel's paths are slow, so tolerances and timeouts are multiplied by this.
SLACK = float(os.environ.get("SCHEDWHY_SLACK", "1"))
SANITIZED = bool(os.environ.get("SCHEDWHY_SANITIZED"))

RUNNABLE_PARTS = ("wakeup_ns", "preempted_ns", "throttled_ns")
BLOCKED_PARTS = ("sleep_ns", "uninterruptible_ns", "iowait_ns", "stopped_ns")


class Inexact(AssertionError):
    """No amount of noise excuses this failure, so the test is not retried."""


@contextlib.contextmanager
def exact():
    """For the parts of a `timing` test that must hold on every run. Also a decorator."""
    try:
        yield
    except AssertionError as failure:
        raise Inexact(str(failure)) from failure


def workload(name):
    """The path of a program built from tests/workloads."""
    return str(BUILD / "tests" / name)


def run(*args, status=0, prefix=(), timeout=60, **popen):
    """Runs schedwhy to its end and checks the exit status, unless that is None."""
    popen.setdefault("text", not isinstance(popen.get("input"), bytes))
    if "input" not in popen:
        popen.setdefault("stdin", subprocess.DEVNULL)
    command = [*prefix, SCHEDWHY, *map(str, args)]
    done = subprocess.run(command, capture_output=True, timeout=timeout * SLACK, **popen)
    with exact():
        assert status in (None, done.returncode), (command, done.returncode, done.stderr)
    return done


def report(view, *args, **options):
    """The JSON object of a summary view. A traced command must print nothing."""
    return json.loads(run(view, "--json", "-o", "-", *args, **options).stdout)


def lines(view, *args, **options):
    """The JSON objects of a streaming view."""
    text = run(view, "--json", "-o", "-", *args, **options).stdout
    return [json.loads(line) for line in text.splitlines()]


def stat(*args, **options):
    """`stat --json`, checked to add up."""
    return adds_up(report("stat", *args, **options))


@exact()
def adds_up(result):
    """The parts make the whole, and the program did not have to pad or trim them for that."""
    assert not [note for note in result["notes"] if "did not add up" in note]
    for row in result.get("threads", result.get("groups")):
        parts = ("running_ns", "runnable_ns", "blocked_ns", "unknown_ns")
        assert all(row[key] >= 0 for key in parts), row
        assert sum(row[key] for key in parts) == row["wall_ns"], row
        for whole, keys in (("runnable_ns", RUNNABLE_PARTS), ("blocked_ns", BLOCKED_PARTS)):
            known = [row[key] for key in keys if row[key] is not None]
            assert sum(known) <= row[whole], row
            assert len(known) < len(keys) or sum(known) == row[whole], row
        if "tid" in row:
            assert row["wall_ns"] <= result["window_ns"], row
    return result


def named(result, comm):
    """The one thread of that name."""
    rows = [row for row in result["threads"] if row["comm"] == comm]
    assert len(rows) == 1, (comm, [row["comm"] for row in result["threads"]])
    return rows[0]


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds * SLACK
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def truth_counters(path):
    """What each thread of the `truth` workload wrote about itself."""
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def stolen_ns():
    """What the host has taken from all CPUs, which the kernel counts in steps of 10 ms."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10 * MS


def running_allowance(cpu_ns, slices):
    """The bounds of docs/states.md. They take the kernel's figures, never the program's."""
    return (0.02 * cpu_ns + 20 * US * slices + MS) * SLACK


def runnable_allowance(run_delay_ns, slices):
    return (0.02 * run_delay_ns + 50 * US * slices + 5 * MS) * SLACK


def throttled_as(cpu_stat_ns):
    return pytest.approx(cpu_stat_ns, rel=0.1)


class Cgroup:
    """A child cgroup in the hierarchy that has the cpu controller."""

    def __init__(self, path, v1):
        self.path, self.v1 = Path(path), v1
        self.path.mkdir()

    def limit(self, quota_us, period_us=100000):
        """Sets a quota, and sees to it that other work does not keep the threads from using it."""
        self.favour()
        if self.v1:
            (self.path / "cpu.cfs_period_us").write_text(str(period_us))
            (self.path / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (self.path / "cpu.max").write_text(f"{quota_us} {period_us}")

    def favour(self):
        """Lets its threads win a CPU against whatever else the machine runs."""
        name, weight = ("cpu.shares", "102400") if self.v1 else ("cpu.weight", "10000")
        (self.path / name).write_text(weight)

    def enter(self):
        """A command prefix that runs the rest inside this cgroup."""
        return ["sh", "-c", f'echo $$ > "{self.path}/cgroup.procs" && exec "$@"', "sh"]

    def throttled_ns(self):
        fields = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(fields["throttled_time"]) if self.v1 else int(fields["throttled_usec"]) * US

    def remove(self):
        def removed():
            try:
                self.path.rmdir()
            except FileNotFoundError:
                pass
            except OSError:
                return False
            return True

        wait_until(removed)
