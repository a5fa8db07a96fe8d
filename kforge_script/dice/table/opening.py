"""Making one new room out of the wallet's free coins."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from kforge_script.build import InsufficientFundsError
from kforge_script.build.selection import LIGHT_CHANGE
from kforge_script.chain.wallet import Wallet
from kforge_script.dice.builders import prepare_funding
from kforge_script.dice.guards import compile_room, quote, require_depth
from kforge_script.dice.pricing import TYPICAL_EXPIRY
from kforge_script.dice.rehearsal import Rehearsal
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.escalation import fee_coin_size
from kforge_script.dice.table.lobby import MAX_ROOMS
from kforge_script.dice.terms import CONFIRMATION_DEPTH, MAX_ROOM_LIFE, ROOM_LIFE, Terms
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Coin, Output, PrivateKey, format_kas

_GAMES_PER_ROOM = 10

_Funded = tuple[Room, HouseSeed, list[Coin]]


@dataclass(frozen=True)
class Policy:
    """`bankroll` caps the money in rooms and games at once; by default, ten times the rooms'."""

    terms: Terms
    rooms: int = 5
    depth: int = CONFIRMATION_DEPTH
    life: int = ROOM_LIFE
    bankroll: int | None = None
    arm_mainnet: bool = False

    def __post_init__(self) -> None:
        require_depth(self.terms, self.depth)
        if not 0 <= self.rooms <= MAX_ROOMS:
            raise InputError(f"a house keeps 0 to {MAX_ROOMS:,} rooms open")
        least = max(600, 8 * self.depth)
        if not least <= self.life <= MAX_ROOM_LIFE:
            raise InputError(f"a room's life must be {least:,} to {MAX_ROOM_LIFE:,} in DAA score")
        # Pricing the room also puts its terms through the guards.
        if self.capital < self.room_amount and self.rooms:
            raise RefusedError(
                f"the bankroll is less than one room, {format_kas(self.room_amount)}"
            )

    @cached_property
    def room_amount(self) -> int:
        return Rehearsal(self.terms, quote(self.terms).fees, TYPICAL_EXPIRY).room.amount

    @property
    def capital(self) -> int:
        default = _GAMES_PER_ROOM * self.rooms * self.room_amount
        return default if self.bankroll is None else self.bankroll


@dataclass(frozen=True)
class Opener:
    policy: Policy
    wallet: Wallet
    key: PrivateKey
    network: str

    def open(self, now: int, needs: Mapping[bytes, int]) -> tuple[Room, HouseSeed]:
        """A room with its funding, not yet sent, and a fee coin for it.

        Where the wallet has no fee coin to spare, the funding makes one, and some for older rooms
        that lack one. Its change can anchor the next room at once, as its id is fixed.
        """
        wallet, size = self.wallet, fee_coin_size(self.policy.terms.payout)
        older, spare = wallet.lacking(needs), wallet.take_fee_coin(size)
        for_older = [wallet.new_fee_coin(each) for each in older.values()]
        funded = None
        if spare and not (funded := self._try_to_fund(now, for_older)):
            wallet.give_back(spare)  # The room itself needs it.
            spare = None
        if funded is None and older:
            # What little is left must stand by for the rooms that are open.
            funded = self._fund(now, [*for_older, wallet.new_fee_coin(size)])
        room, seed, made = (
            funded
            or self._try_to_fund(now, [wallet.new_fee_coin(size)])
            or self._fund(now, [], least_change=size)
        )
        for name in older:
            wallet.reserves[name] = made.pop(0)
        wallet.reserves[room.house_commit] = spare or made.pop(0)
        assert room.funding
        wallet.spend(room.funding, made)
        return room, seed

    def _try_to_fund(self, now: int, fee_coins: list[Output]) -> _Funded | None:
        try:
            return self._fund(now, fee_coins)
        except RefusedError:
            return None

    def _fund(self, now: int, fee_coins: list[Output], least_change: int = 0) -> _Funded:
        """Also gives the coins that come back: the fee coins, then any change."""
        policy, key, free = self.policy, self.key, self.wallet.free
        cost = policy.room_amount + sum(output.amount for output in fee_coins) + least_change
        anchor = self.wallet.anchor_for(cost)
        if anchor is None or (total := sum(coin.amount for coin in free)) < cost:
            raise InsufficientFundsError(cost - total if anchor else cost)
        seed = HouseSeed.generate()
        where = (key.address, anchor.outpoint, now + policy.life)
        room = compile_room(
            policy.terms, *where, seed, network=self.network, arm_mainnet=policy.arm_mainnet
        )
        funding, forfeited, _ = prepare_funding(room, key, free, fee_coins)
        if forfeited:
            raise InsufficientFundsError(LIGHT_CHANGE)
        made = [funding.coin(index) for index in range(1, len(funding.outputs))]
        if (change := made[-1].amount if made else 0) < least_change:
            raise InsufficientFundsError(least_change - change)
        return replace(room, funding=funding), seed, made
