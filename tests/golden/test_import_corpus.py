"""Real traces from many kernels, against the kernel's counters and other projects' figures."""

import pytest

from harness import MS, US, lines, named, run, stat, truth_counters

SAME_RUN = """perf-script.txt perf-script-ns.txt trace.dat trace-v6.dat.zst trace-cmd-report.txt
ftrace.txt ftrace-tgid.txt ctf""".split()


def by_tid(result):
    return {row["tid"]: row for row in result["threads"]}


@pytest.mark.parametrize("name", SAME_RUN)
def test_same_run(corpus, name):
    folder = corpus / "guest" / "same-run"
    reference, rows = by_tid(stat("-i", folder / "perf.data")), by_tid(stat("-i", folder / name))
    for tid in range(213, 222):
        assert all(rows[tid][key] == reference[tid][key] for key in ("slices", "migrations"))
        assert abs(rows[tid]["running_ns"] - reference[tid]["running_ns"]) < 2 * MS


@pytest.mark.parametrize(
    "name",
    """perf-zstd.data perf-callchains.data perf-callchains.script.txt.zst perf-pipe.data
    perf-switch-events.data perf-switch-events.script.txt perf-filtered.data lttng-filtered
    perf-per-task.data perf-lost.data perf-lost.script.txt.zst ftrace-lost.txt
    ftrace-overwritten.txt""".split(),
)
def test_variants_agree_with_the_kernel(corpus, name):
    folder = corpus / "guest" / "variants"
    rows = by_tid(stat("-i", folder / name))
    counters = truth_counters(folder / f"{name.split('.')[0]}.kernel-counters.jsonl")
    whole = not any(word in name for word in ("lost", "overwritten", "filtered", "per-task"))
    assert sum(kernel["tid"] in rows for kernel in counters) >= (9 if whole else 2)
    for kernel in (kernel for kernel in counters if kernel["tid"] in rows):
        row = rows[kernel["tid"]]
        # Emulation is slow, and the counters are read a few slices before the thread ends.
        assert row["running_ns"] < kernel["cpu_ns"] + 40 * MS
        assert row["slices"] <= kernel["slices"] + (5 if whole else 15)
        if whole or "filtered" in name:
            assert row["running_ns"] + row["unknown_ns"] > kernel["cpu_ns"] - 20 * MS
            assert row["slices"] >= kernel["slices"] - 1
        if whole and row["migrations"] is not None:
            assert row["migrations"] == kernel["migrations"]


@pytest.mark.parametrize(
    "name, lost",
    [
        ("perf-lost.data", 229),
        ("perf-lost.script.txt.zst", 229),
        ("ftrace-lost.txt", 96392),
        ("ftrace-overwritten.txt", 36140 - 2958),
    ],
)
def test_losses(corpus, name, lost):
    assert stat("-i", corpus / "guest" / "variants" / name)["lost_events"] == lost


def test_every_public_trace_reads_cleanly(corpus):
    for entry in (corpus / "public" / "MANIFEST.tsv").read_text().splitlines()[1:]:
        name, *_, switches, _ = entry.split("\t")
        result = stat("-i", corpus / "public" / name)
        notes = " ".join(result["notes"])
        assert not any(word in notes for word in ("Could not", "damaged", "filtered")), name
        # At least every other switch is away from a thread, and not from the idle task.
        slices = sum(row["slices"] for row in result["threads"])
        assert int(switches) / 2 - 12 <= slices, name


def test_schedviz(corpus):
    path = corpus / "public" / "derived" / "schedviz-as-v6.dat"
    result = stat("-i", path)
    row = by_tid(result)[3]
    assert result["window_ns"] == 2_009_150_555
    assert (row["running_ns"], row["runnable_ns"], row["slices"]) == (5_680_247, 2_469_295, 271)
    # Its state before its first wakeup is not in the trace.
    assert row["sleep_ns"] + row["unknown_ns"] == 2_001_001_013
    assert by_tid(result)[17287]["wakeup_ns"] == 1_924_032
    first = by_tid(stat("-i", path, "--to", "65705ns"))[17254]
    assert (first["running_ns"], first["preempted_ns"]) == (21_845, 43_860)


def test_bart(corpus):
    path = corpus / "public" / "trace-dat" / "arm64-bart-ls.dat"
    assert named(stat("-i", path), "ls")["running_ns"] == 3_473_720
    slices = [row for row in lines("timehist", "-i", path, "-t", 4734) if row["event"] == "switch"]
    assert slices[-1]["cpu"] == 5
    zero = lines("timehist", "-i", path)[0]["time_ns"]
    for start, end, expected in (3400, 3525, 125), (3000, 3200, 166), (2700, 3600, 817):
        window = "--from", f"{zero + start * US}ns", "--to", f"{zero + end * US}ns"
        assert abs(named(stat("-i", path, *window), "ls")["running_ns"] - expected * US) < 2 * US


def test_lisa(corpus):
    result = stat("-i", corpus / "public" / "trace-cmd-report" / "arm64-lisa-raw.txt")
    assert result["window_ns"] == 6_676_497_000
    assert by_tid(result)[1383]["comm"] == "jbd2/sda2-8"


def test_a_pid_namespace(corpus):
    for name in "perf-data/wsl2-6.3-pipe.data", "derived/wsl2-6.3-perf-script.txt":
        rows = by_tid(stat("-i", corpus / "public" / name))
        assert rows[2388]["comm"] == "perf" and 2006 not in rows


def test_shifted_states(corpus):
    result = stat("-i", corpus / "public" / "ftrace-text" / "x86-headerless-shifted-states.txt")
    assert all(row["stopped_ns"] == 0 for row in result["threads"])
    assert any(row["uninterruptible_ns"] for row in result["threads"] if "jbd2" in row["comm"])


def test_ctf(corpus):
    result = stat("-i", corpus / "public" / "ctf" / "arm32-3.10-aligned")
    assert result["window_ns"] == 1412670967_217750839 - 1412670961_211260539
    assert by_tid(result)[338]["comm"] == "weston"
    result = stat("-i", corpus / "public" / "ctf" / "4.15-rotated-files")
    assert by_tid(result)[6740]["wall_ns"] < result["window_ns"]  # raw state 128 is death


def test_systrace(corpus):
    row = by_tid(stat("-i", corpus / "public" / "systrace" / "8cpu-surfaceflinger.html"))[7591]
    assert (row["comm"], row["pid"]) == ("RenderThread", 7459)


def test_reports_are_refused_by_name(corpus):
    for name, instead in ("babeltrace.txt", "folder"), ("perf-timehist.txt", "perf.data"):
        assert instead in run("-i", corpus / "guest" / "same-run" / name, status=1).stderr
