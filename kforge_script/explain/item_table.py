"""Numbering the distinct items of a trace, so that a page or a stream holds each only once."""

MAX_KEPT = 8_000_000
HEAD_SIZE = 80


class ItemTable:
    """A script can make far more bytes than it has, so past `MAX_KEPT` only heads are `kept`."""

    def __init__(self) -> None:
        self.indices: dict[bytes, int] = {}
        self.kept: list[bytes] = []
        self._room = MAX_KEPT

    def index(self, item: bytes) -> int:
        if item not in self.indices:
            self.indices[item] = len(self.kept)
            self.kept.append(item if len(item) <= self._room else item[:HEAD_SIZE])
            self._room -= len(self.kept[-1])
        return self.indices[item]
