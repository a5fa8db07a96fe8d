"""Running on past a value that we cannot know, without letting it decide the verdict.

A guess taints whatever is computed from it. A requirement on a tainted value is assumed to hold,
so a failure that remains is one that no answer could have avoided.
"""

from kforge_script.engine.machine import EXCEEDED, Handler, Machine, Stack
from kforge_script.script import OPCODES, Opcode, ScriptError
from kforge_script.script.numbers import TRUE

_REQUIREMENTS = ("OpVerify", "OpEqualVerify", "OpNumEqualVerify", "OpCheckSigVerify")
_COMPARISONS = ("OpEqual", "OpNumEqual")
_STEERING = ("OpIf", "OpNotIf", "OpIfDup", "OpPick", "OpRoll")


class Guess(bytes):
    """A stand-in for an item whose true bytes are unknown."""


class UnknowableError(Exception):
    """The script needs something for which no stand-in would serve."""


def assume(machine: Machine, assumption: str) -> None:
    if not machine.assumptions:
        machine.handlers = list(map(_tracking, OPCODES, machine.handlers))
    if assumption not in machine.assumptions:
        machine.assumptions += (assumption,)


def guess(machine: Machine, stand_in: bytes, assumption: str) -> Guess:
    assume(machine, assumption)
    return Guess(stand_in)


def _tracking(opcode: Opcode, handler: Handler) -> Handler:
    steers = opcode.name in _STEERING
    if opcode.family == "stack" and not steers:
        return handler
    varies = "..." in opcode.takes and not steers
    count = 1 if steers else len(opcode.takes)

    def track(stack: Stack, machine: Machine) -> bytes | None:
        operands = stack[:] if varies else stack[len(stack) - count :]
        depth = len(stack)
        if machine.skipping or depth < count or Guess not in map(type, operands):
            return handler(stack, machine)
        if steers:
            machine.adrift = True
            return handler(stack, machine)
        try:
            made = handler(stack, machine)
        except ScriptError as error:
            if error.name == "VerifyError" and opcode.name in _REQUIREMENTS:
                return None
            if opcode.family == "lock" and error.name == "UnsatisfiedLockTime":
                del stack[depth - 1 :]
                return None
            machine.adrift = machine.adrift or error.name != EXCEEDED
            raise
        if made is None:
            return None
        return Guess(TRUE if opcode.name in _COMPARISONS else made)

    return track
