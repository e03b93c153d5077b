"""The states add up to lifetimes that are read off perf's text, with none of the program's code."""

import lzma
import re

import pytest

from harness import DATA, US, stat

SCRIPT = DATA / "imports" / "perf-script.txt.xz"


def lifetimes():
    """From the wakeup of a new thread to the switch that leaves it dead."""
    born, lives = {}, {}
    for line in lzma.decompress(SCRIPT.read_bytes()).decode().splitlines():
        seconds, fraction = re.search(r" (\d+)\.(\d+): ", line).groups()
        time_ns = int(seconds + fraction.ljust(9, "0"))
        if new := re.search(r"sched_wakeup_new: .*pid=(\d+)", line):
            born[new[1]] = time_ns
        elif (dead := re.search(r"prev_pid=(\d+) .*prev_state=[XZ]", line)) and dead[1] in born:
            lives[int(dead[1])] = time_ns - born[dead[1]]
    return lives


# One run in two formats. The text has microseconds, and perf.data nanoseconds.
@pytest.mark.parametrize("path, rounding_ns", [(SCRIPT, 0), (SCRIPT.with_name("perf.data.xz"), US)])
def test_states_fill_each_life(path, rounding_ns):
    rows, lives = {row["tid"]: row for row in stat("-i", path)["threads"]}, lifetimes()
    assert len(lives) >= 9
    for tid, life_ns in lives.items():
        known_ns = sum(rows[tid][part] for part in ("running_ns", "runnable_ns", "blocked_ns"))
        assert abs(known_ns - life_ns) <= rounding_ns and rows[tid]["unknown_ns"] == 0, rows[tid]
