"""The house's books: what is open, what is locked, and what has been made."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from kforge_script.dice.bet import Bet, Phase
from kforge_script.dice.table.store import Store

DRAIN_FILE = "drain"


def locked(bet: Bet) -> int:
    """The house's money that the bet holds now."""
    return bet.room.amount if bet.coin else 0


def profit(bet: Bet) -> int:
    """What the bet has paid the house, less what it took. Money still locked is not yet lost."""
    house = bet.room.house.script
    spends = [step.transaction for step in bet.steps if step.branch != "ANCHOR_SPENT"]
    received = sum(out.amount for tx in spends for out in tx.outputs if out.script == house)
    paid = sum(coin.amount for tx in spends for coin in tx.coins or () if coin.script == house)
    return received - paid + locked(bet)


@dataclass(frozen=True)
class Status:
    """As of `daa_score`. The house's balance has changed by `profit` less `locked`."""

    daa_score: int
    bets: list[Bet]
    outcomes: dict[str, int]
    profit: int
    draining: bool

    def count(self, phase: Phase) -> int:
        return sum(bet.phase == phase for bet in self.bets)

    @property
    def open_rooms(self) -> int:
        return self.count("open")

    @property
    def games(self) -> list[Bet]:
        return [bet for bet in self.bets if bet.phase in ("joined", "revealed")]

    @property
    def locked(self) -> int:
        return sum(map(locked, self.bets))

    @property
    def at_risk(self) -> int:
        """What is locked, and what a funding on its way or a reorg could yet lock."""
        return sum(bet.room.amount for bet in self.bets)

    @property
    def must_run_by(self) -> int | None:
        """The first score at which a player could claim a pot, were the house to stay away."""
        return min(
            (
                bet.deadline or 0
                if bet.phase == "revealed"
                else self.daa_score + bet.room.terms.house_window
                for bet in self.bets
            ),
            default=None,
        )


def read_status(folder: Path) -> Status:
    with closing(Store(folder)) as store:
        position, entries, closed, made = store.snapshot()
    bets = [entry.bet for entry in entries]
    outcomes = Counter(closed) + Counter(bet.outcome for bet in bets if bet.outcome)
    draining = (folder / DRAIN_FILE).exists()
    return Status(position.daa_score, bets, dict(outcomes), made + sum(map(profit, bets)), draining)
