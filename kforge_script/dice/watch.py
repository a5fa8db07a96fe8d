"""Following bets through a chain's blocks, and back out of them in a reorg."""

from collections.abc import Callable, Iterable
from itertools import takewhile

from kforge_script.chain import Chain, Changes, accepted_since
from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.room import Room
from kforge_script.tx import Outpoint


def replay(room: Room, steps: Iterable[Step]) -> Bet:
    bet = Bet(room)
    for step in steps:
        bet = bet.after(step.transaction, step.daa_score, step.block)
    return bet


class Watch:
    """`bets` is as of block `cursor`, by the house's commitment. `moved` gathers their changes."""

    def __init__(self, chain: Chain, cursor: bytes | None) -> None:
        self.chain, self.cursor = chain, cursor
        self.bets: dict[bytes, Bet] = {}
        self.moved: set[bytes] = set()
        self._awaited: dict[Outpoint | None, set[bytes]] = {}

    def put(self, bet: Bet) -> None:
        """A bet keeps its place in `bets`, as one room's funding may follow from another's."""
        name = bet.room.house_commit
        self._stop_awaiting(name)
        self.bets[name] = bet
        self._awaited.setdefault(bet.outpoint, set()).add(name)

    def drop(self, name: bytes) -> None:
        self._stop_awaiting(name)
        del self.bets[name]

    def _stop_awaiting(self, name: bytes) -> None:
        if bet := self.bets.get(name):
            self._awaited[bet.outpoint].remove(name)
            if not self._awaited[bet.outpoint]:
                del self._awaited[bet.outpoint]

    def sync(
        self, also: Callable[[Changes], None] = lambda changes: None, *, until_ended: bool = False
    ) -> int:
        """Catch up, and give a DAA score that the bets are at least as new as.

        `until_ended` leaves unread the history that comes after every bet's end.
        """
        now = self.chain.daa_score()
        for changes in accepted_since(self.chain, self.cursor):
            self._undo(set(changes.removed))
            for block in changes.added:
                for tx in block.transactions:
                    for each in tx.inputs:
                        for name in list(self._awaited.get(each.outpoint, ())):
                            self.move(self.bets[name].after(tx, block.daa_score, block.hash))
                self.cursor = block.hash
            also(changes)
            if until_ended and self._awaited.keys() <= {None}:
                break
        return now

    def _undo(self, removed: set[bytes]) -> None:
        for bet in list(self.bets.values()) if removed else ():
            kept = list(takewhile(lambda step: step.block not in removed, bet.steps))
            if len(kept) < len(bet.steps):
                self.move(replay(bet.room, kept))

    def move(self, bet: Bet) -> None:
        self.put(bet)
        self.moved.add(bet.room.house_commit)


def watch_room(chain: Chain, room: Room) -> Watch:
    watch = Watch(chain, room.since)
    watch.put(Bet(room))
    return watch


def find_bet(chain: Chain, room: Room) -> tuple[Bet, int]:
    """The room's history as the chain has it, and the DAA score."""
    watch = watch_room(chain, room)
    now = watch.sync(until_ended=True)
    return watch.bets[room.house_commit], now
