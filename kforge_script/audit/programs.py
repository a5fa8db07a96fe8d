"""The scripts that a search may meet: the audited one, and its successors with their state open."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from kforge_script.audit.formulas import Solution
from kforge_script.audit.values import Text, known_text, text_under, unknown_spans, unknown_text
from kforge_script.audit.witness import Shape, shape_of
from kforge_script.engine import fold
from kforge_script.paths.costs import cost_range
from kforge_script.paths.ending import Ending, subject_of
from kforge_script.paths.listing import endings
from kforge_script.paths.report import Cost
from kforge_script.paths.terms import HASHES, Term, opcode_of
from kforge_script.paths.walk import Walk
from kforge_script.script import CODES, Instruction, ScriptError, assemble, instructions

# What an unset commitment or a lazy one is the hash of.
_GUESSABLE = (b"", b"\x00", b"\x01", assemble("OpTrue"), bytes(32))
_PLAIN_HASHES = ("OpBlake2b", "OpBlake3", "OpSHA256")
_TELLING_PREFIX = 16

Preimage = tuple[str, tuple[bytes, ...]]


def digest_of(op: str, operands: Iterable[bytes]) -> bytes:
    return fold(CODES[op], operands)[0][0]


def route_of(ending: Ending) -> Hashable:
    """What a path has in common with the same path in another state of its script."""
    return len(ending.script), len(ending.items), frozenset(ending.state.turns.items())


class Program:
    """A walked script. `open_pushes` gives, by each one's offset, where its unknown data lies."""

    def __init__(self, script: bytes, open_pushes: Mapping[int, range] | None = None) -> None:
        self.script, self.open_pushes = script, open_pushes or {}
        self.walk = Walk(script, open_pushes=self.open_pushes)
        self.endings = list(endings(self.walk))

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
    def costs(self) -> list[Cost]:
        return [cost_range(each)[0] for each in self.endings]

    @cached_property
    def shapes(self) -> list[list[Shape]]:
        """Those of each path's witness items."""
        sizes = dict.fromkeys(len(operands[0]) for _, operands in self.preimages)
        return [[shape_of(each, item, sizes) for item in each.items] for each in self.endings]

    @cached_property
    def preimages(self) -> list[Preimage]:
        """The hashes that the script works out itself, or holds and anyone could open."""
        found: list[Preimage] = []
        for each in self.named(*sorted(HASHES)):
            operands = tuple(arg.value for arg in each.args if arg.value is not None)
            found += [(each.op, operands)] * (len(operands) == len(each.args))
        pushes = dict.fromkeys([*_GUESSABLE, *(each.item for each in _parsed(self.script))])
        for op in _PLAIN_HASHES:
            shown = (each for each in pushes if each is not None)
            found += [
                (op, (each,))
                for each in (shown if self.named(op) else _GUESSABLE)
                if digest_of(op, [each])[:_TELLING_PREFIX] in self.script
            ]
        return list(dict.fromkeys(found))

    @cached_property
    def uses_covenant_ids(self) -> bool:
        opcodes = (opcode_of(term) for each in self.endings for term in each.terms)
        return any(opcode and opcode.family == "covenant" for opcode in opcodes)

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
        return [None if each.value is None else each.shift for each in bounds]


def _parsed(script: bytes) -> list[Instruction]:
    with suppress(ScriptError):
        return list(instructions(script))
    return []


def outlines(texts: Iterable[Text], parent: Text) -> Iterator[tuple[bytes, dict[int, range]]]:
    """Each script among these, with the pushes open that are unknown or differ between them.

    A text whose opcodes are unknown is left out.
    """
    groups: dict[Hashable, list[tuple[bytes, list[range]]]] = {}
    layouts: dict[Hashable, dict[int, range]] = {}
    for text in (*dict.fromkeys(texts), None):
        script, unknown = text_under(Solution({}), text or parent), unknown_spans(text or parent)
        code = _parsed(script)
        data = {
            each.offset: range(each.end - len(each.item), each.end)
            for each in code
            if each.item and each.end > each.offset + 1
        }
        key = tuple((each.offset, each.opcode.code) for each in code)
        inside = (any(d.start <= s.start and s.stop <= d.stop for d in data.values()) for s in unknown)
        if code and all(inside) and (text or key in groups):
            groups.setdefault(key, []).append((script, unknown))
            layouts[key] = data
    for key, group in groups.items():
        blanked = bytearray(group[0][0])
        opened = {
            offset: span
            for offset, span in layouts[key].items()
            if any(each.start in span for _, unknown in group for each in unknown)
            or len({script[span.start : span.stop] for script, _ in group}) > 1
        }
        for span in opened.values():
            blanked[span.start : span.stop] = bytes(len(span))
        yield bytes(blanked), opened
