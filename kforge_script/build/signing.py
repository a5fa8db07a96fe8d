"""What unlocks a coin, and making the signatures in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from kforge_script.engine import run_input
from kforge_script.engine.observer import drafting
from kforge_script.errors import InputError
from kforge_script.script import push, pushed_items
from kforge_script.tx import Coin, HashType, ScriptPublicKey, Signer, Transaction, signature_hash
from kforge_script.tx.arguments import expect, unsigned
from kforge_script.tx.curve import SIGNATURE_SIZE, verify_ecdsa, verify_schnorr
from kforge_script.tx.sighash import HASH_TYPES

_PLACEHOLDER = bytes(SIGNATURE_SIZE + 1)


@dataclass(frozen=True, slots=True)
class Signature:
    """A witness item that is made once the transaction is final."""

    signer: Signer
    hash_type: HashType = HashType.ALL

    def make(self, tx: Transaction, index: int) -> bytes:
        if self.hash_type not in HASH_TYPES:
            raise InputError(f"{self.hash_type!r} is not a hash type")
        ecdsa = len(self.signer.public) == 33
        digest = signature_hash(tx, index, self.hash_type, ecdsa)
        signature = self.signer.sign(digest)
        if not isinstance(signature, bytes) or len(signature) != SIGNATURE_SIZE:
            raise InputError("a signer must give 64 bytes: not DER, and with no hash type or push")
        return signature + bytes([self.hash_type])


@dataclass(frozen=True, slots=True)
class Spend:
    """A coin and its witness, with any redeem script last. The builder raises the sequence."""

    coin: Coin
    witness: Sequence[bytes | Signature] = ()
    sequence: int = 0

    def __post_init__(self) -> None:
        expect("a spend's coin", self.coin, Coin)
        unsigned("sequence", self.sequence)
        for item in self.witness:
            if not isinstance(item, Signature):
                expect("a witness item", item, bytes)

    @classmethod
    def of_key(cls, coin: Coin, signer: Signer) -> Self:
        return cls(coin, (Signature(signer),))

    @property
    def signatures(self) -> int:
        return sum([isinstance(item, Signature) for item in self.witness])

    def signature_script(self, tx: Transaction | None = None, index: int = 0) -> bytes:
        """Without a transaction, each signature is blank and of the right size."""
        items = [
            (item.make(tx, index) if tx else _PLACEHOLDER) if isinstance(item, Signature) else item
            for item in self.witness
        ]
        return b"".join(map(push, items))

    def __repr__(self) -> str:
        # A witness may hold a secret that is not public yet.
        return f"Spend({self.coin}, {len(self.witness)} witness items)"


def sign_spends(draft: Transaction, spends: Sequence[Spend]) -> Transaction:
    inputs = [
        replace(each, signature_script=spend.signature_script(draft, index))
        if spend.signatures
        else each
        for index, (each, spend) in enumerate(zip(draft.inputs, spends, strict=True))
    ]
    return replace(draft, inputs=tuple(inputs))


def looks_signed(item: bytes) -> bool:
    return len(item) == SIGNATURE_SIZE + 1 and item[-1] in HASH_TYPES


def is_signed_by(key: bytes, item: bytes, tx: Transaction, index: int) -> bool:
    if not looks_signed(item):
        return False
    ecdsa = len(key) == 33
    digest = signature_hash(tx, index, item[-1], ecdsa)
    return (verify_ecdsa if ecdsa else verify_schnorr)(item[:-1], digest, key)


@drafting()
def sign(
    tx: Transaction,
    signer: Signer,
    *,
    at: tuple[int, int] | None = None,
    hash_type: HashType = HashType.ALL,
) -> Transaction:
    """Sign, or sign again after a change.

    This signs each coin of the signer's, and each redeem script that names the signer and has one
    signature, unless another key's signature there already passes. Where that would be wrong, `at`
    gives the input and the witness item to sign.
    """
    signature, own = Signature(signer, hash_type), ScriptPublicKey.pay_to_key(signer.public)
    if at:
        if not 0 <= at[0] < len(tx.inputs):
            raise InputError(f"there is no input {at[0]}: the transaction has {len(tx.inputs)}")
        return tx.with_witness(*at, signature.make(tx, at[0]))
    inputs, signed = list(tx.inputs), False
    for index, each in enumerate(tx.inputs):
        if each.coin and each.coin.script == own:
            script = push(signature.make(tx, index))
        elif (position := _own_signature(tx, index, signer)) is not None:
            changed = tx.with_witness(index, position, signature.make(tx, index))
            script = changed.inputs[index].signature_script
        else:
            continue
        inputs[index], signed = replace(each, signature_script=script), True
    if not signed:
        raise InputError("no input is this key's to sign; are the spent coins included?")
    return replace(tx, inputs=tuple(inputs))


def _own_signature(tx: Transaction, index: int, signer: Signer) -> int | None:
    *items, redeem_script = pushed_items(tx.inputs[index].signature_script) or [b""]
    if signer.public not in redeem_script:
        return None
    positions = [position for position, item in enumerate(items) if looks_signed(item)]
    if positions and run_input(tx, index).completed:
        positions = [at for at in positions if is_signed_by(signer.public, items[at], tx, index)]
    if len(positions) > 1:
        raise InputError(f"input {index} has several signatures; choose with at=({index}, item)")
    return positions[0] if positions else None
