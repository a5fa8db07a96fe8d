"""Refusing a caller's wrong value by its name, before it can fail somewhere obscure."""

from types import UnionType

from kforge_script.errors import InputError


def unsigned(name: str, value: int, meaning: str = "", bits: int = 64) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value < 2**bits:
        shown = repr(value) if isinstance(value, int | float) else type(value).__name__
        meaning = meaning or f"an int from 0 to 2**{bits} - 1"
        raise InputError(f"{name} must be {meaning}, not {shown}")
    return value


def expect(name: str, value: object, kind: type | UnionType) -> None:
    if not isinstance(value, kind):
        wanted = getattr(kind, "__name__", kind)
        raise InputError(f"{name} must be of type {wanted}, not {type(value).__name__}")
