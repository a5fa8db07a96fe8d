"""Reading one line of a template, token by token."""

import re

from kforge_script.template.syntax import Place, TemplateError

_TOKEN = re.compile(r'#.*|"[^"]*"|size\(@?\w+\)|->|[\[\]{}(),:|]|=(?!\w)|[^\s\[\]{}(),:|#"]+|\S')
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
