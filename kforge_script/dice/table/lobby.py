"""`lobby.json`: the rooms on offer, as a static file."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kforge_script.dice.records import MAX_RECORD_SIZE, read_json, versioned
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_record
from kforge_script.dice.table.events import Alarm, Event
from kforge_script.dice.table.store import DATABASE_FILE
from kforge_script.errors import InputError
from kforge_script.files import parse_json, write_file
from kforge_script.formats import Fields

LOBBY_FORMAT = 1
LOBBY_FILE = "lobby.json"
MAX_ROOMS = 5_000

_FETCH_SECONDS = 20
_RETRY_AFTER = 20


class Lobby:
    def __init__(self, path: Path) -> None:
        if path.name != LOBBY_FILE and not _is_disposable(path):
            raise InputError(f"{path} is not a lobby, so it will not be overwritten")
        self.path = path
        self._entries: dict[bytes, str] | None = None
        self._alarm = Alarm("lobby", "Settling, but the lobby is stale", "The lobby is up to date.")
        self._failed_at = 0

    def publish(self, rooms: Iterable[Room], now: int | None = None) -> list[Event]:
        """Replace the file in one step, if the list has changed. A failure is only reported."""
        if self._alarm.ringing and now and now - self._failed_at < _RETRY_AFTER:
            return []
        old = self._entries or {}
        entries = {
            room.house_commit: old.get(room.house_commit) or json.dumps(room_record(room))
            for room in rooms
        }
        if entries != self._entries:
            listed = ",\n".join(entries.values())
            try:
                write_file(self.path, f'{{"format": {LOBBY_FORMAT}, "rooms": [\n{listed}\n]}}\n')
            except (InputError, OSError) as error:
                self._failed_at = now or 0
                return self._alarm.ring(error)
            self._entries = entries
        return self._alarm.clear()


def _is_disposable(path: Path) -> bool:
    """A slip in `--lobby` must not destroy the key or the database."""
    if not path.is_file() or not path.stat().st_size:
        return path.name != DATABASE_FILE
    try:
        return read_json(path).has("rooms")
    except InputError:
        return False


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
    """In a thread, as a socket's timeout starts again with each byte that a server drips."""
    from concurrent.futures import Future
    from http.client import HTTPException
    from threading import Thread
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    body = Future[bytes]()

    def download() -> None:
        try:
            request = Request(url, headers={"Cache-Control": "no-cache"})
            with urlopen(request, timeout=_FETCH_SECONDS) as reply:
                body.set_result(reply.read(MAX_RECORD_SIZE + 1))
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
            body.set_exception(InputError(f"cannot fetch {url}: {error}"))

    Thread(target=download, daemon=True).start()
    try:
        data = body.result(_FETCH_SECONDS)
    except TimeoutError:
        raise InputError(f"cannot fetch {url}: no answer in {_FETCH_SECONDS} seconds") from None
    if len(data) > MAX_RECORD_SIZE:
        raise InputError(f"{url} is larger than the limit of {MAX_RECORD_SIZE:,} bytes")
    return data
