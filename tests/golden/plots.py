"""Made-up recordings with a planted cause. Each thread runs on a CPU of its own unless it is told
to block or to wait for another's, so nothing happens in them but what a test says."""

import swy
from swy import NONE

FUTEX, SLEEP, POLL, PIPE_FULL, SOCKET, FSYNC, FAULT, STOPPED, FROZEN = 2, 3, 4, 6, 7, 9, 10, 18, 20
UNINTERRUPTIBLE, STATE_STOPPED = 7, 9
SIGNAL, KILL = 2, 3
FIFO, DEADLINE = 1, 6
FEATURES = swy.SEES_SCHEDULER | 1 << 17 | 1 << 18


def _object(kind, flags=0):
    return lambda number: kind << 56 | flags << 48 | number


futex, lock, condition, epoll, file = _object(1), _object(2), _object(3), _object(8), _object(5)
accepted, opened, join = _object(7, 2), _object(7, 4), _object(1, 16)


class Plot:
    """Times are in milliseconds."""

    def __init__(self, length=2000, features=FEATURES, command=None):
        self.length, self.features, self.command = length, features, command
        self.threads, self.events, self.texts, self.loads = {}, [], [], []

    def thread(self, tid, name, pid=None, prio=120, policy=0, cpus=None, cgroup=0, traced=True):
        cpu = len(self.threads)
        self.threads[tid] = dict(name=name, pid=pid or tid, prio=prio, cpu=cpu, traced=traced)
        mask = cpus or (1 << 64) - 1
        self.at(0, 7, None, tid, cgroup, mask, bin(mask).count("1"), prio, policy, order=-1)
        return tid

    def text(self, kind, number, string):
        self.texts.append((kind, number, string))
        return number

    def named(self, thing, name):
        return self.text(4, thing, name)

    def runtime(self, pid, name):
        self.text(6, pid, name)

    def at(self, ms, kind, cpu, tid, *fields, flags=0, order=0):
        self.events.append((round(ms * 1000), order, kind, cpu, tid, fields, flags))

    def switch(self, ms, cpu, tid, state, next_tid, reason=0, throttled=0, flags=0):
        prio, next_prio = (self.threads[t]["prio"] if t else 120 for t in (tid, next_tid))
        fields = (next_tid, state, reason, prio, next_prio, 0, round(throttled * 10**6))
        self.at(ms, 1, cpu, tid, *fields, flags=flags)

    def block(self, tid, start, end, reason, on=0, by=None, via=0, ready=0, holder=NONE, state=swy.SLEEP, again=False):
        """Until a thread wakes it, or else a timer; with no `end`, for good."""
        cpu = self.threads[tid]["cpu"]
        self.at(start, 19, cpu, tid, on, holder)
        self.switch(start, cpu, tid, state, 0, reason, flags=32 * again)
        if end is not None:
            waker = (NONE, 4, 3) if by == "network" else (by or NONE, 1 if by else 2, 0xFFFF)
            self.at(end, 2, cpu, tid, *waker, cpu + 1, self.threads[tid]["prio"], via, 0, ready)
            self.switch(end, cpu, 0, swy.PREEMPTED, tid)

    def sleep(self, tid, start, end):
        self.block(tid, start, end, SLEEP)

    def preempt(self, tid, start, end, by=0, throttled=False):
        """`by` must be blocked on its own CPU meanwhile, or not be traced."""
        cpu = self.threads[tid]["cpu"]
        stranger = by and not self.threads[by]["traced"]
        self.switch(start, cpu, tid, swy.PREEMPTED, by, flags=2 * bool(stranger))
        self.switch(end, cpu, by, swy.PREEMPTED, tid, throttled=(end - start) * throttled, flags=bool(stranger))

    def load(self, *busy):
        """The busy share of each CPU, as /proc/stat gives it."""
        self.loads = busy

    def every(self, period):
        return range(0, self.length - period + 1, period)

    def save(self, folder):
        cpus = max(len(self.threads), len(self.loads))
        fields = {10: swy.varints(self.command)} if self.command else {}
        trace = swy.Trace([(cpu, 0, 0) for cpu in range(cpus)], self.features, fields)
        for kind, number, string in self.texts:
            trace.text(0, kind, number, string)
        for tid, thread in self.threads.items():
            trace.name(0, tid, thread["name"], thread["pid"])
            if thread["traced"]:
                trace.event(4, 0, thread["cpu"], tid, NONE, swy.RUNNING)
        for us, _, kind, cpu, tid, values, flags in sorted(self.events, key=lambda event: event[:2]):
            trace.event(kind, us, cpu, tid, *values, flags=flags)
        for cpu, busy in enumerate(self.loads):
            busy_ns = round(busy * self.length * 10**6)
            trace.event(18, self.length * 1000, cpu, NONE, busy_ns, self.length * 10**6 - busy_ns, 0)
        trace.clock(self.length * 1000)
        return trace.save(folder)
