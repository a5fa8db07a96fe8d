"""Script as bytes and as text: opcodes, numbers, pushes and assembly."""

from kforge_script.script.assembly import abbreviate, as_assembly, assemble, disassemble
from kforge_script.script.errors import ErrorCode, ScriptError
from kforge_script.script.instructions import (
    Instruction,
    instructions,
    push,
    push_number,
    pushed_items,
)
from kforge_script.script.numbers import decode_number, encode_number, is_true
from kforge_script.script.opcodes import CODES, OPCODES, Opcode

__all__ = [
    "CODES",
    "OPCODES",
    "ErrorCode",
    "Instruction",
    "Opcode",
    "ScriptError",
    "abbreviate",
    "as_assembly",
    "assemble",
    "decode_number",
    "disassemble",
    "encode_number",
    "instructions",
    "is_true",
    "push",
    "push_number",
    "pushed_items",
]
