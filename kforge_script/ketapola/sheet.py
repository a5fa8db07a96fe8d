"""Rounds from a spreadsheet's CSV. What a spreadsheet may have damaged is named, never guessed."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from kforge_script.errors import InputError, brief
from kforge_script.ketapola.fields import NUMBERS, SEEDS, field_name
from kforge_script.ketapola.scheme import HEX_64

MAX_TITLE_LINES = 100
_DELIMITERS = ",;\t|"
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E[-+]\d+")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[.,'\u2019\s])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)


def read_rows(lines: Iterator[str]) -> Iterator[tuple[int, list[str], list[str], str]]:
    """Each round's line number, the headings, its cells, and the delimiter."""
    top = list(islice(lines, MAX_TITLE_LINES + 1))
    place, labels, delimiter = _headings(top)
    # Sorting a sheet can leave rounds above the headings, so only what cannot be one is a title.
    for above, text in enumerate(top[:place]):
        if not _may_be_a_round(text, delimiter, len(labels)):
            top[above] = "\n"
    rows, line = csv.reader(chain(top, lines), delimiter=delimiter, strict=True), 1
    names = list(map(field_name, labels))
    try:
        for cells in rows:
            # The headings come again where two exports were joined.
            if any(map(str.strip, cells)) and not _repeats(names, cells):
                yield line, labels, cells, delimiter
            line = rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"the row at line {line} is not valid CSV: {error}") from None


def _may_be_a_round(line: str, delimiter: str, columns: int) -> bool:
    """One from another export may have another delimiter."""
    filled = {mark: sum(1 for cell in line.split(mark) if cell.strip()) for mark in _DELIMITERS}
    if HEX_64.search(line):
        return filled[delimiter] >= 3 or max(filled.values()) >= 4
    return filled[delimiter] >= max(5, columns - 2)


def _repeats(names: list[str | None], cells: list[str]) -> bool:
    pairs = zip(names, cells, strict=False)
    return len(cells) == len(names) and all(
        field_name(cell) == name for name, cell in pairs if name
    )


def _headings(lines: list[str]) -> tuple[int, list[str], str]:
    for place, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            labels = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
            if set(SEEDS) <= set(map(field_name, labels)):
                return place, labels, delimiter
    raise InputError(f"found neither JSON nor a row of headings with {' and '.join(SEEDS)}")


def fields_of(labels: list[str], cells: list[str], delimiter: str) -> list[tuple[str, str]]:
    if any(cell.strip() for cell in cells[len(labels) :]):
        raise InputError(
            f"the row has {len(cells)} cells under {len(labels)} headings; "
            f"put quotes around any cell that holds {delimiter!r}"
        )
    return [
        (label, _undamaged(name, cell, delimiter) if name else cell)
        for label, name, cell in zip(labels, map(field_name, labels), cells, strict=False)
        if cell.strip() or name == "clientSeed"
    ]


def _undamaged(name: str, cell: str, delimiter: str) -> str:
    text = cell.strip()
    # Programs write tiny weights in full with a small e; spreadsheets round, with a capital.
    scientific = _SCIENTIFIC.fullmatch(text if name.endswith("Weight") else text.upper())
    if scientific or (name == "serverSeed" and text.isdigit() and len(text) < 64):
        raise InputError(
            f"{name} {brief(text)} is ambiguous: a spreadsheet seems to have made a number of "
            "it and may have dropped digits; import the original with that column as text"
        )
    # Where commas part the cells, a point is a decimal point; but no nonce has a fraction.
    decimal_point = delimiter == "," and name != "nonce"
    return _plain_number(name, text, decimal_point) if name in NUMBERS else cell


def _plain_number(name: str, text: str, decimal_point: bool) -> str:
    """A number as people write it, without its grouping marks and with a decimal point."""
    if _THOUSANDS_OR_FRACTION.fullmatch(text):
        if decimal_point and "." in text:
            return text
        whole, fraction = text[:-4], text[-3:]
        choice = f"{whole}{fraction} or {whole}.{fraction}0"
        raise InputError(f"{name} {text!r} is ambiguous: write {choice}")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped["mark"], "")
    return text.replace(",", ".")
