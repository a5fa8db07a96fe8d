"""The names under which a round is written down, and what the record claims."""

import re
from collections.abc import Mapping
from functools import lru_cache
from reprlib import repr as brief
from typing import Any, NamedTuple

from kforge_script.errors import InputError
from kforge_script.ketapola.scheme import FACES, HEX_64, Round

INPUTS = ("serverSeed", "clientSeed", "nonce", "lowWeight", "highWeight")
CLAIMS = ("outcomeSide", "outcomeSum", "serverSeedHash")
_NAMES = {name.lower(): name for name in INPUTS + CLAIMS} | {
    "side": "outcomeSide",
    "sum": "outcomeSum",
    "commitment": "serverSeedHash",
    "serverseedcommitment": "serverSeedHash",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Claim(NamedTuple):
    """What the server said, in the order of CLAIMS. None is a part that the record leaves out."""

    side: str | None
    sum: float | None
    commitment: str | None


@lru_cache(maxsize=64)
def field_name(label: str) -> str | None:
    """Our name for a key or a column, such as `expected.outcomeSide` or `Server Seed`."""
    return _NAMES.get(re.sub(r"[\W_]", "", label).lower().removeprefix("expected"))


def parse_record(record: object) -> tuple[Round, Claim]:
    fields = _flatten(record)
    try:
        round_ = Round(
            fields["serverSeed"],
            fields["clientSeed"],
            parse_number("nonce", fields["nonce"]),
            parse_number("lowWeight", fields["lowWeight"]),
            parse_number("highWeight", fields["highWeight"]),
        )
    except KeyError:
        missing = ", ".join(name for name in INPUTS if name not in fields)
        raise InputError(f"the round has no {missing}") from None
    side, total, commitment = map(fields.get, CLAIMS)
    return round_, Claim(
        None if side is None else _side(side),
        None if total is None else parse_number("outcomeSum", total),
        None if commitment is None else _commitment(commitment),
    )


def _flatten(record: object) -> dict[str, Any]:
    if not isinstance(record, Mapping):
        raise InputError("a round must be an object with named fields")
    expected = record.get("expected") or {}
    if not isinstance(expected, Mapping):
        raise InputError("expected must be an object with outcomeSide and outcomeSum")
    fields: dict[str, Any] = {}
    for label, value in (*record.items(), *expected.items()):
        if (name := field_name(label)) and value is not None:
            if name in fields and fields[name] != value:
                raise InputError(f"{name} is given twice, with different values")
            fields[name] = value
    return fields


def parse_number(name: str, value: object) -> Any:
    """The number as JavaScript reads it, for which 7.0 and 7 are the same."""
    if type(value) is int:
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        value = float(value)
    if not isinstance(value, float):
        raise InputError(f"{name} is {brief(value)}; write a plain number with no leading zeros")
    return int(value) if value.is_integer() else value


def _side(value: object) -> str:
    if isinstance(value, str) and (side := value.strip().upper()) in FACES:
        return side
    raise InputError(f"outcomeSide is {brief(value)}, which is neither LOW nor HIGH")


def _commitment(value: object) -> str:
    # Unlike a seed, a hash is only compared, so its case does not matter.
    if isinstance(value, str) and HEX_64.fullmatch(digits := value.strip().lower()):
        return digits
    raise InputError("serverSeedHash must be 64 hex digits")
