"""One line of code: its words, then a stack picture, a requirement and a route."""

from dataclasses import replace

from kforge_script.errors import InputError
from kforge_script.script import CODES
from kforge_script.script.assembly import assemble_word, opcode_named
from kforge_script.template.syntax import Module, Picture, Requirement, Route, TemplateError, Word
from kforge_script.template.tokens import Tokens

MAX_NESTING = 32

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


def _words(tokens: Tokens, module: Module, depth: int) -> list[Word]:
    words = []
    while (token := tokens.next) not in ("", "[", "}", "require", "->"):
        place = tokens.place
        if token == "{":
            if depth >= MAX_NESTING:
                raise TemplateError(place, f"braces nest deeper than {MAX_NESTING}")
            tokens.take()
            words.append(Word("quote", place, body=_words(tokens, module, depth + 1)))
            tokens.expect("}")
        elif token[0] in "$@":
            words.append(Word("field" if token[0] == "$" else "fragment", place, tokens.take()[1:]))
        elif token.startswith("size("):
            words.append(Word("size", place, tokens.take()[5:-1].removeprefix("@")))
        elif (token in module.fields or token in module.fragments) and opcode_named(token) is None:
            meant = f"{'$' if token in module.fields else '@'}{token}"
            raise TemplateError(place, f"`{token}` is not an opcode; did you mean `{meant}`?")
        else:
            words.append(Word("code", place, code=parse_literal(tokens)))
    return words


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
