"""What the house and the player report as they go. No event holds a secret."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from kforge_script.chain import Chain, Clock, NodeError
from kforge_script.chain.interface import TOLERABLE_LAG
from kforge_script.dice.bet import Bet
from kforge_script.dice.narration import describe_step, duration

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Event:
    name: str
    message: str
    data: dict[str, Any] = field(default_factory=dict)
    time: float = field(default_factory=time.time, compare=False)

    def to_dict(self) -> dict[str, Any]:
        stamp = timestamp(self.time)
        return {"event": self.name, "time": stamp, **self.data, "message": self.message}


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def about(bet: Bet, name: str, message: str, **data: Any) -> Event:
    return Event(name, message, {"gameId": bet.room.game_id.hex(), **data})


def progress_of(before: Bet, bet: Bet) -> Iterator[Event]:
    """What the chain has done to a bet since we last looked."""
    same = 0
    for old, new in zip(before.steps, bet.steps, strict=False):
        if old.transaction.id != new.transaction.id:
            break
        same += 1
    for step in reversed(before.steps[same:]):
        yield about(bet, "undone", f"A reorg has undone {step.branch}.", branch=step.branch)
    for step in bet.steps[same:]:
        mined = {"branch": step.branch, "transactionId": step.transaction.id.hex()}
        yield about(bet, "mined", describe_step(bet, step), **mined, daaScore=step.daa_score)


class Alarm:
    """Reports a lasting trouble once, as `NAME-lost`, and its end as `NAME-back`."""

    def __init__(self, name: str, lost: str, back: str) -> None:
        self._name, self._lost, self._back = name, lost, back
        self.ringing = False

    def ring(self, cause: object) -> list[Event]:
        rang, self.ringing = self.ringing, True
        return [] if rang else [Event(f"{self._name}-lost", f"{self._lost}: {cause}")]

    def clear(self) -> list[Event]:
        rang, self.ringing = self.ringing, False
        return [Event(f"{self._name}-back", self._back)] if rang else []


def node_alarm() -> Alarm:
    return Alarm("node", "Waiting for the node", "The node is back.")


class LagAlarm(Alarm):
    def __init__(self) -> None:
        super().__init__("pace", "The node lags", "The node has caught up.")

    def measure(self, chain: Chain, now: int) -> tuple[Clock, list[Event]]:
        clock = Clock(now, chain.lag())
        if clock.lag <= TOLERABLE_LAG:
            return clock, self.clear()
        return clock, self.ring(
            f"by this machine's clock, its newest block is {duration(clock.lag)} old"
        )


def pause() -> None:
    time.sleep(POLL_SECONDS)


def pauses(seconds: float) -> Iterator[None]:
    """Pause again and again, for this long from the first."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pause()
        yield


def poll_until_done(
    tick: Callable[[], Iterable[Event]], done: Callable[[], bool], wait: Callable[[], object]
) -> Iterator[Event]:
    """Tick until done. A node that goes away is waited for."""
    node = node_alarm()
    while True:
        try:
            yield from tick()
        except NodeError as error:
            yield from node.ring(error)
        else:
            yield from node.clear()
        if done():
            return
        wait()
