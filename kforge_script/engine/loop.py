"""The interpreter's one loop."""

from collections.abc import Callable, Container, Iterable
from functools import partial

from kforge_script.engine import ops  # noqa: F401 - importing registers the handlers
from kforge_script.engine.machine import (
    HANDLERS,
    MAX_STACK_ITEMS,
    CallbackError,
    Handler,
    Machine,
    Stack,
)
from kforge_script.engine.operands import pop_index, pop_items
from kforge_script.engine.taint import Guess, UnknowableError, assume, steer
from kforge_script.script import CODES, OPCODES, ErrorCode, Opcode, ScriptError, instructions
from kforge_script.script.assembly import CLOSERS, OPENERS
from kforge_script.script.instructions import (
    CONSTANTS,
    LAST_DATA_PUSH,
    MAX_DIRECT_PUSH,
    read_push,
)

MAX_OPERATIONS = 1_000_000

_OP_16, _OP_RESERVED = CODES["Op16"], CODES["OpReserved"]  # the last push, and a gap among them

_REFUSALS: dict[str, tuple[ErrorCode, str]] = {
    "reserved": ("OpcodeReserved", "is reserved, and fails when it runs"),
    "illegal": ("OpcodeReserved", "fails even in a branch that is not taken"),
    "disabled": ("OpcodeDisabled", "is disabled, and fails even in a branch that is not taken"),
    "invalid": ("InvalidOpcode", "has no meaning"),
}
_NOT_A_PUSH: tuple[ErrorCode, str] = (
    "SignatureScriptNotPushOnly",
    "is not a push, and a signature script may only push; if a redeem script starts here or "
    "just before, push it as one item instead of appending it",
)
_NO_TRANSACTION: tuple[ErrorCode, str] = (
    "InvalidSource",
    "reads the transaction, and none was given",
)


def _refusing(opcode: Opcode, name: ErrorCode, reason: str) -> Handler:
    def refuse(stack: Stack, machine: Machine) -> None:
        raise ScriptError(name, f"{opcode.name} {reason}")

    return refuse


def _handler(opcode: Opcode) -> Handler:
    refusal = _REFUSALS.get(opcode.family, _REFUSALS["invalid"])
    return HANDLERS.get(opcode.code) or _refusing(opcode, *refusal)


def _always_fails(opcode: Opcode) -> bool:
    return opcode.family in ("illegal", "disabled")


def _guessing(opcode: Opcode) -> Handler:
    def guess(stack: Stack, machine: Machine) -> bytes | None:
        if "..." not in opcode.takes:
            pop_items(stack, len(opcode.takes))
        elif opcode.family == "signature":
            for _ in ("keys", "signatures"):
                steer(machine, stack[-1])
                pop_items(stack, pop_index(stack))
        else:
            raise UnknowableError(f"{opcode.name} takes a varying number of items")
        return Guess() if opcode.gives else None

    return guess


IN_TRANSACTION = [_handler(opcode) for opcode in OPCODES]


def _mode(families: Container[str], stand_in: Callable[[Opcode], Handler]) -> list[Handler]:
    return [stand_in(op) if op.family in families else IN_TRANSACTION[op.code] for op in OPCODES]


_READING = ("lock", "introspection", "covenant")
STANDALONE = _mode(_READING, lambda opcode: _refusing(opcode, *_NO_TRANSACTION))
ANY_TRANSACTION = _mode((*_READING, "signature", "oracle"), _guessing)
PUSH_ONLY = [
    handler if opcode.code <= _OP_16 or _always_fails(opcode) else _refusing(opcode, *_NOT_A_PUSH)
    for opcode, handler in zip(OPCODES, IN_TRANSACTION, strict=True)
]

# What reads each field that a source may omit. The handlers of locks and gas look for themselves.
_READERS = {
    "version": "OpTxVersion",
    "subnetworkId": "OpTxSubnetId",
    "payload": "OpTxPayloadLen OpTxPayloadSubstr",
    "covenant": "OpAuthOutputCount OpAuthOutputIdx OpCovOutputCount OpCovOutputIdx "
    "OpOutputCovenantId OpOutputAuthorizingInput",
}


def doubting(omitted: Iterable[str]) -> list[Handler]:
    """The handlers for an incomplete transaction, which guess at the fields that it lacks."""

    def assuming(field: str, guess: Handler, stack: Stack, machine: Machine) -> bytes | None:
        assume(machine, f"the missing {field} suits the script")
        return guess(stack, machine)

    handlers = IN_TRANSACTION.copy()
    for field in omitted:
        for code in map(CODES.__getitem__, _READERS.get(field, "").split()):
            handlers[code] = partial(assuming, field, _guessing(OPCODES[code]))
    return handlers


_BRANCHING = OPENERS + CLOSERS

# How far to step over each opcode in a branch not taken. With 0, the loop must look at it.
_STRIDES = [
    1 + opcode.code
    if opcode.code <= MAX_DIRECT_PUSH
    else int(
        opcode.code > LAST_DATA_PUSH and not _always_fails(opcode) and opcode.name not in _BRANCHING
    )
    for opcode in OPCODES
]


def _pass_over(script: bytes, position: int) -> int:
    """Where the next instruction is that matters in a branch not taken."""
    stride = 0
    try:
        while stride := _STRIDES[script[position]]:
            position += stride
    except IndexError:
        if position > len(script):
            return position - stride  # a push that runs past the end
    return position


def execute(machine: Machine, script: bytes, stage: str) -> None:
    """Run one script on the machine's stacks. A `ScriptError` carries its offset."""
    machine.script, machine.stage = script, stage
    stack, limit, hook = machine.stack, machine.limit, machine.hook
    offset = position = next_look = 0
    end = len(script)
    item: bytes | None
    try:
        # CPython 3.11 specialises a loop only if it ends in an unconditional jump.
        while True:
            if position >= next_look:  # One test stands for the end, full stacks and the hook.
                room = MAX_STACK_ITEMS - len(stack) - len(machine.alt_stack)
                if room < 0 and position:
                    raise ScriptError("StackSizeExceeded", "the stacks hold more than 244 items")
                if position >= end:
                    break
                if hook is None:
                    next_look = position + room // 3 + 1  # No byte adds more than three items.
                    if next_look > end:
                        next_look = end
                else:
                    try:
                        hook(machine, offset := position)
                    except IndexError as error:
                        raise CallbackError("the hook failed") from error
            offset = position
            code = script[offset]
            if code > _OP_16 or code == _OP_RESERVED:
                position += 1
                item = machine.handlers[code](stack, machine)
                if item is None:
                    if machine.skipping:
                        position = _pass_over(script, position)
                    continue
                machine.units = units = machine.units + len(item)
                if units > limit:
                    raise machine.overdrawn()
            elif code > LAST_DATA_PUSH:
                position += 1
                item = CONSTANTS[code]
            elif code <= MAX_DIRECT_PUSH and (position := position + code + 1) <= end:
                item = script[offset + 1 : position]
            else:
                item, position = read_push(script, offset)
                if machine.skipping:
                    position = _pass_over(script, position)
                    continue
            stack.append(item)
        offset = end
    except IndexError:
        opcode = OPCODES[script[offset]]
        message = f"{opcode.name} needs more items than the stack holds ({opcode.picture})"
        raise ScriptError("InvalidStackOperation", message, offset) from None
    except ScriptError as error:
        error.offset = offset
        raise
    finally:
        if machine.keys_counted:
            _limit_operations(machine, offset)
    if machine.open_ifs:
        raise ScriptError("ErrUnbalancedConditional", "an OpIf has no OpEndIf", end)


def _limit_operations(machine: Machine, offset: int) -> None:
    """Only multisig keys, which count as operations, can take a script past the limit."""
    keys, machine.keys_counted = machine.keys_counted, 0
    if offset + keys < MAX_OPERATIONS:
        return
    reached = [each.opcode for each in instructions(machine.script[:offset])]
    reached += [OPCODES[code] for code in machine.script[offset : offset + 1]]
    count = sum(opcode.code > _OP_16 and not _always_fails(opcode) for opcode in reached)
    if keys + count > MAX_OPERATIONS:
        raise ScriptError("TooManyOperations", "the script has over 1,000,000 operations", offset)
