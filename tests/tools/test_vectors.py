import copy
import gzip
import json
import re
from pathlib import Path

import pytest

from kforge_script import dice, read_transaction
from tests.conftest import installed
from tools import vectors
from tools.reference_engine import PROGRAM, judge

ROOT = Path(__file__).parents[2]
ARENA = json.loads((ROOT / "vectors/arena.json").read_bytes())
ARENA_2 = json.loads((ROOT / "vectors/arena-2.json").read_bytes())
BETS = [
    pytest.param(table, bet, id=f"{table['room']['program']}, {table['name']} room, {bet['name']}")
    for table in ARENA["rooms"] + ARENA_2["rooms"]
    for bet in table["bets"]
]
SETTLED = [case for case in BETS if case.values[1]["roll"] is not None]


def transactions_of(bet):
    return [step["transaction"] for step in bet["steps"]]


def test_the_games_vectors_regenerate_byte_for_byte():
    assert vectors.main(["--check", "arena.json", "arena-2.json", "ketapola.json"]) == 0


def test_a_check_fails_on_a_changed_missing_or_stray_file_and_writes_nothing(tmp_path):
    one, path = ["--folder", str(tmp_path), "ketapola.json"], tmp_path / "ketapola.json"
    assert vectors.main(["--check", *one]) == 1
    assert not path.exists()
    assert vectors.main(one) == 0
    recorded = path.read_bytes()
    assert recorded == (ROOT / "vectors/ketapola.json").read_bytes()
    path.write_bytes(recorded + b"\n")
    assert vectors.main(["--check", *one]) == 1
    assert vectors.main(one) == vectors.main(["--check", *one]) == 0
    (tmp_path / "extra.json").touch()
    assert vectors.main(["--check", *one]) == 1


def test_a_compressed_file_is_rewritten_only_for_new_content(tmp_path, monkeypatch):
    path, text = tmp_path / vectors.ENGINE, b"a line\n" * 100
    monkeypatch.setitem(vectors.GENERATORS, path.name, lambda: gzip.compress(text, 9, mtime=0))
    path.write_bytes(stored := gzip.compress(text, 0))
    assert vectors.regenerate(path, check=False)
    assert path.read_bytes() == stored
    for other in (gzip.compress(text + b"more"), stored[:-9], b"not gzip"):
        path.write_bytes(other)
        assert not vectors.regenerate(path, check=True)
        assert vectors.regenerate(path, check=False)
        assert gzip.decompress(path.read_bytes()) == text


def test_nothing_passes_unchecked_for_want_of_the_reference(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert vectors.main(["--check"]) == 3


def test_the_vectors_cover_every_branch_form_and_edge():
    for table in ARENA["rooms"]:
        steps = [step for bet in table["bets"] for step in bet["steps"]]
        assert len({step["branch"] for step in steps}) == 7
        threshold = table["room"]["threshold"]
        outcomes = {bet["roll"]: bet["outcome"] for bet in table["bets"]}
        assert (outcomes[threshold - 1], outcomes[threshold]) == ("win", "lose")
        reveals = [s for s in steps if "REVEAL" in s["branch"] and "TIMEOUT" not in s["branch"]]
        forms = {(s["branch"], len(read_transaction(s["transaction"]).witness(0))) for s in reveals}
        assert len(forms) == {"either": 6, "signed": 3}[table["room"]["terms"]["reveals"]]
    assert {0, 0x7FFF, 0x8000, 0xFFFF} <= {bet["roll"] for bet in ARENA["rooms"][0]["bets"]}


def test_the_published_thresholds_are_among_them():
    found = {(t["multiplier"], t["edgeBps"]): t["threshold"] for t in ARENA["thresholds"]}
    assert (found["2", 100], found["2", 200]) == (32_440, 32_112)


def test_the_nodes_engine_accepts_every_transaction():
    installed(PROGRAM)
    steps = [{"transaction": table["room"]["funding"]} for table in ARENA["rooms"]]
    steps += [step for case in BETS for step in case.values[1]["steps"]]
    verdicts = judge(read_transaction(step["transaction"]) for step in steps)
    for step, verdict in zip(steps, verdicts, strict=True):
        written = step["transaction"]
        assert [each["error"] for each in verdict["inputs"]] == [None] * len(written["inputs"])
        assert (verdict["id"], verdict["mass"]["storage"]) == (written["id"], written["mass"])
        assert verdict["hash"] == step.get("hash", verdict["hash"])


def test_the_nodes_engine_pays_no_loser_at_any_edge():
    installed(PROGRAM)
    forged = []
    for bet in ARENA["rooms"][0]["bets"]:
        if bet["name"].endswith("bare"):
            join, _, settlement = map(read_transaction, transactions_of(bet))
            house = read_transaction(ARENA["rooms"][0]["room"]["funding"]).coins[0].script
            loser = house if bet["outcome"] == "win" else join.coins[1].script
            forged.append(settlement.with_output(0, script=loser))
    assert [verdict["inputs"][0]["error"] for verdict in judge(forged)] == ["EvalFalse"] * 8


@pytest.mark.parametrize(("table", "bet"), BETS)
def test_recorded_files_still_open_and_verify(table, bet, tmp_path):
    for name in ("room", "houseSecret"):
        (tmp_path / name).write_text(json.dumps(table[name]))
    room, seed = dice.load_room(tmp_path / "room"), dice.HouseSeed.load(tmp_path / "houseSecret")
    assert seed.commitment(room.game_id) == room.house_commit
    proof = dice.verify(room, map(read_transaction, transactions_of(bet)))
    assert (proof.valid, proof.bet.outcome, proof.bet.roll) == (True, bet["outcome"], bet["roll"])


@pytest.fixture(scope="module")
def outcome_of():
    section = (ROOT / "docs/fairness.md").read_text("utf-8").split("needs no kforge")[1]
    code = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    assert re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE) == ["fractions", "blake3"]
    assert len(re.findall(r"^\s*\S.*$", code, re.MULTILINE)) <= 22
    exec(code, namespace := {})
    return namespace["outcome_of"]


@pytest.mark.parametrize(("table", "bet"), SETTLED)
def test_the_verifier_in_the_docs_agrees(outcome_of, table, bet):
    room, honest = table["room"], transactions_of(bet)
    assert outcome_of(room, *honest) == (bet["roll"], bet["outcome"])

    player, house = (tx["inputs"][-1]["utxo"] for tx in (honest[0], room["funding"]))
    loser = (house if bet["outcome"] == "win" else player)["scriptPublicKey"]
    other_seed = {"signatureScript": "20" + "07" * 32}
    for position, part, change in (
        (1, "inputs", other_seed),
        (2, "inputs", other_seed),
        (2, "outputs", {"value": room["payout"] - 1}),
        (2, "outputs", {"scriptPublicKey": loser}),
    ):
        forged = copy.deepcopy(honest)
        forged[position][part][0].update(change)
        with pytest.raises(AssertionError):
            outcome_of(room, *forged)
