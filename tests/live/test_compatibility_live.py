"""What a release had that only a running kernel shows: metrics, `top`, `doctor` and a command's status."""

import pytest

import interface

PROMISES = [pytest.param(n, f, id=f"{v} {n}") for v, n, f in interface.promises(live=True)]


@pytest.mark.parametrize("name, facts", PROMISES)
def test_a_release_is_kept(bpf, name, facts):
    interface.check(name, facts)
