"""Values in words: by their type where it is known, and by their look where it is not."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from kforge_script.script import Instruction, as_assembly, decode_number, encode_number
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.spans import one_line
from kforge_script.tx import Address, HashType, ScriptPublicKey, format_kas
from kforge_script.tx.parts import KIND_NAMES, SCORES_PER_SECOND
from kforge_script.tx.signatures import awaited, looks_signed

SIGNATURE_TYPES = ("signature", "sig")

# A short item is likelier to be a number, so it must look more like a word.
_TEXT = re.compile(rb"[\w .:-]{5,8}|[ -~]{9,}")


class Value(NamedTuple):
    """A parameter, a piece of state, an option, or something derived from those."""

    name: str
    type: str
    value: Any

    def __repr__(self) -> str:
        return one_line(f"{self.name}={describe(self.value, self.type)}")


def hash_type_of(item: bytes) -> HashType | None:
    """The hash type of an item that has a signature's shape."""
    return HashType(item[-1]) if looks_signed(item) else None


def as_ascii(item: bytes) -> str | None:
    return item.decode() if _TEXT.fullmatch(item) else None


def as_number(item: bytes) -> int | None:
    return decode_number(item) if len(item) <= MAX_NUMBER_SIZE else None


def glance(item: bytes) -> str:
    """An item of unknown type in a few characters."""
    if text := as_ascii(item):
        return f'"{text}"' if len(text) <= 24 else f'"{text[:20]}…"[{len(text):,}]'
    if looks_signed(item) and (signers := awaited(item)):
        return f"a signature by {glance(signers[0][0])}"
    number = as_number(item)
    if number is None:
        return f"{item[:3].hex()}…{item[-2:].hex()}[{len(item):,}]"
    if number < -1:
        return f"0x{item.hex()}"
    return str(number) if encode_number(number) == item else f"0x{item.hex()}({number})"


def brief(instruction: Instruction) -> str:
    """One instruction in a few characters."""
    return as_assembly(instruction, _pushed)


def _pushed(item: bytes) -> str:
    is_number = len(item) <= MAX_NUMBER_SIZE and not as_ascii(item)
    return f"0x{item.hex()}" if is_number else glance(item)


def reading(item: bytes) -> str:
    """What an item of unknown type may mean, if more than its bytes."""
    if text := as_ascii(item):
        return f'"{text[:200]}"' + "…" * (len(text) > 200)
    if (number := as_number(item)) is not None:
        return f"{number:,}"
    if hash_type := hash_type_of(item):
        return f"signature, {hash_type.name}"
    kind = ScriptPublicKey.from_prefixed(item).kind
    return f"{KIND_NAMES[kind]} script" if kind else ""


def in_full(item: bytes, *, sized: bool = True) -> str:
    """An item of unknown type, with all its bytes unless they are very many."""
    if as_ascii(item):
        return reading(item)
    if as_number(item) is not None:
        return f"{reading(item)} ({f'0x{item.hex()}' if item else 'empty'})"
    shown = item.hex() if len(item) <= 200 else f"{item[:100].hex()}…{item[-100:].hex()}"
    return f"{shown} [{len(item):,}]" if sized else shown


def describe(value: Any, type_name: str = "", network: str | None = None) -> str:
    """A decoded value. A transaction does not name its network, so addresses need to be told."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value:,}{_unit(value, type_name)}"
    if isinstance(value, ScriptPublicKey):
        return _lock(value, network)
    if isinstance(value, list):
        # A line that is too long loses its middle, so the count stands at the end.
        is_long = len(value) > 1 and not isinstance(value[0], int)
        return f"[{'; '.join(map(describe, value))}]" + is_long * f" ({len(value)} items)"
    if isinstance(value, dict):
        return f"{{{'; '.join(f'{name} {describe(each)}' for name, each in value.items())}}}"
    if isinstance(value, bytes):
        return value.hex() or "empty"
    return f'"{value}"' if type_name == "string" else str(value)


def to_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(to_json, value))
    if isinstance(value, dict):
        return {name: to_json(each) for name, each in value.items()}
    if isinstance(value, ScriptPublicKey):
        return value.prefixed.hex()
    return value.hex() if isinstance(value, bytes) else value


def _unit(number: int, type_name: str) -> str:
    if type_name == "sompi":
        return f" sompi ({format_kas(number)})"
    with suppress(OverflowError, ValueError, OSError):
        if type_name == "daa":
            return f" DAA (about {timedelta(seconds=number // SCORES_PER_SECOND)})"
        if type_name == "time":
            return f" ({datetime.fromtimestamp(number // 1000, UTC):%Y-%m-%d %H:%M:%S} UTC)"
    return ""


def _lock(lock: ScriptPublicKey, network: str | None) -> str:
    if lock.kind is None:
        return f"version {lock.version} script {lock.script.hex()}"
    if network:
        return str(Address.of(lock, network))
    return f"{KIND_NAMES[lock.kind]} {lock.payload.hex()}"
