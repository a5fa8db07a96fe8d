"""A template's text to a `Module`: tokens, then declarations and blocks, then lines of code."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pkgutil import get_data

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Branch, Field, Picture, Place, Requirement, Route
from kforge_script.contract.types import BOOL, TYPES, Type, as_state, type_named
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.errors import InputError
from kforge_script.script import CODES, pushed_items
from kforge_script.script.assembly import assemble_word, opcode_named
from kforge_script.template.syntax import LIBRARY, MAX_NESTING, WHOLE_SCRIPT, Module, Word

_TOKEN = re.compile(
    r'#.*|"[^"]*"|size\([@$]?\w+\)|offset\(\$\w+\)|->|[\[\]{}(),:|]|=(?!\w)|[^\s\[\]{}(),:|#"]+|\S'
)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Tokens:
    def __init__(self, file: str, number: int, text: str) -> None:
        found = [token for token in _TOKEN.finditer(text) if token[0][0] != "#"]
        self._left = [(token[0], token.start() + 1) for token in reversed(found)]
        self._end = found[-1].end() + 1 if found else 1
        # Columns count characters, so a tab is shown one wide to keep the caret true.
        self._line = Place(file, number, 1, text.replace("\t", " "))
        if stray := next((token for token in found if token[0] == '"'), None):
            place = self._line._replace(column=stray.start() + 1)
            raise TemplateError(place, "this quote is never closed")

    @property
    def next(self) -> str:
        """The next token, or no text at the end of the line."""
        return self._left[-1][0] if self._left else ""

    @property
    def place(self) -> Place:
        return self._line._replace(column=self._left[-1][1] if self._left else self._end)

    def take(self) -> str:
        return self._left.pop()[0] if self._left else ""

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def expected(self, what: str) -> TemplateError:
        return TemplateError(self.place, f"expected {what}")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(f"`{token}`")

    def name(self) -> str:
        if not _NAME.fullmatch(self.next):
            raise self.expected("a name")
        return self.take()

    def names(self) -> list[tuple[Place, str]]:
        names = [(self.place, self.name())]
        while self.accept(","):
            names.append((self.place, self.name()))
        return names

    def quoted(self) -> str:
        if not self.next.startswith('"'):
            raise self.expected("text in double quotes")
        return self.take()[1:-1]

    def finish(self) -> None:
        if self._left:
            raise self.expected("the end of the line")


Importer = Callable[[str, Place], Module]

# These are arguments of `compile` and `spend`, beside which a template's own names are passed.
SPEND_OPTIONS = {"outputs", "payer", "coins", "fee", "fee_rate", "max_fee", "version"}
SPEND_OPTIONS |= {"lock_time", "sequence", "payload", "lane", "gas", "oracle", "checked"}
_RESERVED = {"field": {"network"}, "witness": SPEND_OPTIONS | {"to"}, "fragment": {WHOLE_SCRIPT}}

# Not `splitlines`: it also breaks where editors do not, so that code could hide in a comment.
_LINE_BREAK = re.compile(r"\r\n?|\n")


def parse(text: str, file: str, importer: Importer) -> Module:
    module = Module(texts={file: text})
    # Each open block, with the list that its lines go to.
    blocks: list[tuple[Word, list[Word]]] = []
    for number, line in enumerate(_LINE_BREAK.split(text.removeprefix("\ufeff")), 1):
        tokens = Tokens(file, number, line)
        words = blocks[-1][1] if blocks else module.code
        if tokens.next in ("fragment", "when", "repeat", "otherwise", "end"):
            _block(tokens, module, blocks, words)
        elif tokens.next not in ("param", "state", "option", "const", "branch", "import"):
            words += parse_code(tokens, module)
        elif blocks:
            raise TemplateError(tokens.place, f"`{tokens.next}` cannot stand inside a block")
        else:
            _declaration(tokens, module, importer)
        tokens.finish()
    if blocks:
        raise TemplateError(blocks[-1][0].place, "this block has no `end`")
    return module


def _block(
    tokens: Tokens, module: Module, blocks: list[tuple[Word, list[Word]]], words: list[Word]
) -> None:
    place, keyword = tokens.place, tokens.take()
    if keyword == "fragment":
        block = Word("fragment", tokens.place, tokens.name())
        if blocks:
            raise TemplateError(place, "a fragment cannot be defined inside a block")
        if tokens.accept("("):
            names = tuple(name for _, name in tokens.names())
            if len(set(names)) < len(names):
                raise TemplateError(block.place, "the fragment has two arguments of one name")
            block = replace(block, parameters=names)
            tokens.expect(")")
        _refuse_reserved(block.name, "fragment", block.place)
        _define(module, block)
        blocks.append((block, block.body))
    elif keyword in ("when", "repeat"):
        if len(blocks) >= MAX_NESTING:
            raise TemplateError(place, f"blocks nest deeper than {MAX_NESTING}")
        block = _condition(tokens) if keyword == "when" else _repetition(tokens, module)
        words.append(block)
        blocks.append((block, block.body))
    elif not blocks:
        raise TemplateError(place, f"`{keyword}` has no block to belong to")
    else:
        block, _ = blocks.pop()
        if keyword == "otherwise":
            if block.kind != "when" or words is block.otherwise:
                raise TemplateError(place, "`otherwise` belongs once in a `when` block")
            blocks.append((block, block.otherwise))


def _condition(tokens: Tokens) -> Word:
    place = tokens.place
    if not tokens.next.startswith("$"):
        return Word("when", place, tokens.name())
    field = Word("field", place, tokens.take()[1:])
    tokens.expect("is")
    if tokens.next not in ("number", "bool"):
        raise tokens.expected("`number` or `bool`")
    return Word("when", place, tokens.take(), arguments=([field],))


def _repetition(tokens: Tokens, module: Module) -> Word:
    place, count = tokens.place, _words(tokens, module, 0, ("as",))
    return Word("repeat", place, tokens.name() if tokens.accept("as") else "", arguments=(count,))


def _define(module: Module, thing: Field | Word) -> None:
    """Fields and constants share their names, as `$` stands before both."""
    first: Field | Word
    if isinstance(thing, Field):
        first = module.constants.get(thing.name) or module.fields.setdefault(thing.name, thing)
    elif thing.kind == "code":
        first = module.fields.get(thing.name) or module.constants.setdefault(thing.name, thing)
    else:
        first = module.fragments.setdefault(thing.name, thing)
    if first is not thing:
        raise TemplateError(thing.place, f"`{thing.name}` is declared already, at {first.place}")


@cache
def _library() -> Module:
    def no_imports(name: str, place: Place) -> Module:
        raise TemplateError(place, "the library imports nothing")

    data = get_data(__name__, "state.kasm")  # In a browser, the package is in an archive.
    assert data
    return replace(parse(data.decode(), LIBRARY, no_imports), texts={})


def _declaration(tokens: Tokens, module: Module, importer: Importer) -> None:
    keyword, place = tokens.take(), tokens.place
    if keyword == "import":
        imported = _library() if tokens.accept("state") else importer(tokens.quoted(), place)
        module.texts |= imported.texts
        for things in (imported.fields, imported.constants, imported.fragments):
            for thing in things.values():
                _define(module, thing)
    elif keyword == "const":
        name = tokens.name()
        tokens.expect("=")
        value_place, code = tokens.place, parse_literal(tokens) if tokens.next else b""
        if not pushed_items(code):
            raise TemplateError(value_place, "a constant is a number, hex or text")
        _define(module, Word("code", place, name, code))
    elif keyword == "branch":
        module.branches.append(_branch(tokens))
    else:
        names = tokens.names()
        kind = BOOL if keyword == "option" else _type(tokens)
        kind = as_state(kind) if keyword == "state" else kind
        if keyword == "state" and kind.size is None and kind is not BOOL:
            reason = f"state needs a fixed width, which `{kind.name}` lacks"
            raise TemplateError(
                place, f"{reason}; use a number, bool, bytesN, a key or key_address"
            )
        for place, name in names:
            _refuse_reserved(name, "field", place)
            _define(module, Field(name, kind, keyword, place))  # type: ignore[arg-type]


def _refuse_reserved(name: str, role: str, place: Place) -> None:
    if name in _RESERVED[role]:
        raise TemplateError(place, f"`{name}` is reserved; choose another name")


def _type(tokens: Tokens) -> Type:
    tokens.expect(":")
    kind = type_named(tokens.next)
    if kind is None:
        raise tokens.expected(f"a type: bytes32 (or any width), {', '.join(TYPES)}")
    tokens.take()
    return kind


def _branch(tokens: Tokens) -> Branch:
    place, name = tokens.place, tokens.name()
    witness: dict[str, Field] = {}
    tokens.expect("(")
    while not tokens.accept(")"):
        if witness:
            tokens.expect(",")
        if len(witness) + 1 >= MAX_STACK_ITEMS:
            reason = f"a stack holds {MAX_STACK_ITEMS} items, and one is the redeem script"
            raise TemplateError(tokens.place, reason)
        item = _witness_item(tokens)
        if witness.setdefault(item.name, item) is not item:
            raise TemplateError(item.place, f"the witness has two items named `{item.name}`")
    conditions: dict[str, bool] = {}
    while tokens.accept("," if conditions else "when"):
        wanted = not tokens.accept("not")
        conditions[tokens.name()] = wanted
    return Branch(name, tuple(witness.values()), conditions, place)


def _witness_item(tokens: Tokens) -> Field:
    place, name, kind = tokens.place, tokens.name(), _type(tokens)
    _refuse_reserved(name, "witness", place)
    if not tokens.accept("="):
        return Field(name, kind, "witness", place)
    value_place, items = tokens.place, pushed_items(parse_literal(tokens))
    if not items or kind.decode(items[0]) is None:
        raise TemplateError(value_place, f"this is not a value of type `{kind.name}`")
    return Field(name, kind, "witness", place, items[0])


_BRANCHING = (bytes([CODES["OpIf"]]), bytes([CODES["OpNotIf"]]))


def parse_code(tokens: Tokens, module: Module) -> list[Word]:
    words = _words(tokens, module, 0)
    pictures = []
    while tokens.next:
        place = tokens.place
        if tokens.accept("["):
            pictures.append(Word("picture", place, picture=_picture(tokens)))
        elif words and tokens.accept("require"):
            if words[0].requirement:
                raise TemplateError(place, "a line has one `require`")
            text = tokens.quoted()
            why = tokens.quoted() if tokens.accept("redundant") else None
            words = [replace(word, requirement=Requirement(text, place, why)) for word in words]
        elif words and words[-1].code in _BRANCHING and tokens.accept("->"):
            words[-1] = replace(words[-1], route=_route(tokens))
        elif tokens.next == "->":
            raise TemplateError(place, "a route belongs after OpIf or OpNotIf")
        else:
            raise tokens.expected("code first, then a [picture], `require` or `->`")
    return words + pictures


def parse_literal(tokens: Tokens) -> bytes:
    place = tokens.place
    try:
        return assemble_word(tokens.take())
    except InputError as error:
        raise TemplateError(place, str(error)) from None


def _words(tokens: Tokens, module: Module, depth: int, stops: tuple[str, ...] = ()) -> list[Word]:
    words = []
    while (token := tokens.next) not in ("", "[", "}", "require", "->", *stops):
        place = tokens.place
        if token == "{":
            if depth >= MAX_NESTING:
                raise TemplateError(place, f"braces nest deeper than {MAX_NESTING}")
            tokens.take()
            words.append(Word("quote", place, body=_words(tokens, module, depth + 1)))
            tokens.expect("}")
        elif token[0] == "$":
            words.append(Word("field", place, tokens.take()[1:]))
        elif token[0] == "@":
            name = tokens.take()[1:]
            words.append(Word("fragment", place, name, arguments=_arguments(tokens, module, depth)))
        elif token.startswith(("size($", "offset($")):
            field = Word("field", place, tokens.take().partition("$")[2][:-1])
            words.append(Word("size" if token[0] == "s" else "offset", place, arguments=([field],)))
        elif token.startswith("size("):
            words.append(Word("size", place, tokens.take()[5:-1].removeprefix("@")))
        elif (token in module.fields or token in module.fragments) and opcode_named(token) is None:
            meant = f"{'$' if token in module.fields else '@'}{token}"
            raise TemplateError(place, f"`{token}` is not an opcode; did you mean `{meant}`?")
        else:
            words.append(Word("code", place, code=parse_literal(tokens)))
    return words


def _arguments(tokens: Tokens, module: Module, depth: int) -> tuple[list[Word], ...]:
    arguments: list[list[Word]] = []
    while tokens.accept("," if arguments else "("):
        if depth >= MAX_NESTING:
            raise TemplateError(tokens.place, f"arguments nest deeper than {MAX_NESTING}")
        arguments.append(_words(tokens, module, depth + 1, (",", ")")))
    if arguments:
        tokens.expect(")")
    return tuple(arguments)


def _picture(tokens: Tokens) -> Picture:
    partial = tokens.accept("...")
    stack = _picture_names(tokens)
    alt_stack = _picture_names(tokens) if tokens.accept("|") else None
    tokens.expect("]")
    return Picture(stack, alt_stack, partial)


def _picture_names(tokens: Tokens) -> tuple[str, ...]:
    names = []
    while tokens.next not in ("", "|", "]"):
        if not all(part.isidentifier() for part in tokens.next.removeprefix("=").split("/")):
            raise tokens.expected("an item's name")
        names.append(tokens.take())
    return tuple(names)


def _route(tokens: Tokens) -> Route:
    enter = [] if tokens.next == "|" else tokens.names()
    avoid = tokens.names() if tokens.accept("|") else []
    return Route(frozenset(name for _, name in enter), frozenset(name for _, name in avoid))
