"""The true chain, and each party's own fallible node."""

import copy
from contextlib import suppress
from fractions import Fraction

from kforge_script.chain import Changes, Ledger
from kforge_script.chain.interface import replace_coins
from kforge_script.chain.mempool import Mempool
from kforge_script.chain.node import UnknownOutcomeError
from kforge_script.chain.rpc import NodeAwayError
from kforge_script.rules import RejectedError


class Crash(BaseException):
    """The party's process dies here. Nothing of the product may catch it."""


def without_utxos(changes, blocks=None):
    """As a node gives a stretch in which some script has no address."""
    added = [
        block._replace(
            transactions=[replace_coins(tx, [None] * len(tx.inputs)) for tx in block.transactions]
        )
        if blocks is None or block.hash in blocks
        else block
        for block in changes.added
    ]
    return Changes(changes.removed, added)


class Network(Ledger):
    """Its miners can censor, pay rewards to a script with no address, or quote absurd fees."""

    censoring = poisoning = spiking = False

    def __init__(self):
        self.poisoned = set()
        super().__init__()

    def mine(self, blocks=1):
        if self.censoring and blocks:
            self._add_block(self.daa_score() + blocks, [])
        else:
            super().mine(blocks)

    def fee_rate(self):
        return Fraction(50_000) if self.spiking else super().fee_rate()

    def _add_block(self, score, transactions):
        super()._add_block(score, transactions)
        if self.poisoning:
            self.poisoned.add(self.tip())

    def mined(self):
        return [tx for block in self._blocks for tx in block.transactions]

    def utxo(self, outpoint):
        return self._unspent.get(outpoint)

    def offer(self, tx):
        with suppress(RejectedError):
            self.submit(tx)

    def fork(self):
        """A copy with an empty mempool, which knows nothing of later blocks."""
        other = copy.copy(self)
        for name in ("_unspent", "_accepted", "_blocks", "_heights", "_abandoned"):
            setattr(other, name, copy.copy(getattr(self, name)))
        other._by_script = {script: dict(held) for script, held in self._by_script.items()}
        other._mempool, other.censoring = Mempool(), False
        return other


class View:
    """A `Chain` whose `fault` is one of `FAULTS`, or None. `fuse` counts calls down to a crash.

    `stretch` limits the blocks that `changes` gives at a time.
    """

    FAULTS = ("down", "lagging", "forked", "foreign", "rewound", "answers lost", "requests lost")

    def __init__(self, truth, on_send):
        self.truth = self.ledger = truth
        self.network, self._on_send = truth.network, on_send
        self.fault = self.fuse = self.stretch = None

    def suffer(self, fault):
        self.fault, self.ledger = fault, self.truth
        if fault in ("lagging", "forked"):
            self.ledger = self.truth.fork()
        elif fault == "foreign":
            self.ledger = Network()
            self.ledger.mine(self.truth.daa_score() - self.ledger.daa_score() + 500)

    def follow(self, blocks):
        """Time has passed on the true chain."""
        if self.fault in ("forked", "foreign"):
            self.ledger.mine(blocks)

    def burn(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise Crash

    def _reach(self):
        self.burn()
        if self.fault == "down":
            raise NodeAwayError("cannot reach the node")
        return self.ledger

    def __getattr__(self, name):
        return getattr(self._reach(), name)

    def lag(self):
        return max(0, self.truth.daa_score() - self._reach().daa_score())

    def changes(self, since):
        changes = self._reach().changes(since)
        if self.fault == "rewound" and since:
            heights, blocks = self.ledger._heights, self.ledger._blocks
            older = blocks[1 : heights[since] + 1][:-4:-1] if since in heights else []
            return Changes([*changes.removed, *(block.hash for block in older)], [])
        changes = changes._replace(added=changes.added[: self.stretch])
        return without_utxos(changes, self.truth.poisoned)

    def submit(self, tx):
        self._send("submit", tx)

    def replace(self, tx):
        self._send("replace", tx)

    def _send(self, method, tx):
        ledger = self._reach()
        self._on_send(self, tx)
        if self.fault != "requests lost":
            getattr(self.truth if self.fault == "lagging" else ledger, method)(tx)
        self.burn()
        if self.fault in ("answers lost", "requests lost"):
            raise UnknownOutcomeError(tx, NodeAwayError("the link closed"))
