"""Making one new room out of the wallet's free coins."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice

from kforge_script.build import InsufficientFundsError
from kforge_script.dice.builders import build_funding
from kforge_script.dice.guards import compile_room, quote, require_depth
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.escalation import fee_coin_size
from kforge_script.dice.table.lobby import MAX_ROOMS
from kforge_script.dice.table.wallet import Wallet
from kforge_script.dice.terms import CONFIRMATION_DEPTH, ROOM_LIFE, Terms
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import PrivateKey, format_kas

_GAMES_PER_ROOM = 10
_MOST_FEE_COINS_AT_ONCE = 10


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
        if not least <= self.life <= 8_640_000:
            raise InputError(f"a room's life must be {least:,} to 8,640,000 in DAA score")
        if self.rooms and self.capital < self.room_amount:
            raise RefusedError(
                f"the bankroll is less than one room, {format_kas(self.room_amount)}"
            )

    @property
    def room_amount(self) -> int:
        fees = quote(self.terms).fees
        return self.terms.payout - self.terms.stake + fees.reveal + fees.settle

    @property
    def capital(self) -> int:
        default = _GAMES_PER_ROOM * self.rooms * self.room_amount
        return default if self.bankroll is None else self.bankroll


def open_room(
    policy: Policy,
    wallet: Wallet,
    key: PrivateKey,
    network: str,
    now: int,
    lacking: Mapping[bytes, int],
) -> tuple[Room, HouseSeed]:
    """A room with its funding, not yet sent, and a fee coin for it.

    Where the wallet has no fee coin to spare, the funding makes one, and some for older rooms that
    are `lacking`. Its change can anchor the next room at once, as our own ids cannot be altered.
    """
    size = fee_coin_size(policy.terms.payout)
    spare = wallet.take_fee_coin(size) if len(wallet.free) > 1 else None
    wanted = [*islice(lacking.items(), _MOST_FEE_COINS_AT_ONCE)]
    fee_coins = [wallet.new_fee_coin(each) for _, each in wanted]
    fee_coins += [] if spare else [wallet.new_fee_coin(size)]
    cost = policy.room_amount + sum(output.amount for output in fee_coins)
    try:
        anchor = wallet.anchor_for(cost)
        if anchor is None:
            raise InsufficientFundsError(cost)
        seed = HouseSeed.generate()
        where = (key.address, anchor.outpoint, now + policy.life)
        room = compile_room(
            policy.terms, *where, seed, network=network, arm_mainnet=policy.arm_mainnet
        )
        funding = build_funding(room, key, wallet.free, fee_coins)
    except RefusedError:
        wallet.give_back(spare)
        raise
    made = [funding.coin(index) for index in range(1, len(funding.outputs))]
    names = [name for name, _ in wanted] + ([] if spare else [room.house_commit])
    wallet.reserves |= dict(zip(names, made, strict=False))
    if spare:
        wallet.reserves[room.house_commit] = spare
    wallet.spend(funding, made[len(names) :])
    return replace(room, funding=funding), seed
