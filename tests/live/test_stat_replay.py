"""Totals kept in the kernel equal, to the nanosecond, those replayed from the same run's events."""

import json
import subprocess

import pytest

from harness import MS, SLACK, adds_up, workload
from scenes import SCENE


def check_both_ways(*command):
    done = subprocess.run([workload("both_ways"), *map(str, command)], stdout=subprocess.PIPE, check=True)
    kept, replayed = (adds_up(json.loads(line)) for line in done.stdout.splitlines()[-2:])
    assert kept["lost_events"] == replayed["lost_events"] == 0
    if any("too late" in note for note in replayed["notes"]):
        pytest.xfail("the host stopped a CPU for longer than events are held for ordering")
    assert kept["window_ns"] == replayed["window_ns"]
    assert kept["threads"] == replayed["threads"] != []
    return replayed


def test_truth(bpf, two_cpus, tmp_path):
    check_both_ways(workload("truth"), tmp_path / "truth.jsonl", tmp_path)


@pytest.mark.parametrize("scene", [("futex-rally", 500), ("busy-children", 50), ("signalled", 200)])
def test_scenes(bpf, two_cpus, scene):
    check_both_ways(SCENE, *scene)


def test_throttling(bpf, cgroup):
    group = cgroup()
    group.limit(5000, 50000)
    result = check_both_ways(*group.enter(), SCENE, "busy-children", 20)
    assert sum(row["throttled_ns"] for row in result["threads"]) > 0


def test_unseen_switches_are_mended_from_the_threads_counters(bpf):
    result = check_both_ways("--blink", SCENE, "half-busy", 250)
    (row,) = result["threads"]
    assert any("mended" in note for note in result["notes"])
    assert row["running_ns"] == pytest.approx(row["kernel_cpu_ns"], rel=0.05 * SLACK)
    assert row["voluntary"] >= 250 - 10 * SLACK
    # How it was blocked in between is not known, and is not guessed.
    assert row["sleep_ns"] + row["unknown_ns"] >= 480 * MS / SLACK and row["unknown_ns"] > 0
