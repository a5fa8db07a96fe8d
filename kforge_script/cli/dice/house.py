"""`kforge dice house`, with `status` and `drain` for a house that is running or stopped."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kforge_script.chain import Node
from kforge_script.cli.dice.options import USUAL_TERMS, Depth, TermOptions
from kforge_script.cli.dice.showing import show_events
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import emit, say, table, warn
from kforge_script.cli.stopping import interrupt_on
from kforge_script.dice import Bet
from kforge_script.dice.by_hand import SECRET_FILE
from kforge_script.dice.narration import describe_terms, duration
from kforge_script.dice.table import Event, House, Policy, Status, read_status
from kforge_script.dice.table.status import DRAIN_FILE
from kforge_script.dice.terms import CONFIRMATION_DEPTH, ROOM_LIFE
from kforge_script.errors import KforgeError
from kforge_script.files import write_file
from kforge_script.tx import PrivateKey, format_kas, kas


def house(
    *,
    node: str,
    key: File,
    dir: Path,
    terms: TermOptions = USUAL_TERMS,
    rooms: int = 5,
    depth: Depth = CONFIRMATION_DEPTH,
    life: int = ROOM_LIFE,
    bankroll: str | None = None,
    adopt: list[Path] | None = None,
    lobby: Path | None = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> int:
    """Run a table: keep rooms open, and settle every game.

    Args:
        node: Your node, such as ws://127.0.0.1:17210.
        key: The house's key file. Keep it outside any folder that you serve.
        dir: The folder for the database and lobby.json.
        rooms: How many rooms to keep open.
        life: How long a room stays open, in DAA score (ten a second).
        bankroll: The most KAS to have in rooms and games at once. By default, ten times the rooms.
        adopt: The folder of a room compiled by hand, to take over. May be repeated.
        lobby: Where to write the lobby, if not in the folder.
    """
    with _stating_the_risk(dir):
        limit = None if bankroll is None else kas(bankroll)
        policy = Policy(terms.read(), rooms, depth, life, limit, arm_mainnet)
        adopted = [*(adopt or ()), *([dir] if (dir / SECRET_FILE).exists() else ())]
        _warn_of_secrets(dir, lobby, Path(key), adopted)
        interrupt_on("SIGTERM")
        with Node(node) as chain:
            signer = PrivateKey.load(key, chain.network)
            with House(chain, signer, dir, policy, lobby) as table_:
                for folder in adopted:
                    table_.adopt(folder)
                with suppress(KeyboardInterrupt):
                    _log([_started(policy, table_.bets, signer, chain.network)], json)
                    _log(table_.run(), json)
                    return 0
    standing = read_status(dir)
    _log([Event("stopped", f"Stopped. {_risk(standing)}", _record(standing))], json)
    return 130 if standing.bets else 0


@contextmanager
def _stating_the_risk(folder: Path) -> Iterator[None]:
    """The rooms of an earlier run can be joined whether or not this one starts."""
    try:
        yield
    except BaseException:
        with suppress(KforgeError, OSError):
            if (standing := read_status(folder)).bets:
                warn(f"kforge: in {folder}, {_risk(standing)}")
        raise


def _log(events: Iterable[Event], json: bool) -> None:
    """A log on a full disk, or a closed pipe, is no reason to forfeit the games."""
    for event in events:
        with suppress(OSError):
            show_events([event], json, name_games=True)


def _warn_of_secrets(folder: Path, lobby: Path | None, key: Path, rooms: Iterable[Path]) -> None:
    served = lobby.parent if lobby else folder
    remedy = "give it a folder of its own" if lobby else "write it elsewhere with --lobby"
    for secret in (key, *(room / SECRET_FILE for room in rooms)):
        if secret.is_file() and secret.resolve().is_relative_to(served.resolve()):
            warn(
                f"kforge: warning: the lobby's folder also holds {secret}, which is secret. The "
                f"house can run like this, but before you serve the lobby, {remedy}."
            )


def _started(policy: Policy, held: list[Bet], key: PrivateKey, network: str) -> Event:
    opens = [policy.terms] if policy.rooms or not held else []
    window = min(terms.house_window for terms in opens + [bet.room.terms for bet in held])
    offer = f": {describe_terms(policy.terms)}" if policy.rooms else ", with no rooms of its own"
    message = (
        f"The house {key.address} is open on {network}{offer}. Keep it running: away for over "
        f"{duration(window)}, it can forfeit its rooms."
    )
    return Event("started", message, {"address": str(key.address), "network": network})


def _risk(standing: Status) -> str:
    deadline = standing.must_run_by
    if deadline is None:
        return "Nothing is at risk."
    counts = {
        "open rooms": standing.open_rooms,
        "games": len(standing.games),
        "being funded": standing.count("unfunded"),
        "ended, but not yet to depth": standing.count("ended"),
    }
    parts = "; ".join(f"{name}: {count:,}" for name, count in counts.items() if count)
    return (
        f"{format_kas(standing.at_risk)} is at risk ({parts}). The house must be running by DAA "
        f"score {deadline}, about "
        f"{duration(deadline - standing.daa_score)} after it last looked, or players can take the "
        "pots."
    )


def _record(standing: Status) -> dict[str, Any]:
    games = [
        {"gameId": bet.room.game_id.hex(), "phase": bet.phase, "deadline": bet.deadline}
        for bet in standing.games
    ]
    return {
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
    }


def status(folder: Path, /, *, json: Json = False) -> None:
    """Show a house's open games, locked capital and profit.

    Args:
        folder: The house's folder.
    """
    standing = read_status(folder)
    if json:
        emit(_record(standing))
        return
    ended = ", ".join(f"{count:,} {name}" for name, count in sorted(standing.outcomes.items()))
    say(f"As of DAA score {standing.daa_score}{', draining' if standing.draining else ''}:")
    say(f"  Open rooms  {standing.open_rooms:,}")
    say(f"  Games       {len(standing.games):,}")
    say(f"  Locked      {format_kas(standing.locked)}")
    say(f"  Profit      {format_kas(standing.profit)}, after all fees")
    say(f"  Ended       {ended or 'none'}{' (as the player saw it)' if ended else ''}")
    if standing.games:
        rows = [(b.room.game_id.hex()[:16], b.phase, str(b.deadline)) for b in standing.games]
        table(("Game", "Phase", "Timeout at"), rows, "<<>")
    say(_risk(standing))


def drain(folder: Path, /, *, json: Json = False) -> None:
    """Tell a house to open no more rooms, and to stop once the last has ended.

    Args:
        folder: The house's folder.
    """
    standing = read_status(folder)
    write_file(folder / DRAIN_FILE, "Remove this file to open rooms again.\n")
    last = max((bet.room.expiry for bet in standing.bets), default=standing.daa_score)
    wait = duration(last - standing.daa_score)
    message = f"Draining. Keep the house running: its last room expires in about {wait}."
    show_events([Event("draining", message, {"lastExpiry": last})], json)
