"""`lobby.json`: the rooms on offer, as a static file."""

import json
from collections.abc import Iterable
from pathlib import Path

from kforge_script.dice.records import read_json
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_record
from kforge_script.dice.table.events import Alarm, Event
from kforge_script.dice.table.store import DATABASE_FILE
from kforge_script.errors import InputError
from kforge_script.files import write_file

LOBBY_FORMAT = 1
LOBBY_FILE = "lobby.json"
MAX_ROOMS = 5_000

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
