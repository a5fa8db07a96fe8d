"""Pending transactions, under the node's rules for chaining, conflict and replacement."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import count

from kforge_script.rules import Problem, Report
from kforge_script.rules.relay import MAX_GAS
from kforge_script.rules.report import Rule
from kforge_script.tx import Coin, Outpoint, Transaction
from kforge_script.tx.mass import MAX_COMPUTE_MASS, MINIMUM_FEE_RATE

LANES_PER_BLOCK = 50

# A node passes over what has become invalid, and sweeps it out every thirty seconds.
MAX_MISSED_BLOCKS = 300

# Above four blocks' worth, a node's miner only samples what is pending (COLLISION_FACTOR in
# mining/src/mempool/model/frontier.rs). Ours stops looking for what fits after as much.
_MAX_UNFITTING_MASS = 4 * MAX_COMPUTE_MASS

_Rank = tuple[float, int, bytes]  # the fee rate, minus the time of becoming ready, and the id


class Mempool:
    def __init__(self) -> None:
        self.reports: dict[bytes, Report] = {}
        self._spenders: dict[Outpoint, bytes] = {}
        self._ready: list[_Rank] = []  # those with no pending parent, the best last
        self._ranks: dict[bytes, _Rank] = {}
        self._clock = count()
        self._misses: Counter[bytes] = Counter()

    def coin(self, outpoint: Outpoint) -> Coin | None:
        """An output of a pending transaction, which another may already spend."""
        report = self.reports.get(outpoint.transaction_id)
        if report is None or outpoint.index >= len(report.transaction.outputs):
            return None
        return report.transaction.coin(outpoint.index)

    def conflicts(self, tx: Transaction) -> list[Report]:
        return self._spending(each.outpoint for each in tx.inputs)

    def problems(self, report: Report, replacing: bool) -> Iterator[Problem]:
        """What stands between a transaction and the pending ones that spend the same UTXOs."""
        rivals = self.conflicts(report.transaction)
        if not replacing:
            if rivals:
                message = f"pending {rivals[0].transaction.id.hex()} spends the same UTXO"
                yield Problem("RejectDoubleSpendInMempool", message, "relay")
        elif len(rivals) != 1:
            rule: Rule = "RejectRbfTooManyDoubleSpendingTransactions"
            message = f"a replacement needs one conflict, and has {len(rivals)}"
            yield Problem(rule if rivals else "RejectRbfNoDoubleSpend", message, "relay")
        elif report.fee_rate is not None and report.fee_rate <= (rivals[0].fee_rate or 0):
            message = f"{report.fee_rate:.2f} sompi a gram does not beat {rivals[0].fee_rate:.2f}"
            yield Problem("FeerateTooLow", message, "relay")

    def add(self, report: Report) -> None:
        """Whatever it conflicts with goes, and so do the descendants of that."""
        tx = report.transaction
        for rival in self.conflicts(tx):
            self._evict(rival.transaction)
        self.reports[tx.id] = report
        self._spenders.update({each.outpoint: tx.id for each in tx.inputs})
        self._note_if_ready(report)

    def _note_if_ready(self, report: Report) -> None:
        tx = report.transaction
        if not any(each.outpoint.transaction_id in self.reports for each in tx.inputs):
            self._ranks[tx.id] = (report.fee_rate or 0, -next(self._clock), tx.id)
            insort(self._ready, self._ranks[tx.id])

    def _remove(self, tx: Transaction) -> None:
        del self.reports[tx.id]
        if rank := self._ranks.pop(tx.id, None):
            del self._ready[bisect_left(self._ready, rank)]
        self._misses.pop(tx.id, None)
        for each in tx.inputs:
            del self._spenders[each.outpoint]
        for child in self._children(tx):
            self._note_if_ready(child)

    def _children(self, tx: Transaction) -> list[Report]:
        return self._spending(Outpoint(tx.id, index) for index in range(len(tx.outputs)))

    def _spending(self, outpoints: Iterable[Outpoint]) -> list[Report]:
        ids = dict.fromkeys(map(self._spenders.get, outpoints))
        return [self.reports[each] for each in ids if each]

    def family(self, tx: Transaction) -> list[Transaction]:
        """A pending transaction, and all that descend from it."""
        found, seen = [tx], {tx.id}
        for parent in found:
            for child in self._children(parent):
                if child.transaction.id not in seen:
                    seen.add(child.transaction.id)
                    found.append(child.transaction)
        return found

    def _evict(self, tx: Transaction) -> None:
        for each in self.family(tx):
            self._remove(each)

    def _by_rate(self) -> Iterator[Report]:
        return (self.reports[tx_id] for _, _, tx_id in reversed(self._ready))

    def going_rate(self) -> Fraction:
        """The rate at which a block fills. Like a node's estimate, it knows nothing of lanes."""
        room = MAX_COMPUTE_MASS
        for report in self._by_rate():
            if (room := room - report.mass.ranked) < 0:
                return Fraction(max(report.fee_rate or 0, MINIMUM_FEE_RATE))
        return Fraction(MINIMUM_FEE_RATE)

    def take_block(self, current: Callable[[Transaction], Transaction | None]) -> list[Transaction]:
        """Remove the best rates that fit. A child waits for the block after its parent's.

        `current` gives a transaction with its UTXOs as they are now, or None if it has gone bad.
        """
        # Like the node's miner, this counts each transaction's heaviest mass against one limit.
        block, room, lanes = [], MAX_COMPUTE_MASS, Counter[bytes]()
        gone_bad, unfitting = [], 0
        for report in self._by_rate():
            if (mass := report.mass.ranked) > room:
                if (unfitting := unfitting + mass) > _MAX_UNFITTING_MASS:
                    break
            elif not _lane_has_room(report.transaction, lanes):
                continue
            elif tx := current(report.transaction):
                block.append(tx)
                room -= mass
                lanes[tx.subnetwork_id] += tx.gas
            else:
                gone_bad.append(report.transaction)
        for tx in block:
            self._remove(tx)
        for tx in gone_bad:
            self._pass_over(tx)
        return block

    def _pass_over(self, tx: Transaction) -> None:
        self._misses[tx.id] += 1
        if self._misses[tx.id] >= MAX_MISSED_BLOCKS:
            self._evict(tx)


def _lane_has_room(tx: Transaction, gas: Counter[bytes]) -> bool:
    lane = tx.subnetwork_id
    return (lane in gas or len(gas) < LANES_PER_BLOCK) and gas[lane] + tx.gas <= MAX_GAS
