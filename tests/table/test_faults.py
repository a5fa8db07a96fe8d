"""Troubles that an operator or a player meets on default settings, none of which may cost money."""

import csv
import fcntl
import io
import json
import shutil
import sqlite3
import stat
import threading
import time
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from operator import add

import pytest

from kforge_script import files
from kforge_script.build import Spend, build
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import Changes, Clock, NodeError
from kforge_script.chain.node import UnknownOutcomeError
from kforge_script.chain.sender import CENSORING_MASS
from kforge_script.cli.dice import player as player_command
from kforge_script.dice import (
    PlayerSeed,
    Terms,
    UnsafeRoomError,
    by_hand,
    find_bet,
    plans,
    quote,
    save_room,
)
from kforge_script.dice.builders import prepare_player_reveal
from kforge_script.dice.nearest_terms import nearest_changes
from kforge_script.dice.table import House, Policy, lobby, recover, spends
from kforge_script.dice.table.house.house import most_added_fee
from kforge_script.dice.table.house.throttle import FORGIVEN_AFTER
from kforge_script.dice.table.player.tickets import load_ticket
from kforge_script.errors import RefusedError
from kforge_script.script import push
from kforge_script.tx import PrivateKey, kas
from tests.table.stage import FaultyLedger, names, upto
from tests.table.test_house import by_hand_room, drain, in_play
from tools.arena_vectors import as_program
from tools.table import tricks
from tools.table.stage import DEPTH, TERMS

LONG_ODDS = Terms(multiplier=1_000, edge_bps=81)


def books_equal_the_chain(stage, started_with):
    stage.run(DEPTH + 2)
    status = stage.status()
    return stage.balance(stage.house_key) == started_with + status.profit - status.locked


def join_only(stage, bet):
    key = stage.new_key()
    return stage.confirm(bet, tricks.join(stage, bet, key)[0])


def test_a_bet_goes_through_blocks_whose_spent_utxos_the_node_cannot_give(stage):
    stage.chain.opaque = True
    stage.open_house()
    stage.open_rooms()
    assert upto(stage.play(stage.new_key()), "finished").data["valid"]
    assert books_equal_the_chain(stage, kas(100))


def keyless_join(stage):
    """It has no change, and is mined where the node cannot show the UTXO that it spends."""
    stage.chain.opaque = True
    bet, key, seed = stage.open_rooms()[0], stage.new_key(kas("1.003")), PlayerSeed.generate()
    plan = plans.join(bet, key.address.script, seed.commitment(bet.room.game_id))
    join = build([plan.spend, Spend.of_key(*stage.coins(key), key)], plan.outputs)
    return stage.confirm(bet, join), seed


def test_a_join_that_hides_its_key_is_settled_once_it_reveals(table):
    joined, seed = keyless_join(table)
    table.restart_house()
    assert [game.player for game in table.status().games] == [None]
    tricks.settled(table, tricks.reveal(table, joined, seed))


@pytest.mark.parametrize("shown_by", ["a reorg", "another node"])
def test_a_join_that_hid_its_key_is_timed_out_once_the_key_shows(table, shown_by):
    joined, _ = keyless_join(table)
    join, mined_at = joined.transactions[-1], table.chain.daa_score()
    for _ in range(3):
        table.chain.mine(TERMS.player_window)
        table.step()
    assert len(table.named("stuck")) == 1
    if shown_by == "a reorg":
        table.chain.opaque = False
        table.chain.reorg(table.chain.daa_score() - mined_at + 1, [join])
    else:
        table.chain.with_spent_utxos = lambda block, tx: join
    table.chain.mine(TERMS.player_window)
    table.run(2)
    assert not table.holds(joined)


def test_a_raised_fee_is_booked_though_the_node_cannot_show_its_utxo(table):
    table.chain.opaque = True
    revealed = in_play(table)
    table.chain.censoring = True
    table.until(lambda: table.named("fee-raised"))
    table.stop_house()
    table.chain.censoring = False
    table.run(2)
    table.restart_house()
    assert len(tricks.settled(table, revealed).transactions[-1].inputs) == 2
    assert books_equal_the_chain(table, kas(100))


@pytest.mark.parametrize("opaque", [False, True])
@pytest.mark.parametrize("false_items", [[bytes(32)], [bytes(65)], []], ids=["32", "65", "none"])
def test_a_false_witness_beside_the_accepted_one_is_passed_over(
    table, monkeypatch, false_items, opaque
):
    changes, table.chain.opaque = table.chain.changes, opaque

    def forms_of(tx):
        witness = b"".join(map(push, [*false_items, tx.witness(0)[-1]]))
        false = replace(tx.inputs[0], signature_script=witness)
        return replace(tx, inputs=(false, *tx.inputs[1:])), tx

    def with_false_forms(since):
        removed, added = changes(since)
        forms = [[form for tx in b.transactions for form in forms_of(tx)] for b in added]
        return Changes(
            removed, [b._replace(transactions=f) for b, f in zip(added, forms, strict=True)]
        )

    with monkeypatch.context() as patch:
        patch.setattr(table.chain, "changes", with_false_forms)
        revealed = in_play(table)
    tricks.settled(table, revealed)


def test_a_node_that_removes_blocks_and_adds_none_undoes_nothing(table, monkeypatch):
    bet, key = table.open_rooms()[0], table.new_key()
    join, seed = tricks.join(table, bet, key)
    joined = table.confirm(bet, join)
    with monkeypatch.context() as patch:
        patch.setattr(table.chain, "changes", lambda since: Changes([since], []))
        with pytest.raises(NodeError, match="gone back"):
            table.step(mine=False)
    tricks.settled(table, tricks.reveal(table, joined, seed))


def test_a_join_whose_answer_is_lost_keeps_its_ticket_and_is_played(table, monkeypatch):
    submit = table.chain.submit

    def unanswered(tx):
        monkeypatch.undo()
        submit(tx)
        raise UnknownOutcomeError(tx, NodeError("the link closed"))

    key = table.new_key()
    monkeypatch.setattr(table.chain, "submit", unanswered)
    assert upto(table.play(key), "finished").data["outcome"] in ("win", "lose")
    assert len(table.tickets()) == 1


def test_lag_counts_against_the_players_window(table):
    playing = table.play(table.new_key())
    ticket = upto(playing, "joining").data["ticket"]
    table.chain.behind = 6_600
    seen = names(playing)
    assert ("pace-lost" in seen, "revealed" in seen) == (True, False)
    assert load_ticket(ticket).reveal is None


def test_nobody_offers_or_takes_a_room_through_a_node_that_lags(table):
    save_room(table.listed()[0], table.folder / "room.json")
    table.chain.behind = 6_600
    table.step()
    assert (table.listed(), len(table.named("pace-lost"))) == ([], 1)
    with pytest.raises(RefusedError, match="lags by 11 minutes"):
        list(table.play(table.new_key(), table.folder / "room.json"))


def test_a_lobby_on_a_disk_that_hangs_holds_up_no_settlement(table, monkeypatch):
    bet, back = table.open_rooms()[0], threading.Event()
    monkeypatch.setattr(lobby, "_WRITE_SECONDS", 0.01)
    monkeypatch.setattr(lobby, "write_file", lambda *arguments: back.wait(60))
    tricks.settled(table, tricks.play_out(table, bet, table.new_key()))
    back.set()
    assert "hangs" in table.named("lobby-lost")[0].message


def test_a_house_without_its_node_lists_nothing(table):
    table.chain.down = True
    with pytest.raises(NodeError):
        list(table.house.tick())
    assert table.listed() == []


@pytest.mark.parametrize("by", ["the chain", "the clock"])
def test_a_stale_lobby_is_refused(table, monkeypatch, by):
    table.stop_house()
    if by == "the chain":
        table.chain.mine(lobby.STALE_AFTER + 2)
    else:
        monkeypatch.setattr(time, "time", partial(add, time.time(), 61))
    with pytest.raises(RefusedError, match="the lobby is stale"):
        list(table.play(table.new_key(), patience=0))
    assert table.tickets() == []


def test_an_idle_house_keeps_its_lobby_fresh_and_its_permissions(table):
    table.lobby.chmod(0o640)
    table.run(2 * lobby.STALE_AFTER)
    assert lobby.read_offers(str(table.lobby)).staleness(table.chain.daa_score()) is None
    assert stat.S_IMODE(table.lobby.stat().st_mode) == 0o640


def test_status_says_whether_the_house_is_running(table, kforge, monkeypatch):
    def asked():
        done = kforge("dice", "status", table.house_folder, "--json")
        return done.status, json.loads(done.out)["state"]

    assert asked() == (0, "running")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", partial(add, time.time(), 16))
        assert asked() == (1, "stalled")
    table.stop_house()
    assert asked() == (1, "stopped")


@pytest.mark.parametrize("how", ["stop", "close"])
def test_a_stop_withdraws_the_rooms_of_a_lobby_that_someone_kept(stage, how):
    stage.open_house(rooms=5)
    kept, start = stage.open_rooms(5), stage.chain.daa_score()
    if how == "stop":
        stage.house.stop()
        list(stage.house.run(stage.chain.mine))
        assert stage.status().bets == []
    stage.house.close()
    stage.house = None
    stage.step()
    assert not any(map(stage.holds, kept))
    assert stage.chain.daa_score() - start <= DEPTH + 3


def test_a_stop_settles_the_game_in_play_first(table):
    revealed = in_play(table)
    table.house.stop()
    list(table.house.run(table.chain.mine))
    assert find_bet(table.chain, revealed.room)[0].outcome in ("win", "lose")


@pytest.mark.parametrize("left", ["an old backup", "the key alone", "dice recover"])
def test_rooms_that_the_database_lacks_are_found_and_settled(table, kforge, left):
    database = table.house_folder / "house.db"
    backup = shutil.copy(database, table.folder / "backup")
    tricks.settled(table, in_play(table))
    revealed = in_play(table)
    table.open_rooms()
    table.stop_house()
    if left == "an old backup":
        shutil.copy(backup, database)
        assert "Nothing is at risk" not in kforge("dice", "status", table.house_folder).out
    else:
        shutil.rmtree(table.house_folder)
    if left == "dice recover":
        table.chain.sent.clear()
        list(recover(table.chain, table.house_key, table.house_folder))
        assert (table.status().open_rooms, len(table.status().games)) == (1, 1)
        assert table.chain.sent == []
    table.restart_house()
    tricks.settled(table, revealed)
    drain(table)
    assert table.balance(table.house_key) == kas(100) + table.status().profit


def test_a_game_that_the_search_finds_does_not_wait_for_its_end(table, monkeypatch):
    revealed = in_play(table)
    table.stop_house()
    for _ in range(300):
        table.chain.mine()
    shutil.rmtree(table.house_folder)
    changes = table.chain.changes
    monkeypatch.setattr(table.chain, "changes", lambda since: Changes([], changes(since).added[:2]))
    table.restart_house()
    table.run(10)
    assert (table.holds(revealed), table.status().unknown) == (False, True)


def test_a_history_read_from_genesis_has_no_unread_part(table, monkeypatch):
    table.stop_house()
    shutil.rmtree(table.house_folder)
    changes = table.chain.changes

    def from_genesis(since):
        """A node that has not pruned gives first a block of DAA score 0."""
        removed, added = changes(since)
        if since is None:
            added = [added[0]._replace(daa_score=0), *added[1:]]
        return Changes(removed, added)

    monkeypatch.setattr(table.chain, "changes", from_genesis)
    table.restart_house()
    (table.house_folder / "drain").touch()
    *_, drained = table.house.run(table.chain.mine)
    assert "nothing is at risk" in drained.message


def test_rooms_older_than_the_nodes_history_come_back_from_a_lobby(table):
    kept, bet = shutil.copy(table.lobby, table.folder / "kept.json"), table.open_rooms()[0]
    table.stop_house()
    table.chain.prune()
    shutil.rmtree(table.house_folder)
    table.restart_house()
    (table.house_folder / "drain").touch()
    *_, drained = table.house.run(table.chain.mine)
    assert "could not read the chain before" in drained.message
    table.restart_house()
    table.house.adopt(kept)
    list(table.house.run(table.chain.mine))
    assert not table.holds(bet)


def test_a_house_that_lost_its_database_counts_its_rooms_before_it_refuses(stage):
    stage.open_house(kas(220), terms=replace(TERMS, stake=kas(10)), rooms=5)
    bet = stage.open_rooms(5)[0]
    stage.stop_house()
    shutil.rmtree(stage.house_folder)
    stage.restart_house()
    tricks.settled(stage, tricks.play_out(stage, bet, stage.new_key(kas(20))))


def test_a_node_that_only_lags_is_waited_for_and_nothing_is_read_again(table):
    real, table.chain = table.chain, FaultyLedger()
    real.mine(250)
    list(table.house.tick())
    table.chain.behind = 250
    table.restart_house()
    for _ in range(24):
        table.chain.mine(10)
        with pytest.raises(NodeError, match="it is behind"):
            list(table.house.tick())


def test_a_seed_that_never_left_is_not_first_sent_late(table, monkeypatch):
    playing = table.play(table.new_key())
    ticket = upto(playing, "joining").data["ticket"]
    table.stop_house()

    def unreachable(tx):
        monkeypatch.undo()
        table.chain.mine(TERMS.player_window // 2)
        raise NodeError("cannot reach the node")

    monkeypatch.setattr(table.chain, "submit", unreachable)
    assert "revealed" not in names(playing)
    assert load_ticket(ticket).reveal is None


def test_recover_sets_a_ruined_database_aside(table):
    table.stop_house()
    database = table.house_folder / "house.db"
    database.write_bytes(database.read_bytes()[:5_000])
    list(recover(table.chain, table.house_key, table.house_folder))
    assert (table.status().open_rooms, len([*table.house_folder.glob("*.damaged-*")])) == (1, 1)


def test_a_search_that_read_another_chain_is_made_again(table):
    revealed, real = in_play(table), table.chain
    table.stop_house()
    shutil.rmtree(table.house_folder)
    real.mine()
    House(real, table.house_key, table.house_folder, table.policy)._books.close()
    table.chain = FaultyLedger()
    table.chain.mine(200)
    table.restart_house()
    table.run(3)
    assert not table.status().unknown
    real.mine(400)
    table.chain = real
    table.restart_house()
    tricks.settled(table, revealed)


def test_a_note_copied_from_a_funding_makes_no_room(table):
    key, room = table.new_key(), table.open_rooms()[0].room
    copy = {"outputs": [room.output], "payload": room.funding.payload}
    table.chain.confirm(build(payer=key, coins=table.coins(key), **copy))
    table.step()
    assert [bet.room for bet in table.house.bets] == [room]


def test_a_room_that_a_deep_reorg_gives_back_is_settled_again(table):
    revealed = in_play(table)
    at = table.chain.daa_score()
    tricks.settled(table, revealed)
    table.run(110)
    table.restart_house()
    assert len(table.named("closed")) == 1
    table.chain.reorg(table.chain.daa_score() - at)
    tricks.settled(table, revealed)
    assert table.named("reopened")
    assert books_equal_the_chain(table, kas(100))


def test_a_spell_on_another_chain_closes_no_room_for_good(table):
    revealed, real = in_play(table), table.chain
    table.chain = FaultyLedger()
    table.chain.mine(5_000)
    table.chain.mine()
    table.restart_house()
    table.run(110)
    assert table.status().outcomes["undecided"]
    assert not table.named("revealed")
    table.chain = real
    table.restart_house()
    with pytest.raises(NodeError):
        table.step()
    real.mine(100)
    tricks.settled(table, revealed)
    assert "undecided" not in table.status().outcomes
    assert books_equal_the_chain(table, kas(100))


@pytest.mark.parametrize("terms", [Terms(), LONG_ODDS], ids=["2x", "1000x"])
def test_a_stall_of_a_minute_costs_both_sides_under_two_hundredths(stage, terms):
    stage.open_house(kas(100_000), terms=terms, life=36_000)
    room, key, stalls = stage.open_rooms()[0].room, stage.new_key(kas(20)), {}

    def wait():
        games = [bet for bet in stage.house.bets if bet.phase in ("joined", "revealed")]
        reveals = [bet.outpoint for bet in games if stage.pending_spend(bet)]
        now = stage.chain.daa_score()
        stage.chain.censoring = any(now < stalls.setdefault(each, now + 600) for each in reveals)
        stage.chain.mine(5 if stage.chain.censoring else 1)
        stage.step(mine=False)

    upto(stage.play(key, wait=wait), "finished")
    _, _, reveal, settlement = find_bet(stage.chain, room)[0].steps
    assert settlement.daa_score - reveal.daa_score > 600
    assert len(stalls) == 2
    assert reveal.transaction.fee + settlement.transaction.fee < kas("0.02")


@pytest.mark.parametrize("stake", ["0.6", "1", "100", "10000"])
def test_censoring_the_rest_of_the_window_costs_more_than_the_payout(stage, stake):
    terms = replace(TERMS, stake=kas(stake), edge_bps=200)
    stage.open_house(kas(1_000_000), terms=terms)
    bet, key = stage.open_rooms()[0], stage.new_key(terms.stake + kas(1))
    join, seed = tricks.join(stage, bet, key)
    joined = bet.after(join, stage.chain.confirm(join)[0].daa_score)
    coin, limit = (
        stage.chain.fund(key, spends.fee_coin_size(terms.payout)),
        most_added_fee(terms.payout),
    )
    pending = spends.reveal(
        joined, partial(prepare_player_reveal, joined, seed), key, lambda: [coin], limit
    )
    for left in range(terms.player_window, 0, -5):
        # Half of what has passed is lag, which counts as much.
        lag = (terms.player_window - left) // 2 // 5 * 5
        pending.push(stage.chain, Clock(joined.deadline - left - lag, lag))
        if 100 <= left <= terms.player_window - 60:
            rate = fee_rate_of(stage.pending_spend(joined))
            assert rate >= Fraction(terms.payout, CENSORING_MASS * left)
    assert pending.sender.tx.fee <= limit + joined.room.fees.reveal


@pytest.mark.parametrize(("max_fee", "gets_through"), [(None, True), (kas("0.01"), False)])
def test_a_player_pays_what_congestion_asks_up_to_the_max_fee(stage, max_fee, gets_through):
    stage.open_house(terms=Terms())
    stage.open_rooms()
    playing = stage.play(stage.new_key(), max_fee=max_fee, wait=lambda: next(steps))
    steps = (stage.step() for _ in range(120))
    ticket = load_ticket(upto(playing, "joining").data["ticket"])
    upto(playing, "revealed")
    stage.chain.censoring, stage.chain.fee_rate = True, lambda: Fraction(1_000)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(playing)
    reveal = stage.pending_spend(ticket.joined)
    assert (fee_rate_of(reveal) > 1_000) == gets_through
    assert ticket.join.fee + reveal.fee - ticket.room.fees.reveal <= (max_fee or kas("0.1"))


@pytest.fixture
def varied(stage):
    offers = [replace(TERMS, stake=kas(s), multiplier=m) for s in (100, 2, 1) for m in (3, 2)]
    stage.open_house(kas(10_000), terms=offers)
    stage.open_rooms(6)
    return stage


def terms_joined(stage, **options):
    playing = stage.play(stage.new_key(kas(200)), **{"patience": 0.5} | options)
    terms = load_ticket(upto(playing, "joining").data["ticket"]).room.terms
    return terms.stake // kas(1), terms.multiplier


def test_a_player_gets_the_cheapest_bet_or_the_one_pinned(varied):
    assert terms_joined(varied) == (1, 2)
    assert terms_joined(varied, stake=kas(100), multiplier="3x") == (100, 3)
    assert terms_joined(varied, house=varied.house_key.address, multiplier=3) == (1, 3)
    with pytest.raises(UnsafeRoomError, match="is not your --house"):
        terms_joined(varied, house=PrivateKey.generate().address)
    with pytest.raises(UnsafeRoomError, match="nearest on offer: 2 KAS at 3× and 100 bps; 2 KAS"):
        terms_joined(varied, stake=kas(3), multiplier=3)


def test_a_player_who_is_asked_chooses_by_number(varied, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("2\n"))
    rooms = varied.listed()
    assert player_command._choose(False, rooms) == rooms[1]
    assert "6. stake" in capsys.readouterr().err


def test_with_no_limit_given_nobody_bets_over_one_kas(stage):
    stage.open_house(kas(10_000), terms=replace(TERMS, stake=kas(100)))
    stage.open_rooms()
    with pytest.raises(UnsafeRoomError, match="over your --max-stake of 1 KAS"):
        terms_joined(stage)


@pytest.mark.parametrize(
    "changes", [{"stake": kas("0.1")}, {"multiplier": 1_000}, {"stake": 10**7, "multiplier": 100}]
)
def test_refused_terms_come_with_the_nearest_valid_ones(changes):
    refused = Terms(**changes)
    with pytest.raises(UnsafeRoomError, match="The nearest valid terms have --"):
        Policy(refused)
    for change in nearest_changes(refused):
        assert quote(replace(refused, **change)).house_profit >= 0


def test_a_drained_house_stays_drained_until_told_otherwise(table, kforge):
    drain(table)
    table.restart_house()
    assert names(table.house.run(table.chain.mine)) == ["drained"]
    assert kforge("dice", "drain", table.house_folder, "--cancel").status == 0
    table.restart_house()
    assert table.open_rooms()


def test_joins_that_never_reveal_cost_a_bounded_sum_and_do_not_shut_the_table(stage):
    stage.open_house(kas(1_000), terms=Terms(), rooms=5, life=36_000)
    joins = 0
    for _ in range(60):
        stage.run(3)
        for room in stage.listed()[:1]:
            joins += bool(join_only(stage, find_bet(stage.chain, room)[0]))
    (event,) = stage.named("unrevealed")
    assert (joins, stage.listed()) == (28, [])
    assert event.data["feesPerDay"] < kas("1.2")
    stage.chain.mine(FORGIVEN_AFTER)
    for _ in range(2):  # Each room that is played is replaced at once.
        assert upto(stage.play(stage.new_key()), "finished").data["outcome"] in ("win", "lose")


def test_one_roll_may_not_lose_much_of_the_bankroll_unless_asked(stage):
    terms = replace(TERMS, stake=kas(100), multiplier=10)
    with pytest.raises(
        RefusedError, match=r"can lose 900 KAS, which is over 5% .* Hold 18,000 KAS"
    ):
        stage.open_house(kas(1_000), terms=terms)
    stage.policy = replace(stage.policy, max_risk=100)
    stage.restart_house()
    assert stage.open_rooms()


def test_a_house_whose_money_shrinks_withdraws_what_it_can_no_longer_bear(stage):
    stage.open_house(kas(50), kas(500), terms=replace(TERMS, stake=kas(10)))
    stage.open_rooms()
    key, largest = stage.house_key, max(stage.coins(stage.house_key), key=lambda c: c.amount)
    stage.chain.confirm(build(payer=key, coins=[largest], change=stage.new_key().address))
    stage.until(lambda: stage.named("too-risky"))
    stage.run(3)
    assert (stage.status().open_rooms, stage.listed()) == (0, [])


@pytest.mark.parametrize("column", ["room", "steps", "sealed_seed"])
def test_a_damaged_row_is_mended_and_the_rest_is_served(stage, column):
    stage.open_house(rooms=2)
    games = [tricks.play_out(stage, bet, stage.new_key()) for bet in stage.open_rooms(2)]
    stage.stop_house()
    with closing(sqlite3.connect(stage.house_folder / "house.db")) as db, db:
        db.execute(f"UPDATE rooms SET {column} = CAST(x'7bff' AS TEXT) WHERE rowid = 1")
    stage.restart_house()
    for game in games:
        tricks.settled(stage, game)
    assert len(stage.named("damaged")) == (column != "sealed_seed")
    assert books_equal_the_chain(stage, kas(100))


def test_two_houses_on_one_key_both_keep_true_books_and_do_not_fight(table):
    other = table.folder / "other"
    policy = replace(table.policy, terms=replace(TERMS, edge_bps=200))
    with House(table.chain, table.house_key, other, policy) as second:
        step = table.step
        table.step = lambda mine=True: (step(mine=mine), list(second.tick()))
        table.run(10)
        upto(table.play(table.new_key()), "finished")
        table.run(100)
        assert table.named("twin")
        assert len(table.named("opening")) <= 4
        assert books_equal_the_chain(table, kas(100))
        table.house_folder = other
        assert books_equal_the_chain(table, kas(100))


def test_a_restart_with_other_terms_lists_only_what_its_banner_says(table):
    old = table.open_rooms()[0]
    folder, room = by_hand_room(table)
    table.house.adopt(folder)
    table.open_rooms(2)
    table.policy = replace(table.policy, terms=replace(TERMS, stake=kas(2)))
    table.restart_house()
    banner = table.house.banner().message
    table.run(5)
    assert not table.holds(old)
    assert sorted(each.terms.stake for each in table.listed()) == [kas(1), kas(2)]
    assert ("stake 2 KAS" in banner, "other terms: stake 1 KAS" in banner) == (True, True)
    assert room in table.listed()


def test_a_room_of_program_1_is_listed_played_and_settled(stage):
    folder, room = by_hand_room(stage, funded=False)
    save_room(as_program(room, 1), folder / "room.json")
    by_hand.fund(folder, stage.house_key, stage.coins(stage.house_key), stage.chain.tip())
    stage.open_house(rooms=0)
    stage.house.adopt(folder)
    assert stage.open_rooms()[0].room.program == 1
    finished = upto(stage.play(stage.new_key()), "finished").data
    assert (finished["outcome"] in ("win", "lose"), finished["valid"]) == (True, True)


def test_status_exports_a_row_for_each_bet(table, kforge):
    key = table.new_key()
    played = [upto(table.play(key), "finished").data for _ in range(2)]
    table.run(DEPTH + 1)
    rows = list(
        csv.DictReader(io.StringIO(kforge("dice", "status", table.house_folder, "--bets").out))
    )
    assert [(row["gameId"], int(row["roll"]), row["player"]) for row in rows] == [
        (each["gameId"], each["roll"], str(key.address)) for each in played
    ]
    assert [int(row["profit"]) for row in rows] == [e.data["profit"] for e in table.named("closed")]


def test_on_macos_a_write_reaches_past_the_drives_cache(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("sys.platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    files.write_file(tmp_path / "ticket", "text")
    assert calls == [51, 51]
