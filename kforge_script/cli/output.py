"""Printing. Text is never read as markup, and control characters never reach the terminal."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from kforge_script.spans import Span, columns, harmless, plain

if TYPE_CHECKING:
    from rich.console import Console

_captures: list[list[Sequence[Span]]] = []


@contextmanager
def captured() -> Iterator[list[Sequence[Span]]]:
    """Gather lines with their styles in place of printing them, as the playground does."""
    _captures.append([])
    try:
        yield _captures[-1]
    finally:
        _captures.pop()


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def say(*spans: Span) -> None:
    """Print one line, in colour only on a terminal that wants it."""
    if _captures:
        _captures[-1].append(spans)
        return
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        print("".join(map(plain, spans)))
        return
    from rich.text import Text

    styled = ((plain(span), "" if isinstance(span, str) else span[1]) for span in spans)
    _console().print(Text.assemble(*styled), soft_wrap=True)


def say_lines(lines: Iterable[Sequence[Span]]) -> None:
    for line in lines:
        say(*line)


def terminal_width() -> int:
    """The terminal's, or for a pipe that in COLUMNS, or else 120."""
    from shutil import get_terminal_size

    return get_terminal_size((120, 24)).columns


def table(header: Sequence[str], rows: Iterable[Sequence[Span]], align: str) -> None:
    """Print columns, each aligned by its `<` or `>` in `align`."""
    say_lines(columns([[(title, "bold") for title in header], *rows], align))


def emit(record: object) -> None:
    """Print one line of JSON."""
    print(json_line(record))


def json_line(record: object) -> str:
    return json.dumps(record, separators=(",", ":"))


def warn(text: str) -> None:
    if _captures:
        say((text, "yellow"))
    else:
        print(harmless(text), file=sys.stderr)
