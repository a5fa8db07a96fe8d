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
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import pytest

from kforge_script.testing.goals import Goal
from kforge_script.testing.watcher import Waiver, Watcher

_PATIENCE_SECONDS, _PATIENCE_FACTOR = 120, 10


class Test(NamedTuple):
    id: str
    path: str
    seconds: float


class Outcome(NamedTuple):
    verdict: Literal["caught", "survived", "undecided"]
    reason: str = ""


class Trial(NamedTuple):
    """What one process saw. `catchers` failed with the requirement waived, `broken` before that."""

    catchers: list[str]
    broken: list[str]
    masks: list[str]
    reached: bool
    trouble: str = ""


def mutate(config: pytest.Config, tests: Mapping[Goal, Sequence[Test]]) -> dict[Goal, Outcome]:
    """Only a test in which a requirement was not met can notice its absence."""
    tried = {goal: each for goal, each in tests.items() if each}
    workers = ThreadPoolExecutor(config.getoption("numprocesses", None) or 1)
    try:
        trials = list(workers.map(partial(_try, config), tried.keys(), tried.values()))
    finally:
        workers.shutdown(cancel_futures=True)
    # A test that fails even with nothing disabled has caught nothing.
    ids = {name for trial in trials for name in trial.catchers}
    catchers = list({test for each in tried.values() for test in each if test.id in ids})
    control = _try(config, None, catchers) if catchers else Trial([], [], [], False)
    outcomes = dict.fromkeys(tests, Outcome("survived", "no test makes it fail"))
    return outcomes | {g: _outcome(trial, control) for g, trial in zip(tried, trials, strict=True)}


def _outcome(trial: Trial, control: Trial) -> Outcome:
    if trouble := trial.trouble or control.trouble:
        return Outcome("undecided", trouble)
    if set(trial.catchers) - set(control.broken):
        return Outcome("caught")
    if broken := trial.catchers + trial.broken:
        return Outcome("undecided", f"{broken[0]} fails when it is run without the other tests")
    if not trial.reached:
        return Outcome("undecided", "no test reached it again; a real node cannot be mutated")
    masks = " or ".join(f'"{mask}"' for mask in trial.masks)
    return Outcome("survived", f"{masks} refuses the same spends" if masks else "no test fails")


def _try(config: pytest.Config, requirement: Goal | None, tests: Sequence[Test]) -> Trial:
    patience = _PATIENCE_SECONDS + _PATIENCE_FACTOR * sum(test.seconds for test in tests)
    with tempfile.TemporaryDirectory(prefix="kforge-mutant-") as name:
        folder = Path(name)
        (folder / "order").write_text(json.dumps([requirement and astuple(requirement), tests]))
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
            return Trial([], [], [], False, f"the tests did not end in {patience:.0f} seconds")
        if not (folder / "trial").exists():
            return Trial([], [], [], False, f"pytest stopped with status {finished.returncode}")
        return Trial(*json.loads((folder / "trial").read_text()))


def _command(config: pytest.Config, folder: Path) -> list[str]:
    """The user's own command, kept from overwriting what the first run has left."""
    overrides = {
        "kforge_mutant": f"--kforge-mutant={folder}",
        "maxfail": "--maxfail=0",
        "tbstyle": "--tb=no",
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

    def __init__(self, folder: str, watcher: Watcher) -> None:
        self._folder = Path(folder)
        requirement, tests = json.loads((self._folder / "order").read_text())
        self._tests = {Test(*test).id for test in tests}
        self._files = {Path(Test(*test).path) for test in tests}
        self._waiver = watcher.waiver = Waiver(Goal(*requirement) if requirement else None)
        self._catchers: list[str] = []
        self._broken: list[str] = []
        self._reached = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if collection_path.is_file() and collection_path not in self._files else None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self._tests]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and self._waiver.used:
            self._catchers.append(report.nodeid)
            self._session.shouldstop = "the mutant is caught"
        elif report.failed:
            self._broken.append(report.nodeid)
        if report.when == "teardown":
            self._reached |= self._waiver.used
            self._waiver.used = False

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self._catchers or exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            # Every spend that the builder makes uses a lock's waiver, so its masks say nothing.
            masks = [] if self._waiver.is_lock else sorted(self._waiver.masks)
            trial = Trial(self._catchers, self._broken, masks, self._reached)
            (self._folder / "trial").write_text(json.dumps(trial))
