"""SilverScript's types, and their bytes as arguments and as state (KCC-1, sections 3.4 and 3.7).

A struct is spread over one item for each field, and an array of structs over one array for each
field. Those items are its leaves. Bytes are read only if writing the value gives them back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kforge_script.contract import Type
from kforge_script.contract.types import TYPES, byte_string, will_sign
from kforge_script.errors import InputError
from kforge_script.files import parse_json
from kforge_script.script import decode_number, encode_number
from kforge_script.script.numbers import MAX_NUMBER_SIZE, encode_fixed
from kforge_script.tx import Address

NUMBERS = ("int", "temporal")
NOBODY = bytes(32)  # stands in state for a key that is not yet known


@dataclass(frozen=True)
class Scalar:
    """`width` is that of its payload in an array or in state, and None where that varies."""

    name: str
    width: int | None

    @property
    def _plain(self) -> Type:
        alike = {"int": "number", "temporal": "number", "bool": "bool"}.get(self.name)
        return TYPES[alike] if alike else byte_string(self.name, self.width)

    def accept(self, value: Any) -> Any:
        if self.name == "string":
            if not isinstance(value, str):
                raise InputError(f"must be a str, not a value of type {type(value).__name__}")
            if value != value.encode(errors="replace").decode():
                raise InputError("is not valid Unicode")
            return value
        if self.name == "sig" and will_sign(value):
            return value
        if self.name == "byte" and type(value) is int and value in range(256):
            return bytes([value])
        if self.name == "pubkey" and (isinstance(value, Address) or hasattr(value, "public")):
            return TYPES["pubkey"].accept(value)
        return self._plain.accept(value)

    def from_json(self, value: Any) -> Any:
        if not isinstance(value, str) or self.name == "string":
            return value
        if self.name != "pubkey":
            return self._plain.from_text(value.strip())
        key = TYPES["pubkey"].from_text(value.strip())
        return key if key == NOBODY or isinstance(key, Address) else TYPES["pubkey"].accept(key)

    def encode(self, value: Any, fixed: bool) -> bytes:
        """A number or a bool that is an argument by itself is not `fixed`, but minimal."""
        if self.name in (*NUMBERS, "bool"):
            return encode_fixed(value, self.width or 0) if fixed else encode_number(value)
        if self.name == "sig" and will_sign(value):
            raise InputError("a signer can stand only for the signature in an entry's argument")
        return value.encode() if isinstance(value, str) else bytes(value)

    def decode(self, item: bytes, fixed: bool) -> Any:
        value: Any = item
        if self.name in (*NUMBERS, "bool"):
            if len(item) > MAX_NUMBER_SIZE:
                return None
            value = decode_number(item) if self.name in NUMBERS else any(item)
        elif self.name == "string":
            value = item.decode(errors="replace")
        elif self.width not in (None, len(item)):
            return None
        return value if self.encode(value, fixed) == item else None

    def mapped(self, value: Any, convert: Convert) -> Any:
        """Each scalar in a value of this kind, converted."""
        return convert(self, value)

    def leaves(self, name: str) -> Iterator[tuple[str, Leaf]]:
        yield name, self

    def spread(self, value: Any) -> list[Any]:
        return [value]

    def gather(self, leaves: Iterator[Any]) -> Any:
        return next(leaves)


@dataclass(frozen=True)
class Array:
    """`count` is None for any number of items."""

    item: Kind
    count: int | None

    def __post_init__(self) -> None:
        if not self.item.width:
            raise InputError(f"{self.name} is no type: an array's items need a fixed width")

    @property
    def name(self) -> str:
        return f"{self.item.name}[{'' if self.count is None else self.count}]"

    @property
    def width(self) -> int | None:
        return None if self.count is None else self.count * (self.item.width or 0)

    def mapped(self, value: Any, convert: Convert) -> list[Any]:
        if not isinstance(value, list | tuple):
            raise InputError(f"must be a list, not a value of type {type(value).__name__}")
        if self.count not in (None, len(value)):
            raise InputError(f"must have {self.count} items, not {len(value)}")
        return [_part(f"item {at}", self.item, each, convert) for at, each in enumerate(value)]

    def encode(self, value: Sequence[Any], fixed: bool) -> bytes:
        assert not isinstance(self.item, Struct)
        return b"".join(self.item.encode(each, True) for each in value)

    def decode(self, item: bytes, fixed: bool) -> list[Any] | None:
        assert not isinstance(self.item, Struct)
        step = self.item.width or 0
        if len(item) % step or self.width not in (None, len(item)):
            return None
        values = [self.item.decode(item[at : at + step], True) for at in range(0, len(item), step)]
        return None if None in values else values

    def leaves(self, name: str) -> Iterator[tuple[str, Leaf]]:
        for path, leaf in self.item.leaves(name):
            yield path, Array(leaf, self.count)

    def spread(self, value: Sequence[Any]) -> list[Any]:
        rows = list(map(self.item.spread, value))
        return [[row[column] for row in rows] for column, _ in enumerate(self.leaves(""))]

    def gather(self, leaves: Iterator[Any]) -> list[Any] | None:
        columns = [next(leaves) for _ in self.leaves("")]
        if len(set(map(len, columns))) > 1:
            return None
        return [self.item.gather(iter(row)) for row in zip(*columns, strict=True)]


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[tuple[str, Kind], ...]

    @cached_property
    def width(self) -> int | None:
        widths = [kind.width or 0 for _, kind in self.members]
        return sum(widths) if all(widths) else None

    def mapped(self, value: Any, convert: Convert) -> dict[str, Any]:
        """A covenant, or an output that pays one, stands for its state."""
        names = [name for name, _ in self.members]
        origin = getattr(getattr(value, "script", None), "origin", None)
        value = getattr(origin or value, "state", value)
        if not isinstance(value, Mapping) or set(value) != set(names):
            raise InputError(f"must be a dict of just {', '.join(names)}")
        return {name: _part(name, kind, value[name], convert) for name, kind in self.members}

    def leaves(self, name: str) -> Iterator[tuple[str, Leaf]]:
        for member, kind in self.members:
            yield from kind.leaves(f"{name}.{member}" if name else member)

    def spread(self, value: Mapping[str, Any]) -> list[Any]:
        return [leaf for name, kind in self.members for leaf in kind.spread(value[name])]

    def gather(self, leaves: Iterator[Any]) -> dict[str, Any] | None:
        value = {name: kind.gather(leaves) for name, kind in self.members}
        return None if None in value.values() else value


Leaf = Scalar | Array
Kind = Scalar | Array | Struct
Convert = Callable[[Scalar, Any], Any]

_WIDTHS = {"int": 8, "temporal": 8, "bool": 1, "byte": 1, "pubkey": 32, "sig": 65, "datasig": 64}
SCALARS = {name: Scalar(name, width) for name, width in (_WIDTHS | {"string": None}).items()}


def array_of(item: Kind, count: int | None) -> Kind:
    """An array of single bytes is one string of bytes."""
    array = Array(item, count)
    return Scalar(array.name, count) if item == SCALARS["byte"] else array


def encode(kind: Kind, value: Any, fixed: bool) -> list[bytes]:
    """The item of each leaf."""
    pairs = zip(kind.leaves(""), kind.spread(value), strict=True)
    return [leaf.encode(each, fixed) for (_, leaf), each in pairs]


def decode(kind: Kind, items: Sequence[bytes], fixed: bool) -> Any:
    """The value in the items of its leaves, or None unless they are just as KCC-1 writes it."""
    leaves = [leaf for _, leaf in kind.leaves("")]
    values = [leaf.decode(item, fixed) for leaf, item in zip(leaves, items, strict=False)]
    return None if len(items) != len(leaves) or None in values else kind.gather(iter(values))


def require_keys(
    members: Iterable[tuple[str, Kind]], values: Mapping[str, Any], allow_nobody: bool = True
) -> None:
    """Refuse a `pubkey` that nobody could sign for.

    `accept` does not, as a script on the chain may hold one, and must still be read and spent.
    """

    def require(scalar: Scalar, key: Any) -> None:
        if scalar.name == "pubkey" and not (allow_nobody and key == NOBODY):
            TYPES["pubkey"].accept(key)

    for name, kind in members:
        if name in values:
            _part(name, kind, values[name], require)


def type_of(kind: Kind, fixed: bool = False) -> Type:
    """As a `Field` has it. Only a leaf fits in one item, so only it is read or written."""

    def from_text(text: str) -> Any:
        if isinstance(kind, Scalar):
            return kind.from_json(text)
        items = text.split(",") if text else []
        value = parse_json(text, "it") if text.startswith(("[", "{")) else items
        return kind.mapped(value, Scalar.from_json)

    size = None if not fixed and kind.name in (*NUMBERS, "bool") else kind.width
    return Type(
        kind.name,
        lambda value: kind.mapped(value, Scalar.accept),
        from_text,
        size,
        lambda item: decode(kind, [item], fixed),
        lambda value: b"".join(encode(kind, value, fixed)),
    )


def _part(name: str, kind: Kind, value: Any, convert: Convert) -> Any:
    try:
        return kind.mapped(value, convert)
    except InputError as error:
        raise InputError(f"{name} {error}") from None
