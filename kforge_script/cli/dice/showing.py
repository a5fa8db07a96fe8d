"""Bets and events, as text and as JSON."""

import sys
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from kforge_script.cli.log import Log
from kforge_script.cli.output import emit, say, say_lines, terminal_width
from kforge_script.dice import Bet
from kforge_script.dice.narration import describe_step
from kforge_script.spans import paragraph

if TYPE_CHECKING:
    from kforge_script.chain import Node
    from kforge_script.dice.table import Event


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


class EventLog(Log):
    def __init__(
        self, json: bool, patience: float | None = None, *, of_house: bool = False
    ) -> None:
        super().__init__(patience)
        self._print = partial(show_events, json=json, of_house=of_house)
        self.last: Event | None = None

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
