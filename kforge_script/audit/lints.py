"""Faults that show in a path's terms, and that the search cannot prove or does not look for."""

from collections.abc import Iterator
from itertools import pairwise

from kforge_script.audit.guards import Guards, Payment, is_whole, output_scripts, successors
from kforge_script.audit.relaying import refusals
from kforge_script.audit.report import AuditFinding, finding
from kforge_script.audit.witness import missing_bytes
from kforge_script.paths.ending import Ending
from kforge_script.paths.terms import (
    COMPUTED,
    HASHES,
    LOCKS,
    MESSAGE_CHECKS,
    Term,
    exact,
    pieces,
    within,
)
from kforge_script.paths.wording import Wording
from kforge_script.script import CODES
from kforge_script.script.instructions import MAX_DIRECT_PUSH

_DIGESTS = HASHES | {"OpOutpointTxId", "OpChainblockSeqCommit"}
_KEEPS_SIGN = ("OpBin2Num", "OpNum2Bin", "OpMod", "OpDiv", "OpMul", "OpAdd", "OpSub", "OpNegate")


def lints(guards: Guards, words: Wording) -> Iterator[AuditFinding]:
    ending = guards.ending
    for payment in guards.payments if guards.admits_copiers and not ending.state.merged else ():
        if not is_whole(ending, guards.fixed, payment):
            output = words.output(payment.read.whole.args[0])
            yield AuditFinding(
                "anyone-can-spend",
                f"only a part of the script of {output} is fixed; with another version or other "
                "opcodes, a miner can make it one that anyone can spend",
                "compare the whole of OpTxOutputSpk, with its two version bytes",
                ending.offset(payment.read),
            )
    for read in _loose_companions(guards):
        yield AuditFinding(
            "anyone-can-spend",
            f"another input stands in for a signature, but only {words.phrase(read)} are fixed; "
            "a miner can put them in a script that anyone can spend",
            "compare the whole of OpTxInputSpk, with its two version bytes",
            ending.offset(read),
        )
    for part, offset in _loose_splices(guards):
        yield finding("unchecked-splice", offset, words.phrase(part))
    for operand, offset in _signed_comparisons(ending):
        yield finding("signed-bytes", offset, words.phrase(operand))
    for read in _unenforced_locks(ending):
        yield finding("unenforced-lock-time", ending.offset(read))
    for check in _unbound_messages(guards):
        yield finding("unbound-message", ending.offset(check), words.phrase(check.args[1]))
    for demand, fix, culprit in refusals(ending):
        message = f"nodes would not relay the spend: the path demands {demand}"
        yield AuditFinding("non-standard", message, fix, ending.offset(culprit))


def _loose_companions(guards: Guards) -> list[Term]:
    """The reads of other inputs' scripts, where they alone guard the money and none is whole."""
    if guards.signatures or guards.attested or guards.payments or guards.ending.state.merged:
        return []
    if guards.ending.named("OpCovInputCount", "OpCovInputIdx"):
        return []
    scripts = [Payment(index, read, None) for index, read in guards.companions.items()]
    if any(is_whole(guards.ending, guards.fixed, each, "Input") for each in scripts):
        return []
    return [each.read for each in scripts]


def _unenforced_locks(ending: Ending) -> list[Term]:
    """The node holds a lock time to the clock only while some input's sequence is not final."""
    reads = [each for each in ending.named("OpTxLockTime") if ending.facts.range(each) != (0, 0)]
    compared = set(within(ending.facts.claims)) if reads else set()
    enforced = ending.named(*LOCKS) or not compared.isdisjoint(ending.named("OpTxInputSeq"))
    return [] if enforced else [each for each in reads if each in compared]


def _unbound_messages(guards: Guards) -> Iterator[Term]:
    """Checks of a message that is all that guards the money, and that a stranger could reuse."""
    if guards.signatures or guards.outputs_signed or guards.is_delegated:
        return
    ending = guards.ending
    for check in (each for each in guards.attested if each.op in MESSAGE_CHECKS):
        message = check.args[1]
        from_witness = all(
            each.op == "item" or each.op in COMPUTED | HASHES or each.size[1] <= 2
            for each in within([message])
        )
        is_tested = any(one.items & message.items and one.op != "OpSize" for one, _ in ending.same)
        if not guards.payments or (from_witness and not is_tested):
            yield check


def _loose_splices(guards: Guards) -> Iterator[tuple[Term, int]]:
    """Each piece of an output's script whose width the spender sets, and where it is joined."""
    ending = guards.ending
    outputs = output_scripts(ending)
    scripts = [each.payee for each in outputs if each.payee]
    scripts += [script for each in outputs for script in successors(ending, each)]
    loose: set[Term] = set()
    for script in dict.fromkeys(scripts):
        parts = pieces(script)
        for at, part in enumerate(parts if len(parts) > 1 else ()):
            varies = (part.items or part not in guards.fixed) and exact(ending.sizes[part]) is None
            if varies and not _is_harmless(guards, part, parts[max(0, at - 2) : at]):
                loose.add(part)
    for joint in ending.named("OpCat"):
        # Two items that are measured together stand for one.
        measured = exact(ending.sizes[joint]) is not None and all(a in loose for a in joint.args)
        for part in joint.args:
            if part in loose and not measured:
                yield part, ending.offset(joint)
            loose.discard(part)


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
    return part in guards.fixed and not missing_bytes(header.value or b"")


def _signed_comparisons(ending: Ending) -> Iterator[tuple[Term, int]]:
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
