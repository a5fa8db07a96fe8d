"""What the player, the house and a watcher all do on the chain: follow channels, and send."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import zip_longest

from kforge_script.chain import Chain, Clock, Follower, HistoryUnavailableError, Sender
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.history import ChannelHistory
from kforge_script.dice.channel.narration import about
from kforge_script.dice.channel.receipts import Receipt
from kforge_script.dice.channel.verification import ChannelProof, verify
from kforge_script.dice.events import Event
from kforge_script.errors import InputError, UndecidedError
from kforge_script.formats import Fields
from kforge_script.tx import Outpoint, format_kas
from kforge_script.tx.mass import MINIMUM_FEE_RATE

_ROLL_CALL_EVERY = 300  # in DAA score
_ADDRESSES_AT_ONCE = 1_000


def catch_up(follower: Follower[Channel], *, until_ended: bool = False) -> tuple[int, bool]:
    """Gives the DAA score, and whether the node has pruned some of the history that we needed."""
    try:
        return follower.sync(until_ended=until_ended), False
    except HistoryUnavailableError:
        follower.go_back_to(follower.last_landmark())
        return follower.sync(until_ended=until_ended), True


def congestion_rate(chain: Chain) -> Fraction | None:
    """None while the relay minimum will do, as a rate would also price storage mass."""
    return rate if (rate := chain.fee_rate()) > MINIMUM_FEE_RATE else None


def is_unspent(chain: Chain, channel: Channel) -> bool:
    coin = channel.coin
    return coin is not None and coin.outpoint in {c.outpoint for c in chain.coins(coin.script)}


def last_seen(chain: Chain, history: ChannelHistory, seen: Fields | None) -> tuple[Channel, bytes]:
    """The channel as a `seen` entry left it, and the block from which to follow it.

    If its UTXO is still as it was, no block needs reading.
    """
    if (network := history.terms.network) != chain.network:
        raise InputError(f"the channel is on {network}, and the node on {chain.network}")
    channel = Channel(history.terms).with_steps(seen)
    tip = chain.tip()
    if channel.steps and channel.coin and channel.utxo in chain.coins(channel.utxo.script):
        return channel, tip
    return channel, seen.hex("cursor", 32) if seen else history.since


def _is_borne_out(chain: Chain, channel: Channel) -> bool:
    """A node on another chain has a DAA score too, by which any old step would look deep."""
    if channel.phase != "ended":
        return is_unspent(chain, channel)
    last = channel.steps[-1]
    with suppress(HistoryUnavailableError):
        return not chain.changes(last.block).removed
    held = chain.coins([output.script for output in last.transaction.outputs])
    return any(coin.outpoint.transaction_id == last.transaction.id for coin in held)


def found_by_address(chain: Chain, history: ChannelHistory, channel: Channel) -> Channel:
    """For steps that we missed. A notice can be of any round, so every round's address is tried.

    A copy of the channel may be found instead. It holds as much, so it pays the player as well.
    """
    if _is_borne_out(chain, channel):
        return channel
    terms, round = history.terms, history.voucher.round
    floors = [0, round, *range(-round - 1, 0)]
    for start in range(0, len(floors), _ADDRESSES_AT_ONCE):
        locks = {terms.covenant(f).lock: f for f in floors[start : start + _ADDRESSES_AT_ONCE]}
        for coin in chain.coins(locks.keys()):
            if coin.amount >= terms.least:
                return replace(channel, steps=(), found=(coin, locks[coin.script]))
    raise UndecidedError(
        "the node holds no UTXO of this channel, and has pruned its history or is on another "
        "chain; if it was settled, the payee has been paid"
    )


class Lookout(Follower[Channel]):
    """`sought` gathers the channels that may have taken a step which no block has shown us.

    The node's UTXO index runs a little ahead of its blocks or behind them. So `last_seen` can miss
    a step, and a UTXO counts as gone only when it is absent twice running.
    """

    def __init__(self, chain: Chain, cursor: bytes | None) -> None:
        super().__init__(chain, cursor)
        self.sought: set[bytes] = set()
        self._absent: set[Outpoint] = set()
        self._called_at = 0

    def look(self, lost: Container[bytes] = ()) -> int:
        """Catch up, and give the DAA score. The UTXOs of `lost` channels are known to be gone."""
        now, pruned = catch_up(self)
        if pruned:
            self.sought.update(self.trails)
        if abs(now - self._called_at) >= _ROLL_CALL_EVERY:
            live = {n: c.utxo for n, c in self.trails.items() if c.phase != "unfunded" and c.coin}
            held = {coin.outpoint for coin in self.chain.coins({c.script for c in live.values()})}
            absent = {coin.outpoint for coin in live.values()} - held
            gone, self._absent, self._called_at = absent & self._absent, absent, now
            self.sought.update(n for n, c in live.items() if c.outpoint in gone and n not in lost)
        return now


def verify_on_chain(chain: Chain, receipt: Receipt) -> ChannelProof:
    """Verify the chain's own account of the channel, with which the receipt must agree."""
    history, name = receipt.history, receipt.history.terms.id
    if (filed := verify(history, receipt.transactions)).valid is False:
        return filed
    follower = Follower[Channel](chain, history.since)
    follower.put(name, Channel(history.terms))
    try:
        follower.sync(until_ended=True)
    except HistoryUnavailableError as error:
        return replace(filed, valid=None, reason=str(error))
    mined = [step.transaction for step in follower.trails[name].steps]
    for step, tx in zip_longest(filed.channel.steps, mined):
        if step and (tx is None or tx.id != step.transaction.id):
            reason = f"transaction {step.transaction.id.hex()} has not been mined"
            return replace(filed, valid=None if tx is None else False, reason=reason)
    return verify(history, mined)


class Courier:
    """Sends each channel's duty, and raises its fee, until the chain shows the next step."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._senders: dict[bytes, tuple[tuple[str, Outpoint | None, int | None], Sender]] = {}
        self._reported: dict[bytes, bytes] = {}

    def push(self, channel: Channel, duty: Duty, clock: Clock) -> Iterator[Event]:
        name = channel.terms.id
        # A reorg can move the UTXO's DAA score, and with it the lock time that a wait needs.
        task = (duty.branch, channel.outpoint, channel.deadline)
        if name not in self._senders or self._senders[name][0] != task:
            sender = Sender(
                duty.build(None), duty.build, at_stake=duty.at_stake, deadline=duty.deadline
            )
            self._senders[name] = task, sender
        tx = self._senders[name][1].push(self._chain, clock)
        if tx and self._reported.get(name) != tx.id:
            self._reported[name] = tx.id
            what = (
                "a spend that calls off the funding"
                if duty.branch == "NEVER_FUNDED"
                else duty.branch
            )
            message = f"Sent {what}, with a fee of {format_kas(tx.fee or 0)}."
            sent = {"branch": duty.branch, "transactionId": tx.id.hex(), "fee": tx.fee}
            yield about(channel.terms, "sent", message, **sent)

    def rest(self, name: bytes) -> None:
        self._senders.pop(name, None)
        self._reported.pop(name, None)
