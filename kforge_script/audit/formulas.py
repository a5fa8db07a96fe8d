"""Formulas over integers, and the only use of z3.

Each formula knows its least and its most value, which settles many comparisons unasked. They reach
z3 as SMT-LIB text, which is many times quicker than building them through its Python API.
"""

import operator
import time
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from kforge_script.paths.terms import within

Formulas = TypeVar("Formulas")  # one formula, or a named tuple of them


class Expr:
    """An integer from `low` to `high`, or a condition. Equal formulas are one object."""

    __slots__ = ("__weakref__", "args", "high", "is_condition", "low", "op")

    def __init__(
        self, op: str, args: tuple["Expr", ...], low: int, high: int, is_condition: bool = False
    ) -> None:
        self.op, self.args, self.low, self.high = op, args, low, high
        self.is_condition = is_condition

    @property
    def known(self) -> int | None:
        return self.low if self.low == self.high else None

    @property
    def parts(self) -> tuple["Expr", int]:
        """This as another formula plus a constant."""
        if self.op == "+" and self.args[1].known is not None:
            return self.args[0], self.args[1].low
        return (ZERO, self.low) if self.known is not None else (self, 0)

    def __add__(self, other: "Expr | int") -> "Expr":
        (a, shift), (b, more) = self.parts, integer(other).parts
        base = b if a is ZERO else a if b is ZERO else _spanning("+", a, b)
        return _spanning("+", base, integer(shift + more)) if shift + more else base

    def __sub__(self, other: "Expr | int") -> "Expr":
        (a, shift), (b, less) = self.parts, integer(other).parts
        return (ZERO if a is b else a if b is ZERO else _spanning("-", a, b)) + (shift - less)

    def __neg__(self) -> "Expr":
        return ZERO - self

    def __abs__(self) -> "Expr":
        return _made("ite", (self < 0, -self, self), 0, self._reach) if self.low < 0 else self

    def __mul__(self, other: "Expr | int") -> "Expr":
        return self if integer(other).known == 1 else _spanning("*", self, integer(other))

    def __floordiv__(self, other: "Expr | int") -> "Expr":
        """For operands that are not negative, as is `%`."""
        by = integer(other)
        if by.known is not None and self.op == "ite" and self.args[1].known is not None:
            return choose(self.args[0], self.args[1] // by, self.args[2] // by)
        if by.low > 0:
            return self if by.high == 1 else _spanning("div", self, by)
        return _made("div", (self, by), 0, self._reach)

    def __mod__(self, other: "Expr | int") -> "Expr":
        by = integer(other)
        if self.known is not None and by.known:
            return integer(self.low % by.low)
        if by.known is not None and self.op == "ite" and self.args[1].known is not None:
            return choose(self.args[0], self.args[1] % by, self.args[2] % by)
        fits = self.low >= 0 and self.high < by.low
        return self if fits else _made("mod", (self, by), 0, max(0, by.high - 1))

    def __le__(self, other: "Expr | int") -> "Expr":
        that = integer(other)
        if self.parts[0] is that.parts[0]:
            return truth(self.parts[1] <= that.parts[1])
        return _made("<=", (self, that), self.high <= that.low, self.low <= that.high, True)

    def __ge__(self, other: "Expr | int") -> "Expr":
        return integer(other) <= self

    def __lt__(self, other: "Expr | int") -> "Expr":
        return ~(self >= other)

    def __gt__(self, other: "Expr | int") -> "Expr":
        return ~(self <= other)

    def equals(self, other: "Expr | int") -> "Expr":
        that = integer(other)
        if self.parts[0] is that.parts[0]:
            return truth(self.parts[1] == that.parts[1])
        if self.op == "ite" and that.known is not None:
            # A flag, a key or a hash is one of a few constants, and often none is this one.
            condition, first, second = self.args
            if that.low >> 64 or None not in (first.known, second.known):
                return (condition & first.equals(that)) | (~condition & second.equals(that))
        return _made("=", (self, that), 0, self.low <= that.high and that.low <= self.high, True)

    def between(self, low: "Expr | int", high: "Expr | int") -> "Expr":
        return (self >= low) & (self <= high)

    def __invert__(self) -> "Expr":
        if self.op == "not":
            return self.args[0]
        return _made("not", (self,), 1 - self.high, 1 - self.low, True)

    def __and__(self, other: "Expr") -> "Expr":
        return all_of((self, other))

    def __or__(self, other: "Expr") -> "Expr":
        return any_of((self, other))

    def implies(self, other: "Expr") -> "Expr":
        return ~self | other

    def __bool__(self) -> bool:
        raise TypeError("only the solver can say whether a formula holds")

    @property
    def _reach(self) -> int:
        return max(-self.low, self.high)


_MEANINGS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "div": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "<=": operator.le,
    "=": operator.eq,
    "not": operator.not_,
    "and": lambda *args: all(args),
    "or": lambda *args: any(args),
    "ite": lambda condition, a, b: a if condition else b,
}
_EXISTING: WeakValueDictionary[object, Expr] = WeakValueDictionary()
NEVER, ALWAYS = Expr("false", (), 0, 0, True), Expr("true", (), 1, 1, True)


def truth(holds: bool) -> Expr:
    return ALWAYS if holds else NEVER


def integer(value: Expr | int) -> Expr:
    if isinstance(value, Expr):
        return value
    found = _EXISTING.get(value)
    if found is None:
        found = _EXISTING[value] = Expr("integer", (), int(value), int(value))
    return found


ZERO = integer(0)


def unknown(low: int, high: int) -> Expr:
    return Expr("unknown", (), low, high) if low < high else integer(low)


def unknown_condition() -> Expr:
    return Expr("unknown", (), 0, 1, True)


def _made(op: str, args: tuple[Expr, ...], low: int, high: int, is_condition: bool = False) -> Expr:
    if low == high:
        return truth(bool(low)) if is_condition else integer(low)
    found = _EXISTING.get((op, args))
    if found is None:
        found = _EXISTING[op, args] = Expr(op, args, int(low), int(high), is_condition)
    return found


def _spanning(op: str, a: Expr, b: Expr) -> Expr:
    corners = [_MEANINGS[op](*each) for each in product((a.low, a.high), (b.low, b.high))]
    return _made(op, (a, b), min(corners), max(corners))


def _connected(op: str, conditions: Iterable[Expr], decisive: Expr) -> Expr:
    """Stops reading the conditions at the first that decides."""
    undecided: dict[Expr, None] = {}
    for each in conditions:
        if each is decisive:
            return decisive
        if each.known is None:
            undecided[each] = None
    if len(undecided) > 1:
        return _made(op, tuple(undecided), 0, 1, True)
    return next(iter(undecided), ~decisive)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _connected("and", conditions, NEVER)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _connected("or", conditions, ALWAYS)


def choose(condition: Expr, first: Expr | int, second: Expr | int) -> Expr:
    a, b = integer(first), integer(second)
    if condition.known is not None or a is b:
        return b if condition is NEVER else a
    return _made("ite", (condition, a, b), min(a.low, b.low), max(a.high, b.high), a.is_condition)


def first_of(cases: Sequence[tuple[Expr, Formulas]]) -> Formulas:
    """The value of the first case whose condition holds, or else of the last."""
    result: Any = cases[-1][1] if cases else ZERO
    for condition, value in reversed(cases[:-1]):
        result = _either(condition, value, result)
    return cast("Formulas", result)


def _either(condition: Expr, first: Any, second: Any) -> Any:
    if isinstance(first, Expr):
        return choose(condition, first, second)
    return first._make(_either(condition, *pair) for pair in zip(first, second, strict=True))


def pick(index: Expr, values: Sequence[Formulas]) -> Formulas:
    return first_of([(index.equals(at), value) for at, value in enumerate(values)])


def total(values: Iterable[Expr]) -> Expr:
    return sum(values, ZERO)


class Solution:
    """A value for every unknown. Call it on a formula for that formula's value."""

    def __init__(self, unknowns: dict[Expr, int]) -> None:
        self.unknowns, self._values = unknowns, unknowns.copy()

    def __call__(self, formula: Expr) -> int:
        values = self._values
        for each in within([formula], values):
            if each.args:
                values[each] = int(_MEANINGS[each.op](*(values[arg] for arg in each.args)))
            else:
                values[each] = min(max(0, each.low), each.high)
        return values[formula]


class OutOfWorkError(Exception):
    """The solver reached its limit with no answer."""


_UNITS_PER_QUESTION, _UNITS_PER_REFINEMENT, _UNITS_PER_FORMULA = 60_000_000, 2_000_000, 600
# z3 counts an operation on products or on long numbers as one unit, though it takes far longer.
_NONLINEAR_PRICE, _LONG_NUMBER_PRICE = 12, 8
_MAX_BISECTIONS, _MAX_FAILURES = 45, 3
_BACKSTOP_SECONDS = 25


class Budget:
    """Work in z3's resource units and not in seconds, so that a loaded machine agrees.

    The clocks are a backstop, for work that z3 does not count.
    """

    def __init__(self, units: int) -> None:
        self.left = units
        self._counted = 0
        self._deadline = time.process_time() + _BACKSTOP_SECONDS

    @cached_property
    def context(self) -> Any:
        """One of its own, or answers would depend on earlier questions."""
        import z3

        return z3.Context()

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0 or time.process_time() > self._deadline:
            raise OutOfWorkError

    def check(self, solver: Any, assumed: list[Any], units: int, price: int) -> bool | None:
        self.spend(1)
        solver.set(rlimit=min(units, self.left) // price + 1, timeout=2_000 * _BACKSTOP_SECONDS)
        answer = str(solver.check(*assumed))
        so_far = solver.statistics().get_key_value("rlimit count")
        self.left -= (so_far - self._counted) * price
        self._counted = so_far
        return {"sat": True, "unsat": False}.get(answer)


class Solver:
    """One set of requirements, and the best `solution` that has been found for them."""

    def __init__(self, budget: Budget, *required: Expr) -> None:
        import z3

        self._budget, self._z3 = budget, z3.SimpleSolver(ctx=budget.context)
        # Both factors of each product, and the divisor of each division.
        products = (each for each in within([all_of(required)]) if each.op in ("*", "div", "mod"))
        factors = [each.args[each.op != "*" :] for each in products]
        self._unpinned = [each[-1] for each in factors if all(e.known is None for e in each)]
        self.is_linear = not self._unpinned
        is_long = any((e.known or 0) >> 64 for each in factors for e in each)
        self._price = max(1, _NONLINEAR_PRICE * (not self.is_linear), _LONG_NUMBER_PRICE * is_long)
        # The older arithmetic solver is several times quicker, but gives up on products.
        self._z3.set("arith.solver", 2 if self.is_linear else 6)
        self._z3.set(relevancy=0 if self.is_linear else 2)
        self._names: dict[Expr, str] = {}
        self._unknowns: dict[Expr, Any] = {}
        self._switches: dict[Expr, Any] = {}
        self.solution = Solution({})
        self.require(all_of(required))

    def require(self, condition: Expr) -> None:
        text = self._definitions(condition)
        self._z3.from_string(f"{text}(assert {self._names[condition]})")

    def allows(self, *conditions: Expr, units: int = _UNITS_PER_QUESTION) -> bool:
        """Whether these can hold too. Raises `OutOfWorkError` where z3 cannot tell."""
        import z3

        switches = list(map(self._switch, conditions))
        solver, answer = self._z3, None
        if not (self.is_linear or conditions):
            # Products are far easier once equations are solved, which forbids assumptions.
            steps = ("simplify", "propagate-values", "solve-eqs", "smt")
            solver = z3.Then(*steps, ctx=self._budget.context).solver()
            solver.add(self._z3.assertions())
            answer = self._budget.check(solver, [], units, self._price)
        if answer is None:
            solver = self._z3
            answer = self._budget.check(solver, switches, units, self._price)
        if answer is None:
            raise OutOfWorkError
        if answer:
            model = solver.model()
            self._budget.left -= _UNITS_PER_FORMULA * 3 * len(self._unknowns)
            values = ((each, model.eval(name, True)) for each, name in self._unknowns.items())
            self.solution = Solution(
                {e: z3.is_true(value) if e.is_condition else value.as_long() for e, value in values}
            )
        return answer

    def prefer(self, wishes: Iterable[Expr]) -> None:
        """Require as many of these as can hold, giving up later ones first."""
        kept = [each for each in dict.fromkeys(wishes) if each.known is None]
        while not all(map(self.solution, kept)):
            verdict = self._refines(*kept)
            core = {each.get_id() for each in self._z3.unsat_core()} if verdict is False else ()
            clashing = [each for each in kept if self._switch(each).get_id() in core]
            if not verdict:
                kept.remove((clashing or [e for e in kept if not self.solution(e)])[-1])
        self.require(all_of(kept))

    def minimize(self, goal: Expr, floor: int = 0, tolerance: int = 0) -> int:
        """Improve the solution, and give the least that was reached."""
        failures = 0
        for attempt in range(_MAX_BISECTIONS):
            best = self.solution(goal)
            if best - tolerance <= floor:
                break
            # The floor and the value in hand are the likeliest answers, so they are tried first.
            near = floor + tolerance if attempt == 0 else best - tolerance - 1
            target = near if attempt % 3 < 2 and not failures else (floor + best) // 2
            verdict = self._refines(goal <= target)
            failures += verdict is None
            if failures > _MAX_FAILURES:
                break
            floor = floor if verdict else target + 1
        return self.solution(goal)

    def _refines(self, *conditions: Expr) -> bool | None:
        try:
            return self.allows(*conditions, units=_UNITS_PER_REFINEMENT)
        except OutOfWorkError:
            if not self._unpinned:
                return None
        # With one factor of each product as it is now, what is left is linear.
        self.require(all_of(each.equals(self.solution(each)) for each in self._unpinned))
        self._unpinned = []
        return self._refines(*conditions)

    def _switch(self, condition: Expr) -> Any:
        """A name for the condition, as only names can be assumed."""
        import z3

        if condition not in self._switches:
            name, text = f"s{len(self._switches)}", self._definitions(condition)
            self._z3.from_string(
                f"{text}(declare-const {name} Bool)(assert (=> {name} {self._names[condition]}))"
            )
            self._switches[condition] = z3.Bool(name, self._budget.context)
        return self._switches[condition]

    def _definitions(self, root: Expr) -> str:
        import z3

        lines, names, context = [], self._names, self._budget.context
        for each in within([root], names):
            name, sort = f"e{len(names)}", "Bool" if each.is_condition else "Int"
            args = [names[arg] for arg in each.args]
            if each.known is not None:
                name = each.op if each.is_condition else _numeral(each.low)
            elif each.op == "unknown":
                self._unknowns[each] = (z3.Bool if each.is_condition else z3.Int)(name, context)
                lines.append(f"(declare-const {name} {sort})")
                if not each.is_condition:
                    lines.append(f"(assert (<= {_numeral(each.low)} {name} {_numeral(each.high)}))")
            else:
                lines.append(f"(define-fun {name} () {sort} ({each.op} {' '.join(args)}))")
                if each.op == "ite" and not each.is_condition and each.low >= 0:
                    # z3 would otherwise try both arms to learn this, for every term of a sum.
                    lines.append(f"(assert (<= {_numeral(each.low)} {name}))")
            names[each] = name
        self._budget.left -= _UNITS_PER_FORMULA * len(lines)
        return "".join(lines)


def _numeral(value: int) -> str:
    digits = Decimal(abs(value))  # `str` refuses very long integers
    return f"(- {digits})" if value < 0 else str(digits)
