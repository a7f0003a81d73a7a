"""opweave packs --check."""

import pytest

from helpers import BUILD, pack, run


@pytest.mark.parametrize(
    "complaint",
    [
        "careless::unclosed: pack 'careless': expected ')'",
        "careless::late: its rule since opset 99 can never run",
        "careless::short: its rule can never run: it leaves out 'needed'",
        "careless::mixed: it promotes 'y'",
        "no pack declares aten::rellu; did you mean 'aten::relu'?",
        "aten::relu: it is blacklisted from opset 13 with no replacement",
        "'T' is not a dtype",
    ],
)
def test_each_mistake_is_told(complaint):
    assert complaint in run("packs", "--check", pack("careless"), status=1).stderr


def test_a_tie_with_a_pack_that_is_found_is_told():
    run("packs", "--check", pack("tie_left"))
    done = run("packs", "--check", pack("tie_left"), "--plugin-dir", pack("tie_right"), status=1)
    assert "'tie_right' and 'tie_left'" in done.stderr


def test_the_built_in_packs_are_clean():
    libraries = sorted((BUILD / "lib/opweave").glob("*.so"))
    assert libraries
    for library in libraries:
        run("packs", "--check", library)
