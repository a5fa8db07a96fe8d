"""What a browser keeps: a journal of the player's visits to houses, and one of each channel."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

import services
from pyodide.ffi import JsException, run_sync

from kforge_script.dice.channel.history import Entry
from kforge_script.dice.records import versioned
from kforge_script.errors import UndecidedError
from kforge_script.formats import Fields

VISIT_FORMAT = 1


class StorageError(UndecidedError):
    """What we hold in memory may differ from what is stored, and must be read again."""


class BrowserJournal:
    def __init__(self, name: str) -> None:
        self._name = name
        try:
            lines = json.loads(run_sync(services.readLines(name)))
        except JsException as error:
            raise StorageError(f"the browser's storage cannot be read: {error}") from None
        self.entries: list[Entry] = list(map(json.loads, lines))

    def append(self, entry: Entry) -> None:
        """This fails if another tab has appended, so no round can ever be sent two bets."""
        # Losing a result to a power cut does no harm: its bet is sent again, or claimed.
        durability = "relaxed" if entry.get("type") == "result" else "strict"
        number, line = len(self.entries), json.dumps(entry)
        try:
            run_sync(services.appendLine(self._name, number, line, durability))
        except JsException as error:
            raise StorageError(f"the browser's storage took no more: {error}") from None
        self.entries.append(entry)


@dataclass(frozen=True)
class Visit:
    """`key` guards the deposit address. It stays for good, so that a late payment is never lost.

    `channel` numbers the channel's journal. With no visit `active`, the table is for practice.
    Once `finished`, the channel's ending has been seen deep, and no block need be read again.
    """

    key: str = field(repr=False)
    network: str
    house: str
    node: str
    payee: str
    channel: int
    active: bool = True
    finished: bool = False

    @classmethod
    def last_in(cls, journal: BrowserJournal) -> Self | None:
        if not journal.entries:
            return None
        versioned(Fields(entry := journal.entries[-1]), "stored visit", VISIT_FORMAT)
        return cls(**entry["visit"])

    def save(self, journal: BrowserJournal) -> None:
        journal.append({"format": VISIT_FORMAT, "visit": asdict(self)})
