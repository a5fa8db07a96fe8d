"""What a house's SQLite databases share: their errors, their format, and a way past a ruin."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kforge_script.errors import InputError


class StoreError(InputError):
    """A database cannot be read or written just now."""


class RuinedError(StoreError):
    """The file is no longer a whole database."""


@contextmanager
def using(path: Path, remedy: str = "") -> Iterator[None]:
    """Name the file in any error. `remedy` is added to that of a ruined one."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise RuinedError(f"cannot use {path}: {error}{remedy}") from None
        raise StoreError(f"cannot use {path}: {error}") from None


def format_of(database: sqlite3.Connection, path: Path, newest: int) -> int:
    """It is 0 for a new database."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= newest:
        raise InputError(f"{path} has format {version}, and this kforge reads up to {newest}")
    return version


def set_aside(path: Path) -> str:
    """Make way for a new database, and say where the old one is."""
    aside = f"{path}.damaged-{int(time.time())}"
    with using(path):
        # The logs go first, or a crash could leave them to be applied to the new database.
        for suffix in ("-journal", "-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").rename(aside + suffix)
    return f"{path} cannot be read, and is kept as {aside}."
