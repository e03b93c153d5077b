"""The states add up to a lifetime that the workload measured with its own clock."""

import pytest

from harness import MS, SLACK, exact, run, stat, workload


@pytest.mark.timing
@pytest.mark.parametrize("recorded", [False, True], ids=["totals", "events"])
@pytest.mark.parametrize("backend", ["bpf", "perf"])
def test_states_fill_each_life(bpf, backend, recorded, tmp_path):
    source = ["--backend", backend, "--", workload("lifetimes"), tmp_path / "lives", 20]
    if recorded:
        run("record", "-o", tmp_path / "trace.swy", *source)
        source = ["-i", tmp_path / "trace.swy"]
    rows = {row["tid"]: row for row in stat(*source)["threads"]}
    lives = [list(map(int, line.split())) for line in (tmp_path / "lives").read_text().splitlines()]
    parts = ("running_ns", "runnable_ns", "blocked_ns", "unknown_ns")
    with exact():
        assert len(lives) == 20 and len(rows) == 21
        for pid, _, first_ns, last_ns, _ in lives:
            assert sum(rows[pid][part] for part in parts) >= last_ns - first_ns, rows[pid]
    for pid, before_ns, _, _, after_ns in lives:
        assert sum(rows[pid][part] for part in parts) <= after_ns - before_ns, rows[pid]
        assert rows[pid]["unknown_ns"] <= MS * SLACK, rows[pid]
