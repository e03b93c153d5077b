"""--fail-if on a known trace, in which `app` waits 0.5, 2 and 0.1 ms for a CPU within 10 ms."""

import pytest

from harness import MS, run
from swy import NONE, SEES_SCHEDULER, SEES_WAKEUPS, SLEEP, START, story

LOST = 9


def judged(trace, folder, view, *args, status):
    return run(view, "-i", trace.save(folder), *args, status=status).stderr


@pytest.mark.parametrize(
    "view, rule, status",
    [
        ("stat", "runnable_ns > 2.5ms", 3),
        ("stat", "runnable_ns > 2.6ms", 0),
        ("stat", " runnable_ns>=2.6 ms\r\n", 3),
        ("stat", "runnable_ns > 25%", 3),
        ("stat", "runnable_ns > 26%", 0),
        ("stat", "running_ns < 1ms", 0),
        ("stat", "migrations == 1", 3),
        ("stat", "migrations != 1", 0),
        ("stat", "throttled_ns > 0", 0),
        ("latency", "max_ns > 1ms", 3),
        ("latency", "max_ns > 2ms", 0),
        ("latency", "count <= 3", 3),
    ],
)
def test_rule(tmp_path, view, rule, status):
    errors = judged(story(), tmp_path, view, "-n", "app", "--fail-if", rule, status=status)
    assert ("over budget: app 10 meets" in errors) == bool(status)


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"], ["--top", 1], ["-I", "5ms"]])
def test_every_format_names_the_row_and_the_figure(tmp_path, form):
    rules = ["--fail-if", "wall_ns > 1s", "--fail-if", "iowait_ns > 0.5ms"]
    errors = judged(story(), tmp_path, "stat", *rules, *form, status=3)
    assert errors == "schedwhy: over budget: app 10 meets 'iowait_ns > 0.5ms' with 1.00 ms\n"


def test_groups_are_rows(tmp_path):
    rule = ["--by", "cgroup", "--fail-if", "threads > 1"]
    assert "with 2" in judged(story(), tmp_path, "stat", *rule, status=3)


def test_a_thread_that_never_waited_passes_but_cannot_pass_alone(tmp_path):
    trace = story()
    trace.name(10000, 30, "asleep")
    trace.event(4, 10000, 1, 30, NONE, SLEEP)
    trace.clock(11000)
    rule = ["--fail-if", "p99_ns > 1s"]
    judged(trace, tmp_path, "latency", *rule, status=0)
    assert "check the selection" in judged(trace, tmp_path, "latency", *rule, "-t", 30, status=1)


@pytest.mark.parametrize("view, key", [("stat", "runnable_ns"), ("latency", "p99_ns")])
def test_it_fails_closed(tmp_path, view, key):
    rule = ["--fail-if", f"{key} > 1s"]
    judged(story(), tmp_path, view, *rule, status=0)
    assert "selection" in judged(story(), tmp_path, view, *rule, "-n", "ap", status=1)
    blind = story(sees=SEES_SCHEDULER & ~SEES_WAKEUPS)
    assert "wakeup" in judged(blind, tmp_path, view, *rule, status=1)
    lossy = story()
    lossy.event(LOST, 10000, 0, NONE, START + 9 * MS, START + 10 * MS, 5)
    assert "events were lost" in judged(lossy, tmp_path, view, *rule, status=1)


def test_a_recording_that_was_cut_short_is_an_error(tmp_path):
    done = run("-i", "-", "--fail-if", "wall_ns > 1s", input=story().bytes()[:-8], status=1)
    assert b"cut short" in done.stderr


def test_a_null_figure_is_an_error(tmp_path):
    errors = judged(story(), tmp_path, "stat", "--fail-if", "kernel_cpu_ns > 1s", status=1)
    assert "cannot tell kernel_cpu_ns" in errors


@pytest.mark.parametrize(
    "rule, advice",
    [
        ("p99_ns > 1ms", "runnable_ns"),
        ("comm > 1", "no figure comm"),
        ("runnable_ns", "KEY OP VALUE"),
        ("> 5", "KEY OP VALUE"),
        ("runnable_ns > ", "no time, count or percentage"),
        ("runnable_ns > nan", "no time, count or percentage"),
        ("runnable_ns >> 1s", "no time, count or percentage"),
        ("runnable_ns > 5000", "5000ns"),
        ("runnable_ns > 5 parsecs", "parsecs"),
        ("slices > 5ms", "plain number"),
        ("max_delay_ns > 5%", "give a time"),
    ],
)
def test_a_bad_rule_is_a_usage_error(tmp_path, rule, advice):
    assert advice in judged(story(), tmp_path, "stat", "--fail-if", rule, status=2)
