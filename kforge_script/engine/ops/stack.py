"""Moving and copying items. A copy costs a unit a byte, and a move is free."""

from kforge_script.engine.machine import Handler, Machine, Stack, handles
from kforge_script.engine.operands import empty_stack, small_number
from kforge_script.script import ScriptError, encode_number, is_true


def _copying(count: int, depth: int) -> Handler:
    def handler(stack: Stack, machine: Machine) -> bytes:
        for _ in range(count - 1):  # The loop pushes and meters the last.
            item = stack[-depth]
            machine.units += len(item)
            stack.append(item)
        return stack[-depth]

    return handler


handles("Op2Dup")(_copying(2, depth=2))
handles("Op3Dup")(_copying(3, depth=3))
handles("Op2Over")(_copying(2, depth=4))


def _pop_depth(stack: Stack) -> int:
    depth = small_number(stack.pop())
    if 0 <= depth < len(stack):
        return depth
    raise ScriptError("InvalidState", f"a stack of {len(stack)} has no item at depth {depth:,}")


@handles("OpToAltStack")
def to_alt_stack(stack: Stack, machine: Machine) -> None:
    machine.alt_stack.append(stack.pop())


@handles("OpFromAltStack")
def from_alt_stack(stack: Stack, machine: Machine) -> None:
    if not machine.alt_stack:
        raise empty_stack()
    stack.append(machine.alt_stack.pop())


@handles("OpDepth")
def depth(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(stack))


@handles("OpDrop")
def drop(stack: Stack, machine: Machine) -> None:
    stack.pop()


@handles("Op2Drop")
def drop_two(stack: Stack, machine: Machine) -> None:
    del stack[-2], stack[-1]


@handles("OpNip")
def nip(stack: Stack, machine: Machine) -> None:
    del stack[-2]


@handles("OpDup")
def dup(stack: Stack, machine: Machine) -> bytes:
    return stack[-1]


@handles("OpIfDup")
def dup_if_true(stack: Stack, machine: Machine) -> bytes | None:
    return stack[-1] if is_true(stack[-1]) else None


@handles("OpOver")
def over(stack: Stack, machine: Machine) -> bytes:
    return stack[-2]


@handles("OpPick")
def pick(stack: Stack, machine: Machine) -> bytes:
    return stack[-1 - _pop_depth(stack)]


@handles("OpRoll")
def roll(stack: Stack, machine: Machine) -> None:
    stack.append(stack.pop(-1 - _pop_depth(stack)))


@handles("OpSwap")
def swap(stack: Stack, machine: Machine) -> None:
    stack.append(stack.pop(-2))


@handles("Op2Swap")
def swap_two(stack: Stack, machine: Machine) -> None:
    stack += (stack.pop(-4), stack.pop(-3))


@handles("OpRot")
def rotate(stack: Stack, machine: Machine) -> None:
    stack.append(stack.pop(-3))


@handles("Op2Rot")
def rotate_two(stack: Stack, machine: Machine) -> None:
    stack += (stack.pop(-6), stack.pop(-5))


@handles("OpTuck")
def tuck(stack: Stack, machine: Machine) -> bytes:
    stack.append(stack.pop(-2))
    return stack[-2]
