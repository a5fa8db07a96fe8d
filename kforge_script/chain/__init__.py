"""One small interface to a chain, with two backends: a ledger in memory, and a node."""

from typing import TYPE_CHECKING

from kforge_script.lazy import exports

if TYPE_CHECKING:
    from kforge_script.chain.follower import Follower as Follower
    from kforge_script.chain.interface import Block as Block
    from kforge_script.chain.interface import Chain as Chain
    from kforge_script.chain.interface import Changes as Changes
    from kforge_script.chain.interface import Clock as Clock
    from kforge_script.chain.interface import HistoryUnavailableError as HistoryUnavailableError
    from kforge_script.chain.interface import NotMinedError as NotMinedError
    from kforge_script.chain.interface import accepted_since as accepted_since
    from kforge_script.chain.interface import broadcast as broadcast
    from kforge_script.chain.interface import spendable_coins as spendable_coins
    from kforge_script.chain.ledger import Ledger as Ledger
    from kforge_script.chain.lineage import Held as Held
    from kforge_script.chain.lineage import find_utxos as find_utxos
    from kforge_script.chain.node import Node as Node
    from kforge_script.chain.rpc import NodeError as NodeError
    from kforge_script.chain.sender import Sender as Sender
    from kforge_script.chain.simnet import Simnet as Simnet
    from kforge_script.chain.wallet import Wallet as Wallet

# Loaded on first use, so that a command pays only for the backend that it runs on.
__all__, __getattr__ = exports(
    __name__,
    {
        "follower": "Follower",
        "interface": "Block Chain Changes Clock HistoryUnavailableError NotMinedError "
        "accepted_since broadcast spendable_coins",
        "ledger": "Ledger",
        "lineage": "Held find_utxos",
        "node": "Node",
        "rpc": "NodeError",
        "sender": "Sender",
        "simnet": "Simnet",
        "wallet": "Wallet",
    },
)
