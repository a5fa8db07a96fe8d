"""A user's project for mutation to work on: a contract with many requirements, and its tests."""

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
