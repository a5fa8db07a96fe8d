"""Reading history for what the books lack, a stretch at a time, so that settling never waits."""

from collections.abc import Iterable

from kforge_script.chain import Changes, Follower
from kforge_script.dice.bet import Bet
from kforge_script.dice.history import as_funded, unspent_coins


def extent(bet: Bet) -> tuple[int, bool]:
    """Of two true accounts of a room, the greater knows more."""
    return len(bet.steps), bool(bet.steps and bet.steps[0].block)


class HistorySearch:
    """Takes `bets` on from where each stands, along with any that the follower's hooks add.

    `began_at` is the DAA score of the first block read. Where the search `ahead` began, this one
    stops, unless it has itself found rooms that have yet to end.
    """

    def __init__(
        self, follower: Follower[Bet], bets: Iterable[Bet], ahead: "HistorySearch | None" = None
    ) -> None:
        self._ahead, self._live = ahead, set[bytes]()
        self._follower, self._held_back = follower, dict[bytes, Bet]()
        self.is_whole, self.is_done = follower.cursor is None, False
        self.began_at: int | None = None
        for bet in bets:
            name, shown = bet.room.house_commit, bet.steps and bet.steps[0].block
            follower.put(name, bet if shown else Bet(bet.room))
            if not shown:  # Its funding is either still to be read, or pruned.
                follower.put(b"funded " + name, as_funded(bet))

    def read_towards(self, goal: bytes | None, now: int) -> list[Bet]:
        """Read one stretch, and give the bets that have moved and are up to date.

        It ends at the books' own block, `goal`, so that no step can fall between the two.
        """
        follower = self._follower
        removed, added = follower.chain.changes(follower.cursor)
        hashes = [block.hash for block in added]
        if added and self.began_at is None:
            self.began_at = added[0].daa_score
        if goal in hashes:
            added = added[: hashes.index(goal) + 1]
        due = [block for block in added if block.daa_score <= now]
        if due and follower.cursor != goal:
            follower.apply(Changes(removed, due))
        self._held_back |= follower.moved
        self._live = {n for n in (*self._live, *follower.moved) if follower.trails[n].coin}
        covered = self._ahead and self._ahead.began_at
        joined_up = due and covered and due[-1].daa_score >= covered and not self._live
        if follower.cursor == goal or joined_up or not (hashes or follower.cursor):
            self.is_done = True
            return list(self._held_back.values())
        # One whose UTXO is still unspent has no later step, and its game must not wait.
        live = [bet for bet in follower.moved.values() if bet.coin]
        current = {None, *unspent_coins(follower.chain, live)}
        ready = [name for name, bet in follower.moved.items() if bet.outpoint in current]
        follower.moved.clear()
        return [self._held_back.pop(name) for name in ready]
