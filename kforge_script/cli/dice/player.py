"""`kforge dice play`, and `claim` for a game that was interrupted."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from kforge_script.chain import Node
from kforge_script.cli.dice.options import Depth, MaxFee, Nodes
from kforge_script.cli.dice.showing import EventLog
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import warn
from kforge_script.cli.stopping import interrupt_on
from kforge_script.dice import Room, table
from kforge_script.dice.channel.journal import is_journal
from kforge_script.dice.events import pause, pauses
from kforge_script.dice.narration import describe_terms, duration
from kforge_script.dice.records import is_of_a_channel
from kforge_script.dice.table import Event, Limits, read_offers
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Address, PrivateKey, format_kas
from kforge_script.tx.amounts import typed_kas

_USUAL = Limits()
_LINGER_SECONDS = 15


def _sompi(typed: str | None) -> int | None:
    return None if typed is None else typed_kas(typed)


def play(
    room_or_lobby: File,
    /,
    *,
    node: Nodes,
    key: File,
    depth: Depth = CONFIRMATION_DEPTH,
    yes: bool = False,
    stake: str | None = None,
    multiplier: str | None = None,
    house: str | None = None,
    max_stake: str | None = None,
    max_edge_bps: int = _USUAL.max_edge_bps,
    max_fee: MaxFee = None,
    dir: Path = Path(),
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Check a room, bet on it, and verify the result. A node that the house runs could cheat you.

    Args:
        room_or_lobby: A room.json or a lobby.json, as a path, its folder or a URL.
        key: Your key file.
        yes: Bet without being asked, on the lowest stake and multiplier within your limits.
        stake: Bet just this many KAS.
        multiplier: Bet at just this multiplier.
        house: Bet only against the house with this address.
        max_stake: Refuse a higher stake, in KAS. With --yes and no --stake, 1 by default.
        max_edge_bps: Refuse a higher edge, in hundredths of a percent.
        dir: The folder for the ticket and the receipt.
    """
    if room_or_lobby == "-" and not yes:
        raise InputError("standard input holds the room, so nobody can be asked; pass --yes")
    pinned, most = _sompi(stake), _sompi(max_stake)
    if pinned is not None and most is not None and pinned > most:
        raise InputError("--stake is over --max-stake")
    limits = Limits(
        depth,
        _USUAL.max_stake if yes and most is None else most,
        max_edge_bps,
        arm_mainnet,
        stake=pinned,
        multiplier=multiplier,
        house=Address.parse(house) if house else None,
        max_fee=_sompi(max_fee),
    )
    interrupt_on("SIGTERM", "SIGHUP")
    offers, tickets = partial(read_offers, room_or_lobby), list[str]()
    once = cache(offers) if room_or_lobby == "-" else offers
    approve, choose = partial(_approve, limits, yes), partial(_choose, yes)
    try:
        with EventLog(json) as log, Node(node) as chain:
            signer = PrivateKey.load(key, chain.network)
            events = table.play(chain, once, signer, dir, limits, approve, choose=choose)
            log.show(_noting_tickets(events, tickets))
    except BaseException:
        if tickets:
            nodes = (part for url in node for part in ("--node", url))
            claiming = shlex.join([tickets[-1], *nodes, "--key", key])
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


def _ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise InputError("nobody answered; pass --yes to bet without being asked")
    return answer.strip().lower()


def _choose(yes: bool, rooms: Sequence[Room]) -> Room:
    if yes or len(rooms) == 1:
        return rooms[0]
    numbered = {str(number): room for number, room in enumerate(rooms, 1)}
    for number, room in numbered.items():
        warn(f"{number:>3}. {describe_terms(room.terms)}")
    while (answer := _ask(f"Which? [1-{len(rooms)}, or Enter for none]")) not in numbered:
        if not answer:
            raise RefusedError("no bet was made")
    return numbered[answer]


def _approve(limits: Limits, yes: bool, room: Room) -> bool:
    terms = room.terms
    warn(f"On {room.network}, against {room.house}:\n  {describe_terms(terms)}.")
    warn(
        "  You pay the join's fee. If blocks are full, your fees can rise to "
        f"{format_kas(limits.fee_limit(terms))} in all.\n"
        f"  If you do not reveal, your stake comes back after {duration(terms.player_window)}.\n"
        f"  If the house does not settle, the pot is yours after {duration(terms.house_window)}."
    )
    return yes or _ask("Bet? [y/N]") in ("y", "yes")


def claim(
    ticket_or_channel: Path,
    /,
    *,
    node: Nodes,
    wait: bool = False,
    key: File | None = None,
    depth: Depth = CONFIRMATION_DEPTH,
    max_fee: str | None = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> int | None:
    """Finish a game from its ticket, or a channel from its file, and write the receipt.

    Args:
        ticket_or_channel: The ticket of `kforge dice play`, or the channel-ID.jsonl of
            `kforge dice channel`, with its channel-ID.key beside it.
        wait: Wait for the node, and stay until the game or the channel has ended.
        key: Your key file, needed only to sign a room's reveal or to call off a channel's funding.
        max_fee: In a room, the most KAS to pay in fees: by default a tenth of the stake, or 0.05
            if more. A channel pays from its reserve.
    """
    path = ticket_or_channel
    if is_journal(path):
        from kforge_script.cli.dice.channel import claim_channel

        return claim_channel(path, node, key, depth, wait, arm_mainnet, json)
    if path.match("channel-*.key") or is_of_a_channel(path):
        file = path.with_name(path.name.partition(".")[0] + ".jsonl")
        raise InputError(f"a channel is claimed from its file, such as {file}, not from {path}")
    with EventLog(json) as log, log.waiting_for(node) if wait else Node(node) as chain:
        signer = PrivateKey.load(key, chain.network) if key else None
        events = table.claim(
            chain,
            path,
            key=signer,
            depth=depth,
            wait=pause if wait else None,
            linger=pauses(_LINGER_SECONDS),
            arm_mainnet=arm_mainnet,
            max_fee=_sompi(max_fee),
        )
        log.show(events)
    return None
