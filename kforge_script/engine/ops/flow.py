"""Branches and stops. Any item can be a condition: Kaspa has no minimal-if rule."""

from kforge_script.engine.machine import Machine, Stack, handles
from kforge_script.script import ScriptError, is_true


@handles("OpNop")
def nop(stack: Stack, machine: Machine) -> None:
    pass


@handles("OpIf")
def if_true(stack: Stack, machine: Machine) -> None:
    if machine.skipping or not is_true(stack.pop()):
        machine.skipping += 1
    machine.open_ifs += 1


@handles("OpNotIf")
def if_false(stack: Stack, machine: Machine) -> None:
    if machine.skipping or is_true(stack.pop()):
        machine.skipping += 1
    machine.open_ifs += 1


@handles("OpElse")
def otherwise(stack: Stack, machine: Machine) -> None:
    if not machine.open_ifs:
        raise ScriptError("InvalidState", "OpElse has no OpIf")
    if machine.skipping <= 1:
        machine.skipping = 1 - machine.skipping


@handles("OpEndIf")
def end_if(stack: Stack, machine: Machine) -> None:
    if not machine.open_ifs:
        raise ScriptError("InvalidState", "OpEndIf has no OpIf")
    machine.open_ifs -= 1
    if machine.skipping:
        machine.skipping -= 1


@handles("OpVerify")
def verify(stack: Stack, machine: Machine) -> None:
    if not is_true(stack.pop()):
        raise ScriptError("VerifyError", "OpVerify found false")


@handles("OpReturn")
def stop(stack: Stack, machine: Machine) -> None:
    raise ScriptError("EarlyReturn", "OpReturn always fails")
