"""A player's WebSocket to a house."""

import json
from contextlib import ExitStack

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from kforge_script.dice.channel.client import SilenceError
from kforge_script.dice.channel.messages import MAX_MESSAGE_SIZE, Message, socket_url


class Link:
    """Connects when it must. Any failure drops the connection, so no reply is ever a late one."""

    def __init__(self, url: str, seconds: float = 10) -> None:
        self.url, self._seconds = socket_url(url), seconds
        self._socket: ClientConnection | None = None
        self._held = ExitStack()

    def ask(self, request: Message) -> str | bytes:
        try:
            if self._socket is None:
                self._socket = self._held.enter_context(
                    connect(
                        self.url,
                        compression=None,
                        open_timeout=self._seconds,
                        close_timeout=1,
                        max_size=MAX_MESSAGE_SIZE,
                    )
                )
            self._socket.send(json.dumps(request))
            return self._socket.recv(self._seconds)
        except (OSError, WebSocketException) as error:
            self.close()
            raise SilenceError(f"no answer from {self.url} ({error})") from None

    def close(self) -> None:
        self._socket = None
        self._held.close()
