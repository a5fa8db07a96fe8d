"""The house's books: what is open, what is locked, and what has been made."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kforge_script.dice.bet import Bet, Phase, Step
from kforge_script.dice.channel.store import Summary, read_summary
from kforge_script.dice.events import timestamp
from kforge_script.dice.table.house.store import Store, is_locked
from kforge_script.tx import Address, Coin, ScriptPublicKey, mass_of

DRAIN_FILE = "drain"

# A running house saves this often, in seconds, and one that has not for so long is stalled.
HEARTBEAT_SECONDS, STALLED_SECONDS = 3, 15

State = Literal["running", "stalled", "stopped"]

BET_COLUMNS = (
    *("gameId", "closed", "daaScore", "player", "stake", "multiplier", "payout", "roll"),
    *("threshold", "outcome", "profit", "transactionId"),
)


def locked(bet: Bet) -> int:
    """The house's money that the bet holds now."""
    return bet.room.amount if bet.coin else 0


def profit(bet: Bet) -> int:
    """What the bet has paid the house, less what it took. Money still locked is not yet lost."""
    steps = (step for step in bet.steps if step.branch != "ANCHOR_SPENT")
    return sum(_gain(step, bet.room.house.script) for step in steps) + locked(bet)


def fee_note(fee_coins: Sequence[Coin]) -> bytes:
    """A settlement's payload: what its fee UTXO holds, which the node cannot always show later."""
    return b"".join(coin.amount.to_bytes(8, "little") for coin in fee_coins)


def _gain(step: Step, house: ScriptPublicKey) -> int:
    tx = step.transaction
    received = sum(output.amount for output in tx.outputs if output.script == house)
    if tx.coins:
        return received - sum(coin.amount for coin in tx.coins if coin.script == house)
    # The node could not give the spent UTXOs. A funding pays the least fee.
    if step.branch == "FUNDING":
        return -tx.outputs[0].amount - mass_of(tx).minimum_fee
    # Only with the house's signature can a settlement have a second input.
    if step.branch.startswith("HOUSE_REVEAL") and len(tx.inputs) == 2 and tx.payload:
        return received - int.from_bytes(tx.payload, "little")
    paid = tx.outputs[step.input]
    return paid.amount if paid.script == house else 0


@dataclass(frozen=True)
class Status:
    """As of `daa_score`. The house's balance has changed by `profit` less `locked`.

    A house is stalled if its process lives, but it has lost its node or its disk, or is frozen.
    `unknown` means that the chain may hold rooms that the database lacks, or cannot read.
    """

    daa_score: int
    bets: list[Bet]
    outcomes: dict[str, int]
    profit: int
    draining: bool
    state: State
    seen_at: float
    unknown: bool
    channels: Summary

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
        return sum(map(locked, self.bets)) + self.channels.locked

    @property
    def at_risk(self) -> int:
        """What is locked, and what a funding on its way or a reorg could yet lock."""
        return sum(bet.room.amount for bet in self.bets) + self.channels.locked

    @property
    def must_run_by(self) -> int | None:
        """The first score at which a player could claim a pot, were the house to stay away."""
        deadlines = [
            bet.deadline
            if bet.phase == "revealed"
            else self.daa_score + bet.room.terms.house_window
            for bet in self.bets
        ]
        return min(
            filter(None, [*deadlines, self.channels.must_run_by(self.daa_score)]), default=None
        )


def read_status(folder: Path) -> Status:
    with closing(Store(folder)) as store:
        position, entries, damaged, closed, made = store.snapshot()
    bets = [entry.bet for entry in entries if entry.outcome is None]
    outcomes = Counter(closed) + Counter(bet.outcome for bet in bets if bet.outcome)
    channels = read_summary(folder)
    recent = time.time() - position.seen_at < STALLED_SECONDS
    return Status(
        position.daa_score,
        bets,
        dict(outcomes),
        made + sum(map(profit, bets)) + channels.profit,
        (folder / DRAIN_FILE).exists(),
        ("running" if recent else "stalled") if is_locked(folder) else "stopped",
        position.seen_at,
        bool(position.searching or damaged),
        channels,
    )


def read_bets(folder: Path) -> Iterator[dict[str, Any]]:
    """A row of `BET_COLUMNS` for each room that a player has joined, oldest room first."""
    with closing(Store(folder)) as store:
        for entry in store.entries():
            bet, terms = entry.bet, entry.bet.room.terms
            if bet.player_commit:
                row = (
                    bet.room.game_id.hex(),
                    entry.closed_at and timestamp(entry.closed_at),
                    bet.steps[-1].daa_score,
                    bet.player and str(Address.of(bet.player, bet.room.network)),
                    *(terms.stake, str(terms.multiplier), terms.payout, bet.roll, terms.threshold),
                    entry.outcome or bet.outcome,
                    entry.profit if entry.outcome else profit(bet),
                    bet.transactions[-1].id.hex(),
                )
                yield dict(zip(BET_COLUMNS, row, strict=True))
