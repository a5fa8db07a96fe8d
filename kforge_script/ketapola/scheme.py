"""How seeds, a nonce and two weights become a roll."""

import hashlib
import hmac
import re
import struct
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

from kforge_script.errors import InputError

FACES = {"LOW": (3, 6, 9), "HIGH": (12, 15, 18)}
# Above this, JavaScript rounds a number, and the server may have hashed other digits.
MAX_NONCE = 2**53 - 1
HEX_64 = re.compile("[0-9a-fA-F]{64}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Outcome(NamedTuple):
    side: str
    sum: int


def commit(server_seed: str) -> str:
    """The hash that a server publishes before play."""
    return hashlib.sha256(server_seed.encode()).hexdigest()


def without_spaces(seed: str) -> str:
    return "".join(seed.split())


@dataclass(frozen=True, slots=True)
class Round:
    """Everything that decides one roll. Both seeds are hashed exactly as written."""

    server_seed: str = field(repr=False)
    client_seed: str
    nonce: int
    low_weight: float
    high_weight: float

    def __post_init__(self) -> None:
        _check_seeds(self.server_seed, self.client_seed)
        if type(self.nonce) is not int or not 0 <= self.nonce <= MAX_NONCE:
            raise InputError(
                f"nonce must be a whole number from 0 to {MAX_NONCE}, "
                "the largest that JavaScript holds safely"
            )
        _check_weight("lowWeight", self.low_weight)
        _check_weight("highWeight", self.high_weight)

    @property
    def digest(self) -> bytes:
        message = f"{self.client_seed}:{self.nonce}"
        return hmac.digest(self.server_seed.encode(), message.encode(), "sha256")

    @property
    def threshold(self) -> float:
        # Python would add and divide whole weights exactly, where JavaScript rounds each step.
        low, high = float(self.low_weight), float(self.high_weight)
        return low / (low + high) * (2**32 - 1)

    @property
    def draws(self) -> tuple[int, int]:
        """The numbers that choose the side and the face."""
        return struct.unpack_from(">II", self.digest)

    def roll(self) -> Outcome:
        side_draw, face_draw = self.draws
        side = "LOW" if side_draw < self.threshold else "HIGH"
        return Outcome(side, FACES[side][face_draw % 3])


def _check_seeds(server_seed: object, client_seed: object) -> None:
    if not isinstance(server_seed, str) or not isinstance(client_seed, str):
        raise InputError("serverSeed and clientSeed must be text, in quotes")
    # Stray spaces pass, so that a verdict can say what difference they make.
    if not HEX_64.fullmatch(digits := without_spaces(server_seed)):
        fault = f"its length is {len(digits)}" if len(digits) != 64 else "it has other characters"
        raise InputError(f"serverSeed must be 64 hex digits with no prefix, but {fault}")
    if _SURROGATE.search(client_seed):
        raise InputError("clientSeed is not valid Unicode, so it has no UTF-8 form")


def _check_weight(name: str, weight: float) -> None:
    if type(weight) not in (int, float) or not 0 < weight <= sys.float_info.max:
        raise InputError(f"{name} must be a positive, finite number")
