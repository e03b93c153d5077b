"""The totals that BPF keeps, against the kernel's counters and scenes with known answers."""

import json
from pathlib import Path

import pytest

from harness import MS, S, SLACK, adds_up, exact, named, run, runnable_allowance, running_allowance
from harness import stat, stolen_ns, throttled_as, truth_counters, wait_until, workload
from scenes import SCENE, Between, check_against_truth, ready

pytestmark = pytest.mark.usefixtures("bpf")


@pytest.fixture(params=["totals", "events"])
def measure(request, tmp_path):
    """`stat` from the kernel's totals, or from a recording of the events."""

    def recorded(*args, **options):
        run("record", "-o", tmp_path / "trace.swy", *args, **options)
        return stat("-i", tmp_path / "trace.swy")

    return stat if request.param == "totals" else recorded


@pytest.mark.timing
def test_truth_matches_the_kernels_counters(two_cpus, measure, tmp_path):
    stolen = stolen_ns()
    result = measure("--", workload("truth"), tmp_path / "truth.jsonl", tmp_path, "prompt")
    stolen = stolen_ns() - stolen
    rows = {row["tid"]: row for row in result["threads"]}
    counters = truth_counters(tmp_path / "truth.jsonl")
    with exact():
        assert len(counters) == 9 and len(rows) == 11 and result["lost_events"] == 0
        for kernel in counters:
            row = rows[kernel["tid"]]
            assert row["comm"] == kernel["comm"] and row["slices"] >= kernel["slices"]
            assert row["slices"] == row["voluntary"] + row["involuntary"] + 1
    for kernel in counters:
        row = rows[kernel["tid"]]
        check_against_truth(row, kernel, stolen)
        assert abs(row["kernel_cpu_ns"] - kernel["cpu_ns"]) <= MS * SLACK, (row, kernel)
        assert abs(row["migrations"] - kernel["migrations"]) <= 1, (row, kernel)
        assert abs(row["voluntary"] - kernel["voluntary"]) <= 4, (row, kernel)
        assert row["unknown_ns"] <= MS * SLACK + stolen
    waiter, holder = named(result, "waiter"), named(result, "holder")
    assert holder["sleep_ns"] >= 245 * MS
    assert waiter["sleep_ns"] + waiter["runnable_ns"] >= 240 * MS


@pytest.mark.timing
def test_a_window_between_two_stops_matches_schedstat(spawn, measure):
    """The counters stand still at both ends, so this holds under emulation too."""
    scenes = (["spinner"], ["spinner"], ["napper", 1])
    pids = [ready(spawn, *scene, prefix=["taskset", "-c", "0"]).pid for scene in scenes]
    window, stolen = Between(pids), stolen_ns()
    rows = {row["tid"]: row for row in measure(*window.source)["threads"]}
    stolen = stolen_ns() - stolen
    with exact():
        assert [rows[pid]["slices"] for pid in pids] == [window.counted(pid)[2] for pid in pids]
    for pid in pids:
        row, (ran, waited, slices) = rows[pid], window.counted(pid)
        assert row["unknown_ns"] <= MS * SLACK + stolen
        assert abs(row["running_ns"] - ran) <= running_allowance(ran, slices) + stolen
        assert abs(row["runnable_ns"] - waited) <= runnable_allowance(waited, slices) + stolen


def test_a_thread_that_never_wakes_sleeps_for_the_whole_window(spawn, measure):
    sleeper = ready(spawn, "sleeper")
    wait_until(lambda: "nanosleep" in Path(f"/proc/{sleeper.pid}/wchan").read_text())
    result = measure("-p", sleeper.pid, "-d", "500ms")
    (row,) = result["threads"]
    assert result["window_ns"] == row["sleep_ns"] == 500 * MS
    assert row["slices"] == 0 and row["mean_slice_ns"] is None


@pytest.mark.timing
def test_a_wait_that_outlasts_the_window(measure):
    result = measure("-d", "1", "--", SCENE, "work-then-wait", 10)
    (row,) = result["threads"]
    with exact():
        assert row["wall_ns"] == result["window_ns"] == S
    assert 9 * MS <= row["running_ns"] <= 40 * MS * SLACK
    assert row["unknown_ns"] < MS and row["sleep_ns"] > 0


@pytest.mark.timing
def test_two_spinners_share_one_cpu(spawn, measure):
    pids = [ready(spawn, "spinner", prefix=["taskset", "-c", "0"]).pid for _ in range(2)]
    first, second = measure("-p", "%d,%d" % tuple(pids), "-d", "1")["threads"]
    with exact():
        assert first["running_ns"] + second["running_ns"] <= S + MS
        assert all(row["wall_ns"] == S and row["blocked_ns"] == 0 for row in (first, second))
    for row, other in (first, second), (second, first):
        assert row["preempted_ns"] >= other["running_ns"] - MS * SLACK
        assert abs(row["running_ns"] - other["running_ns"]) < 100 * MS * SLACK


@pytest.mark.timing
def test_running_matches_the_cpu_clock_of_a_half_busy_loop():
    stolen = stolen_ns()
    done = run("--json", "-o", "-", "--", SCENE, "half-busy", 100)
    (row,) = adds_up(json.loads(done.stdout))["threads"]
    allowed = running_allowance(int(done.stderr), slices=100)
    assert abs(row["running_ns"] - int(done.stderr)) <= allowed + stolen_ns() - stolen
    assert row["sleep_ns"] >= 190 * MS / SLACK


@pytest.mark.timing
def test_the_last_slice_and_the_wait_before_it_are_the_threads(measure):
    row = named(measure("--", SCENE, "last-slice"), "finisher")
    assert row["sleep_ns"] >= 99 * MS / SLACK and row["running_ns"] >= 29 * MS


@pytest.mark.timing
def test_wakeups_that_overtake_the_switch_out(two_cpus, measure):
    stolen = stolen_ns()
    result = measure("--", SCENE, "futex-rally", int(3000 / SLACK))
    for row in named(result, "ping"), named(result, "pong"):
        assert row["voluntary"] > 0 and row["wakeup_ns"] > 0
        assert row["unknown_ns"] <= MS * SLACK + stolen_ns() - stolen


@pytest.mark.timing
def test_the_idle_task_preempts_nobody(two_cpus, spawn):
    nappers = [ready(spawn, "napper", 1, prefix=["taskset", "-c", cpu]) for cpu in (0, 1)]
    result = stat("-p", nappers[0].pid, "-p", nappers[1].pid, "-d", "500ms")
    for row in result["threads"]:
        assert row["wall_ns"] == 500 * MS and row["migrations"] == 0
        assert row["voluntary"] > 4 * row["involuntary"]
    assert len(result["threads"]) == 2


def test_200_busy_processes(measure):
    assert len(measure("--", SCENE, "busy-children", 200)["threads"]) == 201


@pytest.mark.timing
def test_thousands_of_threads_of_which_half_never_wake(spawn):
    count = 5000 if SLACK == 1 else 500
    rows = stat("-p", ready(spawn, "crowd", count).pid, "-d", "700ms")["threads"]
    assert len(rows) == count + 1 and all(row["wall_ns"] == 700 * MS for row in rows)
    assert sum(row["slices"] == 0 for row in rows) >= count * 0.4


def test_thousands_of_short_processes(measure):
    count = 20000 if SLACK == 1 else 200
    result = measure("--", SCENE, "short-children", count, timeout=300)
    assert len(result["threads"]) == count + 1 and result["lost_events"] == 0
    assert all(row["slices"] and row["running_ns"] for row in result["threads"])


@pytest.mark.timing
def test_exec_from_a_thread_that_is_not_the_leader(measure):
    result = measure("--", SCENE, "exec-from-thread")
    leader, heir = named(result, "scene"), named(result, "sleep")
    assert heir["tid"] == heir["pid"] == leader["pid"]
    assert heir["running_ns"] >= 39 * MS and heir["sleep_ns"] >= 195 * MS
    assert heir["unknown_ns"] < MS * SLACK and leader["wall_ns"] < result["window_ns"] - 190 * MS


def test_a_reused_tid_is_two_rows(tmp_path):
    inside = {"prefix": ["unshare", "-pf", "--mount-proc"]}
    run("record", "-o", tmp_path / "trace.swy", "--", SCENE, "reuse-pid", 3, **inside)
    for result in stat("--", SCENE, "reuse-pid", 3, **inside), stat("-i", tmp_path / "trace.swy"):
        twins = [row for row in result["threads"] if row["comm"] == "twin"]
        assert [row["tid"] for row in twins] == [500] * 3
        assert all(row["sleep_ns"] >= 15 * MS for row in twins)


@pytest.mark.timing
def test_a_pending_signal_leaves_nothing_unknown(measure):
    (row,) = measure("--", SCENE, "signalled", 300)["threads"]
    assert row["voluntary"] > 0 and row["unknown_ns"] <= MS * SLACK


@pytest.mark.timing
def test_kernel_workers_sleep():
    rows = stat("-n", "kworker/*", "-d", "200ms")["threads"]
    assert sum(row["sleep_ns"] for row in rows) > 0.7 * sum(row["wall_ns"] for row in rows) > 0


@pytest.mark.timing
def test_direct_io_is_iowait_and_vfork_is_not(two_cpus, measure, tmp_path):
    result = measure("--", workload("truth"), tmp_path / "truth.jsonl", tmp_path)
    tids = {row["comm"]: row["tid"] for row in truth_counters(tmp_path / "truth.jsonl")}
    rows = {row["tid"]: row for row in result["threads"]}
    assert rows[tids["disk"]]["iowait_ns"] > 0 and rows[tids["disk"]]["sleep_ns"] == 0
    parent = rows[tids["vforker"]]
    assert parent["uninterruptible_ns"] >= 190 * MS > 10 * parent["iowait_ns"]


@pytest.mark.timing
def test_a_stopped_process(measure):
    assert named(measure("--", SCENE, "stopped-child", 200), "halted")["stopped_ns"] >= 190 * MS


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.timing
def test_throttled_time_matches_cpu_stat(cgroup, measure, nested):
    holder = cgroup()
    holder.limit(5000, 50000)
    group = cgroup(holder) if nested else holder
    result = measure("--", "taskset", "-c", "0", *group.enter(), SCENE, "half-busy", 60)
    (row,) = result["threads"]
    assert holder.throttled_ns() > 100 * MS
    assert row["throttled_ns"] == throttled_as(holder.throttled_ns())
    (finding,) = [finding for finding in result["findings"] if finding["kind"] == "throttled"]
    assert f"/{holder.path.name} (5.00 ms of CPU every 50.0 ms)" in finding["text"]


@pytest.mark.timing
def test_a_quota_differs_from_hogs(cgroup, spawn, measure):
    group = cgroup()
    group.limit(20000)
    on_cpu_0 = ["taskset", "-c", "0"]
    limited = ready(spawn, "spinner", prefix=on_cpu_0 + group.enter())
    window = Between([limited.pid], 1.5)
    before = group.throttled_ns()
    row = named(measure(*window.source), "scene")
    assert row["running_ns"] <= 450 * MS and row["blocked_ns"] == row["stopped_ns"]
    assert row["throttled_ns"] == throttled_as(group.throttled_ns() - before)
    limited.kill()

    crowded = [ready(spawn, "spinner", prefix=on_cpu_0) for _ in range(5)]
    result = measure("-p", crowded[0].pid, "-d", "1")
    (row,) = result["threads"]
    assert row["throttled_ns"] == 0 and row["preempted_ns"] >= 0.7 * S
    assert "cpu_shortage" in [finding["kind"] for finding in result["findings"]]


@pytest.mark.timing
def test_a_throttle_that_is_open_at_both_edges_of_the_window(cgroup, spawn, measure):
    group = cgroup()
    spinner = ready(spawn, "spinner", prefix=["taskset", "-c", "0", *group.enter()])
    group.limit(1000, 1000000)
    try:
        (row,) = measure("-p", spinner.pid, "-d", "300ms")["threads"]
    finally:
        group.limit(1000000, 1000000)
    assert row["throttled_ns"] == throttled_as(300 * MS)


def test_a_tiny_buffer_overflows_and_says_so(tmp_path):
    trace = tmp_path / "trace.swy"
    unread = f"kill -STOP $PPID; {workload('pingpong')} 5; kill -CONT $PPID; sleep 0.5"
    run("record", "--buffer", "4K", "-o", trace, "--", "sh", "-c", unread)
    result = stat("-i", trace)
    assert result["lost_events"] >= 1000 and any("Lost" in note for note in result["notes"])
    assert all(row["unknown_ns"] > 0 for row in result["threads"] if row["comm"] == "pingpong")
    assert named(result, "sleep")["sleep_ns"] >= 300 * MS
