"""What a path has learned on its way. Only a certain contradiction ends it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kforge_script.paths.terms import (
    ECDSA_CHECKS,
    INPUT_COUNT,
    LARGEST,
    MESSAGE_CHECKS,
    MULTISIGS,
    OWN_INDEX,
    SIGNATURE_CHECKS,
    Range,
    Term,
    exact,
    number,
    overlap,
    term,
)
from kforge_script.script import encode_number, is_true
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.tx.curve import SIGNATURE_SIZE, is_ecdsa_key, is_schnorr_key

_CONTRADICTION = "what is required here cannot hold on the way to it"


class ImpossibleError(Exception):
    """No spend gets past this point. The message says why."""


def signed_parts(check: Term) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """The signatures and the keys of a signature check."""
    if check.op not in MULTISIGS:
        return check.args[:1], check.args[-1:]
    count = check.args[0].shift
    return check.args[1 : count + 1], check.args[count + 1 :]


def signed_sizes(check: Term) -> tuple[int, int]:
    """That of a signature, which ends in a hash type unless it is of a message, and of a key."""
    return SIGNATURE_SIZE + (check.op not in MESSAGE_CHECKS), 32 + (check.op in ECDSA_CHECKS)


class Evaluation(NamedTuple):
    """A term was computed without error, and was found true or false unless `holds` is None."""

    term: Term
    holds: bool | None = None


@dataclass(frozen=True, eq=False)
class Merge:
    """Two paths became one, which took the first trail if `choice` holds, or else the second."""

    choice: Term
    first: "Trail"
    second: "Trail"


Trail = list[Evaluation | Merge]


@dataclass(slots=True)
class Facts:
    """`claims` are the conditions met, in order. The rest is what follows from them.

    `ranges` and `gaps` bound the numbers that are bases. An item too long to be a number counts
    as zero if it is false. `values` holds the constants that terms are equal to.
    A merge keeps only the facts that both paths share, but the `trail` forgets nothing.
    """

    claims: dict[Term, bool] = field(default_factory=dict)
    ranges: dict[Term, Range] = field(default_factory=dict)
    gaps: set[tuple[Term, int]] = field(default_factory=set)
    values: dict[Term, Term] = field(default_factory=dict)
    trail: Trail = field(default_factory=list)

    def copy(self) -> "Facts":
        claims, ranges, gaps = self.claims.copy(), self.ranges.copy(), self.gaps.copy()
        return Facts(claims, ranges, gaps, self.values.copy(), self.trail.copy())

    def claim(self, condition: Term, holds: bool = True) -> None:
        self.claims[condition] = holds
        self.trail.append(Evaluation(condition, holds))

    def range(self, of: Term) -> Range:
        base = of.base
        if base is None:
            return of.range
        low, high = self.ranges.get(base, base.range)
        return low + of.shift, high + of.shift

    def size(self, of: Term) -> Range:
        return of.size if of.size[0] == of.size[1] else self.range(term("OpSize", of))

    def resolved(self, of: Term) -> Term:
        """The constant that this must be, or else the term itself."""
        if of.is_number and (value := exact(self.range(of))) is not None:
            return number(value)
        return self.values.get(of, of)

    def truth(self, of: Term) -> bool | None:
        if of.value is not None:
            return is_true(of.value)
        low, high = self.range(of)
        if low > 0 or high < 0 or (of.base, -of.shift) in self.gaps:
            return True
        return False if low == high else None

    def narrow(self, of: Term, low: int, high: int, reason: str = _CONTRADICTION) -> None:
        before = self.range(of)
        low, high = overlap(before, (low, high))
        base, shift = of.base, of.shift
        while (base, low - shift) in self.gaps:
            low += 1
        while (base, high - shift) in self.gaps:
            high -= 1
        if low > high:
            raise ImpossibleError(reason)
        if base is None or (low, high) == before:
            return
        self.ranges[base] = (low - shift, high - shift)
        if base is INPUT_COUNT:
            self.narrow(OWN_INDEX, 0, high - shift - 1)
        elif base is OWN_INDEX:
            self.narrow(INPUT_COUNT, low - shift + 1, LARGEST)
        elif base.op == "OpDiv" and base.args[0].op == "OpSize" and base.args[1].range[0] > 0:
            # The length of an array, whose size may be known to be a whole number of elements.
            size, (width, widest) = base.args[0], base.args[1].range
            spare = 0 if self.range(term("OpMod", *base.args)) == (0, 0) else widest - 1
            self.narrow(size, (low - shift) * width, (high - shift) * widest + spare)

    def limit_size(self, of: Term, low: int, high: int, reason: str = _CONTRADICTION) -> None:
        if not low <= of.size[0] <= of.size[1] <= high:
            self.narrow(term("OpSize", of), low, high, reason)

    def assume(self, condition: Term, holds: bool) -> None:
        while condition.op in ("OpNot", "Op0NotEqual"):
            self.narrow(condition, holds, holds)
            condition, holds = condition.args[0], holds == (condition.op == "Op0NotEqual")
        known = self.truth(condition)
        if known is not None:
            if known != holds:
                raise ImpossibleError(_CONTRADICTION)
            return
        self.claim(condition, holds)
        self._set_truth(condition, holds)
        op, args = condition.op, condition.args
        if op == "OpLessThan":
            self._order(*(args if holds else args[::-1]), margin=holds)
        elif op == "OpNumEqual":
            self._same_number(args[0], args[1], holds)
        elif op == "OpEqual":
            self._same_bytes(args[0], args[1], holds)
        elif op == "OpWithin" and holds:
            self.assume(term("OpLessThan", args[0], args[1]), False)
            self.assume(term("OpLessThan", args[0], args[2]), True)
        elif op in SIGNATURE_CHECKS and holds:
            self._signed(condition)

    def _set_truth(self, of: Term, holds: bool) -> None:
        if not holds:
            self.narrow(of, 0, 0)
            return
        self._exclude(of, 0)
        if not of.is_number:
            self.limit_size(of, 1, LARGEST)

    def _exclude(self, of: Term, value: int) -> None:
        if of.base:
            self.gaps.add((of.base, value - of.shift))
            self.narrow(of, *self.range(of))
        elif of.shift == value:
            raise ImpossibleError(_CONTRADICTION)

    def _order(self, lesser: Term, greater: Term, *, margin: int) -> None:
        if lesser.base is greater.base and lesser.shift + margin > greater.shift:
            raise ImpossibleError(_CONTRADICTION)
        if lesser.base and greater.base:
            self.narrow(term("OpLessThan", greater, lesser), 0, 0)
        self.narrow(lesser, -LARGEST, self.range(greater)[1] - margin)
        self.narrow(greater, self.range(lesser)[0] + margin, LARGEST)

    def _same_number(self, first: Term, second: Term, holds: bool) -> None:
        if holds:
            self._order(first, second, margin=0)
            self._order(second, first, margin=0)
        elif first.base is second.base and first.shift == second.shift:
            raise ImpossibleError(_CONTRADICTION)
        elif (value := exact(self.range(second))) is not None:
            self._exclude(first, value)

    def _same_bytes(self, first: Term, second: Term, holds: bool) -> None:
        """A constant comes second."""
        value = second.value
        if first.is_number and value is not None:
            if len(value) <= MAX_NUMBER_SIZE and value == encode_number(second.shift):
                self._same_number(first, second, holds)
            elif holds:
                raise ImpossibleError("a number is compared with bytes that no number has")
        elif first.is_number and second.is_number:
            self._same_number(first, second, holds)
        elif holds:
            reason = "two items of different sizes must be equal"
            self.limit_size(first, *self.size(second), reason)
            self.limit_size(second, *self.size(first), reason)
            if value is not None:
                self._set_value(first, second)
        elif value is not None and self.values.get(first) is second:
            raise ImpossibleError(_CONTRADICTION)

    def _set_value(self, of: Term, value: Term) -> None:
        if self.values.setdefault(of, value) is not value:
            raise ImpossibleError(_CONTRADICTION)
        if value.size[0] <= MAX_NUMBER_SIZE:
            self.narrow(of, *value.range)
        else:
            self._set_truth(of, bool(self.truth(value)))

    def _signed(self, check: Term) -> None:
        signatures, keys = signed_parts(check)
        size, key_size = signed_sizes(check)
        for signature in signatures:
            self.limit_size(signature, size, size, f"a signature must have {size} bytes")
        is_key = is_ecdsa_key if check.op in ECDSA_CHECKS else is_schnorr_key
        usable = [key for key in keys if key.value is None or is_key(key.value)]
        if len(usable) < len(signatures):
            raise ImpossibleError(f"a key is not {key_size} bytes that name a point on the curve")
        for key in keys if len(keys) == len(signatures) else ():
            self.limit_size(key, key_size, key_size, f"a key must have {key_size} bytes")


def sig_ops_of(facts: Facts, check: Term) -> Range:
    signatures, keys = signed_parts(check)
    if facts.truth(check) or check.op in MESSAGE_CHECKS:
        return len(signatures), len(keys)
    # An empty signature costs nothing, and a multisig may fail in no other way.
    low, high = facts.size(signatures[0])
    failed = check.op in MULTISIGS and facts.truth(check) is False
    return int(low > 0), 0 if failed or not high else len(keys)
