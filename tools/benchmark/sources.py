"""Contracts of any size, and a user's project for mutation to work on."""

from pathlib import Path

_TESTS = """
import pytest
from kforge_script import Template, kas
from kforge_script.testing import rejected

GUARD = Template.load("{file}").compile()

def spend(ledger, key, n):
    ledger.confirm(GUARD.spend(ledger.fund(GUARD, kas(1)), "go", n=n, to=key.address))

def test_passes(ledger, alice):
    spend(ledger, alice, 1000)

@pytest.mark.parametrize("n", range({count}))
def test_is_refused(ledger, alice, n):
    with rejected(f"not {{n}}."):
        spend(ledger, alice, n)
"""


def write_suite(folder: Path, language: str, count: int) -> None:
    if language == "kasm":
        checks = (f'OpDup {n} OpNumNotEqual OpVerify require "not {n}."\n' for n in range(count))
        text = f"branch go(n: number)\n{''.join(checks)}OpDrop 1\n"
    else:
        checks = (f'require(n != {n}, "not {n}.");\n' for n in range(count))
        text = f"contract Guard() {{\nentry go(int n) {{\n{''.join(checks)}}}\n}}\n"
    (folder / f"guard.{language}").write_text(text)
    (folder / "test_guard.py").write_text(_TESTS.format(file=f"guard.{language}", count=count))


def _with_branches(count: int, code: str) -> str:
    return "".join(f"branch b{n}(x: number, which: number = {n})\n" for n in range(count)) + code


def _leaf(n: int) -> str:
    return f"OpDrop {n + 7} OpEqual\n"


def branch_tree(count: int) -> str:
    """Each test of the selector halves the branches that are left."""

    def among(low: int, high: int) -> str:
        if (middle := (low + high) // 2) == low:
            return _leaf(low)
        arms = f"{among(low, middle)}OpElse\n{among(middle, high)}"
        return f"OpDup {middle} OpLessThan OpIf\n{arms}OpEndIf\n"

    return _with_branches(count, among(0, count))


def branch_chain(count: int) -> str:
    """The selector is tested against each branch in turn, so the last runs every test."""
    tests = "".join(f"OpDup {n} OpNumEqual OpIf {_leaf(n)}OpElse\n" for n in range(count))
    return _with_branches(count, tests + "OpReturn\n" + "OpEndIf\n" * count)


def entries(count: int) -> str:
    each = (f"entry b{n}(int x) {{ require(x == {n + 7}); }}\n" for n in range(count))
    return f"contract Many() {{\n{''.join(each)}}}\n"
