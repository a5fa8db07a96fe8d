"""Time locks. Unlike Bitcoin's, they pop their operand and read it unsigned.

An operand that fails stays on the stack, where the builder learns which lock to set.
"""

from kforge_script.engine.machine import Machine, Stack, handles
from kforge_script.engine.taint import assume
from kforge_script.script import ScriptError
from kforge_script.tx.parts import FINAL_SEQUENCE, SEQUENCE_DISABLED, SEQUENCE_MASK
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

_LOCKS_HOLD = "the missing lock time and sequences satisfy the script's locks"


def lock_value(item: bytes) -> int:
    if len(item) > 8:
        raise ScriptError("NumberTooBig", f"a lock takes at most 8 bytes, not {len(item):,}")
    return int.from_bytes(item, "little")


def _with_unit(time: int) -> str:
    return f"DAA score {time:,}" if time < LOCK_TIME_THRESHOLD else f"{time:,} milliseconds"


def _unsatisfied(message: str) -> ScriptError:
    return ScriptError("UnsatisfiedLockTime", message)


@handles("OpCheckLockTimeVerify")
def absolute(stack: Stack, machine: Machine) -> None:
    needed, given = lock_value(stack[-1]), machine.tx.lock_time
    if machine.tx.incomplete:
        assume(machine, _LOCKS_HOLD)
    elif needed > given or needed < LOCK_TIME_THRESHOLD <= given:
        message = f"the script needs a lock time of at least {_with_unit(needed)}"
        raise _unsatisfied(f"{message}, and the transaction has {_with_unit(given)}")
    elif machine.tx.inputs[machine.index].sequence == FINAL_SEQUENCE:
        raise _unsatisfied("the input's sequence is final, which disables lock times; use 0")
    stack.pop()


@handles("OpCheckSequenceVerify")
def relative(stack: Stack, machine: Machine) -> None:
    needed, given = lock_value(stack[-1]), machine.tx.inputs[machine.index].sequence
    if machine.tx.incomplete:
        assume(machine, _LOCKS_HOLD)
    elif not needed & SEQUENCE_DISABLED:
        needed &= SEQUENCE_MASK
        if given & SEQUENCE_DISABLED or needed > given & SEQUENCE_MASK:
            has = (
                "relative locks off" if given & SEQUENCE_DISABLED else f"{given & SEQUENCE_MASK:,}"
            )
            message = f"the script needs a sequence of {needed:,} (in DAA score, not seconds)"
            raise _unsatisfied(f"{message}, and the input has {has}")
    stack.pop()
