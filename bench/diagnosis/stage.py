"""Builds, starts, confines and stops the programs of one case."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from diagnosis.cgroups import HEAVIEST_V2, Settings, cgroup
from harness import BUILD, Command, output, wait_until, words

SOURCES = Path(__file__).resolve().parent / "programs"
BUILT = BUILD / "diagnosis"
CGROUP = f"schedwhy-case-{os.getpid()}"
HOST = "127.0.0.1"
C_FLAGS = ["-O1", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-pthread"]
COMPILERS = {
    ".c": ["cc", *C_FLAGS],
    ".cc": ["c++", *C_FLAGS],
    ".rs": ["rustc", "--edition", "2021", "-O"],
    ".go": ["go", "build"],
}


def program(source: str, musl: bool = False) -> Path:
    """Compiles a file of programs/ if it changed. For Java, gives the class path."""
    path = SOURCES / source
    target = BUILT / ("musl" if musl else path.suffix[1:]) / path.stem
    changed = max(path.stat().st_mtime, (SOURCES / "work.h").stat().st_mtime)
    if not target.exists() or target.stat().st_mtime < changed:
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".java":
            output(["javac", "-d", target, path])
            target.touch()
        else:
            compiler = ["musl-gcc", *C_FLAGS] if musl else COMPILERS[path.suffix]
            output([*compiler, "-o", target, path])
    return target


def python(*arguments: str) -> Command:
    return [sys.executable, SOURCES / "service.py", *arguments]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def stat_fields(task: Path) -> list[str]:
    """Those of /proc/PID/stat, from the state on."""
    return (task / "stat").read_text().rpartition(")")[2].split()


def busiest_thread(pid: int) -> int:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return int(max(tasks, key=lambda task: sum(map(int, stat_fields(task)[11:13]))).name)


class Ticks(NamedTuple):
    """CPU time so far, by who used it."""

    total: int
    others: int  # tasks that do not descend from this process
    steal: int

    @staticmethod
    def now() -> "Ticks":
        def family(process: Path) -> int:
            with suppress(FileNotFoundError, ProcessLookupError):
                lists = [path.read_text() for path in process.glob("task/*/children")]
                children = [Path("/proc", pid) for pids in lists for pid in pids.split()]
                return sum(map(int, stat_fields(process)[11:15])) + sum(map(family, children))
            return 0

        machine = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
        return Ticks(sum(machine), sum(machine[:3]) - family(Path("/proc/self")), machine[7])


class Stage(ExitStack):
    """Everything that it starts or makes is gone when its `with` block ends."""

    def __init__(self, scratch: Path, shared: Path) -> None:
        super().__init__()
        self.scratch = scratch
        self.shared = shared  # outlives the case
        self.culprits: Callable[[], list[int]] = list  # asked after the trace
        self.logs: dict["subprocess.Popen[bytes]", Path] = {}

    def start(self, command: Command, ready: str = "ready", stop: int = signal.SIGKILL) -> int:
        """Gives the pid, once the command has printed `ready`."""
        log = self.scratch / f"{len(self.logs)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *words(command)],
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self.logs[process] = log
        self.callback(process.wait)
        self.callback(process.send_signal, stop)
        wait_until(lambda: self.check() and ready in log.read_text(), f"{command} to start")
        return process.pid

    def load(self, command: Command) -> None:
        """Starts a client that says nothing, and gives it time to connect."""
        self.start(command, ready="")
        time.sleep(0.2)

    def check(self) -> bool:
        """A case whose programs died has planted nothing."""
        for process, log in self.logs.items():
            if process.poll() is not None:
                raise RuntimeError(f"{process.args!r} ended: {log.read_text()[-300:]}")
        return True

    def confine(self, controller: str, v1: Settings, v2: Settings) -> Command:
        """Gives the words that run a command in a new cgroup with these settings."""
        procs = self.enter_context(cgroup(CGROUP, controller, v1, {**v2, **HEAVIEST_V2}))
        return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', procs]

    def quota(self, ms_in_100: int) -> Command:
        us = ms_in_100 * 1000
        return self.confine("cpu", {"cpu.cfs_quota_us": us}, {"cpu.max": f"{us} 100000"})

    def memory_limit(self, size: str) -> Command:
        return self.confine("memory", {"memory.limit_in_bytes": size}, {"memory.max": size})

    def slow_disk(self, writes_a_second: int) -> Command:
        device = self.shared.stat().st_dev
        folder = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}")
        disk = (folder / ("../dev" if (folder / "partition").exists() else "dev")).read_text()
        v1 = {"blkio.throttle.write_iops_device": f"{disk.strip()} {writes_a_second}"}
        return self.confine("blkio", v1, {"io.max": f"{disk.strip()} wiops={writes_a_second}"})

    def two_hosts(self, *addresses: str) -> list[Command]:
        """Joins two new network namespaces by veth. Gives the words that run a command in each."""
        names = [f"{CGROUP}-{side}" for side in "ab"]
        for name in names:
            output(["ip", "netns", "add", name])
            self.callback(output, ["ip", "netns", "delete", name])
        pair = ["link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", names[1]]
        output(["ip", "-n", names[0], *pair])
        for name, address in zip(names, addresses):
            output(["ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0"])
            output(["ip", "-n", name, "link", "set", "eth0", "up"])
        return [["nsenter", f"--net=/run/netns/{name}"] for name in names]
