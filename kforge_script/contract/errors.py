"""An error in a contract's source, shown with its line."""

import re

from kforge_script.contract.model import Place
from kforge_script.errors import InputError


def _printable(line: str) -> str:
    """One mark for each control or invisible character, so that the caret points at it."""
    return "".join(each if each.isprintable() else "\ufffd" for each in line)


def _without_secrets(line: str) -> str:
    """The file may be a key or a seed, given by mistake."""
    return re.sub(r"[0-9a-fA-F]{32,}", lambda run: run[0][:4].ljust(len(run[0]), "."), line)


class TemplateError(InputError):
    def __init__(self, place: Place, reason: str) -> None:
        start = max(0, place.column - 80)
        excerpt, caret = (
            _without_secrets(place.text)[start : start + 160],
            " " * (place.column - 1 - start) + "^",
        )
        lines = (f"{place}:{place.column}: {reason}", f"    {excerpt}", f"    {caret}")
        super().__init__("\n".join(map(_printable, lines)))
        self.place = place
        self.reason = reason
