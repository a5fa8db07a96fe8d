"""Opening the JSON files of the dice, each of which states its format's version."""

from pathlib import Path

from kforge_script.errors import InputError
from kforge_script.files import StrPath, encoding_of, open_bytes, parse_json, read_bytes
from kforge_script.formats import Fields

# A lobby of 5,000 rooms, or a receipt whose every transaction is as large as a block.
MAX_RECORD_SIZE = 32_000_000


def versioned(fields: Fields, what: str, newest: int) -> Fields:
    if not fields.has("format"):
        raise InputError(f"this is not a {what}: it has no format version")
    version = fields.integer("format")
    if not 1 <= version <= newest:
        raise InputError(f"this {what} has format {version}, and this kforge reads up to {newest}")
    return fields


def read_json(path: StrPath) -> Fields:
    return Fields(parse_json(read_bytes(path, MAX_RECORD_SIZE), str(path)))


def read_record(path: StrPath, what: str, newest: int) -> Fields:
    return versioned(read_json(path), what, newest)


def head_of(path: StrPath) -> str:
    """More than the first line of a channel's file. A pipe is left unread."""
    if not Path(path).is_file():
        return ""
    with open_bytes(path) as stream:
        start = stream.read(16_384)
    return start.decode(encoding_of(start), "ignore")


def is_of_a_channel(path: StrPath) -> bool:
    """Whether it looks like a channel's file or receipt, which may be too long for `read_json`."""
    return '"voucher"' in head_of(path)
