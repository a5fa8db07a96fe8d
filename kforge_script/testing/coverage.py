"""Recording what each test shows of its templates, and adding it up."""

import inspect
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import astuple
from traceback import walk_stack
from typing import Any

import pytest

from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.rules import RejectedError
from kforge_script.template import Source
from kforge_script.template.library import LOADED
from kforge_script.testing.goals import Goal, goals_of, template_id
from kforge_script.testing.mutation import Outcome, Test, mutate
from kforge_script.testing.summary import Summary
from kforge_script.testing.watching import Watch, failed_requirements, running, watching


def _chosen(config: pytest.Config) -> list[Source]:
    try:
        return [Template.load(name).source for name in config.option.kforge_template]
    except InputError as error:
        raise pytest.UsageError(f"--kforge-template: {error}") from None


def _in_builder() -> bool:
    modules = (
        str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(inspect.currentframe())
    )
    return any(module.startswith("kforge_script.build.") for module in modules)


class Recorder:
    """Watches every run in the process that runs the tests.

    Its findings travel on each test's last report, as plain data, which pytest-xdist carries.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._chosen = _chosen(config)
        self._known: set[str] = set()
        self._sent: set[Goal] = set()
        self._goals: set[Goal] = set()
        self._met: set[Goal] = set()
        self._unmet: set[Goal] = set()
        undo = ExitStack()
        undo.enter_context(running(watching(self._note_run)))
        self._watch_refusals(undo.enter_context(pytest.MonkeyPatch.context()))
        config.add_cleanup(undo.close)

    def _watch_refusals(self, patch: pytest.MonkeyPatch) -> None:
        """Whoever catches it, a refusal counts, and only it shows a lock that has not passed."""
        initialise = RejectedError.__init__

        def note(error: RejectedError, *arguments: Any, **options: Any) -> None:
            initialise(error, *arguments, **options)
            failed = failed_requirements(error)
            self._met |= failed
            self._unmet |= failed

        patch.setattr(RejectedError, "__init__", note)

    def _note_run(self, watch: Watch) -> None:
        self._declare(chart.program.source for chart in watch.charts)
        self._met.update(site.line for site in watch.sites)
        self._unmet |= watch.unmet
        if watch.passed:
            self._met.update(watch.branches())
        elif watch.unmet and not _in_builder():  # It fails on purpose, to learn which locks to set.
            self._met |= watch.unmet

    def _declare(self, sources: Iterable[Source]) -> None:
        for source in sources:
            if template_id(source) not in self._known:
                self._known.add(template_id(source))
                self._goals |= goals_of(source)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._declare(list(LOADED))
        if report.when == "teardown":
            news = {"goals": self._goals, "met": self._met - self._sent, "unmet": self._unmet}
            found = {key: [astuple(goal) for goal in goals] for key, goals in news.items()}
            report.kforge = {**found, "path": str(item.path)}  # type: ignore[attr-defined]
            self._sent |= self._met
            self._goals, self._met, self._unmet = set(), set(), set()
        return report


class Coverage:
    """Adds up the tests' findings, runs the mutants, and reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._chosen = {goal for source in _chosen(config) for goal in goals_of(source)}
        self._goals: set[Goal] = set()
        self._met: set[Goal] = set()
        self._seconds: dict[str, float] = {}  # of each test that has passed
        self._witnesses: defaultdict[Goal, list[Test]] = defaultdict(list)
        self._summary: Summary | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._seconds[report.nodeid] = report.duration
        if found := getattr(report, "kforge", None):
            self._goals.update(Goal(*row) for row in found["goals"])
            self._met.update(Goal(*row) for row in found["met"])
            for row in found["unmet"] if report.nodeid in self._seconds else ():
                test = Test(report.nodeid, found["path"], self._seconds[report.nodeid])
                self._witnesses[Goal(*row)].append(test)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        option, goals = self._config.option, self._chosen or self._goals
        if not option.collectonly:
            wanted = option.kforge_mutate
            outcomes = self._mutate(goals) if wanted and not session.testsfailed else None
            self._summary = Summary(goals, self._met, outcomes, mutation_wanted=wanted)
        return result

    def _mutate(self, goals: set[Goal]) -> dict[Goal, Outcome]:
        requirements = sorted(goal for goal in goals if goal.kind == "requirement")
        tests = {goal: self._witnesses[goal] if goal in self._met else [] for goal in requirements}
        return mutate(self._config, tests)

    def _fails_run(self) -> bool:
        return self._config.option.kforge_strict and not (self._summary and self._summary.complete)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._summary and self._fails_run() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary is None:
            return
        terminalreporter.section("kforge coverage")
        for line in self._summary.lines():
            terminalreporter.line(line)
        if self._fails_run():
            terminalreporter.line("FAILED: --kforge-strict allows no gaps", red=True, bold=True)
