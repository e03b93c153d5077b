"""A pytest plugin that leaves out the tests which passed before the guest was rebooted."""

from pathlib import Path

import pytest

PASSED = Path("/job/passed")


def passed():
    return set(PASSED.read_text().splitlines()) if PASSED.exists() else set()


def pytest_collection_modifyitems(items):
    done = passed()
    items[:] = [item for item in items if item.nodeid not in done]


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        with PASSED.open("a") as log:
            print(report.nodeid, file=log)
    elif report.when == "teardown" and report.failed:
        PASSED.write_text("".join(f"{name}\n" for name in passed() - {report.nodeid}))


def pytest_sessionfinish(session, exitstatus):
    if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and passed():
        session.exitstatus = pytest.ExitCode.OK
