"""The two secrets of a bet."""

import json
import os
from itertools import pairwise
from typing import Self

from kforge_script.dice import formulas
from kforge_script.dice.records import read_record
from kforge_script.errors import InputError
from kforge_script.files import StrPath, write_file
from kforge_script.tx.secret import SECRET_SIZE, Secret

SECRET_FORMAT = 1


def weakness(entropy: bytes) -> str | None:
    """A pattern that chance would give less than once in ten trillion times."""
    if len(set(entropy)) == 1:
        return "one repeated byte"
    if len({(b - a) % 256 for a, b in pairwise(entropy)}) == 1:
        return "a counting run"
    if entropy.isascii() and entropy.decode().rstrip("\r\n").isprintable():
        return "printable text"
    if len(set(entropy)) <= 12 or entropy[:16] == entropy[16:]:
        return "a few bytes repeated"
    return None


class _Seed(Secret):
    __slots__ = ()

    def __init__(self, secret: bytes) -> None:
        super().__init__(secret)
        if pattern := weakness(secret):
            raise InputError(f"the seed is {pattern}, which the other side could guess")

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(SECRET_SIZE))

    @classmethod
    def from_entropy(cls, entropy: bytes) -> Self:
        """Take 32 bytes from a wallet's own generator."""
        return cls(entropy)

    def reveal(self) -> bytes:
        """The bare bytes. Call this only on deciding to publish them."""
        return self._expose()


class PlayerSeed(_Seed):
    """Lives in memory only. Losing it before the reveal costs just the join's fee."""

    __slots__ = ()

    def commitment(self, game_id: bytes) -> bytes:
        return formulas.player_commitment(game_id, self._expose())


class HouseSeed(_Seed):
    """Must be on disk before its room is funded. Losing it forfeits the pot."""

    __slots__ = ()

    def commitment(self, game_id: bytes) -> bytes:
        return formulas.house_commitment(game_id, self._expose())

    def save(self, path: StrPath) -> None:
        record = {"format": SECRET_FORMAT, "houseSeed": self._expose().hex()}
        write_file(path, json.dumps(record) + "\n", secret=True)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls(read_record(path, "house's secret", SECRET_FORMAT).hex("houseSeed", SECRET_SIZE))
