"""The hashes that name a transaction and a covenant."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from struct import pack
from typing import TYPE_CHECKING

from blake3 import blake3

from kforge_script.tx.parts import Outpoint, Output, ScriptPublicKey

if TYPE_CHECKING:
    from kforge_script.tx.transaction import Transaction


def keyed_blake2b(domain: bytes, data: bytes) -> bytes:
    return blake2b(data, digest_size=32, key=domain).digest()


def _keyed_blake3(domain: bytes, data: bytes) -> bytes:
    return blake3(data, key=domain.ljust(32, b"\x00")).digest()


def sized(data: bytes) -> bytes:
    return pack("<Q", len(data)) + data


def encode_outpoint(outpoint: Outpoint) -> bytes:
    return pack("<32sI", outpoint.transaction_id, outpoint.index)


def encode_script(script: ScriptPublicKey) -> bytes:
    return pack("<HQ", script.version, len(script.script)) + script.script


def encode_output(output: Output, version: int) -> bytes:
    encoded = pack("<Q", output.amount) + encode_script(output.script)
    if version == 0:
        return encoded
    if binding := output.covenant:
        return encoded + pack("<?H32s", True, binding.authorizing_input, binding.covenant_id)
    return encoded + b"\x00"


def _encode(tx: Transaction, payload: bytes, *, witnesses: bool) -> bytes:
    parts = [pack("<HQ", tx.version, len(tx.inputs))]
    for each in tx.inputs:
        parts.append(encode_outpoint(each.outpoint))
        if not witnesses:
            parts.append(pack("<QQ", 0, each.sequence))
        elif tx.version == 0:
            counts = pack("<BQ", each.sig_op_count or 0, each.sequence)
            parts += (sized(each.signature_script), counts)
        else:
            parts += (sized(each.signature_script), pack("<QH", each.sequence, each.compute_budget))
    parts.append(pack("<Q", len(tx.outputs)))
    parts += [encode_output(output, tx.version) for output in tx.outputs]
    parts += (pack("<Q20sQ", tx.lock_time, tx.subnetwork_id, tx.gas), sized(payload))
    return b"".join(parts)


def transaction_id(tx: Transaction) -> bytes:
    if tx.version == 0:
        return keyed_blake2b(b"TransactionID", _encode(tx, tx.payload, witnesses=False))
    payload = _keyed_blake3(b"PayloadDigest", tx.payload)
    rest = _keyed_blake3(b"TransactionRest", _encode(tx, b"", witnesses=False))
    return _keyed_blake3(b"TransactionV1Id", payload + rest)


def transaction_hash(tx: Transaction) -> bytes:
    mass = pack("<Q", tx.storage_mass or 0) if tx.version or tx.storage_mass else b""
    return keyed_blake2b(b"TransactionHash", _encode(tx, tx.payload, witnesses=True) + mass)


def genesis_covenant_id(outpoint: Outpoint, outputs: Sequence[tuple[int, Output]]) -> bytes:
    """The id of a covenant that the input spending `outpoint` starts in these indexed outputs."""
    parts = [encode_outpoint(outpoint), pack("<Q", len(outputs))]
    parts += [pack("<I", index) + encode_output(output, 0) for index, output in outputs]
    return keyed_blake2b(b"CovenantID", b"".join(parts))
