"""Recording what each test shows of its templates, and adding it up."""

from collections import defaultdict
from collections.abc import Generator
from dataclasses import astuple

import pytest

from kforge_script.contract import Source
from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.testing.goals import Goal, goals_of
from kforge_script.testing.mutation import Outcome, Test, mutate
from kforge_script.testing.summary import Summary
from kforge_script.testing.watcher import Watcher


def _chosen(config: pytest.Config) -> list[Source]:
    try:
        return [Template.load(name).source for name in config.option.kforge_template]
    except InputError as error:
        raise pytest.UsageError(f"--kforge-template: {error}") from None


class Reporter:
    """Puts what the watcher saw on each test's last report, as data that pytest-xdist carries."""

    def __init__(self, config: pytest.Config, watcher: Watcher) -> None:
        self._watcher = watcher
        self._sent: set[Goal] = set()
        _chosen(config)  # so that the watcher knows them

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "teardown":
            seen = self._watcher.report()
            news = {"goals": seen.goals, "met": seen.met - self._sent, "unmet": seen.false}
            found = {key: [astuple(goal) for goal in goals] for key, goals in news.items()}
            report.kforge = {**found, "path": str(item.path)}  # type: ignore[attr-defined]
            self._sent |= seen.met
        return report


class Coverage:
    """Adds up the tests' findings, runs the mutants, and reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._chosen = {goal for source in _chosen(config) for goal in goals_of(source)}
        self._templates = {goal.template for goal in self._chosen}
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
        option, named = self._config.option, self._templates
        goals = self._chosen | {g for g in self._goals if g.template in named or not named}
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
