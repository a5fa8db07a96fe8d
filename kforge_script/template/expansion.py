"""Writing out fragments and options, which leaves one word for each instruction."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Requirement
from kforge_script.script.instructions import push_data
from kforge_script.template.syntax import MAX_NESTING, WHOLE_SCRIPT, Module, Word

MAX_WORDS = 100_000
MAX_BYTES = 4_000_000


class Expansion:
    """A module's code under one choice of options, and each fragment whose size it takes."""

    def __init__(self, module: Module, options: Mapping[str, bool]) -> None:
        self._module, self._options = module, options
        self.visits = self._bytes = 0
        self._measuring = False
        self._unmeasured: list[Word] = []
        self.used: set[str] = set()
        self.words = list(self._expand(module.code, (), None))
        self.measured: dict[str, list[Word]] = {}
        self._measuring = True
        while self._unmeasured:
            word = self._unmeasured.pop()
            if word.name == WHOLE_SCRIPT:
                self.measured[word.name] = self.words
            elif word.name not in self.measured:
                self.measured[word.name] = list(self._fragment(word, (), None))

    def _expand(
        self, words: list[Word], within: tuple[str, ...], outer: Requirement | None
    ) -> Iterator[Word]:
        for word in words:
            if self._measuring and (width := self._width(word)):
                word = Word("code", word.place, code=push_data(bytes(width)))
            self._count(word)
            if len(within) > MAX_NESTING:
                raise TemplateError(word.place, f"the code nests deeper than {MAX_NESTING}")
            requirement = word.requirement or outer
            if word.kind == "fragment":
                yield from self._fragment(word, within, requirement)
            elif word.kind == "when":
                self._use(word, ("option",))
                chosen = word.body if self._options[word.name] else word.otherwise
                yield from self._expand(chosen, (*within, ""), outer)
            elif word.kind == "quote":
                body = list(self._expand(word.body, (*within, ""), None))
                yield replace(word, body=body, requirement=requirement)
            else:
                if word.kind == "field":
                    self._use(word, ("param", "state"))
                elif word.kind == "size":
                    self._unmeasured.append(word)
                inherits = requirement is not word.requirement
                yield replace(word, requirement=requirement) if inherits else word

    def _count(self, word: Word) -> None:
        self.visits += 1
        self._bytes += len(word.code)
        if self.visits > MAX_WORDS or self._bytes > MAX_BYTES:
            limit = f"{MAX_WORDS:,} words" if self.visits > MAX_WORDS else f"{MAX_BYTES:,} bytes"
            raise TemplateError(word.place, f"the template expands past {limit}")

    def _fragment(
        self, use: Word, within: tuple[str, ...], outer: Requirement | None
    ) -> Iterator[Word]:
        if use.name not in self._module.fragments:
            raise TemplateError(use.place, f"there is no fragment `{use.name}`")
        if use.name in within:
            loop = " -> ".join(filter(None, (*within[within.index(use.name) :], use.name)))
            raise TemplateError(use.place, f"fragment `{use.name}` includes itself: {loop}")
        return self._expand(self._module.fragments[use.name].body, (*within, use.name), outer)

    def _width(self, word: Word) -> int | None:
        """State of a fixed width can be measured without a value."""
        field = self._module.fields.get(word.name) if word.kind == "field" else None
        return field.type.size if field and field.role == "state" else None

    def _use(self, word: Word, roles: tuple[str, ...]) -> None:
        field = self._module.fields.get(word.name)
        if field is None or field.role not in roles:
            raise TemplateError(word.place, f"there is no {' or '.join(roles)} `{word.name}`")
        self.used.add(word.name)
