"""A trace as the page reads it. Whatever repeats is listed once, and goes by its index."""

from array import array
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from kforge_script.contract import Item, Part, Place
from kforge_script.contract.model import NOWHERE
from kforge_script.contract.steps import Change
from kforge_script.contract.values import brief, describe, reading
from kforge_script.explain import Trace
from kforge_script.explain.inspection import InputView, shown_value
from kforge_script.explain.trace_text import lead_of, remarks
from kforge_script.explain.traces import ItemTable
from kforge_script.script.listing import Listing
from kforge_script.spans import cut, one_line

MAX_PARTS = 250

_MAX_TEXT = 400


class _Numbering(dict[Any, int]):
    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return len(self) - 1


class _Tables:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.items = ItemTable()
        self.cells, self.shapes, self.effects = _Numbering(), _Numbering(), _Numbering()
        self.texts = trace.anatomy.contract.source.texts if trace.anatomy.contract else {}
        self.files = list(self.texts)
        self.rows: dict[str, array[int]] = {}  # of each script, by offset

    def cells_of(self, items: Iterable[Item]) -> tuple[int, ...]:
        return tuple([self.cells[self.items.index(each.data), each.name] for each in items])

    def lines(self) -> list[int]:
        """A shape for each instruction and script title: text, kind, size, depth, word."""
        lines: list[int] = []
        for stage, script in self.trace.steps.scripts.items():
            listing, sites = Listing(script), self.trace.steps.source_maps[stage]
            rows = self.rows[stage] = array("i", [0]) * len(script)
            lines.append(self.shapes[stage, "stage", 0, 0, None])
            for each, depth in listing:
                site = sites.get(each.offset, NOWHERE)
                label = site.label
                text, kind = (
                    (_text(f"${label}"), "named") if label else (brief(each), each.opcode.family)
                )
                word = self._place(site.place)
                rows[each.offset] = len(lines)
                lines.append(self.shapes[text, kind, each.end - each.offset, depth, word])
            if listing.fault:
                rows[listing.fault.offset or 0] = len(lines)
                lines.append(self.shapes["malformed push", "invalid", 0, 0, None])
        return lines

    def _place(self, place: Place | None) -> tuple[int, int, int] | None:
        return place and (self.files.index(place.file), place.line - 1, place.column - 1)

    def steps(self) -> Iterator[int]:
        """An effect for each step: lines advanced, units spent, and the change to each stack."""
        last_row = units = 0
        spelled = lru_cache(maxsize=1024)(self._change)
        for move in self.trace.steps.moves:
            row = self.rows[move.stage][move.offset]
            changes = spelled(move.change), spelled(move.alt_change)
            yield self.effects[row - last_row, move.units - units, changes]
            last_row, units = row, move.units

    def _change(self, change: Change) -> Hashable:
        return change.popped, change.rolled, self.cells_of(change.pushed) if change.pushed else ()

    def part(self, part: Part) -> dict[str, Any]:
        return {
            "name": _text(part.name),
            "offset": part.offset,
            "size": part.size,
            "width": len(part.header) + part.size,
            "value": _text(shown_value(part)),
            "note": _text(part.note),
            "item": None if part.item is None else self.items.index(part.item),
        }


def _text(text: str) -> str:
    return cut(text, _MAX_TEXT)


def page_data(trace: Trace) -> dict[str, Any]:
    tables, anatomy, failure = _Tables(trace), trace.anatomy, trace.failure
    data: dict[str, Any] = {
        "subject": lead_of(trace),
        "transaction": trace.transaction.id.hex() if trace.transaction else "",
        "template": _text(anatomy.template or "unknown script"),
        "branch": _text(" or ".join(anatomy.branches)),
        "outcome": trace.outcome,
        "remarks": [_text(each) for each in (*remarks(trace), *anatomy.notes)],
        "failure": failure
        and {
            "requirement": _text(failure.requirement.text) if failure.requirement else "",
            "step": failure.step.number if failure.step else None,
            "relation": failure.relation,
            "values": tables.cells_of(failure.values),
        },
        "limit": trace.limit,
        "units": trace.run.script_units,
        "witness": [tables.part(part) for part in anatomy.witness[-MAX_PARTS:]],
        "facts": [
            [_text(each.name), _text(describe(each.value, each.type))]
            for each in InputView(anatomy).facts
        ],
        "files": [
            [_text(name), [one_line(line.expandtabs(4)) for line in text.splitlines()]]
            for name, text in tables.texts.items()
        ],
        "initial": tables.cells_of(trace.steps.initial),
        "lines": tables.lines(),
        "steps": list(tables.steps()),
    }
    kept = zip(tables.items.indices, tables.items.kept, strict=True)
    return data | {
        "shapes": list(tables.shapes),
        "effects": list(tables.effects),
        "cells": [[index, _text(name)] for index, name in tables.cells],
        "items": [[head.hex(), len(item), reading(item)] for item, head in kept],
    }
