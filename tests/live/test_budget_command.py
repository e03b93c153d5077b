"""The exit status when --fail-if judges a command."""

import pytest

from harness import run


@pytest.mark.parametrize(
    "rule, own_status, status",
    [
        ("wall_ns > 1h", 0, 0),
        ("wall_ns > 1ms", 0, 3),
        ("wall_ns > 1ms", 7, 7),
        ("inner_tid > 0", 0, 125),
        ("inner_tid > 0", 7, 7),
    ],
)
def test_a_failed_command_keeps_its_status(rule, own_status, status):
    run("stat", "--fail-if", rule, "--", "sh", "-c", f"sleep 0.1; exit {own_status}", status=status)


@pytest.mark.parametrize("view", ["stat", "latency"])
def test_an_unknown_key_is_refused_before_the_command_runs(tmp_path, view):
    run(view, "--fail-if", "p98_ns > 1ms", "--", "touch", tmp_path / "ran", status=125)
    assert not (tmp_path / "ran").exists()
