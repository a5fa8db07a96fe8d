import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from kforge_script.build import build
from kforge_script.build.fees import fee_rate_of
from kforge_script.dice import find_bet, save_room, verify
from kforge_script.dice.records import read_json
from kforge_script.dice.room_file import read_evidence
from kforge_script.dice.table import claim
from kforge_script.dice.table.player.tickets import load_ticket
from kforge_script.dice.verification import verify_on_chain
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import PrivateKey, kas
from tests.table.stage import FaultyLedger, before, names, upto
from tools.table import tricks
from tools.table.stage import DEPTH, TERMS


def stopped_at(stage, name, key=None):
    """The ticket of a player who died at this event."""
    playing = stage.play(key or stage.new_key())
    path = Path(upto(playing, "joining").data["ticket"])
    if name != "joining":
        upto(playing, name)
    return path


def with_lost_reveal(stage, key=None):
    playing = stage.play(key or stage.new_key())
    path = Path(upto(playing, "joining").data["ticket"])
    upto(playing, "mined")
    stage.run(3)
    stage.chain.deaf = True
    upto(playing, "revealed")
    stage.chain.deaf = False
    return path


def reveals_sent(stage, ticket):
    coin = load_ticket(ticket).joined.outpoint
    return [tx for tx in stage.chain.sent if tx.inputs[0].outpoint == coin and tx.witness(0)[:-1]]


def test_a_bet_leaves_a_receipt_that_verifies(table):
    key = table.new_key()
    *_, finished = events = list(table.play(key))
    proof = verify(*read_evidence(read_json(finished.data["receipt"])))
    assert (proof.valid, proof.bet.outcome) == (True, finished.data["outcome"])
    _, join, reveal, _ = find_bet(table.chain, proof.bet.room)[0].steps
    assert reveal.daa_score == join.daa_score + DEPTH + 1
    won = TERMS.payout * (finished.data["roll"] < 32_440)
    assert table.balance(key) == kas(10) - TERMS.stake - join.transaction.fee + won
    assert "waiting" in names(events)


def test_the_ticket_is_written_before_each_broadcast(table, monkeypatch):
    submit, saved = table.chain.submit, {}

    def noting(tx):
        saved.setdefault(tx.id, [load_ticket(path) for path in table.tickets()])
        submit(tx)

    monkeypatch.setattr(table.chain, "submit", noting)
    ticket = load_ticket(stopped_at(table, "revealed"))
    assert saved[ticket.join.id] == [replace(ticket, reveal=None)]
    assert saved[table.pending_spend(ticket.joined).id] == [ticket]


@pytest.mark.parametrize("blocks", [0, DEPTH - 1], ids=["replaced", "reorganised"])
def test_a_join_that_loses_its_room_draws_no_seed_and_another_is_taken(stage, blocks):
    stage.open_house(rooms=2)
    stage.open_rooms(2)
    playing = stage.play(stage.new_key())
    first = upto(playing, "joining").data["ticket"]
    rival, _ = tricks.join(stage, load_ticket(first).funded, stage.new_key(), fee_rate=500)
    if blocks:
        upto(playing, "mined")
        stage.run(blocks)
        stage.chain.reorg(blocks + 1, [rival])
    else:
        stage.chain.replace(rival)
    assert "revealed" not in names(before(playing, "race-lost"))
    assert upto(playing, "finished").data["outcome"] in ("win", "lose")
    assert (load_ticket(first).reveal, reveals_sent(stage, first)) == (None, [])
    assert len({load_ticket(path).commitment for path in stage.tickets()}) == 2


def test_a_rival_that_is_itself_undone_does_not_end_the_game(table):
    playing = table.play(table.new_key(), wait=lambda: next(script, table.step)())
    ticket = load_ticket(upto(playing, "joining").data["ticket"])
    table.chain.replace(tricks.join(table, ticket.funded, table.new_key(), fee_rate=500)[0])
    script = iter([table.step, table.step, lambda: table.chain.reorg(2, [ticket.join])])
    assert "race-lost" not in names(playing)
    assert len(table.tickets()) == 1


@pytest.mark.parametrize("undone_at", ["mined", "revealed"])
def test_a_join_that_is_undone_is_sent_again_and_waits_for_depth_anew(table, undone_at):
    start, playing = table.chain.daa_score(), table.play(table.new_key())
    upto(playing, undone_at)
    table.chain.reorg(table.chain.daa_score() - start)
    *_, finished = playing
    assert finished.data["outcome"] in ("win", "lose")
    (ticket,) = map(load_ticket, table.tickets())
    _, join, reveal, _ = find_bet(table.chain, ticket.room)[0].steps
    assert (reveal.daa_score - join.daa_score > DEPTH) == (undone_at == "mined")


def test_no_reveal_is_started_in_the_second_half_of_the_window(table):
    key = table.new_key()
    playing = table.play(key)
    joining = upto(playing, "joining")
    table.stop_house()
    table.chain.mine(1 + TERMS.player_window // 2)
    assert upto(playing, "finished").data["outcome"] == "player-timeout"
    assert load_ticket(joining.data["ticket"]).reveal is None
    assert table.balance(key) == kas(10) - joining.data["fee"]


def test_it_takes_the_pot_from_a_house_that_stalls(table):
    table.stop_house()
    *_, finished = table.play(table.new_key())
    assert (finished.data["outcome"], finished.data["valid"]) == ("house-timeout", True)


def test_it_waits_for_a_node_that_goes_away(table):
    def flicker():
        table.chain.down = not table.chain.down and table.chain.daa_score() % 7 == 0
        table.chain.down or table.step()

    seen = names(table.play(table.new_key(), wait=flicker))
    assert seen.count("node-lost") == seen.count("node-back") > 1
    assert seen[-1] == "finished"


def test_a_ticket_that_cannot_be_updated_stops_the_reveal(table):
    playing = table.play(table.new_key())
    path = Path(upto(playing, "joining").data["ticket"])
    moved = path.parent.rename(table.folder / "moved")
    with pytest.raises(InputError, match="cannot write"):
        list(playing)
    assert reveals_sent(table, moved / path.name) == []


@pytest.mark.parametrize(
    "coins", [["1.21"], ["1.01", "0.5"], ["0.05"] * 30, ["0.25"] * 6, ["0.6", "0.7"]]
)
def test_awkward_wallets_can_play(table, coins):
    assert upto(table.play(table.new_key(*map(kas, coins))), "finished").data["valid"]


@pytest.mark.parametrize("coins", [["1.1"], ["1.01"], ["0.5"], ["0.3", "0.3"], ["0.0001"]])
def test_a_player_who_is_short_stakes_nothing_and_is_told_what_will_do(table, coins):
    key = table.new_key(*map(kas, coins))
    table.chain.sent.clear()
    with pytest.raises(RefusedError, match=f"KAS to {key.address}") as refusal:
        list(table.play(key))
    assert table.chain.sent == table.tickets() == []
    table.chain.fund(key, kas(re.search(r"pay (\S+) KAS", str(refusal.value))[1]))
    assert upto(table.play(key), "finished").data["valid"]


@pytest.mark.parametrize("reveals", ["either", "signed"])
def test_both_sides_get_through_full_lanes(stage, reveals):
    stage.open_house(terms=replace(TERMS, reveals=reveals))
    crowd, room, key = tricks.Crowd(stage), stage.open_rooms()[0].room, stage.new_key()
    playing = stage.play(key, wait=lambda: (crowd.fill(), stage.step()))
    upto(playing, "joining")
    stage.step()
    # The player's other programs may spend the coin that was there at the join.
    stage.chain.confirm(build(payer=key, coins=stage.coins(key), change=key.address))
    assert "fee-raised" in names(playing)
    _, _, *spends = find_bet(stage.chain, room)[0].steps
    assert [fee_rate_of(step.transaction) > 121 for step in spends] == [True, True]


def test_claim_before_the_join_is_mined(table):
    ticket = stopped_at(table, "joining")
    with pytest.raises(UndecidedError, match="not mined, and may still be"):
        table.claim(ticket)
    table.chain.replace(
        tricks.join(table, load_ticket(ticket).funded, table.new_key(), fee_rate=500)[0]
    )
    assert table.claim(ticket, wait=True)[-1].data["outcome"] == "not-joined"


def test_claim_returns_the_stake_when_it_is_due_and_not_before(table):
    key = table.new_key()
    ticket = stopped_at(table, "mined", key)
    table.stop_house()
    table.chain.mine(TERMS.player_window - 1)
    with pytest.raises(UndecidedError, match=f"until DAA score {table.chain.daa_score() + 1}"):
        table.claim(ticket)
    table.chain.mine()
    *_, last = table.claim(ticket, linger=range(3))
    assert (last.name, last.data["amount"]) == ("unconfirmed", TERMS.stake)
    assert table.pending_spend(load_ticket(ticket).joined).id.hex() in last.message
    table.chain.mine()
    assert table.claim(ticket)[-1].data["outcome"] == "player-timeout"
    assert table.balance(key) == kas(10) - load_ticket(ticket).join.fee


@pytest.mark.parametrize(("away", "outcomes"), [(400, ("win", "lose")), (600, ("player-timeout",))])
def test_claim_resends_a_lost_reveal_until_the_timeout_is_due(table, away, outcomes):
    ticket = with_lost_reveal(table)
    table.chain.mine(away)
    assert table.claim(ticket, wait=True)[-1].data["outcome"] in outcomes


def test_claim_needs_the_right_key_to_resend_a_signed_reveal(stage):
    stage.open_house(terms=replace(TERMS, reveals="signed"))
    stage.open_rooms()
    key = stage.new_key()
    ticket = with_lost_reveal(stage, key)
    with pytest.raises(UndecidedError, match="needs your --key"):
        stage.claim(ticket)
    with pytest.raises(InputError, match="not the key"):
        stage.claim(ticket, key=PrivateKey.generate())
    assert stage.claim(ticket, wait=True, key=key)[-1].data["outcome"] in ("win", "lose")


def test_claim_after_the_end_writes_the_receipt_again(table):
    *_, finished = table.play(table.new_key())
    receipt = Path(finished.data["receipt"])
    written = json.loads(receipt.read_text())
    receipt.unlink()
    assert table.claim(table.tickets()[0])[-1] == finished
    assert json.loads(receipt.read_text()) == written


@pytest.mark.parametrize("died_at", ["mined", "revealed"])
def test_claim_finds_the_coin_when_history_is_pruned(table, died_at):
    key = table.new_key()
    table.stop_house()
    path = stopped_at(table, died_at, key)
    table.chain.prune()
    with pytest.raises(UndecidedError, match="no timeout is due"):
        table.claim(path)
    table.chain.mine(590)
    assert names(table.claim(path, wait=True)) == ["timeout-sent"]
    table.chain.mine()
    ticket = load_ticket(path)
    prize = TERMS.stake if died_at == "mined" else ticket.room.forfeit
    assert table.balance(key) == kas(10) - TERMS.stake - ticket.join.fee + prize
    with pytest.raises(UndecidedError, match="pruned, or belongs to another chain"):
        table.claim(path)


def test_claim_refuses_another_network(table):
    ticket = stopped_at(table, "joining")
    table.chain = FaultyLedger("testnet-10")
    with pytest.raises(InputError, match="ticket is for simnet"):
        table.claim(ticket)


def test_claim_stays_for_its_timeout_to_be_mined_and_quotes_no_depth(table):
    table.stop_house()
    ticket = stopped_at(table, "revealed")
    table.chain.mine(2)
    assert "can be claimed" in upto(claim(table.chain, ticket), "waiting").message
    table.chain.mine(TERMS.house_window)
    *_, last = table.claim(ticket, linger=(table.step() for _ in range(3)))
    assert last.data["outcome"] == "house-timeout"
    assert Path(last.data["receipt"]).is_file()


def test_a_join_that_is_crowded_out_is_raised_with_the_ticket_written_first(table, monkeypatch):
    crowd, replace_, raised = tricks.Crowd(table), table.chain.replace, []

    def noting(tx):
        raised.append(tx.id == load_ticket(table.tickets()[0]).join.id)
        replace_(tx)

    monkeypatch.setattr(table.chain, "replace", noting)
    table.stop_house()
    playing = table.play(table.new_key(), wait=lambda: (crowd.fill(), table.step()))
    mined = upto(playing, "mined")
    (ticket,) = map(load_ticket, table.tickets())
    assert (raised, mined.data["transactionId"]) == ([True], ticket.join.id.hex())


def test_it_says_once_that_it_waits_for_a_room(stage):
    stage.open_house()
    stage.step()
    (waiting,) = before(stage.play(stage.new_key(), stage.house_folder), "joining")
    assert waiting.message == "Waiting up to 5 seconds: the lobby has no free room."


def test_a_join_that_cannot_be_mined_is_given_up_at_expiry_as_undecided(table):
    table.stop_house()
    table.chain.deaf, seen = True, []
    with pytest.raises(UndecidedError, match="can still be mined"):
        seen += table.play(table.new_key(), wait=lambda: table.chain.mine(10))
    ticket = load_ticket(table.tickets()[0])
    assert "race-lost" not in names(seen)
    assert 0 < table.chain.daa_score() - ticket.room.expiry <= 10
    assert seen[0].data["fee"] < ticket.join.fee <= kas("0.01")


def test_a_join_behind_a_rival_that_is_never_mined_is_still_played(table):
    crowd, key, rival = tricks.Crowd(table), table.new_key(), table.new_key()
    blocks = iter(range(80))

    def wait():
        if (block := next(blocks, None)) == 79:
            away = build(
                payer=rival,
                coins=table.coins(rival),
                change=rival.address,
                fee_rate=9_000,
                max_fee=kas(1),
            )
            table.chain.replace(away)
        if block is not None:
            crowd.fill(3_000)
        table.step()

    playing = table.play(key, wait=wait)
    ticket = load_ticket(upto(playing, "joining").data["ticket"])
    table.chain.replace(tricks.join(table, ticket.funded, rival, fee_rate=2_500)[0])
    seen = names(playing)
    assert ("race-lost" in seen, seen[-1], len(table.tickets())) == (False, "finished", 1)


def test_nothing_is_staked_once_a_coin_of_the_join_is_spent_to_depth(table):
    key = table.new_key()
    playing = table.play(key)
    upto(playing, "joining")
    table.chain.replace(build(payer=key, coins=table.coins(key), change=key.address, fee_rate=900))
    spent_at = table.chain.daa_score() + 1
    upto(playing, "race-lost")
    assert table.chain.daa_score() >= spent_at + DEPTH


@pytest.mark.parametrize("since", ["honest", "made up"])
def test_a_node_that_loses_the_tickets_block_costs_no_seed(table, since):
    room, source = table.listed()[0], table.folder / "room.json"
    save_room(room if since == "honest" else replace(room, since=bytes(range(32))), source)
    table.run(3)
    table.stop_house()
    playing = table.play(table.new_key(), source)
    upto(playing, "joining")
    table.chain.lose(1)
    assert upto(playing, "finished").data["outcome"] == "house-timeout"


@pytest.mark.parametrize("since", ["unknown", "too late"])
def test_a_false_since_leaves_the_receipt_verifiable(table, since):
    block = bytes(range(32)) if since == "unknown" else table.chain.tip()
    save_room(replace(table.listed()[0], since=block), table.folder / "room.json")
    *_, finished = table.play(table.new_key(), table.folder)
    evidence = read_evidence(read_json(finished.data["receipt"]))
    assert verify_on_chain(table.chain, *evidence).valid
    table.chain.prune()
    assert verify_on_chain(table.chain, *evidence).valid is None


def test_a_room_on_standard_input_needs_yes(kforge):
    refused = kforge("dice", "play", "-", "--node", "unused", "--key", "unused")
    assert (refused.status, "pass --yes" in refused.err) == (2, True)
