"""A compiled contract, read from the ABI artifact that the compiler writes.

A witness is an entry's arguments, its 4-byte dispatch tag, then the redeem script (KCC-1, 3.6).
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any

from blake3 import blake3

from kforge_script.contract import Branch, Contract, Field, Site, Source, SourceMap
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.errors import InputError
from kforge_script.formats.fields import Fields
from kforge_script.script import encode_number, pushed_items
from kforge_script.script.instructions import push_data
from kforge_script.silverscript.abi import (
    SCALARS,
    Kind,
    Struct,
    array_of,
    decode,
    encode,
    require_keys,
    type_of,
)

SCHEMA_VERSION = 1
TAG_SIZE = 4
MAX_TYPE_DEPTH = 16
MAX_TYPES = 200_000

_TAG, _NUMBER = type_of(array_of(SCALARS["byte"], TAG_SIZE)), type_of(SCALARS["int"])


@dataclass(frozen=True, kw_only=True)
class EntryPoint(Branch):
    """Its `witness` is the leaves of its `declared` arguments, then its dispatch tag."""

    declared: Struct

    @property
    def arguments(self) -> tuple[Field, ...]:
        return tuple(Field(name, type_of(kind), "witness") for name, kind in self.declared.members)

    def spread(self, arguments: Mapping[str, Any]) -> list[Any]:
        # A struct may have to repeat state that is on the chain, whatever that holds.
        loose = (
            (name, kind) for name, kind in self.declared.members if kind.name.startswith("pubkey")
        )
        require_keys(loose, arguments)
        return self.declared.spread(arguments)

    def coheres(self, items: Sequence[bytes]) -> bool:
        count = sum(each.constant is None for each in self.witness)
        return decode(self.declared, items[:count], fixed=False) is not None

    def __str__(self) -> str:
        return f"{self.name}({', '.join(name for name, _ in self.declared.members)})"


class Artifact(Source):
    """One contract with its constructor's arguments fixed, in any state.

    The pushes of its state stand between its `prefix` and its `suffix`.
    """

    generated = True

    def __init__(
        self,
        name: str,
        script: bytes,
        entries: Sequence[EntryPoint],
        state: Struct,
        span: range,
        template_hash: bytes | None = None,
    ) -> None:
        self.name, self.branches, self.state, self.script = name, tuple(entries), state, script
        self.fields = {key: Field(key, type_of(kind, True), "state") for key, kind in state.members}
        self.prefix, self.suffix = script[: span.start], script[span.stop :]
        self._template_hash = template_hash

    def compile(
        self, values: Mapping[str, Any], network: str | None = None, base: Contract | None = None
    ) -> Contract:
        """State that is not given is that of `base`, or else the artifact's own.

        With no `network`, the state is being read back, and its keys are taken as they are.
        """
        parts = b"".join(len(p).to_bytes(8, "little") + p for p in (self.prefix, self.suffix))
        if self._template_hash not in (None, blake3(parts).digest()):  # KCC-1, 3.7.3
            raise InputError(f"the artifact of {self.name} is damaged: its template hash is wrong")
        start = base or self.recognise(self.script)
        assert start
        given = {name: self.field(name).accept(value, network) for name, value in values.items()}
        if network:
            require_keys(self.state.members, given)
        return self._in_state({**start.state, **given})

    def recognise(self, script: bytes) -> Contract | None:
        start, stop = len(self.prefix), len(script) - len(self.suffix)
        if stop < start or not (script.startswith(self.prefix) and script.endswith(self.suffix)):
            return None
        items = pushed_items(script[start:stop])
        state = None if items is None else decode(self.state, items, fixed=True)
        contract = None if state is None else self._in_state(state)
        return contract if contract and contract.script == script else None

    def _in_state(self, state: Mapping[str, Any]) -> Contract:
        pushes = {
            name: b"".join(map(push_data, encode(kind, state[name], fixed=True)))
            for name, kind in self.state.members
        }
        return Contract(self, self.prefix + b"".join(pushes.values()) + self.suffix, state, pushes)

    def source_map(self, contract: Contract) -> SourceMap:
        items = encode(self.state, contract.state, fixed=True)
        offsets = accumulate((len(push_data(item)) for item in items), initial=len(self.prefix))
        leaves = zip(self.state.leaves(""), offsets, strict=False)
        return {offset: Site(label=name) for (name, _), offset in leaves}


def read_artifacts(document: Any, name: str = "the artifact") -> list[Artifact]:
    """The contracts in the JSON of `silverc`, of the SDK, of Argent or of an older compiler."""
    if isinstance(document, dict) and {"funding", "covenantId"} <= document.keys():
        raise InputError(f"{name} is an instance file; give the contract that it was deployed from")
    try:
        artifacts = _artifacts(Fields(document))
    except InputError as error:
        raise InputError(f"{name} is not a SilverScript artifact we can use: {error}") from None
    text = json.dumps(document, separators=(",", ":"))
    for each in artifacts:
        each.texts = {f"{each.name}.json": text}
    return artifacts


def _artifacts(fields: Fields) -> list[Artifact]:
    fields = fields.optional("sil_abi") or fields
    if not fields.has("schema_version") and fields.has("script") and fields.has("abi"):
        return [_before_kcc1(fields)]
    if (version := fields.integer("schema_version")) != SCHEMA_VERSION:
        raise InputError(f"it has schema {version}, and only {SCHEMA_VERSION} can be read")
    types = _Types(_members(fields.optional("structs")))
    contracts = _members(fields.child("contracts"))
    if not contracts:
        raise InputError("it holds no contract")
    return [_artifact(title, each, types) for title, each in contracts.items()]


def _members(fields: Fields | None) -> dict[str, Fields]:
    if fields is None:
        return {}
    return {key: Fields(value, f"{fields.path}.{key}") for key, value in fields.data.items()}


class _Types:
    """Reads declarations, within a limit on the work for a whole artifact."""

    def __init__(self, structs: Mapping[str, Fields]) -> None:
        self.structs = dict(structs)
        self._visits = 0

    def struct(self, name: str, owner: Fields, key: str, depth: int = 0) -> Struct:
        declared = owner.children(key, MAX_STACK_ITEMS)
        members = {each.text("name"): self._kind(each.child("type"), depth) for each in declared}
        if len(members) < len(declared):
            raise owner.error(key, "has two of one name")
        struct = Struct(name, tuple(members.items()))
        if next(islice(struct.leaves(""), MAX_STACK_ITEMS, None), None):
            raise owner.error(
                key, f"needs more than the {MAX_STACK_ITEMS} items that a stack holds"
            )
        return struct

    def _kind(self, declared: Fields, depth: int) -> Kind:
        self._visits += 1
        if depth > MAX_TYPE_DEPTH or self._visits > MAX_TYPES:
            raise InputError(f"{declared.path} contains itself, or nests too deeply")
        kind = declared.text("kind")
        count = declared.integer("len", 32) if kind.startswith("fixed_") else None
        if kind == "struct":
            if (struct := self.structs.get(name := declared.text("name"))) is None:
                raise declared.error("name", "names no struct")
            return self.struct(name, struct, "fields", depth + 1)
        if kind in ("fixed_array", "dynamic_array"):
            return array_of(self._kind(declared.child("item"), depth + 1), count)
        if kind in ("fixed_bytes", "bytes"):
            return array_of(SCALARS["byte"], count)
        if kind not in SCALARS:
            raise declared.error("kind", f"is {kind[:40]!r}, which is no type")
        return SCALARS[kind]


def _artifact(name: str, fields: Fields, types: _Types) -> Artifact:
    state, compiled = fields.child("runtime_state"), fields.child("compiled")
    types.structs["State"] = state
    span, script = compiled.child("state_span"), _bytes(compiled, "bytecode")
    start = span.integer("offset", 32)
    stop = start + span.integer("len", 32)
    artifact = Artifact(
        name,
        script,
        list(_entries(fields, types)),
        types.struct("State", state, "fields"),
        range(start, stop),
        _bytes(compiled, "template_hash") if compiled.has("template_hash") else None,
    )
    if stop > len(script) or artifact.recognise(script) is None:
        raise compiled.error("state_span", "does not hold the contract's state")
    return artifact


def _entries(contract: Fields, types: _Types) -> Iterator[EntryPoint]:
    """An entry that the compiler has named goes by the name of its covenant declaration."""
    entries, tags = _members(contract.child("entries")), set()
    declarations = contract.optional("cov_decl_to_abi") or Fields({})
    declared_as = {str(entry): name for name, entry in declarations.data.items()}
    if "delegate" not in declarations.data:
        declared_as[contract.text("delegate_entry_abi", "")] = "delegate"
    for title, each in entries.items():
        tag = each.hex("dispatch_tag", TAG_SIZE)
        if tag in tags:
            raise each.error("dispatch_tag", "is another entry's too")
        tags.add(tag)
        other = declared_as.get(title, title)
        names = (
            (other, title) if title.startswith("__") and other not in entries else (title, other)
        )
        selector = Field("dispatch_tag", _TAG, "witness", constant=tag)
        yield _entry(*names, types.struct(title, each, "params"), [selector])


def _entry(name: str, alias: str, declared: Struct, selectors: Sequence[Field]) -> EntryPoint:
    leaves = (Field(path, type_of(leaf), "witness") for path, leaf in declared.leaves(""))
    return EntryPoint(name, (*leaves, *selectors), declared=declared, alias=alias)


def _before_kcc1(fields: Fields) -> Artifact:
    """Entries were chosen by number, and neither the state nor any struct was described."""
    entries = []
    for number, each in enumerate(fields.children("abi", MAX_TYPES)):
        inputs = each.children("inputs", MAX_STACK_ITEMS)
        members = [(one.text("name"), _kind_named(one.text("type_name"))) for one in inputs]
        known = tuple((name, kind) for name, kind in members if kind)
        selector = Field("selector", _NUMBER, "witness", constant=encode_number(number))
        selectors = [] if fields.flag("without_selector") else [selector]
        if len(known) == len(members):
            entries.append(_entry(each.text("name"), "", Struct("", known), selectors))
    script = _bytes(fields, "script")
    return Artifact(fields.text("contract_name"), script, entries, Struct("State", ()), range(0))


def _kind_named(name: str) -> Kind | None:
    found = re.fullmatch(r"(\w+)((?:\[[0-9]{0,6}\]){0,4})", "byte[]" if name == "bytes" else name)
    if not found or found[1] not in SCALARS:
        return None
    kind: Kind = SCALARS[found[1]]
    for length in re.findall(r"\[([0-9]*)", found[2]):
        kind = array_of(kind, int(length) if length else None)
    return kind


def _bytes(fields: Fields, name: str) -> bytes:
    values = fields.get(name)
    if not isinstance(values, list):
        return fields.hex(name)
    try:
        return bytes(values)
    except (TypeError, ValueError):
        raise fields.error(name, "must hold numbers from 0 to 255") from None
