"""A recorded run as users hold it: as text, and as JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

from kforge_script.contract import Anatomy, Catalog, Item, RecordedRun, dissect_input
from kforge_script.contract.anatomy import dissect_bytes, lone_spend
from kforge_script.contract.recording import Outcome, outcome_of
from kforge_script.contract.values import as_number
from kforge_script.engine import Oracle, Run
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.errors import InputError
from kforge_script.explain.trace_text import trace_lines
from kforge_script.frontends import catalog_of
from kforge_script.rules.scripts import run_scripts
from kforge_script.script import assemble
from kforge_script.spans import as_text
from kforge_script.tx import Transaction
from kforge_script.tx.signatures import as_draft

Record = dict[str, Any]

TOP_ITEMS = 32  # of each stack, in a step's record
MAX_INLINE = 80
MAX_KEPT = 8_000_000
HEAD_SIZE = 80


class ItemTable:
    """Numbers the distinct items of a trace, so that a page or a stream holds each only once.

    A script can make far more bytes than it has, so past `MAX_KEPT` only heads are `kept`.
    """

    def __init__(self) -> None:
        self.indices: dict[bytes, int] = {}
        self.kept: list[bytes] = []
        self._room = MAX_KEPT

    def index(self, item: bytes) -> int:
        if item not in self.indices:
            self.indices[item] = len(self.kept)
            self.kept.append(item if len(item) <= self._room else item[:HEAD_SIZE])
            self._room -= len(self.kept[-1])
        return self.indices[item]


class Trace(RecordedRun):
    def text(self, last: int | None = None, width: int = 100) -> str:
        """As `kforge trace` prints it: after a failure the last few steps, and otherwise all."""
        return as_text(trace_lines(self, last, width))

    __str__ = text

    def records(self, top: int = TOP_ITEMS, start: int = 0) -> Iterator[Record]:
        """As `kforge trace --json` prints it, with the `top` items of each stack.

        A long item is written once, under `items`, and goes by a key such as "#0" from then on.
        """
        table, fresh = ItemTable(), dict[str, Record]()

        def encoded(item: Item) -> str:
            if len(item.data) <= MAX_INLINE:
                return item.data.hex()
            known = len(table.kept)
            key = f"#{table.index(item.data)}"
            if len(table.kept) > known:
                fresh[key] = {"size": len(item.data), "hex": table.kept[-1].hex()}
            return key

        record: Record = {}
        for step in self.steps.since(start):
            if record:
                yield record
            stack, alt_stack = step.stack[-top:], step.alt_stack[-top:]
            record = {
                "step": step.number,
                "stage": step.stage,
                "offset": step.offset,
                "opcode": step.opcode.name,
                "units": step.units,
                "depth": len(step.stack),
                "stack": list(map(encoded, stack)),
                "altDepth": len(step.alt_stack),
                "altStack": list(map(encoded, alt_stack)),
            }
            if self.anatomy.branches:
                record["names"] = [item.name for item in stack]
                record["altNames"] = [item.name for item in alt_stack]
            if step.site.place:
                record["source"] = str(step.site.place)
            if fresh:
                record["items"] = fresh.copy()
                fresh.clear()
        yield record | {
            "outcome": self.outcome,
            "error": self.run.error,
            "failure": self.failure.to_dict() if self.failure else None,
            "assumptions": list(self.run.assumptions),
        }


def trace(
    tx: Transaction,
    index: int = 0,
    *,
    templates: Iterable[Any] = (),
    artifacts: Iterable[Any] = (),
    oracle: Oracle = NO_ANSWERS,
) -> Trace:
    """Run one input as the node does, or a draft's as it will once signed, and keep every step."""
    if not isinstance(tx, Transaction):
        raise InputError(f"give a Transaction, as `read_transaction` does, not {type(tx).__name__}")
    tx, catalog = as_draft(tx), catalog_of(templates, artifacts)
    anatomy = named_by_use(dissect_input(tx, index, catalog), tx, index)
    return Trace.of_input(tx, index, anatomy, oracle)


def trace_script(
    script: str | bytes,
    stack: Iterable[bytes | int] = (),
    *,
    templates: Iterable[Any] = (),
    artifacts: Iterable[Any] = (),
    oracle: Oracle = NO_ANSWERS,
) -> Trace:
    """Run assembly or bytes with no transaction. A signature script runs its redeem script."""
    if not isinstance(script, str | bytes | bytearray):
        raise InputError(f"a script is assembly or bytes, not {type(script).__name__}")
    code = assemble(script) if isinstance(script, str) else bytes(script)
    return Trace.of_script(code, stack, named_bytes(code, catalog_of(templates, artifacts)), oracle)


def runs_of(tx: Transaction, oracle: Oracle) -> Iterator[tuple[Run | None, Outcome | None]]:
    """How each input ends, as its trace would. One with no UTXO is not run."""
    draft = as_draft(tx)
    reports, _ = run_scripts(draft, oracle._replace(placeholders_pass=True))
    for index, (run, _) in enumerate(reports):
        yield run, outcome_of(run, draft, index) if run else None


def named_by_use(found: Anatomy, tx: Transaction, index: int) -> Anatomy:
    """Name an unknown script's witness by what it does with each item. This can take a second."""
    if not found.has_unnamed_arguments:
        return found
    from kforge_script.paths import path_taken

    path, parts = path_taken(tx, index), list(found.witness)
    for position, use in enumerate(path.witness if path else ()):
        # Past a failure or a missing UTXO the path is a guess, so no item is called unused.
        if use.kind not in ("unused", "data"):
            item = parts[position].item or b""
            value = as_number(item) if use.kind == "number" or len(item) <= 1 else item
            parts[position] = parts[position]._replace(name=use.name, type=use.kind, value=value)
    return found._replace(witness=tuple(parts))


def named_bytes(data: bytes, catalog: Catalog) -> Anatomy:
    return named_by_use(dissect_bytes(data, catalog), lone_spend(data), 0)
