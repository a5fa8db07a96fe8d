"""Taking a signature script apart, and finding the script that it spends."""

from dataclasses import replace

from kforge_script.explain.anatomy import SCRIPT_TYPE, Anatomy, Part
from kforge_script.explain.catalog import Catalog
from kforge_script.explain.naming import named, named_by_use
from kforge_script.explain.values import hash_type_of
from kforge_script.script import Instruction, push
from kforge_script.script.listing import Listing
from kforge_script.tx import Input, Outpoint, ScriptPublicKey, Transaction

_NEVER_IN_CODE = ("invalid", "reserved", "illegal", "disabled")


def dissect_bytes(data: bytes, catalog: Catalog) -> Anatomy:
    """Bytes that only push, up to any malformed end, are a signature script. Others are code."""
    if (lock := ScriptPublicKey.from_prefixed(data)).kind:
        data = lock.script
    if all(each.item is not None for each, _ in Listing(data)):
        alone = Transaction((Input(Outpoint(bytes(32), 0), data),), ())
        return named_by_use(dissect_input(alone, 0, catalog), alone, 0)
    hashed = ScriptPublicKey(data).kind == "script-hash"
    notes = ("a hash hides its script; a spend of the coin shows it",) if hashed else ()
    return Anatomy((), data, catalog.identify(data), notes=notes)


def dissect_input(tx: Transaction, index: int, catalog: Catalog) -> Anatomy:
    spend = tx.inputs[index]
    lock = spend.coin.script if spend.coin else None
    pushes, rest = _split(Listing(spend.signature_script))
    last = pushes[-1].item if pushes and not rest else None
    script, identity = (lock.script, catalog.identify_lock(lock)) if lock else (None, None)
    if last is not None and (lock.kind == "script-hash" if lock else not hash_type_of(last)):
        redeemed = catalog.identify(last)
        if lock or redeemed or _looks_like_code(last):
            script, identity = last, redeemed
            rest = [pushes.pop().typed("redeem_script", SCRIPT_TYPE, last)]
            if lock and lock != ScriptPublicKey.pay_to_script(last):
                rest = [rest[0]._replace(note="not the script that the coin is locked to")]
    found = named(Anatomy(tuple(pushes), script, identity), tx, index)
    return replace(found, witness=(*found.witness, *rest))


def _split(listing: Listing) -> tuple[list[Part], list[Part]]:
    """The leading pushes, and one part for whatever follows them."""
    pushes: list[Part] = []
    for each, _ in listing:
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
    listing = Listing(item)
    families = {each.opcode.family for each, _ in listing}
    return not listing.fault and bool(families - {"push"}) and families.isdisjoint(_NEVER_IN_CODE)
