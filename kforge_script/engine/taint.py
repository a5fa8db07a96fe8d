"""Running on past a value that we cannot know, without letting it decide the verdict.

A guess taints whatever is computed from it. An opcode with a tainted operand is assumed to succeed,
so a failure that remains is one that no answer could have avoided.
"""

from kforge_script.engine.machine import Handler, Machine, Stack
from kforge_script.script import OPCODES, Opcode, ScriptError
from kforge_script.script.numbers import MAX_NUMBER_SIZE, TRUE

_COMPARISONS = ("OpEqual", "OpNumEqual")
_STEERING = ("OpIf", "OpNotIf", "OpIfDup", "OpPick", "OpRoll")
_KEEPING_SIZE = ("OpCat", "OpInvert", "OpAnd", "OpOr", "OpXor")


class Guess(bytes):
    """A stand-in for an item whose true bytes are unknown. If `sized`, its length is true."""

    sized = False


class UnknowableError(Exception):
    """The script needs something for which no stand-in would serve."""


def assume(machine: Machine, assumption: str) -> None:
    if not machine.assumptions:
        machine.handlers = list(map(_tracking, OPCODES, machine.handlers))
    if assumption not in machine.assumptions:
        machine.assumptions += (assumption,)


def guess(machine: Machine, stand_in: bytes, assumption: str, *, sized: bool = False) -> Guess:
    assume(machine, assumption)
    return _stand_in(machine, stand_in, sized)


def steer(machine: Machine, *items: bytes) -> None:
    """Note that these items choose a branch, or how much to take from the stack."""
    if Guess in map(type, items):
        machine.path_uncertain = True


def _stand_in(machine: Machine, value: bytes, sized: bool) -> Guess:
    item = Guess(value)
    item.sized = sized
    if not sized:
        machine.doubtful_units += len(item)
    return item


def _size_known(*items: bytes) -> bool:
    return all(item.sized for item in items if isinstance(item, Guess))


def _tracking(opcode: Opcode, handler: Handler) -> Handler:
    if opcode.family == "stack" or opcode.name in _STEERING:
        follow = _move
    elif opcode.takes and "..." not in opcode.takes:
        follow = _compute
    else:
        return handler  # Multisig and proofs know which items they take, and look for themselves.

    def track(stack: Stack, machine: Machine) -> bytes | None:
        operands = stack[-1:] if opcode.name in _STEERING else stack[-len(opcode.takes) :]
        if machine.skipping or Guess not in map(type, stack):
            return handler(stack, machine)
        units = machine.units
        try:
            return follow(opcode, handler, operands, machine)
        finally:
            if not _size_known(*operands):
                machine.doubtful_units += machine.units - units

    return track


def _move(opcode: Opcode, handler: Handler, operands: Stack, machine: Machine) -> bytes | None:
    if opcode.name in _STEERING:
        steer(machine, *operands)
    copy = handler(machine.stack, machine)
    if copy and not _size_known(copy):
        machine.doubtful_units += len(copy)
    return copy


def _compute(opcode: Opcode, handler: Handler, operands: Stack, machine: Machine) -> bytes | None:
    stack, base = machine.stack, len(machine.stack) - len(opcode.takes)
    if base < 0 or Guess not in map(type, operands) or _settled_by_size(opcode, operands):
        return handler(stack, machine)
    try:
        made = handler(stack, machine)
    except ScriptError:
        if machine.units > machine.limit:
            raise
        del stack[base:]
        return Guess() if opcode.gives else None
    if made is None:
        return None
    value = TRUE if opcode.name in _COMPARISONS else made
    return _stand_in(machine, value, _gives_known_size(opcode, operands))


def _settled_by_size(opcode: Opcode, operands: Stack) -> bool:
    """Whether the lengths alone decide what the opcode does."""
    sizes = [len(item) for item in operands if _size_known(item)]
    if opcode.family in ("arithmetic", "lock") or opcode.name in ("OpBin2Num", "OpNum2Bin"):
        return max(sizes, default=0) > MAX_NUMBER_SIZE
    if opcode.name in ("OpEqual", "OpEqualVerify", "OpAnd", "OpOr", "OpXor"):
        return len(set(sizes)) == 2
    return opcode.name == "OpSize" and bool(sizes)


def _gives_known_size(opcode: Opcode, operands: Stack) -> bool:
    if opcode.name in ("OpSubstr", "OpNum2Bin"):
        return Guess not in map(type, operands[1:])
    return opcode.family == "hash" or (opcode.name in _KEEPING_SIZE and _size_known(*operands))
