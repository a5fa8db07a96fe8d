"""Running an input or a script step by step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from kforge_script.engine import Oracle, Run, run_input, run_script
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.engine.meter import committed_units
from kforge_script.engine.run import OUTPUT_SCRIPT, REDEEM_SCRIPT, SIGNATURE_SCRIPT
from kforge_script.errors import InputError, UndecidedError
from kforge_script.explain.anatomy import Anatomy
from kforge_script.explain.catalog import Catalog, TemplateLike
from kforge_script.explain.diagnosis import Failure, diagnose
from kforge_script.explain.naming import named_by_use
from kforge_script.explain.recording import Item, Names, Recorder
from kforge_script.explain.spends import dissect_bytes, dissect_input
from kforge_script.explain.steps import Steps
from kforge_script.rules.scripts import witness_is_missing
from kforge_script.script import assemble, is_true
from kforge_script.template.syntax import Picture
from kforge_script.tx import Transaction

Outcome = Literal["passes", "fails", "undecided", "ends"]

TOP_ITEMS = 32  # of each stack, in a step's record

_ALONE = "script"  # the engine's name for a script that runs with no input around it
NEEDS_TRANSACTION = ("InvalidSource", "NotATransactionInput")


@dataclass(frozen=True)
class Trace:
    """A run, step by step. `transaction` is None for a script that ran alone."""

    run: Run
    steps: Steps
    anatomy: Anatomy
    transaction: Transaction | None = None
    index: int = 0

    @cached_property
    def failure(self) -> Failure | None:
        fails = self.outcome == "fails"
        return diagnose(self.run, self.steps, self.transaction, self.index) if fails else None

    @property
    def outcome(self) -> Outcome:
        """A script alone merely `ends` if it leaves anything but one true item."""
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

    def names_in(self, stage: str) -> Names:
        return _names_in(self.anatomy, stage)

    def text(self, last: int | None = None, width: int = 100) -> str:
        """As `kforge trace` prints it: after a failure the last few steps, and otherwise all."""
        from kforge_script.explain.layout import as_text
        from kforge_script.explain.trace_text import trace_lines

        return as_text(trace_lines(self, last, width))

    __str__ = text

    def records(self, top: int = TOP_ITEMS) -> Iterator[dict[str, Any]]:
        """As `kforge trace --json` prints it."""
        from kforge_script.explain.records import step_records

        return step_records(self, top)

    def __repr__(self) -> str:
        failure = f", {self.failure!r}" if self.failure else ""
        return f"Trace({self.anatomy!r} {self.outcome}, {len(self.steps):,} steps{failure})"


def outcome_of(run: Run, tx: Transaction, index: int) -> Outcome:
    if run.error:
        return "undecided" if witness_is_missing(tx, index, run.error) else "fails"
    return "undecided" if run.assumptions else "passes"


def trace(
    tx: Transaction,
    index: int = 0,
    *,
    templates: Iterable[TemplateLike] = (),
    artifacts: Iterable[Any] = (),
    oracle: Oracle = NO_ANSWERS,
) -> Trace:
    """Run one input as the node does, and keep every step."""
    return trace_input(tx, index, Catalog(templates, artifacts), oracle)


def trace_input(tx: Transaction, index: int, catalog: Catalog, oracle: Oracle) -> Trace:
    if not 0 <= index < len(tx.inputs):
        raise InputError(f"there is no input {index}: the transaction has {len(tx.inputs)}")
    if tx.inputs[index].coin is None:
        raise UndecidedError(f"input {index} cannot run without the coin that it spends")
    anatomy = named_by_use(dissect_input(tx, index, catalog), tx, index)
    recorder = Recorder(lambda stage: _names_in(anatomy, stage))
    run = run_input(tx, index, hook=recorder, oracle=oracle)
    return Trace(run, _steps(recorder, run, anatomy, (), _own_stage(anatomy)), anatomy, tx, index)


def trace_script(
    script: str | bytes,
    stack: Iterable[bytes | int] = (),
    *,
    templates: Iterable[TemplateLike] = (),
    artifacts: Iterable[Any] = (),
    oracle: Oracle = NO_ANSWERS,
) -> Trace:
    """Run assembly or bytes with no transaction. A signature script runs its redeem script."""
    code = assemble(script) if isinstance(script, str) else bytes(script)
    return trace_bytes(code, stack, Catalog(templates, artifacts), oracle)


def trace_bytes(
    code: bytes, stack: Iterable[bytes | int], catalog: Catalog, oracle: Oracle
) -> Trace:
    anatomy = dissect_bytes(code, catalog)
    items = [Item(item) for item in run_script(b"", stack).stack]
    if anatomy.redeems and anatomy.script is not None:
        code = anatomy.script
        items += (Item(part.item or b"", part.name) for part in anatomy.witness[:-1])
    recorder = Recorder(lambda stage: _names_in(anatomy, stage), items)
    run = run_script(code, [item.data for item in items], hook=recorder, oracle=oracle)
    return Trace(run, _steps(recorder, run, anatomy, tuple(items), _ALONE), anatomy)


def _steps(
    recorder: Recorder, run: Run, anatomy: Anatomy, initial: tuple[Item, ...], stage: str
) -> Steps:
    recorder.finish(run)
    program = anatomy.identity.program if anatomy.identity else None
    return Steps(recorder.moves, recorder.scripts, initial, program, stage)


def _own_stage(anatomy: Anatomy) -> str:
    return REDEEM_SCRIPT if anatomy.redeems else OUTPUT_SCRIPT


def _names_in(anatomy: Anatomy, stage: str) -> Names:
    if stage == SIGNATURE_SCRIPT:
        return Names({part.offset - len(part.header): part.name for part in anatomy.witness}, {})
    if stage not in (_own_stage(anatomy), _ALONE):
        return Names({1: "script_hash"}, {})
    if anatomy.identity is None:
        return Names({}, {})
    pictures: defaultdict[int, list[Picture]] = defaultdict(list)
    if program := anatomy.identity.program:
        for offset, word in zip(program.offsets, program.words, strict=True):
            if word.picture:
                pictures[offset].append(word.picture)
    return Names(anatomy.identity.labels, dict(pictures))
