"""The house and the player, each written once for the ledger and for a node."""

from kforge_script.dice.table.claiming import claim
from kforge_script.dice.table.events import Event
from kforge_script.dice.table.house import House
from kforge_script.dice.table.offers import read_offers
from kforge_script.dice.table.opening import Policy
from kforge_script.dice.table.player import Limits, play
from kforge_script.dice.table.status import Status, read_status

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
]
