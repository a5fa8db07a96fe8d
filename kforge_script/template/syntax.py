"""What a template's text means, as plain data."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from construct import ConstructError, Struct, Terminated

from kforge_script.errors import InputError
from kforge_script.script import OPCODES, Opcode, ScriptError, is_true, pushed_items
from kforge_script.script.fields import Push
from kforge_script.template.types import Type
from kforge_script.tx import Address


class Place(NamedTuple):
    """A position in a source file, counted from 1, with the text of its line."""

    file: str
    line: int
    column: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def _printable(line: str) -> str:
    """One mark for each control or invisible character, so that the caret points at it."""
    return "".join(each if each.isprintable() else "\ufffd" for each in line)


def _without_secrets(line: str) -> str:
    """The file may be a key or a seed, given by mistake."""
    return re.sub(r"[0-9a-fA-F]{32,}", lambda run: run[0][:4].ljust(len(run[0]), "."), line)


class TemplateError(InputError):
    def __init__(self, place: Place, reason: str) -> None:
        start = max(0, place.column - 80)
        excerpt, caret = (
            _without_secrets(place.text)[start : start + 160],
            " " * (place.column - 1 - start) + "^",
        )
        lines = (f"{place}:{place.column}: {reason}", f"    {excerpt}", f"    {caret}")
        super().__init__("\n".join(map(_printable, lines)))
        self.place = place
        self.reason = reason


@dataclass(frozen=True)
class Field:
    """A named value. A witness item with a `constant` always holds that item."""

    name: str
    type: Type
    role: Literal["param", "state", "option", "witness"]
    place: Place
    constant: bytes | None = None

    def accept(self, value: Any, network: str | None = None) -> Any:
        """The value in its plain form, or an error that names this field."""
        value = self.parsed(value)
        try:
            if network and isinstance(value, Address):
                value.on(network)
            return self.type.accept(value)
        except InputError as error:
            raise self._blame(error) from None

    def parsed(self, value: Any) -> Any:
        """An address given as text becomes an `Address`. Any other value is left as it is."""
        is_address = isinstance(value, str) and self.type.from_text == Address.parse
        return self.from_text(value) if is_address else value

    def from_text(self, text: str) -> Any:
        """Read a value as typed on the command line, where amounts are in KAS."""
        try:
            return self.type.from_text(text.strip())
        except InputError as error:
            raise self._blame(error) from None

    def _blame(self, error: InputError) -> InputError:
        joint = " " if str(error).startswith(("must ", "is ")) else ": "
        return InputError(f"{self.name} ({self.type.name}){joint}{error}")


@dataclass(frozen=True)
class Branch:
    """One way to spend. Branches that share a name are its forms.

    It exists only when each option or state named in `conditions` has the value given there.
    """

    name: str
    witness: tuple[Field, ...]
    conditions: dict[str, bool]
    place: Place

    @cached_property
    def layout(self) -> Any:
        """The pushes below the redeem script, as a Construct."""
        return Struct(*(item.name / Push(item.type.codec) for item in self.witness), Terminated)

    def read_witness(self, pushes: bytes) -> dict[str, Any] | None:
        """The values in the pushes below the redeem script, if they have this branch's layout."""
        items = pushed_items(pushes)
        if items is None or len(items) != len(self.witness):
            return None
        for each, item in zip(self.witness, items, strict=True):
            if each.type.size not in (None, len(item)) or each.constant not in (None, item):
                return None
        try:
            parsed = self.layout.parse(pushes)
        except (ConstructError, ScriptError):
            return None
        return {each.name: parsed[each.name] for each in self.witness}

    def __str__(self) -> str:
        return f"{self.name}({', '.join(item.name for item in self.witness)})"


class Requirement(NamedTuple):
    """A line's `require` text. `redundant` gives the reason where no spend can fail it alone."""

    text: str
    place: Place
    redundant: str | None = None


class Picture(NamedTuple):
    """Names for the stack and the alt stack, top last. `partial` allows more items below."""

    stack: tuple[str, ...]
    alt_stack: tuple[str, ...] | None
    partial: bool


class Route(NamedTuple):
    """The branches that enter the first arm of an OpIf or OpNotIf, and those that do not."""

    enter: frozenset[str]
    avoid: frozenset[str]

    def allows(self, branch: str, enters: bool) -> bool:
        return branch not in (self.avoid if enters else self.enter)


@dataclass(frozen=True)
class Word:
    """One step of a template's code.

    | Kind       | Stands for                                                  |
    | `code`     | the bytes in `code`                                         |
    | `field`    | a push of the parameter or state `name`                     |
    | `size`     | a push of the size of fragment `name`, or of `self`         |
    | `quote`    | a push of the bytes of `body`                               |
    | `picture`  | no bytes                                                    |
    | `fragment` | the words of fragment `name`; gone after expansion          |
    | `when`     | `body` if option `name` is set, else `otherwise`; gone too  |
    """

    kind: Literal["code", "field", "size", "quote", "picture", "fragment", "when"]
    place: Place
    name: str = ""
    code: bytes = b""
    body: list["Word"] = field(default_factory=list)
    otherwise: list["Word"] = field(default_factory=list)
    picture: Picture | None = None
    requirement: Requirement | None = None
    route: Route | None = None

    @cached_property
    def opcode(self) -> Opcode | None:
        return OPCODES[self.code[0]] if self.code else None

    @cached_property
    def opcode_name(self) -> str:
        return self.opcode.name if self.opcode else ""

    def enters(self, condition: bytes) -> bool:
        """Whether this OpIf or OpNotIf takes its first arm."""
        return is_true(condition) == (self.opcode_name == "OpIf")


@dataclass
class Module:
    """One parsed file. Its imports add fields and fragments, never code or branches."""

    fields: dict[str, Field] = field(default_factory=dict)
    fragments: dict[str, Word] = field(default_factory=dict)
    branches: list[Branch] = field(default_factory=list)
    code: list[Word] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # of this file and its imports
