"""A receipt: a room and its transactions in one public file."""

import json
from pathlib import Path

from kforge_script.dice.bet import Bet
from kforge_script.dice.formulas import player_commitment
from kforge_script.dice.records import versioned
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_from, room_record, stored_transaction
from kforge_script.dice.terms import UnsafeRoomError
from kforge_script.files import write_file
from kforge_script.formats import Fields, write_transaction
from kforge_script.tx import Transaction

RECEIPT_FORMAT = 1


def save_receipt(bet: Bet, path: Path) -> None:
    transactions = [write_transaction(tx) for tx in bet.transactions]
    record = {"format": RECEIPT_FORMAT, "room": room_record(bet.room), "transactions": transactions}
    write_file(path, json.dumps(record, indent=1) + "\n")


def read_evidence(fields: Fields) -> tuple[Room, list[Transaction]]:
    """The room in a room file, a ticket or a receipt, and any transactions beside it."""
    if not fields.has("room"):
        return room_from(fields), []
    listed = versioned(fields, "receipt", RECEIPT_FORMAT).children("transactions", 100)
    room, transactions = room_from(fields.child("room")), list(map(stored_transaction, listed))
    _refuse_strays(room, transactions)
    if found := fields.optional("join"):
        join, seed = stored_transaction(found), fields.hex("reveal", 32, b"")
        commitment = player_commitment(room.game_id, seed)
        if seed and not any(commitment in each.signature_script for each in join.inputs):
            raise UnsafeRoomError("the ticket's seed does not open its join's commitment")
        transactions.append(join)
    return room, transactions


def _refuse_strays(room: Room, transactions: list[Transaction]) -> None:
    """A receipt claims that its transactions are this bet, so none may be passed over."""
    spent = [{each.outpoint for each in tx.inputs} for tx in transactions]
    reached = {
        tx.id for tx, outpoints in zip(transactions, spent, strict=True) if room.anchor in outpoints
    }
    reached |= {room.funding.id} if room.funding else set()
    for _ in transactions:
        reached |= {
            tx.id
            for tx, outpoints in zip(transactions, spent, strict=True)
            if any(outpoint.transaction_id in reached for outpoint in outpoints)
        }
    if stray := next((tx for tx in transactions if tx.id not in reached), None):
        raise UnsafeRoomError(
            f"the receipt's transaction {stray.id.hex()} does not descend from its room's anchor: "
            "it is another game's, or a link is forged or missing"
        )
