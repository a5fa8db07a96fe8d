"""Pushing a reveal until it is mined, at ever higher fees.

Crowding one transaction out is cheap: fifty small spends fill a block's lanes. So the rate climbs
until doing that for the rest of the window would cost more than the payout.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from kforge_script.build import Built
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import Chain
from kforge_script.dice.bet import Bet
from kforge_script.dice.table.events import Event, about
from kforge_script.dice.table.sending import RESEND_AFTER, try_broadcast
from kforge_script.errors import RefusedError
from kforge_script.tx import SOMPI_PER_KAS, Coin, Signer, Transaction, format_kas

# The grams that an attacker must pay for, in each block, to fill its lanes.
CROWDING_MASS = 28_650

_LEAST_FEE_COIN = SOMPI_PER_KAS // 5

# `prepare_player_reveal` or `prepare_house_reveal`, with the bet and the seed filled in.
BuildReveal = Callable[..., Built]


def fee_coin_size(payout: int) -> int:
    """Twice what it costs to outlast an attacker who has only 100 blocks to fill."""
    return max(_LEAST_FEE_COIN, payout // 375)


def fee_limit(payout: int) -> int:
    """The most that is ever taken from a fee coin."""
    return max(payout // 10, min(_LEAST_FEE_COIN, payout // 2))


def patience(blocks_left: int) -> int:
    """How long a fee stands before it is raised."""
    return max(RESEND_AFTER, min(30, blocks_left // 40))


def next_rate(rate: Fraction, payout: int, blocks_left: int) -> Fraction:
    """Double, or more, so as to reach the rate that deters long before the window ends."""
    return max(2 * rate, Fraction(payout, CROWDING_MASS * max(100, blocks_left // 4)))


class Pusher:
    """One side's reveal of one coin. `tx` is the strongest form so far.

    `fee_coins` is asked at each raise, since another program may have spent the last ones.
    """

    def __init__(
        self, bet: Bet, build: BuildReveal, key: Signer | None, fee_coins: Callable[[], list[Coin]]
    ) -> None:
        self.bet, self._build, self._key, self._fee_coins = bet, build, key, fee_coins
        self._first = self.tx = build(
            key if bet.room.terms.reveals == "signed" else None
        ).transaction
        self._raised_at: int | None = None
        self._sent_at = -RESEND_AFTER

    def push(self, chain: Chain, now: int) -> list[Event]:
        left, before = (self.bet.deadline or now) - now, self.tx
        starting = self._raised_at is None
        if self._raised_at is not None and now - self._raised_at >= patience(left):
            self.tx, self._raised_at = self._raised(left), now
        if self.tx is before and now - self._sent_at < RESEND_AFTER:
            return []
        taken = try_broadcast(chain, self.tx)
        if not taken and self.tx is not self._first:
            try_broadcast(chain, self._first)  # in case the fee coin has gone
        self._sent_at = now
        if starting:
            self._raised_at = now
            return [self._event("revealed", "Sent the seed")]
        changed = taken and self.tx is not before
        return [self._event("fee-raised", "Not mined yet; sent again")] if changed else []

    def _raised(self, blocks_left: int) -> Transaction:
        """The next rate, or the highest that the limit and the coins allow."""
        if self._key is None:
            return self.tx
        payout, held = self.bet.room.terms.payout, fee_rate_of(self.tx)
        # A fee coin that the join or the funding made is confirmed by now, at some score.
        coins = [replace(coin, daa_score=None) for coin in self._fee_coins()]
        limit = fee_limit(payout) + (self._first.fee or 0)
        wanted = next_rate(held, payout, blocks_left)
        for rate in (wanted, 2 * held, held * 5 / 4):
            with suppress(RefusedError):
                return self._build(self._key, coins, rate, limit).transaction
        if not {each.coin for each in self.tx.inputs[1:]} <= set(coins):
            # Our fee coin has gone, so hold the rate with another, or start again.
            with suppress(RefusedError):
                return self._build(self._key, coins, held, limit).transaction
            return self._first
        return self.tx

    def _event(self, name: str, lead: str) -> Event:
        fee = self.tx.fee or 0
        message = f"{lead}, with a fee of {format_kas(fee)}."
        return about(self.bet, name, message, transactionId=self.tx.id.hex(), fee=fee)
