"""The house's channels on disk, in two SQLite databases that should never be restored together.

An old copy of one database cannot show that it is old, and running on it loses money. Its twin,
the mirror, shows that, and holds what it lacks.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kforge_script.dice.channel.bets import SignedBet
from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.house import Account
from kforge_script.dice.channel.terms import RESERVE, ChannelTerms
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.formats import Fields

STORE_FORMAT = 1
STORE_FILE = "channels.db"

# A bet rewrites only its short row in `accounts`. `channels` stays after an account has gone.
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE house (address TEXT, revision INTEGER, cursor BLOB);
    CREATE TABLE channels (
        id BLOB PRIMARY KEY,
        phase TEXT, ending TEXT, deposit INTEGER, backing INTEGER,
        bets INTEGER, wagered INTEGER, profit INTEGER, house_window INTEGER, deadline INTEGER,
        record TEXT
    );
    CREATE TABLE accounts (
        id BLOB PRIMARY KEY,
        bet BLOB, signature BLOB, active_at INTEGER,
        answered INTEGER, ending INTEGER, doubted INTEGER, lost INTEGER, wagered INTEGER
    ) WITHOUT ROWID;
    PRAGMA user_version = {STORE_FORMAT};
    COMMIT;
"""


class StoreError(InputError):
    """A database cannot be read or written just now."""


class _RuinedError(StoreError):
    """The file is no longer a whole database."""


class MirrorInUseError(RefusedError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"another house is serving this key's channels, with the mirror {path}")


def usual_mirror(network: str, key: bytes) -> Path:
    """Outside the house's folder, so that a backup of that folder leaves it alone."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(state, "kforge", f"channels-{network}-{key.hex()[:16]}.db")


class Mirror(NamedTuple):
    """One that is `durable` has each bet on disk before its answer, at the cost of a second sync.

    Any other may have lost its last seconds to a power cut, so what it restores is doubted.
    """

    path: Path
    durable: bool = False


@contextmanager
def _using(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        ruined = getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        raise (_RuinedError if ruined else StoreError)(f"cannot use {path}: {error}") from None


def _open(path: Path, address: str, durable: bool, *, alone: bool = False) -> sqlite3.Connection:
    with _using(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(path, 0 if alone else 5, check_same_thread=False)
        stack.callback(database.close)
        try:
            if alone:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
            _prepare(database, path, address, durable)
        except sqlite3.OperationalError as error:
            if alone and error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise MirrorInUseError(path) from None
            raise
        stack.pop_all()
    return database


def _prepare(database: sqlite3.Connection, path: Path, address: str, durable: bool) -> None:
    database.executescript(
        f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {'FULL' if durable else 'NORMAL'};"
        "PRAGMA fullfsync = ON"
    )
    if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise _RuinedError(f"cannot use {path}: some of its pages are damaged")
    if not _version(database, path):
        database.executescript(_SCHEMA)
    with database:
        database.execute(
            "INSERT OR IGNORE INTO house (rowid, address, revision) VALUES (1, ?, 0)", [address]
        )
    if database.execute("SELECT address FROM house").fetchone()[0] != address:
        raise InputError(f"{path} holds the channels of another key or network")


def _version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > STORE_FORMAT:
        raise InputError(f"{path} has format {version}, and this kforge reads up to {STORE_FORMAT}")
    return version


def _revision(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT revision FROM house").fetchone()[0])


class Store:
    """`save` is a house's, and `commit` puts all that was saved on disk with one sync.

    Each account found at the start is doubted, unless the mirror can vouch for it. A ruined
    database is replaced by its twin at once, as claims will not wait. `damaged` says what was lost.
    """

    def __init__(self, path: Path, mirror: Mirror, address: str) -> None:
        if mirror.path.resolve() == path.resolve():
            raise InputError("the mirror must be another file than the house's own database")
        self._paths = (path, mirror.path)
        self.damaged: list[str] = []
        with ExitStack() as stack, _using(path):
            twin = stack.enter_context(closing(self._open_mirror(mirror, address)))
            own = stack.enter_context(closing(self._open_own(path, address, twin)))
            # A crash between the two commits leaves the mirror one behind.
            lead = _revision(own) - _revision(twin)
            newer, older = (twin, own) if lead < 0 else (own, twin)
            vouched = mirror.durable if lead < 0 else lead <= 1 and _revision(twin) > 0
            if not vouched:
                with newer:  # before the two agree, or a crash now would forget the doubt
                    newer.execute("UPDATE accounts SET doubted = 1")
            if lead:
                newer.backup(older)
            self._databases, self._revision = (own, twin), _revision(own)
            self.cursor: bytes | None = own.execute("SELECT cursor FROM house").fetchone()[0]
            stack.pop_all()
        self._written_cursor = self.cursor
        self._saved: dict[bytes, Account] = {}
        self._dropped: set[bytes] = set()
        self._written: dict[bytes, Channel] = {}

    def _open_mirror(self, mirror: Mirror, address: str) -> sqlite3.Connection:
        opening = partial(_open, mirror.path, address, mirror.durable, alone=True)
        try:
            return opening()
        except StoreError as error:
            # A path that the operator has typed may be a slip for some other file of theirs.
            if mirror.durable or not isinstance(error, _RuinedError):
                raise StoreError(f"{error}; name another place with --mirror") from None
        self._set_aside(mirror.path)
        return opening()

    def _open_own(self, path: Path, address: str, twin: sqlite3.Connection) -> sqlite3.Connection:
        try:
            return _open(path, address, durable=True)
        except _RuinedError as error:
            if not _revision(twin):
                raise StoreError(f"{error}, and the mirror has nothing to restore") from None
        self._set_aside(path)
        return _open(path, address, durable=True)

    def _set_aside(self, path: Path) -> None:
        aside = f"{path}.damaged-{int(time.time())}"
        with _using(path):
            # The log goes first, or a crash could leave it to be applied to the new database.
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    Path(f"{path}{suffix}").rename(aside + suffix)
        self.damaged.append(f"{path} cannot be read, and is kept as {aside}.")

    def accounts(self) -> Iterator[Account]:
        """A damaged row is named in `damaged`, and the rest are served."""
        with _using(self._paths[0]):
            rows = self._databases[0].execute(
                "SELECT record, accounts.* FROM accounts JOIN channels USING (id)"
            )
            for record, name, *row in rows:
                try:
                    account = _account(Fields(json.loads(record)), *row)
                    if account.terms.id != name:
                        raise InputError("its terms do not give its id")
                except (KforgeError, ValueError, TypeError) as error:
                    self.damaged.append(f"Cannot serve channel {name.hex()}: {error}")
                else:
                    self._written[name] = account.channel
                    yield account

    def save(self, account: Account) -> None:
        self._saved[account.terms.id] = account

    def drop(self, name: bytes) -> None:
        self._dropped.add(name)

    def commit(self, *, with_cursor: bool = False) -> None:
        """If this raises, nothing is forgotten, and a later commit tries again."""
        if not (
            self._saved or self._dropped or (with_cursor and self.cursor != self._written_cursor)
        ):
            return
        saved = self._saved.items()
        accounts = [_account_row(account) for _, account in saved]
        moved = [_channel_row(a) for name, a in saved if a.channel is not self._written.get(name)]
        for path, database in zip(self._paths, self._databases, strict=True):
            with _using(path), database:
                database.executemany("REPLACE INTO accounts VALUES (?,?,?,?,?,?,?,?,?)", accounts)
                database.executemany("REPLACE INTO channels VALUES (?,?,?,?,?,?,?,?,?,?,?)", moved)
                database.executemany("DELETE FROM accounts WHERE id = ?", zip(self._dropped))
                position = (self._revision + 1, self.cursor)
                database.execute("UPDATE house SET revision = ?, cursor = ?", position)
        self._revision, self._written_cursor = self._revision + 1, self.cursor
        self._written |= {name: account.channel for name, account in saved}
        for name in self._dropped:
            self._written.pop(name, None)
        self._saved, self._dropped = {}, set()

    def close(self) -> None:
        for database in self._databases:
            database.close()


def _account_row(account: Account) -> tuple[object, ...]:
    bet, flags = account.bet, (account.answered, account.ending, account.doubted, account.lost)
    return account.terms.id, bet.data, bet.signature, account.active_at, *flags, account.wagered


def _channel_row(account: Account) -> tuple[object, ...]:
    terms, channel = account.terms, account.channel
    record = {
        "terms": terms.to_dict(),
        "signatures": b"".join(account.signatures).hex(),
        "steps": channel.steps_record(),
    }
    figures = (
        terms.deposit,
        terms.backing,
        account.bet.round,
        account.wagered,
        channel.house_profit,
        terms.window,
        channel.deadline,
    )
    text = json.dumps(record, separators=(",", ":"))
    return terms.id, channel.phase, channel.ending, *figures, text


def _account(record: Fields, data: bytes, signature: bytes, active_at: int, *rest: int) -> Account:
    terms, joined = ChannelTerms.read(record.child("terms")), record.hex("signatures")
    signatures = [joined[start : start + 65] for start in range(0, len(joined), 65)]
    if not (bet := SignedBet(data, signature)).is_signed_by(terms.player, terms.id):
        raise InputError("its last bet does not bear the player's signature")
    answered, ending, doubted, lost, wagered = rest
    flags = (bool(answered), bool(ending), bool(doubted), bool(lost))
    account = Account(terms, signatures, bet, active_at, *flags, wagered)
    account.channel = account.channel.with_steps(record)
    return account


class Summary(NamedTuple):
    """`open` counts the channels that have not ended, and `locked` is the house's money in them.

    `lost` ones, which the node cannot account for, are in neither. `profit` is that of the ended
    ones, after the house's fees.
    """

    open: int = 0
    claimed: int = 0
    doubted: int = 0
    lost: int = 0
    locked: int = 0
    ended: int = 0
    forfeited: int = 0
    bets: int = 0
    wagered: int = 0
    profit: int = 0
    shortest_window: int = 0
    first_deadline: int = 0

    def must_run_by(self, now: int) -> int | None:
        """The first score at which a player could take a channel, were the house to stay away."""
        unclaimed = now + self.shortest_window
        return min(unclaimed, self.first_deadline or unclaimed) if self.open else None


CHANNEL_COLUMNS = (
    "channelId",
    "phase",
    "ending",
    "deposit",
    "backing",
    "bets",
    "wagered",
    "profit",
)

_BOOKS = """
    WITH books AS (
        SELECT lower(hex(id)) AS channelId, iif(lost, 'lost', phase) AS phase, channels.ending,
            deposit, backing, coalesce(round_of(bet), bets) AS bets,
            coalesce(accounts.wagered, channels.wagered) AS wagered, profit,
            phase != 'ended' AND lost IS NOT 1 AS live, doubted, house_window, deadline
        FROM channels LEFT JOIN accounts USING (id)
    )
"""
_SUMMARY = f"""
    SELECT sum(live), sum(phase = 'claimed'), sum(live AND doubted), sum(phase = 'lost'),
        sum((backing + {RESERVE}) * (live AND phase != 'unfunded')), sum(phase = 'ended'),
        sum(ending IN ('FORFEIT', 'PUNISH')), sum(bets), sum(wagered), sum(profit),
        min(iif(live, house_window, NULL)), min(iif(phase = 'claimed', deadline, NULL))
    FROM books
"""


def _query(folder: Path, query: str) -> Iterator[Any]:
    """Safe beside a running house. A house that never listened has no rows."""
    if (path := folder / STORE_FILE).exists():
        with _using(path), closing(sqlite3.connect(path)) as database:
            database.create_function("round_of", 1, lambda bet: bet and SignedBet(bet, b"").round)
            yield from database.execute(_BOOKS + query) if _version(database, path) else ()


def read_summary(folder: Path) -> Summary:
    return Summary(*(value or 0 for row in _query(folder, _SUMMARY) for value in row))


def read_channels(folder: Path) -> Iterator[dict[str, Any]]:
    for row in _query(folder, f"SELECT {', '.join(CHANNEL_COLUMNS)} FROM books"):
        yield dict(zip(CHANNEL_COLUMNS, row, strict=True))
