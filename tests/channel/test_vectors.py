import json
from pathlib import Path

from blake3 import blake3

from kforge_script import read_transaction
from kforge_script.dice.channel import Receipt, verify
from tests.conftest import installed
from tools import vectors
from tools.reference_engine import PROGRAM, judge

VECTORS = json.loads((Path(__file__).parents[2] / "vectors/channel.json").read_bytes())
HISTORIES = [
    [VECTORS["funding"], *(step["transaction"] for step in steps)] for steps in VECTORS["endings"]
]


def test_the_vectors_regenerate_byte_for_byte():
    assert vectors.main(["--check", "channel.json"]) == 0


def test_the_nodes_engine_passes_every_transaction():
    installed(PROGRAM)
    answers = judge([read_transaction(tx) for history in HISTORIES for tx in history])
    assert {each["error"] for answer in answers for each in answer["inputs"]} == {None}


def test_the_stored_entries_verify_with_each_ending():
    history = Receipt.of(VECTORS["entries"]).history
    proofs = [verify(history, list(map(read_transaction, each))) for each in HISTORIES]
    endings = ["CLOSE", "SETTLE", "FORFEIT", "SETTLE", "PUNISH"]
    assert [(proof.valid, proof.ending) for proof in proofs] == [(True, each) for each in endings]


def test_the_manuals_formulas_give_each_result():
    channel_id = blake3(bytes.fromhex(VECTORS["idPreimage"])).digest()
    rounds = [each for each in VECTORS["messages"] if each["request"]["type"] == "bet"]
    for exchange, result in zip(rounds, VECTORS["results"], strict=True):
        bet = bytes.fromhex(exchange["request"]["bet"]["data"])
        opened = channel_id + bytes.fromhex(exchange["reply"]["houseSeed"])
        assert blake3(b"KASPAFORGE_DICE_HOUSE_SEED_V1" + opened).digest() == bet[16:48]
        digest = blake3(b"KASPAFORGE_DICE_ROLL_V1" + opened + bet[72:]).digest()
        assert int.from_bytes(digest[:2], "little") == result["roll"]
        assert result["payout"] == 65_536 * 99 // 100 * result["stake"] // result["threshold"]
