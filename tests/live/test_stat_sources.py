"""Each live selector picks the threads that it should, and no others."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import MS, S, adds_up, named, stat
from scenes import SCENE, Tracer, ready, tell

pytestmark = pytest.mark.usefixtures("bpf")


def grown(spawn, process, *args):
    tracer = Tracer(spawn, *args)
    tell(process)
    assert process.stdout.readline() == b"ready\n"
    tell(process)
    process.wait()
    if "-p" not in args and "-t" not in args:
        tracer.process.send_signal(2)
    return tracer.finish()


@pytest.mark.parametrize(
    "selector, expected",
    [
        (["-p"], {"renamed-late", "dormant", "offspring"}),
        (["--no-children", "-p"], {"renamed-late", "dormant"}),
        (["-t"], {"renamed-late"}),
    ],
)
def test_ids_follow_what_they_should_and_end_with_it(spawn, selector, expected):
    process = ready(spawn, "grow", stdin=subprocess.PIPE)
    assert set(grown(spawn, process, *selector, process.pid)) == expected


@pytest.mark.timing
def test_a_process_renamed_later_brings_its_threads(spawn):
    process = ready(spawn, "grow", stdin=subprocess.PIPE)
    threads = grown(spawn, process, "-n", "rena[l-n]ed-?ate")
    assert set(threads) == {"renamed-late", "dormant"}
    assert threads["renamed-late"]["wall_ns"] >= 300 * MS and threads["dormant"]["wall_ns"] > 0


def test_names_narrow_a_commands_tree(spawn):
    ready(spawn, "crowd", 2)
    result = stat("-n", "finish*", "-n", "dormant", "--", SCENE, "last-slice")
    assert [row["comm"] for row in result["threads"]] == ["finisher"]


def test_a_name_longer_than_the_kernel_keeps(spawn, tmp_path):
    program = shutil.copy(SCENE, tmp_path / f"long-{os.getpid()}-program-name")
    process = spawn(program, "sleeper", stdout=subprocess.PIPE)
    process.stdout.readline()
    assert [row["tid"] for row in stat("-n", program.name, "-d", "50ms")["threads"]] == [process.pid]


def test_a_glob_that_matches_nothing_says_so():
    result = stat("-n", "no-such-name*", "-d", "50ms")
    assert result["threads"] == [] and any("'no-such-name*'" in note for note in result["notes"])


def test_a_cgroup_includes_those_below_it(cgroup, spawn):
    parent, other = cgroup(), cgroup()
    child, sibling = cgroup(parent), cgroup(parent)
    pids = {ready(spawn, "sleeper", prefix=group.enter()).pid for group in (child, sibling)}
    ready(spawn, "sleeper", prefix=other.enter())
    for path in parent.path, f"/{parent.path.name}":
        assert {row["tid"] for row in stat("--cgroup", path, "-d", "50ms")["threads"]} == pids
    groups = stat("--cgroup", parent.path, "--by", "cgroup", "-d", "50ms")["groups"]
    names = {f"/{parent.path.name}/{group.path.name}" for group in (child, sibling)}
    assert {group["name"] for group in groups} == names


def test_a_v2_cgroup(spawn):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    group = Path(next(m[1] for m in mounts if m[2] == "cgroup2"), f"schedwhy-test-{os.getpid()}")
    group.mkdir()
    sleeper = ready(spawn, "sleeper")
    try:
        (group / "cgroup.procs").write_text(str(sleeper.pid))
        assert [row["tid"] for row in stat("--cgroup", group, "-d", "50ms")["threads"]] == [sleeper.pid]
    finally:
        sleeper.kill()
        sleeper.wait()
        group.rmdir()


def test_a_process_that_moves_into_a_cgroup_and_out_again(cgroup, spawn):
    group, elsewhere = cgroup(), cgroup()
    process = ready(spawn, "crowd", 2)
    tracer = Tracer(spawn, "--cgroup", group.path)
    for target, count in (group, 3), (elsewhere, 0):
        (target.path / "cgroup.procs").write_text(str(process.pid))
        assert any(len(tracer.next()["threads"]) == count for _ in range(200))
    tracer.process.terminate()
    assert set(tracer.finish()) == {"scene", "dormant", "restless"}


def test_everything_includes_other_processes_but_not_ourselves(spawn):
    sleeper = ready(spawn, "sleeper")
    tracer = Tracer(spawn, "-a", "-d", "200ms")
    tracer.finish()
    tids = {row["tid"] for row in tracer.reports[0]["threads"]}
    assert {os.getpid(), sleeper.pid} <= tids and not {0, tracer.process.pid} & tids


def test_repeated_reports_tile_the_window(spawn):
    tracer = Tracer(spawn, "-p", ready(spawn, "napper", 3).pid, "-d", "1", interval="200ms")
    assert tracer.finish()["scene"]["wall_ns"] == S
    end_ns = 0
    for report in map(adds_up, tracer.reports):
        assert report["start_ns"] == end_ns
        end_ns += report["window_ns"]
        assert named(report, "scene")["wall_ns"] == report["window_ns"]
    assert end_ns == S and 2 <= len(tracer.reports) <= 5


def test_groups_add_up_their_threads():
    by_name = stat("--by", "name", "--", SCENE, "busy-children", 5)["groups"]
    assert [(group["name"], group["threads"]) for group in by_name] == [("scene", 6)]
    by_process = stat("--by", "process", "--", SCENE, "last-slice")["groups"]
    assert [(group["name"], group["threads"]) for group in by_process] == [("scene", 2)]
