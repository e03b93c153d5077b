"""The parts of running time agree with the kernel's own counters, or are null."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from conftest import unavailable
from harness import DATA, MS, SCHEDWHY, US, S, Cgroup, exact, lines, named, report, run, stat
from harness import workload

pytestmark = pytest.mark.usefixtures("bpf")
PARTS = ("user_ns", "system_ns", "irq_ns", "steal_ns")
TICK_NS = S // os.sysconf("SC_CLK_TCK")


@exact()
def check_sum(row):
    assert sum(row[key] or 0 for key in PARTS) == row["running_ns"], row


def divided(tmp_path, mode, *options, view="stat"):
    """The workload's row, and what the kernel told the workload itself."""
    command = ["--", "taskset", "-c", "0", workload("divided"), mode, tmp_path / "kernel"]
    if view == "record":
        run("record", "-o", tmp_path / "swy", *options, *command)
        result = stat("-i", tmp_path / "swy")
    else:
        result = report(view, *options, *command)
    row = named(result, "divided")
    check_sum(row)
    return row, json.loads((tmp_path / "kernel").read_text())


def cpu0_times():
    fields = re.search(r"^cpu0 (.*)", Path("/proc/stat").read_text(), re.M)[1].split()
    return {"softirq": int(fields[6]) * TICK_NS, "steal": int(fields[7]) * TICK_NS}


@pytest.mark.timing
@pytest.mark.parametrize(
    "view, backend", [("stat", "bpf"), ("stat", "perf"), ("stat", "proc"), ("record", "bpf")]
)
def test_user_and_system_time_match_getrusage(tmp_path, view, backend):
    row, kernel = divided(tmp_path, "mixed", "--backend", backend, view=view)
    share = row["user_ns"] / row["running_ns"]
    assert abs(share - kernel["user_ns"] / kernel["cpu_ns"]) < 0.05 and 0.5 < share < 0.95
    assert row["irq_ns"] is None and row["steal_ns"] is None
    assert row["reclaim_ns"] == (0 if view == "record" else None)


@pytest.mark.timing
@pytest.mark.parametrize("view", ["explain", "record"])
def test_interrupts_and_steal_match_proc_stat(tmp_path, view):
    before = cpu0_times()
    row, _ = divided(tmp_path, "packets", "--irq", view=view)
    grown = {key: ns - before[key] for key, ns in cpu0_times().items()}
    # /proc/stat samples at ticks: three standard deviations of 150 of them are 12% of the time.
    assert abs(row["irq_ns"] - grown["softirq"]) < 0.15 * row["running_ns"]
    assert row["irq_ns"] > 0.1 * row["running_ns"]
    kernel_types = Path("/sys/kernel/btf/vmlinux").read_text("latin-1")
    if "prev_steal_time_rq" not in kernel_types:
        assert row["steal_ns"] is None
        return
    assert row["steal_ns"] <= grown["steal"] + TICK_NS
    # The CPU clock leaves out steal, and on some kernels interrupts too.
    uncharged_ns = row["running_ns"] - row["kernel_cpu_ns"] - row["steal_ns"]
    if "prev_irq_time" in kernel_types and uncharged_ns > 5 * MS:
        assert abs(uncharged_ns - row["irq_ns"]) < 0.1 * row["running_ns"]
    else:
        assert abs(uncharged_ns) < 2 * MS + 5 * US * row["slices"]


@pytest.mark.timing
def test_the_timer_and_ipis_are_counted_as_in_proc_interrupts(two_cpus, tmp_path):
    def total(text, pattern):
        rows = [line for line in text.splitlines() if re.search(pattern, line)]
        return sum(int(count) for row in rows for count in row.split()[1 : 1 + os.cpu_count()])

    # Each `true` on the other CPU takes an IPI or two.
    script = (
        "cat /proc/interrupts >first; i=0; while [ $((i += 1)) -lt 30 ]; do "
        "taskset -c 1 true; done; cat /proc/interrupts >last"
    )
    before = Path("/proc/interrupts").read_text()
    result = report("cpus", "--irq", "--", "taskset", "-c", "0", "sh", "-c", script, cwd=tmp_path)
    after = Path("/proc/interrupts").read_text()
    first, last = (tmp_path / "first").read_text(), (tmp_path / "last").read_text()
    irqs = [irq for cpu in result["cpus"] for irq in cpu["interrupts"]]
    kinds = {r"LOC:|arch_timer": "_timer", r"RES:|CAL:|IPI\d": "resched|call_func|IPI"}
    for theirs, ours in kinds.items():
        count = sum(irq["count"] for irq in irqs if re.search(ours, irq["name"] or ""))
        least = total(last, theirs) - total(first, theirs)
        assert 0 < least * 0.9 <= count <= total(after, theirs) - total(before, theirs), theirs


@pytest.fixture
def small_memory(root):
    """A cgroup below our own that may use 16 MB."""
    own = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    v1 = "memory" in own
    parent = f"/sys/fs/cgroup/memory{own['memory']}" if v1 else "/sys/fs/cgroup"
    group = Cgroup(f"{parent}/schedwhy-test-{os.getpid()}", v1)
    limit = group.path / ("memory.limit_in_bytes" if v1 else "memory.max")
    try:
        if not limit.exists():
            unavailable("needs the cgroup memory controller")
        limit.write_text(str(16 << 20))
        yield group
    finally:
        group.remove()


@pytest.mark.timing
def test_reclaim_matches_the_kernels_tracepoints(small_memory, tool, tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(300 << 20)
    reader = [*small_memory.enter(), "dd", "if=sparse", "of=/dev/null", "bs=1M", "status=none"]
    perf = [tool("perf"), "record", "-q", "--switch-events", "-e", "vmscan:*memcg_reclaim_*", "--"]
    ours = [SCHEDWHY, "stat", "--irq", "--json", "-o", "report", "--"]
    subprocess.run([*perf, *ours, *reader], cwd=tmp_path, check=True)
    row = named(json.loads((tmp_path / "report").read_text()), "dd")
    script = [tool("perf"), "script", "--ns", "-F", "tid,time,event", "--show-switch-events"]
    text = subprocess.run(script, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    if "reclaim_begin" not in text:
        unavailable("needs a file system whose holes are read through the page cache")
    traced_ns, last_ns, reclaims, runs = 0, 0, False, True
    for s, ns, what in re.findall(rf"^ *{row['tid']} +(\d+)\.(\d+): (.*)", text, re.M):
        traced_ns += (int(s + ns) - last_ns) * (reclaims and runs)
        last_ns, runs = int(s + ns), " OUT" not in what
        reclaims = reclaims if "SWITCH" in what else "begin" in what
    # Each tracer also times some of the other's work.
    assert MS < traced_ns and 0.8 * traced_ns <= row["reclaim_ns"] <= 1.2 * traced_ns


def test_intervals_and_groups_add_up(tmp_path):
    command = ["--", workload("divided"), "mixed", tmp_path / "kernel"]
    reports = lines("stat", "--irq", "--by", "name", "-I", "200ms", *command)
    rows = [row for result in reports for row in result["groups"] if row["user_ns"] is not None]
    for row in rows:
        check_sum(row)
    assert sum(row["user_ns"] for row in rows) > 100 * MS


def test_what_was_not_measured_is_null(tmp_path):
    divided(tmp_path, "mixed", view="record")
    sources = [
        ["--", "true"],  # too short for the ticks
        ["-i", DATA / "truth-v1.swy"],
        ["-i", tmp_path / "swy", "--to", "200ms"],  # the counters cover the whole recording
    ]
    for source in sources:
        for row in stat(*source)["threads"]:
            assert [row[key] for key in ("user_ns", "system_ns", "steal_ns")] == [None] * 3
