"""What a player keeps: a ticket to finish a game with, and a receipt that proves it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kforge_script.dice.bet import Bet
from kforge_script.dice.records import read_record
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_from, room_record, stored_transaction
from kforge_script.errors import InputError
from kforge_script.files import StrPath, write_file
from kforge_script.formats import write_transaction
from kforge_script.tx import Transaction

TICKET_FORMAT = 1


@dataclass(frozen=True)
class Ticket:
    """Public. `since` is a block from before the join, and `reveal` the seed once it is sent."""

    room: Room
    join: Transaction
    since: bytes
    reveal: bytes | None = None

    @cached_property
    def funded(self) -> Bet:
        if self.room.funding is None:
            raise InputError("the ticket's room has no funding transaction")
        return Bet(self.room).after(self.room.funding)

    @cached_property
    def joined(self) -> Bet:
        return self.funded.after(self.join)

    @property
    def commitment(self) -> bytes:
        return self.joined.player_commit or b""

    def is_own(self, bet: Bet) -> bool:
        """A rival can copy the commitment, but then the player's key is the rival's."""
        return (bet.player, bet.player_commit) == (self.joined.player, self.commitment)

    def path(self, folder: Path, kind: str = "ticket") -> Path:
        return folder / f"{kind}-{self.commitment[:8].hex()}.json"


def save_ticket(ticket: Ticket, path: Path) -> None:
    record = {
        "format": TICKET_FORMAT,
        "room": room_record(ticket.room),
        "join": write_transaction(ticket.join),
        "since": ticket.since.hex(),
        "reveal": ticket.reveal.hex() if ticket.reveal else None,
    }
    write_file(path, json.dumps(record, indent=1) + "\n")


def load_ticket(path: StrPath) -> Ticket:
    fields = read_record(path, "ticket", TICKET_FORMAT)
    if not fields.has("join"):
        raise InputError(f"{path} is not a ticket: it has no join")
    room, join = room_from(fields.child("room")), stored_transaction(fields.child("join"))
    return Ticket(room, join, fields.hex("since", 32), fields.hex("reveal", 32, b"") or None)
