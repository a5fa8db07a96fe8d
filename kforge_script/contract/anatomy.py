"""What each byte of a spend is: the script that decides it, its branch, and its witness."""

from typing import Any, NamedTuple

from kforge_script.contract.branches import branch_taken
from kforge_script.contract.catalog import Catalog
from kforge_script.contract.model import Contract, Field
from kforge_script.contract.values import SIGNATURE_TYPES, hash_type_of
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.script import Instruction, push
from kforge_script.script.assembly import Listing
from kforge_script.spans import one_line
from kforge_script.tx import HashType, Input, Outpoint, ScriptPublicKey, Transaction

SCRIPT_TYPE = "script"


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
        return f"Part({one_line(self.name)}, {self.size:,} bytes at {self.offset:,})"


class Anatomy(NamedTuple):
    """`script` is the redeem script, or else the UTXO's own script where that is known.

    `branches` has several names where the spend does not show which it takes.
    """

    witness: tuple[Part, ...]
    script: bytes | None
    contract: Contract | None
    branches: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def template(self) -> str | None:
        return self.contract.name if self.contract else None

    @property
    def branch(self) -> str | None:
        return self.branches[0] if len(self.branches) == 1 else None

    @property
    def redeems(self) -> bool:
        """Whether the last push is a redeem script."""
        return bool(self.witness) and self.witness[-1].type == SCRIPT_TYPE

    @property
    def has_unnamed_arguments(self) -> bool:
        return self.redeems and not self.contract and 1 < len(self.witness) <= MAX_STACK_ITEMS

    @property
    def lock(self) -> ScriptPublicKey | None:
        """The output script of a UTXO that this script guards."""
        if self.script is None:
            return None
        own = ScriptPublicKey(self.script)
        return own if own.kind and not self.redeems else ScriptPublicKey.pay_to_script(self.script)

    def __repr__(self) -> str:
        names = ", ".join(part.name for part in self.witness[:MAX_STACK_ITEMS])
        called = f"{self.template or 'unknown'} {' or '.join(self.branches)}".rstrip()
        return one_line(f"{called}({names})")


_NEVER_IN_CODE = ("invalid", "reserved", "illegal", "disabled")


def lone_spend(signature_script: bytes) -> Transaction:
    return Transaction((Input(Outpoint(bytes(32), 0), signature_script),), ())


def dissect_bytes(data: bytes, catalog: Catalog) -> Anatomy:
    """Bytes that only push, up to any malformed end, are a signature script. Others are code."""
    if (lock := ScriptPublicKey.from_prefixed(data)).kind:
        data = lock.script
    if all(each.item is not None for each, _ in Listing(data)):
        return dissect_input(lone_spend(data), 0, catalog)
    hashed = ScriptPublicKey(data).kind == "script-hash"
    notes = ("a hash hides its script; a spend of the UTXO shows it",) if hashed else ()
    return Anatomy((), data, catalog.identify(data), notes=notes)


def dissect_input(tx: Transaction, index: int, catalog: Catalog) -> Anatomy:
    spend = tx.input(index)
    lock = spend.coin.script if spend.coin else None
    pushes, rest = _split(spend.signature_script)
    last = pushes[-1].item if pushes and not rest else None
    script = lock.script if lock else None
    contract = catalog.identify(lock.script, lock) if lock and not lock.version else None
    if last is not None and (lock.kind == "script-hash" if lock else not hash_type_of(last)):
        redeemed = catalog.identify(last, lock)
        if lock or redeemed or _looks_like_code(last):
            script, contract = last, redeemed
            rest = [pushes.pop().typed("redeem_script", SCRIPT_TYPE, last)]
            if lock and lock != ScriptPublicKey.pay_to_script(last):
                rest = [rest[0]._replace(note="not the script that the UTXO is locked to")]
    found = _named(Anatomy(tuple(pushes), script, contract), tx, index)
    return found._replace(witness=(*found.witness, *rest))


def _named(found: Anatomy, tx: Transaction, index: int) -> Anatomy:
    if len(found.witness) > MAX_STACK_ITEMS:
        return found._replace(notes=(f"a stack holds at most {MAX_STACK_ITEMS} items",))
    if found.contract is None:
        return found
    items = [part.item or b"" for part in found.witness]
    match, notes = branch_taken(found.contract, items, tx, index), []
    if found.contract.unmapped and any(each.place.line for each in found.contract.branches):
        notes.append("no source map could be recovered, so no line of the source is shown")
    if len(match.names) > 1:
        notes.append("the spend does not show which of these branches it takes")
    if not match.branches:
        selectors = (
            f"{branch.name} has {each.name} 0x{each.constant.hex()}"
            for branch in found.contract.branches
            for each in branch.witness
            if each.constant is not None
        )
        notes.append(f"the witness selects no branch: {', '.join(selectors) or 'there is none'}")
    elif match.names and not match.exact:
        nearest = " or ".join(map(str, match.branches))
        notes.append(f"the witness fits no branch; the nearest is {nearest}")
    parts = tuple(map(_as_field, found.witness, match.fields))
    return found._replace(witness=parts, branches=match.names, notes=tuple(notes))


def _as_field(part: Part, field: Field | None) -> Part:
    if field is None or part.item is None:
        return part
    return part.typed(field.name, field.type.name, field.read(part.item))


def _split(script: bytes) -> tuple[list[Part], list[Part]]:
    """The leading pushes, and one part for whatever follows them."""
    listing, pushes = Listing(script), list[Part]()
    for each, _ in listing:
        if each.item is None:
            note = f"{each.opcode.name} is not a push"
            return pushes, [Part("code", each.offset, b"", script[each.offset :], note=note)]
        pushes.append(_push(script, each, each.item, len(pushes)))
    if fault := listing.fault:
        start = fault.offset or 0
        return pushes, [Part("malformed", start, b"", script[start:], note=fault.message)]
    return pushes, []


def _push(script: bytes, instruction: Instruction, item: bytes, position: int) -> Part:
    offset, end, opcode, _ = instruction
    start = offset if end - offset == 1 else end - len(item)
    note = "" if len(push(item)) == end - offset else f"{opcode.name} is not the shortest push"
    part = Part(f"item_{position}", start, script[offset:start], script[start:end], item, note=note)
    return part.typed("signature", "signature", item) if hash_type_of(item) else part


def _looks_like_code(item: bytes) -> bool:
    listing = Listing(item)
    families = {each.opcode.family for each, _ in listing}
    return not listing.fault and bool(families - {"push"}) and families.isdisjoint(_NEVER_IN_CODE)
