"""Writing an audit's thefts as a pytest test."""

from collections.abc import Sequence
from pprint import pformat

from kforge_script.audit import Finding

_TEST = '''"""Written by `kforge audit --write-test`. It fails until the contract is mended."""

import json
import subprocess
import sys
from pathlib import Path

# Files are named from the folder that holds this test.
ARGUMENTS = {arguments}

# What was found. `kforge check` and `kforge trace` read these transactions.
THEFTS = {thefts}


def test_the_contract_cannot_be_robbed():
    """The search runs again, as a mended script has other bytes than these transactions spend."""
    command = [sys.executable, "-m", "kforge_script", "audit", *ARGUMENTS, "--json"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)
    assert run.stdout, run.stderr
    for report in map(json.loads, run.stdout.splitlines()):
        for finding in report["findings"]:
            assert "theft" not in finding, " ".join(finding["theft"]["steps"])
        assert report["complete"], report["gaps"]
'''


def theft_test(arguments: Sequence[str], findings: Sequence[Finding]) -> str:
    thefts = [{"rule": each.rule} | each.theft.to_dict() for each in findings if each.theft]
    return _TEST.format(
        arguments=pformat(list(arguments), width=100),
        thefts=pformat(thefts, width=100, sort_dicts=False),
    )
