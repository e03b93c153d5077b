"""Where the names of frames come from, and that reading them never costs events."""

import http.server
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import MS, SCHEDWHY, SLACK, report, wait_until, workload

pytestmark = pytest.mark.usefixtures("bpf")
WAITS = workload("waits")


def longest_block(*command, **options):
    result = report("stacks", "--state", "sleep", *command, **options)
    return result["stacks"][0]["user"], " ".join(result["notes"])


def objcopy(*args):
    subprocess.run(["objcopy", *map(str, args)], check=True)


def parser_of(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            if "Seccomp:\t2" in (status := Path(f"/proc/{child}/status").read_text()):
                if "Name:\tschedwhy-parser" in status:
                    return int(child)
    return None


def test_a_parser_that_hangs_costs_no_events(spawn):
    """The program starts while the parser is stopped, for longer than events wait for stacks."""
    script = f"read line; {WAITS} lock 300; {WAITS} still {int(1500 * SLACK)}; echo; read line"
    command = [SCHEDWHY, "stacks", "--json", "--", "sh", "-c", script]
    pipe = subprocess.PIPE
    tracer = spawn(*command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    parser = wait_until(lambda: parser_of(tracer.pid))
    nices = {int(task.name) == tracer.pid: os.getpriority(os.PRIO_PROCESS, int(task.name))
             for task in Path(f"/proc/{tracer.pid}/task").iterdir()}  # fmt: skip
    own = os.getpriority(os.PRIO_PROCESS, 0)
    assert nices == {True: -20, False: own} and os.getpriority(os.PRIO_PROCESS, parser) == own

    os.kill(parser, signal.SIGSTOP)
    try:
        print(file=tracer.stdin, flush=True)
        tracer.stdout.readline()
        time.sleep(0.2)
    finally:
        os.kill(parser, signal.SIGCONT)
    result = json.loads(tracer.communicate("\n")[1])
    assert result["lost_events"] == 0
    assert any("hold_still" in row["user"] for row in result["stacks"])
    assert not any("[not unwound]" in row["user"] for row in result["stacks"])


def test_a_huge_debug_link_is_not_summed(tmp_path):
    program, debug = tmp_path / "bare", tmp_path / "bare.debug"
    objcopy("--only-keep-debug", WAITS, debug)
    objcopy("-S", "-R", ".note.gnu.build-id", f"--add-gnu-debuglink={debug}", WAITS, program)
    assert "hold_still" in longest_block("--", program, "still", 200 * SLACK)[0]
    os.truncate(debug, 1 << 40)
    user, notes = longest_block("--", program, "still", 200 * SLACK)
    assert any(frame.startswith("[bare+0x") for frame in user) and "debug files" in notes


def test_compressed_symbols_in_a_stripped_binary(tmp_path, tool):
    objcopy("--only-keep-debug", "-R", ".debug_*", WAITS, tmp_path / "mini")
    subprocess.run([tool("xz"), "-0", tmp_path / "mini"], check=True)
    objcopy("-S", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", WAITS, tmp_path / "bare")
    assert "hold_still" in longest_block("--", tmp_path / "bare", "still", 200 * SLACK)[0]


def test_inlined_names_that_dwz_has_moved(tmp_path, tool):
    """The shared file is where distributions put it, in a mount namespace of the program's own."""
    programs = [shutil.copy(workload("burns"), tmp_path / name) for name in "ab"]
    shared = ["-m", tmp_path / "shared", "-M", "/usr/lib/debug/.dwz/shared"]
    subprocess.run([tool("dwz"), *shared, *programs], check=True)
    script = (
        "mount -t tmpfs none /usr/lib/debug && mkdir /usr/lib/debug/.dwz && "
        f"cp {tmp_path}/shared /usr/lib/debug/.dwz && {programs[0]} 300; sleep {SLACK}; true"
    )
    command = ["unshare", "-m", "sh", "-c", script]
    result = report("stacks", "--state=running", "--lines", "--", *command)
    assert result["stacks"][0]["user"][0].startswith("count_to (burns.c:")


@pytest.fixture
def debuginfod(tool, tmp_path):
    """Serves the debug file of `waits`. Gives the environment for it, and the paths asked for."""
    tool("debuginfod-find")
    notes = subprocess.check_output(["readelf", "-n", WAITS], text=True)
    wanted, asked = "/buildid/{}/debuginfo".format(re.search(r"Build ID: (\w+)", notes)[1]), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = Path(WAITS).read_bytes() if self.path == wanted else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        environment = {
            "PATH": os.environ["PATH"],
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
        }
        yield environment, asked
        server.shutdown()


def test_debuginfod_is_asked_only_on_request(debuginfod, tmp_path):
    environment, asked = debuginfod
    objcopy("-S", WAITS, tmp_path / "bare")
    command = ["--", tmp_path / "bare", "still", 200 * SLACK]
    assert "hold_still" not in longest_block(*command, env=environment)[0] and not asked
    user, _ = longest_block("--debuginfod", "--lines", *command, env=environment)
    assert any(frame.startswith("hold_still (waits.c:") for frame in user)
    del environment["DEBUGINFOD_URLS"]
    assert "URLS is not set" in longest_block("--debuginfod", *command, env=environment)[1]


GO = """package main
import ("runtime"; "syscall"; "time")
//go:noinline
func doze() { t := syscall.NsecToTimespec(1e8); syscall.Nanosleep(&t, nil) }
//go:noinline
func census() { var stats runtime.MemStats; runtime.ReadMemStats(&stats) }
func main() { for start := time.Now(); time.Since(start) < 3e8; { census() }; doze() }"""


def test_stripped_go_through_assembly_and_the_system_stack(tmp_path, tool):
    (tmp_path / "demo.go").write_text(GO)
    subprocess.run([tool("go"), "build", "-ldflags=-s -w", "demo.go"], cwd=tmp_path, check=True)
    rows = report("stacks", "-F", 999, "--", tmp_path / "demo")["stacks"]
    stacks = [" ".join(row["user"]) for row in rows]
    assert any(re.search(r"Nanosleep main.doze main.main .*goexit$", stack) for stack in stacks)
    assert any(re.search(r"runtime.systemstack .*main.main .*goexit$", stack) for stack in stacks)
    assert any(stack.startswith("runtime.futex runtime.futexsleep ") for stack in stacks)
    cut = sum(row["time_ns"] for row in rows if "[truncated]" in row["user"])
    assert cut < sum(row["time_ns"] for row in rows) / 10


# What CPython 3.12 does with -X perf, which Debian 12's Python is too old for.
TRAMPOLINE = r"""#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
void _PyEval_EvalFrameDefault(void) { usleep(200000); __asm__ volatile(""); }
int main(void) {
    char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(code, "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", 11);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx b py::inner:a.py\n", (long)code);
    fclose(map);
    ((void (*)(void *))code)(_PyEval_EvalFrameDefault);
}"""


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_through_pythons_trampolines(tmp_path):
    (tmp_path / "demo.c").write_text(TRAMPOLINE)
    subprocess.run(["cc", "-O2", "demo.c", "-o", "demo"], cwd=tmp_path, check=True)
    result = report("stacks", "--state=sleep", "--by=process", "--", tmp_path / "demo")
    top = result["stacks"][0]
    os.unlink(f"/tmp/perf-{top['pid']}.map")
    assert "_PyEval_EvalFrameDefault py::inner:a.py main " in " ".join(top["user"])
    assert top["sleep_ns"] > 100 * MS and "-X perf" not in " ".join(result["notes"])


def test_a_note_gives_the_runtimes_flag(tool):
    python = ["/usr/bin/python3", "-c", "import time; time.sleep(.1)"]
    assert "-X perf" in longest_block("--", *python)[1]
    node = [tool("node"), "-e", "function f(n) { return n < 2 ? n : f(n - 1) + f(n - 2) } f(35)"]
    notes = report("stacks", "--state=running", "-F", 999, "--", *node)["notes"]
    assert "--perf-basic-prof" in " ".join(notes)
