"""Keeping keys and seeds out of pytest's tracebacks, which print arguments and locals."""

from traceback import clear_frames
from types import TracebackType


def forget_locals(error: BaseException) -> bool:
    """Empty kforge's frames, and those that they called. Say whether there were any."""
    waiting, seen, found = [error], set(), False
    while waiting:
        error = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        waiting += [each for each in (error.__cause__, error.__context__) if each is not None]
        waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        if ours := _first_of_ours(error.__traceback__):
            clear_frames(ours)
            found = True
    return found


def _first_of_ours(traceback: TracebackType | None) -> TracebackType | None:
    while traceback:
        module = str(traceback.tb_frame.f_globals.get("__name__"))
        if module.startswith("kforge_script.") and not module.startswith("kforge_script.testing."):
            return traceback
        traceback = traceback.tb_next
    return None
