"""What a room offers, and the odds that follow."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Literal

from kforge_script.dice import formulas
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import SOMPI_PER_KAS

# In DAA score, of which ten pass each second.
ROOM_LIFE = 36_000  # of one made by hand, which nothing may be watching
MAX_ROOM_LIFE = 8_640_000
CONFIRMATION_DEPTH = 100

# No reorg goes deeper than twelve hours (consensus/core/src/config/params.rs).
FINALITY_DEPTH = 432_000

# How far a node's UTXO index and its chain may be from agreeing.
INDEX_LAG = 100

Reveals = Literal["either", "signed"]


class UnsafeRoomError(RefusedError):
    """A room that nobody should fund or join."""


def _ratio(name: str, value: object) -> Decimal:
    found = re.fullmatch(r"([0-9]{1,9}(\.[0-9]{1,12})?)[x×]?", str(value).strip())
    if not found:
        raise InputError(f"the {name} must be a decimal such as 2 or 1.5, not {str(value)[:40]!r}")
    return Decimal(f"{Decimal(found[1]).normalize():f}")


@dataclass(frozen=True)
class Terms:
    """`multiplier` is the whole payout over the stake. The windows are in DAA score.

    `margin` is what a reveal pays over the relay minimum, so that it outbids a timeout.
    """

    stake: int = SOMPI_PER_KAS
    multiplier: Decimal | int | str = 2
    edge_bps: int = 100
    reveals: Reveals = "either"
    margin: Decimal | int | str = "1.2"
    player_window: int = 18_000
    house_window: int = 36_000

    def __post_init__(self) -> None:
        for name in ("stake", "edge_bps", "player_window", "house_window"):
            if type(getattr(self, name)) is not int:
                raise InputError(f"{name} must be an int, not {getattr(self, name)!r}")
        if self.reveals not in ("either", "signed"):
            raise InputError('reveals must be "either" or "signed"')
        for name in ("multiplier", "margin"):
            object.__setattr__(self, name, _ratio(name, getattr(self, name)))
        if Fraction(self.multiplier) <= 1:
            raise UnsafeRoomError("the multiplier must be above 1, as it includes the stake")

    @cached_property
    def payout(self) -> int:
        return int(self.stake * Fraction(self.multiplier))

    @cached_property
    def threshold(self) -> int:
        return formulas.threshold(Fraction(self.multiplier), self.edge_bps)

    @property
    def win_chance(self) -> Fraction:
        return Fraction(self.threshold, formulas.OUTCOMES)

    @property
    def realised_edge(self) -> Fraction:
        return 1 - self.win_chance * Fraction(self.multiplier)

    @property
    def overshoot_ppm(self) -> Fraction:
        """What rounding the threshold down adds to the stated edge."""
        return (self.realised_edge - Fraction(self.edge_bps, formulas.BASIS_POINTS)) * 1_000_000
