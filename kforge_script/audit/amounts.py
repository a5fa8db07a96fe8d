"""Which outputs must be paid at least an amount that the spender does not choose."""

import operator
from collections.abc import Callable, Iterator

from kforge_script.audit.guards import Guards
from kforge_script.audit.inference import conclusions
from kforge_script.audit.payments import stays_in_covenant
from kforge_script.paths.ending import Index
from kforge_script.paths.terms import LARGEST, Term
from kforge_script.tx import SOMPI_PER_KAS

# A term and a direction. As a statement: the spender cannot push the term far in that direction.
Lean = tuple[Term, int]
# The terms that raise (UP) or lower (DOWN) a sum as they grow.
Sum = frozenset[Lean]

UP, DOWN = 1, -1
_FAR = LARGEST // 4  # about all the money that there is, and so no limit
_MAX_SUM_TERMS = 64
_SIGNS = {
    "OpAdd": (UP, UP),
    "OpMul": (UP, UP),
    "OpSub": (UP, DOWN),
    "OpDiv": (UP, DOWN),
    "OpNegate": (DOWN,),
    "OpBin2Num": (UP,),
    "OpNum2Bin": (UP,),
}
# A floor must hold something back from a coin that has this much beyond its set payments.
_LARGE_COIN = 1_000 * SOMPI_PER_KAS
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "OpAdd": operator.add,
    "OpSub": operator.sub,
    "OpMul": operator.mul,
    "OpDiv": lambda dividend, divisor: dividend // (divisor or 1),
    "OpNegate": operator.neg,
    "OpMin": min,
    "OpMax": max,
}


def pinned_outputs(guards: Guards) -> set[Index]:
    """Every output has a floor of one sompi, so a floor counts only if it rests on a real one."""
    ending, sums = guards.ending, _sums(guards)
    rules = [rule for each in _not_negative(guards, sums) for rule in _limits_from(each)]
    for each in ending.named("OpMin", "OpMax"):
        way = DOWN if each.op == "OpMin" else UP
        chosen = [arg for arg in each.args if arg not in guards.fixed]
        rules.append(((each, way), [lean for arg in chosen for lean in _signed(sums[arg], way)]))
    limits = conclusions(_plain_limits(guards), rules)
    rests_on = [
        (floored, [part])
        for (floored, way), premises in rules
        if way == DOWN and limits.issuperset(premises)
        for part, sign in premises
        if sign == DOWN
    ]
    hollow = {each for each, value in _for_a_large_coin(guards).items() if value <= 1}
    floors = (e for e in ending.terms if e not in hollow and _has_real_floor(guards, e))
    real = conclusions(floors, rests_on)
    return {ending.index(each.args[0]) for each in ending.named("OpTxOutputAmount") if each in real}


def _for_a_large_coin(guards: Guards) -> dict[Term, int]:
    """The value of each term that depends on nothing but constants and this coin's amount."""
    ending, span = guards.ending, guards.facts.range
    coin = _LARGE_COIN + sum(span(each)[0] for each in ending.named("OpTxOutputAmount"))
    values: dict[Term, int] = {}
    for each in ending.terms:
        low, high = span(each)
        if low == high or ending.reads_own(each, "OpTxInputAmount"):
            values[each] = min(high, low + coin)
        elif each.op in _ARITHMETIC and all(arg in values for arg in each.args):
            value = _ARITHMETIC[each.op](*(values[arg] for arg in each.args))
            if low <= value <= high:
                values[each] = value
    return values


def _has_real_floor(guards: Guards, of: Term) -> bool:
    low, high = guards.facts.range(of)
    vouched = of.op == "OpTxInputAmount" and (
        guards.counts_every_input or guards.ending.index(of.args[0]) in guards.companions
    )
    return high > 1 if vouched or of in guards.fixed else low > 1 and of.base is of


def _plain_limits(guards: Guards) -> Iterator[Lean]:
    ending = guards.ending
    kept = {each.output for each in guards.payments if stays_in_covenant(ending, each)}
    for each in ending.terms:
        low, high = guards.facts.range(each)
        fixed = each in guards.fixed
        if fixed or low > max(each.range[0], -_FAR) or each.op == "OpTxInputAmount":
            yield each, DOWN
        # "No more than the coin holds" limits nothing.
        is_coin = each.base is not None and each.base.op == "OpTxInputAmount"
        if (fixed and not is_coin) or high < min(each.range[1], _FAR):
            yield each, UP
    for each in ending.named("OpTxOutputAmount"):
        if ending.index(each.args[0]) in kept:  # what stays is not the spender's to take
            yield each, UP
    # Nodes hold the lock time to the clock only while some input's sequence is not final.
    if ending.named("OpCheckLockTimeVerify", "OpCheckSequenceVerify", "OpTxInputSeq"):
        yield from ((each, UP) for each in ending.named("OpTxLockTime"))


def _signed(parts: Sum, sign: int) -> Sum:
    return parts if sign == UP else frozenset((part, -each) for part, each in parts)


def _sums(guards: Guards) -> dict[Term, Sum]:
    sums: dict[Term, Sum] = {}
    for each in guards.ending.terms:
        parts: Sum = frozenset()
        if each.op in _SIGNS and not guards.fixed.issuperset(each.args):
            for arg, sign in _operands(guards, each):
                parts |= _signed(sums[arg], sign)
        sums[each] = parts if 0 < len(parts) <= _MAX_SUM_TERMS else frozenset({(each, UP)})
    return sums


def _operands(guards: Guards, result: Term) -> list[Lean]:
    """A fixed factor is left out where the other may be zero, as it then holds nothing up."""
    leans = list(zip(result.args, _SIGNS[result.op], strict=False))
    if result.op not in ("OpMul", "OpDiv"):
        return leans
    flip = DOWN if any(arg.range[1] < 0 for arg in result.args) else UP
    chosen = [(arg, sign) for arg, sign in leans if arg not in guards.fixed]
    if all(sign == DOWN or _is_quantity(guards, result, arg) for arg, sign in chosen):
        chosen = leans
    return [(arg, sign * flip) for arg, sign in chosen]


def _is_quantity(guards: Guards, product: Term, factor: Term) -> bool:
    """Whether this is a count of one or more, which a price is multiplied by."""
    priced = product.op == "OpMul" and any(arg.value is not None for arg in product.args)
    return priced and bool(factor.items) and guards.facts.range(factor)[0] > 0


def _not_negative(guards: Guards, sums: dict[Term, Sum]) -> Iterator[Sum]:
    def excess(greater: Term, lesser: Term) -> Sum:
        return sums[greater] | _signed(sums[lesser], DOWN)

    ending = guards.ending
    yield from (excess(one, other) for one, other in ending.same)
    for claim, holds in ending.facts.claims.items():
        if claim.op == "OpLessThan":
            yield excess(*(claim.args[::-1] if holds else claim.args))
        elif claim.op in _SIGNS and not holds:
            yield from (sums[claim], _signed(sums[claim], DOWN))
    for each in ending.named("OpMin"):
        yield from (excess(arg, each) for arg in each.args)
    for each in ending.named("OpMax", "OpAbs"):
        yield from (excess(each, arg) for arg in each.args)
    for each in ending.named("OpAbs"):
        yield sums[each] | sums[each.args[0]]
    for each in ending.named("OpMod"):
        yield excess(each.args[1], each)


def _limits_from(parts: Sum) -> Iterator[tuple[Lean, list[Lean]]]:
    """In a sum that stays above zero, a term can fall only as far as the others can rise."""
    for part, sign in parts:
        if part.value is None:
            yield (part, -sign), [each for each in parts if each != (part, sign)]
