"""Covenant ids (KIP-20). Outputs that start a covenant are not counted as continuing one."""

from kforge_script.engine.machine import Machine, Stack, handles
from kforge_script.engine.operands import coin_at, output_at, pop_hash, pop_index, pop_indices
from kforge_script.engine.taint import UnknowableError, guess
from kforge_script.script import ScriptError, encode_number
from kforge_script.tx.transaction import Covenants

NO_COVENANT = bytes(32)


def _covenants(machine: Machine) -> Covenants:
    coins = machine.tx.coins
    if coins is None or not all(coin.covenant_known for coin in coins):
        raise UnknowableError("the script accepts the UTXOs' covenant ids, which are missing")
    return machine.tx.covenants


def _authorized(machine: Machine, index: int) -> list[int]:
    if not coin_at(machine, index).covenant_known:
        raise UnknowableError(_suits(index))
    return machine.tx.covenants.authorized.get(index, [])


def _suits(index: int) -> str:
    return f"the covenant id of the UTXO of input {index}, which is missing, suits the script"


def _nth(indices: list[int], nth: int, what: str) -> bytes:
    if nth >= len(indices):
        message = f"the script asks for {what} number {nth:,}, and there are {len(indices)}"
        raise ScriptError("CovenantsError", message)
    return encode_number(indices[nth])


@handles("OpInputCovenantId")
def input_id(stack: Stack, machine: Machine) -> bytes:
    index = pop_index(stack)
    coin = coin_at(machine, index)
    if not coin.covenant_known:
        return guess(machine, NO_COVENANT, _suits(index), sized=True)
    return coin.covenant_id or NO_COVENANT


@handles("OpOutputCovenantId")
def output_id(stack: Stack, machine: Machine) -> bytes:
    return output_at(machine, pop_index(stack)).covenant_id or NO_COVENANT


@handles("OpOutputAuthorizingInput")
def authorizing_input(stack: Stack, machine: Machine) -> bytes:
    binding = output_at(machine, pop_index(stack)).covenant
    return encode_number(binding.authorizing_input if binding else -1)


@handles("OpAuthOutputCount")
def authorized_count(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(_authorized(machine, pop_index(stack))))


@handles("OpAuthOutputIdx")
def authorized_index(stack: Stack, machine: Machine) -> bytes:
    index, nth = pop_indices(stack, 2)
    return _nth(_authorized(machine, index), nth, "authorized output")


@handles("OpCovInputCount")
def input_count(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(_covenants(machine).inputs.get(pop_hash(stack), [])))


@handles("OpCovInputIdx")
def input_index(stack: Stack, machine: Machine) -> bytes:
    nth = pop_index(stack)
    return _nth(_covenants(machine).inputs.get(pop_hash(stack), []), nth, "covenant input")


@handles("OpCovOutputCount")
def output_count(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(_covenants(machine).outputs.get(pop_hash(stack), [])))


@handles("OpCovOutputIdx")
def output_index(stack: Stack, machine: Machine) -> bytes:
    nth = pop_index(stack)
    return _nth(_covenants(machine).outputs.get(pop_hash(stack), []), nth, "covenant output")
