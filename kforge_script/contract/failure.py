"""Why a run failed: the step to blame, its requirement, and the values that it compared."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from kforge_script.contract.model import NOWHERE, Place, Requirement
from kforge_script.contract.steps import Item, Step, Steps
from kforge_script.engine import Run
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.ops.locks import lock_value
from kforge_script.script import ErrorCode, encode_number, is_true
from kforge_script.script.assembly import CLOSERS, OPENERS
from kforge_script.spans import one_line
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
    "OpWithin": ("be within", "be outside"),
    "OpCheckSig": ("be a signature by", "not be a signature by"),
    "OpCheckSigECDSA": ("be a signature by", "not be a signature by"),
    "OpCheckSigVerify": ("be a signature by", ""),
}
BETWEEN = "up to but not"  # the two bounds of OpWithin
_LOGIC = ("OpNot", "Op0NotEqual", "OpBoolAnd", "OpBoolOr")
_ZERO = Item(b"")


class Failure(NamedTuple):
    """`step` is to blame: the one that failed, or the one that made the value that did.

    Where there is a `relation`, the first of the `values` must bear it to the rest. `causes` are
    the numbers of the steps at fault: first the requirement's, then each whose false led there.
    `place` is the line at fault, and `calls` say which copy of it, in a function or a fragment.
    `successor` says what is wrong with an output's state or covenant id.
    """

    error: ErrorCode
    message: str
    step: Step | None
    requirement: Requirement | None = None
    values: tuple[Item, ...] = ()
    relation: str = ""
    causes: tuple[int, ...] = ()
    place: Place | None = None
    successor: str = ""
    calls: tuple[Place, ...] = ()

    @property
    def called_from(self) -> str:
        return f"called from {', from '.join(map(str, self.calls))}" if self.calls else ""

    @property
    def comparison(self) -> str:
        if self.successor:
            return self.successor
        shown = list(map(repr, self.values))
        if not self.relation:
            return ", ".join(shown)
        return f"{shown[0]} must {self.relation} {f' {BETWEEN} '.join(shown[1:])}"

    @property
    def first_difference(self) -> int | None:
        """Where two long values that should be equal part ways."""
        if self.successor or self.relation != "equal":
            return None
        if min(len(each.data) for each in self.values) <= 8:
            return None
        pairs = zip(*(each.data for each in self.values), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def to_dict(self) -> dict[str, Any]:
        requirement = self.requirement
        return {
            "message": self.message,
            "requirement": requirement.text if requirement else None,
            "source": str(self.place) if self.place else None,
            "calledFrom": list(map(str, self.calls)),
            "successor": self.successor or None,
            "step": self.step.number if self.step else None,
            "relation": self.relation or None,
            "values": [{"name": each.name or None, "hex": each.data.hex()} for each in self.values],
        }

    def __repr__(self) -> str:
        words = f'"{self.requirement.text}"' if self.requirement else self.message
        values = f": {self.comparison}" if self.values else ""
        return f"Failure({self.error}, {one_line(words)}{values})"


class _Blame(NamedTuple):
    """`trail` leads from a step back to the one that compared the `values`."""

    trail: list[int]
    values: tuple[Item, ...]
    relation: str = ""


def diagnose(run: Run, steps: Steps, tx: Transaction | None, index: int) -> Failure:
    last = steps[-1] if steps else None
    failure = Failure(run.error or "EvalFalse", run.message or "", last)
    if last is None or run.error == EXCEEDED:
        return failure
    name, stopped_here = last.opcode.name, (last.stage, last.offset) == (run.stage, run.offset)
    operands = last.stack[-len(last.opcode.takes) :] if last.opcode.takes else ()
    suspects = [last.number] if stopped_here else []
    judged = run.error in ("EvalFalse", "CleanStack") or (name == "OpVerify" and stopped_here)
    if judged and last.stack and not is_true(last.stack[-1].data):
        operands = last.stack[-1:]
        source = _last_to_run(steps, last.number - stopped_here)
        placed = source is not None and operands[0] in steps.moves[source].change.pushed
        blame = _blame_false(steps, operands[0], source if placed else None)
        # A line that has passed is never blamed, so the last counts only if it placed the false.
        suspects += blame.trail + ([source] if source is not None and placed else [])
    elif not stopped_here:
        return failure
    elif name == "OpReturn":
        blame = _blame_turn(steps, last.number) or _Blame([], ())
        suspects += blame.trail
    elif run.error == "UnsatisfiedLockTime" and tx:
        blame = _blame_lock(last, tx, index)
    elif "..." in last.opcode.takes:
        blame = _Blame([], ())
    elif run.error == "VerifyError":
        blame = _compared([], name, operands)
    else:
        blame = _Blame([], operands)
    cause = [n for n in suspects if steps.site(n).requirement][:1] or suspects[:1]
    site = steps.site(cause[0]) if cause else NOWHERE
    return failure._replace(
        place=site.requirement.place if site.requirement else site.place,
        step=steps[blame.trail[-1]] if blame.trail else last,
        requirement=site.requirement,
        values=blame.values,
        relation=blame.relation,
        causes=(*cause, *_falses_behind(steps, operands)),
    )


def _last_to_run(steps: Steps, start: int) -> int | None:
    return next((n for n in range(start, -1, -1) if steps.opcode(n).name not in CLOSERS), None)


def _blame_false(steps: Steps, item: Item, placed_by: int | None) -> _Blame:
    """A false that is written in the script says nothing, but the OpIf that led to it may."""
    if placed_by is None or item.name or steps.opcode(placed_by).family != "push":
        return _followed(steps, item)
    turn = _blame_turn(steps, placed_by) or _followed(steps, item)
    return turn._replace(trail=[placed_by, *turn.trail])


def _blame_turn(steps: Steps, number: int) -> _Blame | None:
    """The condition of the innermost OpIf around a step."""
    depth = 0
    for earlier in reversed(range(number)):
        name = steps.opcode(earlier).name
        depth += (name == "OpEndIf") - (name in OPENERS)
        if depth < 0:
            return _followed(steps, steps.moves[earlier].operands[-1])
    return None


def _followed(steps: Steps, item: Item) -> _Blame:
    """Follow an item of the wrong truth back through the logic to the value that decided it."""
    trail = []
    while item.origin is not None:
        trail.append(item.origin)
        opcode, operands = steps.opcode(item.origin), steps.moves[item.origin].operands
        if opcode.name in _LOGIC:
            truth = is_true(item.data)
            item = next((each for each in operands if is_true(each.data) == truth), operands[0])
        elif opcode.name in _RELATIONS or opcode.family == "signature":
            return _compared(trail, opcode.name, operands, negated=is_true(item.data))
        else:
            break
    return _Blame(trail, (item, _ZERO), "equal" if is_true(item.data) else "differ from")


def _compared(
    trail: list[int], opcode: str, operands: tuple[Item, ...], negated: bool = False
) -> _Blame:
    relation = _RELATIONS.get(opcode, ("", ""))[negated]
    if relation == "equal" and operands[1].name.startswith("Tx"):
        operands = operands[::-1]  # what the transaction has, then what the script wants
    return _Blame(trail, operands, relation)


def _blame_lock(step: Step, tx: Transaction, index: int) -> _Blame:
    relative = step.opcode.name == "OpCheckSequenceVerify"
    name, given = (
        ("sequence", tx.inputs[index].sequence) if relative else ("lockTime", tx.lock_time)
    )
    needed = step.stack[-1]
    if given >= min(lock_value(needed.data), 2**63):
        return _Blame([], (needed,))  # the fault is in the unit, or a flag
    return _Blame([], (Item(encode_number(given), name), needed), "be at least")


def _falses_behind(steps: Steps, operands: Iterable[Item]) -> Iterator[int]:
    """The steps that made a false from which these items, or a turn on the way, were computed."""
    turns = (move for n, move in enumerate(steps.moves) if steps.opcode(n).name in OPENERS)
    waiting, seen = [*operands, *(item for move in turns for item in move.operands)], set()
    while waiting:
        item = waiting.pop()
        if item.origin is not None and item.origin not in seen:
            seen.add(item.origin)
            waiting += steps.moves[item.origin].operands
            if not is_true(item.data):
                yield item.origin
