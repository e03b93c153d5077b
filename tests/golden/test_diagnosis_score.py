"""The diagnosis benchmark must tell a right answer from a vague one and from a wrong one."""

import json
import subprocess
from pathlib import Path

import pytest

RUN = Path(__file__).resolve().parents[2] / "bench" / "diagnosis" / "run"
REFRESHER = {"tid": 7, "pid": 5, "comm": "refresher"}
RIGHT = {
    "kind": "lock_contention",
    "text": "",
    "culprit": REFRESHER,
    "object": "cache_mu",
    "doing": "running",
    "functions": ["rebuild_index()"],
}
STEAL = {"kind": "steal", "text": ""}


def explained(*findings, notes=()):
    return [{"findings": findings, "bottleneck": None, "notes": notes, "threads": [{"wall_ns": 1}]}]


def watched(*ms):
    stalls = [{"event": "stall", "duration_ns": m * 10**6, "waker": {"comm": "ui"}} for m in ms]
    return [*stalls, {"event": "end"}]


@pytest.mark.parametrize(
    "case, report, grade, status",
    [
        ("19-hot-mutex", explained(RIGHT), "found", 0),
        ("19-hot-mutex", explained({**RIGHT, "object": "0x7f00"}), "partly", 0),
        ("19-hot-mutex", explained({**RIGHT, "culprit": None}), "partly", 0),
        ("19-hot-mutex", explained({**RIGHT, "functions": []}), "partly", 0),
        ("19-hot-mutex", explained({"kind": "long_bursts"}, RIGHT), "partly", 0),
        ("19-hot-mutex", explained(), "missed", 0),
        ("19-hot-mutex", explained({**RIGHT, "object": "stats_mu"}), "wrong", 1),
        ("19-hot-mutex", explained({**RIGHT, "culprit": {"tid": 8, "comm": "req-0"}}), "wrong", 1),
        ("19-hot-mutex", explained({**RIGHT, "doing": "timed sleep"}), "wrong", 1),
        ("19-hot-mutex", explained(RIGHT, STEAL), "wrong", 1),
        ("09-go-mutex", explained(notes=["Goroutine waits are not visible."]), "found", 0),
        ("09-go-mutex", explained(), "missed", 0),
        ("pool-healthy", explained(), "clean", 0),
        ("pool-healthy", explained(RIGHT), "false", 1),
        ("pool-healthy", [{**explained()[0], "threads": []}], "error", 1),
        ("25-audio-lock", watched(6), "found", 0),
        ("25-audio-lock", watched(), "missed", 0),
        ("25-audio-lock", watched(6, 10), "wrong", 1),
    ],
)
def test_grade(tmp_path, case, report, grade, status):
    truth = {"culprits": [], "attached": False, "others": 0.5, "steal": 0}
    (tmp_path / f"{case}.truth").write_text(json.dumps(truth))
    (tmp_path / f"{case}.json").write_text("\n".join(map(json.dumps, report)))
    done = subprocess.run([RUN, "--replay", tmp_path, case], capture_output=True, text=True)
    assert done.stdout.splitlines()[1].split()[:2] == [case, grade]
    assert done.returncode == status
    assert ("other tasks" in done.stdout) == (grade != "error")
