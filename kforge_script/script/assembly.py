"""Scripts as text: assembly to bytes, and back as a line or a listing. Any bytes survive that."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from kforge_script.errors import InputError, brief
from kforge_script.script.errors import ScriptError
from kforge_script.script.instructions import (
    LAST_DATA_PUSH,
    MAX_SCRIPT_SIZE,
    Instruction,
    instructions,
    opcodes_of,
    push,
    push_number,
    push_with,
)
from kforge_script.script.opcodes import CODES

_TOKENS = re.compile(r'#[^\r\n]*|"[^"\n]*"|[^\s#]+')
_NUMBER = re.compile(r"-?[0-9]+(_[0-9]+)*")
_HEX = re.compile(r"0[xX][0-9a-fA-F]*|<[0-9a-fA-F]*>")
_RAW = "raw:"
_NAMES = {name.lower(): code for name, code in CODES.items()}

# What other chains and common speech call an opcode, and what Kaspa has in its place.
_ELSEWHERE = {
    "cltv nop2": "OpCheckLockTimeVerify, which pops its operand",
    "csv nop3": "OpCheckSequenceVerify, which pops its operand",
    "hash160 ripemd160 sha1": "no 20-byte hash; use OpBlake2b or OpSHA256",
    "hash256": "no double hash; write OpSHA256 twice",
    "checksigadd": "OpCheckMultiSig, which takes no dummy item",
    "checkdatasig checkdatasigverify": "OpCheckSigFromStack",
    "split": "OpSubstr",
    "codeseparator": "no such thing: a signature covers the UTXO's script",
}


def opcode_named(word: str) -> int | None:
    """Look up `OpCheckSig`, `OP_CHECKSIG` or `checksig`."""
    name = word.lower().replace("_", "")
    return _NAMES.get(name, _NAMES.get(f"op{name}"))


def _data(word: str) -> bytes | None:
    if len(word) > 1 and word[0] == word[-1] == '"':
        return word[1:-1].encode(errors="replace")
    if not _HEX.fullmatch(word):
        return None
    if len(word) % 2:
        raise InputError(f"{brief(word)} has an odd number of hex digits")
    return bytes.fromhex(word[1:-1] if word[0] == "<" else word[2:])


def assemble_word(word: str) -> bytes:
    """The bytes of one number, hex string, quoted text or opcode that needs no data."""
    if _NUMBER.fullmatch(word):
        if len(word) > 40 or abs(int(word)) >= 1 << 63:
            raise InputError(f"{brief(word)} does not fit in 8 bytes; to push hex, put 0x first")
        return push_number(int(word))
    if (data := _data(word)) is not None:
        return push(data)
    code = opcode_named(word)
    if code is None:
        from difflib import get_close_matches

        bare = word.lower().replace("_", "").removeprefix("op")
        for foreign, ours in _ELSEWHERE.items():
            if bare in foreign.split():
                raise InputError(f"{word} is a name from Bitcoin; Kaspa has {ours}")
        names = {name.lower(): name for name in CODES}
        close = get_close_matches(word[:40].lower(), names, n=1, cutoff=0.75)
        hint = f"; did you mean {names[close[0]]}?" if close else ""
        raise InputError(f"{brief(word)} is not an opcode, a number, 0x hex or quoted text{hint}")
    if 0 < code <= LAST_DATA_PUSH:
        raise InputError(f"{word} needs its data")
    return bytes([code])


def _assemble_next(word: str, rest: Iterator[re.Match[str]]) -> bytes:
    if word.startswith(_RAW) and (raw := _data("0x" + word.removeprefix(_RAW))) is not None:
        return raw
    code = None if _NUMBER.fullmatch(word) else opcode_named(word)
    if code and code <= LAST_DATA_PUSH:
        following = next(rest, None)
        if following and (data := _data(following[0])) is not None:
            return push_with(code, data)
    return assemble_word(word)


def assemble(text: str) -> bytes:
    script = bytearray()
    tokens = (token for token in _TOKENS.finditer(text) if token[0][0] != "#")
    for token in tokens:
        try:
            script += _assemble_next(token[0], tokens)
        except InputError as error:
            line = text.count("\n", 0, token.start()) + 1
            raise InputError(f"line {line}: {error}") from None
        if len(script) > MAX_SCRIPT_SIZE:
            raise InputError(f"the script is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return bytes(script)


def _in_hex(item: bytes) -> str:
    return f"0x{item.hex()}"


def as_assembly(instruction: Instruction, show: Callable[[bytes], str] = _in_hex) -> str:
    """A push names its opcode only when that is not the shortest."""
    offset, end, opcode, item = instruction
    if item is None or end - offset == 1:
        return opcode.name
    return show(item) if len(push(item)) == end - offset else f"{opcode.name} {show(item)}"


def disassemble(script: bytes) -> str:
    """A script as one line of assembly. Bytes from a malformed push on are kept as `raw:`."""
    words: list[str] = []
    try:
        words.extend(map(as_assembly, instructions(script)))
    except ScriptError as error:
        words.append(_RAW + script[error.offset :].hex())
    return " ".join(words)


def abbreviate(item: bytes) -> str:
    """An item, short enough for a message."""
    if len(item) <= 12:
        return f"0x{item.hex()}" if item else "the empty item"
    return f"0x{item[:6].hex()}…{item[-4:].hex()} ({len(item):,} bytes)"


OPENERS = ("OpIf", "OpNotIf")
CLOSERS = ("OpElse", "OpEndIf")
MAX_INDENT = 12  # deeper code is not indented further, or a listing could grow quadratically

_INDENT = "    "


class Listing:
    """Iterating gives each instruction with its depth. None is kept, as there may be a million."""

    def __init__(self, script: bytes) -> None:
        self.script = script

    def __iter__(self) -> Iterator[tuple[Instruction, int]]:
        depth = 0
        with suppress(ScriptError):
            for each in instructions(self.script):
                name = each.opcode.name
                if depth and name in CLOSERS:
                    depth -= 1
                yield each, depth if depth < MAX_INDENT else MAX_INDENT
                depth += name in ("OpIf", "OpNotIf", "OpElse")

    @cached_property
    def fault(self) -> ScriptError | None:
        """The malformed push at which reading stops."""
        try:
            opcodes_of(self.script)
        except ScriptError as fault:
            return fault
        return None

    def lines(self, *, offsets: bool = False) -> Iterator[str]:
        """Assembly that gives the same bytes back, one instruction to a line."""
        for each, depth in self:
            line = _INDENT * depth + as_assembly(each)
            yield f"{line:<40}  # {each.offset}" if offsets else line
        if not self.script:
            yield _RAW
        if self.fault:
            yield f"# malformed at byte {self.fault.offset}: {self.fault.message}"
            yield _RAW + self.script[self.fault.offset :].hex()

    def __repr__(self) -> str:
        return f"Listing({len(self.script):,} bytes)"
