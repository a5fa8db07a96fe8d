"""Bytes that are used as something that they are not known to be."""

from collections.abc import Iterator
from itertools import pairwise

from kforge_script.audit.ending import Ending
from kforge_script.audit.guards import Guards
from kforge_script.audit.terms import HASHES, Term, exact, pieces
from kforge_script.script import CODES, ScriptError, instructions
from kforge_script.script.instructions import MAX_DIRECT_PUSH

_DIGESTS = HASHES | {"OpOutpointTxId", "OpChainblockSeqCommit"}
_KEEPS_SIGN = ("OpBin2Num", "OpNum2Bin", "OpMod", "OpDiv", "OpMul", "OpAdd", "OpSub", "OpNegate")


def loose_splices(guards: Guards) -> Iterator[tuple[Term, int]]:
    """Each piece of an output's script whose width the spender sets, and where it is joined."""
    ending = guards.ending
    payees = [each.payee for each in guards.output_scripts if each.payee]
    scripts = payees + [script for each in payees for script in guards.scripts_in(each)]
    loose: dict[Term, None] = {}
    for script in dict.fromkeys(scripts):
        parts = pieces(script)
        for at, part in enumerate(parts if len(parts) > 1 else ()):
            varies = (part.items or part not in guards.fixed) and exact(ending.sizes[part]) is None
            if varies and not _is_harmless(guards, part, parts[max(0, at - 2) : at]):
                loose[part] = None
    for joint in ending.named("OpCat"):
        # Two items that are measured together stand for one.
        measured = exact(ending.sizes[joint]) is not None and all(a in loose for a in joint.args)
        for part in joint.args:
            if loose.pop(part, False) is None and not measured:
                yield part, ending.offset(joint)


def _is_harmless(guards: Guards, part: Term, before: list[Term]) -> bool:
    if not before:
        return part in guards.fixed
    header = before[-1]
    if header.base and header.base.op == "OpSize" and header.base.args[0] is part:
        opcode = (before[0].value or b"")[-1:]
        widths = {bytes([CODES[f"OpPushData{width}"]]): width for width in (1, 2, 4)}
        if opcode in widths:
            size = guards.ending.sizes[header]
            return size[1] == widths[opcode] and size[0] >= widths[opcode] - 1
        return guards.ending.sizes[part][1] <= MAX_DIRECT_PUSH
    # Code that a hash vouches for may have any length, but data must fill the push before it.
    return part in guards.fixed and not _ends_in_open_push(header.value or b"")


def _ends_in_open_push(code: bytes) -> bool:
    try:
        list(instructions(code))
    except ScriptError:
        return True
    return False


def signed_comparisons(ending: Ending) -> Iterator[tuple[Term, int]]:
    """Each number that takes its sign from a hash, and where it is compared."""
    if not ending.named(*_DIGESTS):
        return
    orderings = ending.named("OpLessThan", "OpWithin", "OpMin", "OpMax")
    comparisons = [each for each in orderings if each in ending.state.made]
    tested = {each.args[0] for each in ending.named("OpWithin") if _spans_positives(each)}
    for each in (each for each in comparisons if each.op in ("OpLessThan", "OpMax")):
        tested |= {
            a for a, b in pairwise((*each.args, each.args[0])) if b.range in ((0, 0), (-1, -1))
        }
    signed = _signed_by_hash(ending, tested)
    for each in ending.named("OpNumEqual", "OpEqual"):
        # A remainder keeps the sign, so it misses any other value than zero half of the time.
        if any(a.base and a.base.op == "OpMod" for a in each.args) and each.args[1].range != (0, 0):
            comparisons.append(each)
    for each in comparisons:
        if operand := next((arg for arg in each.args if arg in signed), None):
            yield operand, ending.offset(each)


def _spans_positives(check: Term) -> bool:
    """Whether an OpWithin turns negatives away, and asks for no value that needs the sign bit."""
    value, low, high = check.args
    return (
        low.range[0] >= 0
        and 2 * high.range[1] <= 256 ** min(value.size[1], 8)
        and value.op != "OpMod"
    )


def _signed_by_hash(ending: Ending, tested: set[Term]) -> set[Term]:
    signed: set[Term] = set()
    tested = {each.base or each for each in tested}
    for each in ending.terms:
        op, args = each.op, each.args
        if op in _DIGESTS:
            inherits = True
        elif op == "OpCat":
            inherits = args[1] in signed or (args[0] in signed and ending.sizes[args[1]][1] == 0)
        elif op == "OpAnd":
            masked = any(arg.value and arg.value[-1] < 0x80 for arg in args)
            inherits = not masked and not signed.isdisjoint(args)
        elif op in ("OpSubstr", "OpInvert", "OpMod", "OpDiv"):
            inherits = args[0] in signed or (op == "OpSubstr" and _cuts_hash(each))
        else:
            carries = op in (*_KEEPS_SIGN, "OpXor", "OpOr") and not _lifts_remainder(each)
            inherits = carries and not signed.isdisjoint(args)
        if inherits and each not in tested:
            signed.add(each)
    return signed | {one for one, other in ending.aliases.items() if other in signed}


def _cuts_hash(cut: Term) -> bool:
    """Whether a slice of a masked or joined hash ends before the byte that was made safe."""
    whole, _, end = cut.args
    return (
        whole.op in ("OpCat", "OpAnd")
        and whole.args[0].op in _DIGESTS
        and whole.args[1].value is not None
        and 0 < end.shift <= 32
        and (whole.op == "OpCat" or whole.args[1].value[end.shift - 1 : end.shift] >= b"\x80")
    )


def _lifts_remainder(total: Term) -> bool:
    """Whether this is `x mod n + n`, which is never negative."""
    base = total.base
    return bool(base and base.op == "OpMod" and 0 < base.args[1].range[1] <= total.shift + 1)
