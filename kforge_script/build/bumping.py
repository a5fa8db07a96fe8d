"""Rebuilding a pending transaction at a higher fee rate, so that it replaces itself."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

from kforge_script.build.arguments import rate_of
from kforge_script.build.builder import build
from kforge_script.build.fees import Rate, fee_rate_of
from kforge_script.build.signing import Signature, Spend, is_signed_by, looks_signed
from kforge_script.errors import InputError, RefusedError
from kforge_script.rules import RejectedError
from kforge_script.script import instructions
from kforge_script.tx import Coin, HashType, ScriptPublicKey, Signer, Transaction
from kforge_script.tx.parts import UNCONFIRMED

_DEFAULT_RISE = Fraction(5, 4)


def bump(
    tx: Transaction,
    payer: Signer,
    *cosigners: Signer,
    coins: Iterable[Coin] = (),
    fee_rate: Rate | None = None,
    max_fee: int | None = None,
) -> Transaction:
    """The same payments at `fee_rate`, by default a quarter higher, signed again.

    The extra comes out of the last output if that is the payer's own and no script pins it, and
    then out of the confirmed `coins`. No other output changes.
    """
    if not tx.coins:
        raise InputError("a transaction can be bumped only with the coins that it spends")
    old_rate = fee_rate_of(tx)
    if fee_rate is not None and rate_of(fee_rate) <= old_rate:
        raise RefusedError(f"a replacement must pay over {float(old_rate):.2f} sompi a gram")
    rebuild = partial(
        build,
        [_spend(tx, index, coin, (payer, *cosigners)) for index, coin in enumerate(tx.coins)],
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
    own = ScriptPublicKey.pay_to_key(payer.public)
    if tx.outputs and tx.outputs[-1].script == own and not tx.outputs[-1].covenant:
        with suppress(RejectedError):
            return rebuild(tx.outputs[:-1])
    return rebuild(tx.outputs)


def _outlasts(coin: Coin, tx: Transaction) -> bool:
    """A pending coin may descend from the transaction, and would be evicted along with it."""
    return coin.daa_score != UNCONFIRMED and coin.outpoint.transaction_id != tx.id


def _spend(tx: Transaction, index: int, coin: Coin, signers: Sequence[Signer]) -> Spend:
    """The input's witness, with each signature that one of the signers made to be made again."""

    def renewed(item: bytes) -> bytes | Signature:
        for signer in signers:
            if is_signed_by(signer.public, item, tx, index):
                return Signature(signer, HashType(item[-1]))
        covers_all = looks_signed(item) and item[-1] == HashType.ALL
        if covers_all and any(is_signed_by(key, item, tx, index) for key in _keys(tx, index, coin)):
            raise InputError(f"input {index} is signed by another key; give it as a cosigner")
        return item

    return Spend(coin, [renewed(item) for item in tx.witness(index)], tx.inputs[index].sequence)


def _keys(tx: Transaction, index: int, coin: Coin) -> set[bytes]:
    """What could be a key in the script that locks an input."""
    script = tx.witness(index)[-1] if coin.script.kind == "script-hash" else coin.script.script
    return {each.item for each in instructions(script) if each.item and len(each.item) in (32, 33)}
