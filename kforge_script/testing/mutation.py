"""Disabling one requirement at a time, to see whether any test misses it.

The requirement is made to pass as the script runs. Its bytes stay, and so do addresses and fees.
Each mutant has a pytest process of its own, so that nothing cached by the first run can hide it.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import pytest

from kforge_script.testing.goals import Goal
from kforge_script.testing.watching import WAIVERS, Waiver, running, watching

_PATIENCE_SECONDS, _PATIENCE_FACTOR = 120, 10


class Test(NamedTuple):
    id: str
    path: str
    seconds: float


class Outcome(NamedTuple):
    verdict: Literal["caught", "survived", "undecided"]
    reason: str = ""


def mutate(config: pytest.Config, tests: Mapping[Goal, Sequence[Test]]) -> dict[Goal, Outcome]:
    """Only a test in which a requirement was not met can notice its absence."""
    workers = ThreadPoolExecutor(config.getoption("numprocesses", None) or 1)
    try:
        outcomes = workers.map(partial(_try, config), tests.keys(), tests.values())
        return dict(zip(tests, outcomes, strict=True))
    finally:
        workers.shutdown(cancel_futures=True)


def _try(config: pytest.Config, requirement: Goal, tests: Sequence[Test]) -> Outcome:
    if not tests:
        return Outcome("survived", "no test makes it fail")
    patience = _PATIENCE_SECONDS + _PATIENCE_FACTOR * sum(test.seconds for test in tests)
    with tempfile.TemporaryDirectory(prefix="kforge-mutant-") as name:
        folder = Path(name)
        (folder / "order").write_text(json.dumps([astuple(requirement), tests]))
        try:
            finished = subprocess.run(
                _command(config, folder),
                cwd=config.invocation_params.dir,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=patience,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Outcome("undecided", f"its tests did not end in {patience:.0f} seconds")
        if not (folder / "outcome").exists():
            return Outcome("undecided", f"pytest stopped with status {finished.returncode}")
        return Outcome(*json.loads((folder / "outcome").read_text()))


def _command(config: pytest.Config, folder: Path) -> list[str]:
    """The user's own command, kept from overwriting what the first run has left."""
    overrides = {
        "kforge_mutant": f"--kforge-mutant={folder}",
        "basetemp": f"--basetemp={folder / 'temp'}",
        "cacheclear": f"--override-ini=cache_dir={folder / 'cache'}",
        "xmlpath": f"--junit-xml={folder / 'junit'}",
        "numprocesses": "--numprocesses=0",
        "no_cov": "--no-cov",
    }
    added = [text for option, text in overrides.items() if hasattr(config.option, option)]
    given = [str(argument) for argument in config.invocation_params.args]
    options_end = given.index("--") if "--" in given else len(given)
    return [sys.executable, "-m", "pytest", *given[:options_end], *added, *given[options_end:]]


class MutantRun:
    """The plugin inside a mutant's process. It stops at the first test that misses the check."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        requirement, tests = json.loads((self._folder / "order").read_text())
        self._tests = {Test(*test).id for test in tests}
        self._files = {Path(Test(*test).path) for test in tests}
        self._waiver = Waiver(Goal(*requirement))
        self._reached = False
        self._outcome: Outcome | None = None
        self._watch = ExitStack()

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        WAIVERS.append(self._waiver)
        self._watch.enter_context(running(watching(lambda watch: None)))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if collection_path.is_file() and collection_path not in self._files else None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self._tests]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and self._waiver.used:
            self._outcome = Outcome("caught")
            self._session.shouldstop = "the mutant is caught"
        elif report.failed:
            reason = f"{report.nodeid} fails when it is run without the other tests"
            self._outcome = self._outcome or Outcome("undecided", reason)
        if report.when == "teardown":
            self._reached |= self._waiver.used
            self._waiver.used = False

    def pytest_sessionfinish(self) -> None:
        self._watch.close()
        (self._folder / "outcome").write_text(json.dumps(self._outcome or self._survival()))

    def _survival(self) -> Outcome:
        if not self._reached:
            return Outcome("undecided", "no test reached it again; a real node cannot be mutated")
        masks = " or ".join(f'"{mask}"' for mask in sorted(self._waiver.masks))
        return Outcome("survived", f"{masks} refuses the same spends" if masks else "no test fails")
