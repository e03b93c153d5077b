"""Whether `diff` puts a regression down to its cause and is otherwise quiet, and its cost."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from diagnosis.cgroups import precedence
from diagnosis.scenes import LAST_CPU
from diagnosis.score import Cause, Json, Truth, describe
from diagnosis.stage import Stage, program
from harness import SCHEDWHY, Bench, Command, Row, at_most, output, pinned, race, seconds, workload

RUNS = 5
CAUSES = {
    "a lock": Cause("lock_contention", "refresher", ("cache_mu",)),
    "a quota": Cause("throttled"),
    "an added fsync": Cause("iowait", objects=("journal",)),
    "a noisy neighbour": Cause("preempted|cpu_shortage|affinity", "cruncher"),
    "more computation": Cause("cpu_bound", "worker"),
}
NO_TRUTH = Truth([], attached=False, others=0, steal=0)


def job(stage: Stage, regression: str) -> Command:
    mode = {"a lock": "lock", "an added fsync": "fsync", "more computation": "compute"}
    command: Command = [workload("job"), mode.get(regression, "plain"), 200]
    command = pinned(LAST_CPU, [*command, stage.shared / "journal"])
    if regression == "a quota":
        return [*stage.quota(40), *command]
    if regression == "a noisy neighbour":
        stage.start(pinned(LAST_CPU, [program("spin.c"), 1]))
    return command


def record(folder: Path, sides: Mapping[str, str]) -> None:
    """The sides take turns, so that a drift of the machine affects all alike."""
    for run in range(RUNS):
        for name, regression in sides.items():
            (folder / name).mkdir(exist_ok=True)
            with Stage(folder, folder) as stage:
                path = folder / name / f"{run}.swy"
                output([SCHEDWHY, "record", "-o", path, "--", *job(stage, regression)])


def compare(folder: Path, new: str) -> Json:
    return dict(json.loads(output([SCHEDWHY, "diff", "--json", folder / "old", folder / new])))


def is_right(cause: Cause, finding: Json) -> bool:
    return not (cause.is_contradicted_by(finding, NO_TRUTH) or cause.lacking_in(finding, NO_TRUTH))


def regressions(folder: Path) -> Iterator[Row]:
    record(folder, {"old": "", **{name: name for name in CAUSES}})
    for name, cause in CAUSES.items():
        findings = compare(folder, name)["findings"]
        right = [is_right(cause, finding) for finding in findings]
        said = "; ".join(map(describe, findings)) or "no finding"
        yield Row(f"diff: the cause of {name}", said, target=cause.kind, met=right == [True])


def unchanged(folder: Path, comparisons: int) -> Row:
    flagged = 0
    for _ in range(comparisons):
        record(folder, {"old": "", "new": ""})
        result = compare(folder, "new")
        flagged += bool(result["findings"] or any(c["significant"] for c in result["changes"]))
    what = f"diff: of {comparisons} comparisons of an unchanged program, those that flag anything"
    return Row(what, str(flagged), target="≤ 1", met=flagged <= 1)


def cost(bench: Bench) -> Iterator[Row]:
    loads: dict[str, Command] = {
        "a pipe": [workload("pingpong"), bench.size(4000, 100)],
        "400 runnable threads": ["perf", "bench", "sched", "messaging", "-l", bench.size(600, 10)],
    }
    for what, load in loads.items():
        output([SCHEDWHY, "record", "-o", "load.swy", "--", *load])
        commands: dict[str, Command] = {
            "diff": [SCHEDWHY, "diff", "load.swy", "load.swy"],
            "stat": [SCHEDWHY, "stat", "-i", "load.swy"],
        }
        took = race(commands, bench.rounds(7))
        ours, peer = took["diff"].cpu, 2 * took["stat"].cpu
        yield at_most(f"diff: CPU time, {what}", ours, peer, 5, seconds, peer="stat on both")


def run(bench: Bench) -> Iterator[Row]:
    bench.need("perf", root=True)
    yield from cost(bench)
    # An fsync needs a real disk, which /tmp often is not.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, precedence():
        yield from regressions(Path(folder))
        yield unchanged(Path(folder), bench.size(20, 1))
