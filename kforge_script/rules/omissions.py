"""A fault that may lie only in what a transaction's source left out decides nothing."""

from dataclasses import replace

from kforge_script.engine import Oracle, run_input
from kforge_script.rules.report import Problem
from kforge_script.rules.scripts import witness_is_missing
from kforge_script.tx import Transaction

_VERSION_RULES = ("CovenantBindingInV0", "SubnetworksDisabled", "TxHasGas")


def in_doubt(tx: Transaction, problem: Problem, oracle: Oracle) -> Problem:
    if problem.kind == "undecided" or problem.rule == "TxDuplicateInputs":
        return problem
    hollow = tx.incomplete and not (tx.inputs and tx.outputs) and not tx.is_coinbase
    if hollow or (
        problem.input is not None and witness_is_missing(tx, problem.input, problem.rule)
    ):
        return problem._replace(kind="undecided")
    if names := _omissions_behind(tx, problem, oracle):
        message = f"{problem.message}; but the source omits {', '.join(names)}, taken here as zero"
        return problem._replace(message=message, kind="undecided")
    return problem


def _omissions_behind(tx: Transaction, problem: Problem, oracle: Oracle) -> list[str]:
    names = [name for name in tx.omitted if name != "computeBudget"]
    if problem.rule in _VERSION_RULES:
        return [name for name in names if name in ("version", "subnetworkId")]
    if problem.rule == "UnsatisfiedLockTime":
        names = [name for name in names if name in ("sequence", "lockTime")]
    if not names or problem.input is None:
        return []
    # The engine assumes the best of what an incomplete transaction lacks.
    failed = run_input(tx, problem.input, oracle=oracle).error == problem.rule
    excused = (
        failed and not run_input(replace(tx, incomplete=True), problem.input, oracle=oracle).error
    )
    return names if excused else []
