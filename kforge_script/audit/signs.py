"""Hash bytes that are read as a number, whose sign is then a matter of chance."""

from collections.abc import Iterator
from itertools import pairwise

from kforge_script.paths.ending import Ending
from kforge_script.paths.terms import HASHES, Term

_DIGESTS = HASHES | {"OpOutpointTxId", "OpChainblockSeqCommit"}
_KEEPS_SIGN = ("OpBin2Num", "OpNum2Bin", "OpMod", "OpDiv", "OpMul", "OpAdd", "OpSub", "OpNegate")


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
