"""`kforge dice house`, and `recover`, which rebuilds one."""

import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path

from kforge_script.chain import Node
from kforge_script.cli.dice.options import USUAL_OFFERS, Depth, Nodes, OfferOptions
from kforge_script.cli.dice.serving import NO_CHANNELS, ChannelOptions, serving
from kforge_script.cli.dice.showing import EventLog, show_events
from kforge_script.cli.dice.status import describe_risk, status_record
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import warn
from kforge_script.cli.stopping import interrupt_on
from kforge_script.dice import table
from kforge_script.dice.by_hand import SECRET_FILE
from kforge_script.dice.channel.keeper import ChannelPolicy
from kforge_script.dice.table import Event, House, Policy, read_status
from kforge_script.dice.table.house.policy import USUAL_LIFE
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import KforgeError
from kforge_script.spans import count
from kforge_script.tx import PrivateKey
from kforge_script.tx.amounts import typed_kas

_SIGNALS = ("SIGTERM", "SIGHUP")
_LOG_PATIENCE_SECONDS = 2


def house(
    *,
    node: Nodes,
    key: File,
    dir: Path,
    terms: OfferOptions = USUAL_OFFERS,
    rooms: int = 5,
    depth: Depth = CONFIRMATION_DEPTH,
    life: int = USUAL_LIFE,
    bankroll: str | None = None,
    max_risk: Decimal = Decimal(Policy.max_risk),
    adopt: list[Path] | None = None,
    lobby: Path | None = None,
    channels: ChannelOptions = NO_CHANNELS,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> int:
    """Run a table: keep rooms open, serve channels, and settle every game.

    Args:
        key: The house's key file. Keep it outside any folder that you serve.
        dir: The folder for the database and lobby.json.
        rooms: How many rooms to keep open, for each stake and multiplier.
        life: How long a room stays open, in DAA score (ten a second).
        bankroll: The most KAS to have in rooms and games at once. By default, ten times the rooms.
        max_risk: The most that one roll may lose, in percent of the house's money, such as 5.
        adopt: A room's folder, or a lobby or ticket of this house, to take over. May be repeated.
        lobby: Where to write the lobby, if not in the folder.
    """
    with _stating_the_risk(dir), EventLog(json, _LOG_PATIENCE_SECONDS, of_house=True) as log:
        limit = None if bankroll is None else typed_kas(bankroll)
        policy = Policy(terms.read(), rooms, depth, life, limit, arm_mainnet, max_risk)
        offer = channels.read(terms.edge_bps, depth)
        adopted = [*(adopt or ()), *([dir] if (dir / SECRET_FILE).exists() else ())]
        signer = PrivateKey.load(key)
        for warning in _exposed_secrets(dir, lobby, Path(key), adopted):
            log.put(partial(warn, warning))
        interrupt_on(*_SIGNALS)
        with (
            suppress(KeyboardInterrupt),
            channels.listener(arm_mainnet) as listener,
            log.waiting_for(node) as chain,
            House(chain, signer.on(chain.network), dir, policy, lobby, offer) as running,
        ):
            interrupt_on(*_SIGNALS, first=running.stop)
            for folder in adopted:
                running.adopt(folder)
            log.show([running.banner()])
            with serving(listener, running, node) as news:
                log.show(news)
                log.show(running.run())
        status = 0 if log.last and log.last.name == "drained" else _report_stop(dir, log)
    if log.stuck:
        os._exit(status)
    return status


def _report_stop(folder: Path, log: EventLog) -> int:
    if not folder.is_dir():
        return 130
    standing = read_status(folder)
    message = f"Stopped. {describe_risk(standing, current=True)}"
    log.show([Event("stopped", message, status_record(standing))])
    return 130 if standing.must_run_by or standing.unknown else 0


@contextmanager
def _stating_the_risk(folder: Path) -> Iterator[None]:
    """The rooms of an earlier run can be joined whether or not this one starts."""
    try:
        yield
    except BaseException:
        with suppress(KforgeError, OSError):
            if (standing := read_status(folder)).must_run_by:
                warn(f"kforge: in {folder}, {describe_risk(standing)}")
        raise


def _exposed_secrets(
    folder: Path, lobby: Path | None, key: Path, rooms: Iterable[Path]
) -> Iterator[str]:
    served = lobby.parent if lobby else folder
    remedy = "give it a folder of its own" if lobby else "write it elsewhere with --lobby"
    for secret in (key, *(room / SECRET_FILE for room in rooms)):
        if secret.is_file() and secret.resolve().is_relative_to(served.resolve()):
            yield (
                f"kforge: warning: the lobby's folder also holds {secret}, which is secret. The "
                f"house can run like this, but before you serve the lobby, {remedy}."
            )


def recover(
    *, key: File, node: Nodes, dir: Path, mirror: Path | None = None, json: Json = False
) -> None:
    """Rebuild a house's database from its key and a node. Nothing is sent.

    Args:
        key: The house's key file.
        dir: The house's folder: a new one, or one whose database is old or damaged.
        mirror: The channels' mirror, if the house was given one.
    """
    signer = PrivateKey.load(key)
    with Node(node) as chain:
        events = table.recover(chain, signer.on(chain.network), dir, ChannelPolicy(None, mirror))
        show_events((event for event in events if event.name != "recovered"), json, of_house=True)
    standing = read_status(dir)
    options = [*(part for url in node for part in ("--node", url)), "--key", key, "--dir", str(dir)]
    if mirror:  # A house that starts without its mirror doubts the channels just restored.
        options += ["--mirror", str(mirror)]
    found = f"{count(len(standing.bets), 'room')} and {count(standing.channels.open, 'channel')}"
    message = (
        f"Found {found} to look after. The chain cannot give back channels, rooms made by hand or "
        "with program 1, or rooms older than the node's history, so keep any old folder or mirror. "
        f"Next, adding its terms and any --listen: kforge dice house {shlex.join(options)}"
    )
    show_events([Event("rebuilt", message, status_record(standing))], json, of_house=True)
