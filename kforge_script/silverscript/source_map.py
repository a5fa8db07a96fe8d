"""Recovering which statement made each instruction, since the compiler does not say.

The source is compiled again with a numbered marker before and after every statement. A marker
leaves the stack alone, so without its markers the second script must be the first. If it is not,
there is no map.
"""

from collections.abc import Sequence

from kforge_script.script import Instruction, decode_number, instructions
from kforge_script.silverscript.outline import Statement

_FIRST_NUMBER = 7_770_000
_MARKER_SIZE = 4

# An instruction and the statements that it is inside, innermost first. The compiler's own has none.
Aligned = tuple[Instruction, tuple[Statement, ...]]


def marked(text: str, statements: Sequence[Statement]) -> str:
    """Nothing may follow a `return`, so its value counts as the caller's, as in the debugger."""
    insertions = []
    for index, each in enumerate(statements):
        before, after = _marker(2 * index), _marker(2 * index + 1)
        if each.keyword == "return":
            before = after = ""
        # Statements that end together are listed innermost first, and must close in that order.
        insertions.append((each.start, 1, index, "{" * each.bare + before))
        insertions.append((each.end, 0, index, after + "}" * each.bare))
    pieces: list[str] = []
    copied = 0
    for position, _, _, insertion in sorted(insertions):
        pieces += text[copied:position], insertion
        copied = position
    return "".join(pieces) + text[copied:]


def align(
    script: bytes, marked_script: bytes, statements: Sequence[Statement]
) -> list[Aligned] | None:
    found = list(instructions(marked_script))
    kept: list[Aligned] = []
    inside: list[int] = []
    at = 0
    while at < len(found):
        number = _marker_number(found[at : at + _MARKER_SIZE], 2 * len(statements))
        if number is None:
            kept.append((found[at], tuple(statements[each] for each in reversed(inside))))
        elif number % 2 == 0:
            inside.append(number // 2)
        elif not inside or inside.pop() != number // 2:
            return None
        at += 1 if number is None else _MARKER_SIZE
    own = list(instructions(script))
    if inside or len(own) != len(kept):
        return None
    pairs = list(zip(own, kept, strict=True))
    if all(alike(ours, theirs) for ours, (theirs, _) in pairs):
        return [(ours, around) for ours, (_, around) in pairs]
    return None


def alike(one: Instruction, other: Instruction) -> bool:
    """Any two pushes are, since a script may push its own size."""
    return one.opcode == other.opcode or None not in (one.item, other.item)


def _marker(number: int) -> str:
    return f" require(tx.version != {_FIRST_NUMBER + number}); "


def _marker_number(four: Sequence[Instruction], count: int) -> int | None:
    names = [each.opcode.name for each in four]
    if names != ["OpTxVersion", "OpData3", "OpNumNotEqual", "OpVerify"]:
        return None
    number = decode_number(four[1].item or b"") - _FIRST_NUMBER
    return number if number in range(count) else None
