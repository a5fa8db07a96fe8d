"""A template's text, and the files that it imports, to a `Module`."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Branch, Field, Picture, Place, Requirement, Route
from kforge_script.contract.types import BOOL, TYPES, Type, as_state, type_named
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.errors import InputError
from kforge_script.files import read_text
from kforge_script.script import pushed_items
from kforge_script.script.assembly import OPENERS, assemble_word, opcode_named
from kforge_script.template.syntax import LIBRARY, MAX_NESTING, WHOLE_SCRIPT, Module, Word

MAX_SOURCE_SIZE = 1_000_000
MAX_IMPORTS = 32

# These are arguments of `compile` and `spend`, beside which a template's own names are passed.
SPEND_OPTIONS = {"outputs", "payer", "coins", "fee", "fee_rate", "max_fee", "version"}
SPEND_OPTIONS |= {"lock_time", "sequence", "payload", "lane", "gas", "oracle", "checked"}
_RESERVED = {"field": {"network"}, "witness": SPEND_OPTIONS | {"to"}, "fragment": {WHOLE_SCRIPT}}
_DECLARATIONS = ("param", "state", "option", "const", "branch", "import")

_TOKEN = re.compile(
    r'#.*|"[^"]*"|size\([@$]?\w+\)|offset\(\$\w+\)|->|[\[\]{}(),:|]|=(?!\w)|[^\s\[\]{}(),:|#"]+|\S'
)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")

# Not `splitlines`: it also breaks where editors do not, so that code could hide in a comment.
_LINE_BREAK = re.compile(r"\r\n?|\n")


class Tokens:
    """`next` is the next token, or no text at the end of a line."""

    def __init__(self, file: str, text: str) -> None:
        self._file, self.next = file, ""
        self._lines = enumerate(_LINE_BREAK.split(text.removeprefix("\ufeff")), 1)

    def next_line(self) -> bool:
        """Go on to the next line that has a token, if there is one."""
        if self.next:
            raise self.expected("the end of the line")
        for number, text in self._lines:
            if found := [(t[0], t.start() + 1) for t in _TOKEN.finditer(text) if t[0][0] != "#"]:
                # Columns count characters, so a tab is shown one wide to keep the caret true.
                self._number, self._text = number, text.replace("\t", " ")
                self._left = iter([*found, ("", found[-1][1] + len(found[-1][0]))])
                self.next, self._column = next(self._left)
                if stray := [column for token, column in found if token == '"']:
                    place = self.place._replace(column=stray[0])
                    raise TemplateError(place, "this quote is never closed")
                return True
        return False

    @property
    def place(self) -> Place:
        return Place(self._file, self._number, self._column, self._text)

    def take(self) -> str:
        if token := self.next:
            self.next, self._column = next(self._left)
        return token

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


class Importer:
    """Reads a file with its imports. With `texts` those are found there, and not on the disk."""

    def __init__(self, texts: Mapping[str, str] | None = None) -> None:
        self._texts = texts
        self._resolve = os.path.realpath if texts is None else os.path.normpath
        self._modules: dict[str, Module | None] = {}  # None while a file is being read

    def parse(self, text: str, path: Path, label: str) -> Module:
        """`label` is the file's name in places."""
        self._modules[self._resolve(path)] = None
        module, tokens, imported = Module(texts={label: text}), Tokens(label, text), set[str]()
        while tokens.next_line():
            if tokens.accept("import"):
                other = self._import(tokens, path, imported)
                module.texts |= other.texts
                for things in (other.fields, other.constants, other.fragments):
                    for thing in things.values():
                        _define(module, thing)
            elif tokens.accept("fragment"):
                _define(module, _with_body(_fragment(tokens), tokens, module, 1))
            elif tokens.next in _DECLARATIONS:
                _declaration(tokens, module)
            else:
                module.code += _statement(tokens, module, 0)
        self._modules[self._resolve(path)] = module
        return module

    def _import(self, tokens: Tokens, importer: Path, imported: set[str]) -> Module:
        place, texts = tokens.place, self._texts
        if tokens.accept("state"):
            return _library()
        name = tokens.quoted()
        if not name.endswith(".kasm") or not name.isprintable():
            raise TemplateError(place, "only a .kasm file can be imported")
        path, label = importer.parent / name, os.path.normpath(Path(place.file).parent / name)
        if (real := self._resolve(path)) in imported:
            raise TemplateError(place, f"{name} is imported already")
        imported.add(real)
        if module := self._modules.get(real):
            return module
        if real in self._modules:
            raise TemplateError(place, f"{name} imports itself")
        if len(self._modules) > MAX_IMPORTS:
            raise TemplateError(place, f"a template imports at most {MAX_IMPORTS} files")
        if texts is not None and label not in texts:
            raise TemplateError(place, f"{name} is not among the stored files")
        try:
            text = read_text(path, MAX_SOURCE_SIZE) if texts is None else texts[label]
        except InputError as error:
            raise TemplateError(place, str(error)) from None
        return self.parse(text, path, label)


@cache
def _library() -> Module:
    from pkgutil import get_data  # In a browser, the package is in an archive.

    text = (get_data(__name__, "state.kasm") or b"").decode()
    return Module(fragments=Importer({}).parse(text, Path(LIBRARY), LIBRARY).fragments)


def _statement(tokens: Tokens, module: Module, depth: int) -> list[Word]:
    """A line of code, or a whole block, inside `depth` blocks."""
    place, keyword = tokens.place, tokens.next
    if keyword in _DECLARATIONS:
        raise TemplateError(place, f"`{keyword}` cannot stand inside a block")
    if keyword == "fragment":
        raise TemplateError(place, "a fragment cannot be defined inside a block")
    if keyword in ("otherwise", "end"):
        raise TemplateError(place, f"`{keyword}` has no block to belong to")
    if keyword not in ("when", "repeat"):
        return _code(tokens, module)
    if depth >= MAX_NESTING:
        raise TemplateError(place, f"blocks nest deeper than {MAX_NESTING}")
    block = _condition(tokens) if tokens.take() == "when" else _repetition(tokens, module)
    return [_with_body(block, tokens, module, depth + 1)]


def _with_body(block: Word, tokens: Tokens, module: Module, depth: int) -> Word:
    words = body = list[Word]()
    while tokens.next_line():
        place = tokens.place
        if tokens.accept("end"):
            return block._replace(body=body, otherwise=() if words is body else words)
        if not tokens.accept("otherwise"):
            words += _statement(tokens, module, depth)
        elif block.kind == "when" and words is body:
            words = []
        else:
            raise TemplateError(place, "`otherwise` belongs once in a `when` block")
    raise TemplateError(block.place, "this block has no `end`")


def _fragment(tokens: Tokens) -> Word:
    place, name, parameters = tokens.place, tokens.name(), tuple[str, ...]()
    if tokens.accept("("):
        parameters = tuple(each for _, each in tokens.names())
        if len(set(parameters)) < len(parameters):
            raise TemplateError(place, "the fragment has two arguments of one name")
        tokens.expect(")")
    _refuse_reserved(name, "fragment", place)
    return Word("fragment", place, name, parameters=parameters)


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


def _declaration(tokens: Tokens, module: Module) -> None:
    keyword, place = tokens.take(), tokens.place
    if keyword == "const":
        name = tokens.name()
        tokens.expect("=")
        value_place, code = tokens.place, _literal(tokens) if tokens.next else b""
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
    value_place, items = tokens.place, pushed_items(_literal(tokens))
    if not items or kind.decode(items[0]) is None:
        raise TemplateError(value_place, f"this is not a value of type `{kind.name}`")
    return Field(name, kind, "witness", place, items[0])


def _code(tokens: Tokens, module: Module) -> list[Word]:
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
            words = [word._replace(requirement=Requirement(text, place, why)) for word in words]
        elif words and words[-1].opcode_name in OPENERS and tokens.accept("->"):
            words[-1] = words[-1]._replace(route=_route(tokens))
        elif tokens.next == "->":
            raise TemplateError(place, "a route belongs after OpIf or OpNotIf")
        else:
            raise tokens.expected("code first, then a [picture], `require` or `->`")
    return words + pictures


def _literal(tokens: Tokens) -> bytes:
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
            words.append(Word("code", place, code=_literal(tokens)))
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
