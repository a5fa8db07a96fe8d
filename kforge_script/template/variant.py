"""A template's code under one choice of options: values to bytes, and bytes back to items."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache

from kforge_script.contract import Site
from kforge_script.errors import InputError
from kforge_script.script import OPCODES, Opcode, instructions, push, push_number
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.template.expansion import Expansion
from kforge_script.template.syntax import Word

# Finished bytes, the key of a push that depends on the values, or a quoted script.
Piece = bytes | str | list["Piece"]

# Joining without end would copy a long script again and again.
_MAX_JOINED = 1_000

# A line up to its notes: a picture, a requirement, a route or a comment.
_CODE = re.compile(r'(?:"[^"]*"|(?!\srequire\s*"|\s->)[^"#[])*')


def _piece_of(word: Word) -> Piece:
    if word.kind == "quote":
        return _pieces(word.body)
    return {"field": word.name, "size": f"size({word.name})"}.get(word.kind, word.code)


def _pieces(words: Iterable[Word]) -> list[Piece]:
    """Neighbouring constants are joined now, so that each compilation has little to do."""
    pieces: list[Piece] = [b""]
    for piece in map(_piece_of, words):
        last = pieces[-1]
        if isinstance(piece, bytes) and isinstance(last, bytes) and len(last) < _MAX_JOINED:
            pieces[-1] = last + piece
        else:
            pieces.append(piece)
    return pieces


def _render(pieces: list[Piece], pushes: Mapping[str, bytes]) -> bytes:
    script = bytearray()
    for piece in pieces:
        if isinstance(piece, bytes):
            script += piece
        else:
            script += pushes[piece] if isinstance(piece, str) else push(_render(piece, pushes))
        if len(script) > MAX_SCRIPT_SIZE:
            raise InputError(f"the script is longer than the limit of {MAX_SCRIPT_SIZE:,} bytes")
    return bytes(script)


def _read(script: bytes, words: Iterable[Word], items: dict[str, bytes]) -> bool:
    found = instructions(script)
    for word in words:
        if word.picture:
            continue
        if (instruction := next(found, None)) is None:
            return False
        offset, end, _, item = instruction
        if word.kind == "code":
            if script[offset:end] != word.code:
                return False
        elif item is None or (word.kind == "quote" and not _read(item, word.body, items)):
            return False
        elif word.kind == "field":
            items[word.name] = item
    return True


@lru_cache(maxsize=1)  # a line may have very many words
def _code_of(line: str) -> str:
    return line[: found.end()] if (found := _CODE.match(line)) else line


class Variant(Expansion):
    @cached_property
    def _code(self) -> list[Piece]:
        """Made late, as most templates that are read are only compared with some script."""
        return _pieces(self.words)

    @cached_property
    def _stretches(self) -> dict[str, list[Piece]]:
        return {f"size({name})": _pieces(words) for name, words in self.measured.items()}

    def link(self, fields: Mapping[str, bytes]) -> tuple[bytes, dict[str, bytes]]:
        """The script, and every push in it that is not a constant."""
        pushes = {**fields, **dict.fromkeys(self._stretches, push_number(0))}
        # A size may count its own push. Sizes only grow from zero, so they settle.
        while True:
            sizes = {
                key: push_number(len(_render(p, pushes))) for key, p in self._stretches.items()
            }
            settled = all(len(size) == len(pushes[key]) for key, size in sizes.items())
            pushes |= sizes
            if settled:
                return _render(self._code, pushes), pushes

    def items_in(self, script: bytes) -> dict[str, bytes] | None:
        """What stands where this code has fields, unless the rest differs."""
        items: dict[str, bytes] = {}
        return items if _read(script, self.words, items) else None

    @cached_property
    def sites(self) -> list[tuple[Opcode, Site]]:
        """Of each instruction. Op0 stands for any push that depends on the values."""
        code: list[tuple[Opcode, Site]] = []
        for word in self.words:
            if not word.picture:
                place = word.place._replace(text=_code_of(word.place.text))
                label = word.name if word.kind == "field" else ""
                site = Site(place, word.requirement, label, word.route, calls=word.calls)
                code.append((word.opcode or OPCODES[0], site))
            elif code:
                opcode, site = code[-1]
                code[-1] = opcode, site._replace(pictures=(*site.pictures, word.picture))
        return code
