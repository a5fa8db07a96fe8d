"""Writing an audit's thefts as a pytest test."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from pprint import pformat

from kforge_script.audit import AuditFinding
from kforge_script.files import write_file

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


def write_theft_test(
    file: Path, words: list[str], options: Iterable[tuple[str, object]], found: list[AuditFinding]
) -> None:
    def from_test(word: object) -> str:
        is_file = os.path.isfile(str(word))  # noqa: PTH113 - unlike Path's, it takes long hex
        return os.path.relpath(str(word), file.parent) if is_file else str(word)

    arguments = [from_test(words[0]), *words[1:]]
    arguments += (f"--{name}={from_test(value)}" for name, value in options if value is not None)
    thefts = [{"rule": each.rule} | each.theft.to_dict() for each in found if each.theft]
    shown = partial(pformat, width=100, sort_dicts=False)
    write_file(file, _TEST.format(arguments=shown(arguments), thefts=shown(thefts)))
