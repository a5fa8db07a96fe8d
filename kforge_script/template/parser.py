"""A template's text to a `Module`: declarations, blocks and imports."""

import re
from collections.abc import Callable

from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.script import pushed_items
from kforge_script.template.code_lines import MAX_NESTING, parse_code, parse_literal
from kforge_script.template.expansion import WHOLE_SCRIPT
from kforge_script.template.syntax import Branch, Field, Module, Place, TemplateError, Word
from kforge_script.template.tokens import Tokens
from kforge_script.template.types import BOOL, TYPES, Type, type_named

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
        if tokens.next in ("fragment", "when", "otherwise", "end"):
            _block(tokens, module, blocks, words)
        elif tokens.next not in ("param", "state", "option", "branch", "import"):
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
        _refuse_reserved(block.name, "fragment", block.place)
        _define(module, block)
        blocks.append((block, block.body))
    elif keyword == "when":
        if len(blocks) >= MAX_NESTING:
            raise TemplateError(place, f"blocks nest deeper than {MAX_NESTING}")
        block = Word("when", tokens.place, tokens.name())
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


def _define(module: Module, thing: Field | Word) -> None:
    if isinstance(thing, Field):
        first: Field | Word = module.fields.setdefault(thing.name, thing)
    else:
        first = module.fragments.setdefault(thing.name, thing)
    if first is not thing:
        raise TemplateError(thing.place, f"`{thing.name}` is declared already, at {first.place}")


def _declaration(tokens: Tokens, module: Module, importer: Importer) -> None:
    keyword, place = tokens.take(), tokens.place
    if keyword == "import":
        imported = importer(tokens.quoted(), place)
        module.texts |= imported.texts
        for thing in (*imported.fields.values(), *imported.fragments.values()):
            _define(module, thing)  # type: ignore[arg-type]
    elif keyword == "branch":
        module.branches.append(_branch(tokens))
    else:
        names = tokens.names()
        kind = BOOL if keyword == "option" else _type(tokens)
        if keyword == "state" and kind.size is None and kind is not BOOL:
            reason = f"state needs a fixed width, which `{kind.name}` lacks"
            raise TemplateError(place, f"{reason}; use int64, bool, bytesN, a key or key_address")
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
