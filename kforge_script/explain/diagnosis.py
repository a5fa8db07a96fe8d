"""Why a run failed: the step to blame, its requirement, and the values that it compared."""

from itertools import takewhile
from typing import NamedTuple

from kforge_script.engine import Run
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.ops.locks import lock_value
from kforge_script.explain.recording import Item
from kforge_script.explain.steps import Step, Steps
from kforge_script.script import encode_number, is_true
from kforge_script.spans import one_line
from kforge_script.template import Requirement
from kforge_script.tx import Transaction

# What each comparison asks of its two operands, and what it asks behind OpNot.
_RELATIONS = {
    "OpEqual": ("equal", "differ from"),
    "OpEqualVerify": ("equal", ""),
    "OpNumEqual": ("equal", "differ from"),
    "OpNumEqualVerify": ("equal", ""),
    "OpNumNotEqual": ("differ from", "equal"),
    "OpLessThan": ("be less than", "be at least"),
    "OpGreaterThan": ("be more than", "be at most"),
    "OpLessThanOrEqual": ("be at most", "be more than"),
    "OpGreaterThanOrEqual": ("be at least", "be less than"),
    "OpCheckSig": ("be a signature by", "not be a signature by"),
    "OpCheckSigECDSA": ("be a signature by", "not be a signature by"),
    "OpCheckSigVerify": ("be a signature by", ""),
}
_MAX_HOPS = 8


class Failure(NamedTuple):
    """`step` is to blame: the one that failed, or the one that made the false that did.

    Where there is a `relation`, the first of the `values` must bear it to the second.
    """

    error: str
    message: str
    step: Step | None
    requirement: Requirement | None = None
    values: tuple[Item, ...] = ()
    relation: str = ""

    @property
    def comparison(self) -> str:
        return (f" must {self.relation} " if self.relation else ", ").join(map(repr, self.values))

    @property
    def first_difference(self) -> int | None:
        """Where two long values that should be equal part ways."""
        if self.relation != "equal" or min(len(each.data) for each in self.values) <= 8:
            return None
        pairs = zip(*(each.data for each in self.values), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def __repr__(self) -> str:
        words = f'"{self.requirement.text}"' if self.requirement else self.message
        values = f": {self.comparison}" if self.values else ""
        return f"Failure({self.error}, {one_line(words)}{values})"


def diagnose(run: Run, steps: Steps, tx: Transaction | None, index: int) -> Failure | None:
    if run.error is None:
        return None
    failure = Failure(run.error, run.message or "", steps[-1] if steps else None)
    step = failure.step
    if step is None or run.error == EXCEEDED:
        return failure
    stopped_here = (step.stage, step.offset) == (run.stage, run.offset)
    if run.error == "EvalFalse" or (run.error, step.opcode.name) == ("VerifyError", "OpVerify"):
        failure = _blame_false(failure, steps, step.stack[-1]) if step.stack else failure
    elif stopped_here and run.error == "UnsatisfiedLockTime" and tx:
        failure = _blame_lock(failure, step, tx, index)
    elif stopped_here:
        failure = _with_operands(failure, step, step.stack, compared=run.error == "VerifyError")
    else:
        return failure
    # A false ending has no line of its own, so it takes that of the step that made the false.
    candidates = (step, failure.step) if stopped_here else (failure.step, step)
    found = (each.word.requirement for each in candidates if each and each.word)
    return failure._replace(requirement=next(filter(None, found), None))


def _with_operands(
    failure: Failure, step: Step, stack: tuple[Item, ...], compared: bool, negated: bool = False
) -> Failure:
    takes = step.opcode.takes
    operands = stack[-len(takes) :] if takes and "..." not in takes else ()
    relation = _RELATIONS.get(step.opcode.name, ("", ""))[negated] if compared else ""
    if relation == "equal" and operands[1].name.startswith("Tx"):
        operands = operands[::-1]  # what the transaction has, then what the script wants
    return failure._replace(step=step, values=operands, relation=relation)


def _blame_false(failure: Failure, steps: Steps, item: Item) -> Failure:
    """Follow a false back through OpNot and OpBoolAnd to the comparison that made it."""
    negated = False
    for _ in range(_MAX_HOPS):
        if item.origin is None:
            break
        step, before = steps[item.origin], steps.stack_before(item.origin)
        if step.opcode.name == "OpNot":
            item, negated = before[-1], not negated
        elif step.opcode.name == "OpBoolAnd" and not negated:
            item = next((each for each in before[-2:] if not is_true(each.data)), before[-1])
        else:
            return _with_operands(failure, step, before, True, negated)
    return failure._replace(values=(item,))


def _blame_lock(failure: Failure, step: Step, tx: Transaction, index: int) -> Failure:
    relative = step.opcode.name == "OpCheckSequenceVerify"
    name, given = (
        ("sequence", tx.inputs[index].sequence) if relative else ("lockTime", tx.lock_time)
    )
    needed = step.stack[-1]
    if given >= min(lock_value(needed.data), 2**63):
        return failure._replace(values=(needed,))  # the fault is in the unit, or a flag
    values = (Item(encode_number(given), name), needed)
    return failure._replace(values=values, relation="be at least")
