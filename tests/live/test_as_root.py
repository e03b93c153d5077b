"""What root must not be led into: other users' links, lost output, and privileges kept too long."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, DATA, SCHEDWHY, run, wait_until

NOBODY = 65534
TRACE = DATA / "truth-v1.swy"
TRACE_DAT = DATA / "imports" / "trace-v7.dat"
WRITERS = {
    "stat": ["stat", "-i", TRACE, "-o"],
    "record": ["record", "-i", TRACE, "-o"],
    "timeline": ["timeline", "--format", "html", "-i", TRACE, "-o"],
    "watch": ["watch", "-t", os.getpid(), "-d", "10ms", "--save"],
    "metrics": ["metrics", "-t", os.getpid(), "-d", "10ms", "-o"],
}


@pytest.mark.parametrize("last", [False, True], ids=["folder", "file"])
@pytest.mark.parametrize("view", WRITERS)
def test_no_view_writes_through_another_users_link(view, last, root, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.mkdir()
    link.symlink_to(target / "out" if last else target)
    os.lchown(link, NOBODY, NOBODY)
    done = run(*WRITERS[view], link if last else link / "out", status=1)
    assert "symbolic link" in done.stderr
    assert not list(target.iterdir())


@pytest.mark.parametrize("suffix", ["", "/", "//"])
def test_the_folder_to_save_in_is_made(suffix, bpf, tmp_path):
    run(*WRITERS["watch"], f"{tmp_path}/new{suffix}")
    assert (tmp_path / "new").is_dir()


def test_a_failure_leaves_no_empty_report(tmp_path):
    run("-i", tmp_path / "missing", "-o", tmp_path / "report", status=1)
    assert not list(tmp_path.iterdir())


def test_a_log_behind_dev_stdout_keeps_its_lines(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as out:
        subprocess.run([SCHEDWHY, "-i", TRACE, "-o", "/dev/stdout"], stdout=out, check=True)
    assert log.read_text().startswith("earlier\n") and "RUNNING" in log.read_text()


@pytest.mark.parametrize("view", ["stat", "record"])
def test_the_file_on_standard_input_is_not_overwritten(view, tmp_path):
    copy = tmp_path / "copy.swy"
    copy.write_bytes(TRACE.read_bytes())
    with copy.open() as source:
        assert "input" in run(view, "-i", "-", "-o", copy, stdin=source, status=2).stderr
    assert copy.read_bytes() == TRACE.read_bytes()


def test_a_converter_has_no_powers_and_no_terminal(root, spawn):
    converter = BUILD / "src" / "convert" / "schedwhy-tracedat"
    if not converter.exists():
        pytest.skip("built without libtracecmd")
    trace, (reader, writer), (terminal, line) = TRACE_DAT, os.pipe(), os.openpty()
    # A full pipe holds it at its first write.
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    script = f'exec 3<>{os.ttyname(line)}; "$0" <"$1" & echo $! >&2; wait'
    shell = spawn("sh", "-c", script, converter, trace, stdout=writer, stderr=subprocess.PIPE)
    proc = Path(f"/proc/{int(shell.stderr.readline())}")

    def terminal_of(folder):
        return int((folder / "stat").read_text().rpartition(")")[2].split()[4])

    def status():
        return dict(row.split(":", 1) for row in (proc / "status").read_text().splitlines())

    wait_until(lambda: status()["Uid"].split() == [str(NOBODY)] * 4 and int(status()["NoNewPrivs"]))
    assert int(status()["CapPrm"], 16) == 0
    assert terminal_of(Path(f"/proc/{shell.pid}")) and not terminal_of(proc)
    for fd in (reader, writer, terminal, line):
        os.close(fd)


def test_the_command_does_not_get_the_readers_priority(bpf):
    done = run("--backend", "bpf", "--", "sh", "-c", "nice; cut -d ' ' -f 19 /proc/$PPID/stat")
    assert done.stdout.split() == [str(os.nice(0)), "-20"]
