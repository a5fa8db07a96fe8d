"""The demo, and the operator's path with commands alone."""

import json
from dataclasses import replace

import pytest

from kforge_script import dice
from kforge_script.build import Spend, build, pay
from kforge_script.chain import Ledger
from kforge_script.formats import read_transaction, write_coin, write_transaction
from kforge_script.rules import check
from kforge_script.tx import Address, PrivateKey, kas

ENDINGS = ["win", "lose", "room-timeout", "player-timeout", "house-timeout"]
ANCHOR = "ab" * 32 + ":0"
HOUSE = PrivateKey(bytes(range(1, 33)), "testnet-10").address


@pytest.mark.parametrize("reveals", ["either", "signed"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_the_demo_reaches_each_ending_with_valid_transactions(kforge, tmp_path, ending, reveals):
    done = kforge(
        "dice", "demo", "--ending", ending, "--reveals", reveals, "--out", tmp_path, "--json"
    )
    assert (done.status, json.loads(done.out)["outcome"]) == (0, ending)
    assert kforge("check", tmp_path / "transactions.jsonl", "--daa-score", 10**10).status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["room.json", "transactions.jsonl"]


def test_the_demo_fits_one_screen_and_names_each_witness(kforge, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = kforge("dice", "demo").out
    assert len(shown.splitlines()) <= 30
    assert max(map(len, shown.splitlines())) <= 80
    assert all(word in shown for word in ("player_commit", "player_seed", "house_seed", "Roll "))


def room_command(kforge, folder, *options):
    given = dict(zip(options[::2], options[1::2], strict=True))
    usual = {"--house": HOUSE, "--anchor": ANCHOR, "--expiry": 10**9, "--out": folder}
    return kforge("dice", "room", *(word for pair in (usual | given).items() for word in pair))


def test_room_shows_its_costs_and_never_overwrites_a_secret(kforge, tmp_path):
    shown = room_command(kforge, tmp_path).out
    assert all(word in shown for word in ("49.4995%", "1.0010%", "profit", "1.19×", "dice fund"))
    assert str(dice.load_room(tmp_path / "room.json").covenant.address) not in shown
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    again = room_command(kforge, tmp_path)
    assert (again.status, "never overwritten" in again.err) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--stake", "0.001", "stake"),
        ("--stake", "1,5", "is ambiguous"),
        ("--stake", "0.000000001", "not whole sompi"),
        ("--multiplier", "nan", "decimal"),
        ("--edge-bps", "1.5", "whole number"),
        ("--edge-bps", "1", "would lose"),
        ("--house", str(HOUSE)[:-1] + ("p" if str(HOUSE)[-1] == "q" else "q"), "checksum"),
        ("--network", "simnet", "for testnet, not simnet"),
        ("--house", Address.of(HOUSE.script, "mainnet"), "--arm-mainnet"),
        ("--anchor", "abcd:0", "TXID:INDEX"),
        ("--expiry", 1_800_000_000_000, "DAA score"),
    ],
    ids=lambda value: str(value)[:8] if "kaspa" in str(value) else None,
)
def test_bad_input_gets_one_sentence_and_writes_nothing(kforge, tmp_path, option, value, cause):
    done = room_command(kforge, tmp_path / "room", option, value)
    assert done.status in (1, 2)
    assert cause in done.err
    assert (done.out, len(done.err.splitlines()), list(tmp_path.iterdir())) == ("", 1, [])


class Operator:
    """The house acts through commands alone. The player, and the wallet that pays, use Python."""

    def __init__(self, kforge, folder, chain, *options):
        self.kforge, self.chain, self.folder, self.key = (
            kforge,
            chain,
            folder / "room",
            folder / "key",
        )
        address = Address.parse(self.run("key", "new", self.key, "--network", "simnet"))
        self.anchor = chain.fund(address, kas(5))
        where = ("--anchor", self.anchor.outpoint, "--expiry", chain.daa_score() + 60)
        self.run("dice", "room", "--house", address, *where, "--out", self.folder, *options)
        self.player, self.seed = PrivateKey.generate(), dice.PlayerSeed.generate()

    def run(self, *arguments):
        done = self.kforge(*arguments)
        assert done.status == 0, done.err
        return done.out

    def file(self, records, name="scratch.json"):
        path = self.folder.parent / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def on_node(self, command, *options):
        node = ("--node", self.chain.url)
        tx = json.loads(self.run("dice", command, self.folder, *node, *options))
        self.run("send", self.file([tx]), *node)
        self.chain.mine(2)
        return read_transaction(tx)

    def opened(self):
        room = dice.load_room(self.folder / "room.json")
        return dice.Bet(room).after(room.funding)

    def play(self, bet, reveal=True):
        stake = self.chain.fund(self.player, kas(5))
        join = dice.build_join(bet, self.seed, self.player, [stake])
        bet = bet.after(join, self.chain.confirm(join)[0].daa_score)
        if reveal:
            key = self.player if bet.room.terms.reveals == "signed" else None
            tx = dice.build_player_reveal(bet, self.seed, key)
            bet = bet.after(tx, self.chain.confirm(tx)[0].daa_score)
        return bet

    def play_a_copy(self):
        bet = self.opened()
        return self.play(replace(bet, coin=self.chain.fund(bet.covenant, bet.room.amount)))


@pytest.mark.slow
@pytest.mark.parametrize("reveals", ["either", "signed"])
def test_a_room_goes_from_a_new_key_to_settled(kforge, tmp_path, simnet, reveals):
    house = Operator(kforge, tmp_path, simnet, "--reveals", reveals)
    funding = house.on_node("fund", "--key", house.key)
    assert house.opened().room.funding.id == funding.id
    settle = ("dice", "settle", house.folder, "--node", simnet.url, "--key", house.key)

    house.play_a_copy()
    simnet.mine(101)
    refused = kforge(*settle)
    assert (refused.status, refused.out, "nobody has joined" in refused.err) == (1, "", True)

    bet = house.play(house.opened())
    simnet.mine(99)
    refused = kforge(*settle)
    assert (refused.status, refused.out, "depth 99 of 100" in refused.err) == (1, "", True)
    simnet.mine()
    settlement = house.on_node("settle", "--key", house.key)
    found, _ = dice.find_bet(simnet, bet.room)
    assert found.transactions[-1].id == settlement.id
    assert found.outcome in ("win", "lose")
    assert "has ended" in kforge(*settle).err


@pytest.mark.slow
def test_a_room_goes_from_a_new_key_to_reclaimed(kforge, tmp_path, simnet):
    house = Operator(kforge, tmp_path, simnet)
    house.on_node("fund", "--key", house.key)
    early = kforge("dice", "reclaim", house.folder, "--node", simnet.url)
    assert (early.status, "not due until" in early.err) == (1, True)
    simnet.mine(60)
    funding, refund = house.opened().room.funding, house.on_node("reclaim")
    held = sum(coin.amount for coin in simnet.coins([house.anchor.script]))
    assert held == kas(5) - funding.fee - refund.fee


@pytest.mark.slow
def test_a_settlement_from_files_is_not_sent_before_its_depth(kforge, tmp_path, simnet):
    house = Operator(kforge, tmp_path, simnet)
    house.on_node("fund", "--key", house.key)
    bet = house.play(house.opened(), reveal=False)
    reveal = dice.build_player_reveal(bet, house.seed)
    settlement = house.run("dice", "settle", house.folder, *history(house, bet.after(reveal)))
    send = ("send", house.file([json.loads(settlement)]), "--node", simnet.url)
    assert "does not hold" in kforge(*send).err
    simnet.submit(reveal)
    assert "depth 0 of 100" in kforge(*send).err
    simnet.mine(100)
    assert "depth 99 of 100" in kforge(*send).err
    assert not simnet.pending(read_transaction(settlement).id)
    simnet.mine()
    house.run(*send)

    for rate in (300, 600, 5_000):
        raised = house.run(
            "dice", "settle", house.folder, *send[2:], "--key", house.key, "--fee-rate", rate
        )
        house.run("send", house.file([json.loads(raised)]), *send[2:])
        assert simnet.pending(read_transaction(raised).id)
    simnet.mine()


@pytest.mark.slow
def test_a_room_whose_first_block_is_pruned_can_still_be_ended(kforge, tmp_path, simnet):
    house = Operator(kforge, tmp_path, simnet)
    house.on_node("fund", "--key", house.key)
    dice.save_room(replace(house.opened().room, since=bytes(range(32))), house.folder / "room.json")
    house.play(house.opened())
    simnet.mine(100)
    assert house.on_node("settle").outputs[0].amount == kas(2)


@pytest.mark.slow
def test_send_never_lets_an_unknown_or_a_huge_fee_through(kforge, tmp_path, simnet, alice, bob):
    coin = simnet.fund(alice, kas(100))
    tx = build([Spend.of_key(coin, alice)], [pay(bob.address, kas(1))], checked=False)
    for given, status in ((tx, 1), (tx.with_input(0, coin=None), 3)):
        (tmp_path / "tx.json").write_text(json.dumps(write_transaction(given)))
        assert kforge("send", tmp_path / "tx.json", "--node", simnet.url).status == status
    assert not simnet.pending(tx.id)


@pytest.fixture
def offline(kforge, tmp_path):
    house = Operator(kforge, tmp_path, Ledger(), "--player-window", 600)
    listing = house.file([write_coin(house.anchor)])
    house.fund = ("dice", "fund", house.folder, "--key", house.key, "--utxos", listing)
    house.chain.confirm(read_transaction(house.run(*house.fund)))
    return house


def history(house, bet):
    return "--transactions", house.file(map(write_transaction, bet.transactions), "history.jsonl")


def test_a_room_is_funded_once(offline):
    assert read_transaction(offline.run(*offline.fund)).hash == offline.opened().room.funding.hash


def test_settling_from_files_says_that_they_cannot_show_depth(kforge, offline):
    bet = offline.play(offline.opened())
    settle = ("dice", "settle", offline.folder, *history(offline, bet))
    done = kforge(*settle)
    assert "cannot show depth" in done.err
    assert check(read_transaction(done.out)).verdict != "reject"

    listed = (*settle, "--utxos", offline.file([write_coin(bet.coin)]), "--daa-score")
    assert kforge(*listed, bet.coin.daa_score + 99)[:2] == (1, "")
    done = kforge(*listed, bet.coin.daa_score + 100)
    assert "cannot show depth" not in done.err
    offline.chain.confirm(read_transaction(done.out))


def test_files_of_a_copy_never_draw_the_seed(kforge, offline):
    done = kforge("dice", "settle", offline.folder, *history(offline, offline.play_a_copy()))
    assert (done.status, done.out, "copy" in done.err) == (1, "", True)


def test_the_house_reclaims_its_share_from_a_silent_player(kforge, offline):
    bet = offline.play(offline.opened(), reveal=False)
    assert kforge("dice", "settle", offline.folder, *history(offline, bet))[:2] == (1, "")
    timeout = read_transaction(
        offline.run("dice", "reclaim", offline.folder, *history(offline, bet))
    )
    offline.chain.advance(600)
    assert [coin.amount for coin in offline.chain.confirm(timeout)] == [
        kas(1),
        bet.room.house_refund,
    ]
