"""The house's bets and seeds, kept in step with the chain and with the disk."""

from contextlib import ExitStack, closing
from pathlib import Path

from kforge_script.chain import Chain, Changes, HistoryUnavailableError
from kforge_script.dice.bet import Bet
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.events import Event, about, progress_of
from kforge_script.dice.table.status import locked, profit
from kforge_script.dice.table.store import Store, lock_folder
from kforge_script.dice.watch import Watch, watch_room
from kforge_script.tx import Outpoint, PrivateKey, format_kas

# Scanning a quiet stretch again is harmless, so the cursor alone is saved only this often.
_SAVE_EVERY = 50
_SETTLING_TIME = 100


class Books:
    def __init__(self, chain: Chain, key: PrivateKey, folder: Path) -> None:
        self._chain, self._key = chain, key
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(closing(lock_folder(folder)))
            self._store = stack.enter_context(closing(Store(folder, create=True)))
            cursor = self._store.claim_for(chain.network, str(key.address), chain.tip())
            self._watch = Watch(chain, cursor)
            for bet in self._store.live_bets():
                self._watch.put(bet)
            self._resources = stack.pop_all()
        self.bets = self._watch.bets
        self._reported = dict(self.bets)
        self._saved_at = -_SAVE_EVERY
        self._vanished: dict[bytes, tuple[Outpoint | None, int]] = {}

    def close(self) -> None:
        self._resources.close()

    def catch_up(self) -> tuple[int, list[Event]]:
        events = []
        try:
            now = self._watch.sync(self._note_upkeep)
        except HistoryUnavailableError as error:
            now = self._skip_gap()
            events.append(Event("history-gap", f"Scanning from the oldest block held: {error}", {}))
        for name in self._watch.moved:
            bet = self.bets[name]
            self._store.save_steps(bet)
            events += progress_of(self._reported[name], bet)
            self._reported[name] = bet
        if self._watch.moved or now - self._saved_at >= _SAVE_EVERY:
            self._watch.moved.clear()
            self._saved_at = now
            self.commit()
        return now, events + self._write_off(now)

    def commit(self) -> None:
        self._store.save_cursor(self._watch.cursor, max(0, self._saved_at))
        self._store.commit()

    def add(self, bet: Bet, seed: HouseSeed) -> None:
        """The seed is safe only after `commit`."""
        self._store.add_room(bet, self._sealed(bet.room.house_commit, seed.reveal()))
        self._watch.put(bet)
        self._reported[bet.room.house_commit] = bet

    def knows(self, room: Room) -> bool:
        return self._store.knows(room.house_commit)

    def history_of(self, room: Room) -> Bet:
        """Another room's bet, as of the very block that the books are at."""
        other = watch_room(self._chain, room)
        while True:
            other.sync()
            self._watch.sync(self._note_upkeep)
            if other.cursor == self._watch.cursor:
                return other.bets[room.house_commit]
            if other.cursor is None:
                other.cursor = self._watch.cursor  # The chain has no block yet but its first.

    def seed(self, name: bytes) -> HouseSeed:
        return HouseSeed(self._sealed(name, self._store.sealed_seed(name)))

    def _sealed(self, name: bytes, secret: bytes) -> bytes:
        """Seal or unseal. The folder may be served with its lobby, and must not give seeds away."""
        pad = self._key.derive(b"kforge dice house seed" + name)
        return bytes(a ^ b for a, b in zip(secret, pad, strict=True))

    def close_room(self, bet: Bet, outcome: str) -> Event:
        name, made = bet.room.house_commit, profit(bet) - locked(bet)
        self._store.close_room(bet, outcome, made)
        self.commit()
        self._watch.drop(name)
        del self._reported[name]
        message = f"Closed as {outcome}, with a profit of {format_kas(made)}."
        return about(bet, "closed", message, outcome=outcome, roll=bet.roll, profit=made)

    def _note_upkeep(self, changes: Changes) -> None:
        own = {self._key.address.script}
        spent = [
            (tx.id, block.hash, tx.fee or 0)
            for block in changes.added
            for tx in block.transactions
            if {out.script for out in tx.outputs} == own == {c.script for c in tx.coins or ()}
        ]
        self._store.save_upkeep(changes.removed, spent)

    def _skip_gap(self) -> int:
        """Our last block is pruned, and with it perhaps the spends of some rooms."""
        held = [bet.coin.script for bet in self.bets.values() if bet.coin]
        unspent = {coin.outpoint for coin in self._chain.coins(held)}
        self._watch.cursor = None
        now = self._watch.sync(self._note_upkeep)
        for name, bet in self._reported.items():
            if bet.coin and bet.outpoint not in unspent:
                self._vanished[name] = (bet.outpoint, now)
        return now

    def _write_off(self, now: int) -> list[Event]:
        """Close each room whose coin is gone, and whose spend the node can no longer show."""
        events = []
        for name, (outpoint, noticed) in list(self._vanished.items()):
            if now - noticed >= _SETTLING_TIME:
                del self._vanished[name]
                if name in self.bets and self.bets[name].outpoint == outpoint:
                    events.append(self.close_room(self.bets[name], "undecided"))
        return events
