"""One path, part of the way through a script, and merging those that meet."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq

from kforge_script.paths.facts import Evaluation, Facts, ImpossibleError, Merge, sig_ops_of
from kforge_script.paths.terms import (
    ITEM_COUNT,
    LARGEST,
    MAX_WITNESS_ITEMS,
    Range,
    Term,
    either,
    exact,
    hull,
    item,
    number,
    overlap,
    term,
)

_MATCHES = ("OpEqual", "OpNumEqual")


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
    merged_sig_ops: Range = (0, 0)  # of the checks that only some merged paths make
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
        self.facts.trail.append(Evaluation(result))
        return result

    def forget_failed_matches(self) -> None:
        """Once a selector is known, its mismatches say nothing, and an else-if chain has many."""
        claims, values = self.facts.claims, self.facts.values
        items = map(item, range(self.item_count))
        known = {
            each for each in items if each in values or exact(self.facts.range(each)) is not None
        }
        for test in [each for each, holds in claims.items() if not holds and each.op in _MATCHES]:
            if test.args[0] in known and test.args[1].value is not None:
                del claims[test]
                self.made.pop(test, None)
                self.rates.pop(test, None)  # false is the empty item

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


def merged(states: list[State], most: int) -> list[State]:
    """Join paths until there are at most so many, or none fit: those most alike first."""
    shapes = Counter(map(_shape, states))
    last = max(set.intersection(*(set(each.turns) for each in states)), default=0)

    def turn(state: State) -> Hashable:
        """In an unrolled loop, this parts the path that goes on from all that have left."""
        return state.turns.get(last)

    for kept_apart in ((_constants, _guards), (_constants,), (_guards,), (turn,), ()):
        if len(states) <= max(most, len(shapes)):
            break
        groups: dict[Hashable, State] = {}
        for state in states:
            shape = _shape(state)
            key = shape, *(part(state) for part in kept_apart if shapes[shape] > 1)
            groups[key] = _joined(groups[key], state) if key in groups else state
        states = list(groups.values())
    return states


def _shape(state: State) -> Hashable:
    """The top witness item is kept apart, as it is the usual place for a selector."""
    facts = state.facts
    return (
        (state.item_count, len(state.stack), len(state.alt_stack), facts.range(ITEM_COUNT)),
        (facts.values.get(item(0)), exact(facts.range(item(0)))),
    )


def _constants(state: State) -> Hashable:
    """A loop's counter is worth keeping, as slices and indices are worked out from it."""
    return tuple([each.value for each in state.stack + state.alt_stack])


def _guards(state: State) -> Hashable:
    """What the lints look at. Plain numbers may differ, but bytes may yet become a key."""
    stacks = state.stack + state.alt_stack
    return (
        state.checks,
        tuple([each if each.weighty or each.size[1] > 8 else None for each in stacks]),
        frozenset([claim for claim in state.facts.claims.items() if claim[0].weighty]),
    )


def _joined(first: State, second: State) -> State:
    choice = Term("choice")

    def join(ours: list[Term], theirs: list[Term]) -> list[Term]:
        return [a if a is b else either(choice, a, b) for a, b in zip(ours, theirs, strict=True)]

    rates = dict(first.rates.items() & second.rates.items())
    costs = [_units_beyond(each, rates) for each in (first, second)]
    least, most = hull(*costs)
    checks = tuple((Counter(first.checks) & Counter(second.checks)).elements())
    stack, facts = join(first.stack, second.stack), _shared(choice, first.facts, second.facts)
    joints = [each for each in stack if each.choice is choice]
    facts.ranges |= _shared_limits(joints, first.facts, second.facts)
    return State(
        position=first.position,
        offset=first.offset,
        stack=stack,
        alt_stack=join(first.alt_stack, second.alt_stack),
        item_count=first.item_count,
        peak=min(first.peak, second.peak),
        facts=facts,
        turns=dict(first.turns.items() & second.turns.items()),
        made=second.made | first.made,
        units=least,
        spare_units=most - least,
        rates=rates,
        checks=checks,
        merged_sig_ops=hull(_sig_ops_beyond(first, checks), _sig_ops_beyond(second, checks)),
        merged=True,
    )


def _shared_limits(joints: list[Term], first: Facts, second: Facts) -> dict[Term, Range]:
    """Where both counters have reached a limit, so has their joint, and the loop stays over."""
    found = {}
    tests = [each.args for each in first.claims | second.claims if each.op == "OpLessThan"]
    for joint in joints:
        for limit in (limit for counter, limit in tests if counter in joint.args):
            ours, theirs = (term("OpLessThan", each, limit) for each in joint.args)
            if first.truth(ours) is second.truth(theirs) is False:
                found[term("OpLessThan", joint, limit)] = (0, 0)
    return found


def _units_beyond(state: State, shared: dict[Term, int]) -> tuple[int, int]:
    least, most = state.units, state.units + state.spare_units
    for each in state.rates.keys() - shared.keys():
        low, high = state.facts.size(each)
        least, most = least + low * state.rates[each], most + high * state.rates[each]
    return least, most


def _sig_ops_beyond(state: State, shared: tuple[Term, ...]) -> Range:
    own = (Counter(state.checks) - Counter(shared)).elements()
    spans = [state.merged_sig_ops, *(sig_ops_of(state.facts, each) for each in own)]
    return sum(low for low, _ in spans), sum(high for _, high in spans)


def _shared(choice: Term, first: Facts, second: Facts) -> Facts:
    common = len(list(takewhile(bool, map(eq, first.trail, second.trail))))
    arms = first.trail[common:], second.trail[common:]
    return Facts(
        {each: holds for each, holds in first.claims.items() if second.claims.get(each) == holds},
        {
            each: hull(span, second.ranges[each])
            for each, span in first.ranges.items()
            if each in second.ranges
        },
        first.gaps & second.gaps,
        dict(first.values.items() & second.values.items()),
        [*first.trail[:common], Merge(choice, *arms)],
    )
