"""Disabling one requirement at a time, to see whether any test misses it.

The requirement is made to pass as the script runs. Its bytes stay, and so do addresses and fees.
Each mutant has a process of its own, so that nothing cached by another run can hide it. That is a
fork of a pytest which has collected the tests and run none, or else a whole new pytest.
"""

import gc
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

import pytest

from kforge_script.spans import count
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


_Try = Callable[[Goal | None, Sequence[Test]], Trial]


def mutate(config: pytest.Config, tests: Mapping[Goal, Sequence[Test]]) -> dict[Goal, Outcome]:
    """Only a test in which a requirement was not met can notice its absence."""
    outcomes = dict.fromkeys(tests, Outcome("survived", "no test makes it fail"))
    left = {goal: each for goal, each in tests.items() if each}
    workers = min(config.getoption("numprocesses", None) or 1, len(left))
    if left and (terminal := config.pluginmanager.get_plugin("terminalreporter")):
        terminal.write_line(f"\nkforge: running {count(len(left), 'mutant')}")
        terminal.flush()
    if left and hasattr(os, "fork"):
        with _forking(config, {test for each in left.values() for test in each}, workers) as fork:
            outcomes |= _outcomes(fork, left, workers)
        # Not all that tests import can be forked, so a fork's trouble is never the last word.
        left = {goal: each for goal, each in left.items() if outcomes[goal].verdict == "undecided"}
    return outcomes | (_outcomes(partial(_try_afresh, config), left, workers) if left else {})


def _outcomes(attempt: _Try, tried: Mapping[Goal, Sequence[Test]], n: int) -> dict[Goal, Outcome]:
    workers = ThreadPoolExecutor(n)
    try:
        trials = list(workers.map(attempt, tried.keys(), tried.values()))
    finally:
        workers.shutdown(cancel_futures=True)
    # A test that fails even with nothing disabled has caught nothing.
    ids = {name for trial in trials for name in trial.catchers}
    catchers = list({test for each in tried.values() for test in each if test.id in ids})
    control = attempt(None, catchers) if catchers else Trial([], [], [], False)
    return {goal: _outcome(trial, control) for goal, trial in zip(tried, trials, strict=True)}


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


def _troubled(trouble: str) -> Trial:
    return Trial([], [], [], False, trouble)


def _patience(tests: Sequence[Test]) -> float:
    return _PATIENCE_SECONDS + _PATIENCE_FACTOR * sum(test.seconds for test in tests)


@contextmanager
def _pytest(
    config: pytest.Config, order: Mapping[str, Any], *descriptors: int
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    """A process that runs `MutantRun` until the block ends, and the folder that it writes in."""
    with tempfile.TemporaryDirectory(prefix="kforge-mutant-") as name:
        folder, nothing = Path(name), subprocess.DEVNULL
        (folder / "order").write_text(json.dumps(order))
        with subprocess.Popen(
            _command(config, folder),
            cwd=config.invocation_params.dir,
            stdin=nothing,
            stdout=nothing,
            stderr=nothing,
            pass_fds=descriptors,
        ) as process:
            try:
                yield process, folder
            finally:
                process.kill()


def _try_afresh(config: pytest.Config, requirement: Goal | None, tests: Sequence[Test]) -> Trial:
    order = {"tests": tests, "requirement": requirement and astuple(requirement)}
    with _pytest(config, order) as (process, folder):
        try:
            status = process.wait(_patience(tests))
        except subprocess.TimeoutExpired:
            return _troubled(f"the tests did not end in {_patience(tests):.0f} seconds")
        if not (folder / "trial").exists():
            return _troubled(f"pytest stopped with status {status}")
        return Trial(*json.loads((folder / "trial").read_text()))


@contextmanager
def _forking(config: pytest.Config, tests: set[Test], workers: int) -> Iterator[_Try]:
    """Each worker is a pytest that forks for every mutant which it is sent."""
    idle: SimpleQueue[Connection] = SimpleQueue()

    def attempt(requirement: Goal | None, tests: Sequence[Test]) -> Trial:
        pipe = idle.get()
        try:
            pipe.send((requirement, tests))
            if pipe.poll(2 * _patience(tests)):
                return Trial(*pipe.recv())
            pipe.close()
        except (EOFError, OSError):
            pass
        finally:
            idle.put(pipe)
        return _troubled("pytest stopped")

    def dismiss(pipe: Connection, process: subprocess.Popen[bytes]) -> None:
        pipe.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_PATIENCE_SECONDS)  # The user's hooks may have things to clear away.

    modules = [name for name in sys.modules.copy() if name.startswith("kforge_script.")]
    with ExitStack() as stack:
        for _ in range(workers):
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                order = {"tests": list(tests), "pipe": theirs.fileno(), "modules": modules}
                process, _ = stack.enter_context(_pytest(config, order, theirs.fileno()))
            stack.callback(dismiss, ours, process)
            idle.put(ours)
        yield attempt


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

    def __init__(self, folder: str, watcher: Watcher) -> None:
        self._folder, self._watcher = Path(folder), watcher
        self._order = json.loads((self._folder / "order").read_text())
        tests = [Test(*test) for test in self._order["tests"]]
        self._tests, self._files = {test.id for test in tests}, {Path(test.path) for test in tests}
        requirement = self._order.get("requirement")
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """Given a pipe, this process runs no test, and answers each request with a fork's trial."""
        if "pipe" not in self._order:
            return None
        with Connection(self._order.pop("pipe")) as pipe, suppress(EOFError):
            # What has been run on import cannot be waived now, and a fork would lose threads.
            too_late = self._watcher.report().false
            for name in self._order["modules"]:  # or each fork would import them
                import_module(name)
            gc.freeze()
            while threading.active_count() == 1 and not session.testsfailed:
                requirement, tests = pipe.recv()
                late = requirement in too_late
                pipe.send(_troubled("it ran on import") if late else self._fork(requirement, tests))
        return True

    def _fork(self, requirement: Goal | None, tests: Sequence[Test]) -> Trial:
        ours, theirs = multiprocessing.Pipe()
        session, randomness = self._session, random.getstate()

        def run() -> None:
            random.setstate(randomness)  # Forking draws a new seed, and tests may have set one.
            self._waiver.requirement, self._tests = requirement, {test.id for test in tests}
            self.pytest_collection_modifyitems(session.items)
            with suppress(session.Interrupted):
                session.config.hook.pytest_runtestloop(session=session)
            theirs.send(self._trial())

        fork = multiprocessing.get_context("fork").Process(target=run)
        with ours:
            with theirs:
                fork.start()
            try:
                return Trial(*ours.recv()) if ours.poll(_patience(tests)) else _troubled("it hung")
            except EOFError:
                return _troubled("it stopped")
            finally:
                fork.kill()
                fork.join()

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
            (self._folder / "trial").write_text(json.dumps(self._trial()))

    def _trial(self) -> Trial:
        # Every spend that the builder makes uses a lock's waiver, so its masks say nothing.
        masks = [] if self._waiver.is_lock else sorted(self._waiver.masks)
        return Trial(self._catchers, self._broken, masks, self._reached)
