"""Following bets through a chain's blocks, and back out of them in a reorg."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile

from kforge_script.chain import Chain, Changes, HistoryUnavailableError, accepted_since
from kforge_script.dice.bet import Bet, Step
from kforge_script.dice.room import Room
from kforge_script.errors import UndecidedError
from kforge_script.tx import Coin, Outpoint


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
            self.apply(changes)
            also(changes)
            if until_ended and self._awaited.keys() <= {None}:
                break
        return now

    def apply(self, changes: Changes) -> None:
        self._undo(set(changes.removed))
        for block in changes.added:
            for tx in block.transactions:
                for each in tx.inputs:
                    for name in list(self._awaited.get(each.outpoint, ())):
                        self.move(self.bets[name].after(tx, block.daa_score, block.hash))
            self.cursor = block.hash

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


def unspent_coins(chain: Chain, bets: Iterable[Bet]) -> dict[Outpoint | None, Coin]:
    """What the node holds at these bets' addresses, to be looked up by a bet's outpoint."""
    scripts = [bet.coin.script if bet.coin else bet.room.house.script for bet in bets]
    return {coin.outpoint: coin for coin in chain.coins(scripts)}


def rescan(
    chain: Chain, bets: Iterable[Bet], also: Callable[[Changes], None] = lambda changes: None
) -> tuple[Watch, int]:
    """Follow bets from the oldest block held, for a node that has pruned or lost their place.

    A recorded funding that no block shows counts as mined, in no known block, if its coin is
    held or is seen to be spent.
    """
    watch, funded = Watch(chain, None), Watch(chain, None)
    for bet in _rewound(chain, list(bets)):
        watch.put(bet)
        if bet.room.funding and not bet.steps:
            funded.put(bet.after(bet.room.funding))
    held = unspent_coins(chain, funded.bets.values())

    def follow(changes: Changes) -> None:
        funded.apply(changes)
        also(changes)

    now = watch.sync(follow, until_ended=True)
    for name, bet in funded.bets.items():
        if name in watch.moved:
            continue
        if name in funded.moved:
            watch.move(bet)
        elif coin := held.get(bet.outpoint):
            watch.move(Bet(bet.room).after(bet.transactions[0], coin.daa_score))
    return watch, now


def _rewound(chain: Chain, bets: list[Bet]) -> list[Bet]:
    """Without the steps that the node's own blocks must show, as it may have lost some."""
    if not any(bet.steps for bet in bets):
        return bets
    oldest = next((block.daa_score for block in chain.changes(None).added), chain.daa_score())
    return [
        replay(bet.room, takewhile(lambda step: (step.daa_score or 0) < oldest, bet.steps))
        for bet in bets
    ]


def trace_room(chain: Chain, room: Room) -> tuple[Watch, int]:
    """Follow a room as far as the node can show it. Its `since` only shortens the search."""
    if room.since:
        with suppress(HistoryUnavailableError):
            watch = watch_room(chain, room)
            now = watch.sync(until_ended=True)
            if watch.moved or room.anchor in unspent_coins(chain, [Bet(room)]):
                return watch, now
    return rescan(chain, [Bet(room)])


def find_bet(chain: Chain, room: Room) -> tuple[Bet, int]:
    """The room's history as the chain's blocks have it, and the DAA score."""
    watch, now = trace_room(chain, room)
    bet = watch.bets[room.house_commit]
    if bet.steps and bet.steps[0].block is None:
        raise UndecidedError("the node has pruned the block that holds the room's funding")
    return bet, now
