"""The official SDK's RPC client, made synchronous, with a limit on every wait."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Protocol

from kforge_script.errors import InputError, KforgeError, without_keys

# The SDK sends no keepalive, so a late answer is the only sign that a link has gone silent.
USUAL_PATIENCE, LONGEST_PATIENCE = 10, 60
_CONNECT_MILLISECONDS = 5_000

# The SDK calls a broken link a "remote error" too, but then goes on in words of its own.
_NODE_ANSWERED = re.compile(r"\(remote error\) -> (?!WebSocket|RPC)")

Request = dict[str, Any]


class NodeError(KforgeError):
    """The node cannot be reached, or is not fit for use."""


class NodeAwayError(NodeError):
    """The node cannot be used just now, and may be later."""


class RemoteError(NodeError):
    """The node answered with an error."""


def node_url(text: str) -> str:
    # Given no URL, the SDK would ask public resolvers for a stranger's node.
    if not text.strip():
        raise InputError("the node's URL is empty; it looks like ws://127.0.0.1:17210")
    if "://" not in text and without_keys(text) != text:
        raise InputError(f"{text} is no node's URL; it looks like ws://127.0.0.1:17210")
    url = text.strip() if "://" in text else f"ws://{text.strip()}"
    if not url.startswith(("ws://", "wss://")):
        raise InputError("a node's URL starts with ws:// or wss://, and names its wRPC port")
    return url


def _await_sdk_threads() -> None:
    """An SDK thread that is still handing us its answer when Python exits aborts the process."""
    for _ in range(200):
        time.sleep(0.01)
        if sys._current_frames().keys() <= {thread.ident for thread in threading.enumerate()}:
            return


class Transport(Protocol):
    """A link to a node. Methods are named, and requests and replies shaped, as in the SDK."""

    wrong_port: str

    def connect(self, url: str) -> None: ...

    def call_each(self, method: str, requests: Iterable[Request | None]) -> list[Any]: ...

    def transaction(self, record: Request) -> Any: ...

    def close(self) -> None: ...


class Rpc:
    wrong_port = "If that is a node's JSON port, give its Borsh port (--rpclisten-borsh)"

    def __init__(self) -> None:
        # Imported here, as most commands never talk to a node.
        import asyncio

        self.url, self._patience = "", USUAL_PATIENCE
        self._client: Any = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def connect(self, url: str) -> None:
        from kaspa import RpcClient

        self._hang_up()
        try:
            self.url, self._client = url, RpcClient(url=url)
        except Exception as error:  # The SDK raises nothing more specific.
            raise InputError(f"{url} is not a node's URL: {error}") from None
        options = {"strategy": "fallback", "timeout_duration": _CONNECT_MILLISECONDS}
        self._run(lambda: self._client.connect(**options), USUAL_PATIENCE)

    def call_each(self, method: str, requests: Iterable[Request | None]) -> list[Any]:
        """All the requests go out together, so that they cost one round trip."""
        import asyncio

        def asking() -> Any:
            return asyncio.gather(*map(getattr(self._client, method), requests))

        answers: list[Any] = self._run(asking, self._patience)
        if method != "get_server_info":  # which is quick even on a link too slow for the rest
            self._patience = USUAL_PATIENCE
        return answers

    def transaction(self, record: Request) -> Any:
        """A transaction in the form that a request takes."""
        from kaspa import Transaction

        return Transaction.from_dict(record)

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self._hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        _await_sdk_threads()
        self._loop.close()

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(NodeError):  # A silent link never says goodbye.
                self._run(client.disconnect, 1)

    def _run(self, start: Callable[[], Any], seconds: int) -> Any:
        import asyncio

        if self._loop.is_closed():
            raise NodeError(f"the connection to {self.url} has been closed")

        async def bounded() -> Any:
            async with asyncio.timeout(seconds):
                return await start()

        answer = asyncio.run_coroutine_threadsafe(bounded(), self._loop)
        try:
            return answer.result()
        except KeyboardInterrupt:
            answer.cancel()
            raise
        except TimeoutError:
            self._patience = min(LONGEST_PATIENCE, self._patience + seconds)
            raise NodeAwayError(f"the node at {self.url} did not answer in time") from None
        except Exception as error:  # The SDK raises nothing more specific.
            if _NODE_ANSWERED.search(str(error)):
                raise RemoteError(str(error)) from None
            raise NodeAwayError(f"cannot reach the node at {self.url}: {error}") from None
