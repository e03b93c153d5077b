"""The man page and the completions stay in step with each view's help."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT, SCHEDWHY, run

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
BASH = f"""
    source {BASH_COMPLETION}; source "$1"; shift
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${{#COMP_LINE}}
    _schedwhy "$1" 2>/dev/null; printf '%s\\n' "${{COMPREPLY[@]}}"
"""
# zsh completes only in its line editor, so this types at one, and logs the matches.
ZSH = r"""
    zmodload zsh/zpty
    zpty editor zsh -f -i
    zpty -w editor "fpath+=($1); autoload compinit; compinit -u -d $1/dump; source $1/setup"
    zpty -r editor screen '*READY*'
    zpty -w -n editor "$2"$'\t'
    zpty -r editor screen '*COMPLETED*'
    zpty -d editor
"""
ZSH_SETUP = r"""
    compadd() {
        local -a found
        (( ${@[(I)-[ADO]]} )) || builtin compadd -O found "$@"
        print -rl -- $found >>$fpath[-1]/matches
        builtin compadd "$@"
    }
    finish() { _main_complete; print COMPLETED }
    zle -C finish complete-word finish
    bindkey '^I' finish
    PS1=READY
"""


@pytest.fixture(scope="module")
def helps():
    listing = run("--help").stdout.partition("\nViews")[2].partition("\n\n")[0]
    views = re.findall(r"^  (\w+) ", listing, re.M)
    assert "stat" in views
    return {view: run(view, "--help").stdout for view in views}


def options(help_text):
    return set(re.findall(r"^ {2,6}(?:-., )?(--[\w-]+)", help_text, re.M))


@pytest.fixture(params=["bash", "zsh"])
def complete(request, tool, tmp_path):
    """What the shell offers for the last of these words."""
    plain = {"env": {**os.environ, "PATH": "/usr/bin:/bin", "TERM": "dumb"}, "timeout": 120}

    def in_bash(*words):
        script = ROOT / "dist" / "schedwhy.bash"
        command = ["bash", "-c", BASH, "bash", script, SCHEDWHY, *words]
        return subprocess.check_output(command, **plain)

    def in_zsh(*words):
        (tmp_path / "matches").write_text("")
        line = " ".join([shlex.quote(SCHEDWHY), *words])
        subprocess.run([tool("zsh"), "-f", "-c", ZSH, "zsh", tmp_path, line], check=True, **plain)
        return (tmp_path / "matches").read_bytes()

    if request.param == "bash" and not Path(BASH_COMPLETION).exists():
        tool("bash-completion")
    (tmp_path / "_schedwhy").write_text((ROOT / "dist" / "schedwhy.zsh").read_text())
    (tmp_path / "setup").write_text(ZSH_SETUP)
    shell = {"bash": in_bash, "zsh": in_zsh}[request.param]
    return lambda *words: set(shell(*words).decode().split())


def test_completion_offers_every_view_and_option(complete, helps):
    assert complete("") == set(helps)
    assert complete("--") >= options(helps["stat"])
    for view, text in helps.items():
        assert complete(view, "--") == options(text), view


def test_completion_offers_values(complete):
    assert complete("--backend", "") == {"auto", "bpf", "perf", "proc"}
    assert complete("stat", "--sort", "m") >= {"migrations", "max-wait"}
    assert "root" in complete("-u", "ro")
    assert "sleep" in complete("--", "slee")


def test_the_man_page_has_every_view_and_option(helps, tool):
    tool("scdoc")
    page = re.sub(r"\\f.|\\&|\\(?=-)", "", (BUILD / "dist" / "schedwhy.1").read_text())
    shared, _, views = page.partition(".SH VIEWS")
    sections = dict(part.split("\n", 1) for part in views.split(".SS ")[1:])
    assert list(sections) == list(helps)
    for view, text in helps.items():
        described = re.findall(r"^(?:-., )?(--[\w-]+).*\n\.RS", shared + sections[view], re.M)
        assert options(text) <= set(described), view
        assert options(text) - {"--help"} <= set(re.findall(r"--[\w-]+", sections[view])), view
