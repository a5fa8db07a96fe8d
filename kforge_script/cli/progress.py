"""A line of progress on standard error, shown only on a terminal and only once work is slow."""

import sys
import time
from typing import Self

_DELAY, _INTERVAL, _BAR_WIDTH = 0.5, 0.1, 24


class Progress:
    """Use as a context manager, call `advance` for each item, and `clear` before printing.

    With a `total`, the bar shows the items done, or else whatever `reach` was last told, such as
    the bytes read of a file.
    """

    def __init__(self, noun: str, total: int | None = None) -> None:
        self._noun, self._total = noun, total
        self._count = self._width = 0
        self._position: int | None = None
        self._due = time.monotonic() + _DELAY if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def reach(self, position: int) -> None:
        self._position = position

    def advance(self, count: int = 1) -> None:
        self._count += count
        if self._due is not None and (now := time.monotonic()) >= self._due:
            self._due = now + _INTERVAL
            self._draw(f"{self._bar()}{self._count:,} {self._noun}")

    def clear(self) -> None:
        if self._width:
            self._draw("")

    def _bar(self) -> str:
        if not self._total:
            return ""
        share = min(1, (self._count if self._position is None else self._position) / self._total)
        return f"[{'#' * int(share * _BAR_WIDTH):{_BAR_WIDTH}}] {share:4.0%}  "

    def _draw(self, text: str) -> None:
        print(f"\r{text:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(text)
