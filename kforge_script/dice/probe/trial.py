"""The dictionary on trial: it must recover weak seeds from their commitments, and no good one."""

import os
import random
import time
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from kforge_script.dice import formulas
from kforge_script.dice.probe.dictionary import Clues, WeakSeed, search
from kforge_script.dice.seeds import PlayerSeed, weakness

GOOD_SEEDS = 1_000


class Sample(NamedTuple):
    """`guess` is what the dictionary made of the commitment alone."""

    name: str
    seed: bytes
    guess: WeakSeed | None

    @property
    def refused(self) -> bool:
        """Whether `from_entropy` would have stopped it."""
        return weakness(self.seed) is not None


class Trial(NamedTuple):
    game_id: bytes
    weak: list[Sample]
    good: list[Sample]
    tried: dict[str, int]

    @property
    def good_recovered(self) -> int:
        return sum(sample.guess is not None for sample in self.good)

    @property
    def passed(self) -> bool:
        return all(sample.guess for sample in self.weak) and not self.good_recovered


def _weak_seeds(game_id: bytes, now: float) -> dict[str, bytes]:
    return {
        "all zeros": bytes(32),
        "0x42, repeated": b"\x42" * 32,
        "1, 2, 3 and so on": bytes(range(1, 33)),
        "bet number 1000, big-endian": (1000).to_bytes(32),
        "bet number 1000, little-endian": (1000).to_bytes(32, "little"),
        '"lucky777", padded': b"lucky777".ljust(32),
        'SHA-256 of "password"': sha256(b"password").digest(),
        "the time, half an hour ago": int(now - 1_800).to_bytes(32, "little"),
        "SHA-256 of Date.now()": sha256(b"%d" % (now * 1_000 - 2_500)).digest(),
        "the game's id": game_id,
        "SHA-256 of the game's id": sha256(game_id).digest(),
        "Python's random, seeded with 42": random.Random(42).randbytes(32),
        "Python's random, seeded by the clock": random.Random(int(now) - 60).randbytes(32),
    }


def try_dictionary(
    effort: int = 1, on_progress: Callable[[int], None] = lambda guesses: None
) -> Trial:
    game_id, now = os.urandom(32), time.time()
    weak = list(_weak_seeds(game_id, now).items())
    good = [("PlayerSeed.generate()", PlayerSeed.generate().reveal()) for _ in range(GOOD_SEEDS)]
    commitments = {seed: formulas.player_commitment(game_id, seed) for _, seed in weak + good}
    clues = Clues(game_id, moments=(now,))
    found, tried = search(commitments.values(), clues, "player", effort, on_progress)
    samples = [Sample(name, seed, found.get(commitments[seed])) for name, seed in weak + good]
    return Trial(game_id, samples[: len(weak)], samples[len(weak) :], tried)
