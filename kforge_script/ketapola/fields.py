"""The names under which a round is written down, and what the record claims."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kforge_script.errors import InputError, brief
from kforge_script.ketapola.scheme import FACES, HEX_64, Round

SEEDS = ("serverSeed", "clientSeed")
WEIGHTS = ("lowWeight", "highWeight")
NUMBERS = ("nonce", *WEIGHTS, "outcomeSum")
CLAIMS = ("outcomeSide", "outcomeSum", "serverSeedHash")
_HASH_LABELS = "commitment serverseedcommitment serverseedhashed hashedserverseed seedhash"
_NAMES = {
    **{name.lower(): name for name in SEEDS + NUMBERS + CLAIMS},
    **dict.fromkeys(_HASH_LABELS.split(), "serverSeedHash"),
    "side": "outcomeSide",
    "sum": "outcomeSum",
}
# The objects in which the published vectors, and the server's proofs and replays, keep a round.
_GROUPS = (
    "expected", "outcome", "outcomeData", "replay", "config", "configJson", "provablyFair",
    "proof", "round", "data",
)  # fmt: skip
_MAX_DEPTH = 6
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


class Record(NamedTuple):
    """`ignored` names the fields that nothing compares. Unless `weighted`, the weights are even."""

    round: Round
    claim: Claim
    weighted: bool
    ignored: tuple[str, ...]


def parse_record(pairs: Iterable[tuple[str, Any]]) -> Record:
    fields: dict[str, Any] = {}
    ignored: list[str] = []
    _gather(pairs, fields, ignored, 0)
    try:
        given = fields["serverSeed"], fields["clientSeed"], fields["nonce"]
    except KeyError:
        missing = ", ".join(name for name in (*SEEDS, "nonce") if name not in fields)
        raise InputError(f"the round has no {missing}") from None
    low, high = fields.get("lowWeight"), fields.get("highWeight")
    weighted = low is not None and high is not None
    weights = (low, high) if weighted else (1, 1)
    round_ = Round(*given, *weights)
    return Record(round_, Claim(*map(fields.get, CLAIMS)), weighted, tuple(ignored))


def pairs_of(record: object) -> Iterable[tuple[str, Any]]:
    if not isinstance(record, (dict, Mapping)):
        raise InputError("a round must be an object with named fields")
    return record.items()


def _gather(
    pairs: Iterable[tuple[str, Any]], fields: dict[str, Any], ignored: list[str], depth: int
) -> None:
    for label, value in pairs:
        if value is None:
            continue
        if name := field_name(label) or _outcome_name(label, value):
            if name in NUMBERS:
                value = value if type(value) is int else parse_number(name, value)
            elif name in CLAIMS:
                value = _side(value) if name == "outcomeSide" else _commitment(value)
            if fields.setdefault(name, value) != value:
                raise InputError(f"{name} is given twice, with different values")
        elif label in _GROUPS and isinstance(value, Mapping) and depth < _MAX_DEPTH:
            _gather(value.items(), fields, ignored, depth + 1)
        elif label == "expected":
            raise InputError("expected must be an object with outcomeSide and outcomeSum")
        else:
            ignored.append(label)


def _outcome_name(label: str, value: object) -> str | None:
    """A field called just "outcome" is a side or a sum, as its value shows."""
    if label.strip().lower() != "outcome" or not isinstance(value, str | int | float):
        return None
    text = str(value).strip().upper()
    return "outcomeSide" if text in FACES else "outcomeSum" if _NUMBER.fullmatch(text) else None


def parse_number(name: str, value: object) -> Any:
    """The number as JavaScript reads it, for which 7.0 and 7 are the same."""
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
