"""What is known of a script, whichever language it was written in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol, Self, runtime_checkable

from kforge_script.contract.types import Type
from kforge_script.errors import InputError, without_keys
from kforge_script.script import Opcode, pushed_items
from kforge_script.tx import Address, network_named


class Place(NamedTuple):
    """A position in a source file, counted from 1, with the text of its line."""

    file: str
    line: int
    column: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


UNPLACED = Place("", 0, 0, "")  # for what has no source file


@dataclass(frozen=True)
class Field:
    """A named value. A witness item with a `constant` always holds that item."""

    name: str
    type: Type
    role: Literal["param", "state", "option", "witness"]
    place: Place = UNPLACED
    constant: bytes | None = None

    def accept(self, value: Any, network: str | None = None) -> Any:
        """The value in its plain form, or an error that names this field."""
        value = self.parsed(value)
        try:
            if network and isinstance(value, Address):
                value.on(network)
            return self.type.accept(value)
        except InputError as error:
            raise self._blame(error) from None

    def parsed(self, value: Any) -> Any:
        """An address given as text becomes an `Address`. Any other value is left as it is."""
        is_address = isinstance(value, str) and self.type.from_text == Address.parse
        return self.from_text(value) if is_address else value

    def from_text(self, text: str) -> Any:
        """Read a value as typed on the command line, where amounts are in KAS."""
        try:
            return self.type.from_text(text.strip())
        except InputError as error:
            raise self._blame(error) from None

    def read(self, item: bytes) -> Any:
        """The value in a stack item, or None if this field could not hold the item."""
        return self.type.decode(item) if self.constant in (None, item) else None

    def _blame(self, error: InputError) -> InputError:
        joint = " " if str(error).startswith(("must ", "is ")) else ": "
        return InputError(f"{self.name} ({self.type.name}){joint}{error}")


@dataclass(frozen=True)
class Branch:
    """One way to spend, with a field for each witness item, bottom first.

    Branches that share a name are its forms. A branch exists only when each option or state named
    in `conditions` has the value given there.
    """

    name: str
    witness: tuple[Field, ...]
    conditions: Mapping[str, bool] = field(default_factory=dict)
    place: Place = UNPLACED
    alias: str = ""

    @property
    def arguments(self) -> tuple[Field, ...]:
        """What a spender gives by name. One argument may fill several items."""
        return tuple(each for each in self.witness if each.constant is None)

    def spread(self, arguments: Mapping[str, Any]) -> list[Any]:
        """The value of each item that is no constant."""
        return [arguments[each.name] for each in self.arguments]

    def coheres(self, items: Sequence[bytes]) -> bool:
        """Whether items that each fit their field also fit together."""
        return True

    def __str__(self) -> str:
        return f"{self.name}({', '.join(item.name for item in self.witness)})"


class Requirement(NamedTuple):
    """What a check enforces, in its author's words.

    `redundant` gives the reason where no spend can fail it alone.
    """

    text: str
    place: Place
    redundant: str | None = None


class Picture(NamedTuple):
    """Names for the stack and the alt stack, top last. `partial` allows more items below."""

    stack: tuple[str, ...]
    alt_stack: tuple[str, ...] | None
    partial: bool


class Route(NamedTuple):
    """The branches that enter the first arm of an OpIf or OpNotIf, and those that do not."""

    enter: frozenset[str]
    avoid: frozenset[str]

    def allows(self, branch: str, enters: bool) -> bool:
        return branch not in (self.avoid if enters else self.enter)


class Site(NamedTuple):
    """What the source says of one instruction. Any part may be missing.

    `place` holds its line's code, without notes. `label` names the item that it pushes, and
    `pictures` name the items that it leaves. `calls` led to its function, nearest first.
    """

    place: Place | None = None
    requirement: Requirement | None = None
    label: str = ""
    route: Route | None = None
    pictures: tuple[Picture, ...] = ()
    calls: tuple[Place, ...] = ()


NOWHERE = Site()

# By the offset at which each instruction starts. Generated code is left out.
SourceMap = Mapping[int, Site]


class Source(ABC):
    """A contract before it has values. Each front end is a subclass.

    `texts` are its files, by the names that its places use. `facts` names a function, as
    "module:name", that derives more values from a spend for `inspect` to show. Code that is
    `generated` has checks that nobody wrote, so only those with a requirement want a test.
    """

    name: str
    fields: Mapping[str, Field]
    branches: tuple[Branch, ...]
    texts: Mapping[str, str] = MappingProxyType({})
    facts = ""
    generated = False

    @abstractmethod
    def recognise(self, script: bytes) -> Contract | None:
        """The contract, if some values give exactly these bytes."""

    @abstractmethod
    def source_map(self, contract: Contract) -> SourceMap:
        """Asked once for each contract, and only when it is needed."""

    def vetted(self) -> Self:
        """Raises whatever error no values could avoid. For a shipped source, a test does."""
        return self

    def compile(
        self, values: Mapping[str, Any], network: str | None = None, base: Contract | None = None
    ) -> Contract:
        """Fill in the values, taking any not given from `base`."""
        raise InputError(f"{self.name} can be recognised, but not compiled")

    def all_code(self) -> Iterable[Sequence[tuple[Opcode, Site]]]:
        """Each form of its code that is known without values, so that coverage can miss one."""
        return ()

    def open_branches(self, values: Mapping[str, Any]) -> tuple[Branch, ...]:
        """The branches that these options and this state do not rule out."""
        return tuple(
            branch
            for branch in self.branches
            if all(values.get(name, want) == want for name, want in branch.conditions.items())
        )

    def field(self, name: str) -> Field:
        if name not in self.fields:
            known = ", ".join(self.fields) or "none"
            raise InputError(f"{self.name} has no parameter {name!r}; it has {known}")
        return self.fields[name]

    def require(self, missing: Collection[str]) -> None:
        """Refuse to go on without a value for each of these fields."""
        if missing:
            wanted = (f"{n} ({f.type.name})" for n, f in self.fields.items() if n in missing)
            raise InputError(f"{self.name} needs a value for {', '.join(wanted)}")

    def network_for(self, values: Mapping[str, Any], network: str | None) -> str:
        """The network given, or else that of the first address among the values, or simnet."""
        parsed = (self.field(name).parsed(value) for name, value in values.items())
        networks = (value.network for value in parsed if isinstance(value, Address))
        return network_named(next(networks, "simnet") if network is None else network)

    def __repr__(self) -> str:
        return f"Source({self.name})"


@dataclass(frozen=True)
class Contract:
    """A known script. `pushes` has the bytes that each of its `values` became, where known."""

    source: Source
    script: bytes
    values: Mapping[str, Any] = field(compare=False)
    pushes: Mapping[str, bytes] = field(compare=False)

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        """The ways to spend that its options and state allow."""
        return self.source.open_branches(self.values)

    @property
    def fields(self) -> list[Field]:
        """Those that have a value, in the order of the source."""
        return [each for name, each in self.source.fields.items() if name in self.values]

    @property
    def state(self) -> dict[str, Any]:
        return {each.name: self.values[each.name] for each in self.fields if each.role == "state"}

    def differs_only_in_state(self, other: Contract) -> bool:
        if (self.name, self.state.keys()) != (other.name, other.state.keys()):
            return False
        return other.source.compile(self.state, base=other).script == self.script

    @property
    def items(self) -> dict[str, bytes]:
        """The stack item that each field pushes."""
        pushed = {f.name: pushed_items(self.pushes.get(f.name, b"")) for f in self.fields}
        return {name: items[0] for name, items in pushed.items() if items}

    @cached_property
    def source_map(self) -> SourceMap:
        return self.source.source_map(self)

    @property
    def unmapped(self) -> bool:
        """Whether it is generated code whose lines are not known, as an artifact's never are."""
        return self.source.generated and not any(site.place for site in self.source_map.values())

    @property
    def artifact_texts(self) -> Mapping[str, str]:
        """What another's compiler made of its source, which is worth storing beside that."""
        return {}

    def site(self, offset: int) -> Site:
        return self.source_map.get(offset, NOWHERE)

    def calls_that_tell_apart(self, site: Site) -> tuple[Place, ...]:
        """Of a site's calls, those that some other copy of its code does not share."""
        copies = [each.calls for each in self.source_map.values() if each.place == site.place]
        return tuple(call for call in site.calls if not all(call in each for each in copies))

    def allows(self, branch: str, offset: int, enters: bool) -> bool:
        """Whether a branch may enter, or avoid, the first arm of the OpIf at `offset`."""
        route = self.site(offset).route
        return route is None or route.allows(branch, enters)

    def __repr__(self) -> str:
        return f"Contract({self.name}, {len(self.script):,} bytes)"


@runtime_checkable
class Compiled(Protocol):
    """A `Covenant`, as the layers below it see one."""

    @property
    def contract(self) -> Contract: ...

    @property
    def network(self) -> str: ...


def _printable(line: str) -> str:
    """One mark for each control or invisible character, so that the caret points at it."""
    return "".join(each if each.isprintable() else "\ufffd" for each in line)


class TemplateError(InputError):
    def __init__(self, place: Place, reason: str) -> None:
        column = len(without_keys(place.text[: place.column - 1]))
        start = max(0, column - 79)
        excerpt, caret = without_keys(place.text)[start : start + 160], " " * (column - start) + "^"
        lines = (f"{place}:{place.column}: {reason}", f"    {excerpt}", f"    {caret}")
        super().__init__("\n".join(map(_printable, lines)))
        self.place = place
        self.reason = reason
