"""A script as indented lines of text: a line for each statement, or for each line of its source."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from kforge_script.explain.catalog import Identity
from kforge_script.explain.layout import BAD, DIM, NAME, cut, paragraph
from kforge_script.explain.values import brief
from kforge_script.script import Instruction
from kforge_script.script.listing import CLOSERS, OPENERS, Listing
from kforge_script.spans import Line, Span
from kforge_script.template import Program

_MARGIN = 10
_STYLES = {"push": "green", "flow": "bold"}


def listing_lines(script: bytes, identity: Identity | None, width: int) -> Iterator[Line]:
    listing = Listing(script)
    program, labels = (identity.program, identity.labels) if identity else (None, {})
    for (_, _, depth), group in groupby(_keyed(listing, program), key=itemgetter(0)):
        indent = "  " * depth
        room = width - _MARGIN - len(indent)
        line: list[Span] = []
        left = 0
        for _, each in group:
            text, style = _word(each, labels, room)
            if len(text) >= left:
                if line:
                    yield line
                line, left = [(f"  {each.offset:>6} ", DIM), indent], room + 1
            line += (" ", (text, style))
            left -= len(text) + 1
        if program and (requirement := program.requirement_at(each.offset)) and left > 16:
            line.append((f"  # {cut(requirement.text, left - 4)}", "italic dim"))
        yield line
    if fault := listing.fault:
        yield from paragraph(f"malformed at byte {fault.offset:,}: {fault.message}", width, BAD)


def _word(instruction: Instruction, labels: dict[int, str], room: int) -> tuple[str, str]:
    if label := labels.get(instruction.offset):
        return cut(f"${label}", room), NAME
    return cut(brief(instruction), room), _STYLES.get(instruction.opcode.family, "")


def _keyed(
    listing: Listing, program: Program | None
) -> Iterator[tuple[tuple[int, object, int], Instruction]]:
    """Instructions share a line if they share a statement, a line of source and a depth."""
    statement = 0
    for each, depth in listing:
        name = each.opcode.name
        word = program.word_at(each.offset) if program else None
        statement += name in CLOSERS
        yield (statement, word and word.place[:2], depth), each
        statement += name in OPENERS or name in CLOSERS or name.endswith("Verify")
