"""Output that cannot hold up a program which has deadlines to meet."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Full, Queue
from threading import Thread
from typing import Self

from kforge_script.cli.output import warn

_MOST_WAITING = 10_000


class Log:
    """Prints from a thread, so that a paused terminal, a full pipe or a full disk costs only lines.

    Leaving its `with` block waits for what is left: for `patience` seconds, or for as long as it
    takes. If lines are still `stuck` then, Python itself would hang on them at exit.
    """

    def __init__(self, patience: float | None = None) -> None:
        self._patience, self._dropped, self._failed = patience, 0, False
        self._waiting = Queue[Callable[[], object] | None](_MOST_WAITING)
        self._thread = Thread(target=self._print_all, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(Full):
            self._waiting.put(None, timeout=self._patience)
            self._thread.join(self._patience)
        if self._failed and not self.stuck:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    @property
    def stuck(self) -> bool:
        return self._thread.is_alive()

    def put(self, printing: Callable[[], object]) -> None:
        try:
            self._waiting.put_nowait(printing)
        except Full:
            self._dropped += 1

    def _print_all(self) -> None:
        for printing in iter(self._waiting.get, None):
            try:
                printing()
                if self._dropped and self._waiting.empty():
                    dropped, self._dropped = self._dropped, 0
                    warn(f"kforge: {dropped:,} lines were dropped while the output was blocked")
                self._failed = False
            except OSError:
                self._failed = True
