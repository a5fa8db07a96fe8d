"""The house's database. Each write is on disk before the broadcast that depends on it."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.dice.watch import replay
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields, read_transaction, write_transaction

DATABASE_FORMAT = 1
DATABASE_FILE = "house.db"

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE house (network TEXT, address TEXT, cursor BLOB, daa_score INTEGER);
    CREATE TABLE rooms (
        commitment BLOB PRIMARY KEY,
        room TEXT NOT NULL,
        sealed_seed BLOB NOT NULL,
        steps TEXT NOT NULL DEFAULT '[]',
        outcome TEXT,  -- null until the room's last spend is confirmed to depth
        profit INTEGER
    );
    CREATE INDEX live_rooms ON rooms (outcome);
    CREATE TABLE upkeep (id BLOB PRIMARY KEY, block BLOB NOT NULL, fee INTEGER NOT NULL);
    PRAGMA user_version = {DATABASE_FORMAT};
    COMMIT;
"""


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Hold the folder until the connection closes or the process dies."""
    lock = sqlite3.connect(folder / "house.lock", timeout=0)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        lock.close()
        raise RefusedError(f"another house is running in {folder}") from None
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


class Store:
    """Writes gather until `commit`."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        path = folder / DATABASE_FILE
        if create:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        elif not path.is_file():
            raise InputError(f"{folder} is not a house's folder: it has no {DATABASE_FILE}")
        self._db = sqlite3.connect(path)
        try:
            self._prepare(path, create)
        except BaseException:
            self._db.close()
            raise

    def _prepare(self, path: Path, create: bool) -> None:
        try:
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot read {path}: {error}") from None
        if version == 0 and create:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(_SCHEMA)
        elif version != DATABASE_FORMAT:
            raise InputError(
                f"{path} has format {version}, and this kforge reads {DATABASE_FORMAT}"
            )
        self._db.execute("PRAGMA synchronous = FULL")

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def claim_for(self, network: str, address: str, tip: bytes) -> bytes | None:
        """Tie a new database to its house, or check an old one. Gives the block to scan from."""
        row = self._db.execute("SELECT network, address, cursor FROM house").fetchone()
        if row is None:
            with self._db:
                self._db.execute("INSERT INTO house VALUES (?, ?, ?, 0)", (network, address, tip))
            return tip
        if row[:2] != (network, address):
            raise RefusedError(f"the folder belongs to the house {row[1]} on {row[0]}")
        return row[2]  # type: ignore[no-any-return]

    def knows(self, commitment: bytes) -> bool:
        return bool(
            self._db.execute("SELECT 1 FROM rooms WHERE commitment = ?", (commitment,)).fetchone()
        )

    def add_room(self, bet: Bet, sealed_seed: bytes) -> None:
        values = (bet.room.house_commit, json.dumps(room_record(bet.room)), sealed_seed)
        self._db.execute(
            "INSERT INTO rooms (commitment, room, sealed_seed) VALUES (?, ?, ?)", values
        )
        self.save_steps(bet)

    def sealed_seed(self, commitment: bytes) -> bytes:
        query = "SELECT sealed_seed FROM rooms WHERE commitment = ?"
        return bytes(self._db.execute(query, (commitment,)).fetchone()[0])

    def save_steps(self, bet: Bet) -> None:
        steps = json.dumps([_step_record(step) for step in bet.steps])
        self._db.execute(
            "UPDATE rooms SET steps = ? WHERE commitment = ?", (steps, bet.room.house_commit)
        )

    def save_cursor(self, cursor: bytes | None, daa_score: int) -> None:
        self._db.execute("UPDATE house SET cursor = ?, daa_score = ?", (cursor, daa_score))

    def close_room(self, bet: Bet, outcome: str, profit: int) -> None:
        query = "UPDATE rooms SET outcome = ?, profit = ? WHERE commitment = ?"
        self._db.execute(query, (outcome, profit, bet.room.house_commit))

    def save_upkeep(
        self, undone: Iterable[bytes], spent: Iterable[tuple[bytes, bytes, int]]
    ) -> None:
        """Record the fees of transactions that only move the house's own coins."""
        for block in undone:
            self._db.execute("DELETE FROM upkeep WHERE block = ?", (block,))
        for row in spent:
            self._db.execute("INSERT OR REPLACE INTO upkeep VALUES (?, ?, ?)", row)

    def live_bets(self) -> Iterator[Bet]:
        """Oldest first, as one room's funding may spend the change of the one before."""
        query = "SELECT room, steps FROM rooms WHERE outcome IS NULL ORDER BY rowid"
        for room, steps in self._db.execute(query).fetchall():
            records = map(Fields, json.loads(steps))
            yield replay(room_from(Fields(json.loads(room))), map(_step_from, records))

    def history(self) -> tuple[dict[str, int], int, int]:
        """How many closed rooms had each outcome, their profit less upkeep, and the last score."""
        query = "SELECT outcome, count(*), sum(profit) FROM rooms WHERE outcome NOTNULL GROUP BY 1"
        rows = self._db.execute(query).fetchall()
        (upkeep,) = self._db.execute("SELECT coalesce(sum(fee), 0) FROM upkeep").fetchone()
        (score,) = self._db.execute("SELECT coalesce(max(daa_score), 0) FROM house").fetchone()
        return {row[0]: row[1] for row in rows}, sum(row[2] for row in rows) - upkeep, score

    def snapshot(self) -> tuple[list[Bet], dict[str, int], int, int]:
        """The live bets and the history at one instant, though a house may be writing."""
        with self._db:
            self._db.execute("BEGIN")
            return list(self.live_bets()), *self.history()
