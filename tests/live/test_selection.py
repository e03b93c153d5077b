"""A selection means the same threads in every backend and in files, whatever they go through."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import MS, run, stat, wait_until
from scenes import SCENE, Tracer, ready, tell

pytestmark = pytest.mark.usefixtures("bpf")
BACKENDS = ["bpf", "perf", "proc"]
EVERYONE = {"elder", "middle", "leaf-a", "leaf-b"}
CASES = [
    ([], {"elder"}),
    (["--tree"], EVERYONE),
    (["--tree", "--no-children"], EVERYONE),
    (["--tree", "--only", "leaf*"], {"leaf-a", "leaf-b"}),
    (["--tree", "--only", "elder", "--only", "*-b"], {"elder", "leaf-b"}),
    (["--only", "leaf*"], set()),
]


def names(result):
    found = [row["comm"] for row in result["threads"]]
    assert len(found) == len(set(found))
    return set(found)


def tree_notes(result):
    return [note for note in result["notes"] if "--tree" in note]


def names_below(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {Path(f"/proc/{pid}/comm").read_text().strip()}.union(*map(names_below, children))


@pytest.fixture
def family(spawn, tmp_path):
    """The pid of three generations that all wake now and then, beside an unrelated leaf-a."""
    for name in EVERYONE:
        (tmp_path / name).symlink_to(shutil.which("bash"))
    (tmp_path / "nap").write_text("while :; do read -t 0.01 <&3; done\n")
    os.mkfifo(tmp_path / "never")
    middle = "./middle -c './leaf-b nap & . ./nap'"
    script = f"exec 3<>never; ./leaf-a nap & {middle} & . ./nap"
    spawn("./leaf-a", "-c", "exec 3<>never; . ./nap", cwd=tmp_path)
    elder = spawn("./elder", "-c", script, cwd=tmp_path)
    wait_until(lambda: names_below(elder.pid) == EVERYONE)
    return elder.pid


def check_cases(pid, *source):
    for options, expected in CASES:
        result = stat(*source, "-p", pid, *options)
        assert names(result) == expected, options
        notes = tree_notes(result)
        assert notes == [] if "--tree" in options else "3 descendants" in notes[0], options


@pytest.mark.parametrize("backend", BACKENDS)
def test_live(family, backend):
    check_cases(family, "--backend", backend, "-d", "30ms")


def test_in_a_recording(family, tmp_path):
    run("record", "-a", "-d", "100ms", "-o", tmp_path / "all.swy")
    check_cases(family, "-i", tmp_path / "all.swy")
    run("record", "-i", tmp_path / "all.swy", "-p", family, "--tree", "-o", tmp_path / "cut.swy")
    assert names(stat("-i", tmp_path / "cut.swy")) == EVERYONE


def test_in_perf_data_but_not_in_its_text(family, tool, tmp_path):
    perf, data = tool("perf"), tmp_path / "perf.data"
    subprocess.run([perf, "sched", "record", "-q", "-o", data, "sleep", "0.3"], check=True)
    check_cases(family, "-i", data)
    text = subprocess.run([perf, "script", "-i", data], check=True, capture_output=True).stdout
    result = stat("-i", "-", "-p", family, "--tree", input=text)
    assert names(result) == {"elder"} and "does not give the parents" in tree_notes(result)[0]


@pytest.mark.parametrize("backend", BACKENDS)
def test_only_narrows_every_selector(cgroup, spawn, backend):
    group = cgroup()
    program = ready(spawn, "grow", stdin=subprocess.PIPE, prefix=group.enter())
    selectors = [["-a"], ["--cgroup", group.path], ["-t", program.pid], ["-n", "*"]]
    common = ["--backend", backend, "--only", "renamed-late"]
    tracers = [Tracer(spawn, *common, *selector) for selector in selectors]
    assert [tracer.reports[0]["threads"] for tracer in tracers] == [[]] * len(tracers)
    tell(program)
    assert program.stdout.readline() == b"ready\n"
    tell(program)
    program.wait()
    for selector, tracer in zip(selectors, tracers):
        expected = {"renamed-late"} | (set() if "-t" in selector else {"dormant"})
        if "-t" not in selector:
            tracer.process.send_signal(2)
        assert set(tracer.finish()) == expected, selector


@pytest.mark.parametrize("backend", BACKENDS)
def test_only_narrows_a_command(backend):
    result = stat("--backend", backend, "--only", "sleep", "--", "sh", "-c", "sleep 0.3; true")
    assert names(result) == {"sleep"}


def test_tree_needs_a_pid():
    assert "name one with -p" in run("--tree", "-a", status=2).stderr


def second_thread(process):
    (tid,) = set(map(int, os.listdir(f"/proc/{process.pid}/task"))) - {process.pid}
    return tid


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_named_thread_is_followed_through_its_exec(spawn, backend):
    program = ready(spawn, "exec-later", stdin=subprocess.PIPE)
    tracer = Tracer(spawn, "--backend", backend, "-t", second_thread(program))
    tell(program)
    threads = tracer.finish()
    if backend == "proc":
        assert any("perhaps in an exec" in note for note in tracer.reports[-1]["notes"])
    else:
        assert threads["sleep"]["tid"] == program.pid and threads["sleep"]["wall_ns"] > 190 * MS


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_named_thread_that_another_ones_exec_kills_ends_the_trace(spawn, backend):
    program = ready(spawn, "exec-later", 1, stdin=subprocess.PIPE)
    tracer = Tracer(spawn, "--backend", backend, "-t", second_thread(program))
    tell(program)
    assert "sleep" not in tracer.finish() and program.poll() is None


def test_an_exec_from_a_thread_leaves_one_process():
    assert ", 2 threads;" in run("--", SCENE, "exec-from-thread").stderr


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_cgroup_is_followed_when_it_is_made_again(cgroup, spawn, backend):
    parent = cgroup()
    group, other = cgroup(parent, "service"), cgroup(parent, "service2")
    tracer = Tracer(spawn, "--backend", backend, "--cgroup", group.path)
    for _ in range(2):
        for old in group, other, parent:
            old.remove()
        parent = cgroup(name=parent.path.name)
        group, other = cgroup(parent, "service"), cgroup(parent, "service2")
        inside, outside = (ready(spawn, "sleeper", prefix=new.enter()) for new in (group, other))
        wait_until(lambda: inside.pid in [row["tid"] for row in tracer.next()["threads"]])
        assert outside.pid not in [row["tid"] for row in tracer.next()["threads"]]
        for sleeper in inside, outside:
            sleeper.kill()
            sleeper.wait()
