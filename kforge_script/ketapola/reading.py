"""Records from JSON, JSON lines or CSV. The last two are read a line at a time.

What a spreadsheet may have damaged is named, never guessed.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TextIO

from kforge_script.errors import InputError, brief
from kforge_script.files import StrPath, encoding_of, name_of, open_bytes, parse_json
from kforge_script.ketapola.fields import NUMBERS, SEEDS, field_name, pairs_of
from kforge_script.ketapola.scheme import HEX_64

MAX_LINE = 1_000_000
MAX_DOCUMENT = 64_000_000
MAX_TITLE_LINES = 100
_DELIMITERS = ",;\t|"
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E[-+]\d+")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[.,'\u2019\s])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)


class Row(NamedTuple):
    """One round's place. Reading its fields is put off, so that a bad one does not end the file."""

    line: int | None
    read: Callable[[], Iterable[tuple[str, Any]]]
    from_sheet: bool = False


def read_records(path: StrPath) -> Iterator[Row]:
    name = name_of(path)
    with open_bytes(path) as stream:
        buffer = io.BufferedReader(stream)  # type: ignore[type-var]
        text = io.TextIOWrapper(buffer, encoding_of(buffer.peek(4)), newline="")
        try:
            records = _records(text)
            if (first := next(records, None)) is None:
                raise InputError("there are no rounds to verify")
            yield first
            yield from records
        except UnicodeError:
            raise InputError(
                f"{name} is not text in UTF-8 or UTF-16; save a spreadsheet as CSV UTF-8"
            ) from None
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        finally:
            # Or the wrappers would close standard input along with themselves.
            text.detach()
            buffer.detach()


def _records(text: TextIO) -> Iterator[Row]:
    pieces = iter(partial(text.readline, MAX_LINE + 1), "")
    blanks, first = next(((n, line) for n, line in enumerate(pieces) if line.strip()), (0, ""))
    lines = _within_limit(chain(repeat("\n", blanks), [first], pieces))
    opening = first.lstrip()[:1]
    if opening == "{" and first.rstrip().endswith("}"):
        for number, line in enumerate(lines, 1):
            if not line.isspace():
                yield Row(number, partial(_json_line, line))
    elif opening in ("[", "{"):
        for record in _document("\n" * blanks + first + text.read(MAX_DOCUMENT)):
            yield Row(None, partial(pairs_of, record))
    elif opening:
        yield from _sheet(lines)


def _json_line(line: str) -> Iterable[tuple[str, Any]]:
    return pairs_of(parse_json(line, "the line"))


def _within_limit(lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise InputError(f"line {number} is longer than the limit of {MAX_LINE:,} characters")
        yield line


def _document(text: str) -> list[object]:
    if len(text) > MAX_DOCUMENT:
        raise InputError(
            f"one JSON document may have {MAX_DOCUMENT:,} characters; "
            "write a round to a line, which has no limit: jq -c '.[]'"
        )
    parsed = parse_json(text, "the text")
    return parsed if isinstance(parsed, list) else [parsed]


def _sheet(lines: Iterator[str]) -> Iterator[Row]:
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
                yield Row(line, partial(_fields, labels, cells, delimiter), from_sheet=True)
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


def _fields(labels: list[str], cells: list[str], delimiter: str) -> list[tuple[str, str]]:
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
