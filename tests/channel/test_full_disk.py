"""A house that cannot write must still start, and settle each claim."""

import shutil

import pytest

from kforge_script import kas
from kforge_script.dice.channel.builders import build_claim
from kforge_script.dice.channel.store import STORE_FILE, Mirror, read_summary
from kforge_script.dice.database import StoreError
from tests.channel.test_clients import Scene
from tools.simulation.channels import full_disk


@pytest.fixture
def s(tmp_path):
    with Scene(tmp_path) as scene:
        yield scene


def crash(s):
    """Leave the newest bets in the write-ahead logs alone, as a kill does."""
    logged = {path: path.read_bytes() for path in s.folder.rglob("*.db*")}
    s.stop_house()
    for path, data in logged.items():
        path.write_bytes(data)


def lose_the_mirror(s):
    s.stop_house()
    shutil.rmtree(s.mirror.path.parent)


def lose_the_database(s):
    s.stop_house()
    (s.folder / STORE_FILE).unlink()


def ruin_the_database(s):
    s.stop_house()
    (s.folder / STORE_FILE).write_text("not a database" * 9)


@pytest.mark.parametrize(
    ("stop", "doubted"),
    [
        (Scene.stop_house, False),
        (crash, False),
        (lose_the_mirror, True),
        (lose_the_database, True),
        (ruin_the_database, True),
    ],
)
def test_a_stale_claim_is_settled_with_the_last_bet_and_the_books_catch_up(s, stop, doubted):
    client = s.open(bets=0)
    first = client.player.history.voucher
    client.bet(kas(1), 50)
    stale = build_claim(client.channel, first, client.player.history.last.bet, client.player._key)
    client.bet(kas(1), 50)
    s.crash_player()
    stop(s)
    s.chain.confirm(stale)
    with full_disk():
        s.start_house()
        (account,) = s.keeper.house.accounts.values()
        s.until(lambda: account.channel.ending)
        assert s.keeper.disk.ringing
    assert (account.channel.ending, account.doubted) == ("SETTLE", doubted)
    assert account.channel.steps[-1].bet == client.player.history.last.bet
    s.step()
    assert not s.keeper.disk.ringing
    assert (read_summary(s.folder).ended, read_summary(s.folder).bets) == (1, 2)


def test_no_seed_leaves_until_there_is_room_again(s):
    client = s.open()
    request = client.player.bet(kas(1), 50)
    s.stop_house()
    with full_disk():
        s.start_house()
        s.keeper.answer(request)
        assert not s.keeper.commit()
        assert read_summary(s.folder).bets == 3
    s.until(lambda: client.ready)
    assert read_summary(s.folder).bets == client.player.history.last.bet.round == 4


def test_bets_taken_elsewhere_meanwhile_are_never_overwritten(s):
    client = s.open()
    s.stop_house()
    with full_disk():
        s.start_house()
    waiting, s.keeper = s.store, None
    waiting.close()  # as when the mirror could not be held
    s.start_house()
    client.bet(kas(1), 50)
    s.stop_house()
    with pytest.raises(StoreError, match="another house has served"):
        waiting.commit()
    waiting.close()


def test_a_new_house_is_told_that_its_mirror_cannot_be_made(s):
    s.stop_house()
    s.folder, s.mirror = s.folder / "new", Mirror(s.folder / "new.db")
    with full_disk(), pytest.raises(StoreError, match="name another place with --mirror"):
        s.start_house()
