"""The signatures in a signature script: those that are made, and those that are awaited.

A draft holds a placeholder where a signature will go. The placeholder has a signature's size, so
the draft has its final mass, and it names the key, so the script takes its final path. No node
takes it for a signature.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import replace

from kforge_script.script import CODES, ScriptError, push, pushed_items
from kforge_script.script.assembly import Listing
from kforge_script.tx.curve import SIGNATURE_SIZE, verify_ecdsa, verify_schnorr
from kforge_script.tx.parts import Input
from kforge_script.tx.sighash import HASH_TYPES, HashType, signature_hash
from kforge_script.tx.transaction import Transaction

SIGNED_SIZE = SIGNATURE_SIZE + 1

# The mark is followed by the key in 33 bytes, where a Schnorr key has a zero in front.
PLACEHOLDER_MARK = b"\xff" * 16 + b"kforge:unsigned"
_PLACEHOLDER = re.compile(
    re.escape(PLACEHOLDER_MARK) + b"[\0\2\3].{32}[%s]" % re.escape(bytes(HASH_TYPES)), re.DOTALL
)

_ALL = bytes([HashType.ALL])
_MULTISIG = [bytes([CODES[name]]) for name in ("OpCheckMultiSig", "OpCheckMultiSigECDSA")]

# Nodes relay at most 15 signature checks in a script, and a multisig has at most 20 keys.
_MAX_SIGNATURES, _MAX_KEYS = 20, 64


def placeholder(key: bytes) -> bytes:
    """What stands for this key's 64 bytes. A hash type follows it, as it follows a signature."""
    return PLACEHOLDER_MARK + key.rjust(33, b"\0")


def awaited(signature_script: bytes) -> list[tuple[bytes, HashType]]:
    """The key and the hash type of each placeholder."""
    return [
        (found[-34:-1].removeprefix(b"\0"), HashType(found[-1]))
        for found in _PLACEHOLDER.findall(signature_script)
    ]


def is_p2pk(spend: Input) -> bool:
    return spend.coin is not None and spend.coin.script.kind in ("pubkey", "pubkey-ecdsa")


def with_placeholders(tx: Transaction) -> Transaction:
    """Other tools leave an unsigned P2PK input empty, and a multisig short of signatures."""
    inputs = list(tx.inputs)
    for index, each in enumerate(tx.inputs):
        if each.signature_script[-1:] in (b"", *_MULTISIG) and (script := _padded(tx, index)):
            inputs[index] = replace(each, signature_script=script)
    return tx if (padded := tuple(inputs)) == tx.inputs else replace(tx, inputs=padded)


def as_draft(tx: Transaction) -> Transaction:
    """Where fields were left out, an empty input may have been signed."""
    return tx if tx.incomplete else with_placeholders(tx)


def _padded(tx: Transaction, index: int) -> bytes | None:
    spend = tx.inputs[index]
    if spend.coin is None:
        return None
    if is_p2pk(spend):
        key = spend.coin.script.payload
        return None if spend.signature_script else push(placeholder(key) + _ALL)
    *items, redeem_script = pushed_items(spend.signature_script) or [b""]
    given = list(filter(None, items))
    if len(given) >= (threshold_of(redeem_script) or 0):
        return None
    made = {key: item for item, key in signers_of(tx, index).items()}
    if len(made) < len(given):
        return None
    keys = likely_signers(redeem_script, made)
    signatures = [made.get(key) or placeholder(key) + _ALL for key in keys]
    return b"".join(map(push, [*signatures, redeem_script]))


def threshold_of(redeem_script: bytes) -> int | None:
    """The M of a plain M-of-N multisig."""
    items = pushed_items(redeem_script[:-1]) if redeem_script[-1:] in _MULTISIG else None
    return items[0][0] if items and len(items[0]) == 1 else None


def likely_signers(multisig: bytes, signed: Container[bytes]) -> list[bytes]:
    """In the script's order. A later key takes more tries, so the last stand for the unknown."""
    keys = keys_in(multisig)
    others = [key for key in reversed(keys) if key not in signed]
    chosen = [*(key for key in keys if key in signed), *others][: threshold_of(multisig)]
    return [key for key in keys if key in chosen]


def looks_signed(item: bytes) -> bool:
    return len(item) == SIGNED_SIZE and item[-1] in HASH_TYPES


def signatures_in(spend: Input) -> list[bytes]:
    """What has a signature's shape and is no placeholder. One item may hold several."""
    items = pushed_items(spend.signature_script) or []
    if spend.coin and spend.coin.script.kind == "script-hash":
        items = items[:-1]
    return [
        piece
        for item in items
        if len(item) % SIGNED_SIZE == 0 and HASH_TYPES.issuperset(item[SIGNATURE_SIZE::SIGNED_SIZE])
        for piece in in_signed_sizes(item)
        if not piece.startswith(PLACEHOLDER_MARK)
    ]


def in_signed_sizes(item: bytes) -> list[bytes]:
    """An array of signatures, cut up."""
    return [item[start : start + SIGNED_SIZE] for start in range(0, len(item), SIGNED_SIZE)]


def keys_in(script: bytes) -> list[bytes]:
    """The pushes that have a key's size, once each and in order, up to any malformed push."""
    keys = (each.item for each, _ in Listing(script) if each.item and len(each.item) in (32, 33))
    return list(dict.fromkeys(keys))[:_MAX_KEYS]


def keys_of(spend: Input) -> list[bytes]:
    """What could be a key of an input: in its UTXO's script, its redeem script or its witness."""
    if spend.coin and spend.coin.script.kind != "script-hash":
        return keys_in(spend.coin.script.script + spend.signature_script)
    *_, redeem_script = pushed_items(spend.signature_script) or [b""]
    return list(dict.fromkeys(keys_in(redeem_script) + keys_in(spend.signature_script)))


def verifies(signature: bytes, digest: bytes, key: bytes) -> bool:
    """By the scheme that the key's size implies. What cannot be read is false."""
    try:
        return (verify_ecdsa if len(key) == 33 else verify_schnorr)(signature, digest, key)
    except ScriptError:
        return False


def is_signed_by(key: bytes, item: bytes, tx: Transaction, index: int) -> bool:
    if not looks_signed(item):
        return False
    return verifies(item[:-1], signature_hash(tx, index, item[-1], len(key) == 33), key)


def signers_of(tx: Transaction, index: int, more_keys: Iterable[bytes] = ()) -> dict[bytes, bytes]:
    """Each valid signature of an input, with its key."""
    spend = tx.inputs[index]
    keys = [*more_keys, *keys_of(spend)] if spend.coin else []
    return {
        item: key
        for item in signatures_in(spend)[:_MAX_SIGNATURES]
        if (key := next((key for key in keys if is_signed_by(key, item, tx, index)), None))
    }
