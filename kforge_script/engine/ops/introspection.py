"""Reading the transaction (KIP-10 and KIP-17). Scripts are shown behind their two version bytes.

KIP-10's four indexed opcodes report a negative index as out of range, and the rest as no index.
"""

from kforge_script.engine.machine import MAX_ITEM_SIZE, Machine, Stack, handles
from kforge_script.engine.operands import (
    coin_at,
    input_at,
    output_at,
    pop_index,
    pop_indices,
    small_number,
    substring,
    too_big,
)
from kforge_script.engine.taint import guess
from kforge_script.script import encode_number
from kforge_script.tx import ScriptPublicKey


def _wrapped(value: int) -> bytes:
    """The node reads these unsigned fields as signed, so an unconfirmed UTXO's score is −1."""
    return encode_number(value - (1 << 64) if value >> 63 else value)


def _unless_missing(machine: Machine, item: bytes, field: str, *, sized: bool = False) -> bytes:
    if machine.tx.incomplete:
        return guess(machine, item, f"the missing {field} suits the script", sized=sized)
    return item


def _whole(script: ScriptPublicKey) -> bytes:
    item = script.prefixed
    if len(item) > MAX_ITEM_SIZE:
        raise too_big(len(item))
    return item


@handles("OpTxVersion")
def version(stack: Stack, machine: Machine) -> bytes:
    return encode_number(machine.tx.version)


@handles("OpTxInputCount")
def input_count(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(machine.tx.inputs))


@handles("OpTxOutputCount")
def output_count(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(machine.tx.outputs))


@handles("OpTxLockTime")
def lock_time(stack: Stack, machine: Machine) -> bytes:
    return _unless_missing(machine, _wrapped(machine.tx.lock_time), "lock time")


@handles("OpTxSubnetId")
def lane(stack: Stack, machine: Machine) -> bytes:
    return machine.tx.subnetwork_id


@handles("OpTxGas")
def gas(stack: Stack, machine: Machine) -> bytes:
    return _unless_missing(machine, _wrapped(machine.tx.gas), "gas")


@handles("OpTxPayloadLen")
def payload_size(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(machine.tx.payload))


@handles("OpTxPayloadSubstr")
def payload_part(stack: Stack, machine: Machine) -> bytes:
    return substring(machine.tx.payload, *pop_indices(stack, 2))


@handles("OpTxInputIndex")
def own_index(stack: Stack, machine: Machine) -> bytes:
    return encode_number(machine.index)


@handles("OpOutpointTxId")
def outpoint_id(stack: Stack, machine: Machine) -> bytes:
    return input_at(machine, pop_index(stack)).outpoint.transaction_id


@handles("OpOutpointIndex")
def outpoint_index(stack: Stack, machine: Machine) -> bytes:
    return encode_number(input_at(machine, pop_index(stack)).outpoint.index)


@handles("OpTxInputSeq")
def sequence(stack: Stack, machine: Machine) -> bytes:
    item = input_at(machine, pop_index(stack)).sequence.to_bytes(8, "little")
    return _unless_missing(machine, item, "sequence", sized=True)


@handles("OpTxInputScriptSigLen")
def witness_size(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(input_at(machine, pop_index(stack)).signature_script))


@handles("OpTxInputScriptSigSubstr")
def witness_part(stack: Stack, machine: Machine) -> bytes:
    index, start, end = pop_indices(stack, 3)
    return substring(input_at(machine, index).signature_script, start, end)


@handles("OpTxInputAmount")
def coin_amount(stack: Stack, machine: Machine) -> bytes:
    return encode_number(coin_at(machine, small_number(stack.pop())).amount)


@handles("OpTxInputSpk")
def coin_script(stack: Stack, machine: Machine) -> bytes:
    return _whole(coin_at(machine, small_number(stack.pop())).script)


@handles("OpTxInputSpkLen")
def coin_script_size(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(coin_at(machine, pop_index(stack)).script.prefixed))


@handles("OpTxInputSpkSubstr")
def coin_script_part(stack: Stack, machine: Machine) -> bytes:
    index, start, end = pop_indices(stack, 3)
    return substring(coin_at(machine, index).script.prefixed, start, end)


@handles("OpTxInputDaaScore")
def coin_score(stack: Stack, machine: Machine) -> bytes:
    score = coin_at(machine, pop_index(stack)).daa_score
    if score is None:
        return guess(machine, b"", "the UTXO's DAA score, which is missing, suits the script")
    return _wrapped(score)


@handles("OpTxInputIsCoinbase")
def coin_is_coinbase(stack: Stack, machine: Machine) -> bytes:
    coin = coin_at(machine, pop_index(stack))
    item = encode_number(coin.is_coinbase)
    if coin.daa_score is None and not coin.is_coinbase:
        return guess(machine, item, "the UTXO's origin, which is missing, suits the script")
    return item


@handles("OpTxOutputAmount")
def output_amount(stack: Stack, machine: Machine) -> bytes:
    return encode_number(output_at(machine, small_number(stack.pop())).amount)


@handles("OpTxOutputSpk")
def output_script(stack: Stack, machine: Machine) -> bytes:
    return _whole(output_at(machine, small_number(stack.pop())).script)


@handles("OpTxOutputSpkLen")
def output_script_size(stack: Stack, machine: Machine) -> bytes:
    return encode_number(len(output_at(machine, pop_index(stack)).script.prefixed))


@handles("OpTxOutputSpkSubstr")
def output_script_part(stack: Stack, machine: Machine) -> bytes:
    index, start, end = pop_indices(stack, 3)
    return substring(output_at(machine, index).script.prefixed, start, end)
