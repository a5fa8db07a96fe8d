"""The witness layouts that a template or an artifact declares, and the paths that they take."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from kforge_script.contract import Contract, Field
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.terms import ANY_SIZE, NUMBER_SIZE, Range, Term, constant, term
from kforge_script.script import CODES, ScriptError, instructions

Subject = bytes | Contract

_NUMBERS = ("number", "sompi", "daa", "daa_score", "time", "int", "temporal")
_SIZES = dict.fromkeys(_NUMBERS, NUMBER_SIZE) | {"bool": (0, 1), "address": (36, 37)}


class Declared(NamedTuple):
    name: str
    size: Range
    value: bytes | None = None


class Layout(NamedTuple):
    name: str
    items: tuple[Declared, ...]
    place: str | None = None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(each.name for each in self.items)})"


class Declarations(NamedTuple):
    """What a script's source adds to its bytes. `layouts` is None where there is no source."""

    script: bytes
    layouts: tuple[Layout, ...] | None = None
    names: Mapping[bytes, str] = {}
    allows: Callable[[str, int, bool], bool] = lambda branch, offset, enters: True
    place: Callable[[int], str | None] = lambda offset: None
    state: tuple[bytes, ...] = ()

    def matches(self, ending: Ending) -> Iterator[tuple[Layout, Ending]]:
        """Each layout that can take this path, with the path as that layout narrows it."""
        for layout in self.layouts or ():
            pairs = list(zip(ending.items, layout.items, strict=False))
            if len(layout.items) != len(ending.items) or any(_differ(ending, *p) for p in pairs):
                continue
            if all(self.allows(layout.name, *turn) for turn in ending.state.turns.items()):
                with suppress(ImpossibleError):
                    yield layout, _narrowed(ending, pairs)


def _differ(ending: Ending, actual: Term, declared: Declared) -> bool:
    known = ending.facts.resolved(actual).value
    return None not in (known, declared.value) and known != declared.value


def _narrowed(ending: Ending, pairs: list[tuple[Term, Declared]]) -> Ending:
    state = ending.state.copy()
    for actual, (_, size, value) in pairs:
        # A signature that the path does without is given as the empty item.
        unsigned = size[0] > 1 and any(
            actual in check.args and not state.facts.truth(check) for check in state.checks
        )
        state.facts.limit_size(actual, 0 if unsigned else size[0], size[1])
        if value is not None:
            state.facts.assume(term("OpEqual", actual, constant(value)), True)
    return Ending(ending.script, state)


def declarations_of(subject: Subject) -> Declarations:
    if isinstance(subject, Contract):
        return _of_contract(subject)
    return Declarations(subject, state=_likely_state(subject))


def _likely_state(script: bytes) -> tuple[bytes, ...]:
    """The opening pushes of a script that may copy its own code into a successor."""
    with suppress(ScriptError):
        if any(e.opcode.code == CODES["OpTxInputScriptSigSubstr"] for e in instructions(script)):
            opening = takewhile(lambda each: each.item is not None, instructions(script))
            return tuple(each.item for each in opening if each.item)
    return ()


def _of_contract(contract: Contract) -> Declarations:
    def place(offset: int) -> str | None:
        reached = (site.place for at, site in contract.source_map.items() if at <= offset)
        found = (
            contract.site(offset).place if offset < len(contract.script) else [None, *reached][-1]
        )
        return str(found) if found else None

    layouts = tuple(
        Layout(
            each.name,
            tuple(map(_of_field, each.witness)),
            str(each.place) if each.place.line else None,
        )
        for each in contract.branches
    )
    items = contract.items
    state = tuple(items[each.name] for each in contract.fields if each.role == "state")
    return Declarations(
        contract.script, layouts, _value_names(items), contract.allows, place, state
    )


def _value_names(items: Mapping[str, bytes]) -> dict[bytes, str]:
    """A value is left unnamed if it is small or shared, as its name might then be wrong."""
    names: dict[bytes, list[str]] = {}
    for name, item in items.items():
        names.setdefault(item, []).append(name)
    return {item: each[0] for item, each in names.items() if len(each) == 1 and len(item) > 1}


def _of_field(field: Field) -> Declared:
    size = field.type.size
    sizes = (size, size) if size else _SIZES.get(field.type.name, ANY_SIZE)
    return Declared(field.name, sizes if field.constant is None else ANY_SIZE, field.constant)
