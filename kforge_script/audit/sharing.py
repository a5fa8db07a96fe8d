"""Which of a path's payments a second coin could count as its own too."""

from collections.abc import Hashable, Iterable
from operator import le
from typing import NamedTuple

from kforge_script.audit.guards import Guards
from kforge_script.audit.payments import Payment, stays_in_covenant
from kforge_script.paths.ending import Ending, Index
from kforge_script.paths.terms import (
    INPUT_COUNT,
    LARGEST,
    OUTPUT_COUNT,
    OWN_INDEX,
    Range,
    Term,
    exact,
    overlap,
    within,
)

_KEY_SIZE = 32


class _Claim(NamedTuple):
    """How a payment finds its output. Two coins that keep to one of the `schemes` never meet."""

    output: Index
    stride: int
    reach: Range
    schemes: frozenset[Hashable]

    def meets(self, other: "_Claim") -> bool:
        (base, shift), (other_base, other_shift) = self.output, other.output
        interleaved = base is other_base and self.stride and (shift - other_shift) % self.stride
        apart = interleaved or self.schemes & other.schemes
        return not apart and le(*overlap(self.reach, other.reach))


class SharedOutputs:
    """The payments of the paths so far, by payee.

    Each path may be safe alone, and yet two that find their outputs differently meet at one.
    A payee in the script's `state` differs from coin to coin, so it may be any of the others.
    """

    def __init__(self, state: Iterable[bytes]) -> None:
        self._state = [each for each in state if len(each) >= _KEY_SIZE]
        self._by_payee: dict[Term | None, set[_Claim]] = {}
        self._outward: set[_Claim] = set()
        self._to_state: set[_Claim] = set()

    def add(self, guards: Guards) -> list[Payment]:
        """Take in a path, and give those of its payments that another coin could count too."""
        if guards.outputs_signed or _is_alone(guards) or _is_tagged(guards):
            return []
        shared = _open_to_twins(guards)
        return shared + [e for e in guards.payments if e not in shared and self._clashes(guards, e)]

    def _clashes(self, guards: Guards, payment: Payment) -> bool:
        claim, payee = _claim(guards, payment), guards.facts.resolved(payment.read)
        alike = self._by_payee.setdefault(payee if payee.value else payment.payee, set())
        alike.add(claim)
        rivals = set[_Claim]()
        if not stays_in_covenant(guards.ending, payment):
            self._outward.add(claim)
            rivals = self._to_state
            if any(each in (payee.value or b"") for each in self._state):
                self._to_state.add(claim)
                rivals = self._outward
        return any(claim.meets(other) for other in (*alike, *rivals) if other != claim)


def _claim(guards: Guards, payment: Payment) -> _Claim:
    ending, (base, shift) = guards.ending, payment.output
    own_base, own_shift = ending.index(OWN_INDEX)
    low, high = guards.facts.range(base) if base else (0, 0)
    reach, stride = (max(0, low + shift), min(LARGEST, high + shift)), _stride(ending, base)
    schemes: dict[Hashable, object] = {
        ("distance", shift - own_shift): base is own_base,
        ("stride", base, shift): stride,
        ("place", exact(guards.facts.range(OWN_INDEX))): _has_one_place(ending),
        "bound": _authorizes_every_output(ending) or _is_bound(guards, payment),
    }
    return _Claim(payment.output, stride, reach, frozenset(filter(schemes.get, schemes)))


def _open_to_twins(guards: Guards) -> list[Payment]:
    """The payments that a second coin on this same path could count."""
    if _has_one_place(guards.ending) or _authorizes_every_output(guards.ending):
        return []
    return [each for each in guards.payments if not _is_exclusive(guards, each)]


def _has_one_place(ending: Ending) -> bool:
    """Whether this input must have a given index, or be the last."""
    is_last = any(a.base is OWN_INDEX and b.base is INPUT_COUNT for a, b in ending.same)
    return is_last or exact(ending.facts.range(OWN_INDEX)) is not None


def _authorizes_every_output(ending: Ending) -> bool:
    return any(
        ending.facts.range(count)[0] >= ending.facts.range(OUTPUT_COUNT)[1]
        or (count, OUTPUT_COUNT) in ending.same
        for count in ending.named("OpAuthOutputCount")
        if ending.is_own(count.args[0])
    )


def _is_alone(guards: Guards) -> bool:
    """Whether no second coin of this script can go unnoticed in the transaction."""
    ending = guards.ending
    others = set(guards.companions)
    for claim, holds in guards.facts.claims.items():
        if claim.op == "OpEqual":
            for one, other in (claim.args, claim.args[::-1]):
                differs = not holds and ending.reads_own(other, "OpTxInputSpk")
                if one.op == "OpTxInputSpk" and (differs or ending.sizes[one] == (36, 36)):
                    others.add(ending.index(one.args[0]))
    known = sum(base is None for base, _ in others) or len(others) > 0
    if guards.facts.range(INPUT_COUNT)[1] <= 1 + known or guards.counts_every_input:
        return True
    return any(guards.facts.resolved(each).value for each in _led_covenants(guards))


def _led_covenants(guards: Guards) -> list[Term]:
    """This coin's covenant id, if it is the only input with that id or holds one place in it."""
    ending = guards.ending
    led = [each for each in ending.named("OpCovInputCount") if ending.facts.range(each)[1] <= 1]
    led += [
        one
        for one, other in ending.same
        if one.op == "OpCovInputIdx" and one.args[1].value is not None and ending.is_own(other)
    ]
    return [each.args[0] for each in led if ending.is_own_covenant(each.args[0])]


def _is_tagged(guards: Guards) -> bool:
    """Whether a part of the transaction that all inputs see must name this coin's outpoint."""
    ending, named = guards.ending, set[str]()
    if not ending.named("OpOutpointTxId"):
        return False
    for one, other in ending.same:
        if one.op in ("OpTxPayloadSubstr", "OpTxOutputSpk") and not one.items:
            named |= _outpoint_parts(ending, other)
    return len(named) == 2


def _outpoint_parts(ending: Ending, of: Term) -> set[str]:
    parts = (each for each in within([of]) if each.op.startswith("OpOutpoint"))
    return {each.op for each in parts if ending.is_own(each.args[0])}


def _is_exclusive(guards: Guards, payment: Payment) -> bool:
    ending = guards.ending
    base, shift = payment.output
    if stride := _stride(ending, base):
        # One coin's second output may be the next coin's first, if they go to the same place.
        return not any(
            other.output[0] is base
            and other.output[1] != shift
            and (other.output[1] - shift) % stride == 0
            and other.payee is payment.payee
            for other in guards.payments
        )
    return _is_bound(guards, payment)


def _is_bound(guards: Guards, payment: Payment) -> bool:
    """Whether the output is tied to this input, or to a covenant that this input leads."""
    ending, base = guards.ending, payment.output[0]
    if base and ending.reads_own(base, "OpAuthOutputIdx"):
        return True
    leads = bool(_led_covenants(guards))
    if base and base.op == "OpCovOutputIdx" and leads and ending.is_own_covenant(base.args[0]):
        return True
    return any(_binds(guards, payment.output, one, other, leads) for one, other in ending.same)


def _binds(guards: Guards, output: Index, one: Term, other: Term, leads: bool) -> bool:
    """Whether this equality ties the output to this input."""
    ending = guards.ending
    if one.op == "OpOutputAuthorizingInput" and ending.index(one.args[0]) == output:
        return ending.is_own(other)
    if one.op == "OpOutputCovenantId" and ending.index(one.args[0]) == output:
        return leads and ending.is_own_covenant(other)
    tied = ending.reads_own(other, "OpAuthOutputIdx") or other.base is OWN_INDEX
    return tied and ending.index(one) == output


def _stride(ending: Ending, base: Term | None) -> int:
    """How far the index moves for each step of this input's own. Zero if that is not known."""
    if base is OWN_INDEX:
        return 1
    if base is None or base.op not in ("OpMul", "OpAdd", "OpSub"):
        return 0
    for one, other in (base.args, base.args[::-1]):
        if ending.index(one)[0] is OWN_INDEX:
            if base.op == "OpMul":
                return abs(exact(ending.facts.range(other)) or 0)
            if other.base is OWN_INDEX:
                return 2 * (base.op == "OpAdd")
            # A count of the whole transaction is the same for every input.
            return int(other.base is None or other.base.op in ("OpTxInputCount", "OpTxOutputCount"))
    return 0
