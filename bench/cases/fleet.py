"""What `top` and `metrics` cost beside procps's top, and whether their memory stays flat."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from harness import MB, SCHEDWHY, Bench, Command, Row
from harness import at_most, background, is_tracing, megabytes, output, percent, under
from harness import wait_until, words, workload

THREADS = 5000
WARM_UP = 20000
PEER = "top -H"
RATE, BURST = 4000, 500  # processes a second at most, and at a time
EVERY_SECOND: Command = ["--backend", "bpf", "-I", 1]
VIEWS: dict[str, Command] = {
    "`top`": [SCHEDWHY, "top", *EVERY_SECOND],
    "`metrics`": [SCHEDWHY, "metrics", *EVERY_SECOND, "-o", "cgroup.prom"],
    "`metrics --by name`": [SCHEDWHY, "metrics", *EVERY_SECOND, "-o", "name.prom", "--by", "name"],
}


def drain(terminal: int) -> None:
    with suppress(OSError):  # its other end is closed
        while os.read(terminal, 65536):
            pass


@contextmanager
def on_terminal(command: Command) -> Iterator[int]:
    """Runs a command on a terminal of 120x40 during the block, and gives its pid."""
    ours, its = pty.openpty()
    fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    environment = {**os.environ, "TERM": "xterm", "HOME": os.getcwd(), "LC_ALL": "C.UTF-8"}
    process = subprocess.Popen(
        ["setsid", "--ctty", *words(command)], stdin=its, stdout=its, stderr=its, env=environment
    )
    os.close(its)
    reader = threading.Thread(target=drain, args=(ours,))
    reader.start()
    try:
        if command[0] == SCHEDWHY:
            wait_until(lambda: is_tracing(process.pid), "schedwhy to attach")
        yield process.pid
        if process.poll() is not None:
            raise RuntimeError(f"{' '.join(words(command))} ended early")
    finally:
        process.terminate()
        process.wait()
        reader.join()
        os.close(ours)


def cpu_seconds(pid: int) -> float:
    """By the process's CPU clock, whose id the kernel derives from the pid."""
    return time.clock_gettime(~pid << 3 | 2)


def cpu_rows(bench: Bench) -> Iterator[Row]:
    """All run at once, so that they see the same threads and the same noise."""
    span = bench.size(10, 2)
    with ExitStack() as running:
        load = running.enter_context(background([workload("throng"), THREADS, 120000]))
        wait_until(lambda: len(os.listdir(f"/proc/{load.pid}/task")) > THREADS, "the threads")
        commands: dict[str, Command] = {**VIEWS, PEER: ["top", "-H", "-d", 1]}
        pids = {name: running.enter_context(on_terminal(run)) for name, run in commands.items()}
        time.sleep(1.5)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(span)
        used = {name: (cpu_seconds(pid) - before[name]) / span for name, pid in pids.items()}
        counted = re.search(r'schedwhy_threads.*"throng"} (\d+)', Path("name.prom").read_text())
        if not counted or int(counted[1]) <= THREADS:
            raise RuntimeError("threads are missing from the metrics")
    for name in VIEWS:
        what = f"{name}: share of a CPU with {THREADS:,} threads, each second"
        yield at_most(what, used[name], used[PEER], 1, percent, peer=PEER)


def kilobyte_fields(path: str, *names: str) -> int:
    """The sum, in bytes."""
    fields = dict(re.findall(r"^(\w+):\s+(\d+) kB", Path(path).read_text(), re.M))
    return sum(int(fields[name]) * 1024 for name in names)


def kernel_memory() -> int:
    """Of the whole machine: BPF's per-thread storage is in no map's own figure."""
    return kilobyte_fields("/proc/meminfo", "SUnreclaim", "Percpu", "VmallocUsed")


def churn(processes: int) -> int:
    """Runs short processes. Returns the kernel's least memory over the last of them: a leak raises
    that, while other programs and frees that are still pending only add passing peaks."""
    levels = []
    for _ in range(0, processes, BURST):
        start = time.monotonic()
        output([workload("procession"), BURST])
        time.sleep(max(0, start + BURST / RATE - time.monotonic()))
        levels.append(kernel_memory())
    return min(levels[-WARM_UP // BURST // 2 :])


def memory_rows(bench: Bench) -> Iterator[Row]:
    """A view holds the threads of two intervals, so its level is set by a warm-up."""
    count = bench.size(200000, 4000)
    with ExitStack() as running:
        pids = {name: running.enter_context(on_terminal(run)) for name, run in VIEWS.items()}

        def after(processes: int) -> dict[str, int]:
            kernel = churn(processes)
            peaks = {name: kilobyte_fields(f"/proc/{pids[name]}/status", "VmHWM") for name in pids}
            return {**peaks, "the kernel, under all three": kernel}

        before, now = after(bench.size(WARM_UP, 12000)), after(count)
    for name in now:
        what = f"{name}: growth of memory over {count:,} processes"
        limit = 4 * MB if name in VIEWS else 8 * MB
        row = under(what, max(now[name] - before[name], 0), limit, megabytes)
        yield replace(row, ours=f"{row.ours} (from {megabytes(before[name])})")


def run(bench: Bench) -> Iterator[Row]:
    bench.need("top", "setsid", root=True)
    yield from cpu_rows(bench)
    yield from memory_rows(bench)
