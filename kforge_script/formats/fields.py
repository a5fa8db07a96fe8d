"""Typed values out of parsed JSON. Whatever is wrong is named by its path."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from kforge_script.errors import InputError

T = TypeVar("T")

_KINDS: dict[type, str] = {
    bool: "true or false",
    dict: "an object",
    float: "a number with a point or an exponent",
    int: "a number",
    list: "a list",
    str: "text",
    type(None): "null",
}


def kind_of(value: object) -> str:
    """What a value is. Errors never quote one, since it may be a secret in the wrong place."""
    return _KINDS.get(type(value)) or f"a {type(value).__name__}"


@lru_cache(maxsize=512)
def _forms_of(names: str) -> tuple[str, ...]:
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", names).lower()
    pascal_case = [name[0].upper() + name[1:] for name in names.split()]
    return tuple(dict.fromkeys([*f"{names} {snake_case}".split(), *pascal_case]))


def parse_hex(text: str, name: str, size: int | None = None) -> bytes:
    """Hex in either case, with or without 0x."""
    digits = text.strip()
    if digits[:2] in ("0x", "0X"):
        digits = digits[2:]
    try:
        data = bytes.fromhex(digits)
    except ValueError:
        stray = re.search(r"[^0-9a-fA-F \t\r\n]", digits)
        fault = f"digit {stray.start() + 1} is {stray[0]!r}" if stray else "a byte has one digit"
        raise InputError(f"{name} is not hex: {fault}") from None
    if size is not None and len(data) != size:
        raise InputError(f"{name} must have {size} bytes, not {len(data):,}")
    return data


class Fields:
    """One JSON object.

    `names` is a field's name in camelCase, or several with spaces between, and snake_case and
    PascalCase are found too. A field that is absent or null gives the `default`, or is an error.
    """

    __slots__ = ("_name", "_parent", "data")

    def __init__(self, data: object, name: str = "", parent: "Fields | None" = None) -> None:
        self._name, self._parent = name, parent
        if type(data) is not dict and not isinstance(data, Mapping):
            raise InputError(f"{self.path or 'the value'} must be an object, not {kind_of(data)}")
        self.data: Mapping[str, Any] = data

    @property
    def path(self) -> str:
        """Worked out only when asked, as it costs more than reading the fields."""
        return self._parent.path_to(self._name) if self._parent else self._name

    def get(self, names: str) -> Any:
        data = self.data
        for name in _forms_of(names):
            if name in data and (value := data[name]) is not None:
                return value
        return None

    def has(self, names: str) -> bool:
        """Whether the field is written, if only as null."""
        return not self.data.keys().isdisjoint(_forms_of(names))

    def is_null(self, names: str) -> bool:
        return self.get(names) is None and self.has(names)

    def path_to(self, names: str) -> str:
        forms = _forms_of(names)
        name = forms[0]
        for form in forms:
            if form in self.data:
                name = form
                if self.data[name] is not None:
                    break
        return f"{self.path}.{name}" if self.path else name

    def error(self, names: str, complaint: str) -> InputError:
        return InputError(f"{self.path_to(names)} {complaint}")

    def _wrong(self, names: str, wanted: str) -> InputError:
        if not self.has(names):
            return self.error(names, "is missing")
        return self.error(names, f"must be {wanted}, not {kind_of(self.get(names))}")

    def integer(self, names: str, bits: int = 64, default: int | None = None) -> int:
        """An unsigned number, or its decimal digits as text. A float may have been rounded."""
        value = self.get(names)
        if type(value) is int and not value >> bits:
            return value
        if value is None and default is not None:
            return default
        if type(value) is str:
            if not re.fullmatch(r"\s*-?[0-9]{1,100}\s*", value):
                raise self.error(names, "must be a whole number, in decimal digits alone")
            value = int(value.strip())
        if type(value) is not int:
            raise self._wrong(names, "a whole number")
        if value < 0 or value >> bits:
            rounded = 0 <= value - 2**64 < 2**11
            hint = "; JavaScript rounded it, as it does any number above 2^53, so pass it as text"
            raise self.error(names, f"must be from 0 to {2**bits - 1}{hint * rounded}")
        return value

    def omissible(self, names: str, bits: int) -> int:
        """A number that gRPC leaves out when it is zero. A null is no number."""
        return self.integer(names, bits) if self.has(names) else 0

    def hex(self, names: str, size: int | None = None, default: bytes | None = None) -> bytes:
        """Empty text gives the default too, since that is how gRPC writes an absent value."""
        value = self.get(names)
        if default is not None and value in (None, ""):
            return default
        if not isinstance(value, str):
            if not isinstance(value, bytes):
                raise self._wrong(names, "hex text")
            value = value.hex()
        try:
            return parse_hex(value, "", size)
        except InputError as error:  # Finding the path costs more than reading the hex.
            raise self.error(names, str(error).lstrip()) from None

    def text(self, names: str, default: str | None = None) -> str:
        value = self.get(names)
        if value is None:
            value = default
        if not isinstance(value, str):
            raise self._wrong(names, "text")
        return value

    def parsed(self, names: str, parse: Callable[[str], T]) -> T:
        """Text with a form of its own, such as an address."""
        text = self.text(names)
        try:
            return parse(text)
        except InputError as error:
            raise self.error(names, f"is wrong: {error}") from None

    def flag(self, names: str) -> bool:
        value = self.get(names)
        if value is not None and not isinstance(value, bool):
            raise self._wrong(names, "true or false")
        return bool(value)

    def child(self, names: str) -> "Fields":
        if found := self.optional(names):
            return found
        raise self._wrong(names, "an object")

    def optional(self, names: str) -> "Fields | None":
        value = self.get(names)
        return None if value is None else Fields(value, names, self)

    def children(self, names: str, limit: int) -> list["Fields"]:
        """A list of objects. One that is absent or null is empty."""
        values = self.get(names)
        if values is None:
            return []
        if not isinstance(values, (list, tuple)):
            raise self._wrong(names, "a list")
        if len(values) > limit:
            raise self.error(names, f"has {len(values):,} items, over the limit of {limit:,}")
        path = self.path_to(names)
        return [Fields(value, f"{path}[{index}]") for index, value in enumerate(values)]
