"""The events of a recording, as the blocks of each thread."""

import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass

from harness import run, workload

SWITCH, WAKEUP, BEGIN, NAME, ATTRS, TEXT, OBJECT, RECLAIM = 1, 2, 4, 6, 7, 16, 19, 20
NONE = 0xFFFFFFFF
KINDS = "none,futex,lock,condition,kernel lock,file,pipe,socket,poll,event,ipc".split(",")
FLAGS = "shared accepted opened writing join device".split()
WAKERS = "unknown thread timer hardirq softirq".split()
VIAS = [None, "network", "signal", "kill"]
REASONS = """unknown other futex sleep poll pipe-empty pipe-full socket disk fsync fault child signal
    device event-fd file-lock ipc kernel-work stopped memory frozen io_uring reclaim dirty""".split()
BLOCKED = range(6, 11)


@dataclass(frozen=True)
class Object:
    id: int
    name: str
    site: str

    @property
    def kind(self):
        return KINDS[self.id >> 56]

    @property
    def flags(self):
        return {flag for bit, flag in enumerate(FLAGS) if self.id >> 48 + bit & 1}

    @property
    def identity(self):
        return self.id % 2**48


@dataclass
class Block:
    state: int
    reason: str
    object: Object
    holder: str
    same_futex: bool
    waker: str = None  # a thread's name, or one of WAKERS
    via: str = None
    ready: Object = None


class Events:
    def __init__(self, path=os.devnull, pids=()):
        with open(path, "rb") as file:
            output = subprocess.check_output([workload("dump_events"), *map(str, pids)], stdin=file)
        self.all = []
        for line in output.decode("latin-1").split("\0")[:-1]:
            numbers, string = line.split("\t", 1)
            self.all.append((*map(int, numbers.split()), string))
        self.names = {event[2]: event[-1] for event in self.of(NAME) if event[-1]}
        self.texts = defaultdict(dict)
        for *_, kind, number, string in self.of(TEXT):
            self.texts[kind][number] = string
        self.notes = [event[-1] for event in self.of(TEXT) if event[4] == 0]
        self.blocks = defaultdict(list)
        self._find_blocks()

    def of(self, kind, name=None):
        return [e for e in self.all if e[0] == kind and (not name or self.names.get(e[2]) == name)]

    def _object(self, number):
        return Object(number, self.texts[4].get(number), self.texts[5].get(number))

    def _name(self, tid):
        return None if tid == NONE else self.names.get(tid, tid)

    def _find_blocks(self):
        awaited, open_blocks = defaultdict(lambda: (0, NONE)), {}
        for kind, _, tid, flags, *fields, _ in self.all:
            if kind == OBJECT:
                awaited[tid] = fields
            elif kind in (SWITCH, BEGIN) and fields[0] in BLOCKED and not flags & 1:
                number, holder = awaited[tid]
                what = self._object(number), self._name(holder), bool(flags & 32)
                open_blocks[tid] = Block(fields[0], REASONS[fields[1]], *what)
                self.blocks[self._name(tid)].append(open_blocks[tid])
            elif kind == WAKEUP and (block := open_blocks.pop(tid, None)):
                block.waker = self._name(fields[1]) or WAKERS[fields[0]]
                block.via, block.ready = VIAS[fields[2]], self._object(fields[3])

    def blocks_of(self, name, reason):
        """At least one."""
        blocks = [block for block in self.blocks[name] if block.reason == reason]
        assert blocks, (name, self.blocks[name])
        return blocks


def record(folder, *args, **options):
    run("record", "--backend", "bpf", "-o", folder / "events.swy", *args, **options)
    return Events(folder / "events.swy")
