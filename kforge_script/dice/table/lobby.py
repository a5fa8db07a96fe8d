"""`lobby.json`: the rooms on offer, as a static file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kforge_script.dice.records import MAX_RECORD_SIZE, read_json, versioned
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_record
from kforge_script.errors import InputError
from kforge_script.files import parse_json, write_file
from kforge_script.formats import Fields

LOBBY_FORMAT = 1
LOBBY_FILE = "lobby.json"
MAX_ROOMS = 5_000

_FETCH_SECONDS = 20


class Lobby:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[bytes, str] | None = None

    def publish(self, rooms: Iterable[Room]) -> None:
        """Replace the file in one step, if the list has changed."""
        old = self._entries or {}
        entries = {
            room.house_commit: old.get(room.house_commit) or json.dumps(room_record(room))
            for room in rooms
        }
        if entries != self._entries:
            listed = ",\n".join(entries.values())
            write_file(self.path, f'{{"format": {LOBBY_FORMAT}, "rooms": [\n{listed}\n]}}\n')
            self._entries = entries


class Offers(NamedTuple):
    """Rooms as yet unread and untrusted. A lobby may have others later."""

    rooms: list[Fields]
    is_lobby: bool


def read_offers(source: str) -> Offers:
    """Read a room or a lobby, from a path or an HTTP URL."""
    remote = source.lower().startswith(("http://", "https://"))
    fields = Fields(parse_json(_fetch(source), source)) if remote else read_json(source)
    if fields.has("rooms"):
        return Offers(versioned(fields, "lobby", LOBBY_FORMAT).children("rooms", MAX_ROOMS), True)
    return Offers([fields], False)


def _fetch(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    try:
        request = Request(url, headers={"Cache-Control": "no-cache"})
        with urlopen(request, timeout=_FETCH_SECONDS) as reply:
            data: bytes = reply.read(MAX_RECORD_SIZE + 1)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(f"cannot fetch {url}: {error}") from None
    if len(data) > MAX_RECORD_SIZE:
        raise InputError(f"{url} is larger than the limit of {MAX_RECORD_SIZE:,} bytes")
    return data
