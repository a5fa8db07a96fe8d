"""Saying a script's failure in its template's own words."""

from collections.abc import Iterable

from kforge_script.engine import Machine, run_input
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.rules import Problem, RejectedError
from kforge_script.script import CODES
from kforge_script.template.recognition import recognise
from kforge_script.template.source import Source
from kforge_script.template.syntax import Requirement
from kforge_script.tx import Transaction

_CLOSERS = (CODES["OpElse"], CODES["OpEndIf"])


def failed_requirement(
    tx: Transaction, index: int, sources: Iterable[Source]
) -> Requirement | None:
    """The requirement at which an input stops. A false ending blames the last that ran."""
    last = 0

    def note(machine: Machine, offset: int) -> None:
        nonlocal last
        if not machine.skipping and machine.script[offset] not in _CLOSERS:
            last = offset

    run = run_input(tx, index, hook=note)
    if run.error in (None, EXCEEDED, "CleanStack") or run.stage != REDEEM_SCRIPT:
        return None
    program = recognise(run.script, sources)
    return program.requirement_at(last) if program else None


def failing(requirement: Requirement) -> str:
    return f'requirement "{requirement.text}" fails at {requirement.place}'


def with_requirement(tx: Transaction, problem: Problem, sources: Iterable[Source]) -> Problem:
    """The problem led by its requirement, where it is a script's failure and has one."""
    if problem.input is None or problem.rule != run_input(tx, problem.input).error:
        return problem
    requirement = failed_requirement(tx, problem.input, sources)
    if requirement is None:
        return problem
    return problem._replace(message=f"{failing(requirement)}: {problem.message}")


def with_requirements(error: RejectedError, sources: Iterable[Source]) -> RejectedError:
    tx, known = error.transaction, list(sources)
    return RejectedError(tx, [with_requirement(tx, problem, known) for problem in error.problems])
