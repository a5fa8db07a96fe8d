"""The contents of vectors/ketapola.json: rounds that tell a right verifier from a nearly right one.

python -m tools.vectors ketapola.json
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

from kforge_script.ketapola import Round, commit
from kforge_script.ketapola.scheme import FACES, MAX_NONCE

TOP = 2**32 - 1
PLAIN = Round(hashlib.sha256(b"kforge Ketapola vectors").hexdigest(), "player", 0, 48, 48)


def first(wanted: Callable[[Round], bool], shape: Callable[[Round], Round] = lambda r: r) -> Round:
    return next(filter(wanted, (shape(replace(PLAIN, nonce=nonce)) for nonce in range(100_000))))


def at_edge(round_: Round, offset: float = 0, scale: float = 1) -> Round:
    """The round with weights that put its threshold `offset` above its draw, but for rounding."""
    low = round_.draws[0] + offset
    return replace(round_, low_weight=low * scale, high_weight=(TOP - low) * scale)


def exact_side(round_: Round) -> str:
    low, high = Fraction(round_.low_weight), Fraction(round_.high_weight)
    return "LOW" if round_.draws[0] < low / (low + high) * TOP else "HIGH"


def _faces() -> Iterator[tuple[str, Round]]:
    for face in (*FACES["LOW"], *FACES["HIGH"]):
        yield f"face {face}", first(lambda r, face=face: r.roll().sum == face)


def _spellings() -> Iterator[tuple[str, Round]]:
    yield "server seed in capitals", replace(PLAIN, server_seed=PLAIN.server_seed.upper())
    yield "server seed with leading zeros", replace(PLAIN, server_seed="7".zfill(64))
    for name, seed in {
        "that is empty": "",
        "with a capital": "Player",
        "with spaces": " player ",
        "with a colon": "player:0",
        "of digits": "007",
        "with a composed accent": "caf\u00e9",
        "with a combining accent": "cafe\u0301",
        "beyond 16 bits": "\U0001f3b2",
        "longer than a hash block": "long " * 30,
    }.items():
        yield f"client seed {name}", replace(PLAIN, client_seed=seed)
    yield "nonce beyond 32 bits", replace(PLAIN, nonce=2**32)
    yield "largest nonce", replace(PLAIN, nonce=MAX_NONCE)


def _weights() -> Iterator[tuple[str, Round]]:
    yield "LOW is rare", replace(PLAIN, low_weight=1, high_weight=999)
    yield "HIGH is rare", replace(PLAIN, low_weight=999, high_weight=1)
    yield "fractional weights", replace(PLAIN, low_weight=0.1, high_weight=0.2)
    yield "draw one below the threshold", at_edge(PLAIN, 1)
    yield "draw half below the threshold, which is not rounded down", at_edge(PLAIN, 0.5)
    yield "draw equal to the threshold", first(lambda r: r.threshold == r.draws[0], at_edge)
    yield "draw one above the threshold", at_edge(PLAIN, -1)
    for side in FACES:
        yield (
            f"doubles give {side}, and exact fractions do not",
            first(
                lambda r, side=side: r.roll().side == side != exact_side(r),
                lambda r: at_edge(r, scale=0.1),
            ),
        )


def record(round_: Round) -> dict[str, object]:
    side, total = round_.roll()
    return {
        "serverSeed": round_.server_seed,
        "serverSeedHash": commit(round_.server_seed),
        "clientSeed": round_.client_seed,
        "nonce": round_.nonce,
        "lowWeight": round_.low_weight,
        "highWeight": round_.high_weight,
        "digest": round_.digest.hex(),
        "threshold": round_.threshold,
        "expected": {"outcomeSide": side, "outcomeSum": total},
    }


def generate() -> str:
    rounds = (*_faces(), *_spellings(), *_weights())
    return (
        json.dumps([{"name": name, **record(round_)} for name, round_ in rounds], indent=2) + "\n"
    )
