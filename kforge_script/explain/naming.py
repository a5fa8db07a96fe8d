"""Naming the items of a witness: from a template, from an artifact, or from their use."""

from collections.abc import Sequence
from dataclasses import replace

from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.explain.anatomy import Anatomy, Part
from kforge_script.explain.branches import fits, match_branch
from kforge_script.explain.values import as_number
from kforge_script.template import Field, Program
from kforge_script.template.artifact import Contract
from kforge_script.tx import Transaction


def named(found: Anatomy, tx: Transaction, index: int) -> Anatomy:
    identity = found.identity
    if len(found.witness) > MAX_STACK_ITEMS:
        return replace(found, notes=(f"a stack holds at most {MAX_STACK_ITEMS} items",))
    if identity is None:
        return found
    if identity.program:
        return _by_template(found, identity.program, tx, index)
    if identity.contract:
        return _by_contract(found, identity.contract)
    return _by_signatures(found, identity.signatures)


def _from_top(parts: Sequence[Part], count: int) -> tuple[Sequence[Part], Sequence[Part], int]:
    """The parts below the top `count`, those among them, and how many are missing."""
    below = max(0, len(parts) - count)
    return parts[:below], parts[below:], max(0, count - len(parts))


def _by_signatures(found: Anatomy, count: int) -> Anatomy:
    spare, used, missing = _from_top(found.witness, count)
    parts = (
        part.typed(f"signature_{number}" if count > 1 else "signature", "signature", part.item)
        for number, part in enumerate(used, 1 + missing)
    )
    return replace(found, witness=(*spare, *parts))


def can_be_named_by_use(found: Anatomy) -> bool:
    return found.redeems and not found.identity and 1 < len(found.witness) <= MAX_STACK_ITEMS


def named_by_use(found: Anatomy, tx: Transaction, index: int) -> Anatomy:
    """Name the items of an unknown script by what it does with each. This can take a second."""
    if not can_be_named_by_use(found):
        return found
    from kforge_script.paths import path_taken

    path, parts = path_taken(tx, index), list(found.witness)
    for position, use in enumerate(path.witness if path else ()):
        # Past a failure or a missing coin the path is a guess, so no item is called unused.
        if use.kind not in ("unused", "data"):
            item = parts[position].item or b""
            value = as_number(item) if use.kind == "number" or len(item) <= 1 else item
            parts[position] = parts[position]._replace(name=use.name, type=use.kind, value=value)
    return replace(found, witness=tuple(parts))


def _by_template(found: Anatomy, program: Program, tx: Transaction, index: int) -> Anatomy:
    match = match_branch(program, found.arguments, tx, index)
    names, notes = tuple(dict.fromkeys(branch.name for branch in match.branches)), []
    if len(names) > 1:
        notes.append("the spend does not show which of these branches it takes")
    if not match.exact:
        nearest = " or ".join(map(str, match.branches)) or "none"
        notes.append(f"the witness fits no branch; the nearest is {nearest}")
    parts = tuple(map(_as_field, found.witness, match.fields))
    return replace(found, witness=parts, branches=names, notes=tuple(notes))


def _as_field(part: Part, field: Field | None) -> Part:
    if field is None or part.item is None:
        return part
    value = field.type.decode(part.item) if fits(field, part.item) else None
    return part.typed(field.name, field.type.name, value)


def _by_contract(found: Anatomy, contract: Contract) -> Anatomy:
    entry = contract.entry(found.arguments[-1]) if found.witness else None
    if entry is None:
        tags = ", ".join(f"{each.name} is {each.tag.hex()}" for each in contract.entries)
        return replace(found, notes=(f"the witness ends in no entry's dispatch tag: {tags}",))
    spare, used, missing = _from_top(found.witness[:-1], len(entry.arguments))
    parts = (
        part.typed(slot.name, slot.type_name, slot.decode(part.item or b""))
        for part, slot in zip(used, entry.arguments[missing:], strict=True)
    )
    tag = found.witness[-1].typed("dispatch_tag", "byte[4]", entry.tag)
    wrong = f"{entry} takes {len(entry.arguments)} items, and has {len(found.witness) - 1}"
    notes = (wrong,) if spare or missing else ()
    return replace(found, witness=(*spare, *parts, tag), branches=(entry.name,), notes=notes)
