"""A script laid out for reading: instructions with their depth of nesting, up to any bad byte."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from kforge_script.script.assembly import as_assembly
from kforge_script.script.errors import ScriptError
from kforge_script.script.instructions import LAST_DATA_PUSH, Instruction, instructions, read_push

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
        script, offset = self.script, 0
        try:
            while offset < len(script):
                is_push = script[offset] <= LAST_DATA_PUSH
                offset = read_push(script, offset)[1] if is_push else offset + 1
        except ScriptError as fault:
            return fault
        return None

    def lines(self, *, offsets: bool = False) -> Iterator[str]:
        """Assembly that gives the same bytes back, one instruction to a line."""
        for each, depth in self:
            line = _INDENT * depth + as_assembly(each)
            yield f"{line:<40}  # {each.offset}" if offsets else line
        if not self.script:
            yield "raw:"
        if self.fault:
            yield f"# malformed at byte {self.fault.offset}: {self.fault.message}"
            yield f"raw:{self.script[self.fault.offset :].hex()}"

    def __repr__(self) -> str:
        return f"Listing({len(self.script):,} bytes)"
