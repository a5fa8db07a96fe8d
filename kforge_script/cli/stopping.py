"""Letting a command that runs for long stop in good order."""

import signal
from collections.abc import Callable


def interrupt_on(*names: str, first: Callable[[], object] | None = None) -> None:
    """Treat these signals as Ctrl-C, and SIGINT too, which a script's background job ignores.

    Given `first`, a signal calls that instead, and only Ctrl-C after it interrupts.
    """
    asked = False

    def handle(number: int, frame: object) -> None:
        nonlocal asked
        if first is None or (asked and number == signal.SIGINT):
            raise KeyboardInterrupt
        asked = True
        first()

    for name in ("SIGINT", *names):
        number = getattr(signal, name, None)
        under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
        if number and not under_nohup:
            signal.signal(number, handle)
    if hasattr(signal, "SIGTTOU"):  # which would freeze a background job for printing
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
