"""Letting a command that runs for long stop in good order."""

import signal


def interrupt_on(*names: str) -> None:
    """Treat these signals as Ctrl-C, and SIGINT too, which a script's background job ignores."""
    for name in ("SIGINT", *names):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
