"""The house's bets and seeds, kept in step with the chain and with the disk.

Only a new room needs the disk. All else can be read from the chain again, so while the disk fails
the books go on in memory.
"""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from kforge_script.chain import Chain, Changes, HistoryUnavailableError, NodeError
from kforge_script.dice.bet import Bet
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.events import Alarm, Event, about, progress_of
from kforge_script.dice.table.status import locked, profit
from kforge_script.dice.table.store import Entry, Position, Store, StoreError, lock_folder
from kforge_script.dice.watch import Watch, rescan, trace_room, unspent_coins
from kforge_script.tx import Outpoint, PrivateKey, format_kas

# Scanning a quiet stretch again is harmless, so the cursor alone is saved only this often.
_SAVE_EVERY = 50

# How far a node's coin index and its chain may be from agreeing.
_SETTLING_TIME = 100

_ENDINGS = {
    "win": "the player won",
    "lose": "the player lost",
    "room-timeout": "nobody joined",
    "player-timeout": "the player did not reveal",
    "house-timeout": "it was not settled in time, and the player took the pot",
    "never-funded": "the room was never funded",
    "undecided": "its coin is gone, and the node cannot show where",
}


class Books:
    def __init__(self, chain: Chain, key: PrivateKey, folder: Path) -> None:
        self._chain, self._key = chain, key
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(closing(lock_folder(folder)))
            self._store = stack.enter_context(closing(Store(folder, create=True)))
            start = Position(chain.tip(), chain.daa_score())
            self._store.claim_for(chain.network, str(key.address), start)
            self._saved, entries, *_ = self._store.snapshot()
            self._resources = stack.pop_all()
        self._watch = Watch(chain, self._saved.cursor)
        self._entries: dict[bytes, Entry] = {}
        self._follow(entries)
        self.bets = self._watch.bets
        self.disk = Alarm("disk", "Settling, but opening no rooms", "The database is saved again.")
        self._now, self._tried_at = self._saved.daa_score, -_SAVE_EVERY
        self._unsaved: dict[bytes, Entry] = {}
        self._upkeep: dict[bytes, int] = {}
        self._vanished: dict[bytes, tuple[Outpoint | None, int]] = {}
        self._news: list[Event] = []

    def close(self) -> None:
        self._resources.close()

    @property
    def cursor(self) -> bytes | None:
        return self._watch.cursor

    def _follow(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._entries[entry.bet.room.house_commit] = entry
            self._watch.put(entry.bet)

    def catch_up(self) -> int:
        try:
            self._now = self._watch.sync(self._note_upkeep)
        except HistoryUnavailableError as error:
            self._skip_gap(error)
            self._now = self._watch.sync(self._note_upkeep)
        for name in self._watch.moved:
            old, bet = self._entries[name], self.bets[name]
            self._news += progress_of(old.bet, bet)
            played = old.played or bet.player_seed is not None
            self._entries[name] = self._unsaved[name] = old._replace(bet=bet, played=played)
        self._watch.moved.clear()
        self._write_off()
        return self._now

    def save(self) -> list[Event]:
        """Save if it is time to, and give what has happened since the last call."""
        urgent = (self._unsaved or any(self._upkeep.values())) and not self.disk.ringing
        if urgent or self._now - self._tried_at >= _SAVE_EVERY:
            try:
                self._write(())
                self._news += self.disk.clear()
            except StoreError as error:
                self._news += self.disk.ring(error)
        news, self._news = self._news, []
        return news

    def _write(self, new: Iterable[Entry]) -> None:
        self._tried_at = self._now
        # Until a gap is dealt with, a restart must find it again.
        at = self._saved if self._vanished else Position(self.cursor, self._now)
        self._store.save(at, [*self._unsaved.values(), *new], self._upkeep)
        self._saved, self._unsaved, self._upkeep = at, {}, {}

    def add(self, rooms: Iterable[tuple[Bet, HouseSeed]]) -> None:
        """Put the seeds on disk and follow the rooms, or raise `StoreError` and do neither."""
        entries = [
            Entry(bet, self._sealed(bet.room.house_commit, seed.reveal()), bool(bet.player_seed))
            for bet, seed in rooms
        ]
        self._write(entries)
        self._follow(entries)

    def knows(self, room: Room) -> bool:
        return self._store.knows(room.house_commit)

    def was_played(self, name: bytes) -> bool:
        """Then its seed may be public, even if a reorg has emptied the room."""
        return self._entries[name].played

    def history_of(self, room: Room) -> Bet:
        """Another room's bet, as of the very block that the books are at."""
        other, _ = trace_room(self._chain, room)
        while True:
            other.sync()
            self.catch_up()
            # Without a cursor, the chain has no block yet but its first.
            if other.cursor in (None, self.cursor):
                return other.bets[room.house_commit]

    def seed(self, name: bytes) -> HouseSeed:
        return HouseSeed(self._sealed(name, self._entries[name].sealed_seed))

    def _sealed(self, name: bytes, secret: bytes) -> bytes:
        """Seal or unseal. The folder may be served with its lobby, and must not give seeds away."""
        pad = self._key.derive(b"kforge dice house seed" + name)
        return bytes(a ^ b for a, b in zip(secret, pad, strict=True))

    def close_room(self, bet: Bet, outcome: str) -> None:
        name, made = bet.room.house_commit, profit(bet) - locked(bet)
        self._unsaved[name] = self._entries.pop(name)._replace(outcome=outcome, profit=made)
        self._watch.drop(name)
        balance = f"{'lost' if made < 0 else 'made'} {format_kas(abs(made))}"
        message = f"Closed: {_ENDINGS[outcome]}. After fees, the house {balance}."
        result = {"outcome": outcome, "roll": bet.roll, "profit": made}
        self._news.append(about(bet, "closed", message, **result))

    def _note_upkeep(self, changes: Changes) -> None:
        own = {self._key.address.script}
        self._upkeep |= dict.fromkeys(changes.removed, 0)
        for block in changes.added:
            if fees := sum(
                tx.fee or 0
                for tx in block.transactions
                if {out.script for out in tx.outputs} == own == {c.script for c in tx.coins or ()}
            ):
                self._upkeep[block.hash] = fees

    def _skip_gap(self, error: HistoryUnavailableError) -> None:
        """Our last block is pruned or lost, and with it perhaps the steps of some rooms."""
        now = self._chain.daa_score()
        if now < self._now + _SETTLING_TIME:
            # It has yet to see that block, so its lacking a coin would prove nothing.
            raise NodeError(
                f"the node is at DAA score {now} and lacks the house's last block, from "
                f"{self._now}: it is behind, or on another chain"
            )
        found, found_at = rescan(self._chain, self.bets.values(), self._note_upkeep)
        unspent = unspent_coins(self._chain, found.bets.values())
        for name, bet in found.bets.items():
            self._watch.move(bet)
            if bet.coin and bet.outpoint not in unspent:
                self._vanished[name] = (bet.outpoint, found_at)
        self._watch.cursor = found.cursor
        self._news.append(Event("history-gap", f"Scanned from the oldest block held: {error}", {}))

    def _write_off(self) -> None:
        """Close each room whose coin is gone, and whose spend the node can no longer show."""
        for name, (outpoint, noticed) in list(self._vanished.items()):
            if self._now - noticed >= _SETTLING_TIME:
                del self._vanished[name]
                if name in self.bets and self.bets[name].outpoint == outpoint:
                    self.close_room(self.bets[name], "undecided")
