"""An application's own events in other tools' traces, as `requests` shows them.

The real traces are of one program, which handles ten requests. The eighth sleeps for 40 ms.
"""

import tarfile

import pytest

from harness import DATA, MS, stat
from requesting import counts, kind, requests
from tracefiles import NAMES, START, STORY, Switch, need, notes, text
from tracewriters import ctf

FILES = DATA / "imports"
MARKED = {"request": 10, "inner part": 10}


def check(result, expected):
    assert counts(result) == expected
    for name in expected:
        assert 40 * MS < kind(result, name)["max_ns"] < 43 * MS
    assert result["slowest"][0]["comm"] == "load" and result["slowest"][0]["blocked_ns"] > 39 * MS


@pytest.mark.parametrize(
    "name, expected",
    [
        ("trace-markers.dat.xz", MARKED),
        ("compact.pftrace", MARKED),
        ("trace-probes.dat.xz", {"handle": 10}),
        ("perf-probes.data.xz", {"handle": 10}),
    ],
)
def test_binary_traces(name, expected):
    if ".dat." in name:
        need("tracedat")
    check(requests("-i", FILES / name), expected)


@pytest.mark.parametrize("option", ["default", "sym-addr", "sym-offset", "graph-abstime"])
def test_tracefs(option):
    with tarfile.open(FILES / "tracefs-options.tar.xz") as archive:
        trace = archive.extractfile(option).read()
    result = requests("-i", "-", input=trace)
    check(result, MARKED)
    assert "1 asynchronous span and 10 counter values" in notes(result)
    assert "asynchronous" not in notes(stat("-i", "-", input=trace))


def between(first, second, prefix="ftrace"):
    """STORY, with two events of alpha's at 2 and 7 ms."""
    columns = "alpha 11 [000]" if prefix == "perf" else "alpha-11 [000] ....."
    events = f"{columns} 100.002000: {first}\n{columns} 100.007000: {second}\n"
    return text(STORY[:2], prefix) + events + text(STORY[2:], prefix)


@pytest.mark.parametrize(
    "first, second, prefix",
    [
        ("tracing_mark_write: B|11|work", "tracing_mark_write: E|11|work", "ftrace"),
        ("0: B|11|work", "0: E", "ftrace"),
        ("print: tracing_mark_write: B|11|work", "print: 0xffff0010s: E|11", "ftrace"),
        ("print: ip=tracing_mark_write buf=B|11|work", "print: ip=0 buf=E", "ftrace"),
        ("ftrace:print: ffffffff81000000: B|11|work", "ftrace:print: ffffffff8: E", "perf"),
        ("work: (0x401000)", "work__return: (0x401200 <- 0x401000)", "ftrace"),
        ("work: (work+0x0/0x20)", "work__return: (main+0x8/0x40 <- work)", "ftrace"),
        ("work: __probe_ip=401000", "work__return: __probe_func=401000", "ftrace"),
        ("probe_app:work: (401000)", "probe_app:work__return: (401000 <- 401200)", "perf"),
    ],
)
def test_each_spelling_of_a_span(first, second, prefix):
    result = requests("-i", "-", input=between(first, second, prefix))
    assert counts(result) == {"work": 1} and kind(result, "work")["max_ns"] == 5 * MS


def test_instants_can_be_paired():
    trace = between("sdt_db:query__start: (401000)", "sdt_db:query__done: (401200)", "perf")
    result = requests("-i", "-", "--span", "usdt:db:query__start,query__done", input=trace)
    assert [span["duration_ns"] for span in result["slowest"]] == [5 * MS]


def test_lttngs_user_space_events_join_its_kernel_trace(tmp_path):
    """The user-space trace is real. The kernel's is made to fit, and ends after four requests."""
    need("ctf")
    with tarfile.open(FILES / "lttng-ust.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    first_ms, tid = (4272_950_000_000 - START) / MS, 16879
    switches = [Switch(first_ms, 0, 0, 0, tid), Switch(first_ms + 60, 0, tid, 1, 0)]
    ctf(tmp_path / "kernel", switches, {**NAMES, tid: "app"})
    metadata = next((tmp_path / "ust").rglob("metadata"))
    # --span pairs two events of one provider, so give the second the first one's.
    old = b'"lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_INFO"'
    new = b'"lttng_ust_tracef:done"'.ljust(len(old))
    metadata.write_bytes(metadata.read_bytes().replace(old, new))
    result = requests("-i", tmp_path, "--span", "usdt:lttng_ust_tracef:event,done", "--worst", 9)
    lengths = [16_061_848, 12_990_535, 10_259_400, 10_138_329]
    assert [span["duration_ns"] for span in result["slowest"]] == lengths
    assert {span["tid"] for span in result["slowest"]} == {tid}
    assert stat("-i", tmp_path)["window_ns"] == 60 * MS
