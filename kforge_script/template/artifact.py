"""Reading a SilverScript ABI artifact, schema 1.

A witness is an entry's arguments, its 4-byte dispatch tag, then the redeem script. A struct is
spread over one item for each field, and an array of structs over one array for each field.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from kforge_script.errors import InputError
from kforge_script.files import StrPath, parse_json, read_bytes
from kforge_script.formats.fields import Fields
from kforge_script.script import decode_number, is_true, pushed_items
from kforge_script.script.instructions import push_data

SCHEMA_VERSION = 1
TAG_SIZE = 4
MAX_ARTIFACT_SIZE = 32_000_000
MAX_SLOTS = 244  # no stack holds more
MAX_TYPE_DEPTH = 16
MAX_TYPES = 200_000

_NUMBERS = ("int", "temporal")
_WIDTHS = {
    "int": 8,
    "temporal": 8,
    "bool": 1,
    "byte": 1,
    "pubkey": 32,
    "sig": 65,
    "datasig": 64,
    "bytes": None,
    "string": None,
}


class Slot(NamedTuple):
    """One stack item: a `kind` of value that is `width` bytes wide, or an array of them.

    `counts` are the array's lengths, outermost first, with None for one that varies.
    """

    name: str
    kind: str
    width: int | None
    counts: tuple[int | None, ...] = ()

    @property
    def type_name(self) -> str:
        names = {"fixed_bytes": f"byte[{self.width}]", "bytes": "byte[]"}
        lengths = (f"[{'' if count is None else count}]" for count in reversed(self.counts))
        return names.get(self.kind, self.kind) + "".join(lengths)

    def decode(self, item: bytes) -> Any:
        """The value in an item, or None if the item is not of this type."""
        if self.counts:
            return self._array(item)
        if self.kind in _NUMBERS:
            return decode_number(item) if len(item) <= 8 else None
        if self.kind == "bool":
            return is_true(item) if len(item) <= 1 else None
        if self.kind == "string":
            return item.decode(errors="backslashreplace")
        return item if self.width in (None, len(item)) else None

    def _array(self, item: bytes) -> list[Any] | None:
        count, *inner = self.counts
        step = self.width or 0
        for each in inner:
            step *= each or 0
        if not step or len(item) % step or count not in (None, len(item) // step):
            return None
        element = self._replace(counts=tuple(inner))
        return [element.decode(item[at : at + step]) for at in range(0, len(item), step)]


class EntryPoint(NamedTuple):
    """`arguments` are the items below the tag, bottom first."""

    name: str
    tag: bytes
    arguments: tuple[Slot, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(slot.name for slot in self.arguments)})"


@dataclass(frozen=True)
class Contract:
    """A compiled contract. The pushes of its `state` fill the `state_span` of its script."""

    name: str
    script: bytes
    entries: tuple[EntryPoint, ...]
    state: tuple[Slot, ...]
    state_span: range

    def entry(self, tag: bytes) -> EntryPoint | None:
        return next((entry for entry in self.entries if entry.tag == tag), None)

    def read_state(self, script: bytes) -> dict[str, Any] | None:
        """The state in a script, provided that all its other bytes are this contract's."""
        start, stop = self.state_span.start, self.state_span.stop
        if (script[:start], script[stop:]) != (self.script[:start], self.script[stop:]):
            return None
        items = pushed_items(script[start:stop])
        own = pushed_items(self.script[start:stop])
        if items is None or own is None or len(items) != len(self.state):
            return None
        if list(map(len, items)) != list(map(len, own)):
            return None
        if b"".join(map(push_data, items)) != script[start:stop]:
            return None
        return {slot.name: slot.decode(item) for slot, item in zip(self.state, items, strict=True)}

    def __repr__(self) -> str:
        return f"Contract({self.name}; {', '.join(map(str, self.entries))})"


def load_artifact(path: StrPath) -> list[Contract]:
    """The contracts in the file that `silverc` or the SDK's `artifact_json` writes."""
    return parse_artifact(read_bytes(path, MAX_ARTIFACT_SIZE), str(path))


def parse_artifact(text: str | bytes, name: str = "the artifact") -> list[Contract]:
    document = parse_json(text, name)
    try:
        fields = Fields(document)
        if (version := fields.integer("schema_version")) != SCHEMA_VERSION:
            raise InputError(f"it has schema {version}, and only {SCHEMA_VERSION} can be read")
        types = _Types(_members(fields.optional("structs") or Fields({})))
        contracts = _members(fields.child("contracts"))
        if not contracts:
            raise InputError("it holds no contract")
        return [_contract(title, each, types) for title, each in contracts.items()]
    except InputError as error:
        raise InputError(f"{name} is not a SilverScript artifact we can use: {error}") from None


def _members(fields: Fields) -> dict[str, Fields]:
    return {key: Fields(value, f"{fields.path}.{key}") for key, value in fields.data.items()}


class _Types:
    """Spreads declarations over stack items, within a limit on the work for a whole artifact."""

    def __init__(self, structs: Mapping[str, Fields]) -> None:
        self.structs = dict(structs)
        self._visits = 0

    def slots(self, owner: Fields, key: str) -> tuple[Slot, ...]:
        slots = tuple(islice(self._fields(owner, key, "", (), 0), MAX_SLOTS + 1))
        if len(slots) > MAX_SLOTS:
            raise owner.error(key, f"needs more than the {MAX_SLOTS} items that a stack holds")
        return slots

    def _fields(
        self, owner: Fields, key: str, prefix: str, counts: tuple[int | None, ...], depth: int
    ) -> Iterator[Slot]:
        for each in owner.children(key, MAX_SLOTS):
            yield from self._spread(prefix + each.text("name"), each.child("type"), counts, depth)

    def _spread(
        self, name: str, declared: Fields, counts: tuple[int | None, ...], depth: int
    ) -> Iterator[Slot]:
        self._visits += 1
        if depth > MAX_TYPE_DEPTH or self._visits > MAX_TYPES:
            raise InputError(f"{declared.path} contains itself, or nests too deeply")
        kind = declared.text("kind")
        if kind == "struct":
            if (struct := self.structs.get(declared.text("name"))) is None:
                raise declared.error("name", "names no struct")
            yield from self._fields(struct, "fields", f"{name}.", counts, depth + 1)
        elif kind in ("fixed_array", "dynamic_array"):
            count = declared.integer("len", 32) if kind == "fixed_array" else None
            yield from self._spread(name, declared.child("item"), (*counts, count), depth + 1)
        elif kind == "fixed_bytes":
            yield Slot(name, kind, declared.integer("len", 32), counts)
        elif kind in _WIDTHS:
            yield Slot(name, kind, _WIDTHS[kind], counts)
        else:
            raise declared.error("kind", f"is {kind[:40]!r}, which is no type")


def _contract(name: str, fields: Fields, types: _Types) -> Contract:
    state, compiled = fields.child("runtime_state"), fields.child("compiled")
    types.structs["State"] = state
    entries = tuple(
        EntryPoint(title, each.hex("dispatch_tag", TAG_SIZE), types.slots(each, "params"))
        for title, each in _members(fields.child("entries")).items()
    )
    span = compiled.child("state_span")
    start = span.integer("offset", 32)
    state_span = range(start, start + span.integer("len", 32))
    contract = Contract(
        name, _bytecode(compiled), entries, types.slots(state, "fields"), state_span
    )
    if state_span.stop > len(contract.script) or contract.read_state(contract.script) is None:
        raise compiled.error("state_span", "does not hold the contract's state")
    return contract


def _bytecode(compiled: Fields) -> bytes:
    values = compiled.get("bytecode")
    if not isinstance(values, list):
        return compiled.hex("bytecode")
    try:
        return bytes(values)
    except (TypeError, ValueError):
        raise compiled.error("bytecode", "must hold numbers from 0 to 255") from None
