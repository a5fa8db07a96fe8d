"""A channel's file: the player's entries, one JSON object to a line.

The channel's key goes in a key file beside it, so that the file itself can be given to a watcher.
"""

import io
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.history import Entry, last_of
from kforge_script.dice.channel.receipts import MAX_RECEIPT_SIZE, Receipt
from kforge_script.dice.channel.terms import ChannelTerms
from kforge_script.dice.records import head_of
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.files import (
    StrPath,
    parse_json,
    read_bytes,
    read_text,
    sync,
    write_file,
)
from kforge_script.formats import Fields
from kforge_script.tx.secret import read_secret

JOURNAL_PATTERN = "channel-*.jsonl"


class JournalError(UndecidedError):
    """An entry may not be on disk, so nothing that depends on it may be sent."""


def is_journal(path: StrPath) -> bool:
    first = head_of(path).lstrip().splitlines()[:1]
    with suppress(InputError):
        return Fields(parse_json("".join(first), "")).text("type") == "channel"
    return False


def read_receipt(path: StrPath) -> Receipt:
    """A channel's receipt, or its file as far as that goes, with every bet checked."""
    if not is_journal(path):
        return Receipt.read(Fields(parse_json(read_bytes(path, MAX_RECEIPT_SIZE), str(path))))
    entries = read_entries(Path(path))
    receipt = Receipt.of(entries)
    seen = Channel(receipt.history.terms).with_steps(last_of("seen", entries))
    return replace(receipt, transactions=[step.transaction for step in seen.steps])


def parse_entries(text: str, name: object) -> Iterator[Entry]:
    """A last line that a crash has cut short is passed over: what it recorded was never sent."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                yield dict(Fields(parse_json(line, f"line {number} of {name}")).data)
        except InputError:
            if line.endswith("\n") or number == 1:
                raise


def read_entries(path: Path) -> list[Entry]:
    return list(parse_entries(read_text(path, MAX_RECEIPT_SIZE), path))


def read_latest(path: Path) -> list[Entry]:
    """The first entry, and the last results and `seen`s: all that a watcher needs."""
    first, *rest = read_text(path, MAX_RECEIPT_SIZE).lstrip().splitlines(keepends=True) or [""]
    kept = {
        number
        for kind in ('"result"', '"seen"')
        # Two of each, as the very last may be cut short.
        for number in islice((n for n in reversed(range(len(rest))) if kind in rest[n]), 2)
    }
    return list(parse_entries(first + "".join(rest[number] for number in sorted(kept)), path))


class Journal:
    """`append` is a player's `save`. One process at a time holds the file."""

    def __init__(self, folder: Path) -> None:
        """For a new channel, whose first entry names the file."""
        self.path = folder
        self._stream: BinaryIO | None = None
        self._broken = False

    @classmethod
    def reopen(cls, path: Path) -> tuple["Journal", list[Entry]]:
        """The journal and its entries, the first of which holds the key."""
        journal = cls(path)
        journal._hold()
        try:
            entries = read_entries(path)
            journal._mend(entries)
            if entries and "key" not in entries[0]:
                entries[0]["key"] = read_secret(path.with_suffix(".key")).hex()
        except BaseException:
            journal.close()
            raise
        return journal, entries

    def _hold(self) -> None:
        try:
            self._stream = self.path.open("r+b", buffering=0)
            self._stream.seek(0, os.SEEK_END)
            if os.name == "posix":
                import fcntl

                fcntl.flock(self._stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self.close()
            if isinstance(error, BlockingIOError):
                raise RefusedError(f"another kforge is using {self.path}") from None
            raise InputError(f"cannot open {self.path}: {error.strerror}") from None

    def _mend(self, entries: list[Entry]) -> None:
        """After a crash or an editor, what we append would not read as a line of its own."""
        whole = "".join(map(_line, entries))
        if self.path.read_bytes() != whole.encode():
            write_file(self.path, whole)
            self.close()
            self._hold()

    def append(self, entry: Entry) -> None:
        if self._broken:
            raise JournalError(f"an earlier write to {self.path} failed")
        if self._stream is None:
            self._begin(entry)
            return
        line, self._broken = _line(entry).encode(), True
        try:
            while line:
                line = line[self._stream.write(line) :]
            # Losing a result does no harm: its bet is sent again, or claimed.
            if entry["type"] != "result":
                sync(self._stream.fileno())
        except OSError as error:
            raise JournalError(f"cannot write {self.path}: {error.strerror}") from None
        self._broken = False

    def _begin(self, opening: Entry) -> None:
        terms = ChannelTerms.read(Fields(opening["terms"]))
        self.path = self.path / f"channel-{terms.id.hex()[:16]}.jsonl"
        write_file(self.path.with_suffix(".key"), opening["key"] + "\n", secret=True)
        write_file(self.path, _line({name: opening[name] for name in opening if name != "key"}))
        self._hold()

    def save_receipt(self, receipt: Receipt) -> Path:
        path = self.path.with_suffix(".receipt.json")
        write_file(path, receipt.to_json())
        return path

    def close(self) -> None:
        if self._stream:
            self._stream.close()


def _line(entry: Entry) -> str:
    return json.dumps(entry, separators=(",", ":")) + "\n"
