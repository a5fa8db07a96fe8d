"""Reading a stranger's room or lobby, from a file or a server."""

from pathlib import Path
from typing import NamedTuple

from kforge_script.dice.by_hand import ROOM_FILE
from kforge_script.dice.records import MAX_RECORD_SIZE, read_json, versioned
from kforge_script.dice.table.lobby import LOBBY_FILE, LOBBY_FORMAT, MAX_ROOMS
from kforge_script.errors import InputError
from kforge_script.files import parse_json
from kforge_script.formats import Fields

_FETCH_SECONDS = 20


class Offers(NamedTuple):
    """Rooms as yet unread and untrusted. A lobby may have others later."""

    rooms: list[Fields]
    is_lobby: bool


def read_offers(source: str) -> Offers:
    """Read a room or a lobby, from a file, its folder or an HTTP URL."""
    remote = source.lower().startswith(("http://", "https://"))
    fields = Fields(parse_json(_fetch(source), source)) if remote else read_json(_file(source))
    if fields.has("rooms"):
        return Offers(versioned(fields, "lobby", LOBBY_FORMAT).children("rooms", MAX_ROOMS), True)
    return Offers([fields], False)


def _file(source: str) -> str:
    if source == "-" or not Path(source).is_dir():
        return source
    for name in (LOBBY_FILE, ROOM_FILE):
        if (path := Path(source, name)).is_file():
            return str(path)
    raise InputError(f"the folder {source} holds neither {LOBBY_FILE} nor {ROOM_FILE}")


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
