"""Following outpoints through a chain's blocks, and back out of them in a reorg."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from kforge_script.chain.interface import (
    Block,
    Chain,
    Changes,
    HistoryUnavailableError,
    accepted_since,
    replace_coins,
)
from kforge_script.chain.rpc import NodeAwayError, NodeError
from kforge_script.engine import run_input
from kforge_script.errors import KforgeError
from kforge_script.tx import Coin, Outpoint, Transaction

_LANDMARKS, _SPACING = 50, 1_000


class Landmark(NamedTuple):
    """A block that has been read."""

    block: bytes
    daa_score: int


class Foothold(NamedTuple):
    """A block that the node knows, or None for the start of its history, and what follows it."""

    block: bytes | None
    daa_score: int
    changes: Changes


class MinedStep(Protocol):
    @property
    def block(self) -> bytes | None: ...

    @property
    def daa_score(self) -> int | None: ...


class Trail(Protocol):
    """An immutable history, each step of which spends an output of the step before."""

    @property
    def outpoint(self) -> Outpoint | None:
        """What the next step must spend, or None once the trail has ended."""

    @property
    def coin(self) -> Coin | None:
        """The UTXO at `outpoint`, if it is known."""

    @property
    def steps(self) -> Sequence[MinedStep]: ...

    def after(self, tx: Transaction, daa_score: int, block: bytes) -> Self: ...

    def rewound(self, steps: int) -> Self:
        """The trail with only its first steps."""


T = TypeVar("T", bound=Trail)


class Follower(Generic[T]):
    """`trails` is as of block `cursor`. `moved` gathers those that change, earliest first.

    A trail that refuses a step stays where it was, with the error in `unreadable`.
    `on_reorg` is told of blocks before they are undone, and `on_transaction` of each transaction
    before it is applied. Either may `put` a trail, and neither may raise. `known_utxos` stands in
    where the node cannot say what a transaction spent.
    """

    def __init__(self, chain: Chain, cursor: bytes | None) -> None:
        self.chain, self.cursor = chain, cursor
        self.on_reorg: Callable[[set[bytes]], None] = lambda removed: None
        self.on_transaction: Callable[[Transaction, Block], None] = lambda tx, block: None
        self.trails: dict[bytes, T] = {}
        self.moved: dict[bytes, T] = {}
        self.unreadable: dict[bytes, KforgeError] = {}
        self.known_utxos: Mapping[Outpoint, Coin] = {}
        self.landmarks: list[Landmark] = []
        self._awaited: dict[Outpoint | None, set[bytes]] = {}

    def put(self, name: bytes, trail: T) -> None:
        self._stop_awaiting(name)
        self.trails[name] = trail
        self._awaited.setdefault(trail.outpoint, set()).add(name)

    def move(self, name: bytes, trail: T) -> None:
        self.put(name, trail)
        self.moved[name] = trail

    def drop(self, name: bytes) -> None:
        self._stop_awaiting(name)
        self.moved.pop(name, None)
        del self.trails[name]

    def _stop_awaiting(self, name: bytes) -> None:
        if trail := self.trails.get(name):
            self._awaited[trail.outpoint].remove(name)
            if not self._awaited[trail.outpoint]:
                del self._awaited[trail.outpoint]

    def sync(self, *, until_ended: bool = False) -> int:
        """Catch up, and give a DAA score that the trails are at least as new as.

        `until_ended` leaves unread the history that comes after every trail's end.
        """
        now = self.chain.daa_score()
        for changes in accepted_since(self.chain, self.cursor):
            self.apply(changes)
            if until_ended and self._awaited.keys() <= {None}:
                break
        return now

    def apply(self, changes: Changes) -> None:
        _require_progress(changes)
        if removed := set(changes.removed):
            self.on_reorg(removed)
            self._rewind(lambda step: step.block not in removed)
            self.landmarks = [each for each in self.landmarks if each.block not in removed]
        for block in changes.added:
            for _, forms in groupby(block.transactions, key=lambda tx: tx.id):
                self._apply(list(forms), block)
            self.cursor = block.hash
            if not self.landmarks or block.daa_score >= self.landmarks[-1].daa_score + _SPACING:
                self.landmarks = [
                    *self.landmarks[-_LANDMARKS:],
                    Landmark(block.hash, block.daa_score),
                ]

    def last_landmark(self) -> Foothold:
        """For a node that has lost or pruned `cursor`: the newest place that it still knows."""
        for block, score in reversed(self.landmarks):
            with suppress(HistoryUnavailableError):
                changes = self.chain.changes(block)
                _require_progress(changes)
                return Foothold(block, score, changes)
        changes = self.chain.changes(None)
        first = changes.added[0].daa_score if changes.added else self.chain.daa_score()
        return Foothold(None, first - 1, changes)

    def go_back_to(self, foothold: Foothold) -> None:
        """Forget every step after it, as the node's own blocks must now show them, and read on."""
        self.cursor, score, changes = foothold
        self._rewind(lambda step: (step.daa_score or 0) <= score)
        self.landmarks = [each for each in self.landmarks if each.daa_score <= score]
        self.apply(changes)

    def with_spent_utxos(self, tx: Transaction, block: Block) -> Transaction:
        """The transaction with as many of the UTXOs that it spends as can be found."""
        tx = replace_coins(tx, [i.coin or self._utxo_at(i.outpoint) for i in tx.inputs])
        with suppress(NodeError):
            return tx if tx.coins else self.chain.with_spent_utxos(block.hash, tx)
        return tx

    def _utxo_at(self, outpoint: Outpoint) -> Coin | None:
        followed = (self.trails[name].coin for name in self._awaited.get(outpoint, ()))
        return next(filter(None, followed), None) or self.known_utxos.get(outpoint)

    def _rewind(self, stands: Callable[[MinedStep], bool]) -> None:
        for name, trail in list(self.trails.items()):
            kept = len(list(takewhile(stands, trail.steps)))
            if kept < len(trail.steps):
                self.move(name, trail.rewound(kept))

    def _apply(self, forms: list[Transaction], block: Block) -> None:
        self.on_transaction(forms[0], block)
        names = [name for i in forms[0].inputs for name in self._awaited.get(i.outpoint, ())]
        if not names:
            return
        forms = [self.with_spent_utxos(tx, block) for tx in forms]
        tx = next(_passing(forms), forms[0]) if len(forms) > 1 else forms[0]
        for name in names:
            try:
                self.move(name, self.trails[name].after(tx, block.daa_score, block.hash))
            except KforgeError as error:
                self.unreadable[name] = error


def _require_progress(changes: Changes) -> None:
    """A real reorg always adds blocks. A node that adds none will soon claim the old ones again."""
    if changes.removed and not changes.added:
        raise NodeAwayError("the node has gone back to an older block, as after a crash")


def _passing(forms: list[Transaction]) -> Iterator[Transaction]:
    """An id does not cover the witness, so a miner can set a false form beside the accepted one."""
    for tx in forms:
        if not any(run_input(tx, index).error for index, i in enumerate(tx.inputs) if i.coin):
            yield tx
