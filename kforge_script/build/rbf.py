"""Replace by fee (RBF): rebuilding a pending transaction at a higher fee rate."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

from kforge_script.build.builder import build
from kforge_script.build.fees import Rate, fee_rate_of, rate_of
from kforge_script.build.signing import Signature, Spend, WitnessItem
from kforge_script.errors import InputError, RefusedError
from kforge_script.rules import RejectedError
from kforge_script.tx import Address, Coin, HashType, ScriptPublicKey, Signer, Transaction
from kforge_script.tx.keys import as_signer
from kforge_script.tx.parts import UNCONFIRMED
from kforge_script.tx.signatures import in_signed_sizes, signers_of

_DEFAULT_RISE = Fraction(5, 4)


def bump(
    tx: Transaction,
    payer: Signer | Address | bytes,
    *cosigners: Signer | Address | bytes,
    coins: Iterable[Coin] = (),
    fee_rate: Rate | None = None,
    max_fee: int | None = None,
) -> Transaction:
    """The same payments at `fee_rate`, by default a quarter higher, signed again.

    The extra comes out of the last output if that is the payer's own and no script pins it, and
    then out of the confirmed `coins`. No other output changes.
    """
    if not tx.coins:
        raise InputError("a transaction can be bumped only with the UTXOs that it spends")
    old_rate = fee_rate_of(tx)
    if fee_rate is not None and rate_of(fee_rate) <= old_rate:
        raise RefusedError(f"a replacement must pay over {float(old_rate):.2f} sompi a gram")
    signers = [as_signer(each) for each in (payer, *cosigners)]
    rebuild = partial(
        build,
        [_spend(tx, index, coin, signers) for index, coin in enumerate(tx.coins)],
        payer=payer,
        coins=[coin for coin in coins if _outlasts(coin, tx)],
        fee_rate=fee_rate or old_rate * _DEFAULT_RISE,
        max_fee=max_fee,
        version=tx.version,
        lock_time=tx.lock_time,
        payload=tx.payload,
        lane=tx.subnetwork_id,
        gas=tx.gas,
    )
    own = ScriptPublicKey.pay_to_key(signers[0].public)
    if tx.outputs and tx.outputs[-1].script == own and not tx.outputs[-1].covenant:
        with suppress(RejectedError):
            return rebuild(tx.outputs[:-1])
    return rebuild(tx.outputs)


def _outlasts(coin: Coin, tx: Transaction) -> bool:
    """A pending UTXO may descend from the transaction, and would be evicted along with it."""
    return coin.daa_score != UNCONFIRMED and coin.outpoint.transaction_id != tx.id


def _spend(tx: Transaction, index: int, coin: Coin, signers: Sequence[Signer]) -> Spend:
    """The input's witness, with each signature that one of the signers made to be made again."""
    present = {signer.public: signer for signer in signers}
    made_by = signers_of(tx, index, present)

    def renewed(item: bytes) -> bytes | Signature:
        key = made_by.get(item)
        if key is not None and key in present:
            return Signature(present[key], HashType(item[-1]))
        if key and item[-1] == HashType.ALL:
            raise InputError(f"input {index} is signed by another key; give it as a cosigner")
        return item

    def renewed_parts(item: bytes) -> WitnessItem:
        if not any(signature in item for signature in made_by):
            return item
        return tuple(map(renewed, in_signed_sizes(item)))

    return Spend(coin, list(map(renewed_parts, tx.witness(index))), tx.inputs[index].sequence)
