"""The one recorded run: its steps, the branch that it takes, and the requirement that it fails."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from kforge_script.contract.anatomy import Anatomy, dissect_input
from kforge_script.contract.catalog import Catalog, Standard
from kforge_script.contract.failure import Failure, diagnose
from kforge_script.contract.model import Site, SourceMap
from kforge_script.contract.steps import Item, Recorder, Steps
from kforge_script.contract.successors import missing_id, wrong_successor
from kforge_script.engine import Oracle, Run, run_input, run_script
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.engine.meter import committed_units
from kforge_script.engine.observer import observers
from kforge_script.engine.run import ALONE, OUTPUT_SCRIPT, REDEEM_SCRIPT, SIGNATURE_SCRIPT
from kforge_script.errors import UndecidedError
from kforge_script.rules import Problem, RejectedError
from kforge_script.rules.scripts import witness_is_missing
from kforge_script.script import is_true
from kforge_script.spans import one_line
from kforge_script.tx import Transaction
from kforge_script.tx.signatures import awaited

Outcome = Literal["passes", "fails", "undecided", "ends", "unsigned"]

NEEDS_TRANSACTION = ("InvalidSource", "NotATransactionInput")
ORIGINS_ONLY = Catalog()


@dataclass(frozen=True, repr=False)
class RecordedRun:
    """A run, step by step. `transaction` is None for a script that ran alone."""

    run: Run
    steps: Steps
    anatomy: Anatomy
    transaction: Transaction | None = None
    index: int = 0

    @classmethod
    def of_input(
        cls,
        tx: Transaction,
        index: int,
        anatomy: Anatomy,
        oracle: Oracle = NO_ANSWERS,
        limit: int | None = None,
    ) -> Self:
        """`anatomy` is what `dissect_input` gives. A draft runs as it will once it is signed."""
        if tx.inputs[index].coin is None:
            raise UndecidedError(f"input {index} cannot run without the UTXO that it spends")
        recorder = Recorder(_source_maps(anatomy))
        oracle = oracle._replace(placeholders_pass=True)
        run = run_input(tx, index, hook=recorder, oracle=oracle, limit=limit)
        recorder.finish(run)
        return cls(run, Steps(recorder), anatomy, tx, index)

    @classmethod
    def of_script(
        cls, code: bytes, stack: Iterable[bytes | int], anatomy: Anatomy, oracle: Oracle
    ) -> Self:
        """`anatomy` is what `dissect_bytes` gives. A signature script runs its redeem script."""
        items = [Item(item) for item in run_script(b"", stack).stack]
        if anatomy.redeems and anatomy.script is not None:
            code = anatomy.script
            items += (Item(part.item or b"", part.name) for part in anatomy.witness[:-1])
        recorder = Recorder(_source_maps(anatomy), items)
        run = run_script(code, [item.data for item in items], hook=recorder, oracle=oracle)
        recorder.finish(run)
        if not (run.error or run.assumptions) and run.stack and not is_true(run.stack[-1]):
            run = run._replace(error="EvalFalse", message="the script ends with false")
        return cls(run, Steps(recorder), anatomy)

    @cached_property
    def failure(self) -> Failure | None:
        if self.outcome != "fails":
            return None
        tx, contract = self.transaction, self.anatomy.contract
        failure = diagnose(self.run, self.steps, tx, self.index)
        if contract and failure.place:
            site = self.steps.site(failure.causes[0])
            failure = failure._replace(calls=contract.calls_that_tell_apart(site))
        if not (tx and contract and failure.step):
            return failure
        zeros = (v.origin for v in failure.values if v.origin is not None and not v.data)
        opcodes = (self.steps.opcode(n).name for n in (failure.step.number, *zeros))
        words = missing_id(tx, self.index, opcodes)
        if not words and failure.relation == "equal":
            words = wrong_successor(tx, self.index, contract, [v.data for v in failure.values])
        return failure._replace(successor=words)

    @property
    def outcome(self) -> Outcome:
        """A script alone merely `ends` if it leaves no item, or several under a true."""
        run = self.run
        if self.transaction:
            return outcome_of(run, self.transaction, self.index)
        if run.error in NEEDS_TRANSACTION:
            return "undecided"
        if run.error or run.assumptions:
            return "fails" if run.error else "undecided"
        return "passes" if len(run.stack) == 1 and is_true(run.stack[0]) else "ends"

    @property
    def limit(self) -> int | None:
        """The script units that the input commits to."""
        tx = self.transaction
        return committed_units(tx.inputs[self.index], tx.version) if tx else None

    @property
    def verdict(self) -> str:
        """The requirement, the contract, the branch and the values of a failure, in one line."""
        lead = f"{self.anatomy.template} {' or '.join(self.anatomy.branches)}".rstrip()
        failure = self.failure
        if failure and (failure.relation or failure.successor):
            lead += f", where {failure.comparison}"
        if failure and failure.place:
            what = f'requirement "{failure.requirement.text}"' if failure.requirement else "a check"
            where = ", ".join(filter(None, (str(failure.place), failure.called_from)))
            lead = f"{what} fails at {where}, in {lead}"
        return one_line(lead)

    def __repr__(self) -> str:
        steps = f"{len(self.steps):,} steps"
        failure = f", {self.failure!r}" if self.failure else ""
        return f"{type(self).__name__}({self.anatomy!r} {self.outcome}, {steps}{failure})"


def outcome_of(run: Run, tx: Transaction, index: int) -> Outcome:
    if run.error:
        return "undecided" if witness_is_missing(tx, index, run.error) else "fails"
    if run.assumptions:
        return "undecided"
    return "unsigned" if awaited(tx.inputs[index].signature_script) else "passes"


def _source_maps(anatomy: Anatomy) -> dict[str, SourceMap]:
    own = anatomy.contract.source_map if anatomy.contract else {}
    pushes = {part.offset - len(part.header): Site(label=part.name) for part in anatomy.witness}
    lock = {1: Site(label="script_hash")} if anatomy.redeems else own
    return {SIGNATURE_SCRIPT: pushes, OUTPUT_SCRIPT: lock, REDEEM_SCRIPT: own, ALONE: own}


def explained(
    tx: Transaction, problem: Problem, catalog: Catalog = ORIGINS_ONLY, oracle: Oracle = NO_ANSWERS
) -> Problem:
    """The problem led by its recorded run's verdict, where it is the failure of a known script."""
    index = problem.input
    coin = None if index is None else tx.inputs[index].coin
    if index is None or coin is None or (catalog is ORIGINS_ONLY and not coin.script.origin):
        return problem
    anatomy = dissect_input(tx, index, catalog)
    if anatomy.contract is None or isinstance(anatomy.contract.source, Standard):
        return problem
    recorded = RecordedRun.of_input(tx, index, anatomy, oracle)
    if (recorded.run.error, recorded.run.script) != (problem.rule, anatomy.script):
        return problem
    in_words = recorded.failure and recorded.failure.successor  # two hashes would add nothing
    detail = f"input {index} fails" if in_words else problem.message
    return problem._replace(message=f"{recorded.verdict}: {detail}")


def rejection(
    tx: Transaction,
    problems: Sequence[Problem],
    catalog: Catalog = ORIGINS_ONLY,
    oracle: Oracle = NO_ANSWERS,
) -> RejectedError:
    """The error with which to refuse a transaction. Observers are told of it."""
    error = RejectedError(tx, [explained(tx, each, catalog, oracle) for each in problems])
    for observer in observers():
        observer.refused(error)
    return error
