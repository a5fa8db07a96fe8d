"""What a room's terms cost: its fees, and each branch as really built."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from itertools import count
from math import ceil
from typing import NamedTuple

from kforge_script.build.fees import fee_rate_of
from kforge_script.dice import builders, plans
from kforge_script.dice.bet import Bet
from kforge_script.dice.formulas import PROGRAM_VERSION, game_id
from kforge_script.dice.room import Fees, Room
from kforge_script.dice.seeds import HouseSeed, PlayerSeed
from kforge_script.dice.terms import Terms
from kforge_script.script import CODES, encode_number
from kforge_script.script.instructions import push_with
from kforge_script.tx import (
    SOMPI_PER_KAS,
    Coin,
    Mass,
    Outpoint,
    PrivateKey,
    ScriptPublicKey,
    Transaction,
    mass_of,
)

# Public networks' scores take four bytes as script numbers, and will until about 2031.
TYPICAL_EXPIRY = 1 << 30

# Each reveal, and the timeout that competes with it for the same UTXO.
RIVALS = {
    "PLAYER_REVEAL": "PLAYER_REVEAL_TIMEOUT",
    "HOUSE_REVEAL_WIN": "HOUSE_REVEAL_TIMEOUT",
    "HOUSE_REVEAL_LOSE": "HOUSE_REVEAL_TIMEOUT",
}


class Dominance(NamedTuple):
    """Two fee rates, in sompi a gram. The mempool keeps the higher."""

    honest_rate: Fraction
    timeout_rate: Fraction

    @property
    def margin(self) -> Fraction:
        return self.honest_rate / self.timeout_rate


def dominance(honest: Transaction, timeout: Transaction) -> Dominance:
    """The reveal at its heaviest, every push widened by a relayer, against the timeout."""
    widened = b"".join(push_with(CODES["OpPushData4"], item) for item in honest.witness(0))
    heaviest = honest.with_input(0, signature_script=widened)
    return Dominance(fee_rate_of(heaviest), fee_rate_of(timeout))


class Cost(NamedTuple):
    branch: str
    mass: Mass
    fee: int
    dominance: Dominance | None


@dataclass(frozen=True)
class Quote:
    """`costs` holds the funding and the seven branches, each with any change that it would have."""

    terms: Terms
    fees: Fees
    costs: dict[str, Cost]

    @property
    def bet_fee(self) -> int:
        """The join, the reveal and the settlement."""
        return self.costs["DICE_JOIN"].fee + self.fees.reveal + self.fees.settle

    @property
    def room_amount(self) -> int:
        """What the house puts in."""
        return self.terms.payout - self.terms.stake + self.fees.reveal + self.fees.settle

    @cached_property
    def house_profit(self) -> Fraction:
        """In sompi, on average, for a room that is funded and played."""
        paid = self.costs["FUNDING"].fee + self.fees.reveal + self.fees.settle
        return self.terms.stake * self.terms.realised_edge - paid


def _public_bytes(label: str) -> bytes:
    return sha256(f"kforge dice rehearsal {label}".encode()).digest()


@cache
def _key(label: str) -> PrivateKey:
    return PrivateKey(_public_bytes(label))


def _coin(label: str, amount: int, script: ScriptPublicKey) -> Coin:
    return Coin(Outpoint(_public_bytes(label), 0), amount, script)


class Rehearsal:
    """A stand-in room, with throwaway keys and seeds, whose scripts have a real room's sizes.

    It lets anyone build every branch of a room without knowing the house's secrets.
    """

    def __init__(
        self, terms: Terms, fees: Fees, expiry: int, program: int = PROGRAM_VERSION
    ) -> None:
        self.house, self.player = _key("house"), _key("player")
        self.house_seed = HouseSeed(_public_bytes("house seed"))
        anchor = self.wallet(self.house, 1)[0].outpoint
        commitment = self.house_seed.commitment(game_id("simnet", anchor))
        place = ("simnet", self.house.address, anchor, expiry)
        self.room = Room(terms, fees, *place, commitment, program=program)

    @staticmethod
    def wallet(key: PrivateKey, amount: int) -> list[Coin]:
        return [_coin(key.public.hex(), amount, key.address.script)]

    def player_seed(self, wins: bool) -> PlayerSeed:
        seeds = (_public_bytes(f"player seed {number}") for number in count())
        room, house_seed = self.room, self.house_seed.reveal()
        return next(
            PlayerSeed(seed) for seed in seeds if room.player_wins(house_seed, seed) == wins
        )

    def open(self) -> Bet:
        return _holding(Bet(self.room, "open", covenant=self.room.covenant), self.room.amount)

    def joined(self, seed: PlayerSeed) -> Bet:
        commitment = seed.commitment(self.room.game_id)
        bet = Bet(self.room).joined_by(self.player.address.script, commitment)
        return _holding(bet, self.room.t0_amount)

    def revealed(self, seed: PlayerSeed) -> Bet:
        return _holding(self.joined(seed).revealed_with(seed.reveal()), self.room.t1_amount)


def _holding(bet: Bet, amount: int) -> Bet:
    assert bet.covenant
    return replace(bet, coin=_coin(bet.phase, amount, bet.covenant.lock))


def derive_fees(terms: Terms, expiry: int, program: int) -> Fees:
    """Fees are numbers in the scripts, whose sizes set the fees, so go round until they settle.

    Players refuse any other fees, so what this gives is frozen with the program's version.
    """
    guess = Fees(*[150_000] * len(Fees._fields))
    fees = _fees_needed(terms, guess, expiry, program)
    # Where an amount sits on the edge of a wider number, the higher fee stands.
    while (enough := Fees(*map(max, fees, _fees_needed(terms, fees, expiry, program)))) != fees:
        fees = enough
    return fees


def _fees_needed(terms: Terms, fees: Fees, expiry: int, program: int) -> Fees:
    stage = Rehearsal(terms, fees, expiry, program)
    seed, signed = stage.player_seed(wins=False), terms.reveals == "signed"
    t0, t1 = stage.joined(seed), stage.revealed(seed)
    reveal = plans.player_reveal(t0, seed.reveal(), stage.player if signed else None)
    settle = plans.house_reveal(t1, stage.house_seed.reveal(), stage.house if signed else None)
    return Fees(
        *(ceil(plan.lightest.minimum_fee * Fraction(terms.margin)) for plan in (reveal, settle)),
        *(plans.timeout(bet).lightest.minimum_fee for bet in (stage.open(), t0, t1)),
    )


def build_branches(stage: Rehearsal) -> dict[str, Transaction]:
    """The funding and all seven branches, checked, with reveals in the form that is sent first."""
    room, signed = stage.room, stage.room.terms.reveals == "signed"
    winner, loser = stage.player_seed(wins=True), stage.player_seed(wins=False)
    t0, t1 = stage.joined(loser), stage.revealed(loser)
    house, player = (stage.house, stage.player) if signed else (None, None)
    ample = room.t0_amount + 10 * SOMPI_PER_KAS
    return {
        "FUNDING": builders.build_funding(room, stage.house, stage.wallet(stage.house, ample)),
        "DICE_JOIN": builders.build_join(
            stage.open(), loser, stage.player, stage.wallet(stage.player, ample)
        ),
        "PLAYER_REVEAL": builders.build_player_reveal(t0, loser, player),
        "HOUSE_REVEAL_WIN": builders.build_house_reveal(
            stage.revealed(winner), stage.house_seed, house
        ),
        "HOUSE_REVEAL_LOSE": builders.build_house_reveal(t1, stage.house_seed, house),
        "ROOM_TIMEOUT": builders.build_timeout(stage.open()),
        "PLAYER_REVEAL_TIMEOUT": builders.build_timeout(t0),
        "HOUSE_REVEAL_TIMEOUT": builders.build_timeout(t1),
    }


def price(terms: Terms, expiry: int = TYPICAL_EXPIRY, program: int = PROGRAM_VERSION) -> Quote:
    """Price terms that can be compiled, safe or not. `quote` applies the guards too."""
    # Only the expiry's width matters, so rooms on the same terms are priced once.
    width = len(encode_number(expiry))
    return _price(terms, 1 if expiry <= 16 else max(17, 1 << max(0, 8 * width - 9)), program)


@lru_cache(maxsize=64)
def _price(terms: Terms, expiry: int, program: int) -> Quote:
    fees = derive_fees(terms, expiry, program)
    built = build_branches(Rehearsal(terms, fees, expiry, program))
    costs = {
        branch: Cost(
            branch,
            mass_of(tx),
            tx.fee or 0,
            dominance(tx, built[RIVALS[branch]]) if branch in RIVALS else None,
        )
        for branch, tx in built.items()
    }
    return Quote(terms, fees, costs)
