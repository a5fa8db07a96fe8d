"""Records from JSON, JSON lines or CSV. The last two are read a line at a time."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple, TextIO

from kforge_script.errors import InputError
from kforge_script.files import StrPath, encoding_of, name_of, open_bytes, parse_json
from kforge_script.ketapola.fields import pairs_of
from kforge_script.ketapola.sheet import fields_of, read_rows

MAX_LINE = 1_000_000
MAX_DOCUMENT = 64_000_000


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
        for number, labels, cells, delimiter in read_rows(lines):
            yield Row(number, partial(fields_of, labels, cells, delimiter), from_sheet=True)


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
