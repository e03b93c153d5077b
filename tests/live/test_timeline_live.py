"""The timeline of a running program."""

import re

import pytest

import pftrace
from harness import run, stat, workload


def test_a_command_is_drawn_on_standard_error(bpf):
    done = run("timeline", "--", "sh", "-c", "sleep 0.3; exit 3", status=3)
    assert done.stdout == ""
    assert re.search(r"(?m)^. sleep +\d+ .*\.{5}", done.stderr)
    assert re.search(r"(?m)^  CPU 0 +\S{10}", done.stderr)


@pytest.mark.timing
def test_a_cpu_is_not_untraced_while_the_command_waits_there(bpf, spawn):
    spawn("taskset", "-c", "0", "sh", "-c", "while :; do :; done")
    spin = ["timeout", "0.3", "sh", "-c", "while :; do :; done"]
    page = run("timeline", "--", "taskset", "-c", "0", "nice", "-n", "19", *spin, status=124).stderr
    row = re.search(r"(?m)^  CPU 0 +(\S+)", page)[1]
    assert row.count("~") < len(row) / 2, page


def test_polling_is_refused_because_it_has_no_switches():
    assert "switch" in run("timeline", "--backend", "proc", "--", "true", status=125).stderr


def test_perfetto_agrees_with_stat_on_a_recording(bpf, two_cpus, tool, tmp_path):
    recording, trace = tmp_path / "truth.swy", tmp_path / "truth.pftrace"
    run("record", "-o", recording, "--", workload("truth"), tmp_path / "counters", tmp_path)
    run("timeline", "-i", recording, "-o", trace)
    totals = pftrace.replay(pftrace.decode(tool("protoc"), trace))
    threads = stat("-i", recording)["threads"]
    assert len(threads) >= 10
    for row in threads:
        assert totals[row["tid"]]["running"] == row["running_ns"], row


def test_throttling_has_a_track_in_perfetto(bpf, cgroup, tool, tmp_path):
    group, trace = cgroup(), tmp_path / "quota.pftrace"
    group.limit(1000, 50000)
    spin = ["sh", "-c", "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done"]
    run("timeline", "-o", trace, "--", *group.enter(), *spin)
    packets = pftrace.decode(tool("protoc"), trace)
    tracks = {p["track_descriptor"]["uuid"] for p in packets if "track_descriptor" in p}
    begun = [p["track_event"] for p in packets if p.get("track_event", {}).get("name") == "throttled"]
    assert begun and {event["track_uuid"] for event in begun} <= tracks
