"""Recovering which statement made each instruction, since the compiler does not say.

The source is compiled again with a numbered marker before and after every statement. A marker
leaves the stack alone, so without its markers the second script must be the first. If it is not,
there is no map.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from kforge_script.contract import Branch, Requirement, Site
from kforge_script.errors import InputError
from kforge_script.script import Instruction, decode_number, instructions
from kforge_script.silverscript.compiler import compile_source
from kforge_script.silverscript.outline import Statement

_FIRST_NUMBER = 7_770_000
_MARKER_SIZE = 4

# An instruction and the statements that it is inside, innermost first. The compiler's own has none.
Aligned = tuple[Instruction, tuple[Statement, ...]]


def _marked(text: str, statements: Sequence[Statement]) -> str:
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
    script: bytes, text: str, arguments: Sequence[Any], statements: Sequence[Statement]
) -> list[Aligned]:
    try:
        found = list(instructions(compile_source(_marked(text, statements), arguments).script))
    except InputError:
        return []  # The markers took it past a limit of the compiler's.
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
            return []
        at += 1 if number is None else _MARKER_SIZE
    own = list(instructions(script))
    if inside or len(own) != len(kept) or not all(map(alike, own, (each for each, _ in kept))):
        return []
    return [(ours, around) for ours, (_, around) in zip(own, kept, strict=True)]


def sites(
    aligned: Sequence[Aligned], entries: Sequence[Branch], labels: Mapping[bytes | None, str]
) -> Iterator[tuple[Instruction, Site]]:
    """What the compiler adds to an entry, such as a covenant's checks, is on its first line."""
    places = {each.witness[-1].constant: each.place for each in entries}
    added, depth, arms = Site(), 0, 0
    for at, (instruction, around) in enumerate(aligned):
        name = instruction.opcode.name
        if depth == arms and name == "OpElse":
            added = Site()
        site = site_of(*around) if around else added
        yield instruction, site._replace(label=labels.get(instruction.item, ""))
        if name == "OpIf" and added.place is None and at > 1:
            added, arms = Site(places.get(aligned[at - 2][0].item)), depth + 1
        depth += (name in ("OpIf", "OpNotIf")) - (name == "OpEndIf")


def site_of(statement: Statement, *around: Statement) -> Site:
    """A statement that runs another, and does not hold its text, has called it."""
    place, check = statement.place, statement.check
    pairs = pairwise((statement, *around))
    calls = (outer.place for inner, outer in pairs if not outer.start < inner.start < outer.end)
    requirement = Requirement(check, place, statement.redundant) if check else None
    return Site(place, requirement, calls=tuple(calls))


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
