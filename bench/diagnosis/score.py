"""Compares what schedwhy said with what was planted."""

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Union

Json = dict[str, Any]


class Grade(Enum):
    FOUND = "found"
    PARTLY = "partly"
    MISSED = "missed"
    WRONG = "wrong"
    CLEAN = "clean"  # a control without a finding
    FALSE = "false finding"  # a control with one
    ERROR = "error"


class Score(NamedTuple):
    grade: Grade
    why: str = ""


@dataclass(frozen=True)
class Truth:
    """What the benchmark learnt about one run without schedwhy."""

    culprits: list[int]  # tids, for a culprit that its name does not identify
    attached: bool  # to a running service, as opposed to running a command
    others: float  # the share of the machine's CPU time that tasks outside the case took
    steal: float  # and the share that the host took


BY_TID = "one of Truth.culprits"
# In these findings the thread that pays is also the cause, so `culprit` may be null.
SELF_INFLICTED = {"cpu_bound", "long_bursts", "blocked_loop"}
AWAKE = {"running", "runnable", "throttled"}
NOTABLE_STEAL = 0.01


@dataclass(frozen=True)
class Cause:
    """A finding that would be true. An empty field is not checked; the others are patterns."""

    kind: str
    culprit: str = ""  # its whole name, or BY_TID
    objects: tuple[str, ...] = ()  # each must be in `object`
    doing: str = ""  # "running" or "asleep"
    function: str = ""
    mentions: tuple[str, ...] = ()  # each must be in `text` or `object`

    def is_culprit(self, thread: Json, truth: Truth) -> bool:
        if self.culprit == BY_TID:
            return thread["tid"] in truth.culprits
        return not self.culprit or bool(re.fullmatch(self.culprit, thread.get("comm") or ""))

    def is_contradicted_by(self, finding: Json, truth: Truth) -> bool:
        culprit, doing = finding.get("culprit"), finding.get("doing")
        name = finding.get("object") or ""
        named = name and "0x" not in name  # a bare address is vague, not wrong
        return bool(
            not re.fullmatch(self.kind, finding["kind"])
            or (culprit and not self.is_culprit(culprit, truth))
            or (named and self.objects and not any(re.search(o, name) for o in self.objects))
            or (doing and self.doing and (doing in AWAKE) != (self.doing in AWAKE))
        )

    def lacking_in(self, finding: Json, truth: Truth) -> list[str]:
        name, functions = finding.get("object") or "", json.dumps(finding.get("functions"))
        itself = self.kind in SELF_INFLICTED and finding.get("tids") == truth.culprits
        lacking = ["the object"] * any(not re.search(o, name) for o in self.objects)
        lacking += [m for m in self.mentions if not re.search(m, f"{finding['text']} {name}")]
        if self.culprit and not finding.get("culprit") and not itself:
            lacking.append("the culprit")
        if self.doing and not finding.get("doing"):
            lacking.append("what the culprit was doing")
        if not re.search(self.function, functions):
            lacking.append("the function")
        return lacking


def describe(finding: Json) -> str:
    culprit = finding.get("culprit")
    by = culprit and f"by {culprit['comm']} {culprit['tid']}"
    parts = (finding["kind"], finding.get("object"), by, finding.get("doing"))
    return ", ".join(part for part in parts if part)


def findings_of(report: Json, truth: Truth) -> list[Json]:
    """Leaves out steal that the kernel's counter confirms: the host plants that, in any case."""
    if not any(thread["wall_ns"] for thread in report["threads"]):
        raise RuntimeError("the report has no threads")
    stolen = truth.steal >= NOTABLE_STEAL
    return [f for f in report["findings"] if not (stolen and f["kind"] == "steal")]


def service_bottleneck(report: Json, truth: Truth) -> Json:
    """A command always has a critical path; a service's bottleneck is a claim like any other."""
    return (truth.attached and report["bottleneck"]) or {}


@dataclass(frozen=True)
class Planted:
    answer: Cause
    also: tuple[Cause, ...] = ()  # really there, but a symptom or a side effect

    def score(self, output: str, truth: Truth) -> Score:
        report = json.loads(output)
        findings, bottleneck = findings_of(report, truth), service_bottleneck(report, truth)
        # A count of migrations is a measurement, and no case controls it.
        causes = (self.answer, *self.also, Cause("migrations"))
        for finding in findings:
            if all(cause.is_contradicted_by(finding, truth) for cause in causes):
                return Score(Grade.WRONG, describe(finding))
        if bottleneck.get("tid") and not self.answer.is_culprit(bottleneck, truth):
            return Score(Grade.WRONG, f"bottleneck: {bottleneck['text']}")
        right = [f for f in findings if not self.answer.is_contradicted_by(f, truth)]
        if not right:
            symptoms = [describe(f) for f in findings if f["kind"] != "migrations"]
            return Score(Grade.PARTLY, f"only {symptoms[0]}") if symptoms else Score(Grade.MISSED)
        if right[0] is not findings[0]:
            return Score(Grade.PARTLY, f"ranked below {describe(findings[0])}")
        if lacking := self.answer.lacking_in(right[0], truth):
            return Score(Grade.PARTLY, f"lacks {', '.join(lacking)}")
        return Score(Grade.FOUND, describe(right[0]))


@dataclass(frozen=True)
class Healthy:
    def score(self, output: str, truth: Truth) -> Score:
        report = json.loads(output)
        if findings := findings_of(report, truth):
            return Score(Grade.FALSE, describe(findings[0]))
        if bottleneck := service_bottleneck(report, truth):
            return Score(Grade.FALSE, f"bottleneck: {bottleneck['text']}")
        return Score(Grade.CLEAN)


@dataclass(frozen=True)
class Invisible:
    """The kernel cannot see the cause, so the right answer is no finding and a note."""

    note: str

    def score(self, output: str, truth: Truth) -> Score:
        grade, why = Healthy().score(output, truth)
        if grade is Grade.FALSE:
            return Score(Grade.WRONG, why)
        if any(re.search(self.note, note, re.I) for note in json.loads(output)["notes"]):
            return Score(Grade.FOUND, "a note, and no finding")
        return Score(Grade.MISSED, "no note")


class Stall(NamedTuple):
    least_ms: float
    most_ms: float
    culprit: str = ""  # a thread that the stall must name

    def is_told_by(self, told: Json) -> bool:
        return bool(self.least_ms <= told["duration_ns"] / 1e6 <= self.most_ms)


@dataclass(frozen=True)
class Stalls:
    """`watch` must tell each of these once, and nothing else. Without any, it is a control."""

    planted: tuple[Stall, ...] = ()

    def score(self, output: str, truth: Truth) -> Score:
        events = [json.loads(line) for line in output.splitlines()]
        if not any(event["event"] == "end" for event in events):
            raise RuntimeError("watch did not end its output")
        others = [event for event in events if event["event"] == "stall"]
        found = 0
        for stall in self.planted:
            if told := next(filter(stall.is_told_by, others), None):
                others.remove(told)
                found += 2 if not stall.culprit or f'"{stall.culprit}"' in json.dumps(told) else 1
        if others:
            why = f"{len(others)} other stalls, one of {others[0]['duration_ns'] / 1e6:.1f} ms"
            return Score(Grade.WRONG if self.planted else Grade.FALSE, why)
        if found == 2 * len(self.planted):
            return Score(Grade.FOUND if self.planted else Grade.CLEAN)
        return Score(Grade.PARTLY if found else Grade.MISSED)


Expectation = Union[Planted, Healthy, Invisible, Stalls]
