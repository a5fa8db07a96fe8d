"""Stack items whose bytes are not known, as expressions over the witness and the transaction.

Equal expressions are one object, so one that doubles at every step grows by a single node. They
can be thousands deep: nothing may recurse through them without a limit.
"""

from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import TypeVar
from weakref import WeakValueDictionary

from kforge_script.engine.machine import MAX_ITEM_SIZE, MAX_STACK_ITEMS
from kforge_script.script import CODES, OPCODES, Opcode, decode_number, encode_number
from kforge_script.script.numbers import MAX_NUMBER_SIZE

# The least and the most, both included.
Range = tuple[int, int]
_Node = TypeVar("_Node")

LARGEST = 2**63 - 1
ANY_NUMBER: Range = (-LARGEST, LARGEST)
ANY_SIZE: Range = (0, MAX_ITEM_SIZE)
NUMBER_SIZE: Range = (0, MAX_NUMBER_SIZE)

# The redeem script and its hash lie on top of the witness while the lock is checked.
MAX_WITNESS_ITEMS = MAX_STACK_ITEMS - 2


def family(name: str) -> frozenset[str]:
    return frozenset(opcode.name for opcode in OPCODES if opcode.family == name)


def _yielding(*kinds: str) -> frozenset[str]:
    return frozenset(opcode.name for opcode in OPCODES if opcode.yields in kinds)


def _taking(role: str) -> frozenset[str]:
    return frozenset(opcode.name for opcode in OPCODES if role in opcode.takes)


HASHES, SIGNATURE_CHECKS, LOCKS = family("hash"), family("signature"), family("lock")
MULTISIGS, MESSAGE_CHECKS = SIGNATURE_CHECKS & _taking("..."), SIGNATURE_CHECKS & _taking("digest")
ECDSA_CHECKS = frozenset({"OpCheckSigECDSA", "OpCheckMultiSigECDSA", "OpCheckSigFromStackECDSA"})
SLICES, FLAGS = _yielding("slice"), _yielding("flag")
# The operands that are read as numbers, outside arithmetic and locks.
INDEX_ROLES = frozenset({"input", "output", "nth", "start", "end"})
_NUMERIC_ROLES = INDEX_ROLES | {"number", "size", "bytes"}

_WIDTHS = {opcode.name: opcode.width for opcode in OPCODES if opcode.width}
_RANGES = {
    **dict.fromkeys(_yielding("unsigned"), (0, LARGEST)),
    **dict.fromkeys(FLAGS, (0, 1)),
    "OpTxInputCount": (1, LARGEST),
    "item count": (0, MAX_WITNESS_ITEMS),
}
# These give a number in its shortest encoding, so that its value settles its bytes.
_NUMBERS = {*_RANGES, *_yielding("signed")}
_HARMLESS_READS = {
    *("OpTxVersion", "OpTxLockTime", "OpTxGas", "OpTxPayloadLen", "OpTxPayloadSubstr"),
    *("OpTxInputAmount", "OpTxInputDaaScore", "OpTxInputSeq", "OpTxInputIsCoinbase"),
}
COMPUTED = family("bytes") | family("arithmetic") | {"either"}


class Term:
    """`op` is an opcode's name, or `constant`, `item`, `item count`, `state` or `either`.

    `size` and `range` hold on every path. As a number it equals `base` + `shift`, where a
    constant has no base. `items` has a bit for each witness item in it, counted from the top.
    It is `weighty` if what a path claims about it may decide a finding.
    """

    __slots__ = (
        *("__weakref__", "_base", "args", "choice", "is_number", "items", "op"),
        *("range", "shift", "size", "value", "weighty"),
    )

    def __init__(self, op: str, args: tuple["Term", ...] = (), value: bytes | None = None) -> None:
        self.op, self.args, self.value = op, args, value
        self.is_number = op in _NUMBERS
        self.items, self.shift, self.weighty = 0, 0, False
        self._base: Term | None = None
        self.choice: Term | None = None
        self.size, self.range = ANY_SIZE, _RANGES.get(op, ANY_NUMBER)
        for each in args:
            self.items |= each.items
            self.weighty |= each.weighty

    @property
    def base(self) -> "Term | None":
        return self._base or (self if self.value is None else None)

    @property
    def whole(self) -> "Term":
        """What OpSubstr cut this from, or else itself."""
        return self.args[0] if self.op == "OpSubstr" else self


_KNOWN: WeakValueDictionary[object, Term] = WeakValueDictionary()


def constant(value: bytes) -> Term:
    found = _KNOWN.get(value)
    if found is None:
        found = _KNOWN[value] = Term("constant", (), value)
        found.size = (len(value), len(value))
        if len(value) <= MAX_NUMBER_SIZE:
            found.shift = decode_number(value)
            found.range = (found.shift, found.shift)
    return found


def number(value: int) -> Term:
    return constant(encode_number(value))


def item(depth: int) -> Term:
    """The witness item that starts this far from the top."""
    found = _KNOWN.get(depth)
    if found is None:
        found = _KNOWN[depth] = Term("item")
        found.items = 1 << depth
    return found


def stored(offset: int, size: int | None) -> Term:
    """The unknown data of the push at this offset, in a script whose state is left open.

    With no size, it is any number.
    """
    found = term("state", number(offset), number(size or 0))
    found.size, found.weighty = (size, size) if size else NUMBER_SIZE, False
    return found


def either(choice: Term, first: Term, second: Term) -> Term:
    """The first value where `choice` holds, and otherwise the second."""
    made = Term("either", (first, second))
    made.size, made.range = hull(first.size, second.size), hull(first.range, second.range)
    made.is_number, made.choice = first.is_number and second.is_number, choice
    return made


def opcode_of(made: Term) -> Opcode | None:
    return OPCODES[CODES[made.op]] if made.op in CODES else None


def subject_of(read: Term) -> str | None:
    """`input` or `output`, for a term that reads one."""
    takes = opcode.takes if (opcode := opcode_of(read)) else ()
    return takes[0] if takes[:1] in (("input",), ("output",)) else None


def reads_as_number(use: Term, operand: Term) -> bool:
    opcode = opcode_of(use)
    if opcode is None or "..." in opcode.takes:
        return False
    roles = (role for role, arg in zip(opcode.takes, use.args, strict=True) if arg is operand)
    return opcode.family in ("arithmetic", "lock") or not _NUMERIC_ROLES.isdisjoint(roles)


def term(op: str, *args: Term) -> Term:
    key = (op, args)
    found = _KNOWN.get(key)
    if found is None:
        found = _KNOWN[key] = Term(op, args)
        found.size = size_from(found, [each.size for each in args])
        if op == "OpSize":
            found.range = args[0].size
        elif op in ("OpMin", "OpMax"):
            pick, (first, second) = min if op == "OpMin" else max, (each.range for each in args)
            found.range = pick(first[0], second[0]), pick(first[1], second[1])
        if op not in COMPUTED:
            found.weighty = op not in _HARMLESS_READS and op != "item count"
        if shifted := _shifted(op, args):
            found._base, found.shift = shifted[0].base, shifted[0].shift + shifted[1]
    return found


def _shifted(op: str, args: tuple[Term, ...]) -> tuple[Term, int] | None:
    if op in ("OpBin2Num", "OpNum2Bin") and args[0].value is None:
        return args[0], 0
    if op in ("OpAdd", "OpSub") and args[1].value is not None:
        return args[0], args[1].shift if op == "OpAdd" else -args[1].shift
    if op == "OpAdd" and args[0].value is not None:
        return args[1], args[0].shift
    return None


def size_from(made: Term, sizes: list[Range]) -> Range:
    """The size of a result, given those of its operands."""
    op, args = made.op, made.args
    if made.is_number:
        return (0, 1) if op in FLAGS else NUMBER_SIZE
    if op in _WIDTHS:
        return _WIDTHS[op], _WIDTHS[op]
    if op == "OpCat":
        return sizes[0][0] + sizes[1][0], min(MAX_ITEM_SIZE, sizes[0][1] + sizes[1][1])
    if op in SLICES and args[-1].base is args[-2].base:
        return (args[-1].shift - args[-2].shift,) * 2
    if op in ("OpInvert", "OpAnd", "OpOr", "OpXor"):
        return overlap(sizes[0], sizes[-1])
    if op == "OpNum2Bin":
        return overlap(args[1].range, NUMBER_SIZE)
    if op == "either":
        return hull(*sizes)
    return (0, sizes[0][1]) if op == "OpSubstr" else made.size


def overlap(first: Range, second: Range) -> Range:
    return max(first[0], second[0]), min(first[1], second[1])


def hull(first: Range, second: Range) -> Range:
    return min(first[0], second[0]), max(first[1], second[1])


def exact(span: Range) -> int | None:
    return span[0] if span[0] == span[1] else None


def within(
    roots: Iterable[_Node],
    known: Container[_Node] = (),
    operands: Callable[[_Node], Iterable[_Node]] = attrgetter("args"),
) -> list[_Node]:
    """Every term or formula in these, once, operands before results, but for the `known`."""
    done: dict[_Node, None] = {}
    work = [each for each in roots if each not in known][::-1]
    while work:
        if waiting := [e for e in operands(work[-1]) if e not in done and e not in known]:
            work += waiting
        else:
            done[work.pop()] = None
    return list(done)


def pieces(joined: Term) -> list[Term]:
    """What was joined to make this, in order. A joint that is used twice is opened once."""
    found, opened, work = [], set(), [joined]
    while work:
        each = work.pop()
        if each.op != "OpCat":
            found.append(each)
        elif each not in opened:
            opened.add(each)
            work += reversed(each.args)
    return found


TRUE, FALSE = number(1), number(0)
ITEM_COUNT, OWN_INDEX = term("item count"), term("OpTxInputIndex")
INPUT_COUNT, OUTPUT_COUNT = term("OpTxInputCount"), term("OpTxOutputCount")
