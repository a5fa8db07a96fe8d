"""The envelope of the wire format: one JSON object, with a version and a type."""

from typing import Any, Literal

from kforge_script.errors import InputError, RefusedError
from kforge_script.files import parse_json
from kforge_script.formats import Fields

WIRE_VERSION = 1
CHANNEL_PATH = "/channel"
MAX_MESSAGE_SIZE = 16_384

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
