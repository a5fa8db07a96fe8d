"""Which outputs must be paid at least an amount that the spender does not choose."""

from collections.abc import Iterator

from kforge_script.audit.ending import Index
from kforge_script.audit.guards import Guards
from kforge_script.audit.inference import conclusions
from kforge_script.audit.terms import Term

# A term and a direction. As a statement: the spender cannot push the term far in that direction.
Lean = tuple[Term, int]
# The terms that raise (UP) or lower (DOWN) a sum as they grow.
Sum = frozenset[Lean]

UP, DOWN = 1, -1
# Every output holds at least one sompi, so a limit that rests on 0 and 1 alone says nothing.
_TRIVIAL, _REAL = 1, 2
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


def pinned_outputs(guards: Guards) -> set[Index]:
    ending = guards.ending
    sums = _sums(guards)
    rules = [rule for each in _not_negative(guards, sums) for rule in _limits_from(each)]
    for each in ending.named("OpMin", "OpMax"):
        way = DOWN if each.op == "OpMin" else UP
        premises = [(part, sign * way) for arg in each.args for part, sign in sums[arg]]
        rules.append(((each, way), premises))
    limits = conclusions(dict(_given(guards)), rules)
    amounts = ending.named("OpTxOutputAmount")
    return {ending.index(each.args[0]) for each in amounts if limits.get((each, DOWN)) == _REAL}


def _given(guards: Guards) -> Iterator[tuple[Lean, int]]:
    ending = guards.ending
    paid = {each.output for each in guards.payments}
    for each in ending.terms:
        low, high = ending.facts.range(each)
        index = ending.index(each.args[0]) if each.op.endswith("Amount") else None
        vouched = each.op == "OpTxInputAmount" and (
            index in guards.companions or guards.counts_every_input
        )
        if each in guards.fixed or vouched:
            rank = _TRIVIAL if low >= -1 and high <= 1 else _REAL
            yield from (((each, UP), rank), ((each, DOWN), rank))
            continue
        if each.base is each and low > each.range[0]:
            yield (each, DOWN), _TRIVIAL if low <= 1 else _REAL
        elif each.op == "OpTxInputAmount":
            yield (each, DOWN), _TRIVIAL
        # What goes to another fixed script is not the spender's to take.
        if (each.base is each and high < each.range[1]) or (
            each.op == "OpTxOutputAmount" and index in paid
        ):
            yield (each, UP), _REAL


def _signed(parts: Sum, sign: int) -> Sum:
    return parts if sign == UP else frozenset((part, -each) for part, each in parts)


def _sums(guards: Guards) -> dict[Term, Sum]:
    sums: dict[Term, Sum] = {}
    for each in guards.ending.terms:
        parts: Sum = frozenset()
        if each.op in _SIGNS:
            flip = DOWN if each.op in ("OpMul", "OpDiv") and _has_negative(each) else UP
            for arg, sign in zip(each.args, _SIGNS[each.op], strict=False):
                parts |= _signed(sums[arg], sign * flip)
        sums[each] = parts if 0 < len(parts) <= _MAX_SUM_TERMS else frozenset({(each, UP)})
    return sums


def _has_negative(product: Term) -> bool:
    return any(arg.range[1] < 0 for arg in product.args)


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
