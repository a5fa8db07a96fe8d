"""Running an input, or a few opcodes, from start to verdict, as kaspa-txscript's `lib.rs` does."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from kforge_script.engine.loop import (
    ANY_TRANSACTION,
    IN_TRANSACTION,
    PUSH_ONLY,
    STANDALONE,
    doubting,
    execute,
)
from kforge_script.engine.machine import NO_ANSWERS, Hook, Machine, Oracle
from kforge_script.engine.meter import MAX_UNITS, UNITS_PER_GRAM, committed_units
from kforge_script.engine.observer import observers
from kforge_script.engine.taint import Guess, UnknowableError, assume
from kforge_script.errors import InputError
from kforge_script.script import ErrorCode, ScriptError, assemble, encode_number, is_true
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.tx import Transaction

SIGNATURE_SCRIPT = "signature script"
OUTPUT_SCRIPT = "output script"
REDEEM_SCRIPT = "redeem script"
ALONE = "script"  # the stage of a script that runs with no input around it

_FREE_SCRIPT_BYTES = 35
_BUDGET_SUFFICES = "the budget covers the true values, which may cost less than our stand-ins"
_NO_TRANSACTION = Transaction((), ())


class Run(NamedTuple):
    """How a script ended.

    `error` is the node's name for the failure, at `offset` in `script`, which is the `stage`.
    A run with `assumptions` and no error has passed only if they hold. `script_units` is measured
    without the input's limit, and `completed` says whether the script passes without that limit.
    """

    error: ErrorCode | None
    message: str | None
    stage: str
    script: bytes
    offset: int | None
    script_units: int
    completed: bool
    assumptions: tuple[str, ...]
    stack: list[bytes]
    alt_stack: list[bytes]

    def __repr__(self) -> str:
        place = f" at byte {self.offset} of the {self.stage}" if self.offset is not None else ""
        passed = "undecided" if self.assumptions else "passed"
        outcome = f"{self.error}{place}" if self.error else passed
        return f"Run({outcome}, {self.script_units:,} script units)"


def run_input(
    tx: Transaction,
    index: int,
    *,
    hook: Hook | None = None,
    oracle: Oracle = NO_ANSWERS,
    limit: int | None = None,
) -> Run:
    """Run one input as the node does, under the units that it commits to or else `limit`."""
    spend = tx.input(index)
    if limit is None:
        limit = committed_units(spend, tx.version)
    machine = Machine(PUSH_ONLY, tx, index, limit, hook, oracle, [], [])
    run = _finish(machine, _spend)
    if machine.units <= limit or limit >= MAX_UNITS:
        return run
    unlimited = Machine(PUSH_ONLY, tx, index, MAX_UNITS, None, oracle, [], [])
    free = _finish(unlimited, _spend)
    if max(machine.certain_units, unlimited.certain_units) <= limit:
        # Only what was guessed overdraws the budget.
        return free._replace(assumptions=(*free.assumptions, _BUDGET_SUFFICES))
    return run._replace(
        script_units=free.script_units, completed=free.completed, assumptions=free.assumptions
    )


def run_script(
    script: str | bytes,
    stack: Iterable[bytes | int] = (),
    tx: Transaction | None = None,
    *,
    index: int = 0,
    hook: Hook | None = None,
    oracle: Oracle = NO_ANSWERS,
) -> Run:
    """Run assembly or bytes on a stack, top last, and leave whatever remains for inspection."""
    code = assemble(script) if isinstance(script, str) else bytes(script)
    if tx and not (0 <= index < len(tx.inputs) and tx.inputs[index].coin):
        raise InputError(f"the transaction needs an input {index}, with the UTXO that it spends")
    if isinstance(stack, bytes):
        raise InputError("stack takes a list, even of one")
    handlers = STANDALONE if not tx else doubting(tx.omitted) if tx.incomplete else IN_TRANSACTION
    items = list(map(_item, stack))
    machine = Machine(handlers, tx or _NO_TRANSACTION, index, MAX_UNITS, hook, oracle, items, [])

    def run_alone(machine: Machine) -> None:
        _limit_size(code)
        execute(machine, code, ALONE)

    return _finish(machine, run_alone)


def foresee(script: bytes, stack: Iterable[bytes], hook: Hook) -> None:
    """Run a script for its hook to see, with a guess for all that a transaction would decide."""
    machine = Machine(
        ANY_TRANSACTION, _NO_TRANSACTION, 0, MAX_UNITS, hook, NO_ANSWERS, [*stack], []
    )
    assume(machine, "some transaction suits the script")
    _finish(machine, partial(execute, script=script, stage=ALONE))


def fold(code: int, operands: Iterable[bytes]) -> tuple[list[bytes], int]:
    """The stack and the units after one opcode that needs no transaction, for static analysis.

    Raises `ScriptError` where the opcode fails.
    """
    machine = Machine(STANDALONE, _NO_TRANSACTION, 0, MAX_UNITS, None, NO_ANSWERS, [*operands], [])
    execute(machine, bytes([code]), ALONE)
    return machine.stack, machine.units


def _item(value: bytes | int) -> bytes:
    if isinstance(value, int):
        return encode_number(value)
    if not isinstance(value, bytes | bytearray):
        raise InputError(f"a stack item is bytes or an int, not {type(value).__name__}")
    return bytes(value)


def _finish(machine: Machine, work: Callable[[Machine], None]) -> Run:
    name = message = offset = None
    completed = False
    try:
        work(machine)
        completed = not machine.path_uncertain
    except UnknowableError as error:
        machine.assumptions += (str(error),)
    except ScriptError as error:
        if not (machine.path_uncertain or machine.certain_units <= MAX_UNITS < machine.units):
            name, message, offset = error.name, error.message, error.offset
    ending = (
        name,
        message,
        machine.stage,
        machine.script,
        offset,
        machine.units,
        completed,
        machine.assumptions,
        machine.stack,
        machine.alt_stack,
    )
    return tuple.__new__(Run, ending)  # A named tuple's own constructor is twice as slow.


def _limit_size(script: bytes) -> None:
    if len(script) > MAX_SCRIPT_SIZE:
        raise ScriptError("ScriptSize", f"a script of {len(script):,} bytes is over 1,000,000")


def _admit_unusual(machine: Machine, witness: bytes, lock: bytes) -> None:
    machine.charge(max(0, len(lock) - _FREE_SCRIPT_BYTES) * UNITS_PER_GRAM)
    if not witness and not lock:
        raise ScriptError("EvalFalse", "both scripts are empty")
    _limit_size(witness)
    _limit_size(lock)


def _spend(machine: Machine) -> None:
    tx = machine.tx
    spend = tx.inputs[machine.index]
    if spend.coin is None:
        raise UnknowableError(f"the UTXO that input {machine.index} spends is not known")
    lock, witness, stack = spend.coin.script, bytes(spend.signature_script), machine.stack
    if lock.version:
        return  # Consensus lets anyone spend a script of an unknown version.
    if len(lock.script) > _FREE_SCRIPT_BYTES or not 0 < len(witness) <= MAX_SCRIPT_SIZE:
        _admit_unusual(machine, witness, lock.script)
    execute(machine, witness, SIGNATURE_SCRIPT)
    machine.handlers = doubting(tx.omitted) if tx.incomplete else IN_TRANSACTION
    top = stack[-1] if stack else b""
    execute(machine, lock.script, OUTPUT_SCRIPT)
    if lock.kind == "script-hash":
        if not stack.pop():
            message = "the last item pushed is not the redeem script that the UTXO is locked to"
            raise ScriptError("EvalFalse", message, len(lock.script) - 1)
        if watching := observers():
            redeem: Callable[[], None] = partial(execute, machine, top, REDEEM_SCRIPT)
            for observer in watching:
                redeem = partial(observer.run, machine, top, redeem)
            redeem()
        else:
            execute(machine, top, REDEEM_SCRIPT)
    if len(stack) != 1 or not (is_true(stack[0]) or isinstance(stack[0], Guess)):
        raise _bad_ending(machine)


def _bad_ending(machine: Machine) -> ScriptError:
    end, extra = len(machine.script), len(machine.stack) - 1
    if extra > 0:
        message = f"the script must end with one item and leaves {extra + 1}; trim the witness"
        return ScriptError("CleanStack", message, end)
    if extra < 0:
        return ScriptError("EmptyStack", "the script must end with one item and leaves none", end)
    message = "the script ends with false"
    if machine.stage == OUTPUT_SCRIPT and machine.script[-1:] in (b"\xab", b"\xac"):
        message = "the signature is not this key's for this transaction; sign after the last change"
    return ScriptError("EvalFalse", message, end)
