"""The digest that a signature signs."""

from __future__ import annotations

from enum import IntEnum
from hashlib import blake2b, sha256
from struct import pack
from typing import TYPE_CHECKING, NamedTuple

from kforge_script.errors import InputError
from kforge_script.tx.hashes import encode_outpoint, encode_output, encode_script, sized

if TYPE_CHECKING:
    from kforge_script.tx.transaction import Transaction

_ALL, _NONE, _SINGLE, _ANYONE_CAN_PAY = 0x01, 0x02, 0x04, 0x80
_BLANK = bytes(32)
_HASHER = blake2b(digest_size=32, key=b"TransactionSigningHash")
_ECDSA_DOMAIN = sha256(b"TransactionSigningHashECDSA").digest()


class HashType(IntEnum):
    ALL = _ALL
    NONE = _NONE
    SINGLE = _SINGLE
    ALL_ANYONECANPAY = _ALL | _ANYONE_CAN_PAY
    NONE_ANYONECANPAY = _NONE | _ANYONE_CAN_PAY
    SINGLE_ANYONECANPAY = _SINGLE | _ANYONE_CAN_PAY


HASH_TYPES = frozenset(map(int, HashType))


class SharedDigests(NamedTuple):
    """The parts common to every input, without which signing would take quadratic time."""

    outpoints: bytes
    sequences: bytes
    sig_op_counts: bytes
    outputs: bytes
    tail: bytes


def _digest(data: bytes) -> bytes:
    hasher = _HASHER.copy()
    hasher.update(data)
    return hasher.digest()


def shared_digests(tx: Transaction) -> SharedDigests:
    inputs = tx.inputs
    payload = _digest(sized(tx.payload)) if tx.payload or any(tx.subnetwork_id) else _BLANK
    return SharedDigests(
        _digest(b"".join([encode_outpoint(each.outpoint) for each in inputs])),
        _digest(b"".join([pack("<Q", each.sequence) for each in inputs])),
        b"" if tx.version else _digest(bytes([each.sig_op_count or 0 for each in inputs])),
        _digest(b"".join([encode_output(output, tx.version) for output in tx.outputs])),
        pack("<Q20sQ32s", tx.lock_time, tx.subnetwork_id, tx.gas, payload),
    )


def signature_hash(
    tx: Transaction, index: int, hash_type: int = _ALL, ecdsa: bool = False
) -> bytes:
    spend = tx.inputs[index]
    coin = spend.coin
    if coin is None:
        raise InputError(f"a signature covers the coin that input {index} spends, which is missing")
    outpoints, sequences, sig_op_counts, outputs, tail = tx.signing_digests
    if hash_type != _ALL:
        sequences = _BLANK
        if hash_type & _ANYONE_CAN_PAY:
            outpoints, sig_op_counts = _BLANK, bytes(len(sig_op_counts))
        if hash_type & _SINGLE and index < len(tx.outputs):
            outputs = _digest(encode_output(tx.outputs[index], tx.version))
        elif not hash_type & _ALL:
            outputs = _BLANK
    parts = (
        pack("<H", tx.version),
        outpoints,
        sequences,
        sig_op_counts,
        encode_outpoint(spend.outpoint),
        encode_script(coin.script),
        pack("<QQ", coin.amount, spend.sequence),
        b"" if tx.version else pack("B", spend.sig_op_count or 0),
        outputs,
        tail,
        pack("B", hash_type),
    )
    digest = _digest(b"".join(parts))
    return sha256(_ECDSA_DOMAIN + digest).digest() if ecdsa else digest
