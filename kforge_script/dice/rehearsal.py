"""A stand-in room, with throwaway keys and seeds, whose scripts have a real room's sizes.

It lets anyone build every branch of a room without knowing the house's secrets.
"""

from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import count

from kforge_script.dice import formulas
from kforge_script.dice.bet import Bet
from kforge_script.dice.room import Fees, Room
from kforge_script.dice.seeds import HouseSeed, PlayerSeed
from kforge_script.dice.terms import Terms
from kforge_script.tx import Coin, Outpoint, PrivateKey, ScriptPublicKey


def _public_bytes(label: str) -> bytes:
    return sha256(f"kforge dice rehearsal {label}".encode()).digest()


@cache
def _key(label: str) -> PrivateKey:
    return PrivateKey(_public_bytes(label))


def _coin(label: str, amount: int, script: ScriptPublicKey) -> Coin:
    return Coin(Outpoint(_public_bytes(label), 0), amount, script)


class Rehearsal:
    def __init__(
        self, terms: Terms, fees: Fees, expiry: int, program: int = formulas.PROGRAM_VERSION
    ) -> None:
        self.house, self.player = _key("house"), _key("player")
        self.house_seed = HouseSeed(_public_bytes("house seed"))
        anchor = self.wallet(self.house, 1)[0].outpoint
        commitment = self.house_seed.commitment(formulas.game_id("simnet", anchor))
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
