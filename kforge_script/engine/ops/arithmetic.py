"""Arithmetic on signed numbers of up to 8 bytes (KIP-10), in any encoding."""

import operator
from collections.abc import Callable
from functools import partial

from kforge_script.engine.machine import Handler, Machine, Stack, handles
from kforge_script.engine.operands import pop_items
from kforge_script.script import ScriptError, decode_number, encode_number


def _unary(function: Callable[[int], int]) -> Handler:
    return lambda stack, machine: encode_number(function(decode_number(stack.pop())))


def _binary(function: Callable[[int, int], int]) -> Handler:
    return lambda stack, machine: encode_number(
        function(decode_number(stack.pop(-2)), decode_number(stack.pop()))
    )


def _divide(a: int, b: int) -> int:
    """Round towards zero, as the node does and Python does not."""
    if b == 0:
        raise ScriptError("InvalidState", "division by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_OPERATIONS = {
    "Op1Add": _unary(partial(operator.add, 1)),
    "Op1Sub": _unary(partial(operator.add, -1)),
    "OpNegate": _unary(operator.neg),
    "OpAbs": _unary(abs),
    "OpNot": _unary(operator.not_),
    "Op0NotEqual": _unary(bool),
    "OpAdd": _binary(operator.add),
    "OpSub": _binary(operator.sub),
    "OpMul": _binary(operator.mul),
    "OpDiv": _binary(_divide),
    "OpMod": _binary(lambda a, b: a - b * _divide(a, b)),
    "OpBoolAnd": _binary(lambda a, b: bool(a and b)),
    "OpBoolOr": _binary(lambda a, b: bool(a or b)),
    "OpNumEqual": _binary(operator.eq),
    "OpNumNotEqual": _binary(operator.ne),
    "OpLessThan": _binary(operator.lt),
    "OpGreaterThan": _binary(operator.gt),
    "OpLessThanOrEqual": _binary(operator.le),
    "OpGreaterThanOrEqual": _binary(operator.ge),
    "OpMin": _binary(min),
    "OpMax": _binary(max),
}
for _name, _handler in _OPERATIONS.items():
    handles(_name)(_handler)


@handles("OpNumEqualVerify")
def equal_verify(stack: Stack, machine: Machine) -> None:
    a, b = decode_number(stack.pop(-2)), decode_number(stack.pop())
    if a != b:
        raise ScriptError("VerifyError", f"{a:,} differs from {b:,}")


@handles("OpWithin")
def within(stack: Stack, machine: Machine) -> bytes:
    value, low, high = map(decode_number, pop_items(stack, 3))
    return encode_number(low <= value < high)
