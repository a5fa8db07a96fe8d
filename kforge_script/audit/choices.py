"""Which of a path's terms the spender cannot choose, and which of those a stranger knows."""

from collections.abc import Iterator
from typing import NamedTuple

from kforge_script.audit.inference import conclusions
from kforge_script.engine.ops.oracle import GROTH16
from kforge_script.paths.ending import BINDING_SIZE, Ending, subject_of
from kforge_script.paths.terms import (
    COMPUTED,
    HASHES,
    OWN_INDEX,
    SIGNATURE_CHECKS,
    Term,
    exact,
    within,
)

# The first term is settled once all the others are.
Rule = tuple[Term, tuple[Term, ...]]

_SPENDERS_OWN = (
    *("OpTxInputScriptSigSubstr", "OpTxInputScriptSigLen"),
    *("OpTxInputSeq", "OpAuthOutputCount"),
)
_REVERSIBLE = ("OpCat", "OpNum2Bin", "OpBin2Num", "OpInvert", "OpNegate")


class Settled(NamedTuple):
    """`fixed` terms are not the spender's to choose, and anyone can work out the `public` ones.

    The `attested` ones are signed by a known key, or proved by a known circuit.
    """

    fixed: set[Term]
    public: set[Term]
    attested: list[Term]


def settle(ending: Ending) -> Settled:
    given = [each for each in ending.terms if _is_given(ending, each)]
    rules = list(_rules(ending))
    openings = [(arg, (each,)) for each in ending.named(*HASHES) for arg in each.args]
    shown = _shown_hashes(ending)
    public = conclusions(given, rules + [rule for rule in openings if rule[1][0] in shown])
    fixed = conclusions(given, rules + openings)
    if attested := list(_attested(ending, fixed)):
        fixed = conclusions([*fixed, *attested], rules + openings)
        attested = list(_attested(ending, fixed))
    return Settled(fixed, public, attested)


def _is_given(ending: Ending, of: Term) -> bool:
    if of.value is not None or of is OWN_INDEX or of.op == "OpChainblockSeqCommit":
        return True
    known = of.op not in SIGNATURE_CHECKS and exact(ending.facts.range(of)) is not None
    return known or ending.is_own_code(of)


def _shown_hashes(ending: Ending) -> set[Term]:
    """Hashes that hide nothing: of an input's script, or equal to one that the script works out."""
    locks = within(b for a, b in ending.same if ending.script_index(a, "Input"))
    worked_out = (a for a, b in ending.same if b.value is not None and b in ending.state.made)
    return {*locks, *worked_out}


def _rules(ending: Ending) -> Iterator[Rule]:
    yield from ((one, (other,)) for one, other in ending.same)
    for each in ending.terms:
        if each.op in COMPUTED or each.op in HASHES:
            yield each, each.args
            yield from _partial_rules(ending, each)
        elif subject_of(each) == "input":
            yield from _coin_rules(ending, each)


def _partial_rules(ending: Ending, result: Term) -> Iterator[Rule]:
    """What a result says of its operands, and what follows from only some of them."""
    op, args = result.op, result.args
    if op in _REVERSIBLE:
        yield from ((arg, (result,)) for arg in args)
    elif op in ("OpAdd", "OpSub", "OpXor"):
        yield from ((args[0], (result, args[1])), (args[1], (result, args[0])))
    elif op == "OpSubstr" and ending.sizes[result][0] >= BINDING_SIZE:
        # To pick a key from a fixed list is not to choose one.
        yield result, args[:1]
        if args[0].op in HASHES:
            yield args[0], (result,)


def _coin_rules(ending: Ending, read: Term) -> Iterator[Rule]:
    """This coin is what it is, and so is one that a fixed covenant id vouches for."""
    index, *bounds = read.args
    base, _ = ending.index(index)
    if base and base.op == "OpCovInputIdx":
        yield read, (base.args[0], *bounds)
    elif read.op not in _SPENDERS_OWN and ending.is_own(index):
        yield read, tuple(bounds)


def _attested(ending: Ending, fixed: set[Term]) -> Iterator[Term]:
    for each in ending.held:
        if "FromStack" in each.op and each.args[2] in fixed:
            yield from (each, each.args[1])
        elif each.op == "OpZkPrecompile":
            groth16 = each.args[-1].value == GROTH16
            if each.args[-2 if groth16 else -4] in fixed:  # the verifying key, or the image
                yield from (each, *(each.args[:-3] if groth16 else each.args[4:5]))
