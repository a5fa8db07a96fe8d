"""One small interface to a chain, with two backs: a ledger in memory, and a node."""

from kforge_script.chain.interface import (
    Block,
    Chain,
    Changes,
    HistoryUnavailableError,
    NotMinedError,
    accepted_since,
    broadcast,
    spendable_coins,
)
from kforge_script.chain.ledger import Ledger
from kforge_script.chain.node import Node, NodeError
from kforge_script.chain.simnet import Simnet

__all__ = [
    "Block",
    "Chain",
    "Changes",
    "HistoryUnavailableError",
    "Ledger",
    "Node",
    "NodeError",
    "NotMinedError",
    "Simnet",
    "accepted_since",
    "broadcast",
    "spendable_coins",
]
