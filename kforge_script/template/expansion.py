"""Writing out fragments, options and repetitions, which leaves one word for each instruction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from kforge_script.contract import Field, Place, Requirement, TemplateError
from kforge_script.contract.types import BOOL, NUMBER_TYPES
from kforge_script.script import decode_number, push_number, pushed_items
from kforge_script.script.instructions import push_data
from kforge_script.template.syntax import LIBRARY, MAX_NESTING, WHOLE_SCRIPT, Module, Word

MAX_WORDS = 100_000
MAX_BYTES = 4_000_000
MAX_REPEATS = 1_000


class _Scope(NamedTuple):
    """Where words are written out. Each of its `arguments` keeps the scope that gave it.

    The library's words stand at the `place` that uses them, where traces and coverage can see them.
    """

    fragments: tuple[str, ...] = ()
    depth: int = 0
    requirement: Requirement | None = None
    arguments: "Mapping[str, tuple[Sequence[Word], _Scope]]" = MappingProxyType({})
    place: Place | None = None
    measuring: bool = False
    calls: tuple[Place, ...] = ()


class Expansion:
    """A module's code under one choice of options, and each stretch whose size it takes."""

    def __init__(self, module: Module, options: Iterable[tuple[str, bool]]) -> None:
        self._module, self.options = module, dict(options)
        self.visits = self._bytes = 0
        self._unmeasured: list[Word] = []
        self.used: set[str] = set()
        self.words = list(self._expand(module.code, _Scope()))
        self.measured: dict[str, list[Word]] = {}
        while self._unmeasured:
            word = self._unmeasured.pop()
            if word.name not in self.measured:
                self.measured[word.name] = self._stretch(word)

    def _stretch(self, word: Word) -> list[Word]:
        if word.name == WHOLE_SCRIPT:
            return self.words
        if not word.name.startswith("$"):
            return list(self._fragment(word, _Scope(measuring=True)))
        name = word.name[1:]
        if sum(1 for each in _flat(self.words) if (each.kind, each.name) == ("field", name)) != 1:
            reason = f"push `${name}` exactly once, or its successor would keep an old copy"
            raise TemplateError(word.place, reason)
        for position, each in enumerate(self.words):
            if (each.kind, each.name) == ("field", name):
                width = self._state_width(name)
                header = push_data(bytes(width))[:-width]
                return [*self.words[:position], Word("code", word.place, code=header)]
        raise TemplateError(word.place, f"`${name}` stands only inside braces")

    def _state_width(self, name: str) -> int:
        """A bool has none, as its push is one opcode."""
        field = self._module.fields.get(name)
        return (field.type.size or 0) if field and field.role == "state" else 0

    def _expand(self, words: Iterable[Word], scope: _Scope) -> Iterator[Word]:
        for word in words:
            if scope.place:
                word = word._replace(place=scope.place)
            self._count(word)
            if scope.depth > MAX_NESTING:
                raise TemplateError(word.place, f"the code nests deeper than {MAX_NESTING}")
            if scope.calls and word.requirement:
                word = word._replace(calls=scope.calls)
            if scope.requirement:
                word = word._replace(requirement=_within(scope.requirement, word.requirement))
            if word.kind in ("code", "picture"):
                yield word
            else:
                inner = scope._replace(depth=scope.depth + 1, requirement=word.requirement)
                yield from self._written_out(word, inner)

    def _written_out(self, word: Word, scope: _Scope) -> Iterator[Word]:
        if word.kind == "fragment":
            yield from self._fragment(word, scope)
        elif word.kind == "when":
            yield from self._expand(
                word.body if self._holds(word, scope) else word.otherwise, scope
            )
        elif word.kind == "repeat":
            for turn in range(self._turns(word, scope)):
                self._count(word)
                index = [Word("code", word.place, code=push_number(turn))], _Scope()
                turning = scope._replace(arguments={**scope.arguments, word.name: index})
                yield from self._expand(word.body, turning)
        elif word.kind == "quote":
            yield word._replace(
                body=list(self._expand(word.body, scope._replace(requirement=None)))
            )
        elif word.kind == "field":
            yield from self._value(word, scope)
        elif word.kind == "size" and word.arguments:
            width = self._state_width(self._state_in(word, scope).name) or 1
            yield word._replace(kind="code", code=push_number(width))
        else:
            if word.kind == "offset":
                word = word._replace(kind="size", name=f"${self._state_in(word, scope).name}")
            self._unmeasured.append(word)
            yield word

    def _value(self, word: Word, scope: _Scope) -> Iterator[Word]:
        if word.name in scope.arguments:
            words, giver = scope.arguments[word.name]
            here = scope._replace(fragments=giver.fragments, arguments=giver.arguments)
            yield from self._expand(words, here._replace(place=word.place))
        elif constant := self._module.constants.get(word.name):
            yield from self._expand([word._replace(kind="code", code=constant.code)], scope)
        elif scope.measuring and (width := self._state_width(word.name)):
            # State of a fixed width can be measured without a value.
            yield from self._expand([Word("code", word.place, code=push_data(bytes(width)))], scope)
        else:
            self._use(word, ("param", "state"))
            yield word

    def _only(self, word: Word, scope: _Scope) -> Word | None:
        """What a word's one operand stands for, if that is a single word."""
        found = list(self._expand(word.arguments[0], scope._replace(measuring=False)))
        return found[0] if len(found) == 1 else None

    def _state_in(self, word: Word, scope: _Scope) -> Field:
        only = self._only(word, scope)
        field = self._module.fields[only.name] if only and only.kind == "field" else None
        if field is None or field.role != "state":
            raise TemplateError(word.place, "this takes a field of the state, as in `$count`")
        return field

    def _turns(self, word: Word, scope: _Scope) -> int:
        only = self._only(word, scope)
        items = pushed_items(only.code) if only else None
        if not items or len(items[0]) > 2 or not 0 <= decode_number(items[0]) <= MAX_REPEATS:
            raise TemplateError(word.place, f"`repeat` takes a constant from 0 to {MAX_REPEATS:,}")
        return decode_number(items[0])

    def _holds(self, word: Word, scope: _Scope) -> bool:
        if word.arguments:
            kind = self._state_in(word, scope).type
            return kind is BOOL if word.name == "bool" else kind.name in NUMBER_TYPES
        self._use(word, ("option",))
        return self.options[word.name]

    def _count(self, word: Word) -> None:
        self.visits += 1
        self._bytes += len(word.code)
        if self.visits > MAX_WORDS or self._bytes > MAX_BYTES:
            limit = f"{MAX_WORDS:,} words" if self.visits > MAX_WORDS else f"{MAX_BYTES:,} bytes"
            raise TemplateError(word.place, f"the template expands past {limit}")

    def _fragment(self, use: Word, scope: _Scope) -> Iterator[Word]:
        fragment, within = self._module.fragments.get(use.name), scope.fragments
        if fragment is None:
            raise TemplateError(use.place, f"there is no fragment `{use.name}`")
        if use.name in within:
            loop = " -> ".join((*within[within.index(use.name) :], use.name))
            raise TemplateError(use.place, f"fragment `{use.name}` includes itself: {loop}")
        if len(use.arguments) != len(fragment.parameters):
            wanted = f"{use.name}({', '.join(fragment.parameters)})"
            raise TemplateError(use.place, f"the fragment is `{wanted}`")
        given = zip(fragment.parameters, use.arguments, strict=True)
        inside = scope._replace(
            fragments=(*within, use.name),
            calls=(use.place, *scope.calls),
            arguments={name: (words, scope) for name, words in given},
            place=use.place if fragment.place.file == LIBRARY else scope.place,
        )
        return self._expand(fragment.body, inside)

    def _use(self, word: Word, roles: tuple[str, ...]) -> None:
        field = self._module.fields.get(word.name)
        if field is None or field.role not in roles:
            raise TemplateError(word.place, f"there is no {' or '.join(roles)} `{word.name}`")
        self.used.add(word.name)


def _within(outer: Requirement, own: Requirement | None) -> Requirement:
    """A fragment's own check is a new requirement at each use that has one too."""
    if own is None or own == outer:
        return outer
    return Requirement(f"{outer.text}: {own.text}", own.place, own.redundant or outer.redundant)


def _flat(words: Iterable[Word]) -> Iterator[Word]:
    for word in words:
        yield word
        yield from _flat(word.body)
