"""A command line that is nearly right loses nothing, and gets a hint."""

import shutil

import pytest

from harness import DATA, run

RECORDING = DATA / "truth-v1.swy"


@pytest.mark.parametrize(
    "args, status, words",
    [
        (["-i", "a", "-i", "b"], 2, "both a and b"),
        (["-i", RECORDING, "-o", "a", "-o", "b"], 2, "both a and b"),
        (["-i", RECORDING, RECORDING], 2, "one file at a time"),
        (["explain", RECORDING], 2, "put a file after -i"),
        (["-i", RECORDING, "explain"], 2, "`schedwhy explain OPTIONS`"),
        (["-i", RECORDING, "-o", "--json"], 2, "--output needs a value, but --json follows"),
        (["-i", RECORDING, "-n", "--csv"], 2, "--name needs a value"),
        (["-o", "-a"], 2, "--output needs a value"),
        (["-o", "--", "true"], 125, "--output needs a value"),
        (["-i", RECORDING, "-json"], 2, "write --json"),
        (["-i", RECORDING, "-output", "x"], 2, "write --output"),
        (["-i", RECORDING, "\N{EN DASH}json"], 2, "typographic dash"),
        (["-p", "1", "2"], 2, "with commas"),
        (["-n", "a", "."], 2, "quote a pattern"),
        (["-o", "new.swy", "--", "touch", "ran"], 125, "`schedwhy record -o new.swy`"),
    ],
)
def test_refused_before_anything_is_written(tmp_path, args, status, words):
    assert words in run(*args, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", ["-o", "timeline -o", "metrics -o", "stacks --svg"])
@pytest.mark.parametrize("start", [RECORDING.read_bytes(), b"PERFILE2" + bytes(96)], ids=len)
def test_a_report_never_replaces_a_trace(tmp_path, option, start):
    (tmp_path / "old").write_bytes(start)
    done = run(*option.split(), "old", "--", "true", status=125, cwd=tmp_path)
    assert "schedwhy record" in done.stderr and (tmp_path / "old").read_bytes() == start


@pytest.mark.parametrize(
    "args, words",
    [
        (["-o", "out.json"], "out.json gets text, whatever its name; use --json"),
        (["--json", "-o", "out.CSV"], "gets JSON, whatever its name; use --csv"),
        (["-o", "out.html"], "`schedwhy timeline -o out.html`"),
        (["--no-children"], "without -p"),
        (["--buffer", "8M"], "no effect on a file"),
    ],
)
def test_hinted_and_still_run(tmp_path, args, words):
    assert words in run("-i", RECORDING, *args, cwd=tmp_path).stderr


def test_what_is_meant_gets_no_hint(tmp_path):
    shutil.copy(RECORDING, tmp_path / "-x")
    for args in ["--json", "-o", "out.json"], ["--output=--json"], ["-i", "-x", "-o", "-"]:
        assert run("-i", "-x", *args, cwd=tmp_path).stderr == ""


def test_a_cpu_that_is_not_there():
    assert "this machine has no CPU 8000" in run("timehist", "-C", 8000, status=2).stderr
    for view in "timehist", "migrations", "cpus":
        assert "no CPU 2" in run(view, "-C", 2, "-i", RECORDING).stdout
