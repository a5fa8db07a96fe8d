"""Rooms that the house's key can find and rebuild with no database.

The funding's payload is a note of the room's terms. The seed follows from the key, the anchor and
that note, and so does a tag by which the house knows its own notes at a glance.
"""

from contextlib import suppress
from dataclasses import astuple, replace
from typing import NamedTuple

from kforge_script.dice.formulas import game_id
from kforge_script.dice.guards import compile_room
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.terms import Terms
from kforge_script.errors import InputError
from kforge_script.tx import Outpoint, PrivateKey, Transaction

# Funded rooms depend on this layout, so another program needs another prefix.
_PREFIX, _TAG_SIZE = b"kforge dice 2 ", 8


class Note(NamedTuple):
    """`made` is the DAA score at which the house made the room."""

    made: int
    expiry: int
    terms: Terms

    @property
    def text(self) -> bytes:
        return _PREFIX + " ".join(map(str, (self.made, self.expiry, *astuple(self.terms)))).encode()

    @classmethod
    def parse(cls, text: bytes) -> "Note":
        made, expiry, stake, multiplier, edge, reveals, margin, *windows = (
            text.removeprefix(_PREFIX).decode().split()
        )
        terms = Terms(int(stake), multiplier, int(edge), reveals, margin, *map(int, windows))  # type: ignore[arg-type]
        return cls(int(made), int(expiry), terms)


class RoomKeys(NamedTuple):
    key: PrivateKey
    network: str

    def _derive(self, purpose: bytes, anchor: Outpoint, text: bytes) -> bytes:
        return self.key.derive(purpose + game_id(self.network, anchor) + text)

    def _tag(self, anchor: Outpoint, text: bytes) -> bytes:
        return self._derive(b"kforge dice room note", anchor, text)[:_TAG_SIZE]

    def seed(self, anchor: Outpoint, note: Note) -> HouseSeed:
        return HouseSeed(self._derive(b"kforge dice room seed", anchor, note.text))

    def room(self, anchor: Outpoint, note: Note) -> Room:
        where = (self.key.address.on(self.network), anchor, note.expiry)
        seed = self.seed(anchor, note)
        return compile_room(note.terms, *where, seed, network=self.network, arm_mainnet=True)

    def payload(self, anchor: Outpoint, note: Note) -> bytes:
        return note.text + self._tag(anchor, note.text)

    def note_in(self, funding: Transaction | None) -> Note | None:
        """Only the holder of the key can have written it, and only for this anchor."""
        if funding is None or not funding.payload.startswith(_PREFIX):
            return None
        text, tag = funding.payload[:-_TAG_SIZE], funding.payload[-_TAG_SIZE:]
        return Note.parse(text) if tag == self._tag(funding.inputs[0].outpoint, text) else None

    def room_funded_by(self, funding: Transaction, note: Note) -> Room:
        return replace(self.room(funding.inputs[0].outpoint, note), funding=funding)

    def sealed(self, name: bytes, secret: bytes) -> bytes:
        """Seal or unseal. The folder may be served with its lobby, and must not give seeds away."""
        pad = self.key.derive(b"kforge dice house seed" + name)
        return bytes(a ^ b for a, b in zip(secret, pad, strict=False))

    def checked_seed(self, room: Room, sealed: bytes) -> bytes:
        """The sealed seed if it opens the commitment, or else the derived one, or else nothing."""
        with suppress(InputError):
            seed = HouseSeed(self.sealed(room.house_commit, sealed))
            if seed.commitment(room.game_id) == room.house_commit:
                return sealed
        if note := self.note_in(room.funding):
            return self.sealed(room.house_commit, self.seed(room.anchor, note).reveal())
        return b""
