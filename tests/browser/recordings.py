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


def wall_time():
    """`app` runs for 40 ms with 38 + 2 samples, and waits 10 ms for a disk. `pool` naps for 50."""
    trace = Trace(sees=swy.SEES_SCHEDULER | swy.SEES_STACKS | 1 << 11 | 1 << 19)
    trace.thread(10, "app", RUNNING, 0)
    trace.thread(20, "pool", RUNNING, 1)
    for stack, name in enumerate(["hot", "rare", "io_schedule_[k]\nsave", "await_work"], 1):
        trace.text(0, 3, stack, f"{name}\nmain")
    trace.switch(0, 1, 20, SLEEP, 0, reason=3, stack=4)
    for ms in range(40):
        trace.event(21, 1000 * ms + 500, 0, 10, 1 if ms > 1 else 2)
    trace.switch(40000, 0, 10, swy.IOWAIT, 0, reason=8, stack=3)
    trace.clock(50000)
    return trace


def turns():
    """Threads 100 and 108, eight apart, take turns of 100 us on CPU 0. The rest sleep."""
    trace = Trace()
    for tid in range(100, 109):
        trace.thread(tid, f"t{tid}", {100: RUNNING, 108: PREEMPTED}.get(tid, SLEEP), 0)
    for turn in range(1, 1001):
        trace.switch(100 * turn, 0, 108 - turn % 2 * 8, PREEMPTED, 100 + turn % 2 * 8)
    return trace


def wanderer():
    """On 48 CPUs, thread 10 runs for 5 us after each long wait, each time on the next CPU."""
    trace = Trace(cpus=[(cpu, 0, 0) for cpu in range(48)])
    trace.thread(10, "wanderer", SLEEP, 0)
    for cpu in range(48):
        trace.thread(100 + cpu, "hog", RUNNING, cpu)
    for cpu in range(8):
        us = 10000 * cpu
        trace.wake(us + 2000, cpu, 10, cpu)
        trace.switch(us + 9000, cpu, 100 + cpu, PREEMPTED, 10)
        trace.switch(us + 9005, cpu, 10, SLEEP, 100 + cpu)
    trace.switch(90000, 0, 100, SLEEP, 0)
    trace.clock(100000)
    return trace


def requests(count="3"):
    """Thread 10 serves requests of 10 ms, sampled 3 to 1 in two functions. The second waits too."""
    trace = Trace(sees=swy.SEES_SCHEDULER | swy.SEES_STACKS | 1 << 19 | 1 << 20)
    trace.thread(10, "server", RUNNING, 0)
    trace.text(0, 7, 1, "<b>request")
    trace.text(0, 7, 2, "lookup")
    trace.text(0, 3, 1, "parse\nserve\nmain")
    trace.text(0, 3, 2, "copy_to_user_[k]\nread\nserve\nmain")
    us = 0
    for request in range(int(count)):
        trace.event(22, us, 0, 10, 1, 0)
        for sample in range(8):
            trace.event(21, us + 500 + 1000 * sample, 0, 10, 1 + sample // 6)
        us += 10000 - request % 97
        if request == 1:
            trace.event(22, us, 0, 10, 2, 0)
            trace.switch(us, 0, 10, SLEEP, 0, reason=7)
            us += 70004
            trace.wake(us, 0, 10, 0)
            trace.switch(us, 0, 0, PREEMPTED, 10)
            trace.event(22, us, 0, 10, 2, 1)
        trace.event(22, us, 0, 10, 1, 1)
        if request % 500 == 499:
            trace.flush()
    trace.switch(us, 0, 10, SLEEP, 0)
    return trace


def lock():
    """Thread 10 waits 80 ms for a mutex that 20 holds for 60 ms of that, and 30 for the rest."""
    trace = Trace(sees=swy.SEES_SCHEDULER | 1 << 17)
    mutex = 2 << 56 | 0x1000
    trace.thread(10, "req", RUNNING, 0)
    trace.thread(20, "refresher", RUNNING, 1)
    trace.thread(30, "latecomer", PREEMPTED, 0)
    trace.text(0, 4, mutex, "cache_mu\x1b<i>")
    for us, tid, following in (10000, 10, 30), (11000, 30, 0):
        trace.event(19, us, 0, tid, mutex, 20)
        trace.switch(us, 0, tid, SLEEP, following, reason=2)
    trace.wake(70000, 1, 30, 0, by=20)
    trace.switch(70000, 0, 0, PREEMPTED, 30)
    trace.wake(90000, 0, 10, 0, by=30)
    trace.switch(90000, 0, 30, SLEEP, 10, reason=3)
    trace.clock(100000)
    return trace


if __name__ == "__main__":
    name, path, *arguments = sys.argv[1:]
    Path(path).write_bytes(globals()[name](*arguments).bytes())
