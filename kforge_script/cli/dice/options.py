"""Arguments that several dice commands share."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from kforge_script.dice import Terms
from kforge_script.dice.terms import Reveals
from kforge_script.tx import kas

Depth = Annotated[int, Parameter(help="How far, in DAA score, a step must be confirmed.")]

_USUAL = Terms()


@Parameter(name="*", group="Terms")
@dataclass(frozen=True)
class TermOptions:
    """What a room offers.

    Args:
        stake: What the player bets, in KAS.
        multiplier: The whole payout over the stake, such as 2 or 1.5.
        edge_bps: The house's edge, in hundredths of a percent.
        reveals: Whether a reveal may be bare, which is cheaper, or must be signed.
        margin: What a reveal pays over the relay minimum, so that it outbids a timeout.
        player_window: How long the player has to reveal, in DAA score (ten a second).
        house_window: How long the house has to settle, in DAA score.
    """

    stake: str = "1"
    multiplier: str = str(_USUAL.multiplier)
    edge_bps: int = _USUAL.edge_bps
    reveals: Reveals = _USUAL.reveals
    margin: str = str(_USUAL.margin)
    player_window: int = _USUAL.player_window
    house_window: int = _USUAL.house_window

    def read(self) -> Terms:
        values: dict[str, Any] = {**vars(self), "stake": kas(self.stake)}
        return Terms(**values)


USUAL_TERMS = TermOptions()
