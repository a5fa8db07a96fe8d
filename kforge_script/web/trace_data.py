"""A trace as the page reads it. Whatever repeats is listed once, and goes by its index."""

import json
from array import array
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache
from io import StringIO
from typing import Any

from kforge_script.contract import Item, Part, Place
from kforge_script.contract.model import NOWHERE
from kforge_script.contract.steps import Change
from kforge_script.contract.values import Value, brief, describe, reading, to_json
from kforge_script.engine import Oracle
from kforge_script.explain.inspection import InputView
from kforge_script.explain.trace_text import lead_of, remarks
from kforge_script.explain.traces import ItemTable, Trace, runs_of
from kforge_script.script.assembly import Listing
from kforge_script.spans import cut, one_line
from kforge_script.tx import ScriptPublicKey, Transaction

MAX_PARTS = 250

_MAX_TEXT = 400
_MAX_FIGURES = 4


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
        return tuple([self.cells[self._cell(each)] for each in items])

    def _cell(self, item: Item) -> tuple[int, str, str]:
        """The item, its name, and its reading if an opcode made it as an answer of yes or no."""
        answer = item.origin is not None and self.trace.steps.opcode(item.origin).yields == "flag"
        truth = ("true" if item.data else "false") if answer else ""
        return self.items.index(item.data), item.name, truth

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
        """An effect for each step: lines advanced, units spent, each stack's change, operands."""
        last_row = units = 0
        encoded = lru_cache(maxsize=1024)(self._change)
        for move in self.trace.steps.moves:
            row = self.rows[move.stage][move.offset]
            changes = encoded(move.change), encoded(move.alt_change)
            operands = self.cells_of(move.operands) if move.operands else ()
            yield self.effects[row - last_row, move.units - units, changes, operands]
            last_row, units = row, move.units

    def _change(self, change: Change) -> Hashable:
        return change.popped, change.rolled, self.cells_of(change.pushed) if change.pushed else ()

    def part(self, part: Part) -> dict[str, Any]:
        return {
            "name": _text(part.name),
            "offset": part.offset,
            "size": part.size,
            "width": len(part.header) + part.size,
            "value": _text(_meaning(part)),
            "note": _text(part.note),
            "item": self.items.index(part.data if part.item is None else part.item),
        }


def _text(text: str) -> str:
    return cut(text, _MAX_TEXT)


def _lines(source: str) -> list[str]:
    """As the parsers count them. `splitlines` would also break at a form feed."""
    return [one_line(line.rstrip("\n").expandtabs(4)) for line in StringIO(source, newline=None)]


def _reading(item: bytes) -> str:
    return reading(item) if item else "0 (false)"


def _meaning(part: Part) -> str:
    """What a part of the witness says beyond its bytes, which the page shows beside it."""
    if part.hash_type:
        return part.hash_type.name
    if part.value is None or isinstance(part.value, bytes | ScriptPublicKey):
        return "" if part.item is None else _reading(part.item)
    return describe(part.value, part.type)


def _fact(fact: Value) -> list[str]:
    """Its name, its words, and what is copied."""
    exact = to_json(fact.value)
    copied = exact if isinstance(exact, str) else json.dumps(exact)
    return [_text(fact.name), one_line(describe(fact.value, fact.type)), copied]


def _figures(facts: list[Value]) -> list[list[str]]:
    """Plain numbers, such as a roll and its threshold, which have no unit to make them long."""
    numbers = [each for each in facts if type(each.value) is int]
    plain = [each for each in numbers if describe(each.value, each.type) == f"{each.value:,}"]
    return [[_text(each.name), f"{each.value:,}"] for each in plain[:_MAX_FIGURES]]


def _input_outcomes(tx: Transaction | None, oracle: Oracle) -> list[str]:
    if tx is None or len(tx.inputs) == 1:
        return []
    return [outcome or "undecided" for _, outcome in runs_of(tx, oracle)]


def trace_data(trace: Trace, oracle: Oracle) -> dict[str, Any]:
    facts = InputView(trace.anatomy).facts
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
            "place": _text(str(failure.place or "")),
            "successor": _text(failure.successor),
            "relation": failure.relation,
            "values": tables.cells_of(failure.values),
        },
        "limit": trace.limit,
        "units": trace.run.script_units,
        "witness": [tables.part(part) for part in anatomy.witness[-MAX_PARTS:]],
        "facts": list(map(_fact, facts)),
        "figures": _figures(facts),
        "index": trace.index,
        "inputs": _input_outcomes(trace.transaction, oracle),
        "files": [[_text(name), _lines(text)] for name, text in tables.texts.items()],
        "initial": tables.cells_of(trace.steps.initial),
        "lines": tables.lines(),
        "steps": list(tables.steps()),
    }
    kept = zip(tables.items.indices, tables.items.kept, strict=True)
    return data | {
        "shapes": list(tables.shapes),
        "effects": list(tables.effects),
        "cells": [[index, _text(name), truth] for index, name, truth in tables.cells],
        "items": [[head.hex(), len(item), _reading(item)] for item, head in kept],
    }
