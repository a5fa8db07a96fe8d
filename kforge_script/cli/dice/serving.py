"""`kforge dice house --listen`: its options, and its server."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from socket import socket
from typing import Any, NamedTuple

from cyclopts import Parameter

from kforge_script.chain import Node, spendable_coins
from kforge_script.dice.channel import Table
from kforge_script.dice.channel.keeper import ChannelPolicy
from kforge_script.dice.channel.terms import MAX_POT
from kforge_script.dice.table import Event, House
from kforge_script.errors import InputError
from kforge_script.tx import Coin, ScriptPublicKey
from kforge_script.tx.amounts import typed_kas

_USUAL = Table()


class Listener(NamedTuple):
    socket: socket
    routes: Sequence[Any]


@Parameter(name="*", group="Channels")
@dataclass(frozen=True)
class ChannelOptions:
    """What a house offers in channels.

    Args:
        listen: Serve the lobby, channels and a health check at HOST:PORT.
        web: Also serve the dice table for browsers there. Building it needs npm.
        mirror: A second database on another disk, which has each bet before its answer.
        trust_channels: Your word that no channel was played after the databases were last written.
        leverage: Back each channel with this many times its deposit, while money is plentiful.
        max_backing: The most KAS to put in one channel. By default, twice what a roll may lose.
        channel_window: How long the house has to settle a claim, in DAA score.
        channel_grace: How long a player has to answer a notice, in DAA score.
        channel_idle: Give notice after this long with no bet, in DAA score.
    """

    listen: str | None = None
    web: bool = False
    mirror: Path | None = None
    trust_channels: bool = False
    leverage: int = _USUAL.leverage
    max_backing: str | None = None
    channel_window: int = _USUAL.window
    channel_grace: int = _USUAL.grace
    channel_idle: int = _USUAL.idle

    def read(self, edge_bps: int, depth: int) -> ChannelPolicy:
        """The house's money sets the other limits, as it runs."""
        table = self.listen is not None and Table(
            edge_bps,
            leverage=self.leverage,
            max_backing=typed_kas(self.max_backing) if self.max_backing else MAX_POT // 2,
            total_backing=MAX_POT,
            most=MAX_POT,
            grace=self.channel_grace,
            window=self.channel_window,
            idle=self.channel_idle,
            depth=depth,
        )
        return ChannelPolicy(table or None, self.mirror, self.trust_channels)

    @contextmanager
    def listener(self, arm_mainnet: bool) -> Iterator[Listener | None]:
        """Taken before the house starts, so that a port in use opens no room."""
        if self.listen is None:
            if self.web:
                raise InputError("--web needs --listen HOST:PORT")
            yield None
            return
        from kforge_script.cli.web import site_for
        from kforge_script.dice.channel.server import bind
        from kforge_script.web.server import house_routes

        with bind(self.listen) as bound:
            yield Listener(bound, house_routes(site_for(arm_mainnet)) if self.web else [])


NO_CHANNELS = ChannelOptions()


@contextmanager
def serving(listener: Listener | None, house: House, nodes: list[str]) -> Iterator[list[Event]]:
    if not (listener and house.channels):
        yield []
        return
    from kforge_script.dice.channel.server import Server

    with ExitStack() as stack:

        @cache
        def own_node() -> Node:
            return stack.enter_context(Node(nodes, network))

        def look_up(scripts: list[ScriptPublicKey]) -> list[Coin]:
            return [coin for script in scripts for coin in spendable_coins(own_node(), script)]

        network, rest = house.channels.house.network, (house.lobby_path, house.is_healthy)
        server = Server(listener.socket, house.channels, look_up, *rest, listener.routes)
        server.start()
        try:
            table = "the table for browsers, " if listener.routes else ""
            message = f"Serving {table}the lobby and channels at {server.url}."
            yield [Event("listening", message, {"url": server.url})]
        finally:
            server.stop()
