"""The 32 bytes that well-known generators give first, from a small number as their state."""

import random
from collections.abc import Iterator
from struct import pack


def _congruential(state: int, factor: int, step: int, bits: int, count: int) -> list[int]:
    mask = (1 << bits) - 1
    return [state := (state * factor + step) & mask for _ in range(count)]


def _short_rand(state: int, factor: int, step: int) -> bytes:
    return bytes([word >> 16 & 255 for word in _congruential(state, factor, step, 32, 32)])


def iso_rand(state: int) -> bytes:
    """`rand() % 256`, with the example generator of the C standard."""
    return _short_rand(state, 1_103_515_245, 12_345)


def microsoft_rand(state: int) -> bytes:
    return _short_rand(state, 214_013, 2_531_011)


def glibc_rand(state: int) -> bytes:
    """An additive generator, which discards its first 310 numbers."""
    state = state or 1
    words = [state, *[state := state * 16_807 % (2**31 - 1) for _ in range(30)]]
    words += words[:3]
    for _ in range(310 + 32):
        words.append(words[-31] + words[-3])
    return bytes([word >> 1 & 255 for word in words[-32:]])


def java_random(state: int) -> bytes:
    """`java.util.Random.nextBytes`."""
    factor = 0x5DEECE66D
    return pack("<8I", *[word >> 16 for word in _congruential(state ^ factor, factor, 11, 48, 8)])


def python_random(state: int) -> Iterator[bytes]:
    """`randbytes`, `getrandbits(256)`, and a byte at a time by `getrandbits` or `randrange`."""
    twister = random.Random(state)
    words = twister.randbytes(128)
    yield from (words[:32], words[31::-1], words[3::4])
    twister.seed(state)
    yield bytes([twister.randrange(256) for _ in range(32)])


def first_outputs(state: int) -> Iterator[bytes]:
    yield from python_random(state)
    for generator in (iso_rand, microsoft_rand, glibc_rand, java_random):
        yield generator(state)
