"""Splitting a script into instructions, and writing pushes."""

from collections.abc import Iterator
from typing import NamedTuple

from kforge_script.errors import InputError
from kforge_script.script.errors import ScriptError
from kforge_script.script.numbers import encode_number
from kforge_script.script.opcodes import CODES, OPCODES, Opcode

MAX_SCRIPT_SIZE = 1_000_000
MAX_DIRECT_PUSH = CODES["OpData75"]
LAST_DATA_PUSH = CODES["OpPushData4"]
LENGTH_SIZES = {CODES["OpPushData1"]: 1, CODES["OpPushData2"]: 2, LAST_DATA_PUSH: 4}

# The opcodes that push a small number, and carry no data.
CONSTANTS = {CODES[f"Op{n}"]: encode_number(n) for n in range(17)} | {
    CODES["Op1Negate"]: encode_number(-1)
}
_CONSTANT_PUSHES = {item: bytes([code]) for code, item in CONSTANTS.items()}


class Instruction(NamedTuple):
    """One opcode, from `offset` up to `end`. `item` is what it pushes, if it is a push."""

    offset: int
    end: int
    opcode: Opcode
    item: bytes | None


def read_push(script: bytes, offset: int) -> tuple[bytes, int]:
    """The data of the push at `offset`, and where the push ends."""
    size, start = script[offset], offset + 1
    if size > MAX_DIRECT_PUSH:
        start += LENGTH_SIZES[size]
        if start > len(script):
            raise ScriptError("MalformedPushSize", "the script ends inside a push's length", offset)
        size = int.from_bytes(script[offset + 1 : start], "little")
    end = start + size
    if end > len(script):
        message = f"a push claims {size:,} bytes, and only {len(script) - start:,} remain"
        raise ScriptError("MalformedPush", message, offset)
    return script[start:end], end


def instructions(script: bytes, offset: int = 0) -> Iterator[Instruction]:
    """Yield each instruction, raising `ScriptError` on reaching a malformed push."""
    size, new = len(script), tuple.__new__  # A named tuple's own constructor is twice as slow.
    while offset < size:
        code = script[offset]
        item: bytes | None
        if code <= LAST_DATA_PUSH:
            item, end = read_push(script, offset)
        else:
            item, end = CONSTANTS.get(code), offset + 1
        yield new(Instruction, (offset, end, OPCODES[code], item))
        offset = end


def pushed_items(script: bytes) -> list[bytes] | None:
    """The items of a script that only pushes. Any other script gives None."""
    items, offset = [], 0
    try:
        while offset < len(script):
            if script[offset] <= LAST_DATA_PUSH:
                item, offset = read_push(script, offset)
            else:
                item, offset = CONSTANTS[script[offset]], offset + 1
            items.append(item)
    except (KeyError, ScriptError):
        return None
    return items


def opcodes_of(script: bytes) -> bytes:
    """The script without the data of its pushes. Raises `ScriptError` at a malformed push."""
    codes, offset, end = bytearray(), 0, len(script)
    while offset < end:
        codes.append(code := script[offset])
        offset = read_push(script, offset)[1] if code <= LAST_DATA_PUSH else offset + 1
    return bytes(codes)


def push_with(code: int, data: bytes) -> bytes:
    """Push `data` with this very opcode, whether or not it is the shortest."""
    length_size = LENGTH_SIZES.get(code, 0)
    if len(data) >= 256**length_size if length_size else len(data) != code:
        raise InputError(f"{OPCODES[code].name} cannot push {len(data):,} bytes")
    length = len(data).to_bytes(length_size, "little") if length_size else b""
    return bytes([code]) + length + data


def push_data(data: bytes) -> bytes:
    """Push `data` behind a length, so that the push's size depends on that length alone."""
    if len(data) <= MAX_DIRECT_PUSH:
        return bytes([len(data)]) + data
    return push_with(next(c for c, size in LENGTH_SIZES.items() if len(data) < 256**size), data)


def push(item: bytes) -> bytes:
    """The shortest script that pushes `item`."""
    return (len(item) <= 1 and _CONSTANT_PUSHES.get(item)) or push_data(item)


def push_number(value: int) -> bytes:
    return push(encode_number(value))
