"""`diff` on real recordings of the `job` workload."""

import pytest

from harness import report, run, workload


def recorded(path, mode, backend="bpf"):
    job = [workload("job"), mode, 60, path.with_suffix(".journal")]
    run("record", "--backend", backend, "-o", path, "--", *job)
    return path


@pytest.mark.timing
def test_a_new_lock_is_named_with_its_holder(bpf, tmp_path):
    for mode in ("plain", "lock"):
        (tmp_path / mode).mkdir()
        for number in range(4):
            recorded(tmp_path / mode / f"{number}.swy", mode)

    def locks(old, new):
        findings = report("diff", tmp_path / old, tmp_path / new)["findings"]
        found = [f for f in findings if f["kind"] == "lock_contention"]
        return [(f["object"], f["culprit"]["comm"], f["significant"]) for f in found]

    assert locks("plain", "lock") == [("cache_mu", "refresher", True)]
    assert locks("lock", "plain") == locks("lock", "lock") == []


def test_a_recording_without_root_is_compared_on_what_it_sees(bpf, tmp_path):
    old = recorded(tmp_path / "old.swy", "plain", "perf")
    result = report("diff", old, recorded(tmp_path / "new.swy", "compute"))
    assert any("Only some of the traces" in note for note in result["notes"])
    rows = {c["what"]: c for c in result["changes"] if c["name"] == "job/worker"}
    assert set(rows) == {"running_ns", "runnable_ns", "blocked_ns"}
    assert min(rows["running_ns"]["before_ns"] * 2, rows["running_ns"]["after_ns"]) > 110e6
    assert (result["per"], result["findings"]) == ("run", [])
