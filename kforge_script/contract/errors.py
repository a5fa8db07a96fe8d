"""An error in a contract's source, shown with its line."""

from kforge_script.contract.model import Place
from kforge_script.errors import InputError, without_keys


def _printable(line: str) -> str:
    """One mark for each control or invisible character, so that the caret points at it."""
    return "".join(each if each.isprintable() else "\ufffd" for each in line)


class TemplateError(InputError):
    def __init__(self, place: Place, reason: str) -> None:
        column = len(without_keys(place.text[: place.column - 1]))
        start = max(0, column - 79)
        excerpt, caret = without_keys(place.text)[start : start + 160], " " * (column - start) + "^"
        lines = (f"{place}:{place.column}: {reason}", f"    {excerpt}", f"    {caret}")
        super().__init__("\n".join(map(_printable, lines)))
        self.place = place
        self.reason = reason
