"""Write docs/opcodes.md from the opcode table: `python -m tools.opcode_page`."""

from pathlib import Path

from kforge_script.script import OPCODES

_INTRODUCTION = """\
# Opcodes

Every opcode of kaspad 2.1.0, with the stack before and after it, top last. `...` stands for a
varying number of items. [The engine](engine.md) gives their costs and the assembly syntax.
`python -m tools.opcode_page` writes this page from the table that the interpreter uses.

`0x00` pushes the empty item, `0x01` to `0x4b` that many bytes, `0x4c` to `0x4e` bytes behind a
length, `0x4f` the number −1, and `0x51` to `0x60` the numbers 1 to 16. Reserved opcodes, and any
not listed, fail when they run. Illegal and disabled ones fail even in a branch not taken.

| Code | Name | Family | Stack |
|---|---|---|---|
"""


def opcode_page() -> str:
    listed = (opcode for opcode in OPCODES if opcode.family not in ("push", "invalid"))
    rows = (f"| `0x{op.code:02x}` | {op.name} | {op.family} | `{op.picture}` |\n" for op in listed)
    return _INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "opcodes.md").write_text(opcode_page(), "utf-8")
