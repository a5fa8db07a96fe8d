"""A house's lobby, channels and health check, over HTTP and WebSocket."""

import asyncio
import json
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from kforge_script.dice.channel.keeper import Keeper
from kforge_script.dice.channel.messages import (
    CHANNEL_PATH,
    MAX_MESSAGE_SIZE,
    ChannelError,
    Message,
    read_message,
)
from kforge_script.errors import InputError, KforgeError
from kforge_script.tx import Coin, ScriptPublicKey

MAX_CONNECTIONS, MAX_FROM_ONE_ADDRESS = 2_000, 50

# A connection may send this many bets a second. Any other message, or a refused one, costs more.
RATE, _DEARER = 2_000, 40

_HTTP_SECONDS = 20
_DOWNLOAD_SECONDS = 300
_IDLE_SECONDS = 900
_FUNDING_SECONDS = 8  # A player's link gives up after ten.
_SPARE_FILES = 384
_PUBLIC = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"}

# The confirmed UTXOs of these scripts. It must not share a node's connection with the keeper.
LookUp = Callable[[list[ScriptPublicKey]], list[Coin]]


def bind(address: str) -> socket.socket:
    """Listen at HOST:PORT, and nowhere else."""
    host, _, port = address.strip().rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65_536):
        raise InputError("--listen takes HOST:PORT, such as 127.0.0.1:8080")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host.strip("[]"), int(port)), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen at {address}: {error}") from None


def _connections_allowed() -> int:
    """Settling needs files and sockets too, so clients must never get the last of them."""
    with suppress(ImportError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MAX_CONNECTIONS + _SPARE_FILES
        if 0 <= soft < wanted:
            soft = wanted if hard < 0 else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
            return max(1, soft - _SPARE_FILES)
    return MAX_CONNECTIONS


def _guarded(limit: int) -> type[H11Protocol]:
    class Guarded(H11Protocol):
        """Left alone, uvicorn keeps any number of connections that never finish a request."""

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            if len(self.connections) > limit or self._is_one_too_many():
                transport.abort()
            else:
                self.loop.call_later(_HTTP_SECONDS, self._expire)

        def _is_one_too_many(self) -> bool:
            host = self.client[0] if self.client else None
            # A reverse proxy brings everyone from loopback, and must count addresses itself.
            if host is None or ip_address(host).is_loopback:
                return False
            peers = (getattr(each, "client", None) or [None] for each in self.connections)
            return sum(peer[0] == host for peer in peers) > MAX_FROM_ONE_ADDRESS

        def _expire(self, again: bool = True) -> None:
            """A WebSocket is no longer ours, and a download gets longer."""
            if self not in self.connections:
                return
            sending = (
                self.cycle and self.cycle.response_started and not self.cycle.response_complete
            )
            if again and (sending or self.transport.get_write_buffer_size()):
                self.loop.call_later(_DOWNLOAD_SECONDS, self._expire, False)
            else:
                self.transport.abort()

    return Guarded


class _Allowance:
    """A token bucket that holds one second's worth."""

    def __init__(self) -> None:
        self.left, self._at = float(RATE), time.monotonic()

    def refill(self) -> None:
        now = time.monotonic()
        self.left, self._at = min(RATE, self.left + (now - self._at) * RATE), now


class Server:
    """Runs in a thread of its own, from `start` until `stop`."""

    def __init__(
        self,
        listener: socket.socket,
        keeper: Keeper,
        look_up: LookUp,
        lobby: Path,
        is_healthy: Callable[[], bool],
        routes: Sequence[BaseRoute] = (),
    ) -> None:
        self._keeper, self._look_up = keeper, look_up
        self._lobby, self._is_healthy = lobby, is_healthy
        self._lookups = ThreadPoolExecutor(1)
        own = [
            WebSocketRoute(CHANNEL_PATH, self._converse),
            Route("/lobby.json", self._serve_lobby),
            Route("/health", self._serve_health),
        ]
        config = uvicorn.Config(
            Starlette(routes=[*own, *routes, Route("/", self._serve_lobby)]),
            http=_guarded(_connections_allowed()),
            ws_max_size=2 * MAX_MESSAGE_SIZE,
            ws_per_message_deflate=False,
            backlog=128,
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            # A log that nobody reads would block this thread.
            log_config=None,
            log_level="critical",
            timeout_graceful_shutdown=2,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()
        self._lookups.shutdown(cancel_futures=True)

    async def _serve_lobby(self, request: Request) -> Response:
        try:
            return Response(
                self._lobby.read_bytes(), headers=_PUBLIC, media_type="application/json"
            )
        except OSError:
            return JSONResponse({"error": "there is no lobby yet"}, 503, _PUBLIC)

    async def _serve_health(self, request: Request) -> Response:
        healthy = self._is_healthy()
        report = {"healthy": healthy, "daaScore": self._keeper.house.now}
        return JSONResponse(report, 200 if healthy else 503, _PUBLIC)

    async def _converse(self, websocket: WebSocket) -> None:
        """Any page may connect: signatures carry all authority, and no cookie does."""
        await websocket.accept()
        allowance = _Allowance()
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            async with asyncio.timeout(_IDLE_SECONDS) as idle:
                while (frame := await websocket.receive())["type"] == "websocket.receive":
                    reply = await self._reply(
                        frame.get("text") or frame.get("bytes") or "", allowance
                    )
                    await websocket.send_text(json.dumps(reply, separators=(",", ":")))
                    if reply["type"] != "error":
                        idle.reschedule(asyncio.get_running_loop().time() + _IDLE_SECONDS)

    async def _reply(self, received: str | bytes, allowance: _Allowance) -> Message:
        allowance.refill()
        if allowance.left < 1:
            await asyncio.sleep(_DEARER / RATE / 2)
            return ChannelError("busy", "too many messages; slow down").to_message()
        try:
            request: dict[str, Any] = dict(read_message(received).data)
        except InputError as error:
            reply = ChannelError("malformed", str(error)).to_message()
        else:
            reply = await (self._fund if request.get("type") == "fund" else self._answer)(request)
        allowance.left -= 1 if reply["type"] == "result" else _DEARER
        return reply

    async def _answer(self, request: Message) -> Message:
        reply = self._keeper.answer(request)
        # Every request that has arrived is answered first, so that one sync serves them all.
        await asyncio.sleep(0)
        if self._keeper.commit():
            return reply
        return ChannelError("busy", "the house cannot write to its disk").to_message()

    async def _fund(self, request: Message) -> Message:
        if not (scripts := self._keeper.scripts_to_look_up(request)):
            return await self._answer(request)
        try:
            async with asyncio.timeout(_FUNDING_SECONDS):
                unspent = await asyncio.wrap_future(self._lookups.submit(self._look_up, scripts))
                return await asyncio.wrap_future(self._keeper.fund(request, unspent))
        except (KforgeError, TimeoutError):
            return ChannelError("busy", "the house cannot reach its node").to_message()
