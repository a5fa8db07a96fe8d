"""The house's channels on disk, in two SQLite databases that should never be restored together.

An old copy of one database cannot show that it is old, and running on it loses money. Its twin,
the mirror, shows that, and holds what it lacks.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from kforge_script.dice.channel.bets import SignedBet
from kforge_script.dice.channel.house import Account
from kforge_script.dice.channel.terms import RESERVE, ChannelTerms
from kforge_script.dice.database import RuinedError, StoreError, format_of, set_aside, using
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.formats import Fields

STORE_FORMAT = 1
STORE_FILE = "channels.db"

_ALONE = "PRAGMA locking_mode = EXCLUSIVE"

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
def _using_mirror() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise StoreError(f"{error}; name another place with --mirror") from None


def _connect(path: Path, wait: float, script: str = "", options: str = "") -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?{options}"
    database = sqlite3.connect(address, wait, check_same_thread=False, uri=True)
    try:
        database.executescript(f"{script}; PRAGMA user_version")
    except sqlite3.Error as error:
        database.close()
        # Only a mirror is never waited for, as the house that holds one does not let go.
        if not wait and error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise MirrorInUseError(path) from None
        raise
    return database


def _open_to_read(path: Path, wait: float) -> sqlite3.Connection:
    """It needs no room on the disk."""
    with suppress(sqlite3.OperationalError):
        return _connect(path, wait)
    # A write-ahead log's index is a new file, unless the reader is alone or there is no log.
    if Path(f"{path}-wal").exists():
        return _connect(path, wait, _ALONE)
    return _connect(path, wait, options="immutable=1")


def _open_to_write(
    path: Path, address: str, durable: bool, *, alone: bool = False
) -> sqlite3.Connection:
    settings = (
        f"{_ALONE * alone}; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON;"
        f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"
    )
    with using(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        database = stack.enter_context(closing(_connect(path, 0 if alone else 1, settings)))
        if not format_of(database, path, STORE_FORMAT):
            database.executescript(_SCHEMA)
        with database:
            database.execute(
                "INSERT OR IGNORE INTO house (rowid, address, revision) VALUES (1, ?, 0)", [address]
            )
        stack.pop_all()
    return database


def _query(path: Path, query: str, wait: float = 5) -> Iterator[Any]:
    """Safe beside a running house. A house that never listened has no rows."""
    with using(path):
        if path.exists():
            with closing(_open_to_read(path, wait)) as database:
                database.create_function("round_of", 1, lambda b: b and SignedBet(b, b"").round)
                if format_of(database, path, STORE_FORMAT):
                    yield from database.execute(query)


def _revision(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT revision FROM house").fetchone()[0])


class Store:
    """`save` is a house's, and `commit` puts all that was saved on disk with one sync.

    Each account found at the start is doubted, unless the mirror can vouch for it. Claims will not
    wait, so a ruined database is replaced by its twin at once, and a full disk fails only `commit`.
    `damaged` says what was lost.
    """

    def __init__(self, path: Path, mirror: Mirror, address: str) -> None:
        if mirror.path.resolve() == path.resolve():
            raise InputError("the mirror must be another file than the house's own database")
        self._path, self._mirror, self._address = path, mirror, address
        self.damaged: list[str] = []
        # A path that the operator has typed may be a slip for some other file of theirs.
        spared = "it is left as it is" if mirror.durable else None
        with _using_mirror():
            mirrored, mirrored_cursor = self._inspect(mirror.path, 0, spared=spared)
        spared = None if mirrored else "the mirror has nothing to restore"
        own, cursor = self._inspect(path, 5, spared=spared)
        # A crash between the two commits leaves the mirror one behind.
        self._vouched = mirror.durable if own < mirrored else mirrored > 0 and own <= mirrored + 1
        self._revision = max(own, mirrored)
        self.cursor = self._written_cursor = mirrored_cursor if own < mirrored else cursor
        self._found = list(self._read_accounts(mirror.path if own < mirrored else path))
        self._written = {account.terms.id: account.channel for account in self._found}
        self._saved: dict[bytes, Account] = {}
        self._dropped: set[bytes] = set()
        self._twin: sqlite3.Connection | None = None
        self._databases: dict[Path, sqlite3.Connection] = {}
        has_run = self._revision > 0 or path.exists()
        try:
            self._start_writing()
        except KforgeError as error:
            if not (has_run and isinstance(error, StoreError)):
                self.close()
                raise

    def _inspect(self, path: Path, wait: float, *, spared: str | None) -> tuple[int, bytes | None]:
        """A database's revision and cursor. A ruin is set aside, unless it is `spared`, and why."""
        query = "SELECT *, (SELECT * FROM pragma_quick_check) FROM house"
        try:
            for owner, revision, cursor, health in list(_query(path, query, wait)):
                if health != "ok":
                    raise RuinedError(f"cannot use {path}: some of its pages are damaged")
                if owner != self._address:
                    raise InputError(f"{path} holds the channels of another key or network")
                return revision, cursor
        except RuinedError as error:
            if spared:
                raise StoreError(f"{error}; {spared}") from None
            self.damaged.append(set_aside(path))
        return 0, None

    def _start_writing(self) -> None:
        """Make the two databases agree. The mirror stays held if this fails, to keep others out."""
        path, mirror = self._path, self._mirror
        with _using_mirror():
            twin = self._twin = self._twin or _open_to_write(
                mirror.path, self._address, mirror.durable, alone=True
            )
        with ExitStack() as stack, using(path):
            own = stack.enter_context(closing(_open_to_write(path, self._address, durable=True)))
            newer, older = sorted((own, twin), key=_revision, reverse=True)
            if _revision(newer) != self._revision:
                raise StoreError("another house has served these channels; restart this one")
            if not self._vouched:
                with newer:  # before the two agree, or a crash now would forget the doubt
                    newer.execute("UPDATE accounts SET doubted = 1")
            if _revision(older) != self._revision:
                newer.backup(older)
            stack.pop_all()
        self._databases = {path: own, mirror.path: twin}

    def _read_accounts(self, path: Path) -> Iterator[Account]:
        """A damaged row is named in `damaged`, and the rest are served."""
        query = "SELECT record, accounts.* FROM accounts JOIN channels USING (id)"
        for record, name, *row in _query(path, query):
            try:
                account = _account(Fields(json.loads(record)), *row)
                if account.terms.id != name:
                    raise InputError("its terms do not give its id")
            except (KforgeError, ValueError, TypeError) as error:
                self.damaged.append(f"Cannot serve channel {name.hex()}: {error}")
            else:
                account.doubted |= not self._vouched
                yield account

    def take_accounts(self) -> list[Account]:
        """Those found at the start, which the house holds from then on."""
        found, self._found = self._found, []
        return found

    def save(self, account: Account) -> None:
        self._saved[account.terms.id] = account

    def drop(self, name: bytes) -> None:
        self._dropped.add(name)

    def commit(self, *, with_cursor: bool = False) -> None:
        """If this raises, nothing is forgotten, and a later commit tries again."""
        if not self._databases:
            self._start_writing()
        if not (
            self._saved or self._dropped or (with_cursor and self.cursor != self._written_cursor)
        ):
            return
        saved = self._saved.items()
        accounts = [_account_row(account) for _, account in saved]
        moved = [_channel_row(a) for name, a in saved if a.channel is not self._written.get(name)]
        for path, database in self._databases.items():
            with using(path), database:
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
        for database in filter(None, (self._databases.get(self._path), self._twin)):
            database.close()
        self._databases, self._twin = {}, None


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


def read_summary(folder: Path) -> Summary:
    rows = _query(folder / STORE_FILE, _BOOKS + _SUMMARY)
    return Summary(*(value or 0 for row in rows for value in row))


def read_channels(folder: Path) -> Iterator[dict[str, Any]]:
    for row in _query(
        folder / STORE_FILE, f"{_BOOKS} SELECT {', '.join(CHANNEL_COLUMNS)} FROM books"
    ):
        yield dict(zip(CHANNEL_COLUMNS, row, strict=True))
