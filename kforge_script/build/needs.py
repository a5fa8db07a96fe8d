"""Learning each input's budget and locks by running its script."""

from dataclasses import dataclass, field

from kforge_script.build.signing import Spend
from kforge_script.engine import Oracle, Run, run_input
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.meter import MAX_UNITS, UNITS_PER_SIGNATURE, least_budget
from kforge_script.engine.ops.locks import lock_value
from kforge_script.rules import Report
from kforge_script.script import CODES
from kforge_script.tx import Input, Transaction
from kforge_script.tx.parts import SEQUENCE_MASK
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD


@dataclass
class Needs:
    """What running the scripts has shown the transaction to need. Each value only rises."""

    lock_time: int
    sequences: dict[int, int] = field(default_factory=dict)
    budgets: dict[int, int] = field(default_factory=dict)

    def input(self, index: int, spend: Spend, version: int) -> Input:
        # Until it is measured, an input is taken to cost just its signatures.
        guess = least_budget(spend.signatures * UNITS_PER_SIGNATURE, version) or 0
        budget = self.budgets.get(index, guess)
        sequence = self.sequences.get(index, spend.sequence)
        counts = (0, budget) if version else (budget, 0)
        return Input(spend.coin.outpoint, spend.signature_script(), sequence, *counts, spend.coin)

    def learn(self, report: Report, spend_count: int, oracle: Oracle) -> bool:
        """Say whether the transaction must be built again."""
        tx, changed = report.transaction, False
        for index, (run, budget) in enumerate(report.inputs[:spend_count]):
            if run is None:
                continue
            # Even a script that fails gets the budget to reach its failure, which is then seen.
            if run.error == EXCEEDED or run.assumptions or budget is not None:
                changed |= self._learn_budget(tx, index, run)
            if run.error == EXCEEDED and budget is None:
                run = run_input(tx, index, oracle=oracle, limit=MAX_UNITS)
            if run.error == "UnsatisfiedLockTime":
                changed |= self._learn_lock(tx, index, run)
        return changed

    def _learn_budget(self, tx: Transaction, index: int, run: Run) -> bool:
        needed = least_budget(run.script_units, tx.version) or 0
        self.budgets[index] = max(needed, self.budgets.get(index, 0))
        each = tx.inputs[index]
        return self.budgets[index] != (each.compute_budget or each.sig_op_count)

    def _learn_lock(self, tx: Transaction, index: int, run: Run) -> bool:
        needed = lock_value(run.stack[-1])
        if run.script[run.offset or 0] == CODES["OpCheckSequenceVerify"]:
            self.sequences[index] = max(needed & SEQUENCE_MASK, tx.inputs[index].sequence)
            return self.sequences[index] > tx.inputs[index].sequence
        # One transaction cannot wait for both a DAA score and a time.
        if needed <= tx.lock_time or 0 < tx.lock_time < LOCK_TIME_THRESHOLD <= needed:
            return False
        self.lock_time = max(self.lock_time, needed)
        return True
