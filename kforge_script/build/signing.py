"""What unlocks a UTXO, and making the signatures in it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from kforge_script.engine import run_input
from kforge_script.engine.observer import drafting
from kforge_script.errors import InputError, RefusedError, expect, unsigned
from kforge_script.script import push, pushed_items
from kforge_script.tx import (
    Address,
    Coin,
    HashType,
    ScriptPublicKey,
    Signer,
    Transaction,
    signature_hash,
)
from kforge_script.tx.curve import SIGNATURE_SIZE
from kforge_script.tx.keys import as_signer
from kforge_script.tx.sighash import HASH_TYPES
from kforge_script.tx.signatures import (
    SIGNED_SIZE,
    awaited,
    is_signed_by,
    looks_signed,
    placeholder,
)


@dataclass(frozen=True, slots=True, init=False)
class Signature:
    """A witness item that is made once the transaction is final.

    A public key or an address in the signer's place leaves a placeholder, for `sign` to fill.
    """

    signer: Signer
    hash_type: HashType

    def __init__(
        self, signer: Signer | Address | bytes, hash_type: HashType = HashType.ALL
    ) -> None:
        object.__setattr__(self, "signer", as_signer(signer))
        object.__setattr__(self, "hash_type", hash_type)

    def make(self, tx: Transaction, index: int) -> bytes:
        if self.hash_type not in HASH_TYPES:
            raise InputError(f"{self.hash_type!r} is not a hash type")
        ecdsa = len(self.signer.public) == 33
        digest = signature_hash(tx, index, self.hash_type, ecdsa)
        signature = self.signer.sign(digest)
        if not isinstance(signature, bytes) or len(signature) != SIGNATURE_SIZE:
            raise InputError("a signer must give 64 bytes: not DER, and with no hash type or push")
        return signature + bytes([self.hash_type])


# The parts of a tuple are joined into one item, as an array of signatures is.
WitnessItem = bytes | Signature | tuple[bytes | Signature, ...]


def _parts(item: WitnessItem) -> tuple[bytes | Signature, ...]:
    return item if isinstance(item, tuple) else (item,)


@dataclass(frozen=True, slots=True)
class Spend:
    """A UTXO and its witness, with any redeem script last. The builder raises the sequence."""

    coin: Coin
    witness: Sequence[WitnessItem] = ()
    sequence: int = 0

    def __post_init__(self) -> None:
        expect("a spend's UTXO", self.coin, Coin)
        unsigned("sequence", self.sequence)
        for item in self.witness:
            for part in _parts(item):
                if not isinstance(part, Signature):
                    expect("a witness item", part, bytes)

    @classmethod
    def of_key(cls, coin: Coin, signer: Signer | Address | bytes) -> Self:
        return cls(coin, (Signature(signer),))

    @property
    def to_sign(self) -> list[Signature]:
        return [p for item in self.witness for p in _parts(item) if isinstance(p, Signature)]

    @property
    def signatures(self) -> int:
        return len(self.to_sign)

    def signature_script(self, tx: Transaction | None = None, index: int = 0) -> bytes:
        """Without a transaction, each signature is blank and of the right size."""

        def made(part: bytes | Signature) -> bytes:
            if not isinstance(part, Signature):
                return part
            return part.make(tx, index) if tx else bytes(SIGNED_SIZE)

        return b"".join([push(b"".join(map(made, _parts(item)))) for item in self.witness])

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


@drafting()
def sign(
    tx: Transaction,
    signer: Signer,
    *,
    inputs: Iterable[int] | None = None,
    at: tuple[int, int] | None = None,
    hash_type: HashType = HashType.ALL,
) -> Transaction:
    """Sign, or sign again after a change.

    This signs each P2PK input of the signer's, each placeholder for the signer, and each redeem
    script that names the signer and has one signature, unless another key's there already passes.
    Whoever else had a hand in the transaction may have slipped in a UTXO of the signer's, so name
    the `inputs` that are meant. `at` gives one input and the witness item to sign.
    """
    signature = Signature(signer, hash_type)
    chosen = [at[0]] if at else list(range(len(tx.inputs)) if inputs is None else inputs)
    for index in chosen:
        tx.input(index)  # refuses an index that is not there
    if at:
        return tx.with_witness(*at, signature.make(tx, at[0]))
    changed, signed = list(tx.inputs), False
    for index in chosen:
        if script := _signed_script(tx, index, signature):
            changed[index], signed = replace(changed[index], signature_script=script), True
        elif inputs is not None:
            raise InputError(f"input {index} is not this key's to sign")
    if not signed:
        raise InputError("no input is this key's to sign; are the spent UTXOs included?")
    return replace(tx, inputs=tuple(changed))


def _signed_script(tx: Transaction, index: int, signature: Signature) -> bytes | None:
    spend, key = tx.inputs[index], signature.signer.public
    if spend.coin and spend.coin.script == ScriptPublicKey.pay_to_key(key):
        return push(signature.make(tx, index))
    if wanted := awaited(spend.signature_script):
        asked = {hash_type for whose, hash_type in wanted if whose == key}
        if other := asked - {signature.hash_type}:
            name = other.pop().name
            raise RefusedError(f"input {index} asks for hash type {name}; allow it with hash_type")
        if asked:
            blank = placeholder(key) + bytes([signature.hash_type])
            return spend.signature_script.replace(blank, signature.make(tx, index))
        return None
    position = _own_signature(tx, index, key)
    if position is None:
        return None
    return (
        tx.with_witness(index, position, signature.make(tx, index)).inputs[index].signature_script
    )


def _own_signature(tx: Transaction, index: int, key: bytes) -> int | None:
    *items, redeem_script = pushed_items(tx.inputs[index].signature_script) or [b""]
    if key not in redeem_script:
        return None
    positions = [position for position, item in enumerate(items) if looks_signed(item)]
    if positions and run_input(tx, index).completed:
        positions = [at for at in positions if is_signed_by(key, items[at], tx, index)]
    if len(positions) > 1:
        raise InputError(f"input {index} has several signatures; choose with at=({index}, item)")
    return positions[0] if positions else None
