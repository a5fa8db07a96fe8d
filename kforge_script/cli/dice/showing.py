"""Bets and events, as text and as JSON."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from queue import Full, Queue
from threading import Thread
from typing import TYPE_CHECKING, Any, Self

from kforge_script.cli.output import emit, say, say_lines, terminal_width, warn
from kforge_script.dice import Bet
from kforge_script.dice.narration import describe_step
from kforge_script.spans import paragraph

if TYPE_CHECKING:
    from kforge_script.chain import Node
    from kforge_script.dice.table import Event

_MOST_WAITING = 10_000


def say_wrapped(text: str, indent: str = "") -> None:
    say_lines(paragraph(text, min(100, terminal_width()), indent=indent))


def bet_record(bet: Bet) -> dict[str, Any]:
    steps = [
        {
            "branch": step.branch,
            "id": step.transaction.id.hex(),
            "fee": step.transaction.fee,
            "explanation": describe_step(bet, step),
        }
        for step in bet.steps
    ]
    return {
        "gameId": bet.room.game_id.hex(),
        "phase": bet.phase,
        "outcome": bet.outcome,
        "roll": bet.roll,
        "threshold": bet.room.terms.threshold,
        "steps": steps,
    }


def show_events(events: Iterable["Event"], json: bool, *, of_house: bool = False) -> None:
    """A house's lines begin with the time, and with the game if they are about one."""
    for event in events:
        if json:
            emit(event.to_dict())
        else:
            name = event.data.get("gameId") or event.data.get("channelId", "")
            lead = (f"{event.to_dict()['time'][:19]}Z", name[:8])
            prefix = "".join(f"{part}  " for part in lead if part and of_house)
            style = {"finished": "bold", "waiting": "dim"}.get(event.name, "")
            say((prefix, "dim"), (event.message, style))
        sys.stdout.flush()


class EventLog:
    """Prints from a thread, so that a paused terminal, a full pipe or a full disk costs only lines.

    Leaving its `with` block waits for what is left: for `patience` seconds, or for as long as it
    takes. If lines are still `stuck` then, Python itself would hang on them at exit.
    """

    def __init__(
        self, json: bool, patience: float | None = None, *, of_house: bool = False
    ) -> None:
        self._print = partial(show_events, json=json, of_house=of_house)
        self.last: Event | None = None
        self._patience, self._dropped, self._failed = patience, 0, False
        self._waiting = Queue[Callable[[], object] | None](_MOST_WAITING)
        self._thread = Thread(target=self._print_all, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Full):
            self._waiting.put(None, timeout=self._patience)
            self._thread.join(self._patience)
        if self._failed and not self.stuck:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    @property
    def stuck(self) -> bool:
        return self._thread.is_alive()

    def put(self, printing: Callable[[], object]) -> None:
        try:
            self._waiting.put_nowait(printing)
        except Full:
            self._dropped += 1

    def _print_all(self) -> None:
        for printing in iter(self._waiting.get, None):
            try:
                printing()
                if self._dropped and self._waiting.empty():
                    dropped, self._dropped = self._dropped, 0
                    warn(f"kforge: {dropped:,} lines were dropped while the output was blocked")
                self._failed = False
            except OSError:
                self._failed = True

    def show(self, events: Iterable["Event"]) -> None:
        for event in events:
            self.last = event
            self.put(partial(self._print, [event]))

    def waiting_for(self, urls: Sequence[str]) -> "Node":
        """Connect, however long it is until one of the nodes can be used."""
        from kforge_script.chain import Node
        from kforge_script.dice.events import node_alarm

        alarm = node_alarm()

        def wait(cause: Exception) -> None:
            self.show(alarm.ring(cause))
            time.sleep(1)

        node = Node(urls, wait=wait)
        self.show(alarm.clear())
        return node
