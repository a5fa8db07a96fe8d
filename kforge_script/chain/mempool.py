"""Pending transactions, under the node's rules for chaining, conflict and replacement."""

from collections.abc import Iterator

from kforge_script.rules import Report
from kforge_script.tx import Coin, Outpoint, Transaction
from kforge_script.tx.mass import MAX_COMPUTE_MASS, MAX_STORAGE_MASS, MAX_TRANSIENT_MASS

LANES_PER_BLOCK = 50


class Mempool:
    def __init__(self) -> None:
        self.reports: dict[bytes, Report] = {}
        self._spenders: dict[Outpoint, bytes] = {}

    def coin(self, outpoint: Outpoint) -> Coin | None:
        """An output of a pending transaction, which another may already spend."""
        report = self.reports.get(outpoint.transaction_id)
        if report is None or outpoint.index >= len(report.transaction.outputs):
            return None
        return report.transaction.coin(outpoint.index)

    def conflicts(self, tx: Transaction) -> list[Report]:
        ids = dict.fromkeys(self._spenders.get(each.outpoint) for each in tx.inputs)
        return [self.reports[rival] for rival in ids if rival]

    def add(self, report: Report) -> None:
        tx = report.transaction
        self.reports[tx.id] = report
        self._spenders.update({each.outpoint: tx.id for each in tx.inputs})

    def remove(self, tx: Transaction) -> None:
        if self.reports.pop(tx.id, None):
            for each in tx.inputs:
                del self._spenders[each.outpoint]

    def family(self, tx: Transaction) -> list[Transaction]:
        """A pending transaction, and all that descend from it."""
        found, seen = [tx], {tx.id}
        for parent in found:
            for index in range(len(parent.outputs)):
                child = self._spenders.get(Outpoint(parent.id, index))
                if child and child not in seen:
                    seen.add(child)
                    found.append(self.reports[child].transaction)
        return found

    def evict(self, tx: Transaction) -> None:
        for each in self.family(tx):
            self.remove(each)

    def next_block(self) -> list[Transaction]:
        """The best rates that fit. A child waits for the block after its parent's."""
        ready = [
            report
            for report in self.reports.values()
            if not any(i.outpoint.transaction_id in self.reports for i in report.transaction.inputs)
        ]
        return list(_fitting(sorted(ready, key=lambda report: -(report.fee_rate or 0))))


def _fitting(reports: list[Report]) -> Iterator[Transaction]:
    room = [MAX_COMPUTE_MASS, MAX_TRANSIENT_MASS, MAX_STORAGE_MASS]
    lanes: set[bytes] = set()
    for report in reports:
        left = [space - (mass or 0) for space, mass in zip(room, report.mass, strict=True)]
        lane = report.transaction.subnetwork_id
        if min(left) >= 0 and (lane in lanes or len(lanes) < LANES_PER_BLOCK):
            room = left
            lanes.add(lane)
            yield report.transaction
