"""Inspections and traces as JSON."""

from collections.abc import Iterator
from typing import Any

from kforge_script.explain.anatomy import Part
from kforge_script.explain.diagnosis import Failure
from kforge_script.explain.inspection import InputView, Inspection
from kforge_script.explain.item_table import ItemTable
from kforge_script.explain.recording import Item
from kforge_script.explain.tracing import Trace
from kforge_script.explain.values import to_json
from kforge_script.script import disassemble
from kforge_script.tx import Address, Output, ScriptPublicKey

Record = dict[str, Any]

MAX_INLINE = 80


def inspection_record(found: Inspection) -> Record:
    record: Record = {"id": to_json(found.id), "gramsPerByte": found.grams_per_byte}
    record["inputs"] = [_input(view, found) for view in found.inputs]
    if (tx := found.transaction) and found.mass:
        record |= {
            "version": tx.version,
            "mass": found.mass._asdict(),
            "fee": tx.fee,
            "payload": tx.payload.hex(),
            "outputs": [_output(each, found.network) for each in tx.outputs],
        }
    return record


def _address(lock: ScriptPublicKey, network: str | None) -> str | None:
    return str(Address.of(lock, network)) if network and lock.kind else None


def _output(output: Output, network: str | None) -> Record:
    return {
        "value": output.amount,
        "kind": output.script.kind,
        "script": to_json(output.script),
        "address": _address(output.script, network),
        "covenantId": to_json(output.covenant_id),
    }


def _input(view: InputView, found: Inspection) -> Record:
    anatomy, script, lock = view.anatomy, view.anatomy.script, view.anatomy.lock
    failure = view.trace.failure if view.trace else None
    return {
        "template": view.template,
        "branch": view.branch,
        "candidates": list(anatomy.branches),
        "witness": [_part(part, found.grams_per_byte) for part in view.witness],
        "values": {name: to_json(value) for name, value in view.values.items()},
        "script": to_json(script),
        "asm": None if script is None else disassemble(script),
        "address": _address(lock, found.network) if lock and not found.entry else None,
        "outcome": view.outcome,
        "error": view.run.error if view.run else None,
        "failure": _failure(failure) if failure else None,
        "requestedHashType": view.request.hash_type.name if view.request else None,
        "notes": list(anatomy.notes),
    }


def _part(part: Part, grams_per_byte: int) -> Record:
    return {
        "name": part.name,
        "offset": part.offset,
        "size": part.size,
        "hex": part.data.hex(),
        "header": part.header.hex(),
        "type": part.type or None,
        "value": None if part.value == part.data else to_json(part.value),
        "hashType": part.hash_type.name if part.hash_type else None,
        "grams": (len(part.header) + part.size) * grams_per_byte,
        "note": part.note or None,
    }


def _failure(failure: Failure) -> Record:
    requirement = failure.requirement
    return {
        "message": failure.message,
        "requirement": requirement.text if requirement else None,
        "source": str(requirement.place) if requirement else None,
        "step": failure.step.number if failure.step else None,
        "relation": failure.relation or None,
        "values": [{"name": each.name or None, "hex": each.data.hex()} for each in failure.values],
    }


def step_records(trace: Trace, top: int, start: int = 0) -> Iterator[Record]:
    """A record for each step, with the `top` items of each stack. The last has the outcome.

    A long item is written once, under `items`, and goes by a key such as "#0" from then on.
    """
    table, fresh = ItemTable(), dict[str, Record]()

    def spelled(item: Item) -> str:
        if len(item.data) <= MAX_INLINE:
            return item.data.hex()
        known = len(table.kept)
        key = f"#{table.index(item.data)}"
        if len(table.kept) > known:
            fresh[key] = {"size": len(item.data), "hex": table.kept[-1].hex()}
        return key

    record: Record = {}
    for step in trace.steps.since(start):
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
            "stack": list(map(spelled, stack)),
            "altDepth": len(step.alt_stack),
            "altStack": list(map(spelled, alt_stack)),
        }
        if trace.anatomy.branches:
            record["names"] = [item.name for item in stack]
            record["altNames"] = [item.name for item in alt_stack]
        if step.word:
            record["source"] = str(step.word.place)
        if fresh:
            record["items"] = fresh.copy()
            fresh.clear()
    yield record | {
        "outcome": trace.outcome,
        "error": trace.run.error,
        "failure": _failure(trace.failure) if trace.failure else None,
        "assumptions": list(trace.run.assumptions),
    }
