"""What each byte of a spend is: the script that decides it, its branch, and its witness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.explain.branches import fits, match_branch
from kforge_script.explain.catalog import Catalog, Identity
from kforge_script.explain.roles import Roles
from kforge_script.explain.values import SIGNATURE_TYPES, hash_type_of
from kforge_script.script import Instruction, push
from kforge_script.script.listing import Listing, listing_of
from kforge_script.template import Field, Program
from kforge_script.template.artifact import Contract
from kforge_script.tx import HashType, ScriptPublicKey, Transaction

_SCRIPT = "script"
_NEVER_IN_CODE = ("invalid", "reserved", "illegal", "disabled")


class Part(NamedTuple):
    """One push of a signature script, or whatever else stands there.

    `data` is the bytes at `offset`, behind the push's `header`. For Op0 to Op16 it is the opcode,
    so `item` says what goes on the stack. `value` is None unless the item is of its `type`.
    """

    name: str
    offset: int
    header: bytes
    data: bytes
    item: bytes | None = None
    type: str = ""
    value: Any = None
    note: str = ""

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def hash_type(self) -> HashType | None:
        return hash_type_of(self.data) if self.type in SIGNATURE_TYPES else None

    def typed(self, name: str, type_name: str, value: Any) -> "Part":
        note = self.note if value is not None else f"not a valid {type_name}"
        return self._replace(name=name, type=type_name, value=value, note=note)

    def __repr__(self) -> str:
        return f"Part({self.name}, {self.size:,} bytes at {self.offset:,})"


@dataclass(frozen=True)
class Anatomy:
    """`script` is the redeem script, or else the coin's own script where that is known.

    `branches` has several names where the spend does not show which it takes.
    """

    witness: tuple[Part, ...]
    script: bytes | None
    identity: Identity | None
    branches: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def template(self) -> str | None:
        return self.identity.name if self.identity else None

    @property
    def branch(self) -> str | None:
        return self.branches[0] if len(self.branches) == 1 else None

    @property
    def redeems(self) -> bool:
        """Whether the last push is a redeem script."""
        return bool(self.witness) and self.witness[-1].type == _SCRIPT

    @property
    def lock(self) -> ScriptPublicKey | None:
        """The output script of a coin that this script guards."""
        if self.script is None:
            return None
        own = ScriptPublicKey(self.script)
        return own if own.kind and not self.redeems else ScriptPublicKey.pay_to_script(self.script)

    @property
    def arguments(self) -> list[bytes]:
        """The items below the redeem script."""
        return [p.item for p in self.witness if p.item is not None and p.type != _SCRIPT]

    def __repr__(self) -> str:
        names = ", ".join(part.name for part in self.witness[:MAX_STACK_ITEMS])
        return f"{self.template or 'unknown'} {' or '.join(self.branches)}".rstrip() + f"({names})"


def dissect_bytes(data: bytes, catalog: Catalog) -> Anatomy:
    """Bytes that only push, up to any malformed end, are a signature script. Others are code."""
    if (lock := ScriptPublicKey.from_prefixed(data)).kind:
        data = lock.script
    if all(each.item is not None for each in listing_of(data).instructions):
        return dissect(data, catalog)
    hashed = ScriptPublicKey(data).kind == "script-hash"
    notes = ("a hash hides its script; a spend of the coin shows it",) if hashed else ()
    return Anatomy((), data, catalog.identify(data), notes=notes)


def dissect_input(tx: Transaction, index: int, catalog: Catalog) -> Anatomy:
    spend = tx.inputs[index]
    lock = spend.coin.script if spend.coin else None
    return dissect(spend.signature_script, catalog, lock, tx, index)


def dissect(
    signature_script: bytes,
    catalog: Catalog,
    lock: ScriptPublicKey | None = None,
    tx: Transaction | None = None,
    index: int = 0,
) -> Anatomy:
    pushes, rest = _split(listing_of(signature_script))
    last = pushes[-1].item if pushes and not rest else None
    script, identity = (lock.script, catalog.identify_lock(lock)) if lock else (None, None)
    if last is not None and (lock.kind == "script-hash" if lock else not hash_type_of(last)):
        redeemed = catalog.identify(last)
        if lock or redeemed or _looks_like_code(last):
            script, identity = last, redeemed
            rest = [pushes.pop().typed("redeem_script", _SCRIPT, last)]
            if lock and lock != ScriptPublicKey.pay_to_script(last):
                rest = [rest[0]._replace(note="not the script that the coin is locked to")]
    named = _named(Anatomy(tuple(pushes), script, identity), tx, index)
    return replace(named, witness=(*named.witness, *rest))


def _split(listing: Listing) -> tuple[list[Part], list[Part]]:
    """The leading pushes, and one part for whatever follows them."""
    pushes: list[Part] = []
    for each in listing.instructions:
        if each.item is None:
            note = f"{each.opcode.name} is not a push"
            return pushes, [_remainder(listing, "code", each.offset, note)]
        pushes.append(_push(listing.script, each, each.item, len(pushes)))
    if fault := listing.fault:
        return pushes, [_remainder(listing, "malformed", fault.offset or 0, fault.message)]
    return pushes, []


def _remainder(listing: Listing, name: str, offset: int, note: str) -> Part:
    return Part(name, offset, b"", listing.script[offset:], note=note)


def _push(script: bytes, instruction: Instruction, item: bytes, position: int) -> Part:
    offset, end, opcode, _ = instruction
    start = offset if end - offset == 1 else end - len(item)
    note = "" if len(push(item)) == end - offset else f"{opcode.name} is not the shortest push"
    part = Part(f"item_{position}", start, script[offset:start], script[start:end], item, note=note)
    return part.typed("signature", "signature", item) if hash_type_of(item) else part


def _looks_like_code(item: bytes) -> bool:
    listing = listing_of(item)
    families = {each.opcode.family for each in listing.instructions}
    return not listing.fault and bool(families - {"push"}) and families.isdisjoint(_NEVER_IN_CODE)


def _named(found: Anatomy, tx: Transaction | None, index: int) -> Anatomy:
    identity = found.identity
    if len(found.witness) > MAX_STACK_ITEMS:
        return replace(found, notes=(f"a stack holds at most {MAX_STACK_ITEMS} items",))
    if identity is None:
        return found
    if identity.program:
        return _by_template(found, identity.program, tx, index)
    if identity.contract:
        return _by_contract(found, identity.contract)
    count = identity.signatures
    names = ["signature"] if count == 1 else [f"signature_{n + 1}" for n in range(count)]
    return _by_roles(found, Roles([(name, "signature") for name in names]))


def _from_top(parts: Sequence[Part], count: int) -> tuple[Sequence[Part], Sequence[Part], int]:
    """The parts below the top `count`, those among them, and how many are missing."""
    below = max(0, len(parts) - count)
    return parts[:below], parts[below:], max(0, count - len(parts))


def _by_roles(found: Anatomy, roles: Roles) -> Anatomy:
    spare, used, missing = _from_top(found.witness, len(roles.items))
    parts = (
        part.typed(name, type_name, part.item) if name else part
        for part, (name, type_name) in zip(used, roles.items[missing:], strict=True)
    )
    return replace(found, witness=(*spare, *parts), notes=roles.notes)


def _by_template(found: Anatomy, program: Program, tx: Transaction | None, index: int) -> Anatomy:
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
