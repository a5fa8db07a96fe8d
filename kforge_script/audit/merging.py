"""Folding paths into one where they differ in nothing that a rule looks at."""

from collections.abc import Hashable

from kforge_script.audit.facts import Facts
from kforge_script.audit.state import State
from kforge_script.audit.terms import ITEM_COUNT, Term, either, exact, hull, item


def merged(states: list[State]) -> list[State]:
    groups: dict[Hashable, State] = {}
    for state in states:
        key = _likeness(state)
        groups[key] = _joined(groups[key], state) if key in groups else state
    return list(groups.values())


def _likeness(state: State) -> Hashable:
    """The top witness item is kept apart, as it is the usual place for a selector."""
    facts = state.facts
    return (
        (state.item_count, len(state.stack), facts.range(ITEM_COUNT), state.checks),
        (facts.values.get(item(0)), exact(facts.range(item(0)))),
        tuple([_outline(each) for each in state.stack + state.alt_stack]),
        frozenset([claim for claim in facts.claims.items() if claim[0].weighty]),
    )


def _outline(of: Term) -> Term | None:
    """Only plain numbers may differ: other bytes may yet become a key or a script."""
    return None if not of.weighty and of.size[1] <= 8 else of


def _joined(first: State, second: State) -> State:
    def join(ours: list[Term], theirs: list[Term]) -> list[Term]:
        return [a if a is b else either(a, b) for a, b in zip(ours, theirs, strict=True)]

    rates = dict(first.rates.items() & second.rates.items())
    costs = [_units_beyond(each, rates) for each in (first, second)]
    least, most = hull(*costs)
    return State(
        position=first.position,
        offset=first.offset,
        stack=join(first.stack, second.stack),
        alt_stack=join(first.alt_stack, second.alt_stack),
        item_count=first.item_count,
        peak=min(first.peak, second.peak),
        facts=_shared(first.facts, second.facts),
        turns=dict(first.turns.items() & second.turns.items()),
        made=second.made | first.made,
        units=least,
        spare_units=most - least,
        rates=rates,
        checks=first.checks,
        merged=True,
    )


def _units_beyond(state: State, shared: dict[Term, int]) -> tuple[int, int]:
    least, most = state.units, state.units + state.spare_units
    for each in state.rates.keys() - shared.keys():
        low, high = state.facts.size(each)
        least, most = least + low * state.rates[each], most + high * state.rates[each]
    return least, most


def _shared(first: Facts, second: Facts) -> Facts:
    return Facts(
        {each: holds for each, holds in first.claims.items() if second.claims.get(each) == holds},
        {
            each: hull(span, second.ranges[each])
            for each, span in first.ranges.items()
            if each in second.ranges
        },
        first.gaps & second.gaps,
        dict(first.values.items() & second.values.items()),
    )
