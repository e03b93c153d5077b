"""timehist, migrations, cpus and latency, on traces whose every figure is known."""

import csv
import math
import os
import random
import statistics

import pytest

import swy
from harness import MS, US, lines, named, report, run


@pytest.fixture
def story(tmp_path):
    return swy.story(sees=swy.SEES_SCHEDULER | swy.SEES_STACKS).save(tmp_path)


def pick(rows, *keys):
    """The values under these keys, with times in microseconds."""

    def value(row, key):
        return row[key] / US if key.endswith("_ns") and row[key] is not None else row[key]

    return [tuple(value(row, key) for key in keys) for row in rows]


def test_timehist_has_a_row_per_slice(story):
    rows = lines("timehist", "-i", story)
    assert pick(rows, "time_ns", "cpu", "comm", "wait_ns", "delay_ns", "run_ns", "state") == [
        (1500, 0, "hog", None, None, 1500, "preempted"),
        (2500, 0, "app", 1500, 500, 1000, "preempted"),
        (6500, 1, "app", 2000, 2000, 2000, "iowait"),
        (8200, 1, "app", 1100, 100, 600, "sleep"),
        (9000, 0, "hog", 1000, 1000, 6500, "dead"),
    ]
    assert pick(rows[1:4], "sleep_ns", "iowait_ns", "preempted_ns", "next_comm", "reason") == [
        (1000, 0, 0, "hog", None),
        (0, 0, 2000, "idle", "disk"),
        (0, 1000, 0, "idle", None),
    ]


def test_timehist_text(story):
    assert run("timehist", "-i", story, "-t", 10, "-wMVg").stdout.splitlines() == [
        "      TIME CPU 01     TID NAME               WAIT   SLEEP    IO/D PREEMPT   DELAY     RUN STATE",
        "  0.001000   0 w       10 app             woken by hog 20",
        "  0.002500   0 s       10 app             1.50 ms 1.00 ms                  500 us 1.00 ms preempted",
        "  0.003500   1  m      10 app             moved from CPU 0 to 1 by idle (balance)",
        "  0.006500   1  i      10 app             2.00 ms                 2.00 ms 2.00 ms 2.00 ms iowait",
        "            io_schedule_[k] <- read <- main",
        "  0.007500   1  w      10 app             woken by a timer",
        "  0.008200   1  i      10 app             1.10 ms         1.00 ms          100 us  600 us sleep",
    ]


@pytest.mark.parametrize(
    "options, times",
    [
        (("-C", 1), [6500, 8200]),
        (("--from", "2ms", "--to", "7ms"), [2500, 6500]),
        (("--min-delay", "1ms"), [6500, 9000]),
        (("--min-delay", "500us", "-wM", "-n", "app"), [1000, 2500, 3500, 6500]),
        (("-t", 20, "--clock", "monotonic"), [swy.START / US + 1500, swy.START / US + 9000]),
    ],
)
def test_timehist_filters(story, options, times):
    assert [row["time_ns"] / US for row in lines("timehist", "-i", story, *options)] == times


def test_the_time_of_day_needs_a_trace_that_has_it(story, tmp_path):
    assert "time of day" in run("timehist", "-i", story, "--clock", "wall", status=1).stderr
    dated = swy.story(fields={9: swy.varints(3600 * 10**9)}).save(tmp_path)
    done = run("timehist", "-i", dated, "--clock", "wall", env={**os.environ, "TZ": "UTC"})
    assert done.stdout.splitlines()[1].startswith("01:01:40.001500")


def test_timehist_summary(story):
    app = lines("timehist", "-i", story, "-s")[1]
    keys = ("comm", "slices", "min_run_ns", "mean_run_ns", "max_run_ns", "migrations")
    assert pick([app], *keys) == [("app", 3, 600, 1200, 2000, 1)]
    assert app["stddev_run_ns"] == round(statistics.stdev([1000 * US, 2000 * US, 600 * US]))
    assert lines("timehist", "-i", story, "-S")[-1] == app


def test_csv_holds_every_kind_of_row(story):
    rows = list(csv.DictReader(run("timehist", "-i", story, "-wMg", "--csv").stdout.splitlines()))
    assert {row["event"] for row in rows} == {"switch", "wakeup", "migration"}
    assert all(None not in row and None not in row.values() for row in rows)
    assert (rows[0]["waker_comm"], rows[0]["run_ns"], rows[3]["to_cpu"]) == ("hog", "", "1")
    assert rows[4]["stack"] == "schedule_[k];io_schedule_[k];read;main"


def test_without_wakeups_no_delay_is_made_up(tmp_path):
    trace = swy.Trace(sees=swy.SEES_SCHEDULER & ~(swy.SEES_WAKEUPS | swy.SEES_BLOCK_KINDS))
    trace.thread(10, "app", swy.BLOCKED, 0)
    trace.switch(100, 0, 0, swy.PREEMPTED, 10)
    trace.switch(200, 0, 10, swy.BLOCKED, 0)
    path = trace.save(tmp_path)
    rows = lines("timehist", "-i", path)
    assert pick(rows, "blocked_ns", "delay_ns", "sleep_ns") == [(100, None, None)]
    assert pick([report("latency", "-i", path)["all"]], "count", "p50_ns") == [(0, None)]


@pytest.mark.parametrize(
    "view", [("timehist", "-wMNS"), ("migrations",), ("cpus",), ("latency", "-H")]
)
def test_a_hostile_name_stays_text(tmp_path, view):
    trace = swy.story()
    trace.name(10000, 10, "\x1b[2J\xff\n")
    trace.wake(10001, 0, 10, 1, by=10)
    trace.move(10002, 0, 10, 1, 0, by=10)
    text = run(*view, "-i", trace.save(tmp_path)).stdout
    assert r"\x1b[2J\xff\x0a" in text and "\x1b" not in text


def test_a_move_and_its_resumption(story):
    keys = ("time_ns", "tid", "from_cpu", "to_cpu", "state", "cause", "by_comm")
    for options, time in (((), 3500), (("--resumed",), 4500)):
        rows = lines("migrations", "-i", story, *options)
        assert pick(rows, *keys) == [(time, 10, 0, 1, "preempted", "balance", "idle")]


def tour(cpus, stops):
    trace = swy.Trace(cpus=cpus)
    trace.thread(10, "app", swy.PREEMPTED, stops[0])
    for us, (source, target) in enumerate(zip(stops, stops[1:])):
        trace.move(us, source, 10, source, target)
    return trace


def test_distances(tmp_path):
    cpus = [(0, 0, 0), (0, 0, 0), (2, 0, 0), (3, 3, 0), (4, 4, 1), (-1, -1, -1)]
    path = tour(cpus, range(6)).save(tmp_path)
    distances = [row["distance"] for row in lines("migrations", "-i", path)]
    assert distances == ["SMT sibling", "shared cache", "other cache", "other node", "unknown"]
    assert not lines("migrations", "-i", path, "--resumed")


@pytest.mark.parametrize(
    "cpus, noun",
    [
        ([(cpu, cpu // 32 * 32, cpu // 128) for cpu in range(256)], "cache"),
        ([(cpu, cpu // 4 * 4, cpu // 64) for cpu in range(256)], "node"),
        ([(cpu, 0, 0) for cpu in range(256)], "CPUs"),
    ],
)
def test_the_matrix_stays_readable_at_256_cpus(tmp_path, cpus, noun):
    stops = [(step * step * 7 + step * 6) // 2 % 256 for step in range(5000)]
    moves = sum(a != b for a, b in zip(stops, stops[1:]))
    text = run("migrations", "-s", "-i", tour(cpus, stops).save(tmp_path)).stdout
    matrix = text.split(f"to the {noun} above:\n")[1].split("\n\n")[0].splitlines()
    assert len(matrix) <= 17 and max(map(len, text.splitlines())) <= 100
    assert sum(int(n) for row in matrix[1:] for n in row.split()[1:] if n != ".") == moves
    assert "Busiest routes" in text


def test_cpus(story):
    first, second = cpus = report("cpus", "-i", story)["cpus"]
    assert pick(cpus, "busy_ns", "idle_ns", "unknown_ns", "switches", "hardirq_ns") == [
        (9000, 1000, 0, 3, None),
        (2600, 7400, 0, 4, None),
    ]
    # The wait from 2.5 to 4.5 ms is shared between the two queues.
    assert pick(cpus, "mean_waiting", "mean_queue") == [(0.25, 1.15), (0.11, 0.37)]
    assert pick(first["occupants"], "comm", "time_ns") == [("hog", 8000), ("app", 1000)]
    assert pick(second["idle_after"], "comm", "time_ns", "count") == [("app", 2900, 2)]


def test_with_a_filter_the_rest_is_never_idle(story):
    cpus = report("cpus", "-i", story, "-t", 10)["cpus"]
    assert pick(cpus, "busy_ns", "idle_ns", "untraced_ns", "idle_after") == [
        (1000, None, 9000, None),
        (2600, None, 7400, None),
    ]
    text = run("cpus", "-i", story, "-t", 10).stdout
    assert "NOT TRACED" in text and "IDLE" not in text


def test_a_nested_interrupt_counts_once(tmp_path):
    trace = swy.Trace(sees=swy.SEES_SCHEDULER | swy.SEES_IRQS)
    trace.text(0, 2, 24, "eth0")
    trace.irq(5, 1, 24, leaves=True)
    trace.irq(100, 1, 3, soft=True)
    trace.irq(120, 1, 24)
    trace.irq(130, 1, 24, leaves=True)
    trace.irq(200, 1, 3, soft=True, leaves=True)
    (cpu,) = report("cpus", "-i", trace.save(tmp_path), "--irq", "-C", 1)["cpus"]
    assert pick([cpu], "hardirq_ns", "softirq_ns") == [(10, 90)]
    assert pick(cpu["interrupts"], "name", "count") == [("NET_RX", 1), ("eth0", 1)]


@pytest.mark.parametrize(
    "measure, lengths",
    [("wait", [2000, 500, 100]), ("slice", [2000, 1000, 600]), ("blocked", [1800, 1000, 1000])],
)
def test_latency_measures(story, measure, lengths):
    result = report("latency", "-i", story, "-n", "app", "--of", measure)
    assert [row["length_ns"] / US for row in result["worst"]] == lengths
    assert named(result, "app")["total_ns"] == sum(lengths) * US


def test_percentiles_are_within_5_percent(tmp_path):
    chance, trace, now, waits = random.Random(3), swy.Trace(), 0, []
    for tid in (10, 11):
        trace.thread(tid, "app", swy.SLEEP, 0, pid=10)
    for turn in range(4000):
        wait, tid = int(chance.lognormvariate(4, 2)), 10 + turn % 2
        waits.append((wait, now + 5))
        trace.wake(now + 5, 0, tid, 0)
        trace.switch(now + 5 + wait, 0, 0, swy.PREEMPTED, tid)
        trace.switch(now := now + 10 + wait, 0, tid, swy.SLEEP, 0)
    result = report("latency", "-i", trace.save(tmp_path), "--by", "name", "--worst", 7)
    (group,) = result["groups"]
    waits.sort()
    assert group["count"] == sum(bar["count"] for bar in group["histogram"]) == len(waits)
    for key, per_mille in (("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999), ("max", 1000)):
        exact = waits[math.ceil(len(waits) * per_mille / 1000) - 1][0] * US
        assert group[f"{key}_ns"] == pytest.approx(exact, rel=0.05)
    assert pick(result["worst"], "length_ns", "time_ns") == waits[:-8:-1]


def test_a_throttled_wait_is_one_wait_and_a_starved_thread_shows(tmp_path):
    trace = swy.Trace()
    trace.thread(10, "limited", swy.SLEEP, 0)
    trace.thread(11, "starved", swy.SLEEP, 1)
    trace.wake(1000, 0, 10, 0)
    trace.wake(2000, 1, 11, 1)
    trace.switch(5000, 0, 0, swy.PREEMPTED, 10, throttled_us=3000)
    trace.clock(9000)
    result = report("latency", "-i", trace.save(tmp_path))
    assert result["all"]["count"] == 2 and result["all"]["max_ns"] == 7 * MS
    assert pick(result["worst"], "comm", "length_ns", "state", "partial") == [
        ("starved", 7000, "wakeup", True),
        ("limited", 4000, "throttled", False),
    ]
