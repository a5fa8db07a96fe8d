"""`room.json`, from which a stranger can rebuild a room's script, and the files that hold one."""

import json
from typing import Any

from kforge_script.dice.bet import Bet
from kforge_script.dice.formulas import PROGRAM_VERSION, player_commitment
from kforge_script.dice.records import read_json, versioned
from kforge_script.dice.room import Fees, Room
from kforge_script.dice.terms import Terms, UnsafeRoomError
from kforge_script.errors import InputError
from kforge_script.files import StrPath, write_file
from kforge_script.formats import Fields, read_transaction, write_transaction
from kforge_script.tx import Address, Outpoint, Transaction, network_named

ROOM_FORMAT = 1
RECEIPT_FORMAT = 1

_FEE_NAMES = ("reveal", "settle", "roomTimeout", "playerTimeout", "houseTimeout")


def room_record(room: Room) -> dict[str, Any]:
    terms = room.terms
    record = {
        "format": ROOM_FORMAT,
        "program": room.program,
        "network": room.network,
        "house": str(room.house),
        "anchor": str(room.anchor),
        "expiry": room.expiry,
        "houseCommit": room.house_commit.hex(),
        "terms": {
            "stake": terms.stake,
            "multiplier": str(terms.multiplier),
            "edgeBps": terms.edge_bps,
            "reveals": terms.reveals,
            "margin": str(terms.margin),
            "playerWindow": terms.player_window,
            "houseWindow": terms.house_window,
        },
        "fees": dict(zip(_FEE_NAMES, room.fees, strict=True)),
        # Derived, and compared on reading. There is no address, as nobody should pay one directly.
        "gameId": room.game_id.hex(),
        "threshold": terms.threshold,
        "payout": terms.payout,
        "amount": room.amount,
        "script": room.covenant.script.hex(),
    }
    if room.funding:
        record["funding"] = write_transaction(room.funding)
    if room.since:
        record["since"] = room.since.hex()
    return record


def stored_transaction(fields: Fields) -> Transaction:
    """A transaction inside one of our files, which always states its id."""
    try:
        tx = read_transaction(dict(fields.data))
    except InputError as error:
        raise InputError(f"{fields.path}: {error}") from None
    if fields.hex("id", 32, tx.id) != tx.id:
        raise UnsafeRoomError(f"{fields.path} is not the transaction that its id names")
    return tx


def _terms(fields: Fields) -> Terms:
    return Terms(
        fields.integer("stake"),
        fields.get("multiplier"),
        fields.integer("edgeBps"),
        fields.text("reveals"),  # type: ignore[arg-type]
        fields.get("margin"),
        fields.integer("playerWindow"),
        fields.integer("houseWindow"),
    )


def room_from(fields: Fields) -> Room:
    """Rebuild a room. The guards are not applied, so that a funded room always stays spendable."""
    versioned(fields, "room file", ROOM_FORMAT)
    if not fields.has("program"):
        lobby = (
            "; it is a lobby, whose rooms kforge dice play checks" if fields.has("rooms") else ""
        )
        raise InputError(f"this is not a room file, a ticket or a receipt{lobby}")
    if not 1 <= (program := fields.integer("program")) <= PROGRAM_VERSION:
        raise InputError(f"the room runs program {program}, which this kforge does not know")
    terms = _terms(fields.child("terms"))
    fees = Fees(*map(fields.child("fees").integer, _FEE_NAMES))
    network, house, anchor = map(fields.text, ("network", "house", "anchor"))
    expiry, commitment = fields.integer("expiry"), fields.hex("houseCommit", 32)
    funding = stored_transaction(found) if (found := fields.optional("funding")) else None
    since = fields.hex("since", 32, b"") or None
    try:
        network = network_named(network)
        place = (network, Address.parse(house, network), Outpoint.parse(anchor))
        room = Room(terms, fees, *place, expiry, commitment, funding, since, program)
        script = room.covenant.script
    except InputError as error:
        raise UnsafeRoomError(f"the room cannot be compiled: {error}") from None
    agreed = {
        "gameId": fields.hex("gameId") == room.game_id,
        "threshold": fields.integer("threshold") == terms.threshold,
        "payout": fields.integer("payout") == terms.payout,
        "amount": fields.integer("amount") == room.amount,
        "script": fields.hex("script") == script,
    }
    for name, agrees in agreed.items():
        if not agrees:
            raise UnsafeRoomError(f"the room's {name} is not what its terms give")
    return room


def load_room(path: StrPath) -> Room:
    """Read a room file, or the room in a ticket or a receipt."""
    fields = read_json(path)
    return room_from(fields.optional("room") or fields)


def save_room(room: Room, path: StrPath) -> None:
    write_file(path, json.dumps(room_record(room), indent=2) + "\n")


def save_receipt(bet: Bet, path: StrPath) -> None:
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
    reached = {room.funding.id} if room.funding else set()
    for _ in transactions:
        reached |= {
            tx.id
            for tx in transactions
            for each in tx.inputs
            if each.outpoint == room.anchor or each.outpoint.transaction_id in reached
        }
    if stray := next((tx for tx in transactions if tx.id not in reached), None):
        raise UnsafeRoomError(
            f"the receipt's transaction {stray.id.hex()} does not descend from its room's anchor: "
            "it is another game's, or a link is forged or missing"
        )
