"""Script numbers: little-endian, with the sign in the last byte's top bit (`data_stack.rs`)."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from kforge_script.script.errors import ScriptError

MAX_NUMBER_SIZE = 8
TRUE, FALSE = b"\x01", b""

Key = TypeVar("Key")
Value = TypeVar("Value")


def encode_fixed(value: int, size: int) -> bytes:
    """Encode a number in exactly `size` bytes."""
    if value and abs(value).bit_length() >= 8 * size:
        raise ScriptError("Serialization", f"{value:,} does not fit in {size} bytes")
    return (value if value >= 0 else (1 << 8 * size - 1) - value).to_bytes(size, "little")


def _encode(value: int) -> bytes:
    size = value.bit_length() // 8 + 1
    if value > 0 and size <= MAX_NUMBER_SIZE:
        return value.to_bytes(size, "little")
    if not -(1 << 63) <= value <= 0:
        raise ScriptError("NumberTooBig", "the number does not fit in 64 signed bits")
    return encode_fixed(value, min(size, MAX_NUMBER_SIZE) if value else 0)


def _decode(item: bytes) -> int:
    size = len(item)
    if size > MAX_NUMBER_SIZE:
        raise ScriptError("NumberTooBig", f"a number takes at most 8 bytes, and this has {size:,}")
    value = int.from_bytes(item, "little")
    return (1 << 8 * size - 1) - value if value and item[-1] & 0x80 else value


def _is_true(item: bytes) -> bool:
    """Any length is allowed, and negative zero is false."""
    return item.lstrip(b"\x00") not in (b"", b"\x80")


def tabulated(function: Callable[[Key], Value], common: Iterable[Key]) -> Callable[[Key], Value]:
    """The same function, answering its commonest arguments without a Python call."""

    class Table(dict[Key, Value]):
        __missing__ = staticmethod(function)

    return Table({key: function(key) for key in common}).__getitem__


_SMALL = range(-1, 128)
SMALL_ITEMS = [_encode(value) for value in _SMALL]
encode_number = tabulated(_encode, _SMALL)
decode_number = tabulated(_decode, SMALL_ITEMS)
is_true = tabulated(_is_true, SMALL_ITEMS)
