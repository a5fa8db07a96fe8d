"""Expanded words and field values to bytes."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from kforge_script.errors import InputError
from kforge_script.script import push, push_number
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.template.expansion import Expansion
from kforge_script.template.syntax import Word

# Finished bytes, the key of a push that depends on the values, or a quoted script.
Piece = bytes | str | list["Piece"]

# Joining without end would copy a long script again and again.
_MAX_JOINED = 1_000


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


class Linker:
    def __init__(self, expansion: Expansion) -> None:
        self.words, self._stretches = expansion.words, expansion.measured

    @cached_property
    def _code(self) -> list[Piece]:
        """Made late, as most templates that are read are only compared with some script."""
        return _pieces(self.words)

    @cached_property
    def _measured(self) -> dict[str, list[Piece]]:
        return {f"size({name})": _pieces(words) for name, words in self._stretches.items()}

    def link(self, fields: Mapping[str, bytes]) -> tuple[bytes, dict[str, bytes]]:
        """The script, and every push in it that is not a constant."""
        pushes = {**fields, **dict.fromkeys(self._measured, push_number(0))}
        # A size may count its own push. Sizes only grow from zero, so they settle.
        while True:
            sizes = {key: push_number(len(_render(p, pushes))) for key, p in self._measured.items()}
            settled = all(len(size) == len(pushes[key]) for key, size in sizes.items())
            pushes |= sizes
            if settled:
                return _render(self._code, pushes), pushes
