"""Reading a SilverScript ABI artifact, schema 1.

A witness is an entry's arguments, its 4-byte dispatch tag, then the redeem script. A struct is
spread over one item for each field, and an array of structs over one array for each field.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, islice
from math import prod
from typing import Any, Literal, NamedTuple

from construct import ExprAdapter, GreedyBytes

from kforge_script.contract import Branch, Contract, Field, Site, Source, SourceMap
from kforge_script.contract.types import byte_string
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

    def field(self, role: Literal["state", "witness"]) -> Field:
        varies = self.kind in (*_NUMBERS, "bool") and not self.counts
        size = None if varies else prod(each or 0 for each in (self.width, *self.counts)) or None
        codec = ExprAdapter(GreedyBytes, lambda item, _: self.decode(item), lambda item, _: item)
        return Field(self.name, replace(byte_string(self.type_name, size), codec=codec), role)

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


class Artifact(Source):
    """A compiled contract, in any state. The pushes of its state fill `span` of its script."""

    def __init__(
        self, name: str, script: bytes, entries: Iterable[Branch], state: list[Field], span: range
    ) -> None:
        self.name, self.branches, self._script, self._span = name, tuple(entries), script, span
        self.fields = {each.name: each for each in state}

    def recognise(self, script: bytes) -> Contract | None:
        start, stop = self._span.start, self._span.stop
        if (script[:start], script[stop:]) != (self._script[:start], self._script[stop:]):
            return None
        items, own = pushed_items(script[start:stop]), pushed_items(self._script[start:stop])
        if items is None or own is None or len(items) != len(self.fields):
            return None
        pushes = dict(zip(self.fields, map(push_data, items), strict=True))
        if [*map(len, items)] != [*map(len, own)] or b"".join(pushes.values()) != script[
            start:stop
        ]:
            return None
        values = {f.name: f.read(i) for f, i in zip(self.fields.values(), items, strict=True)}
        return Contract(self, script, values, pushes)

    def source_map(self, contract: Contract) -> SourceMap:
        offsets = accumulate(map(len, contract.pushes.values()), initial=self._span.start)
        return {at: Site(label=name) for name, at in zip(self.fields, offsets, strict=False)}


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
    entries = [
        Branch(
            title, (*(slot.field("witness") for slot in types.slots(each, "params")), _tag(each))
        )
        for title, each in _members(fields.child("entries")).items()
    ]
    span, script = compiled.child("state_span"), _bytecode(compiled)
    start = span.integer("offset", 32)
    stop = start + span.integer("len", 32)
    own = [slot.field("state") for slot in types.slots(state, "fields")]
    contract = Artifact(name, script, entries, own, range(start, stop)).recognise(script)
    if stop > len(script) or contract is None:
        raise compiled.error("state_span", "does not hold the contract's state")
    return contract


def _tag(entry: Fields) -> Field:
    tag = entry.hex("dispatch_tag", TAG_SIZE)
    return Field("dispatch_tag", byte_string("byte[4]", TAG_SIZE), "witness", constant=tag)


def _bytecode(compiled: Fields) -> bytes:
    values = compiled.get("bytecode")
    if not isinstance(values, list):
        return compiled.hex("bytecode")
    try:
        return bytes(values)
    except (TypeError, ValueError):
        raise compiled.error("bytecode", "must hold numbers from 0 to 255") from None
