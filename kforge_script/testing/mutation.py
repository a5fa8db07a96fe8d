"""Disabling one requirement at a time, to see whether any test misses it.

The requirement is made to pass as the script runs. Its bytes stay, and so do addresses and fees.
Each mutant has a process of its own, so that nothing cached by another run can hide it. That is a
fork of a pytest which has collected the tests and run none, or else a whole new pytest.
"""

import gc
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pytest

from kforge_script.spans import count
from kforge_script.testing.goals import Goal
from kforge_script.testing.watcher import RunWatcher, Waiver

_PATIENCE_SECONDS, _PATIENCE_FACTOR = 120, 10
_LOADED_LATE = ("kforge_script", "construct", "kaspa")  # so imported once, and not by each fork


class Test(NamedTuple):
    id: str
    path: str
    seconds: float


class Fate(NamedTuple):
    verdict: Literal["caught", "survived", "undecided"]
    reason: str = ""


class Attempt(NamedTuple):
    """What one process saw. `catchers` failed with the requirement waived, `broken` before that."""

    catchers: Sequence[str] = ()
    broken: Sequence[str] = ()
    masks: Sequence[str] = ()
    reached: bool = False
    trouble: str = ""


Mutants = Mapping[Goal, Sequence[Test]]


class _Order(NamedTuple):
    """What a new pytest is to do: waive one `requirement` itself, or fork for each of `mutants`."""

    tests: Sequence[Test]
    requirement: Goal | None = None
    mutants: Mutants | None = None
    modules: Sequence[str] = ()


def mutate(config: pytest.Config, mutants: Mutants) -> dict[Goal, Fate]:
    """Only a test in which a requirement was not met can notice its absence."""
    fates = dict.fromkeys(mutants, Fate("survived", "no test makes it fail"))
    left = [(goal, tests) for goal, tests in mutants.items() if tests]
    if not left:
        return fates
    if terminal := config.pluginmanager.get_plugin("terminalreporter"):
        terminal.write_line(f"\nkforge: running {count(len(left), 'mutant')}")
        terminal.flush()
    workers = min(config.getoption("numprocesses", None) or 1, len(left))
    pool = ThreadPoolExecutor(workers)
    try:
        shares = [dict(left[n::workers]) for n in range(workers)] if hasattr(os, "fork") else []
        found = pool.map(partial(_try_in_forks, config), shares)
        # Not all that tests import can be forked, so a fork's trouble is never the last word.
        decided = {g: o for share in found for g, o in share.items() if o.verdict != "undecided"}
        rest = {goal: tests for goal, tests in left if goal not in decided}
        return fates | decided | _fates(partial(_try_afresh, config), rest, pool.map)
    finally:
        pool.shutdown(cancel_futures=True)


def _fates(
    try_one: Callable[[Goal | None, Sequence[Test]], Attempt],
    mutants: Mutants,
    each: Callable[..., Iterable[Attempt]] = map,
) -> dict[Goal, Fate]:
    attempts = list(each(try_one, mutants.keys(), mutants.values()))
    # A test that fails even with nothing disabled has caught nothing.
    ids = {name for attempt in attempts for name in attempt.catchers}
    catchers = list({test for tests in mutants.values() for test in tests if test.id in ids})
    control = try_one(None, catchers) if catchers else Attempt()
    return {goal: _fate(attempt, control) for goal, attempt in zip(mutants, attempts, strict=True)}


def _fate(attempt: Attempt, control: Attempt) -> Fate:
    if trouble := attempt.trouble or control.trouble:
        return Fate("undecided", trouble)
    if set(attempt.catchers) - set(control.broken):
        return Fate("caught")
    if broken := [*attempt.catchers, *attempt.broken]:
        return Fate("undecided", f"{broken[0]} fails when it is run without the other tests")
    if not attempt.reached:
        return Fate("undecided", "no test reached it again; a real node cannot be mutated")
    masks = " or ".join(f'"{mask}"' for mask in attempt.masks)
    return Fate("survived", f"{masks} refuses the same spends" if masks else "no test fails")


def _patience(tests: Sequence[Test]) -> float:
    return _PATIENCE_SECONDS + _PATIENCE_FACTOR * sum(test.seconds for test in tests)


def _try_in_forks(config: pytest.Config, mutants: Mutants) -> dict[Goal, Fate]:
    tests = list({test for each in mutants.values() for test in each})
    modules = [name for name in sys.modules.copy() if name.partition(".")[0] in _LOADED_LATE]
    patience = sum(map(_patience, (*mutants.values(), tests, tests)))
    found = _in_new_pytest(config, _Order(tests, None, mutants, modules), patience)
    return found if isinstance(found, dict) else {}


def _try_afresh(config: pytest.Config, requirement: Goal | None, tests: Sequence[Test]) -> Attempt:
    found = _in_new_pytest(config, _Order(tests, requirement), _patience(tests))
    return found if isinstance(found, Attempt) else Attempt(trouble=found)


def _in_new_pytest(config: pytest.Config, order: _Order, patience: float) -> Any:
    """What its `MutantRun` found, or else a text that says what went wrong."""
    with tempfile.TemporaryDirectory(prefix="kforge-mutant-") as name:
        folder, nothing = Path(name), subprocess.DEVNULL
        (folder / "order").write_bytes(pickle.dumps(order))
        try:
            status = subprocess.call(
                _command(config, folder),
                cwd=config.invocation_params.dir,
                stdin=nothing,
                stdout=nothing,
                stderr=nothing,
                timeout=patience,
            )
        except subprocess.TimeoutExpired:
            return f"the tests did not end in {patience:.0f} seconds"
        if not (folder / "found").exists():
            return f"pytest stopped with status {status}"
        return pickle.loads((folder / "found").read_bytes())


def _command(config: pytest.Config, folder: Path) -> list[str]:
    """The user's own command, kept from overwriting what the first run has left."""
    overrides = {
        "kforge_mutant": f"--kforge-mutant={folder}",
        "maxfail": "--maxfail=0",
        "tbstyle": "--tb=no",
        "basetemp": f"--basetemp={folder / 'temp'}",
        "cacheclear": f"--override-ini=cache_dir={folder / 'cache'}",
        "xmlpath": "--junit-xml=",
        "numprocesses": "--numprocesses=0",
        "no_cov": "--no-cov",
    }
    added = [text for option, text in overrides.items() if hasattr(config.option, option)]
    given = [str(argument) for argument in config.invocation_params.args]
    options_end = given.index("--") if "--" in given else len(given)
    return [sys.executable, "-m", "pytest", *given[:options_end], *added, *given[options_end:]]


class MutantRun:
    """The plugin inside a mutant's process. It stops at the first test that misses the check."""

    def __init__(self, folder: str, watcher: RunWatcher) -> None:
        self._folder, self._watcher = Path(folder), watcher
        order: _Order = pickle.loads((self._folder / "order").read_bytes())
        self._order, self._tests = order, {test.id for test in order.tests}
        self._files = {Path(test.path) for test in order.tests}
        self._waiver = watcher.waiver = Waiver(order.requirement)
        self._catchers: list[str] = []
        self._broken: list[str] = []
        self._reached = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return True if collection_path.is_file() and collection_path not in self._files else None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if item.nodeid in self._tests]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Given mutants, this process runs no test, and forks for each."""
        if (mutants := self._order.mutants) is None:
            return None
        self._order = self._order._replace(mutants=None)  # which lets a fork run its tests
        # What has been run on import cannot be waived now, and a fork would lose threads.
        too_late = self._watcher.report().false
        for name in self._order.modules:
            import_module(name)
        gc.freeze()
        can_fork = threading.active_count() == 1 and not session.testsfailed
        timely = {goal: each for goal, each in mutants.items() if can_fork and goal not in too_late}
        self._write(_fates(self._fork, timely))
        return True

    def _fork(self, requirement: Goal | None, tests: Sequence[Test]) -> Attempt:
        ours, theirs = multiprocessing.Pipe()
        session, randomness = self._session, random.getstate()

        def run() -> None:
            random.setstate(randomness)  # Forking draws a new seed, and tests may have set one.
            self._waiver.requirement, self._tests = requirement, {test.id for test in tests}
            self.pytest_collection_modifyitems(session.items)
            with suppress(session.Interrupted):
                session.config.hook.pytest_runtestloop(session=session)
            theirs.send(self._attempt())

        fork = multiprocessing.get_context("fork").Process(target=run)
        with ours:
            with theirs:
                fork.start()
            try:
                return ours.recv() if ours.poll(_patience(tests)) else Attempt(trouble="it hung")
            except EOFError:
                return Attempt(trouble="it stopped")
            finally:
                fork.kill()  # Starting the next one reaps it, so nobody waits for that.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:  # Nobody reads the traceback, and pytest is slow to sift it.
            call.excinfo.traceback = call.excinfo.traceback[-1:]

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
            self._write(self._attempt())

    def _write(self, found: object) -> None:
        """Only the first time, as a process that has forked has no attempt of its own."""
        with suppress(FileExistsError), (self._folder / "found").open("xb") as file:
            pickle.dump(found, file)

    def _attempt(self) -> Attempt:
        # Every spend that the builder makes uses a lock's waiver, so its masks say nothing.
        masks = [] if self._waiver.is_lock else sorted(self._waiver.masks)
        return Attempt(self._catchers, self._broken, masks, self._reached)
