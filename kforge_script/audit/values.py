"""Stack items as formulas.

Bytes are little-endian integers of known sizes, since bit-vectors make z3 some forty times slower.
An item whose size can vary is a list of cases, one for each size.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from kforge_script.audit.formulas import (
    ALWAYS,
    NEVER,
    Expr,
    Solution,
    all_of,
    any_of,
    choose,
    first_of,
    integer,
    total,
    truth,
    unknown,
    unknown_condition,
)
from kforge_script.script import encode_number
from kforge_script.script.numbers import MAX_NUMBER_SIZE

MAX_CASES, _MAX_CHUNKS = 64, 600
_WIDEST_UNKNOWN = 72


class Chunk(NamedTuple):
    unsigned: Expr
    size: int


Text = tuple[Chunk, ...]


def known_text(data: bytes) -> Text:
    return (Chunk(integer(int.from_bytes(data, "little")), len(data)),) if data else ()


def unknown_text(size: int, cuts: Iterable[int] = ()) -> Text:
    """Slices at the `cuts` then need no division."""
    edges = sorted({0, size, *(each for each in cuts if 0 < each < size)})
    widths = [
        min(_WIDEST_UNKNOWN, end - at)
        for start, end in pairwise(edges)
        for at in range(start, end, _WIDEST_UNKNOWN)
    ]
    return tuple(Chunk(unknown(0, 256**width - 1), width) for width in widths)


def size_of(text: Text) -> int:
    return sum(each.size for each in text)


def unsigned(text: Text) -> Expr:
    starts = accumulate((each.size for each in text), initial=0)
    return total(each.unsigned * (1 << 8 * at) for each, at in zip(text, starts, strict=False))


def sliced(text: Text, start: int, end: int) -> Text:
    parts, at = [], 0
    for whole, size in text:
        low, high = max(0, start - at), min(size, end - at)
        if (low, high) == (0, size):
            parts.append(Chunk(whole, size))
        elif low < high:
            limit = 1 << 8 * (high - low)
            if whole.known is None:
                parts.append(Chunk(whole // (1 << 8 * low) % limit, high - low))
            else:
                parts.append(Chunk(integer(whole.low >> 8 * low & limit - 1), high - low))
        at += size
    return tuple(parts)


def unknown_spans(text: Text) -> list[range]:
    ends = zip(text, accumulate(each.size for each in text), strict=True)
    return [range(end - each.size, end) for each, end in ends if each.unsigned.known is None]


def text_under(solution: Solution, text: Text) -> bytes:
    return b"".join(solution(each.unsigned).to_bytes(each.size, "little") for each in text)


def same_text(first: Text, second: Text) -> Expr:
    """Compared piece by piece, between the places where neither has to cut an unknown."""
    if size_of(first) != size_of(second):
        return NEVER
    spans = unknown_spans(first) + unknown_spans(second)
    edges = {0, size_of(first), *(edge for each in spans for edge in (each.start, each.stop))}
    cuts = sorted(at for at in edges if not any(each.start < at < each.stop for each in spans))
    return all_of(
        unsigned(sliced(first, *span)).equals(unsigned(sliced(second, *span)))
        for span in pairwise(cuts)
    )


def bits_of(text: Text) -> tuple[list[Expr], Expr]:
    """Its bits, lowest first, and the condition that ties the unknown ones to it."""
    bits, ties = [], []
    for value, size in text:
        own = [
            unknown_condition() if value.known is None else truth(bool(value.low >> at & 1))
            for at in range(8 * size)
        ]
        bits += own
        ties.append(value.equals(unsigned(of_bits(own))))
    return bits, all_of(ties)


def of_bits(bits: Sequence[Expr]) -> Text:
    return tuple(
        Chunk(total(choose(bit, 1 << at, 0) for at, bit in enumerate(bits[start : start + 8])), 1)
        for start in range(0, len(bits), 8)
    )


def _sign_bit(size: int) -> int:
    return 1 << 8 * size - 1 if size else 1


def encoded(number: Expr, size: int) -> tuple[Expr, Text]:
    """Whether a number fits in this many bytes, and those bytes."""
    sign = _sign_bit(size)
    text = (Chunk(choose(number < 0, -number + sign, number), size),) if size else ()
    return abs(number) < sign, text


def _decoded(text: Text) -> Expr:
    value, sign = unsigned(text), _sign_bit(size_of(text))
    return choose(value >= sign, -value + sign, value)


class Bytes:
    """A stack item. At most one case holds, and with none the opcode that made it has failed."""

    def __init__(self, cases: Iterable[tuple[Expr, Text]]) -> None:
        conditions: dict[Text, list[Expr]] = {}
        for when, text in cases:
            if len(conditions) == MAX_CASES:
                break
            if when is not NEVER:
                conditions.setdefault(text, []).append(when)
        self._given = [(any_of(each), text) for text, each in conditions.items()]

    @property
    def cases(self) -> Sequence[tuple[Expr, Text]]:
        return self._given

    @property
    def exists(self) -> Expr:
        return any_of(when for when, _ in self.cases)

    @cached_property
    def size(self) -> Expr:
        return first_of([(when, integer(size_of(text))) for when, text in self.cases])

    @cached_property
    def number(self) -> Expr:
        short = (each for each in self.cases if size_of(each[1]) <= MAX_NUMBER_SIZE)
        return first_of([(when, _decoded(text)) for when, text in short])

    @property
    def is_numeric(self) -> Expr:
        return self.size <= MAX_NUMBER_SIZE

    @property
    def unsigned(self) -> Expr:
        return first_of([(when, unsigned(text)) for when, text in self.cases])

    @property
    def is_true(self) -> Expr:
        """Chunk by chunk, as z3 takes minutes to read a long item as one number."""
        return any_of(
            when
            & any_of(~each.equals(0) for each in (*(v for v, _ in text[:-1]), _decoded(text[-1:])))
            for when, text in self.cases
        )

    @property
    def known(self) -> bytes | None:
        if len(self.cases) != 1 or unknown_spans(self.cases[0][1]):
            return None
        return text_under(Solution({}), self.cases[0][1])

    def under(self, solution: Solution) -> bytes:
        return next(
            (text_under(solution, text) for when, text in self.cases if solution(when)), b""
        )

    def equals(self, other: "Bytes") -> Expr:
        if isinstance(self, Number) and isinstance(other, Number):
            return self.number.equals(other.number)
        pairs = product(self.cases, other.cases)
        return any_of(a & b & same_text(ours, theirs) for (a, ours), (b, theirs) in pairs)

    def __add__(self, other: "Bytes") -> "Bytes":
        pairs = product(self.cases, other.cases)
        short = ((x, y) for x, y in pairs if len(x[1]) + len(y[1]) <= _MAX_CHUNKS)
        return Bytes((a & b, ours + theirs) for (a, ours), (b, theirs) in short)

    def slice(self, start: Expr, end: Expr) -> "Bytes":
        width = (end - start).known
        return Bytes(
            (when & start.equals(low) & end.equals(high), sliced(text, low, high))
            for when, text in self.cases
            for low in _possible(start, 0, size_of(text))
            for high in _possible(
                end if width is None else integer(low + width), low, size_of(text)
            )
        )


class Number(Bytes):
    """A number in its shortest encoding. Its bytes are worked out only if they are asked for."""

    def __init__(self, number: Expr | int) -> None:
        number = integer(number)
        self.number = choose(number, 1, 0) if number.is_condition else number

    @cached_property
    def cases(self) -> Sequence[tuple[Expr, Text]]:
        found, shorter = [], NEVER
        for size in range(MAX_NUMBER_SIZE + 1):
            fits, text = encoded(self.number, size)
            found.append((fits & ~shorter, text))
            shorter = fits
        return Bytes(found).cases

    @property
    def exists(self) -> Expr:
        return self.number.between(1 - _sign_bit(8), _sign_bit(8) - 1)

    @property
    def is_numeric(self) -> Expr:
        return ALWAYS

    @property
    def is_true(self) -> Expr:
        return ~self.number.equals(0)

    def under(self, solution: Solution) -> bytes:
        return encode_number(solution(self.number))


def of_text(text: Text) -> Bytes:
    return Bytes([(ALWAYS, text)])


def of_bytes(data: bytes) -> Bytes:
    return of_text(known_text(data))


def of_unsigned(value: Expr, size: int) -> Bytes:
    return of_text((Chunk(value, size),))


def one_of(cases: Collection[tuple[Expr, Bytes]]) -> Bytes:
    """The value whose condition holds. Cases that are cut alike become one."""
    live = [each for each in cases if each[0] is not NEVER]
    if live and all(isinstance(value, Number) for _, value in live):
        return Number(first_of([(when, value.number) for when, value in live]))
    alike: dict[tuple[int, ...], list[tuple[Expr, Text]]] = {}
    for outer, value in live:
        for when, text in value.cases:
            alike.setdefault(tuple(each.size for each in text), []).append((outer & when, text))
    return Bytes(
        (
            any_of(when for when, _ in group),
            tuple(
                Chunk(first_of([(when, text[at].unsigned) for when, text in group]), size)
                for at, size in enumerate(sizes)
            ),
        )
        for sizes, group in alike.items()
    )


def _possible(offset: Expr, low: int, high: int) -> range:
    """The values of an offset between these, in steps where it is a multiple of a constant."""
    base, shift = offset.parts
    factors = [abs(each.low) for each in base.args if each.known] if base.op == "*" else []
    step, start = max(factors, default=1), max(low, offset.low)
    return range(start + (shift - start) % step, min(high, offset.high) + 1, step)
