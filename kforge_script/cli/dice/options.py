"""Arguments that several dice commands share."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script.dice import Terms
from kforge_script.dice.terms import Reveals
from kforge_script.tx.amounts import typed_kas

Depth = Annotated[int, Parameter(help="How far, in DAA score, a step must be confirmed.")]

Nodes = Annotated[
    list[str],
    Parameter(help="Your own node, such as ws://127.0.0.1:17210. Repeat it to name spares."),
]
MaxFee = Annotated[
    str | None,
    Parameter(
        help="The most KAS to pay in fees. By default a tenth of the stake, or 0.05 if more."
    ),
]

_Several = Annotated[tuple[str, ...], Parameter(show_default=" ".join)]
_USUAL = Terms()


@dataclass(frozen=True)
class _Rules:
    """The terms beside the stake and the multiplier.

    Args:
        edge_bps: The house's edge, in hundredths of a percent.
        reveals: Whether a reveal may be bare, which is cheaper, or must be signed.
        margin: What a reveal pays over the relay minimum, so that it outbids a timeout.
        player_window: How long the player has to reveal, in DAA score (ten a second).
        house_window: How long the house has to settle, in DAA score.
    """

    edge_bps: int = _USUAL.edge_bps
    reveals: Reveals = _USUAL.reveals
    margin: str = str(_USUAL.margin)
    player_window: int = _USUAL.player_window
    house_window: int = _USUAL.house_window

    def terms(self, stake: str, multiplier: str) -> Terms:
        values: dict[str, Any] = {**vars(self), "stake": typed_kas(stake), "multiplier": multiplier}
        return Terms(**values)


@Parameter(name="*", group="Terms")
@dataclass(frozen=True)
class TermOptions(_Rules):
    """What a room offers.

    Args:
        stake: What the player bets, in KAS.
        multiplier: The whole payout over the stake, such as 2 or 1.5.
    """

    stake: str = "1"
    multiplier: str = str(_USUAL.multiplier)

    def read(self) -> Terms:
        return self.terms(self.stake, self.multiplier)


@Parameter(name="*", group="Terms")
@dataclass(frozen=True)
class OfferOptions(_Rules):
    """What a house offers: each stake at each multiplier.

    Args:
        stake: What the player bets, in KAS. May be repeated.
        multiplier: The whole payout over the stake, such as 2 or 1.5. May be repeated.
    """

    stake: _Several = ("1",)
    multiplier: _Several = (str(_USUAL.multiplier),)

    def read(self) -> list[Terms]:
        return [self.terms(*pair) for pair in product(self.stake, self.multiplier)]


USUAL_TERMS, USUAL_OFFERS = TermOptions(), OfferOptions()
