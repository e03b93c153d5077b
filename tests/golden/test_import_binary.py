"""perf.data, trace.dat and CTF; and one run that four tools recorded at once."""

import lzma
import random
import shutil
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import DATA, MS, SCHEDWHY, named, run, stat, truth_counters
from tracefiles import STORY, STORY_MS, Lost, PerfData, Switch, milliseconds, need, notes
from tracewriters import ctf, trace_dat

FILES = DATA / "imports"


def unpacked(name):
    data = (FILES / name).read_bytes()
    return lzma.decompress(data) if name.endswith(".xz") else data


@pytest.fixture
def lttng(tmp_path):
    need("ctf")
    with tarfile.open(FILES / "lttng.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = tmp_path / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    return tmp_path / "ctf"


@pytest.mark.parametrize("compressed", [None, 81, 83])
@pytest.mark.parametrize("mode", ["file", "pipe"])
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"order": ">"},
        {"order": ">", "long": "i", "attr_size": 64},
        {"attr_size": 200, "padding": 2},
    ],
    ids=str,
)
def test_every_shape_of_perf_data_tells_the_same_story(shape, mode, compressed):
    result = stat("-i", "-", input=getattr(PerfData(**shape), mode)(STORY, compressed))
    assert milliseconds(result) == STORY_MS
    assert [named(result, "alpha")[key] for key in ("pid", "migrations")] == [11, 1]


def test_the_kernel_release_decides_between_encodings():
    events = [Switch(0, 0, 0, 0, 11), Switch(1, 0, 11, 64, 0), Switch(2, 0, 0, 0, 12)]
    for release, wall_ms in ("4.9.0", 1), ("5.4.0", 2):  # dead, then parked
        result = stat("-i", "-", input=PerfData(release=release).file(events))
        assert named(result, "alpha")["wall_ns"] == wall_ms * MS


def test_lost_records_and_their_totals_count_once():
    perf = PerfData()
    data = perf.pipe(STORY[:7] + [Lost(71, 0, 5)] + STORY[8:]) + perf.record(13, perf.pack("Q", 5))
    result = stat("-i", "-", input=data)
    assert result["lost_events"] == 5 and named(result, "beta")["uninterruptible_ns"] == 0


def test_call_chains_without_symbols_are_named_unknowns():
    chain = (2**64 - 128, 0xFFFFFFFF81000000, 2**64 - 512, 0x401000)
    data = PerfData(chain=chain).file(STORY)
    assert milliseconds(stat("-i", "-", input=data)) == STORY_MS
    assert b"[unknown]" in run("stacks", "-i", "-", input=data).stdout


def test_a_cut_perf_data_says_where():
    done = run("-i", "-", input=PerfData().file(STORY)[:900], status=1)
    assert b"cut short at byte 900" in done.stderr and b"formats" in done.stderr
    data = PerfData().pipe(STORY)[:-30]
    result = stat("-i", "-", input=data)
    assert f"cut short at byte {len(data)}" in notes(result)
    # The cut took its last switch, on a CPU whose events come second.
    assert [named(result, "alpha")[key] for key in ("running_ns", "unknown_ns")] == [
        10 * MS,
        65 * MS,
    ]


def check_same_run(path):
    reference = {row["tid"]: row for row in stat("-i", FILES / "perf.data.xz")["threads"]}
    rows = {row["tid"]: row for row in stat("-i", path)["threads"]}
    for kernel in truth_counters(FILES / "kernel-counters.jsonl"):
        row, other = rows[kernel["tid"]], reference[kernel["tid"]]
        assert [row[key] for key in ("comm", "migrations", "voluntary")] == [
            kernel[key] for key in ("comm", "migrations", "voluntary")
        ]
        assert row["slices"] == other["slices"] and 0 <= row["slices"] - kernel["slices"] <= 3
        assert abs(row["running_ns"] - other["running_ns"]) < 2 * MS
        assert row["unknown_ns"] == 0


@pytest.mark.parametrize(
    "name",
    [
        "ftrace.txt.xz",
        "perf-script.txt.xz",
        "trace-cmd-report.txt.xz",
        "trace-v6.dat.xz",
        "trace-v7.dat",
    ],
)
def test_one_run_gives_one_answer(name):
    if ".dat" in name:
        need("tracedat")
    check_same_run(FILES / name)


@pytest.mark.parametrize("options", ["-N", "-R", "-t", "-l", "--ts-diff"])
def test_every_report_of_trace_cmd(options, tool, tmp_path):
    command = [tool("trace-cmd"), "report", options, "-i", FILES / "trace-v7.dat"]
    (tmp_path / "report").write_bytes(subprocess.check_output(command))
    check_same_run(tmp_path / "report")


def test_lttng_from_its_folder_or_one_above(lttng):
    lttng.chmod(0o700)
    for path in lttng.rglob("*"):
        path.chmod(0o700)
    for folder in lttng / "kernel", lttng, lttng.parent:
        check_same_run(folder)
    assert named(stat("-i", lttng), "kthreadd")["pid"] == 2  # only the state dump has it
    assert "pass the folder" in run("-i", lttng / "kernel" / "metadata", status=1).stderr


def test_trace_dat_on_a_pipe_names_its_interrupts():
    need("tracedat")
    told = run("explain", "-i", "-", "-n", "disk", input=unpacked("trace-v7.dat")).stdout
    assert b"virtio2-req.1" in told


def test_conversion_keeps_every_figure(tmp_path):
    run("record", "-i", FILES / "perf.data.xz", "-o", tmp_path / "run.swy")
    packed = lzma.compress((tmp_path / "run.swy").read_bytes())
    assert stat("-i", "-", input=packed) == stat("-i", FILES / "perf.data.xz")


def test_real_pipe_mode():
    result = stat("-i", FILES / "perf-pipe.data.xz")
    assert (
        named(result, "hopper")["migrations"] == 50 and named(result, "hopper")["unknown_ns"] == 0
    )


def test_a_filtered_trace_shows_only_its_complete_threads():
    result = stat("-i", FILES / "perf-filtered.data.xz")
    assert sorted(row["comm"] for row in result["threads"]) == ["spin-a", "spin-b"]
    assert all(abs(row["running_ns"] - 303 * MS) < 5 * MS for row in result["threads"])
    assert "filtered" in notes(result)


def test_a_per_task_trace_says_how_to_record_both_sides():
    result = stat("-i", FILES / "perf-per-task.data.xz")
    spinner = named(result, "spin-a")
    assert spinner["running_ns"] < 304 * MS < spinner["running_ns"] + spinner["unknown_ns"]
    assert "--switch-events" in notes(result)


def test_switch_records_without_a_cpu():
    spinner = named(stat("-i", FILES / "perf-switch-events.data.xz"), "spin-a")
    assert abs(spinner["running_ns"] - 303 * MS) < 5 * MS < spinner["preempted_ns"]
    assert spinner["sleep_ns"] is None and spinner["migrations"] is None


def test_a_missing_converter_names_its_package(tmp_path):
    alone = shutil.copy(SCHEDWHY, tmp_path)
    path = {"PATH": str(Path(SCHEDWHY).parent / "convert")}
    done = subprocess.run([alone, "-i", FILES / "trace-v7.dat"], capture_output=True, env=path)
    assert done.returncode == 1 and b"schedwhy-converters" in done.stderr


def damaged(data, rng):
    if rng.random() < 0.3:
        return data[: rng.randrange(len(data))]
    data = bytearray(data)
    for _ in range(rng.choice([1, 10, 100])):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def check_report_or_message(path):
    done = run("-i", path, status=None, timeout=30, errors="replace")
    assert done.returncode in (0, 1), done.stderr
    assert len(done.stderr.splitlines()) == done.returncode, done.stderr


@pytest.mark.parametrize(
    "name", ["perf-pipe.data.xz", "perf-filtered.data.xz", "ftrace.txt.xz", "trace-v7.dat"]
)
def test_damaged_files_give_a_report_or_a_message(name, tmp_path):
    rng, data = random.Random(name), unpacked(name)
    for _ in range(25):
        (tmp_path / "trace").write_bytes(damaged(data, rng))
        check_report_or_message(tmp_path / "trace")


def test_damaged_ctf_gives_a_report_or_a_message(lttng):
    rng = random.Random(1)
    for path in 3 * sorted(path for path in (lttng / "kernel").iterdir() if path.is_file()):
        data = path.read_bytes()
        path.write_bytes(damaged(data, rng))
        check_report_or_message(lttng)
        path.write_bytes(data)


def test_events_that_lttng_discarded(lttng):
    stream = lttng / "kernel" / "channel0_2"
    shutil.rmtree(lttng / "kernel" / "index")
    data = stream.read_bytes()
    _, end, _, _, sequence, _, cpu = struct.unpack_from("<6QI", data, 32)
    # An empty packet follows, with a higher running total of discarded events.
    context = struct.pack("<6QI", end, end + MS, 84 * 8, 4096 * 8, sequence + 1, 7, cpu)
    stream.write_bytes(data + (data[:32] + context).ljust(4096, b"\0"))
    assert stat("-i", lttng)["lost_events"] == 7


def test_a_trace_dat_whose_clock_counts_ticks_is_refused():
    need("tracedat")
    # The name of the clock is followed by padding.
    before, after = b"\6" + bytes(7) + b"[mono]\0\0", b"\10" + bytes(7) + b"[uptime]"
    data = unpacked("trace-v6.dat.xz").replace(before, after)
    assert b"uptime, does not count nanoseconds" in run("-i", "-", input=data, status=1).stderr


SLICES = [Switch(5 * n, 0, 11 * (n % 2), n % 2, 11 * (1 - n % 2)) for n in range(40)]


@pytest.mark.parametrize(
    "option, data", [(8, b"11 11\n12 11\n"), (8, b"1\n"), (18, b"x" * 9), (99, b"")]
)
def test_a_trace_dat_with_another_tools_option(option, data):
    need("tracedat")
    result = stat("-i", "-", input=trace_dat(SLICES, option, data))
    assert named(result, "alpha")["running_ns"] == 100 * MS


@pytest.mark.parametrize("name", ["trace-v6.dat.xz", "trace-v7.dat"])
def test_a_second_trace_dat_is_reported(name):
    need("tracedat")
    data = unpacked(name)
    assert f"starts at byte {len(data)}" in notes(stat("-i", "-", input=2 * data))


def test_a_ctf_stream_whose_clock_steps_back(tmp_path):
    need("ctf")
    extra = [Switch(49.999, 0, 11, 0, 12), Switch(50.001, 0, 12, 1, 11)]
    ctf(tmp_path, SLICES[:11] + extra + SLICES[11:] + [Switch(0, 1, 0, 0, 13)])
    result = stat("-i", tmp_path)
    assert named(result, "alpha")["running_ns"] == 100 * MS - 1000
    assert result["window_ns"] == 195 * MS and "steps back in 1 place" in notes(result)


def test_a_ctf_trace_without_streams(tmp_path):
    need("ctf")
    ctf(tmp_path, [])
    assert "no context switches" in run("-i", tmp_path, status=1).stderr
