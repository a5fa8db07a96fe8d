import json
from dataclasses import replace
from itertools import permutations

import pytest

from kforge_script import dice
from kforge_script.build import Spend, build
from kforge_script.chain import Ledger
from kforge_script.dice import Bet, HouseSeed, PlayerSeed, Terms, plans
from kforge_script.dice.room_file import save_receipt
from kforge_script.dice.table.player.tickets import Ticket, save_ticket
from kforge_script.dice.verification import verify_on_chain
from kforge_script.formats import write_transaction
from kforge_script.tx import Coin, Outpoint, PrivateKey, kas
from tests.explain.bets import bet as played
from tests.formats.samples import as_grpc, as_rest

ENDINGS = ("win", "lose", "room-timeout", "player-timeout", "house-timeout")
SPELLINGS = {
    "sdk": write_transaction,
    "rpc": lambda tx: write_transaction(tx, "rpc"),
    "wasm": lambda tx: write_transaction(tx, "wasm"),
    "grpc": lambda tx: as_grpc(write_transaction(tx)),
    "rest": as_rest,
}


@pytest.fixture
def run(kforge, tmp_path):
    def verify(room, transactions, *options, spell=write_transaction):
        dice.save_room(room, tmp_path / "room.json")
        files = [tmp_path / "room.json"]
        if transactions:
            files.append(tmp_path / "bet.jsonl")
            files[1].write_text("".join(json.dumps(spell(tx)) + "\n" for tx in transactions))
        return kforge("dice", "verify", *files, *options)

    return verify


class Table:
    """A funded room on a chain, and the secrets of both sides."""

    def __init__(self, chain):
        self.chain, self.house, self.player = chain, PrivateKey.generate(), PrivateKey.generate()
        self.house_seed, self.seed = HouseSeed.generate(), PlayerSeed.generate()
        anchor, self.stake = (chain.fund(key, kas(10)) for key in (self.house, self.player))
        expiry = chain.daa_score() + 36_000
        room = dice.compile_room(
            Terms(), self.house.address, anchor.outpoint, expiry, self.house_seed
        )
        self.funding = dice.build_funding(room, self.house, [anchor])
        self.room = replace(room, funding=self.funding, since=chain.tip())
        self.open = Bet(self.room).after(self.funding)

    def finish(self, bet):
        if bet.phase == "open":
            bet = bet.after(dice.build_join(bet, self.seed, self.player, [self.stake]))
        bet = bet.after(dice.build_player_reveal(bet, self.seed))
        return bet.after(dice.build_house_reveal(bet, self.house_seed))


@pytest.fixture
def table():
    return Table(Ledger())


def refusal(room, transactions):
    proof = dice.verify(room, transactions)
    assert proof.valid is False
    assert not proof
    return proof.reason


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_the_demo_writes_verifies(kforge, tmp_path, ending):
    shown = json.loads(kforge("dice", "demo", "--ending", ending, "--out", tmp_path, "--json").out)
    files = tmp_path / "room.json", tmp_path / "transactions.jsonl"
    status, out, _ = kforge("dice", "verify", *files, "--json")
    found = json.loads(out)
    assert (status, found["valid"], found["outcome"], found["mined"]) == (0, True, ending, None)
    assert (found["roll"], found["threshold"]) == (shown["roll"], 32_440)

    text = " ".join(kforge("dice", "verify", *files).out.split())
    assert "cannot show that these were mined" in text
    assert ("Timeout:" in text) == ending.endswith("timeout")
    assert (f"roll {found['roll']}" in text) == (ending in ("win", "lose"))
    assert all(found[name] in text for name in ("playerSeed", "houseSeed") if found[name])


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_every_spelling_verifies(run, ending, spelling):
    bet = played(ending, "signed" if ending in ("lose", "house-timeout") else "either")
    room = replace(bet.room, funding=None)
    status, out, _ = run(room, bet.transactions[::-1], "--json", spell=SPELLINGS[spelling])
    assert (status, json.loads(out).get("outcome")) == (0, ending)


@pytest.mark.parametrize("ending", ENDINGS)
def test_order_repeats_and_strangers_make_no_difference(ending):
    bet, strangers = played(ending), played("win", "signed").transactions
    for order in permutations(bet.transactions):
        proof = dice.verify(bet.room, [*order, *strangers, order[0]])
        assert (proof.valid, proof.bet.outcome, proof.bet.roll) == (True, ending, bet.roll)


def test_a_receipt_holds_its_own_proof(kforge, tmp_path):
    save_receipt(played("lose"), tmp_path / "receipt.json")
    status, out, _ = kforge("dice", "verify", tmp_path / "receipt.json", "--json")
    assert (status, json.loads(out)["outcome"]) == (0, "lose")


@pytest.mark.parametrize(
    ("steps", "words"), [(0, "Nobody has"), (2, "player has"), (3, "house has")]
)
def test_an_unfinished_bet_is_said_to_be(run, steps, words):
    bet = played("win")
    status, out, _ = run(bet.room, bet.transactions[:steps])
    assert status == 0
    assert words in out


def test_a_room_that_agrees_with_itself_must_still_pass_the_guards(run):
    room = replace(played("win").room, funding=None)
    for unsafe, reason in (
        (replace(room, terms=replace(room.terms, player_window=5)), "window must be"),
        (replace(room, fees=room.fees._replace(house_timeout=900_000)), "fees are not those"),
    ):
        status, out, _ = run(unsafe, [])
        assert status == 1
        assert reason in out


def test_better_odds_than_were_funded_are_a_forgery():
    bet = played("lose")
    room = replace(bet.room, terms=replace(bet.room.terms, edge_bps=50))
    assert "output 0 is not this room" in refusal(room, bet.transactions)


@pytest.mark.parametrize(
    ("step", "forge", "reason"),
    [
        (1, lambda tx: tx.with_witness(0, 0, bytes(32)), "pays the right script"),
        (2, lambda tx: tx.with_witness(0, 0, bytes(32)), "opens the player's commitment"),
        (3, lambda tx: tx.with_witness(0, 0, bytes(32)), "opens the house's commitment"),
        (3, lambda tx: tx.with_output(0, amount=kas("1.9")), "pays the exact amount"),
        (3, lambda tx: tx.with_output(0, script=played("win").room.house.script), "right script"),
        (2, lambda tx: tx.with_input(0, outpoint=Outpoint(bytes(32), 0)), "link is forged"),
        (3, lambda tx: tx.with_input(0, coin=replace(tx.coins[0], amount=kas(9))), "misstates"),
    ],
)
def test_a_forgery_is_named_even_beside_the_true_transaction(step, forge, reason):
    bet = played("win")
    transactions = bet.transactions
    transactions[step] = forge(transactions[step])
    assert reason in refusal(bet.room, transactions)
    assert reason in refusal(bet.room, bet.transactions + transactions)


def test_a_missing_step_and_another_rooms_bet_are_invalid():
    bet = played("win")
    funding, join, _, settlement = bet.transactions
    assert "missing" in refusal(bet.room, [funding, join, settlement])
    assert "none of the transactions" in refusal(bet.room, played("lose").transactions)


def test_a_room_funded_with_another_amount_is_invalid(table):
    room, anchor = replace(table.room, funding=None), table.funding.coins[0]
    outputs = [room.covenant.output(room.amount + 1)]
    funding = build([Spend.of_key(anchor, table.house)], outputs, change=table.house.address)
    assert "was funded with" in refusal(room, [funding])


def test_a_bet_on_a_copy_is_invalid_though_a_chain_takes_it(table):
    table.chain.confirm(table.funding)
    copy = table.chain.fund(table.room.covenant, table.room.amount)
    on_copy = table.finish(replace(table.open, coin=copy)).transactions[1:]
    for tx in on_copy:
        table.chain.confirm(tx)
    assert "a bet on a copy" in refusal(table.room, on_copy)
    assert "a bet on a copy" in refusal(table.room, [table.funding, *on_copy])
    assert verify_on_chain(table.chain, table.room, on_copy).valid is False
    assert verify_on_chain(table.chain, table.room).bet.phase == "open"


def test_a_copy_beside_the_room_in_its_funding_is_not_the_room(table):
    room = replace(table.room, funding=None)
    funding = dice.build_funding(room, table.house, table.funding.coins, also=[room.output])
    real = Bet(room).after(funding)
    assert dice.verify(room, table.finish(real).transactions)
    on_copy = table.finish(replace(real, coin=funding.coin(1, 0)))
    assert "a bet on a copy" in refusal(room, on_copy.transactions)


def test_the_successor_is_at_the_inputs_index_and_not_the_decoy_before_it(table):
    room, player = table.room, table.player
    plan = plans.join(table.open, player.address.script, table.seed.commitment(room.game_id))
    wallet = [Spend.of_key(table.chain.fund(player, kas(5)), player) for _ in range(2)]
    decoy = game = plan.outputs[0]
    join = build([*wallet, plan.spend], [decoy, decoy, game], change=player.address)
    real = table.open.after(join)
    assert real.coin.outpoint.index == 2
    assert dice.verify(room, table.finish(real).transactions).bet.outcome in ("win", "lose")
    on_decoy = table.finish(replace(real, coin=join.coin(0)))
    assert "a bet on a copy" in refusal(room, on_decoy.transactions)


def test_a_stranger_who_pays_the_rooms_address_spoils_nothing(table):
    stranger = PrivateKey.generate()
    coin = Coin(Outpoint(bytes(32), 0), kas(5), stranger.address.script)
    gift = build(outputs=[table.room.output], payer=stranger, coins=[coin])
    assert dice.verify(table.room, [gift, *table.finish(table.open).transactions])


def test_an_explorers_funding_that_its_id_does_not_confirm_is_undecided(run):
    def relinked(tx):
        spelled = as_rest(tx)
        spelled["inputs"][0]["previous_outpoint_index"] = "9" if tx is bet.room.funding else "0"
        return spelled

    bet = played("win")
    assert run(bet.room, bet.transactions, spell=relinked).status == 3


def test_two_sound_spends_of_one_coin_are_undecided(run, table):
    bet = table.finish(table.open)
    status, out, _ = run(table.room, [*bet.transactions, dice.build_timeout(table.open)], "--json")
    assert (status, json.loads(out)["valid"]) == (3, None)


def test_only_the_wallets_coins_must_be_given(run, tmp_path):
    bet = played("win")
    funding, join, *reveals = (tx.with_input(0, coin=None) for tx in bet.transactions)
    assert run(bet.room, [funding, join, *reveals]).status == 0
    bare = [funding, join.with_input(1, coin=None), *reveals]
    status, out, _ = run(bet.room, bare)
    assert status == 3
    assert "--utxos" in out
    (tmp_path / "coins.json").write_text(json.dumps(write_transaction(join)))
    assert run(bet.room, bare, "--utxos", tmp_path / "coins.json").status == 0


def test_a_wallets_coin_is_found_in_the_transaction_that_made_it(table):
    player = table.player
    payment = build([Spend.of_key(table.stake, player)], change=player.address)
    table.stake = payment.coin(0, 0)
    funding, join, *reveals = table.finish(table.open).transactions
    assert dice.verify(table.room, [funding, join.with_input(1, coin=None), *reveals, payment])


@pytest.mark.slow
def test_a_real_node_says_what_was_mined(run, simnet):
    table = Table(simnet)
    bet = table.finish(table.open)
    funding, join, reveal, settlement = bet.transactions

    def asked(*transactions):
        status, out, _ = run(table.room, transactions, "--node", simnet.url, "--json")
        return status, json.loads(out)

    assert asked()[0] == 3
    for tx in (funding, join, reveal):
        simnet.confirm(tx)
    simnet.mine()
    status, found = asked(*bet.transactions)
    assert status == 3
    assert f"{settlement.id.hex()} has not been mined" in found["reason"]

    rebuilt = replace(settlement, lock_time=1)
    simnet.confirm(rebuilt)
    simnet.mine()
    coinless = join.with_input(1, coin=None)
    for given in ((), (coinless, reveal), (join, reveal, settlement, rebuilt)):
        status, found = asked(*given)
        assert (status, found["mined"], found["roll"]) == (0, True, bet.roll)
    status, found = asked(*bet.transactions)
    assert status == 1
    assert "mined in place of" in found["reason"]
    assert asked(coinless, reveal.with_witness(0, 0, bytes(32)))[0] == 1


def test_a_second_receipt_is_never_passed_over(kforge, tmp_path):
    paths = [tmp_path / "a.json", tmp_path / "b.json"]
    for path, ending in zip(paths, ("win", "lose"), strict=True):
        save_receipt(played(ending), path)
    status, out, err = kforge("dice", "verify", *paths)
    assert (status, out, "one at a time" in err) == (2, "", True)


def test_a_tickets_join_and_seed_are_checked(kforge, tmp_path):
    bet, path = played("win"), tmp_path / "ticket.json"
    ticket = Ticket(bet.room, bet.transactions[1], bytes(32), bet.player_seed)
    save_ticket(ticket, path)
    assert json.loads(kforge("dice", "verify", path, "--json").out)["phase"] == "joined"
    for forgery in ({"reveal": bytes(range(32))}, {"join": ticket.join.with_output(0, amount=1)}):
        save_ticket(replace(ticket, **forgery), path)
        assert kforge("dice", "verify", path).status == 1


def test_a_lobby_is_named_as_one(kforge, tmp_path):
    (tmp_path / "lobby.json").write_text('{"format": 1, "rooms": []}')
    assert "it is a lobby" in kforge("dice", "verify", tmp_path / "lobby.json").err
