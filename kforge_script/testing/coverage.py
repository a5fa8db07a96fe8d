"""Recording what each test shows of its contracts, adding it up, and reporting the gaps."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import NamedTuple

import pytest

from kforge_script.contract import Source
from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.spans import columns, harmless, plain
from kforge_script.testing.goals import Goal, goals_of
from kforge_script.testing.mutation import Fate, Test, mutate
from kforge_script.testing.watcher import RunWatcher

_HEADING = ["template", "lines run", "branches passed", "seen to fail", "mutants caught"]
_GAPS = {"line": "never run", "branch": "never passed", "requirement": "never seen to fail"}


class Gap(NamedTuple):
    goal: Goal
    verdict: str
    reason: str = ""

    def __str__(self) -> str:
        goal = self.goal
        subject = f'"{goal.text}"' if goal.kind == "requirement" else goal.text
        reason = f" ({self.reason})" if self.reason else ""
        return f"  {goal.place}  {self.verdict}: {subject}{reason}"


@dataclass(frozen=True)
class Totals:
    """`fates` is None where no mutant was run."""

    goals: set[Goal]
    met: set[Goal]
    fates: Mapping[Goal, Fate] | None
    mutation_wanted: bool

    @property
    def complete(self) -> bool:
        return bool(self.goals) and all(each.verdict == "excused" for each in self.gaps)

    @cached_property
    def gaps(self) -> list[Gap]:
        """One for each line, however many of its instructions never ran."""
        ordered = sorted(self.goals, key=lambda goal: (goal.file, goal.line, goal.kind))
        found = filter(None, map(self._gap, ordered))
        return list({(each.goal.template, str(each)): each for each in found}.values())

    def _gap(self, goal: Goal) -> Gap | None:
        fate = (self.fates or {}).get(goal)
        if goal in self.met and (fate is None or fate.verdict == "caught"):
            return None
        if goal.redundant is not None:
            return Gap(goal, "excused", f"redundant: {goal.redundant}")
        if goal in self.met and fate:
            return Gap(goal, f"mutant {fate.verdict}", fate.reason)
        if goal.kind == "unmapped":
            return Gap(goal, "lines not measured", "it has no source map")
        return Gap(goal, _GAPS[goal.kind])

    def lines(self) -> Iterator[str]:
        templates = sorted({goal.template for goal in self.goals})
        if not templates:
            yield "no test loaded a template"
            return
        rows = [self._row(template) for template in templates]
        heading = _HEADING[: len(rows[0])]
        for line in columns([heading, *rows], "<".ljust(len(heading), ">")):
            yield "".join(map(plain, line))
        for template in templates:
            if found := [str(each) for each in self.gaps if each.goal.template == template]:
                yield from map(harmless, ("", _name(template), *found))
        if self.mutation_wanted and self.fates is None:
            yield from ("", "no mutant was run, as some tests fail already")

    def _row(self, template: str) -> list[str]:
        own = {
            kind: {g for g in self.goals if (g.template, g.kind) == (template, kind)}
            for kind in _GAPS
        }
        row = [_name(template), *(_score(goals, self.met) for goals in own.values())]
        if self.fates is not None:
            caught = {goal for goal, each in self.fates.items() if each.verdict == "caught"}
            row.append(_score(own["requirement"], caught))
        return row


def _score(goals: set[Goal], met: set[Goal]) -> str:
    """Counted in lines of the source."""
    places, missed = ({goal.place for goal in each} for each in (goals, goals - met))
    return f"{len(places - missed)}/{len(places)}"


def _name(template: str) -> str:
    return template.rpartition("#")[0]


def _chosen(config: pytest.Config) -> list[Source]:
    try:
        return [Template.load(name).source for name in config.option.kforge_template]
    except InputError as error:
        raise pytest.UsageError(f"--kforge-template: {error}") from None


class Reporter:
    """Puts what the watcher saw on each test's last report, as data that pytest-xdist carries."""

    def __init__(self, config: pytest.Config, watcher: RunWatcher) -> None:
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
    """Adds up what the tests show, runs the mutants, and reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._chosen = {goal for source in _chosen(config) for goal in goals_of(source)}
        self._templates = {goal.template for goal in self._chosen}
        self._goals: set[Goal] = set()
        self._met: set[Goal] = set()
        self._seconds: dict[str, float] = {}  # of each test that has passed
        self._witnesses: defaultdict[Goal, list[Test]] = defaultdict(list)
        self._totals: Totals | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._seconds[report.nodeid] = report.duration
        if found := getattr(report, "kforge", None):
            self._goals.update(Goal(*row) for row in found["goals"])
            self._met.update(Goal(*row) for row in found["met"])
            for row in found["unmet"] if report.nodeid in self._seconds else ():
                test = Test(report.nodeid, found["path"], self._seconds[report.nodeid])
                self._witnesses[Goal(*row)].append(test)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # after the line of progress has ended
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        result = yield
        option, named = self._config.option, self._templates
        goals = self._chosen | {g for g in self._goals if g.template in named or not named}
        if not option.collectonly:
            wanted = option.kforge_mutate
            fates = self._mutate(goals) if wanted and not session.testsfailed else None
            self._totals = Totals(goals, self._met, fates, mutation_wanted=wanted)
        return result

    def _mutate(self, goals: set[Goal]) -> dict[Goal, Fate]:
        requirements = sorted(goal for goal in goals if goal.kind == "requirement")
        tests = {goal: self._witnesses[goal] if goal in self._met else [] for goal in requirements}
        return mutate(self._config, tests)

    def _fails_run(self) -> bool:
        return self._config.option.kforge_strict and not (self._totals and self._totals.complete)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._totals and self._fails_run() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._totals is None:
            return
        terminalreporter.section("kforge coverage")
        for line in self._totals.lines():
            terminalreporter.line(line)
        if self._fails_run():
            terminalreporter.line("FAILED: --kforge-strict allows no gaps", red=True, bold=True)
