"""What a house offers, and the limits that it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from kforge_script.dice.guards import quote, require_depth
from kforge_script.dice.nearest_terms import quote_or_advise
from kforge_script.dice.pricing import Quote
from kforge_script.dice.table.lobby import MAX_ROOMS
from kforge_script.dice.terms import CONFIRMATION_DEPTH, Terms
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import SOMPI_PER_KAS, format_kas

# Twenty hours, and a day. A room must end within the 30 hours of history that a node keeps, or the
# key alone could not find it again.
USUAL_LIFE, MAX_LIFE = 720_000, 864_000

_GAMES_PER_ROOM = 10
_MOST_OFFERS = 100


@dataclass(frozen=True)
class Policy:
    """The house keeps `rooms` open on each of `terms`.

    `bankroll` caps the money in rooms and games at once; by default, ten times the rooms'.
    `max_risk` is the percentage of the house's money that one roll may lose, if over 1 KAS.
    """

    terms: Terms | Sequence[Terms]
    rooms: int = 5
    depth: int = CONFIRMATION_DEPTH
    life: int = USUAL_LIFE
    bankroll: int | None = None
    arm_mainnet: bool = False
    max_risk: int | Decimal = 5

    def __post_init__(self) -> None:
        if not 1 <= len(self._terms) <= _MOST_OFFERS:
            raise InputError(f"a house offers 1 to {_MOST_OFFERS} sets of terms")
        for terms in self._terms:
            quote_or_advise(terms)
            require_depth(terms, self.depth)
        if not 0 <= self.rooms * len(self._terms) <= MAX_ROOMS:
            raise InputError(f"a house keeps 0 to {MAX_ROOMS:,} rooms open")
        least = max(600, 8 * self.depth)
        if not least <= self.life <= MAX_LIFE:
            raise InputError(f"a room's life must be {least:,} to {MAX_LIFE:,} in DAA score")
        if not 0 < self.max_risk <= 100:
            raise InputError("--max-risk is a percentage, above 0 and at most 100")
        largest = max((priced.room_amount for priced in self.offers.values()), default=0)
        if self.capital < largest:
            raise RefusedError(f"the bankroll is less than one room, {format_kas(largest)}")

    @cached_property
    def _terms(self) -> list[Terms]:
        return [self.terms] if isinstance(self.terms, Terms) else [*dict.fromkeys(self.terms)]

    @cached_property
    def offers(self) -> dict[Terms, Quote]:
        """The terms on which rooms are opened."""
        return {terms: quote(terms) for terms in self._terms if self.rooms}

    @property
    def one_of_each(self) -> int:
        return sum(priced.room_amount for priced in self.offers.values())

    @property
    def capital(self) -> int:
        default = _GAMES_PER_ROOM * self.rooms * self.one_of_each
        return default if self.bankroll is None else self.bankroll

    def excess_risk(self, terms: Terms, money: int) -> str | None:
        """Why a house with so much money should not offer these terms, if it should not."""
        loss, share = terms.payout - terms.stake, Fraction(self.max_risk) / 100
        if loss <= SOMPI_PER_KAS or loss <= money * share:
            return None
        return (
            f"one roll at {format_kas(terms.stake)} and {terms.multiplier}× can lose "
            f"{format_kas(loss)}, which is over {self.max_risk}% of the house's bankroll of "
            f"{format_kas(money)}. Hold {format_kas(int(loss / share))}, lower the stake or the "
            "multiplier, or allow it with --max-risk"
        )
