import copy
import os
import pickle
import stat
import traceback

import pytest

from kforge_script import dice
from kforge_script.chain import Ledger
from kforge_script.errors import InputError, KforgeError
from kforge_script.formats import write_transaction
from tests.dice.games import Game


@pytest.mark.parametrize("kind", [dice.PlayerSeed, dice.HouseSeed])
def test_a_seed_cannot_be_printed_copied_or_pickled(kind):
    seed = kind.generate()
    assert {repr(seed), str(seed), f"{seed}"} == {f"{kind.__name__}(hidden)"}
    for leak in (copy.copy, copy.deepcopy, pickle.dumps, vars, bytes):
        with pytest.raises(TypeError):
            leak(seed)


@pytest.mark.parametrize(
    ("entropy", "pattern"),
    [
        (bytes(32), "one repeated byte"),
        (b"\xab" * 32, "one repeated byte"),
        (bytes(range(32)), "counting run"),
        (bytes((5 - n) % 256 for n in range(32)), "counting run"),
        (b"correct horse battery staple 123", "printable text"),
        ((123_456).to_bytes(32), "few bytes"),
        (bytes.fromhex("8f3a91c7d20be645") * 4, "few bytes"),
        (os.urandom(31), "exactly 32 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_entropy_that_nobody_generates_is_refused(entropy, pattern):
    with pytest.raises(InputError, match=pattern):
        dice.PlayerSeed.from_entropy(entropy)


def test_real_entropy_is_taken_as_it_is():
    for entropy in (os.urandom(32) for _ in range(5_000)):
        assert dice.PlayerSeed.from_entropy(entropy).reveal() == entropy


def test_nothing_shows_the_players_seed_before_the_reveal():
    game = Game(Ledger())
    with pytest.raises(KforgeError) as failure:
        dice.build_join(game.bet, game.seed, game.player, [])
    told = traceback.TracebackException.from_exception(failure.value)
    game.join()
    shown = (
        "".join(told.format()) + repr(vars(game)) + str(write_transaction(game.bet.transactions[1]))
    )
    assert game.seed.commitment(game.room.game_id).hex() in shown
    assert game.seed.reveal().hex() not in shown
    assert repr(game.seed.reveal()) not in shown


def test_the_houses_seed_is_saved_for_its_owner_alone_and_never_overwritten(tmp_path):
    seed, path = dice.HouseSeed.generate(), tmp_path / "house.secret"
    seed.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="never overwritten"):
        dice.HouseSeed.generate().save(path)
    assert dice.HouseSeed.load(path).reveal() == seed.reveal()
    assert list(tmp_path.iterdir()) == [path]
