"""The house's database. Each save is one transaction, so its parts always agree."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.dice.watch import replay
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields, read_transaction, write_transaction

DATABASE_FORMAT = 1
DATABASE_FILE = "house.db"

# The default rollback journal lets a house start on a full disk, which a write-ahead log would not.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE house (network TEXT, address TEXT, cursor BLOB, daa_score INTEGER);
    CREATE TABLE rooms (
        commitment BLOB PRIMARY KEY,
        room TEXT NOT NULL,
        steps TEXT NOT NULL,
        sealed_seed BLOB NOT NULL,
        played INTEGER NOT NULL,
        outcome TEXT,
        profit INTEGER
    );
    CREATE INDEX outcomes ON rooms (outcome, profit);
    CREATE TABLE upkeep (block BLOB PRIMARY KEY, fees INTEGER NOT NULL);
    PRAGMA user_version = {DATABASE_FORMAT};
    COMMIT;
"""
_SAVE_ROOM = """
    INSERT INTO rooms VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (commitment) DO UPDATE SET
    steps = excluded.steps, played = excluded.played,
    outcome = excluded.outcome, profit = excluded.profit
"""


class StoreError(InputError):
    """The database cannot be read or written just now."""


class Entry(NamedTuple):
    """`played` stays true from the player's reveal on. `outcome` is set when the room is closed."""

    bet: Bet
    sealed_seed: bytes
    played: bool = False
    outcome: str | None = None
    profit: int | None = None


class Position(NamedTuple):
    """The block up to which the entries are right, and a DAA score from about then."""

    cursor: bytes | None
    daa_score: int


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"cannot use {path}: {error}") from None


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Hold the folder until the connection closes or the process dies."""
    with _using(folder / "house.lock"):
        lock = sqlite3.connect(folder / "house.lock", timeout=0)
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            lock.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise RefusedError(f"another house is running in {folder}") from None
            raise
    return lock


def _step_record(step: Step) -> dict[str, object]:
    block = step.block.hex() if step.block else None
    tx = write_transaction(step.transaction)
    return {**step._asdict(), "transaction": tx, "block": block}


def _step_from(record: Fields) -> Step:
    tx, block = read_transaction(record.get("transaction")), record.hex("block", 32, b"")
    return Step(
        record.text("branch"), tx, record.integer("input"), record.get("daa_score"), block or None
    )


def _row(entry: Entry) -> tuple[object, ...]:
    room, steps = entry.bet.room, [_step_record(step) for step in entry.bet.steps]
    return (room.house_commit, json.dumps(room_record(room)), json.dumps(steps), *entry[1:])


def _entry(room: str, steps: str, sealed_seed: bytes, played: int) -> Entry:
    history = map(_step_from, map(Fields, json.loads(steps)))
    return Entry(replay(room_from(Fields(json.loads(room))), history), sealed_seed, bool(played))


class Snapshot(NamedTuple):
    """The live entries, oldest first, and what the closed ones came to, less upkeep."""

    position: Position
    entries: list[Entry]
    outcomes: dict[str, int]
    profit: int


class Store:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self._path = path = folder / DATABASE_FILE
        if not path.is_file():
            if not create:
                raise InputError(f"{folder} is not a house's folder: it has no {DATABASE_FILE}")
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        with _using(path):
            self._db = sqlite3.connect(path)
            try:
                self._prepare(create)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, create: bool) -> None:
        # In this mode, only EXTRA keeps the last commit through a power cut.
        self._db.execute("PRAGMA synchronous = EXTRA")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version == 0 and create:
            self._db.executescript(_SCHEMA)
        elif version != DATABASE_FORMAT:
            raise InputError(
                f"{self._path} has format {version}, and this kforge reads {DATABASE_FORMAT}"
            )
        if create:
            # A reader that lingers must not hold up a settlement.
            self._db.execute("PRAGMA busy_timeout = 300")

    def close(self) -> None:
        self._db.close()

    def claim_for(self, network: str, address: str, start: Position) -> None:
        """Tie a new database to its house, or check an old one."""
        with _using(self._path), self._db:
            row = self._db.execute("SELECT network, address FROM house").fetchone()
            if row is None:
                values = (network, address, *start)
                self._db.execute("INSERT INTO house VALUES (?, ?, ?, ?)", values)
            elif row != (network, address):
                raise RefusedError(f"the folder belongs to the house {row[1]} on {row[0]}")

    def knows(self, commitment: bytes) -> bool:
        query = "SELECT 1 FROM rooms WHERE commitment = ?"
        with _using(self._path):
            return bool(self._db.execute(query, (commitment,)).fetchall())

    def save(self, at: Position, entries: Iterable[Entry], upkeep: Mapping[bytes, int]) -> None:
        """`upkeep` gives, for a block, the fees that it took for moving the house's own coins."""
        with _using(self._path), self._db:
            self._db.execute("UPDATE house SET cursor = ?, daa_score = ?", at)
            self._db.executemany(_SAVE_ROOM, map(_row, entries))
            self._db.executemany("INSERT OR REPLACE INTO upkeep VALUES (?, ?)", upkeep.items())
            self._db.executemany(
                "DELETE FROM upkeep WHERE block = ?", [(b,) for b in upkeep if not upkeep[b]]
            )

    def snapshot(self) -> Snapshot:
        """Everything at one instant, though a house may be writing."""
        queries = (
            "SELECT cursor, daa_score FROM house",
            "SELECT room, steps, sealed_seed, played FROM rooms "
            "WHERE outcome ISNULL ORDER BY rowid",
            "SELECT outcome, count(*), sum(profit) FROM rooms WHERE outcome NOTNULL GROUP BY 1",
            "SELECT coalesce(sum(fees), 0) FROM upkeep",
        )
        with _using(self._path), self._db:
            self._db.execute("BEGIN")
            at, live, closed, upkeep = [self._db.execute(query).fetchall() for query in queries]
        return Snapshot(
            Position(*at[0]) if at else Position(None, 0),
            [_entry(*row) for row in live],
            {outcome: count for outcome, count, _ in closed},
            sum(profit for *_, profit in closed) - upkeep[0][0],
        )
