"""The house and the player, each written once for the ledger and for a node."""

from kforge_script.dice.events import Event
from kforge_script.dice.table.house.house import House, recover
from kforge_script.dice.table.house.policy import Policy
from kforge_script.dice.table.house.status import Status, read_status
from kforge_script.dice.table.lobby import read_offers
from kforge_script.dice.table.player.choice import Limits
from kforge_script.dice.table.player.claim import claim
from kforge_script.dice.table.player.play import play

__all__ = [
    "Event",
    "House",
    "Limits",
    "Policy",
    "Status",
    "claim",
    "play",
    "read_offers",
    "read_status",
    "recover",
]
