"""Writes recordings as schedwhy-recording(5) specifies them, sharing no code with the program.

Every event is a literal, and every zstd frame is stored without compression.
"""

import struct

MAGIC, MARKER = b"\x89SWY\r\n\x1a\n", b"\xf5swy"
NONE = 0xFFFFFFFF
START = 100 * 10**9

RUNNING, WAKEUP, PREEMPTED, SLEEP, IOWAIT, BLOCKED, DEAD = 1, 2, 3, 6, 8, 10, 15
SEES_WAKEUPS, SEES_BLOCK_KINDS, SEES_MIGRATIONS, SEES_IRQS, SEES_STACKS = 2, 16, 128, 4096, 8192
SEES_SCHEDULER = 0b1_0000_1011_1111_1111


def varints(*values):
    out = bytearray()
    for value in values:
        value %= 1 << 64
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def blob(data):
    return varints(len(data)) + data


def chunk(content):
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(content))
    for at in range(0, len(content), 1 << 16):
        block = content[at : at + (1 << 16)]
        last = at + len(block) == len(content)
        frame += (len(block) << 3 | last).to_bytes(3, "little") + block
    return MARKER + struct.pack("<I", len(frame)) + frame


class Trace:
    """Times are in microseconds from the start. Each call adds an event."""

    def __init__(self, cpus=((0, 0, 0), (1, 0, 0)), sees=SEES_SCHEDULER, fields=()):
        places = varints(*(part + 1 for place in cpus for part in place))
        known = {1: b"bpf", 6: b"monotonic", 7: varints(sees), 8: varints(START), 11: places}
        tagged = {**known, **dict(fields)}.items()
        self.info = chunk(varints(1) + b"".join(varints(tag) + blob(v) for tag, v in tagged))
        self.chunks, self.pending, self.count, self.reached = [], [], 0, 0

    def event(self, kind, us, cpu, tid, *fields, flags=0, string=b""):
        literal = varints(kind, flags, tid) + blob(varints(*fields)) + blob(string)
        self.pending.append((START + us * 1000, 0 if cpu is None else cpu + 1, literal))

    def clock(self, us):
        self.event(0, us, None, NONE)

    def switch(self, us, cpu, tid, state, next_tid, reason=0, stack=0, throttled_us=0):
        self.event(1, us, cpu, tid, next_tid, state, reason, 120, 120, stack, throttled_us * 1000)

    def wake(self, us, cpu, tid, target, by=None):
        """By a thread, or else by a timer."""
        self.event(2, us, cpu, tid, by or NONE, 1 if by else 2, 0xFFFF, target + 1, 120)

    def move(self, us, cpu, tid, source, target, cause=0, by=NONE):
        self.event(3, us, cpu, tid, by, source + 1, target + 1, cause)

    def name(self, us, tid, name, pid=None):
        self.event(6, us, None, tid, pid or tid, 0, string=name.encode("latin-1"))

    def thread(self, tid, name, state, cpu, pid=None):
        self.name(0, tid, name, pid)
        self.event(4, 0, cpu, tid, NONE, state)

    def irq(self, us, cpu, number, soft=False, leaves=False):
        self.event(11, us, cpu, NONE, number, flags=16 * soft | 8 * leaves)

    def text(self, us, kind, number, string):
        self.event(16, us, None, NONE, kind, number, string=string.encode() + b"\0")

    def flush(self, more_columns=()):
        times = [time for time, _, _ in self.pending]
        deltas = [(b - a) % (1 << 64) for a, b in zip([self.reached, *times], times)]
        columns = [
            bytes(len(times)),
            bytes(delta & 255 for delta in deltas),
            varints(*(delta >> 8 for delta in deltas)),
            varints(*(cpu for _, cpu, _ in self.pending)),
            *[b""] * 3,
            b"".join(literal for _, _, literal in self.pending),
            b"",
            *more_columns,
        ]
        head = varints(2, self.count, self.reached, len(times), len(columns), *map(len, columns))
        self.chunks.append(chunk(head + b"".join(columns)))
        self.count, self.reached = self.count + len(times), max([self.reached, *times])
        self.pending = []

    def bytes(self):
        if self.pending:
            self.flush()
        end = chunk(varints(3, self.count, self.reached))
        return MAGIC + struct.pack("<I", 1) + self.info + b"".join(self.chunks) + end

    def save(self, folder):
        (folder / "trace.swy").write_bytes(self.bytes())
        return folder / "trace.swy"


def story(**options):
    """10 ms in which `app` is woken, waits behind `hog`, is preempted, moves and does I/O."""
    trace = Trace(**options)
    trace.thread(10, "app", SLEEP, 0)
    trace.thread(20, "hog", RUNNING, 0)
    trace.text(0, 3, 1, "schedule_[k]\nio_schedule_[k]\nread\nmain")
    trace.wake(1000, 0, 10, 0, by=20)
    trace.switch(1500, 0, 20, PREEMPTED, 10)
    trace.switch(2500, 0, 10, PREEMPTED, 20)
    trace.flush()
    trace.move(3500, 1, 10, 0, 1, cause=2, by=0)
    trace.switch(4500, 1, 0, PREEMPTED, 10)
    trace.switch(6500, 1, 10, IOWAIT, 0, reason=8, stack=1)
    trace.flush()
    trace.wake(7500, 1, 10, 1)
    trace.switch(7600, 1, 0, PREEMPTED, 10)
    trace.switch(8200, 1, 10, SLEEP, 0)
    trace.switch(9000, 0, 20, DEAD, 0)
    trace.clock(10000)
    return trace
