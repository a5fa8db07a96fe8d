"""Rounds from a spreadsheet's CSV, and the damage that a spreadsheet does to them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from reprlib import repr as brief

from kforge_script.errors import InputError
from kforge_script.ketapola.fields import INPUTS, field_name
from kforge_script.ketapola.scheme import Round

MAX_TITLE_LINES = 100
_NUMBERS = ("nonce", "lowWeight", "highWeight", "outcomeSum")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E[-+]\d+")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[.,'\u2019\s])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)


@dataclass(frozen=True)
class Header:
    names: list[str | None]
    delimiter: str

    def record(self, cells: list[str]) -> dict[str, str]:
        if any(cell.strip() for cell in cells[len(self.names) :]):
            raise InputError(
                f"the row has {len(cells)} cells under {len(self.names)} headings; "
                f"put quotes around any cell that holds {self.delimiter!r}"
            )
        return {
            name: self._value(name, cell)
            for name, cell in zip(self.names, cells, strict=False)
            if name and (cell.strip() or name == "clientSeed")
        }

    def _value(self, name: str, cell: str) -> str:
        text = cell.strip()
        # Programs write tiny weights in full with a small e; spreadsheets round, with a capital.
        scientific = _SCIENTIFIC.fullmatch(text if name.endswith("Weight") else text.upper())
        if scientific or (name == "serverSeed" and text.isdigit() and len(text) < 64):
            raise InputError(
                f"{name} {brief(text)} is ambiguous: a spreadsheet seems to have made a number of "
                "it and may have dropped digits; import the original with that column as text"
            )
        return self._number(name, text) if name in _NUMBERS else cell

    def _number(self, name: str, text: str) -> str:
        if _THOUSANDS_OR_FRACTION.fullmatch(text):
            # Where commas part the cells, a point is a decimal point; but no nonce has a fraction.
            if self.delimiter == "," and "." in text and name != "nonce":
                return text
            whole, fraction = text[:-4], text[-3:]
            raise InputError(
                f"{name} {text!r} is ambiguous: write {whole}{fraction} or {whole}.{fraction}0"
            )
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped["mark"], "")
        return text.replace(",", ".")


def possible_damage(round_: Round) -> str | None:
    """A loss that leaves no trace in the cell, and could explain why the round fails."""
    for name, text, suspect in (
        ("clientSeed", round_.client_seed, True),
        ("serverSeed", round_.server_seed, not round_.server_seed[15:].strip("0")),
        ("nonce", str(round_.nonce), round_.nonce >= 10**15),
    ):
        if suspect and text.isdigit():
            return (
                f"{name} is all digits, which is ambiguous in a spreadsheet: "
                "leading zeros, or digits after the fifteenth, may have been lost"
            )
    return None


def read_rows(lines: Iterator[str]) -> Iterator[tuple[int, Header, list[str]]]:
    """Each row under the headings, with the number of its first line."""
    above, header = _find_header(lines)
    rows = csv.reader(lines, delimiter=header.delimiter, strict=True)
    line = above + 1
    try:
        for cells in rows:
            if any(map(str.strip, cells)) and not _repeats(header, cells):
                yield line, header, cells
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"the row at line {line} is not valid CSV: {error}") from None


def _repeats(header: Header, cells: list[str]) -> bool:
    """Whether the row is the headings again, as where two exports were joined."""
    pairs = zip(header.names, cells, strict=False)
    return len(cells) == len(header.names) and all(
        field_name(cell) == name for name, cell in pairs if name
    )


def _find_header(lines: Iterator[str]) -> tuple[int, Header]:
    fault = f"found neither JSON nor a row of headings with {', '.join(INPUTS)}"
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), 1):
        for delimiter in ",;\t|":
            labels = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
            names = [field_name(label) for label in labels]
            missing = [name for name in INPUTS if name not in names]
            if not missing:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise InputError(f"line {number} has two columns for {twice[0]}")
                return number, Header(names, delimiter)
            if len(missing) < len(INPUTS) - 1:
                fault = f"line {number} has no column for {', '.join(missing)}"
    raise InputError(fault)
