"""A checked transaction for each branch.

Each has one input, so its fee comes out of the channel. A `fee_rate` that asks for more than the
branch can spare pays just that much.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

from kforge_script.build import Spend, pay, prepare
from kforge_script.build.fees import Rate
from kforge_script.dice.channel.bets import Result, SignedBet, Voucher
from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.terms import LEAST_OUTPUT, RESERVE, ChannelTerms
from kforge_script.errors import RefusedError
from kforge_script.script import push
from kforge_script.tx import (
    Input,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
    kas,
    mass_of,
)

MAX_NOTICE_FEE = kas("0.01")
MAX_CLOSE_FEE = RESERVE - LEAST_OUTPUT


def _fee_at(draft: Transaction, fee_rate: Rate | None, limit: int) -> int:
    mass = mass_of(draft)
    return max(mass.minimum_fee, min(limit, ceil((fee_rate or 0) * mass.ranked)))


def _build(
    spend: Spend,
    outputs: Sequence[Output],
    rest: ScriptPublicKey,
    fee_rate: Rate | None,
    limit: int,
) -> Transaction:
    paying = partial(prepare, [spend], outputs, change=rest, max_fee=limit)
    tx = paying().transaction
    fee = _fee_at(tx, fee_rate, limit)
    return tx if fee == tx.fee else paying(fee=fee).transaction


def _unlock(channel: Channel, branch: str, **witness: Any) -> Spend:
    return channel.terms.covenant(channel.floor).unlock(channel.utxo, branch, **witness)


def _unlock_with(channel: Channel, branch: str, result: Result, house: Signer) -> Spend:
    shown = {"house_seed": result.house_seed, "bet_sig": result.bet.signature}
    return _unlock(channel, branch, house_sig=house, bet=result.bet.data, **shown)


def signed_funding(terms: ChannelTerms, signatures: Sequence[bytes]) -> Transaction:
    """The house's signature comes first, and then one for each of the player's inputs."""
    draft = terms.funding()
    inputs = [
        replace(each, signature_script=push(signature))
        for each, signature in zip(draft.inputs, signatures, strict=True)
    ]
    return replace(draft, inputs=tuple(inputs))


def cancelled_input(terms: ChannelTerms, key: Signer | None = None) -> int:
    """The largest of the funding's inputs that a key, by default the player's, could spend."""
    script = ScriptPublicKey.pay_to_key(key.public) if key else terms.inputs[0].script
    own = [index for index, coin in enumerate(terms.spent) if coin.script == script]
    if not own:
        raise RefusedError("this key has no input in the channel's funding")
    return max(own, key=lambda index: terms.spent[index].amount)


def build_cancel(terms: ChannelTerms, key: Signer, fee_rate: Rate | None = None) -> Transaction:
    """Pay one of this key's inputs back to it, so that the funding can never be mined."""
    coin = terms.spent[cancelled_input(terms, key)]
    limit = min(MAX_CLOSE_FEE, coin.amount // 2)
    return _build(Spend.of_key(coin, key), [], coin.script, fee_rate, limit)


def draft_close(channel: Channel, balance: int, fee: int) -> Transaction:
    """With blank signatures, the house's first, as each side signs for itself. The player pays."""
    if fee > MAX_CLOSE_FEE:
        raise RefusedError(f"a close pays a fee of {format_kas(MAX_CLOSE_FEE)} at most")
    terms, coin = channel.terms, channel.utxo
    kept = terms.pot + RESERVE - balance
    witness = _unlock(channel, "CLOSE", house_sig=bytes(65), player_sig=bytes(65))
    draft = Transaction(
        (Input(coin.outpoint, witness.signature_script(), sig_op_count=2, coin=coin),),
        (pay(terms.payee, coin.amount - kept - fee), pay(terms.anchor.script, kept)),
    )
    return replace(draft, storage_mass=mass_of(draft).storage or 0)


def close_fee(channel: Channel, balance: int, fee_rate: Rate | None) -> int:
    return _fee_at(draft_close(channel, balance, 0), fee_rate, MAX_CLOSE_FEE)


def build_claim(
    channel: Channel, voucher: Voucher, bet: SignedBet, player: Signer, fee_rate: Rate | None = None
) -> Transaction:
    shown = {"voucher_sig": voucher.signature, "bet_sig": bet.signature, "bet": bet.data}
    spend = _unlock(channel, "CLAIM", player_sig=player, **shown)
    claimed = channel.terms.covenant(bet.round).lock
    return _build(spend, [], claimed, fee_rate, channel.utxo.amount - channel.terms.least)


def build_notice(
    channel: Channel, last: Result, house: Signer, fee_rate: Rate | None = None
) -> Transaction:
    noticed = channel.terms.covenant(-last.bet.round - 1).lock
    spend = _unlock_with(channel, "NOTICE", last, house)
    return _build(spend, [], noticed, fee_rate, MAX_NOTICE_FEE)


def build_settle(
    channel: Channel, last: Result, house: Signer, fee_rate: Rate | None = None
) -> Transaction:
    """The transaction holds the seed. Send it only once the claim is deep."""
    terms = channel.terms
    kept = terms.backed - last.balance
    owed = pay(terms.payee, channel.utxo.amount - kept)
    spend = _unlock_with(channel, "SETTLE", last, house)
    return _build(spend, [owed], terms.anchor.script, fee_rate, kept - LEAST_OUTPUT)


def build_forfeit(channel: Channel, player: Signer, fee_rate: Rate | None = None) -> Transaction:
    spend = _unlock(channel, "FORFEIT", player_sig=player)
    return _build(spend, [], channel.terms.payee, fee_rate, channel.utxo.amount // 2)


def build_punish(channel: Channel, voucher: Voucher, fee_rate: Rate | None = None) -> Transaction:
    """It needs no key, and the house's reserve pays its fee."""
    terms = channel.terms
    spend = _unlock(channel, "PUNISH", voucher_sig=voucher.signature, voucher=voucher.data)
    return _build(spend, [], terms.payee, fee_rate, terms.backed - terms.pot)
