"""What the house and the player report as they go. No event holds a secret."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from kforge_script.chain import NodeError
from kforge_script.dice.bet import Bet
from kforge_script.dice.narration import describe_step

POLL_SECONDS = 0.05


class Event(NamedTuple):
    name: str
    message: str
    data: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {"event": self.name, **self.data, "message": self.message}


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

    def ring(self, cause: Exception) -> list[Event]:
        rang, self.ringing = self.ringing, True
        return [] if rang else [Event(f"{self._name}-lost", f"{self._lost}: {cause}", {})]

    def clear(self) -> list[Event]:
        rang, self.ringing = self.ringing, False
        return [Event(f"{self._name}-back", self._back, {})] if rang else []


def pause() -> None:
    time.sleep(POLL_SECONDS)


def pauses(seconds: float) -> Iterator[None]:
    """Pause again and again, for this long from the first."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pause()
        yield


def persevere(
    tick: Callable[[], Iterable[Event]], done: Callable[[], bool], wait: Callable[[], object]
) -> Iterator[Event]:
    """Tick until done. A node that goes away is waited for."""
    node = Alarm("node", "Waiting for the node", "The node is back.")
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
