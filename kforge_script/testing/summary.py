"""What coverage and mutation found, as lines of text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kforge_script.spans import columns, harmless, plain
from kforge_script.testing.goals import Goal
from kforge_script.testing.mutation import Outcome

_HEADING = ["template", "lines run", "branches passed", "seen to fail", "mutants caught"]
_GAPS = {"line": "never run", "branch": "never passed", "requirement": "never seen to fail"}


class Finding(NamedTuple):
    goal: Goal
    verdict: str
    reason: str = ""

    def __str__(self) -> str:
        goal = self.goal
        subject = f'"{goal.text}"' if goal.kind == "requirement" else goal.text
        return f"  {goal.place}  {self.verdict}: {subject}" + f" ({self.reason})" * bool(
            self.reason
        )


@dataclass(frozen=True)
class Summary:
    """`outcomes` is None where no mutant was run."""

    goals: set[Goal]
    met: set[Goal]
    outcomes: Mapping[Goal, Outcome] | None
    mutation_wanted: bool

    @property
    def complete(self) -> bool:
        return bool(self.goals) and all(each.verdict == "excused" for each in self.findings)

    @cached_property
    def findings(self) -> list[Finding]:
        """One for each line, however many of its instructions never ran."""
        ordered = sorted(self.goals, key=lambda goal: (goal.file, goal.line, goal.kind))
        found = filter(None, map(self._finding, ordered))
        return list({(each.goal.template, str(each)): each for each in found}.values())

    def _finding(self, goal: Goal) -> Finding | None:
        outcome = (self.outcomes or {}).get(goal)
        if goal in self.met and (outcome is None or outcome.verdict == "caught"):
            return None
        if goal.redundant is not None:
            return Finding(goal, "excused", f"redundant: {goal.redundant}")
        if goal in self.met and outcome:
            return Finding(goal, f"mutant {outcome.verdict}", outcome.reason)
        if goal.kind == "unmapped":
            return Finding(goal, "lines not measured", "it has no source map")
        return Finding(goal, _GAPS[goal.kind])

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
            if found := [str(each) for each in self.findings if each.goal.template == template]:
                yield from map(harmless, ("", _name(template), *found))
        if self.mutation_wanted and self.outcomes is None:
            yield from ("", "no mutant was run, as some tests fail already")

    def _row(self, template: str) -> list[str]:
        own = {
            kind: {g for g in self.goals if (g.template, g.kind) == (template, kind)}
            for kind in _GAPS
        }
        row = [_name(template), *(_score(goals, self.met) for goals in own.values())]
        if self.outcomes is not None:
            caught = {goal for goal, each in self.outcomes.items() if each.verdict == "caught"}
            row.append(_score(own["requirement"], caught))
        return row


def _score(goals: set[Goal], met: set[Goal]) -> str:
    """Counted in lines of the source."""
    places, missed = ({goal.place for goal in each} for each in (goals, goals - met))
    return f"{len(places - missed)}/{len(places)}"


def _name(template: str) -> str:
    return template.rpartition("#")[0]
