"""On random traces, every view gives the waits, reasons and interrupt time that the machine had."""

import json
import re
import subprocess
from collections import Counter

import pytest

import swy
from harness import ROOT, US, lines, report, run
from machine import CPUS, TICK_US, TICKS, TIDS, UNINTERRUPTIBLE, Machine

TICK = TICK_US * US
HANDLERS = ("hardirq", "softirq")


class Truth:
    """Waits and blocks are keyed by tid, start and end, in nanoseconds."""

    def __init__(self, seed, folder):
        self.machine = Machine(seed)
        self.input = ("-i", self.machine.trace.save(folder))
        self.page = folder / "page.html"
        self.waits = {self.key(stay): self.blame(stay) for stay in self.machine.of("wait")}
        self.blocks = {self.key(stay): stay.reason for stay in self.machine.of("block")}
        self.settle_futexes()

    @staticmethod
    def key(stay):
        return stay.tid, stay.start * TICK, stay.end * TICK

    @staticmethod
    def blame(wait):
        holders = [("quota", None)] * wait.throttled + wait.holders[wait.throttled :]
        return {holder: ticks * TICK for holder, ticks in Counter(holders).items()}

    def settle_futexes(self):
        """A timeout is a timed sleep, unless the thread may be retrying. There, latency decides."""
        found = worst(self, "blocked")
        for key, reason in self.blocks.items():
            cut = key[2] == TICKS * TICK
            if reason == "timeout" and key[0] % 2 == 0:
                self.blocks[key] = "timed sleep"
            elif reason == "timeout" or (reason == "futex" and cut):
                assert found[key] in ("futex", "timed sleep")
                self.blocks[key] = found[key]

    def reasons(self):
        return total(((tid, reason), to - at) for (tid, at, to), reason in self.blocks.items())

    def irqs(self):
        kinds = [Counter(kind for kind, _ in self.machine.holders[cpu]) for cpu in CPUS]
        return [{kind: ticks[kind] * TICK for kind in HANDLERS} for ticks in kinds]


@pytest.fixture(scope="module", params=range(6))
def truth(request, tmp_path_factory):
    return Truth(request.param, tmp_path_factory.mktemp("agree"))


def total(pairs):
    sums = Counter()
    for key, ns in pairs:
        sums[key] += ns
    return dict(+sums)


def holders_of(entries):
    return total(((e["kind"], e["tid"] or e["irq"]), e["time_ns"]) for e in entries)


def worst(truth, measure):
    found = report("latency", *truth.input, "--of", measure, "--worst", 1000)["worst"]
    return {(w["tid"], w["time_ns"], w["time_ns"] + w["length_ns"]): w["reason"] for w in found}


def test_the_traces_have_the_hard_cases(truth):
    machine = truth.machine
    assert any(wait.throttled for wait in machine.of("wait"))
    assert any(block.reason == "timeout" for block in machine.of("block"))
    assert any(block.start == 0 for block in machine.of("block"))
    assert any(
        machine.holders[cpu][wait.start - 1][0] == "softirq"
        for wait in machine.of("wait")
        for cpu in CPUS
        if wait.state == swy.PREEMPTED
    )


def test_explain(truth):
    threads = report("explain", "--irq", *truth.input)["threads"]
    reasons = (((t["tid"], e["reason"]), e["time_ns"]) for t in threads for e in t["blocked_on"])
    assert total(reasons) == truth.reasons()
    for thread in threads:
        own = [blame for key, blame in truth.waits.items() if key[0] == thread["tid"]]
        assert holders_of(thread["waited_behind"]) == total(p for b in own for p in b.items())
        taken = total(
            (truth.machine.holders[piece.cpu][tick], TICK)
            for piece in truth.machine.of("slice")
            if piece.tid == thread["tid"]
            for tick in range(piece.start, piece.end)
        )
        assert holders_of(thread["interrupted_by"]) == {h: taken[h] for h in taken if h[0] in HANDLERS}


def test_stacks(truth):
    """A row is one stack, and has the reason of most of its time."""
    rows = report("stacks", "--by", "thread", *truth.input)["stacks"]
    assert sum(row["blocked_ns"] for row in rows) == sum(truth.reasons().values())
    for row in (row for row in rows if row["blocked_ns"]):
        reasons = total(
            (truth.blocks[truth.key(block)], (block.end - block.start) * TICK)
            for block in truth.machine.of("block")
            if (block.tid, block.frame) == (row["tid"], row["user"][0])
        )
        assert sum(reasons.values()) == row["blocked_ns"]
        assert reasons[row["reason"]] == max(reasons.values())
    waited = total((tid, to - at) for tid, at, to in truth.waits)
    assert total((r["tid"], r["runnable_ns"]) for r in rows) == waited


def test_timehist(truth):
    rows = lines("timehist", *truth.input)
    reasons = {(tid, at): reason for (tid, at, _), reason in truth.blocks.items() if at}
    assert {(r["tid"], r["time_ns"]): r["reason"] for r in rows if r["reason"]} == reasons
    for row in rows:
        began = row["time_ns"] - row["run_ns"]
        assert not began or (row["tid"], began - row["delay_ns"], began) in truth.waits


def test_latency(truth):
    assert set(worst(truth, "wait")) == set(truth.waits)
    assert worst(truth, "blocked") == truth.blocks


def test_cpus(truth):
    cpus = report("cpus", "--irq", *truth.input)["cpus"]
    assert [{kind: cpu[f"{kind}_ns"] for kind in HANDLERS} for cpu in cpus] == truth.irqs()


def test_watch(truth):
    stalls = lines("watch", *truth.input, "--over", "1us", "--rate", 0, "--blocked", "--irq")
    ended = {
        (s["tid"], s["offset_ns"], s["offset_ns"] + s["duration_ns"]): s
        for s in stalls
        if s["event"] == "stall" and not s["ongoing"]
    }
    waits = {key: holders_of(s["waited_behind"]) for key, s in ended.items() if "waited_behind" in s}
    assert waits.items() <= truth.waits.items()
    assert all(key in waits for key in truth.waits if key[2] < TICKS * TICK)
    blocks = {key: s["reason"] for key, s in ended.items() if key not in waits}
    assert blocks and blocks.items() <= truth.blocks.items()


def glyph_of(stay, tick):
    if stay.kind == "block":
        return {swy.SLEEP: ".", swy.IOWAIT: "i", UNINTERRUPTIBLE: "d"}[stay.state]
    return "#" if stay.kind == "slice" else "t" if tick - stay.start < stay.throttled else "w"


def test_terminal_timeline(truth):
    """Each window is so short that a column which is a tick's middle lies inside that tick."""
    machine, ticks = truth.machine, 20
    for first in range(0, TICKS, 5 * ticks):
        window = ("--from", f"{first * TICK_US}us", "--to", f"{(first + ticks) * TICK_US}us")
        text = run("timeline", *truth.input, *window).stdout
        rule = re.search(r"[-|]{10,}", next(line for line in text.splitlines() if "THREAD" in line))
        columns = [rule.start() + int((n + 0.5) / ticks * len(rule[0])) for n in range(ticks)]

        def drawn(pattern):
            row = re.search(pattern, text, re.M)
            return [row[1].ljust(rule.end())[column] if row else " " for column in columns]

        for tid in TIDS:
            stays = [stay for stay in machine.stays if stay.tid == tid]
            states = [glyph_of(s, t) for s in stays for t in range(s.start, s.end)]
            assert drawn(rf"^(. t{tid} .*)") == states[first : first + ticks]
        for cpu in CPUS:
            handlers = ["|" if kind in HANDLERS else " " for kind, _ in machine.holders[cpu]]
            assert drawn(rf"CPU {cpu} .*\n( +irq.*)") == handlers[first : first + ticks]


def test_page(truth, tool):
    run("timeline", *truth.input, "-o", truth.page)
    page = json.loads(subprocess.check_output([tool("node"), ROOT / "tests/browser/dump.js", truth.page]))
    assert {(b["tid"], b["from"], b["to"]): b["reason"] for b in page["blocks"]} == truth.blocks
    assert page["irqs"] == truth.irqs()
    assert {
        (w["tid"], w["from"], w["to"]): total(
            (("thread" if kind == "busy" else kind, who if who >= 0 else None), ns)
            for kind, who, ns in w["holders"]
        )
        for w in page["waits"]
    } == truth.waits
