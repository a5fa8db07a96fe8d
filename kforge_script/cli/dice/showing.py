"""Bets and events, as text and as JSON."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kforge_script.cli.output import emit, say, say_lines, terminal_width
from kforge_script.dice import Bet
from kforge_script.dice.narration import describe_step
from kforge_script.spans import paragraph

if TYPE_CHECKING:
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


def show_events(events: Iterable["Event"], json: bool, *, name_games: bool = False) -> None:
    for event in events:
        if json:
            emit(event.to_dict())
        else:
            game = event.data.get("gameId", "") if name_games else ""
            style = {"finished": "bold", "waiting": "dim"}.get(event.name, "")
            say((f"{game[:8]}  " if game else "", "dim"), (event.message, style))
        sys.stdout.flush()
