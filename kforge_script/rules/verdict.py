"""Every rule, applied to one transaction."""

from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.rules.consensus import consensus_problems
from kforge_script.rules.locks import lock_problems
from kforge_script.rules.relay import relay_problems
from kforge_script.rules.report import RejectedError, Report
from kforge_script.rules.scripts import run_scripts
from kforge_script.tx import Transaction, mass_of


def check(
    tx: Transaction,
    *,
    daa_score: int | None = None,
    median_time: int | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Report:
    """The node's verdict, given that the coins are unspent and that nothing conflicts."""
    mass = mass_of(tx)
    inputs, script_problems = run_scripts(tx, oracle)
    problems = (
        *consensus_problems(tx),
        *script_problems,
        *lock_problems(tx, daa_score, median_time),
        *relay_problems(tx, mass),
    )
    return Report(tx, mass, problems, inputs)


def require_valid(tx: Transaction, oracle: Oracle = NO_ANSWERS) -> Report:
    """Raise `RejectedError` if a rule fails. A lock that must yet mature is no failure."""
    report = check(tx, oracle=oracle)
    if faults := [problem for problem in report.problems if problem.kind != "undecided"]:
        raise RejectedError(tx, faults)
    return report
