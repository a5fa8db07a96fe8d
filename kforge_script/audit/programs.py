"""The scripts that a search may meet: the audited one, and its successors with their state open."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, product
from math import inf
from typing import NamedTuple

from kforge_script.audit.formulas import Solution
from kforge_script.audit.guards import output_scripts, successors
from kforge_script.audit.values import Text, known_text, text_under, unknown_spans, unknown_text
from kforge_script.audit.witness import Shape, shape_of
from kforge_script.engine import fold
from kforge_script.paths.costs import cost_range
from kforge_script.paths.ending import Ending
from kforge_script.paths.listing import endings
from kforge_script.paths.report import SpendCost
from kforge_script.paths.terms import HASHES, Term, opcode_of, subject_of
from kforge_script.paths.walk import Walk
from kforge_script.script import CODES, Instruction, ScriptError, assemble, instructions
from kforge_script.script.instructions import push_data
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.tx import PrivateKey

# What an unset commitment or a lazy one is the hash of.
_GUESSABLE = (b"", b"\x00", b"\x01", assemble("OpTrue"), bytes(32))
_PLAIN_HASHES = ("OpBlake2b", "OpBlake3", "OpSHA256")
_MAX_DROPS = 8
SHORTENED_DIGESTS = (32, 20, 16)

Preimage = tuple[str, tuple[bytes, ...]]


def digest_of(op: str, operands: Iterable[bytes]) -> bytes:
    return fold(CODES[op], operands)[0][0]


def with_stand_in(script: bytes, public: bytes, key: PrivateKey) -> bytes:
    """The script with another key in the place of a public key, and of its hashes."""
    other = key.public if len(public) == len(key.public) else key.ecdsa.public
    for op in _PLAIN_HASHES:
        for size in SHORTENED_DIGESTS:
            script = script.replace(digest_of(op, [public])[:size], digest_of(op, [other])[:size])
    return script.replace(public, other)


def route_of(ending: Ending) -> Hashable:
    """What a path has in common with the same path in another state of its script."""
    return len(ending.script), len(ending.items), frozenset(ending.state.turns.items())


class Sketch(NamedTuple):
    """A script with its unknown data as zeros. With `is_injected`, a spender wrote some opcodes."""

    script: bytes
    open_pushes: tuple[tuple[int, range], ...] = ()
    is_injected: bool = False


def with_open_numbers(script: bytes, other: bytes) -> Sketch:
    """The script with those numbers left open that differ in another state of it."""
    states = [_Filled(each, set()) for each in (script, other) if len(each) == len(script)]
    return _sketch(states, widest=MAX_NUMBER_SIZE)


def with_chosen_values(script: bytes, texts: Iterable[Text]) -> Sketch:
    """A successor with those values left open that its spender could have made otherwise."""
    others = [each for each in map(_filled, texts) if len(each.script) == len(script)]
    # Where code is copied from the witness, its keys would seem to be the spender's choice too.
    widest = MAX_NUMBER_SIZE if any(each.is_injected for each in others) else inf
    return _sketch([_Filled(script, set()), *others], widest)


class Program:
    """A walked script. `open_pushes` gives, by each one's offset, where its unknown data lies.

    Paths of more than `most_terms` are left out.
    """

    def __init__(self, sketch: Sketch, most_terms: float = inf) -> None:
        self.script, self.open_pushes = sketch.script, dict(sketch.open_pushes)
        self.is_injected = sketch.is_injected
        self.walk = Walk(self.script, open_pushes=self.open_pushes)
        self.endings = [each for each in endings(self.walk) if len(each.terms) <= most_terms]

    def named(self, *ops: str) -> list[Term]:
        return list(dict.fromkeys(term for each in self.endings for term in each.named(*ops)))

    def new_text(self, cuts: Iterable[int] = ()) -> Text:
        """The script with new unknowns in its open pushes. `cuts` count back from its end."""
        text: Text = ()
        at, cuts = 0, [len(self.script) + each for each in cuts]
        for span in self.open_pushes.values():
            text += known_text(self.script[at : span.start])
            text += unknown_text(len(span), (each - span.start for each in cuts))
            at = span.stop
        return text + known_text(self.script[at:])

    @cached_property
    def costs(self) -> list[SpendCost]:
        return [cost_range(each)[0] for each in self.endings]

    @cached_property
    def shapes(self) -> dict[Ending, dict[Term, Shape]]:
        """Those of each path's witness items."""
        sizes = dict.fromkeys(len(operands[0]) for _, operands in self.preimages)
        return {e: {item: shape_of(e, item, sizes) for item in e.items} for e in self.endings}

    @cached_property
    def preimages(self) -> list[Preimage]:
        """The hashes that the script works out itself, or holds and anyone could open."""
        found: list[Preimage] = []
        for each in self.named(*sorted(HASHES)):
            operands = tuple(arg.value for arg in each.args if arg.value is not None)
            found += [(each.op, operands)] * (len(operands) == len(each.args))
        pushes = (each.item for each in _parsed(self.script) if each.item is not None)
        found += self.hashes_held_of(_GUESSABLE)
        found += self.hashes_held_of(pushes if self.named(*_PLAIN_HASHES) else ())
        return list(dict.fromkeys(found))

    def hashes_held_of(self, items: Iterable[bytes]) -> Iterator[Preimage]:
        for item, op in product(dict.fromkeys(items), _PLAIN_HASHES):
            if digest_of(op, [item])[: SHORTENED_DIGESTS[-1]] in self.script:
                yield op, (item,)

    @cached_property
    def uses_covenant_ids(self) -> bool:
        opcodes = (opcode_of(term) for each in self.endings for term in each.terms)
        return any(opcode and opcode.family == "covenant" for opcode in opcodes)

    @cached_property
    def may_need_p2sh(self) -> bool:
        """Whether it reads an output's script other than to match a constant or a successor."""
        for ending in self.endings:
            matched = {
                each.read
                for each in output_scripts(ending)
                if each.read.op == "OpTxOutputSpk" and each.payee
                if each.payee.value or successors(ending, each)
            }
            reads = ending.named("OpTxOutputSpk", "OpTxOutputSpkSubstr", "OpTxOutputSpkLen")
            if not matched.issuperset(reads):
                return True
        return False

    @cached_property
    def own_covenant_id(self) -> bytes | None:
        """The id that the script expects its UTXO to carry, if it names one."""
        for ending in self.endings:
            for read in ending.named("OpInputCovenantId"):
                value = ending.facts.resolved(read).value
                if value and any(value) and ending.is_own(read.args[0]):
                    return value
        return None

    @cached_property
    def foreign_reads(self) -> list[Term]:
        """What the script reads of inputs that need not be its own."""
        return [
            term
            for each in self.endings
            for term in each.terms
            if term.op == "OpCovInputCount"
            or (subject_of(term) == "input" and not each.is_own(term.args[0]))
        ]

    @cached_property
    def tail_cuts(self) -> list[int]:
        """Where it cuts signature scripts, counted back from their ends."""
        bounds = (arg for each in self.named("OpTxInputScriptSigSubstr") for arg in each.args[1:])
        return [e.shift for e in bounds if e.base and e.base.op == "OpTxInputScriptSigLen"]

    @cached_property
    def payload_cuts(self) -> list[int | None]:
        """Where it cuts the payload. None stands for a place that varies."""
        bounds = [arg for each in self.named("OpTxPayloadSubstr") for arg in each.args]
        bounds += self.named("OpTxPayloadLen")
        least = [e.facts.range(each)[0] for e in self.endings for each in e.named("OpTxPayloadLen")]
        return [None if each.value is None else each.shift for each in bounds] + least


def _parsed(script: bytes) -> list[Instruction]:
    with suppress(ScriptError):
        return list(instructions(script))
    return []


def sketches(texts: Iterable[Text], parent: Text) -> Iterator[Sketch]:
    """One for the texts that have the same opcodes, with the pushes open in which they differ."""
    groups: dict[tuple[tuple[int, int], ...], list[_Filled]] = {}
    for text in (*dict.fromkeys(texts), None):
        filled = _filled(text or parent)
        opcodes = tuple((each.offset, each.opcode.code) for each in _parsed(filled.script))
        if opcodes and (text or opcodes in groups):
            groups.setdefault(opcodes, []).append(filled)
    return map(_sketch, groups.values())


class _Filled(NamedTuple):
    """A script with some bytes at the places that are `unknown`."""

    script: bytes
    unknown: set[int]
    is_injected: bool = False


def _sketch(group: list[_Filled], widest: float = inf) -> Sketch:
    script, opened = bytearray(group[0].script), []
    for each in _parsed(group[0].script):
        data = range(each.end - len(each.item or b""), each.end)
        forms = {one.script[each.offset : each.end] for one in group}
        varies = len(forms) > 1 or any(not one.unknown.isdisjoint(data) for one in group)
        if varies and data.start > each.offset and len(data) <= widest:
            opened.append((each.offset, data))
            script[data.start : data.stop] = bytes(len(data))
    return Sketch(bytes(script), tuple(opened), all(each.is_injected for each in group))


def _filled(text: Text) -> _Filled:
    """Where the spender chooses opcodes, they drop the stack and push the rest of the script."""
    script, unknown = text_under(Solution({}), text), set[int]().union(*unknown_spans(text))
    start = None
    with suppress(ScriptError):
        start = next((each.offset for each in instructions(script) if each.offset in unknown), None)
    if start is None:
        return _Filled(script, unknown)
    end = next(at for at in count(start) if at not in unknown)
    rest = script[end:]
    last = push_data(rest)[: -len(rest)] if rest else assemble("OpTrue")
    room = end - start - len(last)
    drops = (assemble("Op2Drop") * min(room, _MAX_DROPS * bool(start))).rjust(
        room, assemble("OpNop")
    )
    script = script[:start] + drops + last + rest if room >= 0 else b""
    return _Filled(script, unknown - set(range(start, end)), True)
