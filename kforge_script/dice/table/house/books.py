"""The house's bets, kept in step with the chain and with the disk.

The chain is the truth, and the database a cache of it. The books stay at the chain's tip, and each
bet holds the first steps of its true history, usually all. A search of older blocks supplies the
rest: rooms that the database lacks, and steps that fell in a gap. Where the node has no blocks to
show, its UTXO index decides. While the disk fails the books go on in memory.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from kforge_script.chain import Block, Chain, Follower, HistoryUnavailableError, NodeError
from kforge_script.dice.bet import Bet
from kforge_script.dice.database import StoreError
from kforge_script.dice.events import Alarm, Event, about, progress_of
from kforge_script.dice.history import as_funded, trace_room, unspent_coins
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.house.derivation import RoomKeys
from kforge_script.dice.table.house.search import HistorySearch, extent
from kforge_script.dice.table.house.status import HEARTBEAT_SECONDS, locked, profit
from kforge_script.dice.table.house.store import (
    BookedBet,
    Damaged,
    Position,
    Store,
    Unsaved,
    lock_folder,
)
from kforge_script.dice.terms import FINALITY_DEPTH, INDEX_LAG
from kforge_script.errors import KforgeError, RefusedError
from kforge_script.tx import Coin, Outpoint, PrivateKey, Transaction, format_kas
from kforge_script.tx.parts import SCORES_PER_SECOND

# Scanning a quiet stretch again is harmless, so the cursor alone is saved only this often.
_SAVE_EVERY = 50

_MOST_REMEMBERED_UTXOS = 20_000

_ENDINGS = {
    "win": "the player won",
    "lose": "the player lost",
    "room-timeout": "nobody joined",
    "cancelled": "it was withdrawn",
    "player-timeout": "the player did not reveal",
    "house-timeout": "it was not settled in time, and the player took the pot",
    "never-funded": "the room was never funded",
    "undecided": "its UTXO is gone, and the node cannot show where",
}


class Books:
    """`bets` holds the rooms that are not closed, by the house's commitment, oldest first."""

    def __init__(self, chain: Chain, key: PrivateKey, folder: Path) -> None:
        self._chain, self.keys = chain, RoomKeys(key, chain.network)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(closing(lock_folder(folder)))
            self._store = stack.enter_context(closing(Store(folder, writing=True)))
            now = chain.daa_score()
            start = Position(chain.tip(), now, searching=True, read_from=now)
            self._store.claim_for(chain.network, str(key.address), start)
            saved, entries, damaged, *_ = self._store.snapshot()
            self._resources = stack.pop_all()
        self.bets: dict[bytes, Bet] = {}
        self.found: list[Bet] = []
        self.disk = Alarm("disk", "Settling, but opening no rooms", "The database is saved again.")
        self.now, self._tried_at, self._tried_on = saved.daa_score, -_SAVE_EVERY, 0.0
        self._entries: dict[bytes, BookedBet] = {}
        self._unsaved, self._news = Unsaved(), list[Event]()
        self._utxos: dict[Outpoint, Coin] = {}
        self._lost_since: int | None = None
        self.read_from = saved.read_from
        self._follower = self._new_follower(saved.cursor)
        self._follower.landmarks = marks = list(saved.landmarks)
        for entry in entries:
            self._follow(entry)
        self._damaged = {row.commitment: row for row in damaged if not self._salvage(row)}
        self._news += map(_report_damage, damaged)
        self._doubt_all()
        self._searches: list[HistorySearch] = []
        if saved.searching or damaged:
            self.search_history(marks[0].block if marks else None)

    def close(self) -> None:
        self._resources.close()

    @property
    def cursor(self) -> bytes | None:
        return self._follower.cursor

    @property
    def searching(self) -> bool:
        return bool(self._searches)

    @property
    def undecided(self) -> int:
        """How many rooms are closed only because the node shows neither UTXO nor spend."""
        return sum(entry.outcome == "undecided" for entry in self._entries.values())

    def search_history(self, since: bytes | None = None) -> None:
        """Read all the node's history, a stretch with each `catch_up`.

        A game in play may have its steps after `since` and its funding before, so the recent
        blocks and the old ones are read side by side, and neither waits for the other.
        """
        bets = self._follower.trails.values()
        recent = HistorySearch(self._new_follower(since), bets) if since else None
        whole = HistorySearch(self._new_follower(None), bets, recent)
        self._searches = [recent, whole] if recent else [whole]

    def catch_up(self) -> int:
        try:
            self.now = self._follower.sync()
        except HistoryUnavailableError as error:
            self._cross_gap(error)
            self.now = self._follower.sync()
        self._lost_since = None
        try:
            self._search_on()
        except HistoryUnavailableError:
            self.search_history()
        moved, self._follower.moved = self._follower.moved, {}
        for name, bet in moved.items():
            self._enter(name, bet)
        if abs(self.now - self._called_at) >= INDEX_LAG:
            self._call_roll()
        return self.now

    def save(self, *, force: bool = False) -> list[Event]:
        """Save if it is time to, and give what has happened since the last call."""
        urgent = (self._unsaved.entries or self._unsaved.has_own_spend) and not self.disk.ringing
        overdue = time.monotonic() - self._tried_on >= HEARTBEAT_SECONDS
        if force or urgent or overdue or abs(self.now - self._tried_at) >= _SAVE_EVERY:
            try:
                self._write(self._unsaved)
                self._news += self.disk.clear()
            except StoreError as error:
                self._news += self.disk.ring(error)
        news, self._news = self._news, []
        return news

    def _write(self, unsaved: Unsaved) -> None:
        self._tried_at, self._tried_on = self.now, time.monotonic()
        at = Position(
            self.cursor, self.now, self._follower.landmarks, self.searching, self.read_from
        )
        self._store.save(at, unsaved)
        self._unsaved = Unsaved()

    def add(self, bets: Iterable[Bet], seed: HouseSeed | None = None) -> None:
        """Put rooms on disk and follow them, or raise `StoreError` and do neither."""
        # A damaged row stays as it is, unless there are steps or a seed to mend it with.
        bets = (e for e in bets if e.steps or seed or e.room.house_commit not in self._damaged)
        new = {bet.room.house_commit: self._new_entry(bet, seed) for bet in bets}
        self._write(replace(self._unsaved, entries=self._unsaved.entries | new))
        for entry in new.values():
            self._follow(entry)

    def knows(self, room: Room) -> bool:
        return self._store.knows(room.house_commit) and room.house_commit not in self._damaged

    def has_seed_of(self, room: Room) -> bool:
        entry = self._entries.get(room.house_commit)
        return bool(entry.sealed_seed) if entry else self.knows(room)

    def is_spoilt(self, name: bytes) -> bool:
        """Whether its seed is lost, or may be public although a reorg has emptied the room."""
        return self._entries[name].played or not self._entries[name].sealed_seed

    def is_missing(self, bet: Bet) -> bool:
        """Whether its UTXO is gone, and no block has shown where."""
        return (bet.room.house_commit, bet.outpoint) in self._missing

    def learn_player(self, bet: Bet) -> Bet:
        """Ask again whose UTXO a join spent, as the node may have failed only for a moment."""
        join = bet.steps[-1]
        tx = self._chain.with_spent_utxos(join.block or b"", join.transaction)
        bet = bet.amended(transaction=tx)
        if bet.covenant:
            self._follower.move(bet.room.house_commit, bet)
        return bet

    def history_of(self, room: Room) -> Bet:
        """Another room's bet, as of the very block that the books are at."""
        other, _ = trace_room(self._chain, room)
        while True:
            other.sync()
            self.catch_up()
            # Without a cursor, the chain has no block yet but its first.
            if other.cursor in (None, self.cursor):
                return other.trails[room.house_commit]

    def seed(self, name: bytes) -> HouseSeed:
        if not (sealed := self._entries[name].sealed_seed):
            raise RefusedError("its seed is damaged in the database; adopt the room's folder again")
        return HouseSeed(self.keys.sealed(name, sealed))

    def remember_utxos(self, coins: Iterable[Coin]) -> None:
        """For the fees of our own spends, in a block whose UTXOs the node cannot give."""
        self._utxos |= {coin.outpoint: coin for coin in coins}
        while len(self._utxos) > _MOST_REMEMBERED_UTXOS:
            del self._utxos[next(iter(self._utxos))]

    def close_room(self, bet: Bet, outcome: str) -> None:
        """A room whose end no block shows stays followed, in case it has not ended."""
        name, made = bet.room.house_commit, profit(bet) - locked(bet)
        del self.bets[name]
        if name in self._damaged:
            self._entries[name] = self._entries[name]._replace(outcome="undecided")
            return
        # By the DAA score, as a room that is recovered may have ended long ago.
        ended_at = time.time() - max(0, bet.depth(self.now)) / SCORES_PER_SECOND
        entry = self._entries[name]._replace(outcome=outcome, profit=made, closed_at=ended_at)
        self._entries[name] = self._unsaved.entries[name] = entry
        if bet.phase == "ended":
            self._forget(name)
        balance = f"{'lost' if made < 0 else 'made'} {format_kas(abs(made))}"
        message = f"Closed: {_ENDINGS[outcome]}. After fees, the house {balance}."
        result = {"outcome": outcome, "roll": bet.roll, "profit": made}
        self._news.append(about(bet, "closed", message, **result))

    def _new_entry(self, bet: Bet, seed: HouseSeed | None = None) -> BookedBet:
        name = bet.room.house_commit
        old = self._damaged.pop(name, None) or self._entries.get(name)
        sealed, played = (old.sealed_seed, old.played) if old else (b"", False)
        sealed = self.keys.sealed(name, seed.reveal()) if seed else sealed
        sealed = self.keys.checked_seed(bet.room, sealed)
        return BookedBet(bet, sealed, played or bool(bet.player_seed))

    def _follow(self, entry: BookedBet) -> None:
        room = entry.bet.room
        name, sealed = room.house_commit, self.keys.checked_seed(room, entry.sealed_seed)
        self._entries[name] = entry._replace(sealed_seed=sealed)
        self._follower.put(name, entry.bet)
        self.remember_utxos((room.funding and room.funding.coins) or ())
        if entry.outcome is None:
            self.bets[name] = entry.bet

    def _salvage(self, row: Damaged) -> bool:
        """Follow a damaged row's room at once, if it or the note in its funding can be read.

        Without its steps the row stays as it is, since they may be on no node any more.
        """
        bet = Bet(row.room) if row.room else None
        if not bet and row.steps and (note := self.keys.note_in(row.steps[0].transaction)):
            bet = Bet(self.keys.room_funded_by(row.steps[0].transaction, note))
            with suppress(KforgeError):
                bet = Bet.replayed(bet.room, row.steps)
        if not bet or bet.room.house_commit != row.commitment:
            return False
        self._follow(BookedBet(bet, row.sealed_seed, row.played))
        if bet.steps:
            self._unsaved.entries[row.commitment] = self._entries[row.commitment]
        return bool(bet.steps)

    def _forget(self, name: bytes) -> None:
        self._entries.pop(name, None)
        self._doubted.discard(name)
        self._follower.drop(name)

    def _new_follower(self, cursor: bytes | None) -> Follower[Bet]:
        follower = Follower[Bet](self._chain, cursor)
        follower.on_transaction = lambda tx, block: self._read(follower, tx, block)
        follower.on_reorg = self._undo
        follower.known_utxos = self._utxos
        return follower

    def _read(self, follower: Follower[Bet], tx: Transaction, block: Block) -> None:
        own = self.keys.key.address.script
        ours = [index for index, output in enumerate(tx.outputs) if output.script == own]
        if note := self.keys.note_in(tx):
            room = self.keys.room_funded_by(follower.with_spent_utxos(tx, block), note)
            if room.house_commit not in follower.trails:
                follower.put(room.house_commit, Bet(replace(room, since=follower.cursor)))
        elif ours and len(ours) == len(tx.outputs):
            tx = follower.with_spent_utxos(tx, block)
            if {coin.script for coin in tx.coins or ()} == {own}:
                self._unsaved.add_own_spend(tx, block)
        if ours:
            self.remember_utxos(tx.coin(index, block.daa_score) for index in ours)

    def _undo(self, removed: set[bytes]) -> None:
        self._unsaved.undo_blocks(removed)
        self._recall(lambda: self._store.ended_in(removed))

    def _recall(self, stored: Callable[[], list[BookedBet]]) -> None:
        """Follow closed rooms again. Those that turn out to be unchanged are dropped once more."""
        entries = {}
        try:
            entries = {entry.bet.room.house_commit: entry for entry in stored()}
        except StoreError:
            self.search_history()
        for name, entry in (entries | self._unsaved.entries).items():
            if name not in self._follower.trails:
                self._entries[name] = entry
                self._follower.move(name, entry.bet)

    def _enter(self, name: bytes, bet: Bet) -> None:
        if (old := self._entries.get(name)) is None:
            self._enter_found(name, bet)
        elif not old.outcome or _blocks_of(old.bet) != _blocks_of(bet):
            self._reopen(name, old, bet)
        elif bet.phase == "ended":
            self._forget(name)

    def _reopen(self, name: bytes, old: BookedBet, bet: Bet) -> None:
        self._news += progress_of(old.bet, bet)
        if old.outcome:
            self._news.append(about(bet, "reopened", "The chain has taken back its end."))
        live = BookedBet(bet, old.sealed_seed, old.played or bool(bet.player_seed))
        self._entries[name] = self._unsaved.entries[name] = live
        self.bets[name] = bet
        self._damaged.pop(name, None)

    def _enter_found(self, name: bytes, bet: Bet) -> None:
        with suppress(StoreError):
            if bet.phase == "ended" and (name in self._unsaved.entries or self.knows(bet.room)):
                self._forget(name)
                return
        self._reopen(name, self._new_entry(bet), bet)
        self.found.append(bet)
        message = "Found a room of this key on the chain, which the database lacked."
        self._news.append(about(bet, "recovered", message, phase=bet.phase))

    def _search_on(self) -> None:
        for search in self._searches:
            for bet in search.read_towards(self.cursor, self.now):
                name = bet.room.house_commit
                if extent(bet) > extent(self._follower.trails.get(name) or Bet(bet.room)):
                    self._follower.move(name, bet)
            if search.is_done and search.is_whole:
                began_at = self.now if search.began_at is None else search.began_at
                self.read_from = min(self.read_from, began_at)
        self._searches = [search for search in self._searches if not search.is_done]

    def _cross_gap(self, error: HistoryUnavailableError) -> None:
        """Our last block is pruned or lost, and with it perhaps the steps of some rooms.

        The books go back to what the node knows, then leap to its tip. A search reads between.
        """
        now = self._chain.daa_score()
        self._lost_since = min(now, self._lost_since or now)
        only_lags = now + self._chain.lag() + INDEX_LAG >= self.now
        if now < (self.now if only_lags else self._lost_since) + INDEX_LAG:
            raise NodeError(
                f"the node is at DAA score {now} and lacks the house's last block, from "
                f"{self.now}: it is behind, or on another chain"
            )
        follower, tip = self._follower, self._chain.tip()
        block, score, changes = foothold = follower.last_landmark()
        after = max(score, min(now, self.now) - FINALITY_DEPTH)
        self._recall(lambda: self._store.ended_after(after))
        self._unsaved.undo_after(score)
        follower.go_back_to(foothold)
        if block is None and score > self.now:
            self.read_from = score
        self.search_history(block and follower.cursor)
        if changes.added and changes.added[-1].daa_score < now:
            follower.cursor = tip
        self._doubt_all()
        message = f"Reading the chain again from DAA score {max(0, score)}: {error}"
        self._news.append(Event("history-gap", message))

    def _doubt_all(self) -> None:
        self._doubted, self._called_at = set(self._follower.trails), -INDEX_LAG
        self._missing: set[tuple[bytes, Outpoint | None]] = set()

    def _call_roll(self) -> None:
        """Look in the UTXO index for the rooms in doubt, and for those closed with no known end.

        The index and the blocks can disagree for a moment, so a UTXO must be missed twice.
        """
        trails = self._follower.trails
        doubted = (name for name in trails if name in self._doubted or name not in self.bets)
        asked = {name: bet for name in doubted if (bet := as_funded(trails[name])).coin}
        unspent = unspent_coins(self._chain, asked.values())
        missed, self._missing, self._called_at = self._missing, set(), self.now
        for name, bet in asked.items():
            is_live = name in self.bets and trails[name].coin
            if coin := unspent.get(bet.outpoint):
                if is_live:
                    self._doubted.discard(name)
                # A funding that is new is about to be shown by its block.
                elif bet.steps[-1].block or (coin.daa_score or 0) < self.now - INDEX_LAG:
                    restored = bet.amended(daa_score=coin.daa_score)
                    self._follower.put(name, restored)
                    self._reopen(name, self._entries[name], restored)
            elif is_live and (name, bet.outpoint) in missed and not self.searching:
                self.close_room(bet, "undecided")
            elif is_live:
                self._missing.add((name, bet.outpoint))


def _blocks_of(bet: Bet) -> list[bytes | None]:
    return [step.block for step in bet.steps]


def _report_damage(row: Damaged) -> Event:
    message = (
        f"The database's row for commitment {row.commitment.hex()} cannot be read. The house "
        "serves the rest, and searches the chain for that room."
    )
    return Event("damaged", message, {"commitment": row.commitment.hex()})
