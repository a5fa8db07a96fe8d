import json
import random
import resource
import shutil
import sqlite3
import stat
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from kforge_script.build import NEW_COVENANT, build, pay
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import NodeError
from kforge_script.dice import (
    Bet,
    HouseSeed,
    build_timeout,
    by_hand,
    compile_room,
    find_bet,
    save_room,
)
from kforge_script.dice.table import House, Policy
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import Binding, PrivateKey, format_kas, kas
from tests.table.stage import FaultyLedger, names, upto
from tools.table import tricks
from tools.table.accounts import Accounts
from tools.table.stage import DEPTH, TERMS


def drain(stage):
    (stage.house_folder / "drain").touch()
    stage.step()
    assert stage.listed() == []
    assert names(stage.house.run(stage.chain.mine))[-1] == "drained"


def in_play(stage):
    return tricks.play_out(stage, stage.open_rooms()[0], stage.new_key())


@pytest.mark.parametrize("reveals", ["either", "signed"])
def test_every_sompi_is_accounted_for_through_crashes(stage, reveals):
    chance, key = random.Random(1), stage.new_key()
    stage.open_house(rooms=2, terms=replace(TERMS, reveals=reveals))
    accounts = Accounts(stage, [key])
    stage.open_rooms()

    def crash_now_and_then():
        stage.chain.mine()
        for _ in stage.house.tick():
            if chance.random() < 0.3:
                stage.restart_house()
                break

    played = [upto(stage.play(key, wait=crash_now_and_then), "finished") for _ in range(4)]
    drain(stage)
    outcomes = accounts.close()["outcomes"]
    assert outcomes.get("win", 0) == sum(each.data["outcome"] == "win" for each in played)
    assert outcomes.get("win", 0) + outcomes.get("lose", 0) == 4


@pytest.mark.parametrize("trick", [tricks.copies, tricks.decoy, tricks.late_join])
def test_a_cheat_gains_nothing(stage, trick):
    stage.open_house(rooms=2)
    trick(stage)


def test_it_settles_at_depth_and_no_sooner(table):
    revealed = in_play(table)
    mined_at = table.chain.daa_score()
    table.until(lambda: table.pending_spend(revealed))
    assert table.chain.daa_score() == mined_at + DEPTH


def test_a_reveal_that_is_reorganised_away_draws_no_seed(table):
    revealed = in_play(table)
    table.run(DEPTH - 1)
    table.chain.reorg(DEPTH)
    table.run(3 * DEPTH)
    assert "PLAYER_REVEAL" in [event.data["branch"] for event in table.named("undone")]
    assert not table.named("revealed")
    table.chain.submit(revealed.transactions[-1])
    table.step()
    tricks.settled(table, revealed)


def test_a_room_whose_seed_is_out_is_withdrawn_and_never_listed_again(table):
    start = table.chain.daa_score()
    bet = tricks.settled(table, in_play(table))
    table.chain.reorg(table.chain.daa_score() - start)
    table.step()
    table.restart_house()
    table.run(5)
    assert [each.outcome for each in table.house.bets if each.room == bet.room] == ["cancelled"]
    assert table.listed()
    assert bet.room not in table.listed()


def test_a_join_that_a_reorg_puts_in_place_of_the_timeout_is_settled(table):
    bet, key = table.open_rooms()[0], table.new_key()
    join, seed = tricks.join(table, bet, key)
    table.chain.mine(table.policy.life)
    table.until(lambda: not table.holds(bet))
    table.run(DEPTH - 1)
    table.chain.reorg(DEPTH, [join])
    tricks.settled(table, tricks.reveal(table, bet.after(join), seed))


def test_a_funding_that_is_undone_is_sent_again_unchanged(table):
    bet = table.open_rooms()[0]
    assert table.chain.reorg(1) == bet.transactions
    table.step(mine=False)
    assert table.listed() == []
    assert table.open_rooms()[0].room == bet.room


def test_a_payout_with_a_covenant_id_becomes_plain_money(table):
    """Whoever relayed a settlement of program 1 could give it one."""
    key, tagged = table.new_key(), pay(table.house_key.address, kas(2), Binding(0, NEW_COVENANT))
    table.chain.confirm(build(outputs=[tagged], payer=key, coins=table.coins(key)))
    table.run(105)
    assert not any(coin.covenant_id for coin in table.coins(table.house_key))


def test_it_refunds_a_player_who_never_reveals(table):
    key = table.new_key()
    joining = upto(table.play(key), "joining")
    table.chain.mine(TERMS.player_window + 1)
    table.run(2)
    assert table.balance(key) == kas(10) - joining.data["fee"]


def test_back_after_its_window_it_outbids_the_timeout_or_books_the_loss(stage):
    stage.open_house(rooms=2)
    bets = stage.open_rooms(2)
    stage.stop_house()
    lost, saved = [tricks.play_out(stage, bet, stage.new_key()) for bet in bets]
    stage.chain.mine(TERMS.house_window)
    stage.chain.confirm(build_timeout(lost))
    stage.chain.submit(build_timeout(saved))
    stage.restart_house()
    stage.step(mine=False)
    tricks.settled(stage, saved)
    stage.run(DEPTH)
    closed = {event.data["outcome"]: event.data["profit"] for event in stage.named("closed")}
    assert closed["house-timeout"] == -lost.room.amount - lost.room.funding.fee
    assert any("took the pot. After fees, the house lost 1.0" in e.message for e in stage.events)


def test_many_timeouts_at_once_do_not_go_ahead_of_a_settlement(stage):
    stage.open_house(rooms=24)
    bet = stage.open_rooms(24)[-1]
    stage.stop_house()
    revealed = tricks.play_out(stage, bet, stage.new_key())
    stage.chain.mine(stage.policy.life)
    stage.restart_house()
    stage.chain.sent.clear()
    stage.step()
    assert stage.chain.sent[0] == stage.pending_spend(revealed)
    stage.step()
    assert len(stage.named("timeout-sent")) == 23


def test_the_bankroll_caps_rooms_and_games_together(stage):
    stage.open_house(rooms=2, bankroll=kas("3.5"))
    for _ in range(3):
        bet, key = stage.open_rooms()[0], stage.new_key()
        stage.confirm(bet, tricks.join(stage, bet, key)[0])
    stage.run(20)
    status = stage.status()
    assert (status.open_rooms, len(status.games), status.locked) == (0, 3, 3 * bet.room.amount)


def test_a_room_near_its_expiry_is_delisted_and_replaced(table):
    old = table.listed()[0]
    table.chain.mine(old.expiry - table.chain.daa_score() - 99)
    table.run(3)
    assert len(table.listed()) == 1
    assert old not in table.listed()


@pytest.mark.parametrize(
    ("coins", "rooms"),
    [
        (["1000"], 3),
        (["1.21"], 1),
        (["7"], 3),
        (["0.01", "3"], 1),
        (["0.3", "1.01"], 1),
        (["0.7", "0.7"], 1),
        (["0.05"] * 100, 2),
    ],
    ids=lambda value: f"{len(value)}x{value[-1]}" if isinstance(value, list) else value,
)
def test_awkward_wallets_open_rooms_that_each_have_a_fee_coin(stage, coins, rooms):
    stage.open_house(*map(kas, coins), rooms=rooms)
    stage.open_rooms(rooms)
    assert sum(coin.amount >= kas("0.2") for coin in stage.coins(stage.house_key)) >= rooms


def test_a_house_without_a_fee_coin_says_so_once_and_opens_when_paid(stage):
    stage.open_house(kas("1.1"))
    stage.run(30)
    assert names(stage.events) == ["short"]
    assert str(stage.house_key.address) in stage.events[0].message
    stage.chain.fund(stage.house_key, kas(1))
    assert stage.open_rooms()


def test_small_coins_are_merged_and_the_fee_is_booked(stage):
    stage.open_house(kas(50), *[kas("0.1")] * 30)
    start = stage.balance(stage.house_key)
    stage.until(lambda: stage.named("tidied"))
    stage.run(2)
    status = stage.status()
    assert len(stage.coins(stage.house_key)) <= 4
    assert stage.balance(stage.house_key) == start + status.profit - status.locked


def test_a_fee_coin_that_is_withdrawn_mid_push_is_replaced(table):
    crowd, revealed, house = tricks.Crowd(table), in_play(table), table.house_key

    def raised():
        crowd.fill(400)
        return table.named("fee-raised")

    table.until(raised)
    fee_coin = table.pending_spend(revealed).inputs[1].coin
    away = build(payer=house, coins=[fee_coin], change=table.new_key().address, fee_rate=2_000)
    table.chain.replace(away)
    table.step()
    assert tricks.crowd_out(table, crowd, revealed.room, 400).outcome in ("win", "lose")


def by_hand_room(stage, funded=True, name="by-hand", amount="3"):
    key, seed, folder = stage.house_key, HouseSeed.generate(), stage.folder / name
    anchor = stage.chain.fund(key, kas(amount))
    room = compile_room(TERMS, key.address, anchor.outpoint, stage.chain.daa_score() + 2_000, seed)
    by_hand.create(folder, room, seed)
    if funded:
        by_hand.fund(folder, key, [anchor], stage.chain.tip())
    return folder, by_hand.load_with_seed(folder)[0]


def test_it_adopts_a_room_and_sends_its_funding(stage):
    folder, room = by_hand_room(stage)
    stage.open_house(rooms=0)
    stage.house.adopt(folder)
    (folder / by_hand.SECRET_FILE).unlink()
    stage.house.adopt(folder)
    assert [bet.room for bet in stage.open_rooms()] == [room]
    assert upto(stage.play(stage.new_key()), "finished").data["outcome"] in ("win", "lose")


def test_one_large_coin_is_cut_into_fee_coins_for_adopted_rooms(stage):
    folders = [by_hand_room(stage, name=name, amount="1.1")[0] for name in "abc"]
    stage.open_house(rooms=0)
    for folder in folders:
        stage.house.adopt(folder)
    stage.open_rooms(3)
    stage.run(30)
    assert [coin.amount for coin in stage.coins(stage.house_key)].count(kas(1)) == 3


def test_it_adopts_a_game_in_play_without_losing_track_of_its_own(table):
    own = table.open_rooms()[0]
    folder, room = by_hand_room(table)
    table.stop_house()
    table.chain.confirm(room.funding)
    bets = (own, find_bet(table.chain, room)[0])
    games = [tricks.play_out(table, bet, table.new_key()) for bet in bets]
    table.restart_house()
    table.house.adopt(folder)
    table.restart_house()
    for game in games:
        tricks.settled(table, game)


def test_it_refuses_to_adopt_a_room_that_is_unfunded_or_anothers(stage):
    folder, _ = by_hand_room(stage, funded=False)
    stage.open_house()
    with pytest.raises(RefusedError, match="has no funding"):
        stage.house.adopt(folder)
    other = House(stage.chain, PrivateKey.generate(), stage.folder / "other", stage.policy)
    with other, pytest.raises(RefusedError, match=f"is for {stage.house_key.address}"):
        other.adopt(folder)


def test_a_folder_takes_one_house_with_one_key(table):
    listed = table.listed()
    with pytest.raises(RefusedError, match="another house is running"):
        House(table.chain, table.house_key, table.house_folder, table.policy)
    assert table.listed() == listed
    table.stop_house()
    with pytest.raises(RefusedError, match="belongs to the house"):
        House(table.chain, PrivateKey.generate(), table.house_folder, table.policy)
    assert stat.S_IMODE((table.house_folder / "house.db").stat().st_mode) == 0o600


def test_mainnet_is_off_until_armed(tmp_path):
    with pytest.raises(RefusedError, match="--arm-mainnet"):
        House(
            FaultyLedger("mainnet"), PrivateKey.generate("mainnet"), tmp_path, Policy(TERMS, 1, 5)
        )


@pytest.mark.parametrize("name", ["house.key", "house/house.db"])
def test_the_lobby_never_overwrites_another_file(stage, name):
    path = stage.folder / name
    stage.house_key.save(stage.folder / "house.key")
    with pytest.raises(InputError, match="is not a lobby"):
        House(stage.chain, stage.house_key, stage.house_folder, Policy(TERMS, 1, DEPTH), path)


@contextmanager
def full_disk(stage):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def lingering_reader(stage):
    with closing(sqlite3.connect(stage.house_folder / "house.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM house").fetchall()
        yield


@pytest.mark.parametrize("trouble", [full_disk, lingering_reader])
def test_without_its_disk_it_settles_and_funds_nothing(table, trouble):
    with trouble(table):
        bet = tricks.settled(table, in_play(table))
        table.run(DEPTH)
    assert len(table.named("disk-lost")) == len(table.named("opening")) == 1
    table.until(lambda: table.named("disk-back"))
    assert table.open_rooms()[0].room != bet.room
    assert table.status().outcomes == {bet.outcome: 1}


def test_it_starts_and_settles_on_a_full_disk(table):
    revealed = in_play(table)
    table.stop_house()
    with full_disk(table):
        table.restart_house()
        tricks.settled(table, revealed)


def test_without_its_lobby_it_settles(table):
    bet = table.open_rooms()[0]
    table.lobby.unlink()
    table.lobby.mkdir()
    tricks.settled(table, tricks.play_out(table, bet, table.new_key()))
    assert len(table.named("lobby-lost")) == 1
    table.lobby.rmdir()
    table.until(lambda: table.named("lobby-back"))
    assert len(table.listed()) == 1


def test_after_pruning_it_keeps_what_is_there_and_writes_off_the_rest(stage):
    stage.open_house(rooms=3)
    kept, vanished, playing = stage.open_rooms(3)
    revealed = tricks.play_out(stage, playing, stage.new_key())
    stage.stop_house()
    stage.confirm(vanished, tricks.join(stage, vanished, stage.new_key())[0])
    stage.chain.mine(200)
    stage.chain.prune()
    stage.restart_house()
    stage.step()
    assert stage.pending_spend(revealed)
    stage.restart_house()
    stage.until(lambda: "undecided" in stage.status().outcomes)
    assert stage.named("history-gap")
    assert kept.room in stage.listed()
    assert vanished.room not in [bet.room for bet in stage.house.bets]


def test_a_long_gap_holds_up_no_settlement(stage, monkeypatch):
    stage.open_house(rooms=2)
    first, second = stage.open_rooms(2)
    before = tricks.play_out(stage, first, stage.new_key())
    stage.stop_house()
    stage.chain.prune()
    stage.run(100)
    within = tricks.play_out(stage, second, stage.new_key())
    stage.run(100)
    stage.chain.stretch, reads, changes = 4, [], stage.chain.changes
    monkeypatch.setattr(stage.chain, "changes", lambda since: reads.append(since) or changes(since))
    stage.restart_house()
    stage.step()
    assert (bool(stage.pending_spend(before)), len(reads) < 10) == (True, True)
    assert second.room not in stage.listed()
    stage.restart_house()
    stage.until(lambda: not stage.holds(within))
    drain(stage)
    assert stage.status().outcomes.keys() <= {"win", "lose", "cancelled"}
    assert stage.balance(stage.house_key) == kas(100) + stage.status().profit


@pytest.mark.parametrize("restarted", [False, True])
def test_a_game_among_lost_blocks_does_not_wait_for_older_history(stage, restarted):
    stage.run(2_000)
    stage.open_house()
    bet = stage.open_rooms()[0]
    stage.run(3)
    stage.house._books.save(force=True)
    stage.stop_house()
    stage.chain.lose(2)
    stage.run(110)
    revealed = tricks.play_out(stage, bet, stage.new_key())
    stage.chain.stretch = 10
    for steps in (1, 20) if restarted else (20,):
        stage.restart_house()
        stage.run(steps)
    assert stage.named("history-gap")
    assert (stage.holds(revealed), stage.status().unknown) == (False, True)


def damage_first_row(stage, column):
    with closing(sqlite3.connect(stage.house_folder / "house.db")) as db, db:
        db.execute(f"UPDATE rooms SET {column} = x'ff00' WHERE rowid = 1")


@pytest.mark.parametrize("column", ["room", "steps"])
def test_a_damaged_rows_game_waits_for_no_history(stage, column):
    stage.open_house(rooms=0)
    stage.run(300)
    stage.open_house()
    bet = stage.open_rooms()[0]
    stage.run(110)
    stage.stop_house()
    damage_first_row(stage, column)
    stage.chain.stretch = 2
    stage.restart_house()
    stage.step()
    revealed = tricks.play_out(stage, bet, stage.new_key())
    stage.run(DEPTH + 3)
    assert (stage.holds(revealed), stage.status().unknown) == (False, True)


def test_an_adopted_game_with_damaged_steps_waits_for_no_history(stage):
    stage.open_house(rooms=0)
    stage.run(300)
    stage.open_house()
    bet = stage.open_rooms()[0]
    lobby = shutil.copy(stage.lobby, stage.folder / "saved.json")
    stage.run(110)
    stage.stop_house()
    revealed = tricks.play_out(stage, bet, stage.new_key())
    stage.run(110)
    damage_first_row(stage, "steps")
    stage.chain.stretch = 2
    stage.restart_house()
    stage.house.adopt(lobby)
    stage.run(DEPTH + 3)
    assert not stage.holds(revealed)


@pytest.mark.parametrize("adopting", [False, True])
def test_damaged_steps_that_no_node_can_show_are_neither_erased_nor_explained(table, adopting):
    table.open_rooms()
    lobby = shutil.copy(table.lobby, table.folder / "saved.json")
    in_play(table)
    table.stop_house()
    damage_first_row(table, "steps")
    table.chain.mine(150)
    table.chain.prune()
    for _ in range(2):
        table.events = []
        table.restart_house()
        if adopting:
            table.house.adopt(lobby)
        table.run(250)
        assert table.named("damaged")
        assert "never-funded" not in table.status().outcomes
    with closing(sqlite3.connect(table.house_folder / "house.db")) as db:
        assert db.execute("SELECT steps FROM rooms WHERE rowid = 1").fetchone() == (b"\xff\0",)


@pytest.mark.parametrize("columns", [["steps"], ["room", "steps"]])
@pytest.mark.parametrize("adopting", [False, True])
def test_a_damaged_row_still_spoils_a_room_whose_seed_is_public(table, columns, adopting):
    bet = table.open_rooms()[0]
    lobby = shutil.copy(table.lobby, table.folder / "saved.json")
    table.run(5)
    before = table.chain.daa_score()
    revealed = tricks.play_out(table, bet, table.new_key())
    table.until(lambda: not table.holds(revealed))
    table.step()
    table.stop_house()
    table.chain.lose(table.chain.daa_score() - before)
    table.chain.mine(150)
    assert table.holds(bet)
    for column in columns:
        damage_first_row(table, column)
    table.restart_house()
    if adopting:
        table.house.adopt(lobby)
    table.run(60)
    assert (table.holds(bet), table.status().outcomes) == (False, {"cancelled": 1})


def test_a_game_funded_before_a_gap_does_not_wait_for_the_gap_to_be_read(table):
    revealed, landmark = in_play(table), [table.chain.tip().hex(), table.chain.daa_score()]
    table.stop_house()
    damage_first_row(table, "room")
    damage_first_row(table, "steps")
    table.run(400)
    table.chain.stretch = 4
    with closing(sqlite3.connect(table.house_folder / "house.db")) as db, db:
        lost = (json.dumps([landmark]), bytes(32))
        db.execute("UPDATE house SET landmarks = ?, cursor = ?", lost)
    table.restart_house()
    table.run(20)
    assert table.named("history-gap")
    assert (table.holds(revealed), table.status().unknown) == (False, True)


def test_a_search_reads_the_blocks_of_a_gap_once(table):
    table.run(3)
    table.house._books.save(force=True)
    table.stop_house()
    table.chain.lose(2)
    table.run(400)
    table.chain.stretch = 20
    table.restart_house()
    table.run(25)
    assert table.named("history-gap")
    assert not table.house._books.searching


def test_a_room_whose_funding_is_pruned_and_whose_game_is_not_is_settled(stage):
    stage.open_house()
    stage.step()
    room = stage.house.bets[0].room
    stage.stop_house()
    stage.chain.mine(200)
    stage.chain.prune()
    revealed = tricks.play_out(stage, Bet(room).after(room.funding), stage.new_key())
    stage.restart_house()
    stage.until(lambda: stage.named("closed"))
    assert not stage.holds(revealed)
    assert stage.named("closed")[0].data["outcome"] in ("win", "lose")


def test_a_funding_that_was_mined_in_the_gap_is_found(stage):
    stage.open_house()
    stage.step()
    room = stage.house.bets[0].room
    stage.chain.mine(200)
    stage.chain.prune()
    assert stage.open_rooms()[0].room == room


def test_a_node_that_is_behind_makes_it_write_nothing_off(table):
    real, table.chain = table.chain, FaultyLedger()
    table.restart_house()
    with pytest.raises(NodeError, match="behind, or on another chain"):
        table.step()
    table.chain = real
    table.restart_house()
    assert len(table.house.bets) == 1


def test_a_funding_whose_anchor_went_elsewhere_is_dropped(stage):
    stage.open_house()
    stage.step()
    funding, key = stage.house.bets[0].room.funding, stage.house_key
    rival = build(outputs=[pay(key.address, kas(50))], payer=key, coins=funding.coins, fee_rate=500)
    stage.chain.replace(rival)
    assert stage.open_rooms()[0].room.funding != funding
    stage.until(lambda: stage.status().outcomes == {"never-funded": 1})


def test_a_funding_is_withdrawn_once_its_room_is_about_to_expire(stage):
    stage.open_house()
    stage.chain.deaf = True
    stage.step()
    funding = stage.house.bets[0].room.funding
    stage.chain.deaf = False
    stage.chain.mine(stage.policy.life - 50)
    stage.restart_house()
    stage.chain.sent.clear()
    stage.until(lambda: stage.named("closed"))
    assert funding.id not in [tx.id for tx in stage.chain.sent]
    with pytest.raises(RefusedError, match="is spent"):
        stage.chain.submit(funding)
    status = stage.status()
    assert status.outcomes == {"never-funded": 1}
    assert stage.balance(stage.house_key) == kas(100) + status.profit - status.locked


@pytest.mark.parametrize("adopted", [False, True])
def test_a_room_whose_window_is_short_for_the_depth_is_settled_at_a_twentieth_of_it(table, adopted):
    folder, room = by_hand_room(table)
    table.chain.confirm(room.funding)
    bet = find_bet(table.chain, room)[0] if adopted else table.open_rooms()[0]
    table.policy = Policy(replace(TERMS, player_window=20_000, house_window=20_000), 0, 1_000)
    table.restart_house()
    table.house.adopt(folder)
    revealed = tricks.play_out(table, bet, table.new_key())
    mined_at = table.chain.daa_score()
    table.until(lambda: table.pending_spend(revealed))
    assert table.chain.daa_score() == mined_at + TERMS.house_window // 20


@pytest.mark.parametrize(("coin", "rooms"), [("1.3", 1), ("7", 5)])
def test_after_a_restart_it_goes_on_raising_a_pending_settlement(stage, coin, rooms):
    stage.open_house(kas(coin), rooms=rooms)
    stage.run(30)
    crowd, revealed = tricks.Crowd(stage), in_play(stage)
    stage.until(lambda: crowd.fill(400) or stage.named("fee-raised"))
    stage.restart_house()
    bet = tricks.crowd_out(stage, crowd, revealed.room, 400)
    assert fee_rate_of(bet.transactions[-1]) > 400
    assert bet.steps[-1].daa_score - bet.steps[-2].daa_score < 100


def test_a_game_takes_the_fee_coin_of_an_idle_room(stage):
    stage.open_house(kas("4.3"), rooms=2)
    bet, idle = stage.open_rooms(2)
    crowd, key, wallet = tricks.Crowd(stage), stage.house_key, stage.house._pool.wallet
    kept = wallet.reserves[idle.room.house_commit]
    for coin in set(stage.coins(key)):
        if coin.outpoint != kept.outpoint:
            stage.chain.confirm(build(payer=key, coins=[coin], change=stage.new_key().address))
    tricks.play_out(stage, bet, stage.new_key())
    settlement = tricks.crowd_out(stage, crowd, bet.room).transactions[-1]
    assert settlement.inputs[1].outpoint == kept.outpoint


@pytest.mark.parametrize("since", ["pruned", "absent"])
@pytest.mark.parametrize("in_a_game", [False, True])
def test_it_adopts_a_room_whose_funding_is_pruned(stage, since, in_a_game):
    folder, room = by_hand_room(stage)
    if since == "absent":
        save_room(room := replace(room, since=None), folder / by_hand.ROOM_FILE)
    stage.chain.confirm(room.funding)
    bet = find_bet(stage.chain, room)[0]
    stage.chain.prune()
    with pytest.raises(UndecidedError, match="pruned"):
        find_bet(stage.chain, room)
    if in_a_game:
        bet = tricks.play_out(stage, bet, stage.new_key())
    assert by_hand.locate(stage.chain, room)[0].outpoint == bet.outpoint
    stage.open_house(rooms=0)
    stage.house.adopt(folder)
    stage.restart_house()
    if not in_a_game:
        tricks.play_out(stage, bet, stage.new_key())
    stage.until(lambda: stage.named("closed"))
    assert stage.named("closed")[0].data["outcome"] in ("win", "lose")


@pytest.mark.parametrize("rejoined", [False, True])
def test_a_node_that_loses_its_last_blocks_costs_no_room(table, rejoined):
    bet = table.open_rooms()[0]
    table.run(3)
    table.confirm(bet, tricks.join(table, bet, table.new_key())[0])
    table.stop_house()
    table.chain.lose(1)
    if rejoined:
        revealed = tricks.play_out(table, bet, table.new_key())
    table.chain.mine(101)
    table.restart_house()
    table.run(105)
    assert table.named("history-gap")
    tricks.settled(table, revealed if rejoined else tricks.play_out(table, bet, table.new_key()))
    assert "undecided" not in table.status().outcomes


def test_a_house_that_cannot_start_says_what_is_at_risk(table, kforge):
    tricks.settled(table, in_play(table))
    table.stop_house()
    key, folder = table.house_folder / "house.key", table.house_folder
    table.house_key.save(key)
    arguments = ("dice", "house", "--node", "unused", "--key", key, "--dir", folder)
    refused = kforge(*arguments, "--depth", 5_000)
    risk = f"{format_kas(2 * table.policy.one_of_each)} is at risk (open rooms: 1; ended, but not"
    assert (refused.status, risk in refused.err) == (1, True)
    record = json.loads(kforge("dice", "status", folder, "--json").out)
    assert (record["openRooms"], record["endedNotDeep"], record["beingFunded"]) == (1, 1, 0)
