"""A script laid out for reading: instructions with their depth of nesting, up to any bad byte."""

from collections.abc import Iterator
from typing import NamedTuple

from kforge_script.script.assembly import spell
from kforge_script.script.errors import ScriptError
from kforge_script.script.instructions import Instruction, instructions

OPENERS = ("OpIf", "OpNotIf")
CLOSERS = ("OpElse", "OpEndIf")
MAX_INDENT = 12  # deeper code is not indented further, or a listing could grow quadratically

_INDENT = "    "


class Listing(NamedTuple):
    """`fault` is the malformed push at which reading stopped."""

    script: bytes
    instructions: list[Instruction]
    depths: list[int]
    fault: ScriptError | None

    def lines(self, *, offsets: bool = False) -> Iterator[str]:
        """Assembly that gives the same bytes back, one instruction to a line."""
        for each, depth in zip(self.instructions, self.depths, strict=True):
            line = _INDENT * depth + spell(each)
            yield f"{line:<40}  # {each.offset}" if offsets else line
        if not self.script:
            yield "raw:"
        if self.fault:
            yield f"# malformed at byte {self.fault.offset}: {self.fault.message}"
            yield f"raw:{self.script[self.fault.offset :].hex()}"

    def __repr__(self) -> str:
        return f"Listing({len(self.script):,} bytes, {len(self.instructions):,} instructions)"


def listing_of(script: bytes) -> Listing:
    found, depths, depth = [], [], 0
    try:
        for each in instructions(script):
            name = each.opcode.name
            if depth and name in CLOSERS:
                depth -= 1
            found.append(each)
            depths.append(depth if depth < MAX_INDENT else MAX_INDENT)
            depth += name in ("OpIf", "OpNotIf", "OpElse")
    except ScriptError as fault:
        return Listing(script, found, depths, fault)
    return Listing(script, found, depths, None)
