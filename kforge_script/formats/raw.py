"""Transactions as bare bytes.

Kaspa has no standard for that. What tools print as a raw transaction is the preimage of the
transaction hash (`hashing/tx.rs` in the node). Go's kaspawallet prints a protobuf of its own.
"""

import re
import struct
from io import BytesIO
from typing import Any

from kforge_script.errors import InputError
from kforge_script.tx import Binding, Input, Outpoint, Output, ScriptPublicKey, Transaction

# A version of 0 or 1, then a count of inputs from 1 to 65,535 in eight bytes, then an outpoint.
_RAW = rb"(?s)[\0\1]\0(?!\0\0)..\0{6}.{36}"
# Field 1, the transaction, perhaps with a version; its field 2, an input; then the outpoint's id.
_KASPAWALLET = rb"(?s)\x0a.{1,3}(\x08.)?\x12.{1,3}\x0a.\x0a\x22\x0a\x20.{32}"


def is_transaction(data: bytes) -> bool:
    """Whether these bytes, or the first hundred of them, are a transaction's and no script's."""
    return bool(re.match(_RAW, data) or re.match(_KASPAWALLET, data))


def raw_transaction(data: bytes) -> Transaction:
    if re.match(_KASPAWALLET, data):
        raise InputError(
            "this is a transaction in kaspawallet's own format, which `kaspawallet parse` shows; "
            "kforge reads JSON, a PSKT or a raw transaction"
        )
    if data.startswith((b'{"', b"[{")):
        raise InputError("this hex holds JSON; if it is a PSKT or a PSKB, put that word in front")
    if not re.match(_RAW, data):
        raise InputError("this hex is no raw transaction; for a script, use inspect or audit")
    stream = BytesIO(data)

    def take(layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))

    def sized() -> bytes:
        return bytes(take(f"{min(take('Q')[0], len(data))}s")[0])

    def an_input() -> Input:
        outpoint, script = Outpoint(*take("32sI")), sized()
        if version:
            sequence, budget = take("QH")
            return Input(outpoint, script, sequence, compute_budget=budget)
        sig_op_count, sequence = take("BQ")
        return Input(outpoint, script, sequence, sig_op_count)

    def an_output() -> Output:
        amount, script_version = take("QH")
        script = ScriptPublicKey(sized(), script_version)
        return Output(amount, script, Binding(*take("H32s")) if version and take("?")[0] else None)

    try:
        version, count = take("HQ")
        inputs = tuple(an_input() for _ in range(count))
        outputs = tuple(an_output() for _ in range(take("Q")[0]))
        lock_time, lane, gas = take("Q20sQ")
        payload = sized()
        mass = take("Q")[0] if version or stream.tell() < len(data) else 0
    except struct.error:
        raise InputError("the raw transaction is cut short") from None
    if stream.read(1):
        raise InputError("the raw transaction has bytes left over after its end")
    return Transaction(inputs, outputs, version, lock_time, lane, gas, payload, mass)
