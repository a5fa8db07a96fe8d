"""The spends that move a bet on, each sent until it is mined, with the events that report it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Literal

from kforge_script.build import Built
from kforge_script.chain import Chain, Clock, Sender
from kforge_script.dice.bet import TIMEOUTS, Bet
from kforge_script.dice.builders import build_room_cancel, build_timeout
from kforge_script.dice.events import Event, about
from kforge_script.dice.history import unspent_coins
from kforge_script.tx import SOMPI_PER_KAS, Coin, Signer, Transaction, format_kas
from kforge_script.tx.mass import MINIMUM_FEE_RATE

_LEAST_FEE_COIN = SOMPI_PER_KAS // 5

# Enough to take the place of an ordinary join, which then has staked nothing.
_CANCEL_RATE = MINIMUM_FEE_RATE + 10

Kind = Literal["reveal", "time-out", "cancel"]
ENDINGS: tuple[Kind, ...] = ("cancel", "time-out")


def fee_coin_size(payout: int) -> int:
    """Twice what it costs to outlast a censor who has only 100 blocks to fill."""
    return max(_LEAST_FEE_COIN, payout // 375)


@dataclass(frozen=True)
class PendingSpend:
    kind: Kind
    bet: Bet
    sender: Sender

    def is_for(self, kind: Kind, bet: Bet) -> bool:
        """False once a step or a reorg has changed the bet's UTXO."""
        return (self.kind, self.bet.coin) == (kind, bet.coin)

    def push(self, chain: Chain, clock: Clock) -> list[Event]:
        is_first = self.sender.taken is None
        # The score that gave the depth may be from another chain than the step.
        unsent_seed = self.kind == "reveal" and self.sender.sent_at is None
        if unsent_seed and self.bet.outpoint not in unspent_coins(chain, [self.bet]):
            return []
        if (tx := self.sender.push(chain, clock)) is None:
            return []
        if self.kind == "time-out":
            return [self.timeout_event("timeout-sent")]
        if not is_first:
            name, lead = "fee-raised", "Not mined yet; sent again"
        elif self.kind == "reveal":
            name, lead = "revealed", "Sent the seed"
        else:
            name, lead = "withdrawing", "Withdrawing the room"
        return [sent(self.bet, name, lead, tx)]

    def timeout_event(self, name: str, sequel: str = "") -> Event:
        bet, tx = self.bet, self.sender.tx
        branch, amount, tx_id = TIMEOUTS[bet.phase], tx.outputs[0].amount, tx.id.hex()
        payee = "player" if bet.player else "house"
        message = f"Sent {branch}, which pays the {payee} {format_kas(amount)}, as {tx_id}.{sequel}"
        return about(bet, name, message, branch=branch, transactionId=tx_id, amount=amount)


def sent(bet: Bet, name: str, lead: str, tx: Transaction) -> Event:
    message = f"{lead}, with a fee of {format_kas(tx.fee or 0)}."
    return about(bet, name, message, transactionId=tx.id.hex(), fee=tx.fee or 0)


def tidied(merge: Transaction) -> Event:
    message = f"Merged {len(merge.inputs)} small UTXOs, for {format_kas(merge.fee or 0)}."
    return Event("tidied", message, {"transactionId": merge.id.hex(), "fee": merge.fee})


def reveal(
    bet: Bet,
    prepare: Callable[..., Built],
    key: Signer | None,
    fee_coins: Callable[[], list[Coin]],
    most_added: int,
) -> PendingSpend:
    """`prepare` is either side's `prepare_*_reveal`, with the bet and the seed filled in.

    `fee_coins` is asked at each raise, since another program may have spent the last ones.
    """
    first = prepare(key if bet.room.terms.reveals == "signed" else None).transaction

    def rebuild(rate: Fraction) -> Transaction:
        # A fee UTXO that the join or the funding made is confirmed by now, at some score.
        coins = [replace(coin, daa_score=None) for coin in fee_coins()]
        return prepare(key, coins, fee_rate=rate, max_fee=most_added + (first.fee or 0)).transaction

    payout = bet.room.terms.payout
    sender = Sender(first, rebuild if key else None, at_stake=payout, deadline=bet.deadline)
    return PendingSpend("reveal", bet, sender)


def timeout(bet: Bet) -> PendingSpend:
    """The script pins a timeout's fee, so all that anyone can do is to keep sending it."""
    return PendingSpend("time-out", bet, Sender(build_timeout(bet)))


def cancel(bet: Bet, key: Signer) -> PendingSpend:
    rebuild = partial(build_room_cancel, bet, key)
    return PendingSpend("cancel", bet, Sender(rebuild(_CANCEL_RATE), rebuild))
