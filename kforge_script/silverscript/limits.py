"""Keeping from the compiler what would end the process.

It recurses and inlines with no limit across functions, constants and structs, so it can run out of
stack or of memory. Neither can be caught.
"""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

from kforge_script.contract import TemplateError
from kforge_script.silverscript.outline import LEVELS_A_STATEMENT, MAX_DEPTH, Outline

MAX_STATEMENTS = 100_000


class _Extent(NamedTuple):
    depth: int = 0
    statements: int = 0


def require_compilable(outline: Outline, arguments: Mapping[str, Any]) -> None:
    """The constructor's arguments may bound loops."""
    extents: dict[str, _Extent] = {}

    def written_out(name: str, above: int) -> _Extent:
        if name in extents:
            return extents[name]
        extents[name] = _Extent()  # the compiler itself refuses what uses itself
        depth = statements = 0
        for place, own, bounds, words in outline.parts[name]:
            own += LEVELS_A_STATEMENT
            followed = words if above + own <= MAX_DEPTH else ()
            used = [written_out(word, above + own) for word in followed if word in outline.parts]
            depth = max(depth, own + max((each.depth for each in used), default=0))
            turns = prod(outline.number(bound, arguments) or 1 for bound in bounds)
            statements += turns * (1 + sum(each.statements for each in used))
            if above + depth > MAX_DEPTH:
                raise TemplateError(place, "with all that it uses, this nests too deeply")
            if statements > MAX_STATEMENTS:
                reason = f"written out, this comes to more than {MAX_STATEMENTS:,} statements"
                raise TemplateError(place, reason)
        extents[name] = _Extent(depth, statements)
        return extents[name]

    for name in outline.parts:
        written_out(name, 0)
