"""A random machine that writes a recording, and knows what each thread and CPU did in every tick."""

import random
from dataclasses import dataclass, field

import swy

CPUS, TIDS, TICKS, TICK_US = range(3), range(10, 17), 400, 100
UNINTERRUPTIBLE, FUTEX = 7, 2
# What a thread can block on: its state, and the reason's number and name.
BLOCKS = [
    (swy.SLEEP, FUTEX, "futex"),
    (swy.SLEEP, FUTEX, "futex"),
    (swy.SLEEP, 3, "timed sleep"),
    (swy.SLEEP, 5, "pipe empty"),
    (swy.SLEEP, 7, "socket"),
    (swy.IOWAIT, 9, "fsync"),
    (UNINTERRUPTIBLE, 10, "page fault"),
]


@dataclass
class Stay:
    """A wait, a block or a slice, in ticks."""

    tid: int
    kind: str
    start: int
    end: int = TICKS
    state: int = 0
    reason: str = ""
    frame: str = ""  # the innermost of a block's stack
    cpu: int = 0
    throttled: int = 0
    holders: list = field(default_factory=list)  # of its queue's CPU, in each tick of a wait


class Machine:
    """The futex waits of even tids all time out. Those of odd tids only sometimes do."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        sees = swy.SEES_SCHEDULER | swy.SEES_IRQS | swy.SEES_STACKS
        self.trace = swy.Trace([(cpu, 0, 0) for cpu in CPUS], sees)
        self.stays, self.present, self.queue = [], {}, {}
        self.running, self.hard, self.soft = {}, {}, {}  # by CPU, by CPU and by tid
        self.holders = {cpu: [] for cpu in CPUS}
        self.tick = 0
        self.start()
        for self.tick in range(TICKS):
            for cpu in CPUS:
                if self.tick:
                    self.step(cpu)
            self.account()
        self.trace.clock(TICKS * TICK_US)

    @property
    def us(self):
        return self.tick * TICK_US

    def enter(self, tid, kind, **more):
        if tid in self.present:
            self.present[tid].end = self.tick
        self.present[tid] = Stay(tid, kind, self.tick, **more)
        self.stays.append(self.present[tid])

    def start(self):
        for _, reason, name in BLOCKS:
            self.trace.text(0, 3, reason, f"on {name}\nmain")
        for cpu, tid in zip(CPUS, TIDS):
            self.trace.thread(tid, f"t{tid}", swy.RUNNING, cpu)
            self.running[cpu] = tid
            self.enter(tid, "slice", cpu=cpu)
        for tid in TIDS[len(CPUS) :]:
            state, reason, name = self.random.choice(BLOCKS)
            self.trace.name(0, tid, f"t{tid}")
            self.trace.event(4, 0, 0, tid, swy.NONE, state, reason, reason)
            self.enter(tid, "block", state=state, reason=name, frame=f"on {name}")

    def settled(self, kind):
        """The threads that have been in a stay of that kind for a tick or more."""
        return [tid for tid, s in self.present.items() if s.kind == kind and s.start < self.tick]

    def step(self, cpu):
        tid, roll = self.running[cpu], self.random.random()
        if cpu in self.hard:
            self.trace.irq(self.us, cpu, self.hard.pop(cpu), leaves=True)
        elif roll < 0.05:
            self.hard[cpu] = self.random.choice([24, 25])
            self.trace.irq(self.us, cpu, self.hard[cpu])
        elif roll < 0.15 and tid in self.soft:
            self.trace.irq(self.us, cpu, self.soft.pop(tid), soft=True, leaves=True)
        elif roll < 0.08 and tid:
            self.soft[tid] = self.random.choice([1, 3])
            self.trace.irq(self.us, cpu, self.soft[tid], soft=True)
        elif 0.15 < roll < 0.3 and self.settled("block"):
            self.wake(cpu, self.random.choice(self.settled("block")))
        elif 0.3 < roll < 0.34 and self.settled("wait"):
            self.move(cpu, self.random.choice(self.settled("wait")))
        elif roll > 0.8:
            self.switch(cpu)

    def wake(self, cpu, tid):
        block = self.present[tid]
        timer = not self.running[cpu] or self.random.random() < 0.4
        if block.reason == "futex" and (timer or tid % 2 == 0):
            timer, block.reason = True, "timeout"
        self.queue[tid] = self.random.choice(CPUS)
        self.trace.wake(self.us, cpu, tid, self.queue[tid], None if timer else self.running[cpu])
        self.enter(tid, "wait")

    def move(self, cpu, tid):
        if self.queue[tid] != cpu:
            self.trace.move(self.us, cpu, tid, self.queue[tid], cpu, cause=2)
            self.queue[tid] = cpu

    def switch(self, cpu):
        """A thread in a softirq can only be preempted, as on PREEMPT_RT."""
        prev = self.running[cpu]
        queued = [tid for tid in self.settled("wait") if self.queue[tid] == cpu]
        chosen = self.random.choice(queued) if queued else 0
        blocks = prev and prev not in self.soft and self.random.random() < 0.6
        if not chosen and not blocks:
            return
        state, reason, name = self.random.choice(BLOCKS) if blocks else (swy.PREEMPTED, 0, "")
        throttled = 0
        if chosen:
            wait = self.present[chosen]
            if self.random.random() < 0.2:
                wait.throttled = throttled = self.random.randrange(self.tick - wait.start)
            self.enter(chosen, "slice", cpu=cpu)
        if prev:
            self.enter(prev, "block" if blocks else "wait", state=state, reason=name, frame=f"on {name}")
            self.queue[prev] = cpu
        self.trace.switch(self.us, cpu, prev, state, chosen, reason, reason, throttled * TICK_US)
        self.running[cpu] = chosen

    def account(self):
        for cpu, tid in self.running.items():
            task = ("thread", tid) if tid else ("idle", None)
            soft = ("softirq", self.soft[tid]) if tid in self.soft else task
            self.holders[cpu].append(("hardirq", self.hard[cpu]) if cpu in self.hard else soft)
        for tid, stay in self.present.items():
            if stay.kind == "wait":
                stay.holders.append(self.holders[self.queue[tid]][-1])

    def of(self, kind):
        return [stay for stay in self.stays if stay.kind == kind]
