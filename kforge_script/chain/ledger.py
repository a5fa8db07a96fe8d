"""A chain in memory, with a mempool, a clock that moves only when told, and reorgs."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

from kforge_script.build import pay
from kforge_script.chain.interface import (
    Block,
    Changes,
    HistoryUnavailableError,
    Holder,
    NotMinedError,
    replace_coins,
    script_held,
    scripts_held,
)
from kforge_script.chain.mempool import Mempool
from kforge_script.chain.refusals import in_node_order
from kforge_script.contract import rejection
from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError, UndecidedError, expect, unsigned
from kforge_script.rules import Problem, RejectedError, Report, check
from kforge_script.rules.report import Rule
from kforge_script.tx import Coin, Outpoint, ScriptPublicKey, Transaction, network_named
from kforge_script.tx.amounts import MAX_SOMPI
from kforge_script.tx.parts import SCORES_PER_SECOND

MILLISECONDS_PER_SCORE = 1_000 // SCORES_PER_SECOND

# Old enough for any relative lock to be shorter than the chain, as it is on a public network.
FIRST_SCORE = 1_000_000


def _refusal(tx: Transaction, rule: Rule, message: str) -> RejectedError:
    return RejectedError(tx, [Problem(rule, message, "relay")])


class Ledger:
    def __init__(
        self, network: str = "simnet", daa_score: int = FIRST_SCORE, oracle: Oracle = NO_ANSWERS
    ) -> None:
        self.network = network_named(network)
        self.oracle = oracle
        self._epoch = time.time_ns() // 1_000_000 - daa_score * MILLISECONDS_PER_SCORE
        self._mempool = Mempool()
        self._unspent: dict[Outpoint, Coin] = {}
        self._by_script: dict[ScriptPublicKey, dict[Outpoint, Coin]] = {}
        self._accepted: set[bytes] = set()
        self._blocks: list[Block] = []
        self._heights: dict[bytes, int] = {}
        self._abandoned: dict[bytes, bytes] = {}  # a block that a reorg removed, to its parent
        self._add_block(daa_score, [])

    def daa_score(self) -> int:
        return self._blocks[-1].daa_score

    def median_time(self) -> int:
        return self._epoch + self.daa_score() * MILLISECONDS_PER_SCORE

    def lag(self) -> int:
        return 0

    def fee_rate(self) -> Fraction:
        return self._mempool.going_rate()

    def tip(self) -> bytes:
        return self._blocks[-1].hash

    def coins(self, holders: Holder | Iterable[Holder]) -> list[Coin]:
        held = (self._by_script.get(script, {}) for script in scripts_held(holders))
        return [coin for coins in held for coin in coins.values()]

    def pending(self, transaction_id: bytes) -> Transaction | None:
        report = self._mempool.reports.get(transaction_id)
        return report.transaction if report else None

    def pending_spends(self, holders: Holder | Iterable[Holder]) -> list[Transaction]:
        wanted = set(scripts_held(holders))
        waiting = (report.transaction for report in self._mempool.reports.values())
        return [tx for tx in waiting if any(coin.script in wanted for coin in tx.coins or ())]

    def changes(self, since: bytes | None) -> Changes:
        block, removed = since or self._blocks[0].hash, []
        while block in self._abandoned:
            removed.append(block)
            block = self._abandoned[block]
        if block not in self._heights:
            raise HistoryUnavailableError(block)
        return Changes(removed, self._blocks[self._heights[block] + 1 :])

    def with_spent_utxos(self, block: bytes, tx: Transaction) -> Transaction:
        return tx

    def submit(self, tx: Transaction) -> None:
        self._admit(tx, replacing=False)

    def replace(self, tx: Transaction) -> None:
        self._admit(tx, replacing=True)

    def fund(self, target: Holder, amount: int) -> Coin:
        """Make a confirmed UTXO out of nothing, for a covenant, a key, an address or a script."""
        output = pay(script_held(target), amount)
        if not 0 < amount <= MAX_SOMPI:
            raise InputError(f"a UTXO holds from 1 to {MAX_SOMPI:,} sompi")
        coin = Coin(Outpoint(os.urandom(32), 0), amount, output.script, self.daa_score())
        self.add(coin)
        return coin

    def add(self, coin: Coin) -> None:
        """Make this very UTXO out of nothing, with its outpoint and covenant id."""
        self._unspent[coin.outpoint] = coin
        self._by_script.setdefault(coin.script, {})[coin.outpoint] = coin

    def mine(self, blocks: int = 1) -> None:
        """Each block takes what it can from the mempool, and adds one to the DAA score."""
        end = self.daa_score() + unsigned("the number of blocks", blocks)
        while self.daa_score() < end:
            score = self.daa_score() + 1 if self._mempool.reports else end
            self._add_block(score, self._mempool.take_block(self._current))

    def advance(self, scores: int) -> None:
        """Let time pass, at ten scores a second. What is pending is mined first."""
        self.mine(scores)

    def confirm(self, tx: Transaction) -> list[Coin]:
        """Submit, mine until it is in, and give the UTXOs that it makes."""
        self.submit(tx)
        while self.pending(tx.id):
            self.mine()
        if tx.id not in self._accepted:
            raise NotMinedError(tx)
        return [tx.coin(index, self.daa_score()) for index in range(len(tx.outputs))]

    def reorg(self, depth: int, rivals: Sequence[Transaction] = ()) -> list[Transaction]:
        """Undo the last `depth` scores for a longer chain that holds only `rivals`.

        Gives the transactions undone, which do not go back to the mempool. A rival that is refused
        raises its error, and the reorg still happens.
        """
        if not 0 <= depth <= self.daa_score() - self._blocks[0].daa_score:
            raise InputError("a reorg cannot go back beyond the ledger's first block")
        end, undone = self.daa_score() + 1, list[Transaction]()
        waiting, self._mempool = self._mempool, Mempool()
        while self.daa_score() >= end - depth:
            undone[:0] = self._undo_block()
        self.mine(max(0, end - depth - 1 - self.daa_score()))
        try:
            for rival in rivals:
                self.confirm(rival)
        finally:
            self.mine(max(0, end - self.daa_score()))
            for report in waiting.reports.values():
                with suppress(RejectedError):
                    self.submit(report.transaction)
        return undone

    def _admit(self, tx: Transaction, replacing: bool) -> None:
        expect("what is submitted", tx, Transaction)
        if tx.id in self._accepted:
            raise _refusal(tx, "RejectAlreadyAccepted", "the transaction has been mined already")
        if tx.id in self._mempool.reports:
            raise _refusal(tx, "RejectDuplicate", "the transaction is in the mempool already")
        known = self._with_coins(tx)
        report = self._check(known)
        refusals = [*self._mempool.problems(report, replacing), *self._missing_coins(known)]
        if problems := refusals + report.faults:
            raise rejection(
                known if known.coins else tx, in_node_order(problems), oracle=self.oracle
            )
        if report.problems:
            rule, message, *_ = report.problems[0]
            raise UndecidedError(message + "; give the ledger an oracle" * (rule == "Assumption"))
        self._mempool.add(report)

    def _with_coins(self, tx: Transaction) -> Transaction:
        """The transaction with the ledger's own UTXOs, whatever it says of them."""
        coins = [self._unspent.get(i.outpoint) or self._mempool.coin(i.outpoint) for i in tx.inputs]
        return replace_coins(tx, coins)

    def _missing_coins(self, tx: Transaction) -> Iterator[Problem]:
        for index, each in enumerate(tx.inputs):
            if each.coin is None:
                has_parent = each.outpoint.transaction_id in self._mempool.reports
                rule: Rule = "RejectImpossibleOutpoint" if has_parent else "RejectDisallowedOrphan"
                message = f"the UTXO of input {index}, {each.outpoint}, is spent or never existed"
                yield Problem(rule, message, "relay")

    def _check(self, tx: Transaction) -> Report:
        score, moment = self.daa_score(), self.median_time()
        return check(tx, daa_score=score, median_time=moment, oracle=self.oracle)

    def _current(self, pending: Transaction) -> Transaction | None:
        """A relative lock passes on a pending UTXO, so it is judged again once that is mined."""
        tx = self._with_coins(pending)
        return tx if tx is pending or self._check(tx).verdict == "accept" else None

    def _add_block(self, score: int, transactions: list[Transaction]) -> None:
        for tx in transactions:
            for each in tx.inputs:
                self._destroy(each.outpoint)
            for index in range(len(tx.outputs)):
                self.add(tx.coin(index, score))
            self._accepted.add(tx.id)
        block = Block(os.urandom(32), score, transactions)
        self._heights[block.hash] = len(self._blocks)
        self._blocks.append(block)

    def _undo_block(self) -> Sequence[Transaction]:
        block = self._blocks.pop()
        del self._heights[block.hash]
        self._abandoned[block.hash] = self.tip()
        for tx in reversed(block.transactions):
            self._accepted.remove(tx.id)
            for index in range(len(tx.outputs)):
                self._destroy(Outpoint(tx.id, index))
            for coin in tx.coins or ():
                self.add(coin)
        return block.transactions

    def _destroy(self, outpoint: Outpoint) -> None:
        script = self._unspent.pop(outpoint).script
        del self._by_script[script][outpoint]
        if not self._by_script[script]:
            del self._by_script[script]
