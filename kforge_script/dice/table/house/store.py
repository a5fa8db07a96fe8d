"""The house's database. Each save is one transaction, so its parts always agree."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kforge_script.chain import Block
from kforge_script.chain.follower import Landmark
from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.database import RuinedError, format_of, set_aside, using
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.formats import Fields, read_transaction, write_transaction
from kforge_script.tx import Transaction

DATABASE_FILE, _LOCK_FILE = "house.db", "house.lock"

_using = partial(using, remedy="; run kforge dice recover")
_UNREADABLE = (KforgeError, ValueError, TypeError)

# Each script makes the next format of the last. The default rollback journal lets a house start on
# a full disk, which a write-ahead log would not.
_MIGRATIONS = (
    """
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
    """,
    """
    ALTER TABLE house ADD landmarks TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE house ADD searching INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE house ADD read_from INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE house ADD seen_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE rooms ADD closed_at REAL;
    ALTER TABLE rooms ADD last_block TEXT;
    ALTER TABLE rooms ADD last_score INTEGER;
    UPDATE rooms SET
        last_block = json_extract(steps, '$[#-1].block'),
        last_score = json_extract(steps, '$[#-1].daa_score')
        WHERE outcome != 'undecided' AND json_valid(steps);
    CREATE INDEX last_blocks ON rooms (last_block);
    CREATE TABLE own_spends (id BLOB PRIMARY KEY, block BLOB, daa_score INTEGER, fee INTEGER);
    CREATE INDEX own_blocks ON own_spends (block);
    INSERT INTO own_spends SELECT block, block, 0, fees FROM upkeep;
    DROP TABLE upkeep;
    """,
)
DATABASE_FORMAT = len(_MIGRATIONS)

_POSITION = "cursor, daa_score, landmarks, searching, read_from, seen_at"

# As blobs, since damaged text would fail the whole query.
_ROOMS = """
    SELECT CAST(commitment AS BLOB), CAST(room AS BLOB), CAST(steps AS BLOB),
    CAST(sealed_seed AS BLOB), played, outcome, profit, closed_at FROM rooms
"""
_SAVE_ROOM = """
    INSERT INTO rooms VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
    ON CONFLICT (commitment) DO UPDATE SET
    (room, steps, sealed_seed, played, outcome, profit, closed_at, last_block, last_score)
    = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
"""


class BookedBet(NamedTuple):
    """`played` stays true from the player's reveal on. The rest is set while the room is closed."""

    bet: Bet
    sealed_seed: bytes
    played: bool = False
    outcome: str | None = None
    profit: int | None = None
    closed_at: float | None = None


class Damaged(NamedTuple):
    """A row that cannot be read, and what is left of it."""

    commitment: bytes
    room: Room | None
    steps: list[Step] | None
    sealed_seed: bytes
    played: bool


class Position(NamedTuple):
    """The block up to which the entries are right, and a DAA score and the time from about then.

    `searching` means that older blocks may hold rooms or steps that the database lacks. Blocks
    before the score `read_from` were pruned before the house could read them.
    """

    cursor: bytes | None
    daa_score: int
    landmarks: Sequence[Landmark] = ()
    searching: bool = False
    read_from: int = 0
    seen_at: float = 0

    def to_row(self) -> tuple[object, ...]:
        marks = json.dumps([(block.hex(), score) for block, score in self.landmarks])
        return (self.cursor, self.daa_score, marks, self.searching, self.read_from, time.time())

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Position":
        cursor, daa_score, marks, *rest = row
        landmarks = []
        with suppress(ValueError, TypeError):  # They only shorten a search.
            landmarks = [
                Landmark(bytes.fromhex(block), score) for block, score in json.loads(marks)
            ]
        return cls(cursor, daa_score, landmarks, *rest)


@dataclass
class Unsaved:
    """What the next save must do. An own spend moves only the house's own UTXOs."""

    entries: dict[bytes, BookedBet] = field(default_factory=dict)
    statements: list[tuple[str, tuple[object, ...]]] = field(default_factory=list)
    has_own_spend: bool = False

    def add_own_spend(self, tx: Transaction, block: Block) -> None:
        self.has_own_spend, row = True, (tx.id, block.hash, block.daa_score, tx.fee)
        # Format 1 kept one sum for a block, under the block's hash.
        self.statements.append(("DELETE FROM own_spends WHERE id = ?", (block.hash,)))
        self.statements.append(("REPLACE INTO own_spends VALUES (?, ?, ?, ?)", row))

    def undo_blocks(self, removed: Iterable[bytes]) -> None:
        self.statements += (("DELETE FROM own_spends WHERE block = ?", (b,)) for b in removed)

    def undo_after(self, daa_score: int) -> None:
        self.statements.append(("DELETE FROM own_spends WHERE daa_score > ?", (daa_score,)))


class Snapshot(NamedTuple):
    """`entries` are those whose end no block shows. The totals are of the closed rooms."""

    position: Position
    entries: list[BookedBet]
    damaged: list[Damaged]
    outcomes: dict[str, int]
    profit: int


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Hold the folder until the connection closes or the process dies."""
    with _using(folder / _LOCK_FILE):
        lock = sqlite3.connect(folder / _LOCK_FILE, timeout=0.2)  # `is_locked` holds it briefly
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            lock.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise RefusedError(f"another house is running in {folder}") from None
            raise
    return lock


def is_locked(folder: Path) -> bool:
    address = f"{(folder / _LOCK_FILE).resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _step_record(step: Step) -> dict[str, object]:
    block = step.block.hex() if step.block else None
    tx = write_transaction(step.transaction)
    return {**step._asdict(), "transaction": tx, "block": block}


def _step_from(record: Fields) -> Step:
    tx, block = read_transaction(record.get("transaction")), record.hex("block", 32, b"")
    score = None if record.get("daa_score") is None else record.integer("daa_score")
    return Step(record.text("branch"), tx, record.integer("input"), score, block or None)


def _row(entry: BookedBet) -> tuple[object, ...]:
    bet, steps = entry.bet, [_step_record(step) for step in entry.bet.steps]
    end = steps[-1] if entry.outcome and bet.phase == "ended" else {}
    record = (json.dumps(room_record(bet.room)), json.dumps(steps))
    return (bet.room.house_commit, *record, *entry[1:], end.get("block"), end.get("daa_score"))


def _entry(row: tuple[Any, ...]) -> BookedBet | Damaged:
    commitment, record, steps, sealed_seed, played, *closed = row
    room = history = None
    with suppress(*_UNREADABLE):
        room = room_from(Fields(json.loads(record)))
    with suppress(*_UNREADABLE):
        history = [_step_from(Fields(step)) for step in json.loads(steps)]
        if room:
            return BookedBet(Bet.replayed(room, history), sealed_seed, bool(played), *closed)
    return Damaged(commitment, room, history, sealed_seed, bool(played))


class Store:
    """Unless it is `writing`, it leaves the file as it is, even in an older format."""

    def __init__(self, folder: Path, *, writing: bool = False) -> None:
        self._path = path = folder / DATABASE_FILE
        if not path.is_file():
            if not writing:
                raise InputError(f"{folder} is not a house's folder: it has no {DATABASE_FILE}")
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        with _using(path):
            self._db = sqlite3.connect(path)
            try:
                self._prepare(writing)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, writing: bool) -> None:
        # In this mode only EXTRA keeps the last commit through a power cut, and macOS needs more.
        self._db.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
        version = format_of(self._db, self._path, DATABASE_FORMAT)
        if version < DATABASE_FORMAT:
            if not writing:
                with closing(self._db) as original:
                    self._db = sqlite3.connect(":memory:")
                    original.backup(self._db)
            steps = "".join(_MIGRATIONS[version:])
            self._db.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {DATABASE_FORMAT}; COMMIT"
            )
        if writing:
            # A reader that lingers must not hold up a settlement.
            self._db.execute("PRAGMA busy_timeout = 300")

    def close(self) -> None:
        self._db.close()

    def claim_for(self, network: str, address: str, start: Position) -> None:
        """Tie a new database to its house, or check an old one."""
        with _using(self._path), self._db:
            row = self._db.execute("SELECT network, address FROM house").fetchone()
            if row is None:
                values = (network, address, *start.to_row())
                self._db.execute("INSERT INTO house VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
            elif row != (network, address):
                raise RefusedError(f"the folder belongs to the house {row[1]} on {row[0]}")

    def knows(self, commitment: bytes) -> bool:
        query = "SELECT 1 FROM rooms WHERE commitment = ?"
        with _using(self._path):
            return bool(self._db.execute(query, (commitment,)).fetchall())

    def ended_in(self, blocks: Iterable[bytes]) -> list[BookedBet]:
        return [e for block in sorted(blocks) for e in self._sound("last_block = ?", block.hex())]

    def ended_after(self, daa_score: int) -> list[BookedBet]:
        return self._sound("last_score > ?", daa_score)

    def entries(self) -> Iterator[BookedBet]:
        """Every room that can be read, in batches, so that a slow reader holds no lock."""
        with _using(self._path):
            (last,) = self._db.execute("SELECT coalesce(max(rowid), 0) FROM rooms").fetchone()
        for start in range(0, last, 200):
            yield from self._sound("rowid BETWEEN ?1 + 1 AND ?1 + 200", start)

    def _sound(self, condition: str, value: object) -> list[BookedBet]:
        with _using(self._path):
            rows = self._db.execute(f"{_ROOMS} WHERE {condition}", (value,)).fetchall()
        return [entry for entry in map(_entry, rows) if isinstance(entry, BookedBet)]

    def save(self, at: Position, unsaved: Unsaved) -> None:
        with _using(self._path), self._db:
            self._db.execute(f"UPDATE house SET ({_POSITION}) = (?, ?, ?, ?, ?, ?)", at.to_row())
            self._db.executemany(_SAVE_ROOM, map(_row, unsaved.entries.values()))
            for statement in unsaved.statements:
                self._db.execute(*statement)

    def snapshot(self) -> Snapshot:
        """Everything at one instant, though a house may be writing."""
        queries = (
            f"SELECT {_POSITION} FROM house",
            f"{_ROOMS} WHERE last_block ISNULL ORDER BY rowid",
            "SELECT outcome, count(*), coalesce(sum(profit), 0) FROM rooms "
            "WHERE outcome NOTNULL GROUP BY 1",
            "SELECT coalesce(sum(fee), 0) FROM own_spends",
        )
        with _using(self._path), self._db:
            self._db.execute("BEGIN")
            at, rows, closed, fees = [self._db.execute(query).fetchall() for query in queries]
        read = list(map(_entry, rows))
        return Snapshot(
            Position.from_row(at[0]) if at else Position(None, 0),
            [each for each in read if isinstance(each, BookedBet)],
            [each for each in read if isinstance(each, Damaged)],
            {outcome: count for outcome, count, _ in closed},
            int(sum(profit for *_, profit in closed)) - fees[0][0],
        )


def set_aside_if_ruined(folder: Path) -> str | None:
    if not (path := folder / DATABASE_FILE).is_file():
        return None
    with closing(lock_folder(folder)):
        try:
            with closing(Store(folder)) as store:
                store.snapshot()
        except RuinedError:
            return set_aside(path)
    return None
