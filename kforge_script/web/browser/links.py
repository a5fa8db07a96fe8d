"""WebSockets that block, as the rest of kforge expects. The worker's stack waits meanwhile."""

import json
import re
from collections.abc import Iterable
from typing import Any

import services
from pyodide.ffi import JsException, run_sync

from kforge_script.chain.rpc import USUAL_PATIENCE, NodeAwayError, RemoteError, Request
from kforge_script.errors import KforgeError


class LinkError(KforgeError):
    pass


class Socket:
    """It connects when first used, and again after any failure."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._socket: Any = None

    def exchange(self, texts: list[str], seconds: float) -> list[str]:
        """Send every text, and wait for as many answers."""
        if not (self._socket and self._socket.isOpen()):
            try:
                self._socket = services.openSocket(self.url)
            except JsException as error:
                raise LinkError(f"the browser will not open {self.url}: {error}") from None
            if not run_sync(self._socket.opened(seconds)):
                raise LinkError(f"{self.url} cannot be reached")
        for text in texts:
            self._socket.send(text)
        answers = [run_sync(self._socket.receive(seconds)) for _ in texts]
        if None in answers:
            raise LinkError(f"{self.url} did not answer")
        return answers

    def close(self) -> None:
        if self._socket:
            self._socket.close()


class JsonRpc:
    """A `Transport` to a node's JSON wRPC port. Its 64-bit numbers are only ever read by Python."""

    wrong_port = "A browser needs the node's JSON port (--rpclisten-json)"

    def __init__(self) -> None:
        self._socket = Socket("")

    def connect(self, url: str) -> None:
        self.close()
        self._socket = Socket(url)

    def call_each(self, method: str, requests: Iterable[Request | None]) -> list[Any]:
        name = re.sub("_(.)", lambda found: found[1].upper(), method)
        calls = [{"id": n, "method": name, "params": each or {}} for n, each in enumerate(requests)]
        try:
            texts = self._socket.exchange(list(map(json.dumps, calls)), USUAL_PATIENCE)
        except LinkError as error:
            raise NodeAwayError(f"the node at {error}") from None
        try:
            replies = sorted((json.loads(text) for text in texts), key=lambda reply: reply["id"])
            if refusal := next((each["error"] for each in replies if "error" in each), None):
                raise RemoteError(refusal["message"])
            return [each["params"] for each in replies]
        except (ValueError, KeyError, TypeError):
            self.close()
            raise NodeAwayError(f"the server at {self._socket.url} is no node") from None

    def transaction(self, record: Request) -> Request:
        return record

    def close(self) -> None:
        self._socket.close()
