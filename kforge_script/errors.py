"""The three ways in which a request can fail. Each has its own exit status, and shows no key."""

import re
from reprlib import Repr
from types import UnionType

_SHORT = Repr()
_SHORT.maxstring = 44
_KEY_LIKE = re.compile(r"(?<![0-9a-fA-F])([0-9a-fA-F]{4})[0-9a-fA-F]{20,}+(?!:[0-9])")


def without_keys(text: str) -> str:
    """Long hex, cut to four digits. It may be a key or part of one, unless an outpoint's."""
    return _KEY_LIKE.sub(r"\1…", text)


def brief(value: object) -> str:
    """A value to quote in an error. Keys go first, as one that is cut would not look like one."""
    return _SHORT.repr(without_keys(value[:200]) if isinstance(value, str) else value)


def key_in(text: str) -> bytes | None:
    """The key that a text would be, however it is wrapped or quoted."""
    found = re.fullmatch(r"(?:0[xX])?([0-9a-fA-F]{64})", "".join(text.split()).strip("\"'"))
    return bytes.fromhex(found[1]) if found else None


class KforgeError(Exception):
    """The base of every error that kforge raises on purpose."""

    status = 2

    def __reduce__(self) -> tuple[object, ...]:
        """A process pool would rebuild it from its message, which some subclasses do not take."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class InputError(KforgeError, ValueError):
    """The input cannot be read, or the call makes no sense.

    These errors quote their input, which may be a key given by mistake, so here it is hidden.
    """

    def __init__(self, message: str) -> None:
        super().__init__(without_keys(message))


class RefusedError(KforgeError):
    """The request was understood, and the answer is no."""

    status = 1


class UndecidedError(KforgeError):
    """What we were given cannot settle the question."""

    status = 3


def unsigned(name: str, value: int, meaning: str = "", bits: int = 64) -> int:
    """Refuse a caller's wrong value by its name, before it can fail somewhere obscure."""
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**bits:
        shown = repr(value) if isinstance(value, int | float) else type(value).__name__
        meaning = meaning or f"an int from 0 to 2**{bits} - 1"
        raise InputError(f"{name} must be {meaning}, not {shown}")
    return value


def expect(name: str, value: object, kind: type | UnionType) -> None:
    if not isinstance(value, kind):
        wanted = getattr(kind, "__name__", kind)
        raise InputError(f"{name} must be of type {wanted}, not {type(value).__name__}")
