"""Joining, cutting and comparing bytes (KIP-17)."""

import operator
from collections.abc import Callable

from kforge_script.engine.machine import MAX_ITEM_SIZE, Handler, Machine, Stack, handles
from kforge_script.engine.operands import empty_stack, pop_index, small_number, substring, too_big
from kforge_script.script import ScriptError, abbreviate, decode_number, encode_number
from kforge_script.script.numbers import FALSE, MAX_NUMBER_SIZE, TRUE, encode_fixed

_INVERTED = bytes(reversed(range(256)))


@handles("OpCat")
def join(stack: Stack, machine: Machine) -> bytes:
    try:
        joined = stack.pop(-2) + stack.pop()
    except IndexError:
        raise empty_stack() from None
    if len(joined) > MAX_ITEM_SIZE:
        raise too_big(len(joined))
    return joined


@handles("OpSubstr")
def cut(stack: Stack, machine: Machine) -> bytes:
    start, end = small_number(stack.pop(-2)), small_number(stack.pop())
    if not stack:
        raise empty_stack()
    return substring(stack.pop(), start, end)


@handles("OpSize")
def size(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(stack[-1]))


@handles("OpInvert")
def invert(stack: Stack, machine: Machine) -> bytes:
    if not stack:
        raise empty_stack()
    return stack.pop().translate(_INVERTED)


def _bitwise(combine: Callable[[int, int], int]) -> Handler:
    def handler(stack: Stack, machine: Machine) -> bytes:
        if len(stack) < 2:
            raise empty_stack()
        left, right = stack.pop(-2), stack.pop()
        if len(left) != len(right):
            message = f"the operands must be of one length, not {len(left):,} and {len(right):,}"
            raise ScriptError("InvalidState", message)
        return combine(int.from_bytes(left), int.from_bytes(right)).to_bytes(len(left))

    return handler


handles("OpAnd")(_bitwise(operator.and_))
handles("OpOr")(_bitwise(operator.or_))
handles("OpXor")(_bitwise(operator.xor))


@handles("OpEqual")
def equal(stack: Stack, machine: Machine) -> bytes:
    return TRUE if stack.pop() == stack.pop() else FALSE


@handles("OpEqualVerify")
def equal_verify(stack: Stack, machine: Machine) -> None:
    left, right = stack.pop(-2), stack.pop()
    if left != right:
        raise ScriptError("VerifyError", f"{abbreviate(left)} differs from {abbreviate(right)}")


@handles("OpNum2Bin")
def widen(stack: Stack, machine: Machine) -> bytes:
    width = pop_index(stack)
    if width > MAX_NUMBER_SIZE:
        raise ScriptError("NotMinimalData", f"a number takes at most 8 bytes, not {width:,}")
    return encode_fixed(decode_number(stack.pop()), width)


@handles("OpBin2Num")
def narrow(stack: Stack, machine: Machine) -> bytes:
    return encode_number(decode_number(stack.pop()))
