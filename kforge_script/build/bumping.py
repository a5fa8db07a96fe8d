"""Rebuilding a pending transaction at a higher fee rate, so that it replaces itself."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from kforge_script.build.builder import build
from kforge_script.build.fees import Rate, fee_rate_of
from kforge_script.build.signing import Signature, Spend, looks_signed
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import (
    Coin,
    HashType,
    ScriptPublicKey,
    Signer,
    Transaction,
    signature_hash,
)
from kforge_script.tx.curve import verify_ecdsa, verify_schnorr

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

    The extra comes out of the last output if that is the payer's own, and then out of `coins`.
    """
    if not tx.coins:
        raise InputError("a transaction can be bumped only with the coins that it spends")
    old_rate = fee_rate_of(tx)
    if fee_rate is not None and fee_rate <= old_rate:
        raise RefusedError(f"a replacement must pay over {float(old_rate):.2f} sompi a gram")
    outputs = list(tx.outputs)
    own = ScriptPublicKey.pay_to_key(payer.public)
    if outputs and outputs[-1].script == own and not outputs[-1].covenant:
        outputs.pop()
    return build(
        [_spend(tx, index, coin, (payer, *cosigners)) for index, coin in enumerate(tx.coins)],
        outputs,
        payer=payer,
        coins=[coin for coin in coins if coin.outpoint.transaction_id != tx.id],
        fee_rate=fee_rate or old_rate * _DEFAULT_RISE,
        max_fee=max_fee,
        version=tx.version,
        lock_time=tx.lock_time,
        payload=tx.payload,
        lane=tx.subnetwork_id,
        gas=tx.gas,
    )


def _spend(tx: Transaction, index: int, coin: Coin, signers: Sequence[Signer]) -> Spend:
    """The input's witness, with each signature that one of the signers made to be made again."""

    def renewed(item: bytes) -> bytes | Signature:
        for signer in signers if looks_signed(item) else ():
            ecdsa = len(signer.public) == 33
            digest = signature_hash(tx, index, item[-1], ecdsa)
            if (verify_ecdsa if ecdsa else verify_schnorr)(item[:-1], digest, signer.public):
                return Signature(signer, HashType(item[-1]))
        return item

    return Spend(coin, [renewed(item) for item in tx.witness(index)], tx.inputs[index].sequence)
