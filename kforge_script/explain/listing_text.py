"""A script as indented lines of text: a line for each statement, or for each line of its source."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from kforge_script.contract.model import NOWHERE, SourceMap
from kforge_script.contract.values import as_ascii, brief
from kforge_script.script import Instruction
from kforge_script.script.listing import CLOSERS, OPENERS, Listing
from kforge_script.spans import BAD, DIM, NAME, Line, Span, cut, paragraph

_MARGIN = 10
_STYLES = {"push": "green", "flow": "bold"}


def listing_lines(script: bytes, sites: SourceMap, width: int, whole: bool) -> Iterator[Line]:
    """If it is wanted `whole`, a push of text is not cut, however wide that makes its line."""
    listing = Listing(script)
    for (_, _, depth), group in groupby(_keyed(listing, sites), key=itemgetter(0)):
        indent = "  " * depth
        room = width - _MARGIN - len(indent)
        line: list[Span] = []
        left = 0
        for _, each in group:
            text, style = _word(each, sites.get(each.offset, NOWHERE).label, room)
            if whole and style != NAME and (words := as_ascii(each.item or b"")):
                text = f'"{words}"'
            if len(text) >= left:
                if line:
                    yield line
                line, left = [(f"  {each.offset:>6} ", DIM), indent], room + 1
            line += (" ", (text, style))
            left -= len(text) + 1
        if (requirement := sites.get(each.offset, NOWHERE).requirement) and left > 16:
            line.append((f"  # {cut(requirement.text, left - 4)}", "italic dim"))
        yield line
    if fault := listing.fault:
        yield from paragraph(f"malformed at byte {fault.offset:,}: {fault.message}", width, BAD)


def _word(instruction: Instruction, label: str, room: int) -> tuple[str, str]:
    if label:
        return cut(f"${label}", room), NAME
    return cut(brief(instruction), room), _STYLES.get(instruction.opcode.family, "")


def _keyed(
    listing: Listing, sites: SourceMap
) -> Iterator[tuple[tuple[int, object, int], Instruction]]:
    """Instructions share a line if they share a statement, a line of source and a depth."""
    statement = 0
    for each, depth in listing:
        name = each.opcode.name
        place = sites.get(each.offset, NOWHERE).place
        statement += name in CLOSERS
        yield (statement, place and place[:2], depth), each
        statement += name in OPENERS or name in CLOSERS or name.endswith("Verify")
