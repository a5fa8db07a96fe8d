"""The digest that a signature signs, as in the node's `hashing/sighash.rs`."""

from enum import IntEnum
from hashlib import sha256
from struct import pack

from kforge_script.errors import InputError
from kforge_script.tx.hashes import BLANK, encode_outpoint, encode_output, signing_digest
from kforge_script.tx.transaction import Transaction

_ALL, _NONE, _SINGLE, _ANYONE_CAN_PAY = 0x01, 0x02, 0x04, 0x80
_ECDSA_DOMAIN = sha256(b"TransactionSigningHashECDSA").digest()


class HashType(IntEnum):
    ALL = _ALL
    NONE = _NONE
    SINGLE = _SINGLE
    ALL_ANYONECANPAY = _ALL | _ANYONE_CAN_PAY
    NONE_ANYONECANPAY = _NONE | _ANYONE_CAN_PAY
    SINGLE_ANYONECANPAY = _SINGLE | _ANYONE_CAN_PAY


HASH_TYPES = frozenset(map(int, HashType))


def signature_hash(
    tx: Transaction, index: int, hash_type: int = _ALL, ecdsa: bool = False
) -> bytes:
    spend = tx.inputs[index]
    coin = spend.coin
    if coin is None:
        raise InputError(f"a signature covers the UTXO that input {index} spends, which is missing")
    outpoints, sequences, sig_op_counts, outputs, tail = tx.signing_digests
    if hash_type != _ALL:
        sequences = BLANK
        if hash_type & _ANYONE_CAN_PAY:
            outpoints, sig_op_counts = BLANK, bytes(len(sig_op_counts))
        if hash_type & _SINGLE and index < len(tx.outputs):
            outputs = signing_digest(encode_output(tx.outputs[index], tx.version))
        elif not hash_type & _ALL:
            outputs = BLANK
    script = coin.script
    parts = (
        pack("<H32s32s", tx.version, outpoints, sequences),
        sig_op_counts,
        encode_outpoint(spend.outpoint),
        pack("<HQ", script.version, len(script.script)),
        script.script,
        pack("<QQ", coin.amount, spend.sequence),
        b"" if tx.version else pack("B", spend.sig_op_count or 0),
        outputs,
        tail,
        pack("B", hash_type),
    )
    digest = signing_digest(b"".join(parts))
    return sha256(_ECDSA_DOMAIN + digest).digest() if ecdsa else digest
