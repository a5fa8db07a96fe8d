import hashlib
import json
import os
import random
import time
from dataclasses import replace
from fractions import Fraction

import pytest
from blake3 import blake3

from kforge_script import check, dice
from kforge_script.cli import main
from kforge_script.dice import HouseSeed, PlayerSeed, Terms
from kforge_script.dice.pricing import TYPICAL_EXPIRY, Rehearsal, price
from kforge_script.dice.probe import dictionary, faults, generators
from kforge_script.dice.probe.dictionary import Clues, search
from kforge_script.dice.probe.rates import rates_of
from kforge_script.dice.room_file import save_receipt
from kforge_script.dice.table.player.tickets import Ticket, save_ticket
from kforge_script.tx import kas
from tests.explain.bets import bet as played

GAME = hashlib.sha256(b"a game").digest()
NOW = 1_800_000_000


@pytest.fixture(scope="module")
def report():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kforge_script.cli.dice.probe.emit", (records := []).append)
        lists = ["--stake", "0.001", "1", "--stake", "100", "--multiplier", "2,100"]
        assert main.run(["dice", "probe", *lists, "--json"]) == 0
    return json.loads(json.dumps(records[0]))


def test_the_odds_are_the_published_ones(report):
    even, long = report["odds"]
    assert (even["threshold"], Fraction(even["winChanceExact"])) == (
        32_440,
        Fraction(32_440, 65_536),
    )
    assert even["realisedEdge"] == 1 - 2 * 32_440 / 65_536
    assert (long["threshold"], round(long["overshootPpm"])) == (648, 1_230)


def test_each_stake_and_multiplier_is_measured_or_refused(report):
    rows = {(row["stake"], row["multiplier"]): row for row in report["dominance"]}
    assert len(rows) == 6
    assert "0.02 KAS" in rows[kas("0.001"), "2"]["refusal"]
    assert not rows[kas("0.001"), "2"]["spends"]
    assert "ppm" in rows[kas(1), "100"]["refusal"]
    assert len(rows[kas(1), "100"]["spends"]) == 3
    assert rows[kas(100), "2"]["refusal"] is None
    assert [round(each["margin"], 2) for each in rows[kas(100), "2"]["spends"]] == [1.19] * 3


def test_the_rates_are_those_of_a_played_bet():
    spends = rates_of(Terms()).spends
    for branch, ending in (
        ("PLAYER_REVEAL", "player-timeout"),
        ("HOUSE_REVEAL_WIN", "house-timeout"),
    ):
        timeout = played(ending).transactions[-1]
        honest = played("win").transactions[len(played(ending).steps) - 1]
        assert float(spends[branch].timeout_rate) == pytest.approx(check(timeout).fee_rate)
        assert 0.98 < spends[branch].honest_rate / check(honest).fee_rate < 1


def test_a_margin_that_a_relayer_can_erase_is_shown_and_refused():
    _, spends, refusal = rates_of(Terms(kas(100), margin=1))
    assert all(pair.margin < 1 for pair in spends.values())
    assert "outbid" in refusal


@pytest.mark.parametrize("terms", [Terms(multiplier=70_000), Terms(0), Terms(2**62, 32)])
def test_terms_that_cannot_be_built_are_refused_without_rates(terms):
    _, spends, refusal = rates_of(terms)
    assert refusal
    assert not spends


def test_weak_seeds_fall_and_good_ones_stand(report):
    seeds = report["weakSeeds"]
    assert {sample["family"] for sample in seeds["weak"]} == set(seeds["guesses"])
    assert seeds["good"] == {"count": 1_000, "recovered": 0}


def test_each_fault_works_and_is_stopped(report):
    chosen, signed, modulo = report["faults"]
    assert chosen["working"]["houseWins"] == chosen["working"]["bets"]
    assert 400 < chosen["stopped"]["houseWins"] < 610
    assert "opens the house's commitment" in chosen["stopped"]["refusal"]
    assert signed["working"]["winningRolls"] == 32_440 + 32_768
    assert "pays the right script" in signed["stopped"]["refusal"]
    assert modulo["working"]["winningRolls"] == 7 * 4_950
    assert modulo["working"]["favouredValues"] == 5_536
    assert signed["stopped"]["winningRolls"] == modulo["stopped"]["winningRolls"] == 32_440


def test_the_probe_fails_when_its_claims_do(kforge, monkeypatch):
    monkeypatch.setattr(dictionary, "families", lambda clues, effort: {"zeros": [bytes(32)]})
    monkeypatch.setattr(faults, "_without_zero_byte", lambda game: game)
    status, out, _ = kforge("dice", "probe", "--stake", "1", "--multiplier", "2")
    assert status == 1
    assert "32,440" in out
    assert "NOT RECOVERED" in out
    assert out.count("NOT WORKING") == 2


def test_the_generators_give_their_well_known_first_numbers():
    for generator, numbers in (
        (generators.iso_rand, (16_838, 5_758, 10_113)),
        (generators.microsoft_rand, (41, 18_467, 6_334)),
        (generators.glibc_rand, (1_804_289_383, 846_930_886, 1_681_692_777)),
    ):
        assert generator(1)[:3] == bytes(number % 256 for number in numbers)
    assert int.from_bytes(generators.java_random(42)[:4], "little", signed=True) == -1_170_105_035


def test_the_dictionary_holds_what_careless_programs_do():
    twister, key = random.Random(7), os.urandom(32)
    seeds = [
        b"\xff" * 32,
        b"\xde\xad\xbe\xef" * 8,
        b"ab" * 16,
        bytes(range(255, 223, -1)),
        bytes(range(3, 131, 4)),
        (1 << 200).to_bytes(32),
        (4_095).to_bytes(32),
        (4_095).to_bytes(32, "little"),
        b"Kaspa123".ljust(32, b"\0"),
        hashlib.sha256(b"hello\n").digest(),
        hashlib.sha256(b"").digest(),
        blake3(b"correct horse battery staple").digest(),
        hashlib.sha256(b"%d" % (NOW - 3_599)).digest(),
        (NOW - 86_400 - 10).to_bytes(32),
        (NOW * 1_000 - 4_999).to_bytes(32, "little"),
        GAME[::-1],
        blake3(key).digest(),
        random.Random(1_337).getrandbits(256).to_bytes(32),
        bytes(twister.randint(0, 255) for _ in range(32)),
        generators.glibc_rand(NOW - 100),
    ]
    commitments = {dice.player_commitment(GAME, seed): seed for seed in seeds}
    found, _ = search(commitments, Clues(GAME, (key,), (NOW, NOW - 86_400)))
    assert {digest: guess.seed for digest, guess in found.items()} == commitments


def test_a_commitment_falls_without_its_seed_being_shown(kforge):
    seed = hashlib.sha256(b"secret").digest()
    names = ("--commitment", dice.player_commitment(GAME, seed).hex(), "--game-id", GAME.hex())
    for options in ((), ("--json",)):
        status, out, _ = kforge("dice", "probe", *names, *options)
        assert status == 1
        assert "text and its hashes" in out
        assert seed.hex() not in out


def test_a_ticket_is_searched_from_the_time_that_it_was_saved(kforge, tmp_path):
    stage, then = Rehearsal(Terms(), price(Terms()).fees, TYPICAL_EXPIRY), time.time() - 10**6
    funding = dice.build_funding(stage.room, stage.house, stage.wallet(stage.house, kas(9)))
    room, path = replace(stage.room, funding=funding), tmp_path / "ticket.json"
    seed = PlayerSeed.from_entropy(hashlib.sha256(b"%d" % then).digest())
    coins = stage.wallet(stage.player, kas(9))
    join = dice.build_join(dice.Bet(room).after(funding), seed, stage.player, coins)
    save_ticket(Ticket(room, join, bytes(32)), path)
    os.utime(path, (then + 2, then + 2))
    status, out, _ = kforge("dice", "probe", path, "--effort", "1", "--json")
    assert (status, json.loads(out)["family"]) == (1, "the time in seconds")


def test_a_good_seed_in_a_receipt_stands(kforge, tmp_path):
    save_receipt(played("win"), tmp_path / "receipt.json")
    status, out, _ = kforge("dice", "probe", tmp_path / "receipt.json", "--effort", "1", "--json")
    found = json.loads(out)
    assert (status, found["recovered"]) == (0, False)
    assert found["commitment"] == played("win").player_commit.hex()


def test_a_room_alone_puts_the_houses_seed_to_the_test(kforge, tmp_path):
    room = played("win").room
    weak = HouseSeed(hashlib.sha256(room.game_id).digest()).commitment(room.game_id)
    dice.save_room(replace(room, house_commit=weak, funding=None), tmp_path / "room.json")
    status, out, _ = kforge("dice", "probe", tmp_path / "room.json")
    assert status == 1
    assert "the house's seed is among public values" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("--commitment", "07" * 32), "--game-id"),
        (("--commitment", "07", "--game-id", "07" * 32), "32 bytes"),
        (("--stake", "1,000"), "one number or two"),
        (("--stake", "lots"), "lots"),
        (("--edge-bps", "10000"), "edge"),
        (("--effort", "0"), "effort"),
        (("--stake", ",".join(["1"] * 200)), "more than 1,000"),
    ],
)
def test_bad_usage_is_named(kforge, arguments, complaint):
    status, out, err = kforge("dice", "probe", *arguments)
    assert (status, out) == (2, "")
    assert complaint in err


def test_a_multiplier_that_pays_nothing_is_refused(kforge):
    status, out, err = kforge("dice", "probe", "--multiplier", "1")
    assert (status, out, "above 1" in err) == (1, "", True)
