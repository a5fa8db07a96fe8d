"""The envelope of the wire format: one JSON object, with a version and a type."""

from typing import Any, Literal
from urllib.parse import urlsplit

from kforge_script.errors import InputError, RefusedError
from kforge_script.files import parse_json
from kforge_script.formats import Fields

WIRE_VERSION = 1
CHANNEL_PATH = "/channel"
MAX_MESSAGE_SIZE = 16_384
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}

Message = dict[str, Any]

# `busy` and `taken` may pass if asked again. The others will not.
Code = Literal["malformed", "refused", "unknown", "ending", "busy", "taken"]


class ChannelError(RefusedError):
    """A refusal that travels as an `error` message."""

    def __init__(self, code: Code | str, text: str) -> None:
        super().__init__(text)
        self.code = code

    def to_message(self) -> Message:
        return message("error", code=self.code, message=str(self))


def socket_url(url: str) -> str:
    """The WebSocket of a house, from its own address or its lobby's."""
    try:
        parts = urlsplit(url.strip() if "://" in url else f"ws://{url.strip()}")
        usable = parts.scheme in _SCHEMES and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("give the house's address, such as http://127.0.0.1:8080")
    base = parts.path.rstrip("/").removesuffix("/lobby.json").removesuffix(CHANNEL_PATH)
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{base}{CHANNEL_PATH}"


def message(kind: str, /, **fields: Any) -> Message:
    return {"version": WIRE_VERSION, "type": kind, **fields}


def read_message(received: Message | str | bytes) -> Fields:
    if isinstance(received, str | bytes):
        if len(received) > MAX_MESSAGE_SIZE:
            raise InputError(f"a message has at most {MAX_MESSAGE_SIZE:,} bytes")
        received = parse_json(received, "the message")
    fields = Fields(received)
    if (version := fields.integer("version")) != WIRE_VERSION:
        raise InputError(f"the message has version {version}, and this side speaks {WIRE_VERSION}")
    return fields


def read_reply(received: Message | str | bytes, kind: str) -> Fields:
    """The house's reply, which must be of this type. Its refusal is raised."""
    fields = read_message(received)
    if fields.text("type") == "error":
        said = fields.text("message")[:300]
        raise ChannelError(fields.text("code"), f"the house says: {said}")
    if fields.text("type") != kind:
        raise InputError(f"the house's reply is not of the type {kind!r}")
    return fields
