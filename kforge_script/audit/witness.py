"""The witness items that the solver may fill in: a few sizes of each, guessed from its uses."""

from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple

from kforge_script.audit.formulas import Expr, unknown
from kforge_script.audit.values import Bytes, Number, Text, known_text, sliced, unknown_text
from kforge_script.engine import fold
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import signed_parts, signed_sizes
from kforge_script.paths.terms import (
    LARGEST,
    LOCKS,
    SIGNATURE_CHECKS,
    Term,
    exact,
    pieces,
    reads_as_number,
    term,
    within,
)
from kforge_script.script import CODES, ScriptError, encode_number, instructions, is_true
from kforge_script.script.instructions import MAX_DIRECT_PUSH

# A key or a hash, the two sizes of an output's script, and numbers.
_USUAL_SIZES = (32, 36, 37, 8, 1, 0)
_LONGEST_TRIED, _ARRAY_SIZES = 1_200, 5
INJECTION_SIZE = 11  # eight Op2Drop, and the head of a push


class Shape(NamedTuple):
    """What an item may be. With no `sizes` and no `known` bytes, it is any number."""

    sizes: tuple[int, ...] = ()
    cuts: tuple[int, ...] = ()
    known: bytes | None = None
    is_guess: bool = False


class DraftItem(NamedTuple):
    """`case` is 0 for the likeliest size."""

    value: Bytes
    case: Expr


def item_of(shape: Shape) -> DraftItem:
    texts: list[Text] = [unknown_text(size, shape.cuts) for size in shape.sizes]
    longest = max(shape.sizes, default=0)
    if set(shape.sizes) <= {0, *shape.cuts, longest} and texts:
        # An array's element is then the same unknown, however long the array is.
        texts = [sliced(texts[shape.sizes.index(longest)], 0, size) for size in shape.sizes]
    if shape.known is not None:
        texts = [known_text(shape.known)]
    case = unknown(0, max(0, len(texts) - 1))
    if not texts:
        return DraftItem(Number(unknown(-LARGEST, LARGEST)), case)
    return DraftItem(Bytes((case.equals(nth), text) for nth, text in enumerate(texts)), case)


def shape_of(ending: Ending, item: Term, preimage_sizes: Collection[int]) -> Shape:
    if (known := ending.facts.resolved(item).value) is not None:
        return Shape(known=known)
    low, high = ending.sizes[item]
    uses = ending.uses[item]
    as_bytes = [use for use in uses if use.op != "OpSize" and not _takes_number(use, item)]
    measured = any(use.op == "OpSize" for use in uses)
    numeric = any(_takes_number(use, item) for use in uses)
    if not as_bytes and low <= 1 and high >= 8 and (numeric or not measured):
        return Shape()
    wanted = list(_checked_sizes(as_bytes, item))
    is_guess = low < high and not wanted
    measure = term("OpSize", item)
    widths = [
        e.args[1].shift for e in ending.named("OpDiv") if e.args[0] is measure and e.args[1].value
    ]
    admits = _size_test(ending, item)
    if widths and widths[0] > 1:  # an array
        counts = range(-(-low // widths[0]), min(high, _LONGEST_TRIED) // widths[0] + 1)
        lengths = [n * widths[0] for n in counts if admits(n * widths[0])]
        wanted = lengths[:_ARRAY_SIZES] + lengths[-1:] * (len(lengths) <= 2 * _ARRAY_SIZES)
    elif len(wanted) < 2 * len(as_bytes) or not wanted:
        wanted += _spliced_sizes(ending, item)
        parts = [e for e in as_bytes if e.op == "OpSubstr" and e.args[1].value is None]
        checks = ending.named(*sorted(SIGNATURE_CHECKS))
        cut = [exact(e.size) or next(_checked_sizes(checks, e), 0) for e in parts]
        wanted += [width * count for width in cut if width for count in (1, 2)]
        compared = (exact(ending.sizes[arg]) for use in as_bytes for arg in use.args)
        wanted += [size for size in compared if size is not None and size <= MAX_DIRECT_PUSH]
        wanted += [*_USUAL_SIZES, *preimage_sizes, low, *[high] * (high <= _LONGEST_TRIED)]
        if measured:
            wanted += islice(
                filter(admits, range(low, min(high, _LONGEST_TRIED) + 1)), _ARRAY_SIZES
            )
    sizes = [size for size in dict.fromkeys(wanted) if low <= size <= high and admits(size)]
    slices = (use for use in uses if use.op == "OpSubstr" and use.args[0] is item)
    cuts = {bound.shift for each in slices for bound in each.args[1:] if bound.value is not None}
    cuts |= {
        at for width in widths[:1] if width > 1 for at in range(0, max(sizes, default=0), width)
    }
    return Shape((*sizes,) or (low,), (*sorted(cuts),), is_guess=is_guess)


def _takes_number(use: Term, item: Term) -> bool:
    if use.op == "OpEqual":
        return any(each.is_number for each in use.args)
    return use.op not in LOCKS and reads_as_number(use, item)


def _checked_sizes(uses: list[Term], item: Term) -> Iterator[int]:
    """Two sizes for each use as a signature or a key: the right one, and none."""
    for check in (each for each in uses if each.op in SIGNATURE_CHECKS):
        parts = zip(signed_parts(check), signed_sizes(check), strict=True)
        yield from next(((size, 0) for part, size in parts if item in part), ())


def _size_test(ending: Ending, item: Term) -> Callable[[int], bool]:
    """Whether a size meets the claims of a path that depend on nothing but this item's size."""
    measure = term("OpSize", item)
    settled = {measure}
    for each in ending.terms if measure in ending.sizes else ():
        known = [arg in settled or arg.value is not None for arg in each.args]
        if each.items == item.items and each.is_number and each.op in CODES and all(known):
            settled.add(each)
    claims = {each: holds for each, holds in ending.facts.claims.items() if each in settled}
    steps = [each for each in within(claims, {measure}) if each in settled]

    def admits(size: int) -> bool:
        values = {measure: encode_number(size)}
        try:
            for each in steps:
                operands = (values.get(arg) or arg.value or b"" for arg in each.args)
                values[each] = fold(CODES[each.op], operands)[0][0]
        except ScriptError:
            return False
        return all(is_true(values[each]) == holds for each, holds in claims.items())

    return admits


def _spliced_sizes(ending: Ending, item: Term) -> Iterator[int]:
    """The size that fills the item's push in a successor, and one that leaves room for code."""
    for parts in (pieces(each.args[0]) for each in ending.script_hashes):
        if item in parts:
            at = parts.index(item)
            filling = missing_bytes(parts[at - 1].value or b"") if at else 0
            yield from [filling] * bool(filling)
            yield min(filling + INJECTION_SIZE, ending.sizes[item][1])


def missing_bytes(code: bytes) -> int:
    """How many bytes the last push of this code still lacks."""
    last = 0
    try:
        for each in instructions(code):
            last = each.end
    except ScriptError:
        header, data = code[last], code[last + 1 :]
        if header <= MAX_DIRECT_PUSH:
            return header - len(data)
        return max(1, int.from_bytes(data[:2], "little"))
    return 0
