"""One path, part of the way through a script."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kforge_script.audit.facts import Facts, ImpossibleError
from kforge_script.audit.terms import (
    ITEM_COUNT,
    LARGEST,
    MAX_WITNESS_ITEMS,
    Range,
    Term,
    exact,
    item,
    number,
    overlap,
    term,
)


class ForkError(Exception):
    """The instruction must run again under each of these assumptions. It has changed nothing."""

    def __init__(self, cases: Iterable[tuple[Term, bool]]) -> None:
        self.cases = list(cases)


@dataclass(slots=True)
class State:
    """Witness items come into being under the stack as the script reaches for them."""

    position: int = 0  # in the list of instructions
    offset: int = 0
    stack: list[Term] = field(default_factory=list)
    alt_stack: list[Term] = field(default_factory=list)
    item_count: int = 0
    peak: int = 0  # the most by which the stacks have outgrown the witness
    facts: Facts = field(default_factory=Facts)
    turns: dict[int, bool] = field(default_factory=dict)  # whether each OpIf was entered
    made: dict[Term, int] = field(default_factory=dict)  # the offset that first made each result
    units: int = 0
    folded: int = 0  # the part of `units` that we have really computed
    spare_units: int = 0  # what the dearest of the paths merged here costs beyond `units`
    rates: dict[Term, int] = field(default_factory=dict)  # units a byte, where sizes are not known
    checks: tuple[Term, ...] = ()
    merged: bool = False

    def copy(self) -> "State":
        return replace(
            self,
            stack=self.stack.copy(),
            alt_stack=self.alt_stack.copy(),
            facts=self.facts.copy(),
            turns=self.turns.copy(),
            made=self.made.copy(),
            rates=self.rates.copy(),
        )

    @property
    def bulk(self) -> int:
        """About how many entries a copy holds."""
        return len(self.made) + 3 * len(self.facts.ranges) + len(self.turns) + len(self.stack)

    def reach(self, count: int) -> None:
        """See that the stack holds this many items."""
        missing = count - len(self.stack)
        if missing > 0:
            total = self.item_count + missing
            reason = "the stack does not hold enough items"
            self.facts.narrow(ITEM_COUNT, total, MAX_WITNESS_ITEMS, reason)
            self.stack[:0] = map(item, reversed(range(self.item_count, total)))
            self.item_count = total

    def peek(self, depth: int = 0) -> Term:
        self.reach(depth + 1)
        return self.facts.resolved(self.stack[-1 - depth])

    def pop(self, count: int) -> list[Term]:
        """The top items, bottom first."""
        self.reach(count)
        start = len(self.stack) - count
        taken = list(map(self.facts.resolved, self.stack[start:]))
        del self.stack[start:]
        return taken

    def push(self, result: Term) -> None:
        self.stack.append(result)
        self.charge(result)

    def charge(self, of: Term, rate: int = 1) -> None:
        low, high = of.size
        if low == high:
            self.units += low * rate
        else:
            self.rates[of] = self.rates.get(of, 0) + rate

    def make(self, op: str, *args: Term) -> Term:
        result = term(op, *args)
        self.made.setdefault(result, self.offset)
        return result

    def decide(self, condition: Term) -> bool:
        known = self.facts.truth(condition)
        if known is None:
            raise ForkError([(condition, True), (condition, False)])
        return known

    def choose(self, depth: int, allowed: Range) -> int:
        """The value of a count that stands this far down the stack."""
        count = self.peek(depth)
        self.as_number(count)
        low, high = overlap(self.facts.range(count), allowed)
        if low > high:
            raise ImpossibleError("a count or a depth is out of range")
        if exact(self.facts.range(count)) is None:
            values = range(low, high + 1)
            raise ForkError((term("OpNumEqual", count, number(each)), True) for each in values)
        return low

    def as_number(self, operand: Term, least: int = -LARGEST) -> None:
        if not operand.is_number:
            self.facts.limit_size(operand, 0, 8, "an item of over 8 bytes is read as a number")
        if least > -LARGEST:
            self.facts.narrow(operand, least, LARGEST, "an index is negative")
