"""`kforge dice play`, and `claim` for a game that was interrupted."""

import shlex
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from kforge_script.chain import Node
from kforge_script.cli.dice.options import Depth
from kforge_script.cli.dice.showing import show_events
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import warn
from kforge_script.cli.stopping import interrupt_on
from kforge_script.dice import Room, table
from kforge_script.dice.narration import describe_terms, duration
from kforge_script.dice.table import Event, Limits, read_offers
from kforge_script.dice.table.escalation import fee_limit
from kforge_script.dice.table.events import pause, pauses
from kforge_script.dice.table.joining import join_fee_limit
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError
from kforge_script.tx import PrivateKey, format_kas, kas

_USUAL = Limits()
_LINGER_SECONDS = 15


def play(
    room_or_lobby: File,
    /,
    *,
    node: str,
    key: File,
    depth: Depth = CONFIRMATION_DEPTH,
    yes: bool = False,
    max_stake: str | None = None,
    max_edge_bps: int = _USUAL.max_edge_bps,
    dir: Path = Path(),
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Check a room, bet on it, and verify the result.

    Args:
        room_or_lobby: A room.json or a lobby.json, as a path, its folder or a URL.
        node: Your own node. One that the house runs could lie about depth.
        key: Your key file.
        yes: Bet without being asked.
        max_stake: Refuse a higher stake, in KAS. With --yes, 100 by default.
        max_edge_bps: Refuse a higher edge, in hundredths of a percent.
        dir: The folder for the ticket and the receipt.
    """
    if room_or_lobby == "-" and not yes:
        raise InputError("standard input holds the room, so nobody can be asked; pass --yes")
    stake_limit = (_USUAL.max_stake if yes else None) if max_stake is None else kas(max_stake)
    limits = Limits(depth, stake_limit, max_edge_bps, arm_mainnet)
    interrupt_on("SIGTERM")
    offers = partial(read_offers, room_or_lobby)
    with Node(node) as chain:
        signer = PrivateKey.load(key, chain.network)
        once = cache(offers) if room_or_lobby == "-" else offers
        events = table.play(chain, once, signer, dir, limits, partial(_approve, yes=yes))
        tickets: list[str] = []
        try:
            show_events(_noting_tickets(events, tickets), json)
        except BaseException:
            if tickets:
                claiming = shlex.join([tickets[-1], "--node", node, "--key", key])
                armed = " --arm-mainnet" if arm_mainnet else ""
                warn(f"To finish: kforge dice claim {claiming} --depth {depth} --wait{armed}")
            raise


def _noting_tickets(events: Iterable[Event], tickets: list[str]) -> Iterator[Event]:
    for event in events:
        if "ticket" in event.data:
            tickets.append(event.data["ticket"])
        elif event.name in ("race-lost", "finished"):
            tickets.clear()
        yield event


def _approve(room: Room, yes: bool) -> bool:
    terms = room.terms
    warn(f"On {room.network}, against {room.house}:\n  {describe_terms(terms)}.")
    warn(
        f"  You pay the join's fee. If blocks are full, that can rise to "
        f"{format_kas(join_fee_limit(terms.payout))}, and your reveal can cost you up to "
        f"{format_kas(fee_limit(terms.payout))}.\n"
        f"  If you do not reveal, your stake comes back after {duration(terms.player_window)}.\n"
        f"  If the house does not settle, the pot is yours after {duration(terms.house_window)}."
    )
    if yes:
        return True
    print("Bet? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise InputError("nobody answered; pass --yes to bet without being asked")
    return answer.strip().lower() in ("y", "yes")


def claim(
    ticket: Path,
    /,
    *,
    node: str,
    wait: bool = False,
    key: File | None = None,
    depth: Depth = CONFIRMATION_DEPTH,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Finish a game from its ticket: send whichever timeout is due, and write the receipt.

    Args:
        ticket: The ticket that `kforge dice play` wrote.
        node: Your own node.
        wait: Stay until the game has ended.
        key: Your key file, needed only to sign a reveal that was interrupted.
    """
    with Node(node) as chain:
        signer = PrivateKey.load(key, chain.network) if key else None
        events = table.claim(
            chain,
            ticket,
            key=signer,
            depth=depth,
            wait=pause if wait else None,
            linger=pauses(_LINGER_SECONDS),
            arm_mainnet=arm_mainnet,
        )
        show_events(events, json)
