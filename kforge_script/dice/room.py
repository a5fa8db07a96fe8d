"""A room's public facts, and the scripts that they compile to."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from kforge_script.contract import Contract
from kforge_script.covenant import Covenant, Template
from kforge_script.dice import formulas
from kforge_script.dice.terms import Terms
from kforge_script.tx import Address, Outpoint, Output, ScriptPublicKey, Transaction

_template = cache(Template.load)


# Each script is wanted to build a step, and again to follow it.
@lru_cache(maxsize=32, typed=True)
def _compiled(name: str, network: str, base: Contract | None, /, **values: object) -> Covenant:
    """With no search for a branch that is too heavy, since pricing builds every one."""
    return Covenant(_template(name).source.compile(values, network, base), network)


class Fees(NamedTuple):
    """What the scripts pin or reserve, in sompi. The house pays all of them."""

    reveal: int
    settle: int
    room_timeout: int
    player_timeout: int
    house_timeout: int


@dataclass(frozen=True)
class Room:
    """Use `compile_room` to make one that is known to be safe.

    `funding` is the transaction that opens it, and `since` a block from before that was sent.
    """

    terms: Terms
    fees: Fees
    network: str
    house: Address
    anchor: Outpoint
    expiry: int
    house_commit: bytes
    funding: Transaction | None = None
    since: bytes | None = None
    program: int = formulas.PROGRAM_VERSION

    @cached_property
    def game_id(self) -> bytes:
        return formulas.game_id(self.network, self.anchor)

    @property
    def t1_amount(self) -> int:
        return self.terms.payout + self.fees.settle

    @property
    def t0_amount(self) -> int:
        return self.t1_amount + self.fees.reveal

    @property
    def amount(self) -> int:
        """What the house puts in."""
        return self.t0_amount - self.terms.stake

    @property
    def house_refund(self) -> int:
        return self.amount - self.fees.player_timeout

    @property
    def forfeit(self) -> int:
        return self.t1_amount - self.fees.house_timeout

    @property
    def cancellable(self) -> bool:
        return self.program >= 2

    @property
    def _game_values(self) -> dict[str, object]:
        terms = self.terms
        return {
            "house": self.house,
            "game_id": self.game_id,
            "house_commit": self.house_commit,
            "threshold": terms.threshold,
            "stake": terms.stake,
            "payout": terms.payout,
            "t1_amount": self.t1_amount,
            "house_refund": self.house_refund,
            "forfeit": self.forfeit,
            "player_window": terms.player_window,
            "house_window": terms.house_window,
            "bare": terms.reveals == "either",
            "program_2": self.program == 2,
        }

    @cached_property
    def covenant(self) -> Covenant:
        return _compiled(
            "dice_room",
            self.network,
            None,
            room_amount=self.amount,
            t0_amount=self.t0_amount,
            reclaim_fee=self.fees.room_timeout,
            expiry=self.expiry,
            **self._game_values,
        )

    @property
    def output(self) -> Output:
        return self.covenant.output(self.amount)

    def game(self, player: ScriptPublicKey, commitment: bytes) -> Covenant:
        """The Game in phase T0. `revealed` gives its successor."""
        state = {"revealed": False, "slot": commitment, "player": player}
        return _compiled("dice_game", self.network, None, **state, **self._game_values)

    def player_wins(self, house_seed: bytes, player_seed: bytes) -> bool:
        return formulas.roll(self.game_id, house_seed, player_seed) < self.terms.threshold

    def __repr__(self) -> str:
        return f"Room({self.game_id.hex()}, {self.network}, {self.terms})"


def revealed(game: Covenant, player_seed: bytes) -> Covenant:
    """The Game in phase T1."""
    return _compiled("dice_game", game.network, game.contract, revealed=True, slot=player_seed)
