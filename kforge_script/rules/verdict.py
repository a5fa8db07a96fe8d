"""Every rule, applied to one transaction."""

from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.rules.consensus import consensus_problems
from kforge_script.rules.locks import lock_problems
from kforge_script.rules.relay import relay_problems
from kforge_script.rules.report import Problem, Report
from kforge_script.rules.scripts import run_scripts, witness_is_missing
from kforge_script.tx import Transaction, mass_of


def check(
    tx: Transaction,
    *,
    daa_score: int | None = None,
    median_time: int | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Report:
    """The node's verdict, given that the coins are unspent and that nothing conflicts."""
    if not isinstance(tx, Transaction):
        raise InputError("check takes a Transaction; make one with read_transaction")
    mass = mass_of(tx)
    inputs, script_problems = run_scripts(tx, oracle)
    problems = (
        *consensus_problems(tx),
        *script_problems,
        *lock_problems(tx, daa_score, median_time),
        *relay_problems(tx, mass),
    )
    if tx.incomplete:
        problems = tuple(_in_doubt(tx, problem) for problem in problems)
    return Report(tx, mass, problems, inputs)


def _in_doubt(tx: Transaction, problem: Problem) -> Problem:
    """A fault that may lie only in what the source left out decides nothing."""
    doubtful = not (tx.inputs and tx.outputs) and not tx.is_coinbase
    if problem.input is not None and problem.rule != "TxDuplicateInputs":
        doubtful = doubtful or witness_is_missing(tx, problem.input, problem.rule)
    return problem._replace(kind="undecided") if doubtful else problem
