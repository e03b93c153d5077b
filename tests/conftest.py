"""Fixtures shared by all tests, and the rules for retries and skips."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SANITIZED, Cgroup, run

RETRIES = 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("flaky"):
            raise pytest.UsageError(f"{item.nodeid}: only the mark `timing` may ask for a retry")
        if item.get_closest_marker("timing") and not SANITIZED:
            item.add_marker(pytest.mark.flaky(reruns=RETRIES, reruns_delay=1))
        if "corpus" in item.fixturenames:
            item.add_marker(pytest.mark.corpus)


def refuse_skip(outcome):
    """With SCHEDWHY_NO_SKIP, every kind of skip and of expected failure is a failure."""
    report = outcome.get_result()
    if report.skipped and os.environ.get("SCHEDWHY_NO_SKIP"):
        reason = vars(report).pop("wasxfail") if hasattr(report, "wasxfail") else report.longrepr[-1]
        try:
            pytest.fail(f"SCHEDWHY_NO_SKIP is set: {reason}")
        except pytest.fail.Exception:
            report.outcome = "failed"
            report.longrepr = pytest.ExceptionInfo.from_current().getrepr(style="short")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    refuse_skip((yield))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    refuse_skip((yield))


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("rerun", []):
        crash = report.longrepr.reprcrash
        why = " ".join(crash.message.split())[:400]
        terminalreporter.line(f"RETRIED {report.nodeid}, line {crash.lineno}: {why}")


def unavailable(reason):
    pytest.skip(reason)


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        unavailable("needs root")


@pytest.fixture(scope="session")
def bpf(root):
    done = run("--backend", "bpf", "--", "true", status=None)
    if done.returncode:
        unavailable(f"needs BPF: {done.stderr.strip()}")


@pytest.fixture(scope="session")
def two_cpus():
    if not {0, 1} <= os.sched_getaffinity(0):
        unavailable("needs CPUs 0 and 1")


@pytest.fixture(scope="session")
def tool():
    """Finds a program on PATH: tool("tmux")."""
    return lambda name: shutil.which(name) or unavailable(f"needs {name}")


@pytest.fixture(scope="session")
def corpus():
    """A folder of real traces that is too big, or not ours, to ship."""
    path = os.environ.get("SCHEDWHY_TRACES")
    if not path:
        pytest.skip("SCHEDWHY_TRACES is not set")
    return Path(path)


@pytest.fixture
def cgroup(root):
    """Makes cgroups under the cpu controller, and removes them: cgroup(), cgroup(parent)."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    v1 = [m[1] for m in mounts if m[2] == "cgroup" and "cpu" in m[3].split(",")]
    v2 = [m[1] for m in mounts if m[2] == "cgroup2"]
    if not v1 and not (v2 and "cpu" in Path(v2[0], "cgroup.subtree_control").read_text().split()):
        unavailable("needs the cgroup cpu controller")
    made, numbers = [], itertools.count()

    def make(parent=None, name=None):
        if parent and not v1:
            (parent.path / "cgroup.subtree_control").write_text("+cpu")
        name = name or f"schedwhy-test-{os.getpid()}-{next(numbers)}"
        made.append(Cgroup(Path(parent.path if parent else (v1 or v2)[0], name), bool(v1)))
        return made[-1]

    yield make
    for group in reversed(made):
        group.remove()


@pytest.fixture
def spawn():
    """Starts processes, and kills them when the test ends. List it after `cgroup`."""
    started = []

    def start(*command, **popen):
        popen.setdefault("stdin", subprocess.DEVNULL)
        started.append(subprocess.Popen(list(map(str, command)), start_new_session=True, **popen))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        process.wait()
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe:
                pipe.close()
