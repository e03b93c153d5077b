"""The traced command is left alone, and the report reads well."""

import csv
import io
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SCHEDWHY, run, stat, wait_until
from scenes import SCENE, Tracer, ready


def test_input_output_and_status_are_the_commands():
    done = run("--", "sh", "-c", "cat; echo oops >&2; exit 7", input="hello\n", status=7)
    assert done.stdout == "hello\n" and done.stderr.startswith("oops\n") and "RUNNING" in done.stderr


def test_a_signal_gives_128_plus_its_number():
    assert "RUNNING" in run("--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1).stderr


def test_the_command_inherits_no_descriptor_signal_state_or_priority():
    probe = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; nice"]
    plain = subprocess.run(probe, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert run("--", *probe).stdout == plain.stdout


def test_a_command_that_cannot_run(tmp_path):
    assert re.fullmatch(r"schedwhy: cannot run nope: .*PATH.*\n", run("--", "nope", status=127).stderr)
    (tmp_path / "data").write_text("")
    assert run("--", tmp_path / "data", status=126).stderr.count("\n") == 1


def test_an_unwritable_output_is_found_before_the_command_starts(tmp_path):
    done = run("-o", tmp_path / "no" / "report", "--", "touch", tmp_path / "ran", status=125)
    assert "cannot write" in done.stderr and not (tmp_path / "ran").exists()


def test_a_failure_keeps_the_old_report_and_a_success_replaces_it(tmp_path):
    report = tmp_path / "report"
    report.write_text("old " * 10000)
    run("-o", report, "--", "nope", status=127)
    assert report.read_text() == "old " * 10000
    run("-o", tmp_path / "new", "--", "nope", status=127)
    assert not (tmp_path / "new").exists()
    run("--json", "-o", report, "--", "true")
    assert json.loads(report.read_text())["schema"] == 1


def test_a_full_disk_is_an_error():
    assert "No space left" in run("-o", "/dev/full", "--", "true", status=125).stderr


def test_another_users_link_is_not_followed(root, tmp_path):
    precious, link = tmp_path / "precious", tmp_path / "link"
    precious.write_text("keep")
    link.symlink_to(tmp_path)
    os.lchown(link, 65534, 65534)
    done = run("-o", link / "precious", "--", "true", status=125)
    assert "symbolic link" in done.stderr and precious.read_text() == "keep"
    os.lchown(link, 0, 0)
    run("-o", link / "precious", "--", "true")
    assert "RUNNING" in precious.read_text()


def test_the_command_runs_as_another_user(root):
    done = run("-u", "65534", "--", "sh", "-c", "id -u; id -G; grep CapEff /proc/self/status", cwd="/")
    uid, groups, capabilities = done.stdout.splitlines()
    assert uid == "65534" and "0" not in groups.split() and int(capabilities.split()[1], 16) == 0
    assert "no user" in run("-u", "no-such-user", "--", "true", status=125).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_still_reports(spawn, number):
    tracer = Tracer(spawn, "-p", ready(spawn, "sleeper").pid)
    tracer.process.send_signal(number)
    assert set(tracer.finish()) == {"scene"} and len(tracer.reports) >= 2


def test_ctrl_c_reaches_the_command_and_still_reports(spawn):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    default_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    tracer = spawn(SCHEDWHY, "--", SCENE, "sleeper", **pipes, **default_sigint)
    tracer.stdout.readline()
    os.killpg(tracer.pid, signal.SIGINT)
    assert b"scene" in tracer.stderr.read() and tracer.wait() == 128 + signal.SIGINT


def loaded_programs(pid):
    infos = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return {match for info in infos for match in re.findall(r"prog_id:\s+(\d+)", info)}


def test_sigkill_leaves_the_command_running_and_nothing_loaded(bpf, tool, spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    tracer = spawn(SCHEDWHY, "--", "sh", "-c", "echo ready; read line; echo survived", **pipes)
    tracer.stdout.readline()
    programs = loaded_programs(tracer.pid)
    assert len(programs) >= 5
    tracer.kill()
    tracer.wait()

    def listed():
        text = subprocess.check_output([tool("bpftool"), "-j", "prog"])
        return {str(program["id"]) for program in json.loads(text)}

    wait_until(lambda: not programs & listed())
    tracer.stdin.close()
    assert tracer.stdout.read() == b"survived\n"


def test_two_copies_at_once(bpf, tmp_path):
    inner = [SCHEDWHY, "--json", "-o", tmp_path / "inner", "--", SCENE, "last-slice"]
    results = stat("--", *inner), json.loads((tmp_path / "inner").read_text())
    first, second = ([row for row in r["threads"] if row["comm"] == "finisher"][0] for r in results)
    assert first["tid"] == second["tid"] and first["voluntary"] == second["voluntary"]


def test_a_hostile_name_stays_text(bpf):
    clean = '=\\x1b[2J",\\x0a\\xff\\xe2\\x82'
    command = ("-o", "-", "--", SCENE, "hostile-name")
    assert json.loads(run("--json", *command).stdout)["threads"][0]["comm"] == clean
    (row,) = csv.DictReader(io.StringIO(run("--csv", *command).stdout))
    assert row["comm"] == "'" + clean and int(row["wall_ns"]) > 0
    text = run(*command).stdout
    assert "\033" not in text and "=\\x1b[2J" in text


def test_text_fits_and_groups_a_crowd(bpf, spawn):
    crowd = ready(spawn, "crowd", 60)
    text = run("-p", crowd.pid, "-d", "100ms").stdout
    assert re.search(r"^dormant +30 ", text, re.M) and "--by thread" in text
    text = run("-p", crowd.pid, "-d", "100ms", "--by", "thread", "--top", 5, "--sort", "name").stdout
    assert text.count("dormant") == 5 and "56 more; --top 0" in text
    assert max(map(len, text.splitlines())) <= 100
    assert "\033[" in run("-p", crowd.pid, "-d", "10ms", "--color", "always").stdout


def test_a_quiet_process_has_no_findings(bpf, spawn):
    findings = stat("-p", ready(spawn, "sleeper").pid, "-d", "300ms")["findings"]
    assert [finding for finding in findings if finding["kind"] != "steal"] == []


def test_standard_output_by_name_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as output:
        subprocess.run([SCHEDWHY, "-o", "/dev/stdout", "--", "true"], stdout=output, check=True)
    assert log.read_text().startswith("earlier\ntrue: ")
