"""Blocks and waits that are easily taken for something else."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from events import ATTRS, RECLAIM, SWITCH, WAKEUP, Events, record
from harness import MS, SCHEDWHY, SLACK, Cgroup, named, report, run, stat, wait_until, workload

OBJECTS = workload("objects")
pytestmark = pytest.mark.usefixtures("bpf")


def hierarchy(controller):
    """Our own cgroup in the v1 hierarchy of that controller, or for "" in v2; or None."""
    own = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = [path for _, names, path in own if controller in names.split(",")]
    for _, folder, kind, options, *_ in map(str.split, Path("/proc/mounts").read_text().splitlines()):
        has_controller = kind == "cgroup" and controller in options.split(",")
        if paths and (has_controller if controller else kind == "cgroup2"):
            return Path(folder + paths[0])
    return None


@contextmanager
def child_of(parent, v1):
    group = Cgroup(parent / f"schedwhy-test-{os.getpid()}", v1)
    try:
        yield group
    finally:
        group.remove()


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def reasons(*args):
    return {entry["reason"] for row in report("explain", *args)["threads"] for entry in row["blocked_on"]}


def test_a_frozen_thread_is_not_in_a_page_fault(tmp_path):
    freezers = [("", "cgroup.freeze", "1", "0"), ("freezer", "freezer.state", "FROZEN", "THAWED")]
    mounted = [freezer for freezer in freezers if hierarchy(freezer[0])]
    assert mounted
    for controller, control, frozen, thawed in mounted:
        with child_of(hierarchy(controller), bool(controller)) as group:
            process = subprocess.Popen([*group.enter(), OBJECTS, "spin", "60"])
            try:
                wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "objects\n")
                (group.path / control).write_text(frozen)
                wait_until(lambda: state_of(process) != "R")
                assert record(tmp_path, "-p", process.pid, "-d", "10ms").blocks_of("objects", "frozen")
                assert reasons("--backend", "proc", "-p", process.pid, "-d", "200ms") == {"frozen"}
            finally:
                process.kill()
                (group.path / control).write_text(thawed)
                process.wait()


def test_a_parent_in_vfork_is_not_frozen(tmp_path):
    code = "import os; os.posix_spawnp('true', ['true'], {})"
    events = record(tmp_path, "--", sys.executable, "-c", code)
    found = {block.reason for blocks in events.blocks.values() for block in blocks}
    assert "child" in found and "frozen" not in found


@pytest.mark.parametrize(
    "code, reason",
    [("ctypes.CDLL(None).sleep(60)", "sleep"), ("select.poll().poll(60000)", "poll")],
)
def test_a_wait_keeps_its_reason_after_a_stop(tmp_path, spawn, code, reason):
    code = f"import ctypes, select; print(flush=True); {code}"
    process = spawn(sys.executable, "-c", code, stdout=subprocess.PIPE)
    process.stdout.readline()
    for number, state in ((0, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
        process.send_signal(number)
        wait_until(lambda: state_of(process) == state)
    (blocks,) = record(tmp_path, "-p", process.pid, "-d", "10ms").blocks.values()
    assert [block.reason for block in blocks] == [reason]
    assert "other" not in " ".join(reasons("--backend", "proc", "-p", process.pid, "-d", "200ms"))


def test_an_idle_io_uring_is_not_storage(tmp_path):
    assert record(tmp_path, "--", OBJECTS, "io_uring").blocks_of("ring", "io_uring")
    result = stat("--", OBJECTS, "io_uring")
    ring = named(result, "ring")
    assert ring["sleep_ns"] > 90 * MS and ring["iowait_ns"] < ring["sleep_ns"] / 2


def test_reclaim_at_a_limit_has_the_limit_and_none_happens_below_it(tmp_path):
    v1 = hierarchy("memory")
    with open(tmp_path / "data", "wb") as file:
        file.write(bytes(48 << 20))
    with child_of(v1 or hierarchy(""), bool(v1)) as group:
        for limit in (16 << 20, 256 << 20):
            (group.path / ("memory.limit_in_bytes" if v1 else "memory.max")).write_text(str(limit))
            events = record(tmp_path, "--", *group.enter(), OBJECTS, "touch", tmp_path / "data")
            at_limit = {event[5] for event in events.of(RECLAIM, "objects") if event[6] == 1}
            assert at_limit == ({limit} if limit < 48 << 20 else set())
    if b"btf_trace_mm_filemap_fault" in Path("/sys/kernel/btf/vmlinux").read_bytes():
        names = {str(block.object.name) for block in events.blocks_of("objects", "fault")}
        assert any(name.endswith("/data") for name in names)


def test_a_writer_is_paused_for_dirty_pages_only_beyond_its_share(tmp_path, tool):
    """On a loop device of its own, whose share of dirty pages is then made small."""
    with open(tmp_path / "disk", "wb") as disk:
        disk.truncate(64 << 20)
    subprocess.run([tool("mkfs.ext4"), "-q", "disk"], cwd=tmp_path, check=True)
    script = """set -e
        mkdir mnt; mount -o loop disk mnt; limits=/sys/class/bdi/$(mountpoint -d mnt)
        head -c 1M /dev/zero > mnt/small
        trap 'echo 0 > $limits/strict_limit; echo 100 > $limits/max_ratio' EXIT
        echo 1 > $limits/strict_limit; echo 1000000 > $limits/max_bytes
        dd if=/dev/zero of=mnt/large bs=64k count=200
    """
    if not list(Path("/sys/class/bdi").glob("*/max_bytes")):
        pytest.skip("needs Linux 6.2")
    events = record(tmp_path, "--", "unshare", "-m", "sh", "-c", script, cwd=tmp_path)
    assert events.blocks_of("dd", "dirty")[0].object.name == f"{tmp_path}/mnt/large"
    assert "dirty" not in {block.reason for block in events.blocks["head"]}


def test_a_deadline_thread_is_throttled_by_its_own_runtime():
    deadline = ("chrt", "-d", "-T", 2 * MS, "-P", 10 * MS, "-D", 10 * MS, 0)
    row = named(stat("--", *deadline, OBJECTS, "spin", 0.3), "objects")
    assert row["throttled_ns"] > 2 * row["running_ns"] and row["throttled_ns"] > 0.7 * row["runnable_ns"]


def test_metrics_do_not_call_that_a_quota(spawn, tmp_path):
    deadline = ("chrt", "-d", "-T", 2 * MS, "-P", 10 * MS, "-D", 10 * MS, 0)
    process = spawn(*deadline, OBJECTS, "spin", 30)
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "objects\n")
    run("metrics", "-p", process.pid, "-d", "300ms", "-I", "100ms", "-o", tmp_path / "a.prom")
    seconds = dict(re.findall(r'state="(\w+)"\} (\S+)', (tmp_path / "a.prom").read_text()))
    assert float(seconds["throttled"]) == 0 and float(seconds["preempted"]) > 0.1


def test_a_quota_does_not_throttle_a_realtime_thread(cgroup, spawn):
    """It waits behind another real-time thread, while the quota holds back an ordinary one."""
    group = cgroup()
    group.limit(1000)
    if (group.path / "cpu.rt_runtime_us").exists():
        (group.path / "cpu.rt_runtime_us").write_text("500000")
    cpu = min(os.sched_getaffinity(0))
    spawn(*group.enter(), "taskset", "-c", cpu, OBJECTS, "spin", 60)
    wait_until(group.throttled_ns)
    script = f"{OBJECTS} spin .12 & {OBJECTS} spin .12; wait"
    result = stat("--", "taskset", "-c", cpu, "chrt", "-r", 1, *group.enter(), "sh", "-c", script)
    rows = [row for row in result["threads"] if row["comm"] == "objects"]
    waited, throttled = (sum(row[key] for row in rows) for key in ("runnable_ns", "throttled_ns"))
    assert waited > 50 * MS and throttled < waited / 2


def test_a_wakeup_follows_the_priority_that_was_set_during_the_sleep(tmp_path):
    script = "read x < fifo & sleep .1; renice -n 7 -p $! > /dev/null; echo > fifo; wait"
    os.mkfifo(tmp_path / "fifo")
    events = record(tmp_path, "--", "sh", "-c", script, cwd=tmp_path)
    change = next(event for event in events.of(ATTRS) if event[4] == os.nice(0) + 127)
    later = events.all[events.all.index(change) :]
    own = [event[0] for event in later if event[0] in (SWITCH, WAKEUP) and event[2] == change[2]]
    assert own[0] == WAKEUP


def test_an_excerpt_has_its_own_objects_only(tmp_path):
    record(tmp_path, "--", "sh", "-c", f"sleep .3 | {OBJECTS} deadlock > /dev/null")
    run("record", "-i", "events.swy", "-n", "forward", "--from", "280ms", "-o", "part.swy", cwd=tmp_path)
    part = Events(tmp_path / "part.swy")
    (block,) = part.blocks_of("forward", "futex")
    assert (block.object.name, block.holder) == ("second_mu", "backward")
    assert "first_mu" not in part.texts[4].values()


def test_a_snapshot_has_the_objects_from_before_it_began(tmp_path, spawn):
    stuck = spawn(OBJECTS, "deadlock", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stuck.stdout.readline()
    options = ("--save", tmp_path, "--before", "50ms", "--after", "0")
    watch = spawn(SCHEDWHY, "watch", "-p", stuck.pid, *options, stdout=subprocess.DEVNULL)
    wait_until(lambda: len(list(Path(f"/proc/{watch.pid}/task").iterdir())) > 1)
    time.sleep(0.8 * SLACK)
    watch.send_signal(signal.SIGUSR1)
    saved = wait_until(lambda: list(tmp_path.glob("watch-*.swy")))
    (block,) = Events(saved[0]).blocks_of("forward", "futex")
    assert (block.object.name, block.holder) == ("second_mu", "backward")
