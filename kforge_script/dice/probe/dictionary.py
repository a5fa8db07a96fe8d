"""The seeds that people and careless programs choose, tried against commitments.

A commitment hides a seed only as well as the seed is random, since anyone can test a guess.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, product
from typing import Literal, NamedTuple

from blake3 import blake3

from kforge_script.dice import formulas
from kforge_script.dice.probe.generators import first_outputs
from kforge_script.errors import InputError
from kforge_script.tx.secret import SECRET_SIZE

Side = Literal["player", "house"]

MAX_EFFORT = 10_000

# How far each unit of effort reaches. The clock is searched backwards from each known moment.
COUNTERS, SECONDS, MILLISECONDS = 4_096, 3_600, 5_000
GENERATOR_STATES, GENERATOR_SECONDS = 256, 300

_BATCH = 10_000
_FAVOURITE_NUMBERS = (1_234, 1_337, 12_345, 31_337, 123_456, 123_456_789, 0xC0FFEE, 0xDEADBEEF)
_HEX_WORDS = ("deadbeef", "cafebabe", "0123456789abcdef", "1234567890abcdef", "12345678")
_SUFFIXES = ("", "\n", "!", "1", "2", "7", "42", "123", "777", "1234", " seed", "_seed", "-seed")
_WORDS = """
    a,abc,admin,alice,arena,bet,bitcoin,bob,casino,changeme,client,correct horse battery staple,
    crypto,default,demo,dice,dragon,entropy,example,fair,foo,foobar,fortune,game,hello,hello world,
    house,hunter,iloveyou,jackpot,kas,kaspa,kaspaforge,key,kforge,letmein,luck,lucky,money,monkey,
    moon,my,my secret,none,null,passphrase,password,player,qwerty,random,roll,salt,satoshi,secret,
    seed,server,test,testing,undefined,win,winner,123456,12345678,0123456789,1234567890,
    0123456789abcdef,abcdefghijklmnopqrstuvwxyz,abcdefghijklmnopqrstuvwxyz012345,
"""


@dataclass(frozen=True)
class Clues:
    """What an attacker knows: public bytes such as keys, and Unix times soon after the choice."""

    game_id: bytes
    public: tuple[bytes, ...] = ()
    moments: tuple[float, ...] = field(default_factory=lambda: (time.time(),))


class WeakSeed(NamedTuple):
    family: str
    seed: bytes

    def __repr__(self) -> str:
        return f"WeakSeed({self.family})"


def _filled(pattern: bytes) -> bytes:
    return (pattern * SECRET_SIZE)[:SECRET_SIZE]


def _stretched(data: bytes) -> Iterator[bytes]:
    """The usual ways to make 32 bytes of anything."""
    short, sha256 = data[:SECRET_SIZE], hashlib.sha256(data).digest()
    yield from (short.ljust(SECRET_SIZE, filler) for filler in (b"\0", b" ", b"0"))
    yield from (short.rjust(SECRET_SIZE, filler) for filler in (b"\0", b"0"))
    yield from (_filled(short or b"\0"), sha256, hashlib.sha256(sha256).digest())
    yield blake3(data).digest()
    yield hashlib.blake2b(data, digest_size=SECRET_SIZE).digest()
    yield hashlib.blake2s(data).digest()
    yield hashlib.sha3_256(data).digest()
    yield hashlib.sha512(data).digest()[:SECRET_SIZE]
    yield hashlib.md5(data, usedforsecurity=False).hexdigest().encode()
    yield sha256.hex().encode()[:SECRET_SIZE]


def _numbers(numbers: Iterable[int]) -> Iterator[bytes]:
    sha256, padding = hashlib.sha256, bytes(SECRET_SIZE - 8)
    for number in numbers:
        big, little, text = number.to_bytes(8), number.to_bytes(8, "little"), b"%d" % number
        yield from (padding + big, little + padding, big + padding, text.ljust(SECRET_SIZE, b"\0"))
        yield from (sha256(text).digest(), sha256(big).digest(), sha256(little).digest())
        yield blake3(text).digest()


def _patterns() -> Iterator[bytes]:
    yield from (bytes(pair) * (SECRET_SIZE // 2) for pair in product(range(256), repeat=2))
    yield from (_filled(bytes.fromhex(word)) for word in _HEX_WORDS)
    for place, value in product(range(SECRET_SIZE), range(1, 256)):
        yield (value << 8 * place).to_bytes(SECRET_SIZE)


def _runs() -> Iterator[bytes]:
    for step in range(1, 256):
        for residue in range(step & -step):
            cycle = bytes([(residue + step * n) % 256 for n in range(256 + SECRET_SIZE)])
            yield from (cycle[at : at + SECRET_SIZE] for at in range(256 // (step & -step)))


def _texts() -> Iterator[bytes]:
    words = (word.strip() for word in _WORDS.split(","))
    cased = dict.fromkeys(form for w in words for form in (w, w.capitalize(), w.upper()))
    for word, suffix in product(cased, _SUFFIXES):
        yield from _stretched((word + suffix).encode())


def _public(clues: Clues) -> Iterator[bytes]:
    for value in (clues.game_id, *clues.public):
        for form in (value, value[::-1], value.hex().encode(), bytes(255 - b for b in value)):
            yield from _stretched(form)


def _clock(clues: Clues, per_second: int, span: int) -> Iterator[int]:
    """The ticks before each moment, each once. A second more allows for rounding."""
    ends = sorted((int((moment + 1) * per_second) for moment in clues.moments), reverse=True)
    reached = ends[0] if ends else 0
    for end in ends:
        start = max(-1, end - per_second - span)
        yield from range(min(end, reached), start, -1)
        reached = start


def families(clues: Clues, effort: int) -> dict[str, Iterable[bytes]]:
    states = chain(
        range(GENERATOR_STATES * effort),
        _FAVOURITE_NUMBERS,
        _clock(clues, 1, GENERATOR_SECONDS * effort),
    )
    return {
        "public values": _public(clues),
        "repeated bytes": _patterns(),
        "counting runs": _runs(),
        "text and its hashes": _texts(),
        "counters": _numbers(chain(range(COUNTERS * effort), _FAVOURITE_NUMBERS)),
        "the time in seconds": _numbers(_clock(clues, 1, SECONDS * effort)),
        "the time in milliseconds": _numbers(_clock(clues, 1_000, MILLISECONDS * effort)),
        "seeded generators": chain.from_iterable(map(first_outputs, states)),
    }


def search(
    commitments: Collection[bytes],
    clues: Clues,
    side: Side = "player",
    effort: int = 1,
    on_progress: Callable[[int], None] = lambda guesses: None,
) -> tuple[dict[bytes, WeakSeed], Counter[str]]:
    """Try the dictionary against commitments of one game, until all have fallen or it runs out.

    Gives the seeds found, by commitment, and the number of guesses in each family.
    """
    if not 1 <= effort <= MAX_EFFORT:
        raise InputError(f"the effort must be from 1 to {MAX_EFFORT:,}")
    commit = formulas.player_commitment if side == "player" else formulas.house_commitment
    standing, game_id, found, tried = set(commitments), clues.game_id, {}, Counter[str]()
    for family, seeds in families(clues, effort).items():
        remaining = iter(seeds)
        while standing and (batch := list(islice(remaining, _BATCH))):
            for seed in batch:
                if (digest := commit(game_id, seed)) in standing:
                    standing.remove(digest)
                    found[digest] = WeakSeed(family, seed)
            tried[family] += len(batch)
            on_progress(len(batch))
    return found, tried
