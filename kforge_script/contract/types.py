"""The types of parameters, state and witness items. No value is ever padded or cut."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Any

from kforge_script.errors import InputError
from kforge_script.script import ScriptError, encode_number, is_true
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.script.numbers import decode_number, encode_fixed
from kforge_script.tx import Address, ScriptPublicKey
from kforge_script.tx.amounts import MAX_SOMPI, typed_kas
from kforge_script.tx.curve import is_ecdsa_key, is_schnorr_key
from kforge_script.tx.parts import KIND_NAMES, SEQUENCE_MASK
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

_LARGEST = 2**63 - 1


@dataclass(frozen=True)
class Type:
    """`accept` vets what a caller gives. `write` and `read` turn it into a stack item and back.

    `size` is the item's width where that is fixed.
    """

    name: str
    accept: Callable[[Any], Any]
    from_text: Callable[[str], Any]
    size: int | None = None
    read: Callable[[bytes], Any] = bytes
    write: Callable[[Any], bytes] = bytes

    @cached_property
    def codec(self) -> Any:
        """Its declaration in Construct, which is slow to load, so reading a script does without."""
        from construct import Bytes, ExprAdapter, GreedyBytes

        item = GreedyBytes if self.size is None else Bytes(self.size)
        return ExprAdapter(item, lambda data, _: self.read(data), lambda one, _: self.write(one))

    def decode(self, item: bytes) -> Any:
        """The value in an item, or None if the item is not of this type."""
        try:
            return self.read(item) if self.size in (None, len(item)) else None
        except ScriptError:
            return None


def _kind(value: object) -> str:
    return f"a value of type {type(value).__name__}"


def _hex(text: str) -> bytes:
    if not re.fullmatch(r"(0[xX])?([0-9a-fA-F]{2})*", text):
        raise InputError("must be hex, two digits to a byte")
    return bytes.fromhex(text.lower().removeprefix("0x"))


def will_sign(value: Any) -> bool:
    """A signer, a `Signature`, or the public key of someone who signs later."""
    if isinstance(value, bytes):
        return len(value) in (32, 33)
    return isinstance(value, Address) or hasattr(value, "public") or hasattr(value, "signer")


def byte_string(name: str, size: int | None) -> Type:
    def accept(value: Any) -> bytes:
        if not isinstance(value, bytes | bytearray):
            raise InputError(f"must be bytes, not {_kind(value)}")
        if size not in (None, len(value)):
            raise InputError(f"must have {size} bytes, not {len(value)}")
        return bytes(value)

    return Type(name, accept, _hex, size)


def _key(name: str, size: int, is_key: Callable[[bytes], bool]) -> Type:
    accept_bytes = byte_string(name, size).accept

    def accept(value: Any) -> bytes:
        if isinstance(value, Address):
            if value.script.kind == "script-hash":
                raise InputError("must be a key, and this address is a script's")
            value = value.script.payload
        key = accept_bytes(getattr(value, "public", value))
        if not is_key(key):
            raise InputError("must be a public key, and this is not a point on the curve")
        return key  # type: ignore[no-any-return]

    def from_text(text: str) -> Address | bytes:
        return Address.parse(text) if ":" in text else _hex(text)

    return Type(name, accept, from_text, size)


def _whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9][0-9_]{0,30}", text) or "__" in text or text[-1] == "_":
        raise InputError("must be a whole number in digits, with no unit; money here is in sompi")
    return int(text)


def _integer(name: str, low: int, high: int, meaning: str) -> Type:
    def accept(value: Any) -> int:
        if isinstance(value, timedelta | datetime):
            raise InputError(f"is {meaning}, not {_kind(value)} in seconds")
        if isinstance(value, bool) or not isinstance(value, int):
            raise InputError(f"must be an int, not {_kind(value)}")
        if not low <= value <= high:
            raise InputError(f"is {meaning}, from {low:,} to {high:,}{_other_unit(name, value)}")
        return value

    from_text = typed_kas if name == "sompi" else _whole
    return Type(name, accept, from_text, None, decode_number, encode_number)


def _fixed(number: Type) -> Type:
    return replace(number, size=8, write=lambda value: encode_fixed(value, 8))


def _other_unit(name: str, value: int) -> str:
    if name in ("daa", "daa_score") and value >= LOCK_TIME_THRESHOLD:
        return "; this looks like a time in milliseconds"
    if name == "time" and 0 < value < LOCK_TIME_THRESHOLD:
        return "; this would be read as a DAA score, so it may be in seconds"
    return ""


def _accept_bool(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be True or False, not {_kind(value)}")
    return value


def _bool_from_text(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise InputError("must be true or false")
    return text.lower() in ("true", "1")


def _address(name: str, size: int | None) -> Type:
    def accept(value: Any) -> ScriptPublicKey:
        script = value.script if isinstance(value, Address) else value
        if not isinstance(script, ScriptPublicKey) or script.kind is None:
            raise InputError(f"must be an Address or a standard script, not {_kind(value)}")
        if size and script.kind != "pubkey":
            raise InputError(f"must be a Schnorr key's address, not {KIND_NAMES[script.kind]}")
        return script

    read, write = ScriptPublicKey.from_prefixed, attrgetter("prefixed")
    return Type(name, accept, Address.parse, size, read, write)


BOOL = Type("bool", _accept_bool, _bool_from_text, None, is_true, encode_number)
TYPES = {
    each.name: each
    for each in (
        BOOL,
        byte_string("bytes", None),
        byte_string("signature", 65),
        byte_string("data_signature", 64),
        _key("pubkey", 32, is_schnorr_key),
        _key("ecdsa_pubkey", 33, is_ecdsa_key),
        _integer("number", -_LARGEST, _LARGEST, "a number"),
        _fixed(_integer("int64", -_LARGEST, _LARGEST, "a number")),
        _integer("sompi", 0, MAX_SOMPI, "an amount in sompi"),
        _integer("daa", 0, SEQUENCE_MASK, "a wait in DAA score (ten a second)"),
        _integer("daa_score", 1, LOCK_TIME_THRESHOLD - 1, "a DAA score"),
        _integer("time", LOCK_TIME_THRESHOLD, _LARGEST, "a Unix time in milliseconds"),
        _address("address", None),
        _address("key_address", 36),
    )
}


NUMBER_TYPES = ("number", "int64", "sompi", "daa", "daa_score", "time")


def as_state(kind: Type) -> Type:
    """A number in state has eight bytes whatever it holds, as in KCC-1."""
    return _fixed(kind) if kind.name in NUMBER_TYPES else kind


def type_named(name: str) -> Type | None:
    sized = re.fullmatch(r"bytes([1-9][0-9]{0,6})", name)
    if sized and int(sized[1]) <= MAX_SCRIPT_SIZE:
        return byte_string(name, int(sized[1]))
    return TYPES.get(name)
