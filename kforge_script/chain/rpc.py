"""The official SDK's RPC client, made synchronous. It reconnects when a node comes back."""

import sys
import threading
import time
from typing import Any

from kforge_script.errors import InputError, KforgeError

TIMEOUT_SECONDS = 60
_CONNECT_MILLISECONDS = 5_000


class NodeError(KforgeError):
    """The node cannot be reached, or is not fit for use."""


class RemoteError(NodeError):
    """The node answered with an error."""


def _await_sdk_threads() -> None:
    """An SDK thread that is still handing us its answer when Python exits aborts the process."""
    for _ in range(200):
        time.sleep(0.01)
        if sys._current_frames().keys() <= {thread.ident for thread in threading.enumerate()}:
            return


class Rpc:
    def __init__(self, url: str) -> None:
        # Imported here, as most commands never talk to a node.
        import asyncio

        from kaspa import RpcClient

        # Given no URL, the SDK would ask public resolvers for a stranger's node.
        if not url.strip():
            raise InputError("the node's URL is empty; it looks like ws://127.0.0.1:17210")
        self.url = url.strip() if "://" in url else f"ws://{url.strip()}"
        if not self.url.startswith(("ws://", "wss://")):
            raise InputError("a node's URL starts with ws:// or wss://, and names its Borsh port")
        try:
            self._client = RpcClient(url=self.url)
        except Exception as error:  # The SDK raises nothing more specific.
            raise InputError(f"{self.url} is not a node's URL: {error}") from None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def connected(self) -> bool:
        return self._client.is_connected

    def connect(self) -> None:
        self._run("disconnect")
        self._run("connect", strategy="fallback", timeout_duration=_CONNECT_MILLISECONDS)

    def call(self, method: str, request: dict[str, Any] | None = None) -> Any:
        return self._run(method, request)

    def close(self) -> None:
        if self._loop.is_closed():
            return
        try:
            self._run("disconnect")
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            _await_sdk_threads()
            self._loop.close()

    def _run(self, method: str, *arguments: Any, **options: Any) -> Any:
        import asyncio

        if self._loop.is_closed():
            raise NodeError(f"the connection to {self.url} has been closed")

        async def call() -> Any:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await getattr(self._client, method)(*arguments, **options)

        answer = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return answer.result()
        except KeyboardInterrupt:
            answer.cancel()
            raise
        except TimeoutError:
            raise NodeError(f"the node at {self.url} did not answer in time") from None
        except Exception as error:  # The SDK raises nothing more specific.
            if "remote error" in str(error):
                raise RemoteError(str(error)) from None
            raise NodeError(f"cannot reach the node at {self.url}: {error}") from None
