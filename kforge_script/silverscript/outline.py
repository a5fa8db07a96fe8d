"""The outline of a SilverScript file: its declarations, and where each statement stands.

Expressions are passed over, and judging the source is left to the compiler.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kforge_script.contract import Place, TemplateError
from kforge_script.contract.model import UNPLACED

# The compiler recurses without a limit, and a few thousand levels end the whole process.
MAX_DEPTH = 1_000
LEVELS_A_STATEMENT = 8  # an operator or a bracket takes one

_TOKEN = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\r\n])*"?|\w+|\S', re.DOTALL)
_REDUNDANT = re.compile(r'[ \t]*//\s*redundant\s+"([^"\n]+)"')
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
OPERATORS = frozenset("+-*/%&|^!<>?.([{") | {"=", "as"}
_COUNTS = re.compile(r"\b(?:from|to)=([^,]*?)\)?(?:,|$)")
_CHECKS = re.compile(r"require|validateOutputState\w*|g16|r0")


class UnreadableError(TemplateError):
    """The text is not SilverScript, and the compiler can best say why."""


class Declaration(NamedTuple):
    """`lengths` are as written, innermost first. `value` is an initial value's text."""

    name: str
    base: str
    lengths: tuple[str, ...]
    place: Place
    value: str = ""


class Statement(NamedTuple):
    """The characters from `start` to `end`. It is `bare` as an `if` or `for` body without braces.

    One that can refuse a spend has a `check`: its message, or else its own text.
    """

    start: int
    end: int
    keyword: str
    place: Place
    bare: bool
    check: str | None
    redundant: str | None


class Piece(NamedTuple):
    """A statement without its body, or a declaration, inside `depth` others.

    `bounds` are those of the loops that repeat it.
    """

    place: Place
    words: list[str]
    depth: int = 0
    bounds: tuple[str, ...] = ()


@dataclass
class Outline:
    """`pieces` are by the function, constant or struct that they belong to."""

    name: str = ""
    place: Place = UNPLACED
    parameters: list[Declaration] = field(default_factory=list)
    state: list[Declaration] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    structs: dict[str, list[Declaration]] = field(default_factory=dict)
    functions: dict[str, Place] = field(default_factory=dict)
    delegate: str | None = None
    statements: list[Statement] = field(default_factory=list)
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    mentions: Counter[str] = field(default_factory=Counter)  # how often each word is written

    def number(self, written: str, arguments: Mapping[str, Any]) -> int | None:
        """A length or a loop's bound, unless only the compiler can work it out."""
        written = self.constants.get(written, written)
        digits = str(arguments.get(written, written)).replace("_", "")
        return int(digits) if digits.isdecimal() and len(digits) < 20 else None


class Lines:
    """Places in a text, by the number of characters before them."""

    def __init__(self, text: str, file: str) -> None:
        self.file, self._lines = file, text.split("\n")
        self._starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def place(self, position: int) -> Place:
        line = bisect_right(self._starts, position)
        return self.at(line, position - self._starts[line - 1] + 1)

    def at(self, line: int, column: int) -> Place:
        return Place(self.file, line, column, self._lines[line - 1])


class Reader:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._lines = text, Lines(text, file)
        self._tokens = [each for each in _TOKEN.finditer(text) if each[0][:2] not in ("//", "/*")]
        self._at = 0
        self._outline = Outline(mentions=Counter(token[0] for token in self._tokens))
        self._pieces: list[Piece] = []
        # Checked before reading, as a text that we cannot read still goes to the compiler.
        operators = 0
        for token in self._tokens:
            operators = 0 if token[0] == ";" else operators + (token[0] in OPERATORS)
            if operators > MAX_DEPTH:
                reason = f"a statement has at most {MAX_DEPTH:,} operators and brackets"
                raise TemplateError(self._lines.place(token.start()), reason)

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    @property
    def _position(self) -> int:
        return self._tokens[self._at].start() if self._next else len(self._text)

    @property
    def _place(self) -> Place:
        return self._lines.place(self._position)

    def _take(self, wanted: str | None = None) -> str:
        word = self._next
        if not word or wanted not in (None, word):
            raise UnreadableError(self._place, f"expected `{wanted}`" if wanted else "it ends here")
        self._at += 1
        return word

    def _accept(self, word: str) -> bool:
        return self._next == word and bool(self._take())

    def _until(self, stop: str) -> list[str]:
        """The words before a `stop` that is outside all brackets. The stop is taken too."""
        words: list[str] = []
        closers = [stop]
        while True:
            word = self._take()
            if word == closers[-1]:
                closers.pop()
                if not closers:
                    return words
            elif word in _CLOSERS:
                closers.append(_CLOSERS[word])
            words.append(word)

    def outline(self) -> Outline:
        outline = self._outline
        while self._accept("pragma"):
            self._until(";")
        self._take("contract")
        outline.place, outline.name = self._place, self._take()
        self._take("(")
        while not self._accept(")"):
            outline.parameters.append(self._declaration())
            self._accept(",")
        self._take("{")
        while not self._accept("}"):
            self._member()
        return outline

    def _member(self) -> None:
        outline, attributes = self._outline, []
        while self._accept("#"):
            self._take("[")
            attributes.append("".join(self._until("]")))
        if self._accept("entry") or self._accept("function"):
            place, name = self._place, self._take()
            outline.functions[name] = place
            if "covenant.delegate" in attributes:
                outline.delegate = name
            self._until("{")
            self._pieces = outline.pieces.setdefault(name, [])
            # A covenant declaration loops over the states of its inputs and of its outputs.
            counts = _COUNTS.findall(",".join(attributes))
            self._pieces += (Piece(place, ["State"], 0, (each,)) for each in counts)
            self._block(0, ())
        elif self._accept("struct"):
            place, name = self._place, self._take()
            members = outline.structs[name] = []
            self._take("{")
            while not self._accept("}"):
                members.append(self._declaration())
                self._take(";")
            outline.pieces.setdefault(name, []).append(Piece(place, [m.base for m in members]))
        else:
            declared = self._declaration()
            constant = self._tokens[self._at - 2][0] == "constant"
            self._take("=")
            words = self._until(";")
            owner = declared.name if constant else "State"
            outline.pieces.setdefault(owner, []).append(Piece(declared.place, words))
            if constant:
                outline.constants[declared.name] = "".join(words)
            else:
                outline.state.append(declared._replace(value="".join(words)))

    def _declaration(self) -> Declaration:
        base, lengths = self._take(), []
        while self._accept("["):
            lengths.append("".join(self._until("]")))
        self._accept("constant")
        place = self._place
        return Declaration(self._take(), base, tuple(lengths), place)

    def _block(self, depth: int, bounds: tuple[str, ...]) -> None:
        while not self._accept("}"):
            self._statement(depth, bounds, bare=False)

    def _statement(self, depth: int, bounds: tuple[str, ...], bare: bool) -> None:
        if depth * LEVELS_A_STATEMENT > MAX_DEPTH:
            raise TemplateError(self._place, "this nests too deeply")
        start, place, keyword = self._position, self._place, self._next
        if self._accept("{"):
            self._block(depth if bare else depth + 1, bounds)
            return
        if self._accept("if") or self._accept("for"):
            self._take("(")
            words = self._until(")")
            bounds += ("".join(words).rpartition(",")[2],) if keyword == "for" else ()
            self._statement(depth + 1, bounds, bare=True)
            if keyword == "if" and self._accept("else"):
                self._statement(depth + 1, bounds, bare=True)
        else:
            words = self._until(";")
        self._pieces.append(Piece(place, words, depth, bounds))
        end = self._tokens[self._at - 1].end()
        check = _check(keyword, words, self._text[start : end - 1])
        excuse = _REDUNDANT.match(self._text, end)
        statement = Statement(start, end, keyword, place, bare, check, excuse and excuse[1])
        self._outline.statements.append(statement)


def _check(keyword: str, words: list[str], text: str) -> str | None:
    if not (_CHECKS.fullmatch(keyword) and words[1:2] in (["("], ["."])):
        return None
    if keyword == "require" and words[-3:-2] == [","] and words[-2][0] == '"':
        return re.sub(r'\\(["\\])', r"\1", words[-2][1:-1])
    return " ".join(text.split())
