"""The client, the keeper and the watcher, with their files, on the ledger."""

import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from kforge_script import Ledger, PrivateKey, kas
from kforge_script.chain import HistoryUnavailableError, Wallet, spendable_coins
from kforge_script.dice import Terms
from kforge_script.dice.channel import Application, ChannelError, Receipt
from kforge_script.dice.channel.builders import build_cancel, build_notice
from kforge_script.dice.channel.client import Client, SilenceError, Waits
from kforge_script.dice.channel.journal import Journal, read_entries
from kforge_script.dice.channel.keeper import ChannelPolicy, Keeper
from kforge_script.dice.channel.on_chain import verify_on_chain
from kforge_script.dice.channel.session import Session, Wager, finish
from kforge_script.dice.channel.store import STORE_FILE, Mirror, Store, read_summary
from kforge_script.dice.channel.watcher import Files, Watcher
from kforge_script.dice.database import StoreError
from kforge_script.dice.table import House, Policy
from kforge_script.dice.table.house.status import DRAIN_FILE
from kforge_script.errors import InputError, RefusedError, UndecidedError
from tests.channel.stage import LIMITS, TABLE

WAITS = Waits(depth=2, patience=5, idle=30)


class Pruning(Ledger):
    pruned_to = 0

    def changes(self, since):
        if since in self._heights and self._heights[since] < self.pruned_to:
            raise HistoryUnavailableError(since)
        return super().changes(since or self._blocks[self.pruned_to].hash)

    def prune(self):
        self.mine(1)
        self.pruned_to = len(self._blocks) - 1
        self.mine(1)


class Scene(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.chain = folder, Pruning()
        self.house_key, self.key = PrivateKey.generate(), PrivateKey.generate()
        self.chain.fund(self.house_key, kas(100))
        self.chain.fund(self.key, kas(50))
        self.mirror = Mirror(folder / "elsewhere" / "mirror.db")
        self.keeper, self.clients, self.events = None, [], []
        self.tamper = lambda request, reply: reply
        self.callback(self.stop_house)
        self.start_house()

    def start_house(self):
        self.stop_house()
        self.store = Store(self.folder / STORE_FILE, self.mirror, str(self.house_key.address))
        self.keeper = Keeper(self.chain, self.house_key, TABLE, self.store)
        self.wallet = Wallet(self.chain, self.house_key)
        self.run_house()

    def stop_house(self):
        if self.keeper:
            self.keeper.close()
        self.keeper = None

    def run_house(self):
        if self.keeper:
            self.events += self.keeper.settle()
            self.wallet.refresh(self.chain.daa_score(), {})
            self.events += self.keeper.open_channels(self.wallet)

    def ask(self, request):
        if not self.keeper:
            raise SilenceError("the house is down")
        if request["type"] == "fund":
            reply = self.keeper.fund(request, self.chain.coins(self.key))
            self.run_house()
            return self.tamper(request, reply.result(0))
        reply = self.keeper.answer(request)
        assert self.keeper.commit()
        return self.tamper(request, reply)

    def step(self, steps=1):
        for _ in range(steps):
            self.chain.mine()
            self.run_house()
            for client in self.clients:
                self.events += client.tick()

    def until(self, done):
        for _ in range(300):
            if done():
                return
            self.step()
        raise AssertionError([event.message for event in self.events])

    def accept(self):
        asking = Application("simnet", self.key, spendable_coins(self.chain, self.key), kas(10))
        self.journal = self.enter_context(closing(Journal(self.folder)))
        rest = (LIMITS, self.journal.append, self.ask, WAITS)
        self.clients = [Client.open(self.chain, asking, self.ask(asking.request()), *rest)]
        return self.clients[0]

    def open(self, bets=3):
        client = self.accept()
        self.until(lambda: client.ready)
        for _ in range(bets):
            self.events += client.bet(kas(1), 50)
        self.account = self.keeper.house.accounts[client.terms.id]
        return client

    def crash_player(self):
        self.journal.close()
        self.clients = []

    def ending(self, client):
        self.until(lambda: client.done)
        receipt, proof = client.conclude(read_entries(self.journal.path))
        assert proof, proof.reason
        assert verify_on_chain(self.chain, receipt)
        return [step.branch for step in client.channel.steps[1:]]

    def finish(self, key=None, stay=True):
        self.crash_player()
        return list(finish(self.chain, self.journal.path, WAITS, key, stay=stay, wait=self.step))

    def session(self):
        return Session(self.chain, self.key, self.ask, self.folder, LIMITS, WAITS, wait=self.step)

    def held(self, key):
        return sum(coin.amount for coin in self.chain.coins(key))

    def back_up(self):
        self.stop_house()
        shutil.copy(self.folder / STORE_FILE, self.folder / "backup")
        self.start_house()

    def restore(self):
        self.stop_house()
        shutil.copy(self.folder / "backup", self.folder / STORE_FILE)
        self.start_house()


@pytest.fixture
def s(tmp_path):
    with Scene(tmp_path) as scene:
        yield scene


def test_a_session_opens_bets_and_closes_and_the_books_equal_the_chain(s):
    last = list(s.session().play(kas(10), [Wager(kas("0.1"), 50)] * 30))[-1].data
    assert (last["bets"], last["valid"], last["ending"]) == (30, True, "CLOSE")
    assert s.held(s.key) == kas(40) + last["balance"] - last["fees"]
    books = read_summary(s.folder)
    assert (books.open, books.ended, books.bets, books.wagered) == (0, 1, 30, kas(3))
    assert books.profit == s.held(s.house_key) - kas(100)


def test_a_stop_loss_stops_before_the_bet_that_could_pass_it(s):
    events = list(s.session().play(kas(10), [Wager(kas(1), "6.25")] * 999, stop_loss=kas("0.5")))
    assert "stop-loss" in next(each.message for each in events if each.name == "refused")
    assert (events[-1].data["bets"], events[-1].data["balance"]) == (0, kas(10))


def test_a_stop_closes_the_channel(s):
    session = s.session()
    for event in session.play(kas(10), [Wager(1_000, 50)] * 999):
        session.stopping = session.stopping or event.data.get("round") == 5
    assert (event.data["bets"], event.data["ending"]) == (5, "CLOSE")


def test_a_player_who_loses_the_houses_input_to_another_asks_again(s):
    session, rival = s.session(), PrivateKey.generate()

    def race(terms):
        session.approve = lambda terms: None
        coins = [s.chain.fund(rival, kas(5))]
        asking = Application("simnet", rival, coins, kas(1))
        _, fund = asking.accept(s.ask(asking.request()), LIMITS, s.chain.tip(), [].append)
        s.keeper.fund(fund, coins)
        s.step(2)

    session.approve = race
    events = list(session.play(kas(10), [Wager(kas(1), 50)]))
    assert [each.name for each in events].count("opening") == 2
    taken, void = (e.message for e in events if e.data["channelId"] == events[0].data["channelId"])
    assert "offer fell through; asking again" in taken
    assert "The earlier offer is void" in void
    assert s.held(s.key) == kas(40) + events[-1].data["balance"] - events[-1].data["fees"]
    assert len(list(s.folder.glob("*.receipt.json"))) == 1


def test_an_idle_player_closes(s):
    assert s.ending(s.open()) == ["CLOSE"]


def test_a_restarted_house_repeats_the_answer_that_was_lost(s):
    client = s.open()

    def lost(request, reply):
        s.tamper = lambda request, reply: reply
        s.stop_house()
        raise SilenceError("the link broke")

    s.tamper = lost
    assert client.bet(kas(1), 50) == []
    s.start_house()
    s.until(lambda: client.ready)
    assert client.player.history.last.bet.round == 4


def test_a_lie_leads_to_a_claim_at_once(s):
    client = s.open()
    s.tamper = lambda request, reply: reply | {"houseSeed": "00" * 32}
    assert [event.name for event in client.bet(kas(1), 50)] == ["claiming"]
    assert s.ending(client) == ["CLAIM", "SETTLE"]
    assert client.conclude(read_entries(s.journal.path))[1].bets == 4


@pytest.mark.parametrize("asked", ["bet", "close"])
def test_a_house_that_stalls_forfeits(s, asked):
    client = s.open()
    s.stop_house()
    client.bet(kas(1), 50) if asked == "bet" else client.leave()
    assert s.ending(client) == ["CLAIM", "FORFEIT"]


def test_a_house_that_is_always_busy_is_claimed_against(s):
    client = s.open()
    s.tamper = lambda request, reply: ChannelError("busy", "soon").to_message()
    client.bet(kas(1), 50)
    assert s.ending(client) == ["CLAIM", "SETTLE"]


def test_a_funding_that_the_house_keeps_back_is_called_off(s):
    asking = s.ask
    s.ask = lambda request: asking(request) if request["type"] == "open" else {"version": 1}
    client = s.accept()
    with pytest.raises(UndecidedError, match="unless your --key calls it off"):
        s.finish(stay=False)
    assert s.finish(s.key)[-1].data["ending"] == "NEVER_FUNDED"
    assert s.held(s.key) > kas("49.99")
    assert client.refusal


def test_a_funding_that_was_called_off_stays_so_when_a_reorg_frees_the_anchor(s):
    asking = s.ask
    s.ask = lambda request: asking(request) if request["type"] == "open" else {"version": 1}
    client = s.accept()
    s.until(lambda: client.done)
    s.chain.confirm(build_cancel(client.terms, s.house_key))
    assert list(client.tick()) == []
    s.chain.reorg(1, [])
    assert s.finish(s.key)[-1].data["ending"] == "NEVER_FUNDED"


def test_claim_finishes_a_crashed_players_unanswered_bet(s):
    s.open().player.bet(kas(1), 50)
    last = s.finish()[-1].data
    assert (last["bets"], last["valid"], last["ending"]) == (4, True, "SETTLE")
    assert s.finish()[-1].data == last


def test_claim_says_how_long_a_dead_house_has_and_forfeits_after_pruning(s):
    s.open()
    s.stop_house()
    with pytest.raises(UndecidedError, match="to settle, and then the pot is yours"):
        s.finish(stay=False)
    s.chain.prune()
    assert s.finish()[-1].data["ending"] == "FORFEIT"


def test_a_notice_in_pruned_blocks_is_found_by_address_and_claimed(s):
    s.open()
    s.crash_player()
    s.until(lambda: s.account.channel.phase == "noticed")
    s.stop_house()
    s.chain.prune()
    last = s.finish()[-1].data
    assert (last["ending"], last["valid"]) == ("FORFEIT", None)
    assert s.held(s.key) > kas(70)


def test_a_watcher_follows_a_growing_file_and_punishes_with_no_key(s):
    client, shelf = s.open(bets=1), s.folder / "shelf"
    stale = s.keeper.house.last_result(s.account)
    shelf.mkdir()
    shutil.copy(s.journal.path, shelf)
    (shelf / "channel-broken.jsonl").write_text("{")
    files = Files(watcher := Watcher(s.chain), [shelf])
    assert sorted(event.name for event in files.scan()) == ["unreadable", "watching"]
    client.bet(kas(1), 50)
    s.crash_player()
    s.stop_house()
    s.chain.confirm(build_notice(client.channel, stale, s.house_key))
    assert [event.data["branch"] for event in watcher.tick()] == ["NOTICE"]
    shutil.copy(s.journal.path, shelf)
    assert list(files.scan()) == []
    assert [event.data["branch"] for event in watcher.tick()] == ["PUNISH"]
    s.step()
    assert s.held(s.key) > kas(70)


def test_a_durable_mirror_makes_an_old_backup_whole(s):
    s.mirror = s.mirror._replace(durable=True)
    s.back_up()
    client = s.open()
    s.restore()
    assert [event.name for event in client.bet(kas(1), 50)] == ["bet"]


@pytest.mark.parametrize("mirror", ["kept", "lost"])
def test_a_copy_that_may_be_old_gives_no_notice_and_takes_no_bets_but_settles(s, mirror):
    client = s.open(bets=1)
    s.back_up()
    client.bet(kas(1), 50)
    s.stop_house()
    if mirror == "lost":
        shutil.rmtree(s.mirror.path.parent)
    s.restore()
    s.start_house()
    s.clients = []
    s.step(2 * TABLE.idle)
    assert (read_summary(s.folder).doubted, client.channel.phase) == (1, "open")
    assert "channels-doubted" in [event.name for event in s.events]
    assert "NOTICE" not in [event.data.get("branch") for event in s.events]
    s.clients = [client]
    assert [event.name for event in client.bet(kas(1), 50)] == ["claiming"]
    assert s.ending(client) == ["CLAIM", "SETTLE"]


def test_a_full_disk_stops_answers_and_not_settlements(s, monkeypatch):
    client = s.open()

    def full(**options):
        raise StoreError("the disk is full")

    monkeypatch.setattr(s.store, "commit", full)
    s.keeper.answer(client.player.bet(kas(1), 50))
    assert not s.keeper.commit()
    client.player.claim()
    assert s.ending(client) == ["CLAIM", "SETTLE"]


def test_a_damaged_row_is_reported_and_the_rest_are_served(s):
    broken = s.open().terms.id
    client = s.open()
    s.stop_house()
    with closing(sqlite3.connect(s.folder / STORE_FILE)) as database, database:
        database.execute("UPDATE channels SET record = '{' WHERE id = ?", [broken])
    s.start_house()
    assert broken.hex() in next(event.message for event in s.events if event.name == "damaged")
    assert [event.name for event in client.bet(kas(1), 50)] == ["bet"]


def test_another_keys_database_is_refused(s):
    s.stop_house()
    with pytest.raises(InputError, match="another key"):
        Store(s.folder / STORE_FILE, s.mirror, str(s.key.address))


def test_a_draining_house_asks_its_players_to_close(s):
    client = s.open()
    s.keeper.house.closing = True
    client.bet(kas(1), 50)
    assert s.ending(client) == ["CLOSE"]
    with pytest.raises(RefusedError, match="winding down"):
        s.accept()


def test_a_receipt_whose_close_lost_to_a_claim_is_invalid_on_the_chain(s):
    client = s.open()
    close = client.player.closed(s.ask(client.player.close(client.channel)))
    client.player.claim()
    s.ending(client)
    receipt = Receipt.of(read_entries(s.journal.path), [client.channel.steps[0].transaction])
    forged = replace(receipt, transactions=[*receipt.transactions, close])
    assert verify_on_chain(s.chain, forged).valid is False
    assert json.dumps(verify_on_chain(s.chain, receipt).to_dict()).count('"SETTLE"') == 1


def test_one_house_at_a_time_serves_a_keys_channels(s):
    with pytest.raises(RefusedError, match="another house is serving"):
        Store(s.folder / "twin" / STORE_FILE, s.mirror, str(s.house_key.address))


def test_channels_of_a_chain_that_is_gone_hold_up_nothing(s):
    s.open()
    s.chain, s.clients = Pruning(daa_score=5), []
    s.start_house()
    s.step()
    assert "lost" in [event.name for event in s.events]
    assert (s.keeper.unfinished(), s.keeper.house.backing, read_summary(s.folder).open) == (
        [],
        0,
        0,
    )


def test_notices_take_turns_and_a_claim_is_settled_ahead_of_them(s, monkeypatch):
    monkeypatch.setattr("kforge_script.dice.channel.keeper._SENDS_A_TICK", 1)
    *_, client = [s.open(bets=0) for _ in range(3)]
    client.player.claim()
    s.step()
    s.chain.mine(2 * TABLE.idle)
    for wanted in (["SETTLE", "NOTICE"], ["NOTICE"]):
        s.events.clear()
        s.run_house()
        assert [event.data["branch"] for event in s.events if event.name == "sent"] == wanted


def give_stale_notice(s):
    """Of bet 1, when the player has made four. Both sides are then away."""
    client = s.open(bets=1)
    stale = s.keeper.house.last_result(s.account)
    for _ in range(3):
        client.bet(kas(1), 50)
    s.crash_player()
    s.stop_house()
    s.chain.confirm(build_notice(client.channel, stale, s.house_key))


def watch_once(s):
    watcher = Watcher(s.chain)
    events = [*Files(watcher, [s.journal.path]).scan(), *watcher.tick()]
    s.step()
    return [event.data.get("branch", event.name) for event in events]


def test_a_stale_notice_in_pruned_blocks_is_punished_by_the_player(s):
    give_stale_notice(s)
    s.chain.prune()
    assert s.finish()[-1].data["ending"] == "PUNISH"


def test_a_stale_notice_in_pruned_blocks_is_punished_by_a_watcher(s):
    give_stale_notice(s)
    s.chain.prune()
    assert watch_once(s)[-1] == "PUNISH"
    assert s.held(s.key) > kas(70)


def test_a_watcher_says_when_its_node_cannot_account_for_a_channel(s):
    s.open()
    s.crash_player()
    s.stop_house()
    s.chain = Pruning(daa_score=5_000_000)
    assert watch_once(s)[-1] == "lost"


def test_a_watcher_does_not_believe_an_ending_that_a_reorg_has_undone(s):
    client = s.open(bets=0)
    stale = s.keeper.house.last_result(s.account)
    client.bet(kas(1), 50)
    notice = build_notice(client.channel, stale, s.house_key)
    client.leave()
    s.until(lambda: client.channel.phase == "ended")
    s.crash_player()
    s.stop_house()
    s.chain.reorg(1, [notice])
    s.chain.advance(10_000)
    assert watch_once(s)[-1] == "PUNISH"


def test_a_house_that_denies_each_funding_locks_one_deposit_at_most(s):
    def deny(request, reply):
        if request["type"] != "fund":
            return reply
        s.step(2)
        return ChannelError("taken", "ask again").to_message()

    s.tamper = deny
    list(s.session().play(kas(1), []))
    assert read_summary(s.folder).ended == 1


def test_a_notice_that_the_utxo_index_had_not_caught_up_with_is_found(s, monkeypatch):
    client = s.open()
    s.crash_player()
    s.until(lambda: s.account.channel.phase == "noticed")
    s.stop_house()

    def trailing(holders):
        monkeypatch.undo()
        return [client.channel.utxo]

    monkeypatch.setattr(s.chain, "coins", trailing)
    journal, entries = Journal.reopen(s.journal.path)
    client = Client.resume(s.chain, entries, s.enter_context(closing(journal)).append, None, WAITS)
    for _ in range(10):
        s.chain.advance(300)
        list(client.tick())
    assert client.channel.steps[-1].branch == "FORFEIT"


def test_a_client_whose_utxo_has_vanished_says_so_at_every_tick(s, monkeypatch):
    client = s.open()
    s.stop_house()
    client.waits = replace(WAITS, idle=10_000)
    monkeypatch.setattr(s.chain, "coins", lambda holders: [])
    s.chain.advance(300)
    assert list(client.tick()) == []
    s.chain.advance(300)
    for _ in range(2):
        with pytest.raises(UndecidedError, match="holds no UTXO of this channel"):
            list(client.tick())


def ruin_head(data):
    return b"x" * 100 + data[100:]


def ruin_rows(data):
    return data[:8_192] + b"x" * (len(data) - 8_192)


@pytest.mark.parametrize("ruin", [ruin_head, ruin_rows])
@pytest.mark.parametrize("which", ["own", "mirror"])
def test_a_house_with_one_ruined_database_settles_from_the_other(s, which, ruin):
    client = s.open()
    s.stop_house()
    path = s.mirror.path if which == "mirror" else s.folder / STORE_FILE
    path.write_bytes(ruined := ruin(path.read_bytes()))
    client.player.claim()
    s.start_house()
    assert s.ending(client) == ["CLAIM", "SETTLE"]
    (kept,) = path.parent.glob("*.damaged-*")
    assert kept.read_bytes() == ruined
    assert kept.name in next(event.message for event in s.events if event.name == "damaged")


def test_a_mirror_named_by_a_slip_is_left_alone(s):
    (other := s.folder / "house.key").write_text("not a database" * 9)
    s.mirror = Mirror(other, durable=True)
    with pytest.raises(StoreError, match="name another place"):
        s.start_house()
    assert other.read_text() == "not a database" * 9


def test_a_ruined_database_with_no_mirror_stays_where_it_is(s):
    s.open()
    s.stop_house()
    shutil.rmtree(s.mirror.path.parent)
    (path := s.folder / STORE_FILE).write_bytes(ruin_head(path.read_bytes()))
    with pytest.raises(StoreError, match="the mirror has nothing"):
        s.start_house()
    assert path.exists()


def test_a_drain_on_another_chain_does_not_say_that_nothing_is_at_risk(s):
    s.open()
    s.stop_house()
    s.chain, s.clients = Pruning(daa_score=5_000_000), []
    (s.folder / DRAIN_FILE).touch()
    channels = ChannelPolicy(TABLE, s.mirror.path)
    with House(
        s.chain, s.house_key, s.folder, Policy([Terms(kas(1))], rooms=0, depth=2), channels=channels
    ) as house:
        *_, last = house.run(s.chain.mine)
    assert (last.data["undecided"], read_summary(s.folder).lost) == (1, 1)
    assert "cannot account for" in last.message
