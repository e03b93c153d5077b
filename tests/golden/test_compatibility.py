"""Whatever a release had keeps working: flags, exit statuses, keys, columns and recordings."""

import pytest

import interface
from harness import run

PROMISES = list(interface.promises(live=False))
VALUES = {"--to": "2", "--state": "sleep"}


@pytest.mark.parametrize("name, facts", [pytest.param(n, f, id=f"{v} {n}") for v, n, f in PROMISES])
def test_a_release_is_kept(name, facts):
    interface.check(name, facts)


def test_the_parser_takes_each_released_option():
    """The probe only reads the help. A mistake before --help is still an error."""
    words = {}
    for fact in (fact for _, name, facts in PROMISES if name == "options" for fact in facts):
        view, option, verb, *rest = fact.split()
        words.setdefault((view, option), []).append((verb, rest[0]))
    lines = {}
    for (view, option), facts in words.items():
        spellings = [option, *(word for verb, word in facts if verb == "is")]
        values = [[word] for verb, word in facts if verb == "accepts"]
        values = values or [[VALUES.get(option, "1")] if ("takes", "a") in facts else []]
        if option != "--help":
            lines.setdefault(view, []).extend(w for s in spellings for v in values for w in (s, *v))
    for view, line in lines.items():
        run(view, *line, "--help")
        run(view, *line, "--frobnicate", "--help", status=2)
