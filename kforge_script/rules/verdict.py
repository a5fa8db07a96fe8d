"""Every rule, applied to one transaction."""

from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.rules.consensus import consensus_problems
from kforge_script.rules.locks import lock_problems
from kforge_script.rules.omissions import in_doubt
from kforge_script.rules.relay import relay_problems
from kforge_script.rules.report import MISSING_SIGNATURES, InputReport, Problem, Report
from kforge_script.rules.scripts import run_scripts, with_least_budgets
from kforge_script.tx import Mass, Transaction, mass_of
from kforge_script.tx.signatures import as_draft, awaited


def check(
    tx: Transaction,
    *,
    daa_score: int | None = None,
    median_time: int | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Report:
    """The node's verdict, given that the UTXOs are unspent and that nothing conflicts.

    A draft is rejected for the signatures that it lacks, and otherwise judged as it will be once
    it has them.
    """
    if not isinstance(tx, Transaction):
        raise InputError("check takes a Transaction; make one with read_transaction")
    inputs, script_problems = run_scripts(tx, oracle)
    mass = signed_mass = mass_of(tx)
    doubted = [index for index, each in enumerate(inputs) if each.error or not each.run]
    if doubted and not oracle.placeholders_pass:
        draft = as_draft(tx)
        if waiting := {i for i in doubted if awaited(draft.inputs[i].signature_script)}:
            as_it_is = Report(tx, mass, tuple(script_problems), inputs)
            inputs, script_problems, signed_mass = _once_signed(as_it_is, draft, waiting, oracle)
    problems = (
        *consensus_problems(tx),
        *script_problems,
        *lock_problems(tx, daa_score, median_time),
        *relay_problems(tx, signed_mass),
    )
    if tx.incomplete or tx.omitted:
        problems = tuple(in_doubt(tx, problem, oracle) for problem in problems)
    return Report(tx, mass, problems, inputs, signed_mass)


def _once_signed(
    report: Report, draft: Transaction, waiting: set[int], oracle: Oracle
) -> tuple[tuple[InputReport, ...], list[Problem], Mass]:
    """The waiting inputs keep the node's error, and get the problems and budgets that will stay."""
    signed, later_problems = run_scripts(draft, oracle._replace(placeholders_pass=True))
    inputs = tuple(
        each._replace(compute_budget=signed[index].compute_budget) if index in waiting else each
        for index, each in enumerate(report.inputs)
    )
    counts = report.signatures
    problems = [
        *(_unsigned(report, index, *counts[index]) for index in sorted(waiting)),
        *(problem for problem in later_problems if problem.input in waiting),
        *(problem for problem in report.problems if problem.input not in waiting),
    ]
    return inputs, problems, mass_of(with_least_budgets(draft, signed, waiting))


def _unsigned(report: Report, index: int, made: int, needed: int) -> Problem:
    state = "is partly signed" if made else "has not been signed"
    message = f"input {index} {state}: it has {made} of the {needed} signatures needed"
    # The node's name for a placeholder's failure would mislead.
    error, script = report.inputs[index].error, report.transaction.inputs[index].signature_script
    return Problem(
        error if error and not awaited(script) else MISSING_SIGNATURES, message, input=index
    )
