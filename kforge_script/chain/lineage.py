"""Finding a covenant's present UTXOs and their state, across the spends that moved it.

A node indexes UTXOs by address alone, and an address changes with the state. So the accepted
transactions are read, and each successor is worked out from the spend that made it.
"""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kforge_script.chain.interface import (
    Block,
    Chain,
    HistoryUnavailableError,
    accepted_since,
    replace_coins,
)
from kforge_script.chain.node import Node
from kforge_script.contract import Contract
from kforge_script.contract.successors import output_contracts
from kforge_script.covenant import Covenant
from kforge_script.errors import InputError
from kforge_script.frontends import catalog_of
from kforge_script.tx import Coin, Outpoint, ScriptPublicKey, Transaction
from kforge_script.tx.transaction import genesis_id

# A node's UTXO index runs a moment ahead of its blocks, or behind them.
_ATTEMPTS, _PAUSE_SECONDS = 10, 0.2
_TIP = b"tip"  # in place of the block that will accept a transaction


class Held(NamedTuple):
    """`covenant` is None where no transaction has shown the script."""

    coin: Coin
    covenant: Covenant | None


class Holdings(list[Held]):
    """They are `complete` if the covenant was followed all the way from its start."""

    complete = True


def find_utxos(
    chain: Chain, target: bytes | Covenant, template: Any = None, since: bytes | None = None
) -> Holdings:
    """The confirmed UTXOs that carry a covenant id, or that are or descend from a covenant's.

    `template` names their state, and a `Covenant` there also names UTXOs that have yet to move.
    `since` is a block from before the covenant began, which spares reading all that the node has.
    """
    if not (isinstance(target, Covenant) or (isinstance(target, bytes) and len(target) == 32)):
        raise InputError("the target is a Covenant, or a covenant id of 32 bytes")
    lineage = _Lineage(chain, target, template)
    try:
        lineage.read(since)
    except HistoryUnavailableError:
        lineage.read(None)
    for _ in range(_ATTEMPTS):
        found, settled = lineage.holdings()
        if settled:
            return found
        time.sleep(_PAUSE_SECONDS)
        lineage.read(lineage.cursor)
    found.complete = False
    return found


class _Step(NamedTuple):
    block: bytes
    spent: set[Outpoint]
    made: list[Coin]
    starts: bool


class _Lineage:
    def __init__(self, chain: Chain, target: bytes | Covenant, template: Any) -> None:
        self._chain = chain
        self.cursor: bytes | None = None
        given = [each for each in (template, target) if each and not isinstance(each, bytes)]
        self._catalog = catalog_of(given)
        self._id = target if isinstance(target, bytes) else None
        self._first = target.lock if isinstance(target, Covenant) else None
        self._contracts = {c.lock: c.contract for c in given if isinstance(c, Covenant)}
        self._seen: dict[Outpoint, Coin] = {}
        self._steps: list[_Step] = []

    def read(self, since: bytes | None) -> None:
        self.cursor = since
        self._forget([_TIP])
        for changes in accepted_since(self._chain, since):
            self._forget(changes.removed)
            for block in changes.added:
                self._read(block)
                self.cursor = block.hash
        tips = self._chain.newest_blocks() if isinstance(self._chain, Node) else []
        for block in tips:
            self._read(block._replace(hash=_TIP))

    def _forget(self, blocks: Sequence[bytes]) -> None:
        self._steps = [step for step in self._steps if step.block not in blocks]

    def _read(self, block: Block) -> None:
        for tx in filter(self._touches, block.transactions):
            if block.hash != _TIP and tx.coins is None:
                tx = self._chain.with_spent_utxos(block.hash, tx)
            self._follow(tx, block.hash)

    def _is_own(self, coin: Coin | None) -> bool:
        if coin is None:
            return False
        mine = coin.covenant_id == self._id if self._id else coin.script == self._first
        return mine or coin.outpoint in self._seen

    def _touches(self, tx: Transaction) -> bool:
        return any(i.outpoint in self._seen or self._is_own(i.coin) for i in tx.inputs) or any(
            (each.covenant and each.covenant.covenant_id == self._id) or each.script == self._first
            for each in tx.outputs
        )

    def _follow(self, tx: Transaction, block: bytes) -> None:
        tx = replace_coins(tx, [i.coin or self._seen.get(i.outpoint) for i in tx.inputs])
        own = [each.coin for each in tx.inputs if each.coin and self._is_own(each.coin)]
        contracts = output_contracts(tx, self._catalog)
        made = []
        for index, output in enumerate(tx.outputs):
            coin = tx.coin(index)
            if self._is_own(coin) or self._descends(coin, contracts.get(index), own):
                made.append(coin)
                if index in contracts:
                    self._contracts[output.script] = contracts[index]
        self._seen |= {coin.outpoint: coin for coin in made}
        self._steps.append(_Step(block, {i.outpoint for i in tx.inputs}, made, self._starts(tx)))

    def _starts(self, tx: Transaction) -> bool:
        """An id is the hash of its first outputs. An address starts anew with each payment."""
        bound = {i: o.covenant for i, o in enumerate(tx.outputs) if o.covenant}
        own = {
            i: each.authorizing_input for i, each in bound.items() if each.covenant_id == self._id
        }
        authors = set(own.values()) & set(range(len(tx.inputs)))
        return self._id is None or any(genesis_id(tx, a, list(own)) == self._id for a in authors)

    def _descends(self, coin: Coin, contract: Contract | None, spent: Iterable[Coin]) -> bool:
        """By the id that it carries on, or else by differing from the first in state alone."""
        if self._first is None:
            return False
        first = self._contracts[self._first]
        same = contract is not None and contract.differs_only_in_state(first)
        return any(coin.covenant_id == c.covenant_id if c.covenant_id else same for c in spent)

    def holdings(self) -> tuple[Holdings, bool]:
        """What the UTXO index has, and whether it agrees with the blocks."""
        spent = {outpoint for step in self._steps for outpoint in step.spent}
        live = {c.outpoint: c for s in self._steps for c in s.made if c.outpoint not in spent}
        scripts: list[ScriptPublicKey] = [*(c.script for c in live.values()), *self._contracts]
        order = {outpoint: at for at, outpoint in enumerate(live)}
        coins = sorted(
            filter(self._is_own, self._chain.coins(scripts)),
            key=lambda c: order.get(c.outpoint, -1),
        )
        unlisted = [coin for coin in live.values() if coin.script.kind is None]
        found = Holdings(map(self._held, [*coins, *unlisted]))
        unmoved = self._id is None and bool(coins)
        found.complete = unmoved or any(step.starts for step in self._steps)
        return found, live.keys() <= {each.coin.outpoint for each in found}

    def _held(self, coin: Coin) -> Held:
        contract = self._contracts.get(coin.script)
        return Held(coin, Covenant(contract, self._chain.network) if contract else None)
