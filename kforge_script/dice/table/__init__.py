"""The house and the player, each written once for the ledger and for a node."""

from typing import TYPE_CHECKING

from kforge_script.dice.events import Event as Event
from kforge_script.lazy import exports

if TYPE_CHECKING:
    from kforge_script.dice.table.house.house import House as House
    from kforge_script.dice.table.house.house import recover as recover
    from kforge_script.dice.table.house.policy import Policy as Policy
    from kforge_script.dice.table.house.status import Status as Status
    from kforge_script.dice.table.house.status import read_status as read_status
    from kforge_script.dice.table.lobby import read_offers as read_offers
    from kforge_script.dice.table.player.choice import Limits as Limits
    from kforge_script.dice.table.player.claim import claim as claim
    from kforge_script.dice.table.player.play import play as play

# Loaded on first use, so that a player does not pay for the house.
__all__, __getattr__ = exports(
    __name__,
    {
        "house.house": "House recover",
        "house.policy": "Policy",
        "house.status": "Status read_status",
        "lobby": "read_offers",
        "player.choice": "Limits",
        "player.claim": "claim",
        "player.play": "play",
    },
)
__all__ += ["Event"]
