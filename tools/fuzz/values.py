"""Random values that crowd around the edges, where interpreters differ."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from kforge_script.script import encode_number, push
from kforge_script.script.instructions import push_with
from kforge_script.script.numbers import encode_fixed

Option = TypeVar("Option")

# A made-up selected chain: each block's sequence commitment.
CHAIN = {bytes([n]) * 32: Random(n).randbytes(32) for n in (1, 2, 3)} | {
    bytes([4]) * 32: bytes(32),
    bytes([5]) * 32: b"\xff" * 32,
}
COVENANT_IDS = (b"\xc1" * 32, b"\xc2" * 32, bytes(32))
LOCK_TIMES = (0, 0, 1, 600, 499_999_999_999, 500_000_000_000, 1_790_000_000_000, 2**63, 2**64 - 1)
SEQUENCES = (0, 0, 1, 600, 2**31, 2**32 - 1, 2**32 + 5, 2**63 - 1, 2**63, 2**63 + 600, 2**64 - 1)

_EDGES = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 55, 62) for step in (-1, 0, 1)]
_EDGES += [2**63 - 1, 2**63 - 2, 3_037_000_499, 3_037_000_500]
_SIZES = (0, 1, 1, 2, 3, 4, 7, 8, 9, 20, 31, 32, 32, 33, 64, 65, 75, 76, 255, 256, 521)
_ZEROS = (b"\x00", b"\x80", b"\x00\x00", b"\x00\x80", b"\x80\x00", bytes(9), bytes(9) + b"\x80")


class Draw(Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def below(self, limit: int) -> int:
        return int(self.random() * limit)

    def among(self, options: Sequence[Option]) -> Option:
        return options[int(self.random() * len(options))]

    def number(self) -> bytes:
        kind = self.random()
        if kind < 0.5:
            value = self.below(20) - 3
        else:
            size = self.among(_EDGES) if kind < 0.75 else self.getrandbits(self.below(64))
            value = size if self.chance(0.6) else -size
        return self.encode(value)

    def encode(self, value: int) -> bytes:
        """A number, now and then longer than it need be."""
        item = encode_number(value)
        return encode_fixed(value, max(len(item), self.below(9))) if self.chance(0.1) else item

    def data(self) -> bytes:
        return self.randbytes(self.among(_SIZES))

    def item(self) -> bytes:
        kind = self.random()
        return self.number() if kind < 0.5 else self.data() if kind < 0.9 else self.among(_ZEROS)

    def damage(self, item: bytes) -> bytes:
        """Something that is nearly `item`, or nothing like it."""
        kind = self.below(7)
        if kind < 2 and item:
            changed = bytearray(item)
            changed[self.below(len(item)) if kind else -1] ^= 1 << self.below(8)
            return bytes(changed)
        if kind < 6:
            return self.among((item[:-1], item + b"\x01", b"", b"\x81", b"\xff" * len(item)))
        return self.item()

    def push(self, item: bytes) -> bytes:
        if self.chance(0.95) or len(item) > 255:
            return push(item)
        return push_with(self.among((0x4C, 0x4D, 0x4E)), item)
