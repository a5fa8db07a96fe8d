"""A file in each stored format. Every release must open them, so never write them anew."""

import hashlib
import shutil
from contextlib import closing
from pathlib import Path

from kforge_script.chain import Ledger
from kforge_script.dice import build_house_reveal, verify
from kforge_script.dice.records import read_json
from kforge_script.dice.room_file import read_evidence
from kforge_script.dice.table import Limits, read_offers, read_status
from kforge_script.dice.table.house.books import Books
from kforge_script.dice.table.player.choice import vet_room
from kforge_script.dice.table.player.tickets import load_ticket
from kforge_script.tx import PrivateKey

SAMPLES = Path(__file__).parent / "samples"
HOUSE_KEY = PrivateKey(hashlib.sha256(b"sample house").digest())


def test_the_lobby_offers_a_sound_room():
    (offer,) = read_offers(str(SAMPLES / "lobby.json")).rooms
    assert vet_room(offer, "simnet", Limits(depth=10)).room.house == HOUSE_KEY.address


def test_the_receipt_verifies_and_the_ticket_is_of_its_game():
    proof = verify(*read_evidence(read_json(SAMPLES / "receipt.json")))
    assert (proof.valid, proof.bet.outcome, proof.bet.roll) == (True, "win", 31_161)
    ticket = load_ticket(SAMPLES / "ticket.json")
    assert ticket.is_own(proof.bet)
    assert ticket.reveal == proof.bet.player_seed


def test_the_database_gives_its_books_and_a_seed_that_settles(tmp_path):
    shutil.copy(SAMPLES / "house.db", tmp_path)
    status = read_status(tmp_path)
    assert (status.open_rooms, status.outcomes) == (1, {"win": 1})
    assert (status.profit, status.locked) == (-101_006_820, 200_620_640)
    (game,) = status.games
    with closing(Books(Ledger(), HOUSE_KEY, tmp_path)) as books:
        settlement = build_house_reveal(game, books.seed(game.room.house_commit))
    assert verify(game.room, [*game.transactions, settlement]).valid
