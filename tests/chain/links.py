"""A relay on loopback between a client and a node, which breaks as real links do."""

import socket
import threading
from contextlib import suppress


class Link:
    """`cut_after(data)` passes the next request that holds `data`, and hangs up on the answer."""

    def __init__(self, node):
        self._node = ("127.0.0.1", int(node.url.rsplit(":", 1)[1]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._silent, self._fatal, self._doomed = [], set(), None, set()
        self.refusing, self.cuts = False, 0
        self._stays_down = False
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def cut_after(self, data, *, for_good=False):
        self._fatal, self._stays_down = data, for_good

    def go_silent(self):
        """The open connections stay open, and carry nothing. New ones work."""
        self._silent |= set(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.refusing:
                    client.close()
                    continue
                node = socket.create_connection(self._node)
                self._sockets += [client, node]
                for ends in ((client, node, True), (node, client, False)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if source in self._doomed:
                    self.cuts, self.refusing = self.cuts + 1, self._stays_down
                    break
                if is_request and self._fatal and self._fatal in _unmasked(data):
                    self._fatal = None
                    self._doomed.add(sink)
                if source not in self._silent:
                    sink.sendall(data)
            if source not in self._silent:
                sink.shutdown(socket.SHUT_RDWR)


def _unmasked(frame):
    """The payload of a client's WebSocket frame (RFC 6455, section 5.2)."""
    start = {126: 4, 127: 10}.get(frame[1] & 0x7F, 2)
    mask = frame[start : start + 4]
    return bytes(byte ^ mask[at % 4] for at, byte in enumerate(frame[start + 4 :]))
