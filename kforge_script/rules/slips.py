"""Naming the usual cause of a script's failure: a signer's slip, or a habit from Bitcoin.

A slip is named only when the signature verifies once that slip is repeated.
"""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from itertools import islice, pairwise, product
from math import ulp

from kforge_script.engine import Run
from kforge_script.engine.ops.locks import lock_value
from kforge_script.rules.locks import looks_like_seconds
from kforge_script.script import CODES, ScriptError, instructions, pushed_items
from kforge_script.tx import HashType, Outpoint, ScriptPublicKey, Transaction, signature_hash
from kforge_script.tx.curve import with_low_s
from kforge_script.tx.parts import FINAL_SEQUENCE
from kforge_script.tx.signatures import is_p2pk, keys_of, signatures_in, signers_of, verifies

# The most signatures that one failure is worth verifying, which is about a fifth of a second.
_MAX_TRIES = 4_000
_MAX_PARTS = 50

_SIGNATURE_ERRORS = ("EvalFalse", "VerifyError", "NullFail", "InvalidSignature")
_CLTV, _CSV, _DROP = (
    CODES[f"Op{name}"] for name in ("CheckLockTimeVerify", "CheckSequenceVerify", "Drop")
)

# What the signer did, and the signature, digest and key that would then verify.
Attempt = tuple[str, bytes, bytes, bytes]


def likely_cause(tx: Transaction, index: int, run: Run) -> str | None:
    slip = _signing_slip(tx, index) if run.error in _SIGNATURE_ERRORS else None
    return slip or next(_bitcoin_habits(tx, index, run), None)


def _bitcoin_habits(tx: Transaction, index: int, run: Run) -> Iterator[str]:
    items = pushed_items(tx.inputs[index].signature_script) or []
    try:
        code = [each.opcode for each in instructions(run.script[: (run.offset or 0) + 1])]
    except ScriptError:
        return
    if run.error == "UnsatisfiedLockTime":
        needed = lock_value(run.stack[-1])
        if code[-1].code == _CLTV and any(map(looks_like_seconds, (needed, tx.lock_time))):
            yield "a lock time seems to be in seconds, and Kaspa's times are in milliseconds"
        if code[-1].code == _CSV and needed == tx.lock_time:
            yield "byte 0xb1 is Bitcoin's OP_CHECKLOCKTIMEVERIFY, and Kaspa's is 0xb0"
        return
    if any(lock.code in (_CLTV, _CSV) and then.code == _DROP for lock, then in pairwise(code)):
        yield (
            "Kaspa's lock opcodes pop their operand, unlike Bitcoin's, so the OpDrop after one "
            "takes the item below, such as the signature"
        )
    multisig = any("MultiSig" in opcode.name for opcode in code)
    if run.error == "CleanStack" and multisig and run.stack[0] == b"":
        yield "Kaspa's multisig takes no dummy item, unlike Bitcoin's; remove the leading Op0"
    if len(items) == 2 and is_p2pk(tx.inputs[index]) and len(items[1]) in (32, 33):
        yield "P2PK takes the signature alone, unlike Bitcoin's P2PKH; remove the key after it"
    der = any(68 <= len(item) <= 73 and item[:3] == bytes([48, len(item) - 3, 2]) for item in items)
    if der and run.error == "InvalidSignature":
        yield "the signature is in DER, as Bitcoin's are, and Kaspa takes r and s in 64 bytes"


def _signing_slip(tx: Transaction, index: int) -> str | None:
    spend, valid = tx.inputs[index], signers_of(tx, index)
    for item in [item for item in signatures_in(spend) if item not in valid][:2]:
        attempts = islice(_attempts(tx, index, item, keys_of(spend)), _MAX_TRIES)
        if slip := next((slip for slip, *attempt in attempts if verifies(*attempt)), None):
            return slip
    return None


def _attempts(tx: Transaction, index: int, item: bytes, keys: list[bytes]) -> Iterator[Attempt]:
    signature, hash_type = item[:-1], item[-1]
    digests = [signature_hash(tx, index, hash_type, ecdsa) for ecdsa in (False, True)]
    for key in keys:
        ecdsa = len(key) == 33
        scheme, other = ("ECDSA", "Schnorr") if ecdsa else ("Schnorr", "ECDSA")
        slip = f"the signer used the digest for {other}, and {scheme} has its own"
        yield slip, signature, digests[not ecdsa], key
        for twin, digest in product([key[1:]] if ecdsa else [b"\2" + key, b"\3" + key], digests):
            yield f"the signature is {other}, and this key needs {scheme}", signature, digest, twin
        if ecdsa and (low := with_low_s(signature)) != signature:
            slip = "the key and the digest are right, but S is high; replace S with n - S"
            yield slip, low, digests[ecdsa], key
        for slip, digest in (
            ("the signer or its library hashed the digest again", sha256(digests[ecdsa]).digest()),
            ("the signer reversed the bytes of the digest", digests[ecdsa][::-1]),
            ("the signer signed the transaction's id, and not the input's digest", tx.id),
        ):
            yield slip, signature, digest, key
        for signed_as in HashType:
            slip = f"the signer used hash type {signed_as.name}, and appended another's byte"
            yield slip, signature, signature_hash(tx, index, signed_as, ecdsa), key
        for place in range(min(len(tx.inputs), _MAX_PARTS)):
            if tx.inputs[place].coin:
                slip = f"the signature was made for input {place}"
                yield slip, signature, signature_hash(tx, place, hash_type, ecdsa), key
    if len(tx.inputs) + len(tx.outputs) > _MAX_PARTS:
        return
    for slip, seen in _as_the_signer_saw_it(tx, index):
        for key in keys if seen != tx else ():
            yield slip, signature, signature_hash(seen, index, hash_type, len(key) == 33), key


def _as_the_signer_saw_it(tx: Transaction, index: int) -> Iterator[tuple[str, Transaction]]:
    def with_each_input(**changes: int) -> Transaction:
        return replace(tx, inputs=tuple(replace(each, **changes) for each in tx.inputs))  # type: ignore[arg-type]

    yield "the signer left the payload out of the digest", replace(tx, payload=b"")
    yield "the lock time was set after signing", replace(tx, lock_time=0)
    yield (
        "the signer used the digest of version 0",
        replace(with_each_input(sig_op_count=1), version=0),
    )
    unbound = tuple(replace(output, covenant=None) for output in tx.outputs)
    yield "the signer left the covenant bindings out of the digest", replace(tx, outputs=unbound)
    backwards = tuple(
        replace(each, outpoint=Outpoint(each.outpoint.transaction_id[::-1], each.outpoint.index))
        for each in tx.inputs
    )
    slip = "the signer reversed the bytes of the outpoint's id, as Bitcoin does and Kaspa does not"
    yield slip, replace(tx, inputs=backwards)
    for sequence in (0, FINAL_SEQUENCE):
        slip = f"the sequence was {sequence} when it was signed"
        yield slip, with_each_input(sequence=sequence)
    for count in range(0 if tx.version else 4):
        slip = f"sigOpCount was {count} when it was signed, and the signature covers it"
        yield slip, tx.with_input(index, sig_op_count=count)
    coin = tx.inputs[index].coin
    if coin:
        slip = "the signer took the UTXO's amount as 0, and the digest covers it"
        yield slip, tx.with_input(index, coin=replace(coin, amount=0))
    if coin and coin.script.kind == "script-hash":
        inner = replace(coin, script=ScriptPublicKey(tx.witness(index)[-1]))
        slip = "the signer hashed the redeem script, as Bitcoin does, and not the UTXO's script"
        yield slip, tx.with_input(index, coin=inner)
    yield from _before_rounding(tx, index)


def _before_rounding(tx: Transaction, index: int) -> Iterator[tuple[str, Transaction]]:
    def slip(name: str, signed: int) -> str:
        return (
            f"JavaScript rounded a number above 2^53: {name} was signed as {signed}; "
            "pass such numbers as text, as serializeToSafeJSON does"
        )

    for place, output in enumerate(tx.outputs):
        for amount in _same_double(output.amount):
            yield slip(f"output {place}'s amount", amount), tx.with_output(place, amount=amount)
    if coin := tx.inputs[index].coin:
        for amount in _same_double(coin.amount):
            seen = tx.with_input(index, coin=replace(coin, amount=amount))
            yield slip("the UTXO's amount", amount), seen
    for place, each in enumerate(tx.inputs):
        for sequence in _same_double(each.sequence) if each.sequence != FINAL_SEQUENCE else ():
            seen = tx.with_input(place, sequence=sequence)
            yield slip(f"input {place}'s sequence", sequence), seen


def _same_double(number: int) -> list[int]:
    """The other numbers that JavaScript cannot tell from this one."""
    reach = int(ulp(number))
    near = range(number - reach, min(number + reach + 1, 2**64))
    return [each for each in near if each != number and float(each) == float(number)]
