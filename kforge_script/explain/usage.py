"""Naming the witness items of an unknown script by what the script does with each."""

from dataclasses import replace

from kforge_script.contract import Anatomy, Catalog
from kforge_script.contract.anatomy import dissect_bytes, lone_spend
from kforge_script.contract.values import as_number
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.tx import Transaction


def can_be_named_by_use(found: Anatomy) -> bool:
    return found.redeems and not found.contract and 1 < len(found.witness) <= MAX_STACK_ITEMS


def named_by_use(found: Anatomy, tx: Transaction, index: int) -> Anatomy:
    """This can take a second."""
    if not can_be_named_by_use(found):
        return found
    from kforge_script.paths import path_taken

    path, parts = path_taken(tx, index), list(found.witness)
    for position, use in enumerate(path.witness if path else ()):
        # Past a failure or a missing UTXO the path is a guess, so no item is called unused.
        if use.kind not in ("unused", "data"):
            item = parts[position].item or b""
            value = as_number(item) if use.kind == "number" or len(item) <= 1 else item
            parts[position] = parts[position]._replace(name=use.name, type=use.kind, value=value)
    return replace(found, witness=tuple(parts))


def named_bytes(data: bytes, catalog: Catalog) -> Anatomy:
    return named_by_use(dissect_bytes(data, catalog), lone_spend(data), 0)
