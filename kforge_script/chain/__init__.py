"""One small interface to a chain, with two backends: a ledger in memory, and a node."""

from kforge_script.chain.follower import Follower
from kforge_script.chain.interface import (
    Block,
    Chain,
    Changes,
    Clock,
    HistoryUnavailableError,
    NotMinedError,
    accepted_since,
    broadcast,
    spendable_coins,
)
from kforge_script.chain.ledger import Ledger
from kforge_script.chain.lineage import Held, find_utxos
from kforge_script.chain.node import Node, NodeError
from kforge_script.chain.sender import Sender
from kforge_script.chain.simnet import Simnet
from kforge_script.chain.wallet import Wallet

__all__ = [
    "Block",
    "Chain",
    "Changes",
    "Clock",
    "Follower",
    "Held",
    "HistoryUnavailableError",
    "Ledger",
    "Node",
    "NodeError",
    "NotMinedError",
    "Sender",
    "Simnet",
    "Wallet",
    "accepted_since",
    "broadcast",
    "find_utxos",
    "spendable_coins",
]
