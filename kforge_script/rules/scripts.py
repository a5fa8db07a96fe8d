"""Running every input, and saying what each needs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kforge_script.engine import Oracle, Run, run_input
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.meter import FREE_UNITS, MAX_UNITS, least_budget
from kforge_script.rules.report import InputReport, Problem
from kforge_script.rules.slips import likely_cause
from kforge_script.script import OPCODES
from kforge_script.tx import Transaction

# Looking for a cause takes many signature checks, so only the first few failures get one.
_MAX_CAUSES = 3


def run_scripts(tx: Transaction, oracle: Oracle) -> tuple[tuple[InputReport, ...], list[Problem]]:
    reports: list[InputReport] = []
    problems: list[Problem] = []
    total_units = 0
    for index, each in enumerate(tx.inputs):
        # Thirteen blocks' worth of work is refused already, and more would only take time.
        if each.coin is None or total_units > MAX_UNITS:
            reports.append(InputReport())
            continue
        run = run_input(tx, index, oracle=oracle)
        total_units += run.script_units
        budget = least_budget(run.script_units, tx.version) if run.completed else None
        reports.append(InputReport(run, budget))
        if run.error:
            cause = likely_cause(tx, index, run) if len(problems) < _MAX_CAUSES else None
            message = _failure(tx, index, run, budget) + (f". Cause: {cause}" if cause else "")
            problems.append(Problem(run.error, message, input=index))
        for assumption in run.assumptions:
            message = f"input {index} can pass only if {assumption}"
            problems.append(Problem("Assumption", message, "undecided", index))
        if not tx.version and each.sig_op_count is None and run.script_units > FREE_UNITS:
            message = (
                f"fields are missing: input {index} needs a sigop count, and none is given, so "
                "the compute mass and the minimum fee shown are too low"
            )
            problems.append(Problem("MissingFields", message, "undecided", index))
    if total_units > MAX_UNITS and reports[-1].run is None:
        message = f"the scripts used over {MAX_UNITS:,} units, so the later inputs were not run"
        problems.append(Problem("NotRun", message, "undecided"))
    return tuple(reports), problems


def with_least_budgets(
    tx: Transaction, reports: Sequence[InputReport], indices: Iterable[int]
) -> Transaction:
    """These inputs' budgets, or in version 0 sigop counts, raised to what their scripts need."""
    inputs = list(tx.inputs)
    for index in indices:
        each, needed = inputs[index], reports[index].compute_budget or 0
        if tx.version:
            inputs[index] = replace(each, compute_budget=max(needed, each.compute_budget))
        else:
            inputs[index] = replace(each, sig_op_count=max(needed, each.sig_op_count or 0))
    return tx if tuple(inputs) == tx.inputs else replace(tx, inputs=tuple(inputs))


def lacks_budget(tx: Transaction, index: int) -> bool:
    doubted = tx.incomplete or "computeBudget" in tx.omitted
    return doubted and tx.version > 0 and not tx.inputs[index].compute_budget


def witness_is_missing(tx: Transaction, index: int, error: str) -> bool:
    """Whether an input may fail only for a signature script or budget that its source left out."""
    no_script = tx.incomplete and not tx.inputs[index].signature_script
    return no_script or (error == EXCEEDED and lacks_budget(tx, index))


def _failure(tx: Transaction, index: int, run: Run, budget: int | None) -> str:
    place = ""
    if run.offset is not None and run.offset < len(run.script):
        name = OPCODES[run.script[run.offset]].name
        place = f" at byte {run.offset} of its {run.stage} ({name})"
    message = f"input {index} fails{place}: {run.message}"
    spend = tx.inputs[index]
    if not spend.signature_script and spend.coin and spend.coin.script.kind:
        missing = "is missing" if tx.incomplete else "is empty, so it has not been signed"
        return f"the signature script of input {index} {missing}"
    # The node reports one shortage of units, inside a proof, under another name.
    if run.error != EXCEEDED and not run.completed:
        return message
    if lacks_budget(tx, index) and budget is not None:
        return f"the computeBudget of input {index} is not known; its script needs {budget}"
    if budget is None:
        return f"{message}, and no budget would make the script pass"
    fix = f"computeBudget to {budget}" if tx.version else f"sigOpCount to {budget} and sign again"
    return f"{message}; the whole script takes {run.script_units:,}, so set {fix}"
