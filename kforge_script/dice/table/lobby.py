"""`lobby.json`: the rooms on offer and when that was true, as a static file."""

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from pathlib import Path
from threading import Thread
from typing import NamedTuple, TypeVar

from kforge_script.dice.by_hand import ROOM_FILE
from kforge_script.dice.events import Alarm, Event
from kforge_script.dice.narration import duration
from kforge_script.dice.records import MAX_RECORD_SIZE, read_json, versioned
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_record
from kforge_script.errors import InputError
from kforge_script.files import parse_json, write_file
from kforge_script.formats import Fields
from kforge_script.tx.parts import SCORES_PER_SECOND

LOBBY_FORMAT = 1
LOBBY_FILE = "lobby.json"
MAX_ROOMS = 5_000

# In DAA score. By the clock a lobby may be twice as old, as two machines' clocks differ.
_RETRY_AFTER, _REFRESH_AFTER, STALE_AFTER = 20, 100, 300

_WRITE_SECONDS, _FETCH_SECONDS = 2, 20

_Result = TypeVar("_Result")


def _in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """In a daemon thread, as a hung disk or a server that drips bytes may never let it end."""
    result = Future[_Result]()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result


class Lobby:
    """The house's side. No failure to write, and no slow disk, holds the house up."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[bytes, str] | None = None
        self._alarm = Alarm("lobby", "Settling, but the lobby is stale", "The lobby is up to date.")
        self._tried_at, self._tried_on = 0, 0.0
        self._writing: Future[None] | None = None

    def publish(self, rooms: Iterable[Room], now: int) -> list[Event]:
        """Replace the file in one step, if the list has changed or its date is getting old."""
        old = self._entries or {}
        entries = {
            room.house_commit: old.get(room.house_commit) or json.dumps(room_record(room))
            for room in rooms
        }
        age = max(abs(now - self._tried_at), _scores_since(self._tried_on))
        if self._alarm.ringing:
            due = age >= _RETRY_AFTER
        else:
            due = entries != self._entries or age >= _REFRESH_AFTER
        if not due or (self._writing and not self._writing.done()):
            return []
        self._tried_at, self._tried_on = now, time.time()
        head = f'"format": {LOBBY_FORMAT}, "daaScore": {now}, "time": {int(self._tried_on * 1_000)}'
        listed = ",\n".join(entries.values())
        text = f'{{{head}, "rooms": [\n{listed}\n]}}\n'
        self._writing = _in_background(lambda: write_file(self.path, text))
        if wait([self._writing], _WRITE_SECONDS).not_done:
            return self._alarm.ring(f"writing {self.path} hangs")
        if error := self._writing.exception():
            return self._alarm.ring(error)
        self._entries = entries
        return self._alarm.clear()


def _scores_since(moment: float) -> int:
    return int((time.time() - moment) * SCORES_PER_SECOND)


class Offers(NamedTuple):
    """Rooms as yet unread and untrusted. A lobby may have others later.

    `daa_score` and `time`, in milliseconds, say when the house last vouched for them, if it did.
    """

    rooms: list[Fields]
    is_lobby: bool
    daa_score: int = 0
    time: int = 0

    def staleness(self, now: int) -> str | None:
        behind = now - self.daa_score if self.daa_score else 0
        age = _scores_since(self.time / 1_000) if self.time else 0
        if behind <= STALE_AFTER and age <= 2 * STALE_AFTER:
            return None
        return (
            f"the lobby is stale: it was last true {duration(max(behind, age))} ago, so the house "
            "may not be running"
        )


def read_offers(source: str) -> Offers:
    """Read a room or a lobby, from a file, its folder or an HTTP URL."""
    remote = source.lower().startswith(("http://", "https://"))
    fields = Fields(parse_json(_fetch(source), source)) if remote else read_json(_file(source))
    if not fields.has("rooms"):
        return Offers([fields], False)
    rooms = versioned(fields, "lobby", LOBBY_FORMAT).children("rooms", MAX_ROOMS)
    return Offers(rooms, True, *(fields.integer(name, default=0) for name in ("daaScore", "time")))


def _file(source: str) -> str:
    if source == "-" or not Path(source).is_dir():
        return source
    for name in (LOBBY_FILE, ROOM_FILE):
        if (path := Path(source, name)).is_file():
            return str(path)
    raise InputError(f"the folder {source} holds neither {LOBBY_FILE} nor {ROOM_FILE}")


def _fetch(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError
    from urllib.request import Request, urlopen

    def download() -> bytes:
        request = Request(url, headers={"Cache-Control": "no-cache"})
        with urlopen(request, timeout=_FETCH_SECONDS) as reply:
            return bytes(reply.read(MAX_RECORD_SIZE + 1))

    try:
        data = _in_background(download).result(_FETCH_SECONDS)
    except TimeoutError:
        raise InputError(f"cannot fetch {url}: no answer in {_FETCH_SECONDS} seconds") from None
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError):
            error.close()
        cause = error.reason if type(error) is URLError else error
        raise InputError(f"cannot fetch {url}: {cause}") from None
    if len(data) > MAX_RECORD_SIZE:
        raise InputError(f"{url} is larger than the limit of {MAX_RECORD_SIZE:,} bytes")
    return data
