"""An installed tree works by itself, wherever it lies. tests/package/run makes the trees."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import DATA, adds_up

PREFIX = Path(os.environ.get("SCHEDWHY_PREFIX", "/"))
pytestmark = pytest.mark.skipif("SCHEDWHY_PREFIX" not in os.environ, reason="see tests/package/run")


@pytest.fixture
def installed(tmp_path):
    def run(*args):
        command = [PREFIX / "bin" / "schedwhy", *args]
        done = subprocess.run(
            command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    return run


def test_every_view_runs(bpf, installed, tmp_path):
    listing = installed("--help").partition("\nViews")[2].partition("\n\n")[0]
    views = re.findall(r"^  (\w+) ", listing, re.M)
    assert {"stat", "record", "doctor"} <= set(views)
    installed("record", "-o", "run.swy", "--", "sleep", "0.1")
    for view in views:
        source = {"doctor": [], "diff": ["run.swy", "run.swy"]}.get(view, ["--", "sleep", "0.1"])
        installed(view, "-o", view, *source)
        # No stall, no output.
        assert (tmp_path / view).stat().st_size > 0 or view == "watch", view
    assert "sleep" in installed("-i", "record")


def test_man_pages_and_completions_are_there():
    share = PREFIX / "share"
    for pattern in (
        "man/man1/schedwhy.1*",
        "man/man5/schedwhy-recording.5*",
        "bash-completion/completions/schedwhy",
        "zsh/*/_schedwhy",
        "doc/schedwhy/examples/alerts.yml",
    ):
        assert any(share.glob(pattern)), pattern


def test_the_header_is_there():
    assert "SCHEDWHY_BEGIN" in (PREFIX / "include" / "schedwhy.h").read_text()


def test_the_converters_are_found(installed, tmp_path):
    shutil.unpack_archive(DATA / "imports" / "lttng.tar.xz", tmp_path / "lttng")
    for trace in (DATA / "imports" / "trace-v7.dat", tmp_path / "lttng"):
        result = adds_up(json.loads(installed("--json", "-i", trace)))
        assert "hopper" in {row["comm"] for row in result["threads"]}
