"""Printing. Text is never read as markup, and control characters never reach the terminal."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# Plain text, or text with a Rich style such as "bold red".
Span = str | tuple[str, str]


def harmless(text: str) -> str:
    """The text with every unprintable character but the line break written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _plain(span: Span) -> str:
    return harmless(span if isinstance(span, str) else span[0])


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(*spans: Span) -> None:
    """Print one line, in colour only on a terminal that wants it."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        print("".join(map(_plain, spans)))
        return
    from rich.text import Text

    styled = ((_plain(span), "" if isinstance(span, str) else span[1]) for span in spans)
    console().print(Text.assemble(*styled), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Span]], align: str) -> None:
    """Print columns, each aligned by its `<` or `>` in `align`."""
    lines: list[Sequence[Span]] = [[(title, "bold") for title in header], *rows]
    widths = [max(len(_plain(cell)) for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        spans: list[Span] = []
        for cell, width, side in zip(line, widths, align, strict=True):
            gap = " " * (width - len(_plain(cell)))
            spans += (gap, cell, "  ") if side == ">" else (cell, gap + "  ")
        say(*spans[:-1])


def emit(record: object) -> None:
    """Print one line of JSON."""
    print(json.dumps(record, separators=(",", ":")))


def warn(text: str) -> None:
    print(harmless(text), file=sys.stderr)
