"""Where a path sends the money: the outputs whose scripts it demands."""

from typing import NamedTuple

from kforge_script.paths.ending import Ending, Index
from kforge_script.paths.terms import LARGEST, SLICES, Term, exact, pieces
from kforge_script.tx.parts import STANDARD_FORMS

_KEY_LOCKS = [[head, None, tail] for head, _, tail in STANDARD_FORMS.values()]


class Payment(NamedTuple):
    """An output whose script, seen through `read`, must be `payee` if that is known."""

    output: Index
    read: Term
    payee: Term | None


def output_scripts(ending: Ending) -> list[Payment]:
    """Every output script that must equal something, whoever chooses that."""
    found = ((ending.script_index(a, "Output"), a, b) for a, b in ending.same)
    return [Payment(index, read, payee) for index, read, payee in found if index]


def successors(ending: Ending, payment: Payment) -> list[Term]:
    """The redeem scripts whose hashes are part of an output's script."""
    parts = pieces(payment.payee) if payment.payee else []
    hashes = (ending.aliases.get(each, each) for each in parts)
    return [each.args[0] for each in hashes if each.op == "OpBlake2b"]


def fixed_payments(ending: Ending, fixed: set[Term]) -> list[Payment]:
    """The outputs that go to a fixed script, or to a successor with fixed code."""
    found: dict[Index, Payment] = {}
    for each in output_scripts(ending):
        scripts = successors(ending, each)
        if each.read in fixed or any(_has_fixed_code(ending, fixed, one) for one in scripts):
            found.setdefault(each.output, each)
    for read in ending.named("OpTxOutputSpk", "OpTxOutputSpkSubstr", "OpSubstr"):
        if read in fixed and (index := ending.script_index(read, "Output")):
            found.setdefault(index, Payment(index, read, None))
    return list(found.values())


def _has_fixed_code(ending: Ending, fixed: set[Term], script: Term) -> bool:
    parts = pieces(script)
    if fixed.isdisjoint(parts) or [each.value for each in parts] in _KEY_LOCKS:
        return False
    # Witness bytes at the very start are opcodes, and can push the rest of the code as data.
    first = parts[0]
    if first.op != "item" or first in fixed or (exact(ending.sizes[first]) or 0) < 2:
        return True
    return any(each.args[0] is first and each in fixed for each in ending.named("OpSubstr"))


def stays_in_covenant(ending: Ending, payment: Payment) -> bool:
    same_script = payment.payee is not None and ending.reads_own(payment.payee, "OpTxInputSpk")
    return same_script or bool(successors(ending, payment))


def is_whole(ending: Ending, fixed: set[Term], payment: Payment) -> bool:
    """Whether every byte of the script is checked. With one left open, anyone might spend it."""
    if payment.read.op not in SLICES:
        parts = pieces(payment.payee) if payment.payee and payment.read not in fixed else []
        return all(p in fixed or ending.aliases.get(p, p).op == "OpBlake2b" for p in parts)
    checked, size = [], LARGEST
    for each in ending.named("OpTxOutputSpk", "OpTxOutputSpkLen", "OpSize", *SLICES):
        whole = each.args[0] if each.op in ("OpSubstr", "OpSize") else each
        if (
            not whole.op.startswith("OpTxOutputSpk")
            or ending.index(whole.args[0]) != payment.output
        ):
            continue
        if each.op in SLICES and (each in fixed or each is payment.read):
            start, end = map(ending.index, each.args[1:])
            if start[0] or end[0]:  # counted from the end, so only the start can be told
                size = 1
            checked.append((LARGEST if start[0] else start[1], LARGEST if end[0] else end[1]))
        elif each.is_number and each in fixed:
            size = min(size, exact(ending.facts.range(each)) or 1)
    reached = 0
    for low, high in sorted(checked):
        if low <= reached:
            reached = max(reached, high)
    return reached >= size
