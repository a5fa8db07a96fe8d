"""Making a join, and sending it until it is mined or never can be."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import accumulate

from kforge_script.build import InsufficientFundsError, Spend, build
from kforge_script.chain import Chain, Clock, Sender, spendable_coins
from kforge_script.chain.sender import RESEND_AFTER
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import MAX_JOIN_COINS, prepare_join
from kforge_script.dice.events import Event, about
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.player.tickets import Ticket
from kforge_script.dice.table.spends import fee_coin_size, sent
from kforge_script.dice.terms import Terms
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
from kforge_script.tx.mass import p2pk_input_mass

_SLOW_AFTER = 30
_CENT = SOMPI_PER_KAS // 100  # more than the fee of a join
_PER_INPUT = p2pk_input_mass(1).minimum_fee
_MOST_MERGED = 400


def merge_for_join(coins: list[Coin], key: Signer, terms: Terms) -> Transaction | None:
    """A join takes only a few UTXOs, so make one of many small ones, if that is needed."""
    usable = sorted((c for c in coins if not c.covenant_id), key=lambda coin: -coin.amount)
    totals = list(
        accumulate(coin.amount - _PER_INPUT for coin in usable if coin.amount > _PER_INPUT)
    )
    count = bisect_left(totals, terms.stake + fee_coin_size(terms.payout) + _CENT) + 1
    if not MAX_JOIN_COINS < count <= min(len(totals), _MOST_MERGED):
        return None
    spends = [Spend.of_key(coin, key) for coin in usable[:count]]
    return build(spends, change=ScriptPublicKey.pay_to_key(key.public))


def make_join(
    bet: Bet, seed: PlayerSeed, key: Signer, coins: list[Coin], max_fee: int
) -> Transaction:
    """A join that leaves a fee UTXO, or a refusal that says how much to pay, and where."""
    needed = fee_coin_size(bet.room.terms.payout)
    try:
        join = prepare_join(bet, seed, key, coins).transaction
        if _leaves_fee_coin(bet, join, coins):
            if (join.fee or 0) > max_fee:
                raise RefusedError(
                    f"the join's fee, {format_kas(join.fee or 0)}, is over --max-fee"
                )
            return join
        missing = needed
    except InsufficientFundsError as error:
        missing = ((error.missing + needed) // _CENT + 2) * _CENT
    address = Address.of(ScriptPublicKey.pay_to_key(key.public), bet.room.network)
    raise RefusedError(
        f"not enough money: pay {format_kas(missing)} to {address}. Beside the stake and the "
        f"join's fee you need a UTXO of {format_kas(needed)}, which is spent only if the reveal's "
        "fee has to be raised"
    )


def _leaves_fee_coin(bet: Bet, join: Transaction, coins: list[Coin]) -> bool:
    staked = {each.outpoint for each in join.inputs}
    change = [join.coin(index) for index in range(1, len(join.outputs))]
    left = [coin for coin in change + coins if coin.outpoint not in staked and not coin.covenant_id]
    return any(coin.amount >= fee_coin_size(bet.room.terms.payout) for coin in left)


def _stakes(join: Transaction) -> list[Coin]:
    return [each.coin for each in join.inputs[1:] if each.coin]


class PendingJoin:
    """Looks after a join while its room is open. Anyone who has seen it can send it again.

    `keep` is given each dearer join before that is sent.
    """

    def __init__(
        self,
        chain: Chain,
        ticket: Ticket,
        depth: int,
        max_fee: int,
        secrets: tuple[PlayerSeed, Signer] | None,
        keep: Callable[[Transaction], None],
    ) -> None:
        self._chain, self._bet, self._depth, self._max_fee = chain, ticket.funded, depth, max_fee
        self._secrets, self._keep = secrets, keep
        self._sender = Sender(ticket.join, self._dearer)
        self._sender.taken = ticket.join
        self._first_look: int | None = None
        self._looked_at = -RESEND_AFTER
        self._void_since: int | None = None
        self._slow = False

    @property
    def is_void(self) -> bool:
        """Whether a UTXO of the join has gone elsewhere, and that is confirmed to depth."""
        return self._void_since is not None and self._looked_at - self._void_since >= self._depth

    def push(self, clock: Clock, *, seed_is_out: bool) -> Iterator[Event]:
        now, room = clock.now, self._bet.room
        if abs(now - self._looked_at) < RESEND_AFTER:
            return
        self._void_since = (self._void_since or now) if self._lost_a_utxo() else None
        self._looked_at, self._first_look = now, self._first_look or now
        if self._void_since:
            return
        # Once our seed is public the house can bring the join back if it wins, so we always do.
        if seed_is_out or (self._secrets and not expires_soon(room, clock, self._depth)):
            if now - self._first_look >= _SLOW_AFTER and not self._slow:
                self._slow = True
                message = "The join is not mined yet: blocks are full, or a rival's is ahead of it."
                yield about(self._bet, "waiting", message)
            if dearer := self._sender.push(self._chain, clock):
                yield sent(self._bet, "fee-raised", "Sent the join again", dearer)
        elif now > room.expiry:
            raise UndecidedError(
                "the room has expired and the join is not mined. It can still be mined until the "
                "room or one of its UTXOs is spent, so keep the ticket and claim later"
            )

    def _lost_a_utxo(self) -> bool:
        """While the room's UTXO is there, it was not the join that spent the player's."""
        stakes = _stakes(self._sender.tx)
        scripts = [self._bet.room.covenant.lock, *(coin.script for coin in stakes)]
        held = {coin.outpoint for coin in self._chain.coins(scripts)}
        return self._bet.outpoint in held and any(coin.outpoint not in held for coin in stakes)

    def _dearer(self, rate: Fraction) -> Transaction:
        """It spends the very same UTXOs, so that what voids one form of the join voids all."""
        if self._secrets is None:
            raise RefusedError("only the program that holds the seed can build the join again")
        (seed, key), old = self._secrets, self._sender.tx
        coins = spendable_coins(self._chain, ScriptPublicKey.pay_to_key(key.public))
        join = prepare_join(self._bet, seed, key, _stakes(old), rate).transaction
        # Nothing is at stake before the join, so half the limit is kept for the reveal.
        modest = (old.fee or 0) < (join.fee or 0) <= self._max_fee // 2
        same = set(_stakes(join)) == set(_stakes(old))
        if not (modest and same and _leaves_fee_coin(self._bet, join, coins)):
            raise RefusedError("the join cannot pay that rate")
        self._keep(join)
        return join
