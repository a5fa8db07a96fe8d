"""`kforge dice status` and `drain`, for a house that is running or stopped."""

import csv
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kforge_script.cli.dice.showing import show_events
from kforge_script.cli.options import Json
from kforge_script.cli.output import emit, say, table
from kforge_script.dice.channel.store import CHANNEL_COLUMNS, read_channels
from kforge_script.dice.events import timestamp
from kforge_script.dice.narration import duration
from kforge_script.dice.table import Event, Status, read_status
from kforge_script.dice.table.house.status import BET_COLUMNS, DRAIN_FILE, read_bets
from kforge_script.errors import InputError
from kforge_script.files import write_file
from kforge_script.tx import format_kas
from kforge_script.tx.parts import SCORES_PER_SECOND

_CHANNEL_FIGURES = (
    *("open", "claimed", "doubted", "lost", "locked"),
    *("ended", "forfeited", "bets", "wagered", "profit"),
)
_STATES = {
    "running": "The house is running",
    "stalled": "The house is stalled: it has lost its node or its disk, or is frozen",
    "stopped": "The house is not running",
}


def describe_risk(standing: Status, *, current: bool = False) -> str:
    """A database that no house is keeping `current` may be an old copy, and proves nothing."""
    deadline = standing.must_run_by
    if standing.unknown:
        caveat = " The chain may hold more: the house has yet to search it, or a row is damaged."
    elif current or standing.state == "running":
        caveat = ""
    else:
        caveat = " If this database is an old copy, the chain holds more: run the house to be sure."
    if deadline is None:
        return f"The database shows no rooms.{caveat}" if caveat else "Nothing is at risk."
    counts = {
        "open rooms": standing.open_rooms,
        "games": len(standing.games),
        "channels": standing.channels.open,
        "being funded": standing.count("unfunded"),
        "ended, but not yet to depth": standing.count("ended"),
    }
    parts = "; ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    return (
        f"{format_kas(standing.at_risk)} is at risk ({parts}). The house must be running by DAA "
        f"score {deadline}, about {duration(deadline - standing.daa_score)} after it last looked, "
        f"or players can take the pots.{caveat}"
    )


def status_record(standing: Status) -> dict[str, Any]:
    games = [
        {"gameId": bet.room.game_id.hex(), "phase": bet.phase, "deadline": bet.deadline}
        for bet in standing.games
    ]
    return {
        "running": standing.state == "running",
        "state": standing.state,
        "lastSeen": timestamp(standing.seen_at) if standing.seen_at else None,
        "daaScore": standing.daa_score,
        "openRooms": standing.open_rooms,
        "games": games,
        "beingFunded": standing.count("unfunded"),
        "endedNotDeep": standing.count("ended"),
        "locked": standing.locked,
        "atRisk": standing.at_risk,
        "profit": standing.profit,
        "outcomes": standing.outcomes,
        "mustRunBy": standing.must_run_by,
        "draining": standing.draining,
        "incomplete": standing.unknown,
        "channels": {name: getattr(standing.channels, name) for name in _CHANNEL_FIGURES},
    }


def status(
    folder: Path, /, *, bets: bool = False, channels: bool = False, json: Json = False
) -> int:
    """Show a house's games, locked capital and profit. Exits with 1 unless it is running.

    Args:
        folder: The house's folder.
        bets: Print a row for each room's bet instead, as CSV or with --json as JSON.
        channels: Print a row for each channel likewise. Only its player keeps each of its bets.
    """
    standing = read_status(folder)
    if bets and channels:
        raise InputError("--bets and --channels have different columns; ask for one at a time")
    if bets or channels:
        rows = read_bets(folder) if bets else read_channels(folder)
        _export(rows, BET_COLUMNS if bets else CHANNEL_COLUMNS, json)
        return 0
    if json:
        emit(status_record(standing))
    else:
        _show(standing)
    return int(standing.state != "running")


def _export(rows: Iterable[dict[str, Any]], columns: Sequence[str], json: bool) -> None:
    sheet = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    if not json:
        sheet.writeheader()
    for row in rows:
        emit(row) if json else sheet.writerow(row)


def _show(standing: Status) -> None:
    ended = ", ".join(f"{count:,} {name}" for name, count in sorted(standing.outcomes.items()))
    ago = (
        f", {duration(int(time.time() - standing.seen_at) * SCORES_PER_SECOND)} ago"
        if standing.seen_at
        else ""
    )
    say((f"{_STATES[standing.state]}.", "bold"))
    say(f"As of DAA score {standing.daa_score}{ago}{', draining' if standing.draining else ''}:")
    say(f"  Open rooms  {standing.open_rooms:,}")
    say(f"  Games       {len(standing.games):,}")
    if (channels := standing.channels).open or channels.ended:
        say(
            f"  Channels    {channels.open:,} open ({channels.claimed:,} claimed, "
            f"{channels.doubted:,} doubted), {channels.ended:,} ended, {channels.bets:,} bets"
        )
    if channels.lost:
        say(f"  Lost        {channels.lost:,} channels that the house's node cannot account for")
    say(f"  Locked      {format_kas(standing.locked)}")
    say(f"  Profit      {format_kas(standing.profit)}, after all fees")
    say(f"  Rooms ended {ended or 'none'}{' (as the player saw it)' if ended else ''}")
    if standing.games:
        rows = [(b.room.game_id.hex()[:16], b.phase, str(b.deadline)) for b in standing.games]
        table(("Game", "Phase", "Timeout at"), rows, "<<>")
    say(describe_risk(standing))


def drain(folder: Path, /, *, cancel: bool = False, json: Json = False) -> None:
    """Tell a house to withdraw its rooms, finish its games and stop, now and at every restart.

    Args:
        folder: The house's folder.
        cancel: Let it open rooms again.
    """
    standing = read_status(folder)
    if cancel:
        (folder / DRAIN_FILE).unlink(missing_ok=True)
        show_events([Event("resuming", "The house may open rooms again.")], json)
        return
    write_file(folder / DRAIN_FILE, "Remove this file to open rooms again.\n")
    lasting = [b.room.expiry for b in standing.bets if b.coin and not b.room.cancellable]
    last = max([standing.daa_score, *lasting])
    action = "Keep the house running" if standing.state == "running" else "Start the house"
    message = f"Draining. {action}: it exits once its rooms are withdrawn and its games have ended."
    if lasting:
        wait = duration(last - standing.daa_score)
        message += f" Rooms of program 1 cannot be withdrawn, and take {wait}."
    if channels := standing.channels.open:
        message += (
            f" Channels open: {channels:,}. Each closes at its player's next bet; one whose player "
            "has gone takes its grace, a day by default."
        )
    if standing.channels.doubted:
        message += " A doubted channel ends only by its player, or with --trust-channels."
    show_events([Event("draining", message, {"lastExpiry": last})], json)
