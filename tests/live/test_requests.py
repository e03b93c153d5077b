"""Spans from real programs, by every route, against the programs' own clocks."""

import csv
import platform
import subprocess

import pytest

from explaining import words
from harness import MS, ROOT, SCHEDWHY, SLACK, US, exact, lines, run, wait_until, workload
from requesting import counts, kind, requests

pytestmark = pytest.mark.usefixtures("bpf")
SERVER = workload("server")
ROUTES = {
    "marked:request": "request",
    "usdt:schedwhy:request__begin,request__end": "schedwhy:request",
    "func:handle_request": "handle_request",
    "func:handle_request,finish_request": "handle_request..finish_request",
}


def logged(path):
    """The lengths that the server measured, longest first."""
    rows = csv.DictReader(path.read_text().splitlines())
    return sorted((int(row["end_ns"]) - int(row["start_ns"]) for row in rows), reverse=True)


def check_planted(result, name, log, within_ns):
    """Of 200 requests, two waited for cache_mu."""
    with exact():
        assert kind(result, name)["count"] == 200
    slowest = [span for span in result["slowest"] if span["name"] == name][:2]
    for span, own_ns in zip(slowest, logged(log)[:2], strict=True):
        # It may be preempted between a probe and reading its clock.
        assert 0 <= span["duration_ns"] - own_ns <= within_ns * SLACK + span["preempted_ns"]
        assert span["waited_for"][0]["name"] == "cache_mu"
        assert span["waited_for"][0]["holder"]["comm"] == "refresher"
        assert span["critical_path"][0]["comm"] == "refresher"
    assert "cache_mu" in kind(result, name)["cause"] and "refresher" in kind(result, name)["cause"]


@pytest.fixture
def build(tool, tmp_path):
    """Compiles one source text, whose file's name gives the language."""

    def compile_text(name, text, *flags):
        source, program = tmp_path / name, tmp_path / name.rpartition(".")[0]
        source.write_text(text)
        compiler = tool("c++" if name.endswith(".cc") else "cc")
        strict = ["-O1", "-Wall", "-Wextra", "-Wshadow", "-Werror", f"-I{ROOT}/include"]
        subprocess.run([compiler, *strict, source, "-o", program, *flags], check=True)
        return program

    return compile_text


@pytest.mark.timing
@pytest.mark.parametrize("span", ROUTES)
def test_probes_find_the_planted_requests(tmp_path, span):
    result = requests("--span", span, "--", SERVER, 200, tmp_path / "log", "fork")
    check_planted(result, ROUTES[span], tmp_path / "log", 50 * US)


@pytest.mark.timing
def test_a_recording_serves_marks_and_a_log(tmp_path):
    path, log = tmp_path / "trace.swy", tmp_path / "log"
    run("record", "--span", "marked", "-o", path, "--", SERVER, 200, log)
    marks = requests("-i", path)
    with exact():
        assert counts(marks) == {"request": 200, "lookup": 200} and marks["nested"] == 200
        assert kind(marks, 'cache "busy" 100%')["instants"] == 2
    check_planted(marks, "request", log, 50 * US)
    check_planted(requests("-i", path, "--spans", log), "request", log, 0)
    text = words(run("requests", "-i", path, "--span", "marked:request").stdout)
    assert "of their extra time waiting for mutex cache_mu, held by refresher" in text


@pytest.mark.timing
def test_bursts_find_the_planted_requests(tmp_path):
    result = requests("-n", "worker", "--", SERVER, 200, tmp_path / "log")
    for burst, own_ns in zip(result["slowest"][:2], logged(tmp_path / "log")[:2], strict=True):
        assert burst["blocked_ns"] == pytest.approx(own_ns, abs=10 * MS * SLACK)
        assert burst["waited_for"][0]["name"] == "cache_mu"


@pytest.mark.timing
def test_watch_saves_the_moments_around_a_slow_span(tmp_path):
    options = ["--span", "marked:request", "--over", "55ms", "--save", tmp_path / "saved"]
    events = lines("watch", *options, "--", SERVER, 100, tmp_path / "log")
    (stall,) = [event for event in events if event["event"] == "stall"]
    assert (stall["span"], stall["critical_path"][0]["comm"]) == ("request", "refresher")
    (saved,) = (tmp_path / "saved").iterdir()
    slowest = requests("-i", saved)["slowest"][0]
    assert (slowest["name"], slowest["duration_ns"]) == ("request", stall["duration_ns"])


def test_a_running_program_in_a_container(tool, spawn, tmp_path):
    """Its file exists only in its own mount namespace, and its threads start later."""
    (tmp_path / "inside").mkdir()
    script = f'mount -t tmpfs none inside && cp "{SERVER}" inside && inside/server 100 log gate'
    unshare = [tool("unshare"), "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script]
    outer = spawn(*unshare, cwd=tmp_path, stdin=subprocess.PIPE)
    wait_until((tmp_path / "log").exists)
    pid = int(subprocess.check_output([tool("pgrep"), "-s", str(outer.pid), "-x", "server"]))
    offered = {row["span"] for row in lines("requests", "--list", "-p", pid)}
    assert {"marked:request", "func:handle_request", "func:pthread_create"} <= offered
    assert "--list" in run("requests", "-p", pid, "--span", "func:absent", status=1).stderr
    path = tmp_path / "trace.swy"
    recorder = spawn(SCHEDWHY, "record", "-p", pid, "--span", "marked:request", "-o", path)
    wait_until(path.exists)
    outer.communicate(b"go")
    assert recorder.wait(30 * SLACK) == 0
    assert counts(requests("-i", path)) == {"request": 100}
    assert counts(requests("-i", path, "--spans", tmp_path / "log")) == {"request": 100}


def test_other_processes_of_the_program_are_left_out(spawn, tmp_path):
    spawn(SERVER, 10**6, tmp_path / "other")
    result = requests("--span", "marked:request", "--", SERVER, 100, tmp_path / "log")
    assert counts(result) == {"request": 100}


LIBRARY = """
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
__attribute__((section(".probes"))) volatile unsigned short lib_in_semaphore, lib_out_semaphore;
void work(void) {
    if (lib_in_semaphore) STAP_PROBE(lib, in);
    if (lib_out_semaphore) STAP_PROBE(lib, out);
}
"""
LOADER = """
#include <dlfcn.h>
#include <unistd.h>
int main(int argc, char **argv) {
    void (*work)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "work");
    work();
    usleep(500000);
    for (int i = 0; i < 9; i++) work();
}
"""


@pytest.mark.timing
def test_a_library_that_is_loaded_later(build):
    library, loader = build("lib.c", LIBRARY, "-shared", "-fPIC"), build("loader.c", LOADER)
    spans = ["--span", "usdt:lib:in,out", "--span", "func:work"]
    early = requests(*spans, "--binary", library, "--", loader, library)
    with exact():
        assert counts(early) == {"lib:in..out": 10, "work": 10}
        assert not [note for note in early["notes"] if "--binary" in note]
    late = requests(*spans, "--", loader, library)
    assert kind(late, "lib:in..out")["count"] >= 9 and kind(late, "work")["count"] >= 9
    assert [note for note in late["notes"] if "--binary" in note]


THROWER = """
#include <schedwhy.h>
namespace app {
__attribute__((noinline)) int safe(int i) { __asm__(""); return i; }
inline void parse(int i) {
    SCHEDWHY_SCOPE("parse");
    SCHEDWHY_SCOPE("inner");
    if (safe(i) % 2) throw i;
}
}
int main(int argc, char **) {
    for (int i = 0; i < 10 * argc; i++)
        try { app::parse(i); } catch (int) { }
}
"""


def test_exceptions_end_a_scope_and_forbid_a_return_probe(build):
    program = build("thrower.cc", THROWER, "-pedantic")
    refused = run("requests", "--span", "func:app::safe", "--", program, status=125).stderr
    assert "exceptions" in refused and "nothrow:app::safe" in refused
    result = requests("--span", "marked:parse", "--span", "nothrow:app::safe", "--", program)
    assert counts(result) == {"parse": 10, "app::safe": 10}
    disabled = build("quiet.cc", THROWER, "-DSCHEDWHY_DISABLE")
    assert "marked:" in run("requests", "--list", "--", program).stdout
    assert "marked:" not in run("requests", "--list", "--", disabled).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 instructions")
def test_a_padded_entry_is_probed_and_a_locked_one_refused(build):
    program = build(
        "entries.c",
        r"""
        __asm__(".text; .type padded, @function; padded: .byte 0x2e, 0x2e; incl (%rdi); ret\n"
                ".type locked, @function; locked: lock incl (%rdi); ret");
        void padded(int *);
        int main(void) { int n = 0; padded(&n); padded(&n); return n - 2; }
        """,
    )
    assert counts(requests("--span", "func:padded", "--", program)) == {"padded": 2}
    refused = run("requests", "--span", "func:locked", "--", program, status=125).stderr
    assert "cannot probe the instruction" in refused


def test_go_gets_no_return_probe(tool, tmp_path):
    source = tmp_path / "main.go"
    source.write_text("package main\nfunc main() {}\n")
    subprocess.run([tool("go"), "build", source], cwd=tmp_path, check=True)
    for span in ("func:main.main", "nothrow:main.main"):
        refused = run("requests", "--span", span, "--", tmp_path / "main", status=125)
        assert "Go moves" in refused.stderr


def test_the_header_assembles_for_arm64(tool, tmp_path):
    source, target = tmp_path / "marks.c", tmp_path / "marks.o"
    source.write_text('#include "schedwhy.h"\nvoid f(void) { SCHEDWHY_INSTANT("tick"); }\n')
    flags = ["--target=aarch64-linux-gnu", "-Werror", f"-I{ROOT}/include", "-c"]
    subprocess.run([tool("clang"), *flags, source, "-o", target], check=True)
    assert b"Name: tick__instant" in subprocess.check_output([tool("readelf"), "-n", target])


FLOOD = """
#include <schedwhy.h>
#include <signal.h>
#include <unistd.h>
static void spans(int count) {
    while (count--) { SCHEDWHY_BEGIN("s"); SCHEDWHY_END("s"); }
}
int main(void) {
    kill(getppid(), SIGSTOP);
    spans(3000);
    kill(getppid(), SIGCONT);
    usleep(300000);
    spans(10);
}
"""


def test_every_dropped_marker_is_counted(build):
    """The program stops its tracer, and then fills the buffer."""
    result = requests("--span", "marked", "--buffer", "64K", "--", build("flood.c", FLOOD))
    (note,) = [note for note in result["notes"] if "markers" in note]
    row, lost = kind(result, "s"), int(note.split()[1].replace(",", ""))
    assert 2 * row["count"] + row["unfinished"] + row["unmatched"] + lost == 2 * 3010


def test_nothing_is_probed_unless_a_span_is_asked_for():
    """The command prints what its tracer has open."""
    command = ["-o", "/dev/null", "--", "sh", "-c", "cat /proc/$PPID/fdinfo/*; true"]
    uprobe_program = "prog_type:\t2\n"
    assert uprobe_program in run("record", "--span", "func:absent", *command).stdout
    assert uprobe_program not in run("record", *command).stdout
