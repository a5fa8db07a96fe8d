"""Making a join, and pushing it until it is mined or never can be."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction

from kforge_script.build import InsufficientFundsError
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import Chain, spendable_coins
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import prepare_join
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.escalation import fee_coin_size, fee_limit
from kforge_script.dice.table.events import Event, about
from kforge_script.dice.table.sending import RESEND_AFTER, try_broadcast
from kforge_script.dice.table.tickets import Ticket
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.tx import (
    SOMPI_PER_KAS,
    Address,
    Coin,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
)
from kforge_script.tx.mass import MINIMUM_FEE_RATE

_RAISE_AFTER = 30
_CENT = SOMPI_PER_KAS // 100  # more than the fee of one more input


def join_fee_limit(payout: int) -> int:
    """Nothing is at stake before the join, so it is worth less of a push than a reveal."""
    return min(5 * _CENT, fee_limit(payout))


def make_join(bet: Bet, seed: PlayerSeed, key: Signer, coins: list[Coin]) -> Transaction:
    """A join that leaves a fee coin, or a refusal that says how much to pay, and where."""
    needed = fee_coin_size(bet.room.terms.payout)
    try:
        join = prepare_join(bet, seed, key, coins).transaction
        if _leaves_fee_coin(bet, join, coins):
            return join
        missing = needed
    except InsufficientFundsError as error:
        missing = ((error.missing + needed) // _CENT + 2) * _CENT
    address = Address.of(ScriptPublicKey.pay_to_key(key.public), bet.room.network)
    raise RefusedError(
        f"not enough money: pay {format_kas(missing)} to {address}. Beside the stake and the "
        f"join's fee you need a coin of {format_kas(needed)}, which is spent only if the reveal's "
        "fee has to be raised"
    )


def _leaves_fee_coin(bet: Bet, join: Transaction, coins: list[Coin]) -> bool:
    staked = {each.outpoint for each in join.inputs}
    change = [join.coin(index) for index in range(1, len(join.outputs))]
    left = [coin for coin in change + coins if coin.outpoint not in staked and not coin.covenant_id]
    return any(coin.amount >= fee_coin_size(bet.room.terms.payout) for coin in left)


def _stakes(join: Transaction) -> list[Coin]:
    return [each.coin for each in join.inputs[1:] if each.coin]


class Joiner:
    """Looks after a join while its room is open. Anyone who has seen it can send it again.

    `keep` is given each dearer join before that is sent.
    """

    def __init__(
        self,
        chain: Chain,
        depth: int,
        seed: PlayerSeed | None,
        key: Signer | None,
        keep: Callable[[Transaction], None],
    ) -> None:
        self._chain, self._depth, self._seed, self._key, self._keep = chain, depth, seed, key, keep
        self._looked_at = -RESEND_AFTER
        self._raise_at: int | None = None
        self._void_since: int | None = None
        self._slow = False

    @property
    def is_void(self) -> bool:
        """Whether a coin of the join has gone elsewhere, and that is confirmed to depth."""
        return self._void_since is not None and self._looked_at - self._void_since >= self._depth

    def push(self, ticket: Ticket, now: int) -> Iterator[Event]:
        if now - self._looked_at < RESEND_AFTER:
            return
        self._void_since = (self._void_since or now) if self._lost_a_coin(ticket) else None
        self._looked_at, self._raise_at = now, self._raise_at or now + _RAISE_AFTER
        if self._void_since:
            return
        # Once our seed is public the house can bring the join back if it wins, so we always do.
        if ticket.reveal or (self._seed and not expires_soon(ticket.room, now, self._depth)):
            if now >= self._raise_at:
                self._raise_at = now + _RAISE_AFTER
                yield from self._raise(ticket)
            else:
                try_broadcast(self._chain, ticket.join)
        elif now > ticket.room.expiry:
            raise UndecidedError(
                "the room has expired and the join is not mined. It can still be mined until the "
                "room or one of its coins is spent, so keep the ticket and claim later"
            )

    def _lost_a_coin(self, ticket: Ticket) -> bool:
        """While the room's coin is there, it was not the join that spent the player's."""
        stakes = _stakes(ticket.join)
        scripts = [ticket.room.covenant.lock, *(coin.script for coin in stakes)]
        held = {coin.outpoint for coin in self._chain.coins(scripts)}
        return ticket.funded.outpoint in held and any(c.outpoint not in held for c in stakes)

    def _raise(self, ticket: Ticket) -> Iterator[Event]:
        if not self._slow:
            self._slow = True
            message = "The join is not mined yet: blocks are full, or a rival's is ahead of it."
            yield about(ticket.funded, "waiting", message)
        if dearer := self._dearer(ticket):
            self._keep(dearer)
        if try_broadcast(self._chain, dearer or ticket.join) and dearer:
            fee = dearer.fee or 0
            message = f"Sent the join again, with a fee of {format_kas(fee)}."
            yield about(
                ticket.funded, "fee-raised", message, transactionId=dearer.id.hex(), fee=fee
            )

    def _dearer(self, ticket: Ticket) -> Transaction | None:
        """It spends the very same coins, so that what voids one form of the join voids all."""
        if self._seed is None or self._key is None:
            return None
        bet, old = ticket.funded, ticket.join
        coins = spendable_coins(self._chain, ScriptPublicKey.pay_to_key(self._key.public))
        held = max(fee_rate_of(old), Fraction(MINIMUM_FEE_RATE))
        for rate in (2 * held, held * 5 / 4):
            with suppress(RefusedError):
                join = prepare_join(bet, self._seed, self._key, _stakes(old), rate).transaction
                modest = (old.fee or 0) < (join.fee or 0) <= join_fee_limit(bet.room.terms.payout)
                same = set(_stakes(join)) == set(_stakes(old))
                if modest and same and _leaves_fee_coin(bet, join, coins):
                    return join
        return None
