"""What a template's text means, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kforge_script.contract.model import Branch, Field, Picture, Place, Requirement, Route
from kforge_script.script import OPCODES, Opcode

MAX_NESTING = 32
WHOLE_SCRIPT = "self"
LIBRARY = "<state>"  # the file name in the places of the shipped library


class Word(NamedTuple):
    """One step of a template's code.

    | Kind       | Stands for                                                  |
    | `code`     | the bytes in `code`                                         |
    | `field`    | a push of the parameter, state, constant or argument `name` |
    | `size`     | a push of the size of fragment `name`, `self` or a field    |
    | `quote`    | a push of the bytes of `body`                               |
    | `picture`  | no bytes                                                    |
    | `fragment` | the words of fragment `name`; gone after expansion          |
    | `when`     | `body` if option `name` is set, else `otherwise`; gone too  |
    | `repeat`   | `body` several times, counted in `name`; gone too           |
    | `offset`   | a push of where a field's value stands; becomes a `size`    |

    `arguments` are a fragment's, or the one field or count that another kind is about.
    """

    kind: Literal[
        "code", "field", "size", "quote", "picture", "fragment", "when", "repeat", "offset"
    ]
    place: Place
    name: str = ""
    code: bytes = b""
    body: Sequence["Word"] = ()
    otherwise: Sequence["Word"] = ()
    picture: Picture | None = None
    requirement: Requirement | None = None
    route: Route | None = None
    arguments: tuple[Sequence["Word"], ...] = ()
    parameters: tuple[str, ...] = ()
    calls: tuple[Place, ...] = ()  # the uses that led to a fragment's own requirement

    @property
    def opcode(self) -> Opcode | None:
        return OPCODES[self.code[0]] if self.code else None

    @property
    def opcode_name(self) -> str:
        return OPCODES[self.code[0]].name if self.code else ""


@dataclass
class Module:
    """One parsed file. Its imports add fields, constants and fragments, never code or branches."""

    fields: dict[str, Field] = field(default_factory=dict)
    constants: dict[str, Word] = field(default_factory=dict)
    fragments: dict[str, Word] = field(default_factory=dict)
    branches: list[Branch] = field(default_factory=list)
    code: list[Word] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # of this file and its imports
