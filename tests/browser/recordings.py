"""Recordings for the browser tests. usage: recordings.py NAME PATH [ARGUMENT...]"""

import sys
from pathlib import Path

import swy
from swy import PREEMPTED, RUNNING, SLEEP, Trace


def many_stacks():
    """More boxes than a flame graph draws: 2,400 short waits, each ten frames of its own deep."""
    trace = Trace(sees=swy.SEES_SCHEDULER | swy.SEES_STACKS)
    trace.thread(10, "app", RUNNING, 0)
    rare = [(10, ["rare_wait", *"abcdefgh", f"site{n}", f"group{n % 40}"]) for n in range(2400)]
    common = [(60000, ["common_wait", *(f"level{n}" for n in range(80))]), (60000, ["read"])]
    us = 0
    for stack, (length, frames) in enumerate(rare + common, 1):
        trace.text(us, 3, stack, "\n".join([*frames, "main"]))
        trace.switch(us + 1, 0, 10, SLEEP, 0, stack=stack)
        us += 1 + length
        trace.wake(us, 0, 10, 0)
        trace.switch(us, 0, 0, PREEMPTED, 10)
    return trace


if __name__ == "__main__":
    name, path, *arguments = sys.argv[1:]
    Path(path).write_bytes(globals()[name](*arguments).bytes())
