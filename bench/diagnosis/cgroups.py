"""Temporary cgroups, of version 1 or 2."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness import wait_until

Settings = Mapping[str, object]
MOUNT = Path("/sys/fs/cgroup")
HEAVIEST_V1: Settings = {"cpu.shares": 262144}
HEAVIEST_V2: Settings = {"cpu.weight": 10000}


def is_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def own_cgroup(controller: str) -> Path:
    name = "" if is_v2() else controller
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return MOUNT / name / next(path[1:] for _, names, path in lines if name in names.split(","))


@contextmanager
def cgroup(name: str, controller: str, v1: Settings, v2: Settings) -> Iterator[Path]:
    """Gives its file of processes. In version 2, a cgroup with processes cannot be the parent."""
    folder = (MOUNT if is_v2() else own_cgroup(controller)) / name
    procs = folder / "cgroup.procs"
    folder.mkdir()
    try:
        for setting, value in (v2 if is_v2() else v1).items():
            (folder / setting).write_text(str(value))
        yield procs
    finally:
        wait_until(lambda: not procs.read_text(), f"{folder} to empty")
        folder.rmdir()


@contextmanager
def precedence() -> Iterator[None]:
    """Puts this process and its children before other tasks, which then disturb a case less.

    A nice value would not do: it counts only within a session or a cgroup.
    """
    home = own_cgroup("cpu") / "cgroup.procs"
    v1 = dict(HEAVIEST_V1)
    if home.with_name("cpu.rt_runtime_us").exists():  # a new cgroup has no real-time budget
        v1["cpu.rt_runtime_us"] = 250000
    with cgroup(f"schedwhy-bench-{os.getpid()}", "cpu", v1, HEAVIEST_V2) as procs:
        procs.write_text(str(os.getpid()))
        try:
            yield
        finally:
            home.write_text(str(os.getpid()))
