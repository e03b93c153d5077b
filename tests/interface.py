"""What scripts may rely on, found by running the program, as lists of one-line facts.

data/released/VERSION.json keeps a release's facts, and the compatibility tests demand that each
still holds. To write that file, run this as root with the release's own build:

    /usr/bin/python3 tests/interface.py PROGRAM >tests/data/released/VERSION.json
"""

import csv
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import harness
from harness import DATA, run

RELEASED = DATA / "released"
RECORDINGS = [DATA / "truth-v1.swy", *sorted(RELEASED.glob("*.swy"))]
TRACES = [*RECORDINGS, DATA / "imports" / "perf.data.xz"]
TRUTH, STACKS = DATA / "truth-v1.swy", RELEASED / "stacks.swy"

GROUPINGS = ["", " --by process", " --by name", " --by cgroup"]
FILE_FORMS = [
    *(view + by for view in ("stat", "explain", "latency", "stacks") for by in GROUPINGS),
    "stat -I 200ms",
    "stacks --by thread",
    "latency --of slice",
    "latency --of blocked",
    "cpus",
    "cpus --irq",
    "timehist",
    "timehist -wMNPg",
    "timehist -s",
    "migrations",
    "migrations -rg",
    "migrations -s",
    "watch --rate 0 --blocked --over 5ms",
]
NAP = ["--", "sleep", "0.1"]
LIVE_FORMS = [
    *(f"{view} --backend {how}" for view in ("stat", "explain", "top") for how in ("bpf", "perf", "proc")),
    "top --by name",
]
METRICS_FORMS = ["--backend bpf", "--backend bpf --by name", "--backend perf", "--backend proc"]
FILE_EXITS = [
    "--help",
    "--version",
    "help explain",
    "-i TRACE",
    "-i TRACE -o -",
    "-i TRACE -n nobody",
    "record -i TRACE",
    "timeline -i TRACE",
    "timeline -i TRACE -o page.html",
    "timeline -i TRACE -o trace.pftrace",
    "stacks -i TRACE --folded --svg graph.svg",
    "watch -i TRACE --over 1ms",
    "-i missing",
    "-i /dev/null",
    "-i TRACE -o missing/report",
    "",
    "--frobnicate",
    "-i TRACE --json --csv",
    "-i TRACE -o TRACE",
    "-d soon -- true",
]
LIVE_EXITS = [
    "doctor",
    "-a -d 10ms",
    "-p 4194304",
    "-o missing/report -- true",
    *(
        f"{view} -- {command}"
        for view in ("stat", "explain", "record")
        for command in ("true", "./exit-7", "./killed", "./missing", "./data")
    ),
]


def options_of(view):
    """Each option of a view's help, as (letter, name, argument, choices)."""
    text = re.sub(r"\n {20,}", " ", run(view, "--help").stdout)
    for letter, name, argument, about in re.findall(r"(?m)^  (?:(-.), |    )(--\S+) ?(\S*)  (.*)", text):
        listed = re.search(r"\(([\w.-]+(?:, [\w.-]+)+)\)$", about)
        yield letter, name, argument, listed[1].split(", ") if listed else []


def options():
    for view in re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", run("--help").stdout):
        for letter, name, argument, choices in options_of(view):
            yield f"{view} {name} takes {'a' if argument else 'no'} value"
            if letter:
                yield f"{view} {name} is {letter}"
            yield from (f"{view} {name} accepts {choice}" for choice in choices)
            yield from (f"{view} {name} defaults to {choice}" for choice in choices[:1])


def keys_in(value, path):
    """Each key's path, alone and with its type unless it is null."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys_in(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_in(inner, f"{path}[]")
    elif path == ".schema":
        yield f"{path} = {value}"
    elif value is not None:
        number = type(value) in (int, float) and not path.endswith("_ns")
        yield f"{path}: {'number' if number else type(value).__name__}"


def json_keys(*args, **options):
    """A line of a stream is told from other kinds by its `event`."""
    text, decoder = run(*args, **options).stdout.strip(), json.JSONDecoder()
    facts, end = set(), 0
    while end < len(text):
        value, end = decoder.raw_decode(text, text.index("{", end))
        facts.update(keys_in(value, value.get("event", "")))
    return facts


def traces_for(form):
    return [TRUTH, STACKS] if form.startswith("stacks") else TRACES


def file_keys(form):
    return set().union(*(json_keys(*form.split(), "--json", "-i", path) for path in traces_for(form)))


def saved_keys():
    with tempfile.TemporaryDirectory() as folder:
        return json_keys("watch", "--json", "--save", folder, "-i", RELEASED / "snapshot.swy")


def live_keys(form):
    """What the inner lists hold depends on what else the machine does. The files cover those."""
    by_chance = re.compile(r"(?<!^\.threads)(?<!^\.groups)\[\]|^\.(bottleneck|critical_path)\.")
    facts = json_keys(*form.split(), "--json", "-o", "-", *NAP)
    return {fact for fact in facts if not by_chance.search(fact)}


def doctor_keys():
    """Without capabilities, so that there are obstacles."""
    return json_keys("doctor", "--json", prefix=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])


def columns(form, *source):
    text = run(*form.split(), "--csv", "-o", "-", *source).stdout
    return next(csv.reader(text.splitlines()))


def metrics(form):
    page = run("metrics", *form.split(), "-o", "-", *NAP).stdout
    yield from re.findall(r"(?m)^# TYPE (.*)", page)
    for name, labels in re.findall(r"(?m)^(\w+)(?:\{(.*)\})? \S+$", page):
        yield name
        for label, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels):
            yield f"{name} {label}={value}" if label in ("state", "kind", "le") else f"{name} {label}"


def exit_statuses(commands):
    files = {"exit-7": "exit 7", "killed": "kill -KILL $$", "data": ""}
    with tempfile.TemporaryDirectory() as folder:
        for name, script in files.items():
            Path(folder, name).write_text(f"#!/bin/sh\n{script}\n")
            Path(folder, name).chmod(0o755 if script else 0o644)
        Path(folder, "TRACE").write_bytes(TRUTH.read_bytes())
        return [f"`{line}` {run(*line.split(), status=None, cwd=folder).returncode}" for line in commands]


def figures(path):
    """What a recording says of each thread, to the nanosecond."""
    states = ("wall_ns", "running_ns", *harness.RUNNABLE_PARTS, *harness.BLOCKED_PARTS, "unknown_ns")
    keys = ("pid", "tid", "comm", *states, "blocked_ns", "slices", "voluntary", "migrations")
    result = harness.report("stat", "-i", path)
    yield from (f"{key} = {result[key]}" for key in ("source", "window_ns", "lost_events"))
    yield from (json.dumps([row[key] for key in keys]) for row in result["threads"])


def stack_frames(path):
    return {frame for row in harness.report("stacks", "-i", path)["stacks"] for frame in row["user"]}


# Each probe is a function and its arguments. Those of `columns` give their facts in order.
FILE_PROBES = {
    "options": (options,),
    "exit statuses": (exit_statuses, FILE_EXITS),
    **{f"json: {form}": (file_keys, form) for form in FILE_FORMS},
    "json: watch --save": (saved_keys,),
    **{f"csv: {form}": (columns, form, "-i", TRUTH) for form in FILE_FORMS},
    **{f"recording: {path.name}": (figures, path) for path in RECORDINGS},
    "recording: frames of stacks.swy": (stack_frames, STACKS),
}
LIVE_PROBES = {
    "live exit statuses": (exit_statuses, LIVE_EXITS),
    "live json: doctor": (doctor_keys,),
    "live csv: doctor": (columns, "doctor"),
    **{f"live json: {form}": (live_keys, form) for form in LIVE_FORMS},
    **{f"live csv: {form}": (columns, form, *NAP) for form in LIVE_FORMS},
    **{f"live metrics: {form}": (metrics, form) for form in METRICS_FORMS},
}


def probe(name):
    function, *args = {**FILE_PROBES, **LIVE_PROBES}[name]
    return function(*args) if function is columns else sorted(set(function(*args)))


def promises(live):
    """Each probe's name, with the facts that a release showed."""
    for path in sorted(RELEASED.glob("*.json")):
        for name, facts in json.loads(path.read_text()).items():
            if name.startswith("live ") == live:
                yield path.stem, name, facts


def check(name, promised):
    """Anything may be added. Nothing may go, and CSV columns keep their order."""
    found = probe(name)
    gone = [fact for fact in promised if fact not in found]
    assert promised and not gone, f"{name} has lost:\n" + "\n".join(gone)
    if "csv: " in name:
        assert [column for column in found if column in promised] == promised, found


if __name__ == "__main__":
    harness.SCHEDWHY = os.path.abspath(sys.argv[1])
    found = {name: probe(name) for name in (*FILE_PROBES, *LIVE_PROBES)}
    # A key that is listed with its type need not be listed without.
    for facts in found.values():
        typed = {fact.partition(": ")[0] for fact in facts if ": " in fact}
        facts[:] = [fact for fact in facts if fact not in typed]
    print(json.dumps(found, indent=0))
