"""Lines of styled text, fitted to a width. Control characters in them never reach a reader."""

from collections.abc import Iterable, Iterator, Sequence

# Plain text, or text with a Rich style such as "bold red".
Span = str | tuple[str, str]
Line = Sequence[Span]

MIN_WIDTH = 60
DIM, NAME, HEADING, BAD, DOUBT = "dim", "cyan", "bold", "red", "yellow"


def harmless(text: str) -> str:
    """The text with every unprintable character but the line break written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    return harmless(text).replace("\n", "\\n")


def plain(span: Span) -> str:
    return harmless(span if isinstance(span, str) else span[0])


def columns(rows: Iterable[Line], align: str, gap: str = "  ") -> Iterator[list[Span]]:
    """Pad cells into columns, each aligned by its `<` or `>` in `align`."""
    lines = list(rows)
    widths = [max(len(plain(cell)) for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        spans: list[Span] = []
        for cell, width, side in zip(line, widths, align, strict=True):
            padding = " " * (width - len(plain(cell)))
            spans += (padding, cell, gap) if side == ">" else (cell, padding + gap)
        yield spans[:-1]


def fit(text: str, room: int) -> str:
    """The text on one line, without its middle if it is too long."""
    if len(text) > 2 * room:
        text = text[:room] + text[-room:]
    text = one_line(text)
    if len(text) <= room:
        return text
    tail = max(1, room // 4)
    return f"{text[: max(1, room - tail - 1)]}…{text[-tail:]}"


def cut(text: str, room: int) -> str:
    """The text on one line, without its end if it is too long."""
    text = one_line(text[: room + 1])
    return text if len(text) <= room else text[: room - 1] + "…"


def paragraph(text: str, width: int, style: str = "", indent: str = "  ") -> Iterator[Line]:
    """A word is broken only if it is longer than an address, which must stay fit to copy."""
    from textwrap import wrap

    text = cut(text, 2_000)
    breaks = max(map(len, text.split()), default=0) > 80
    for line in wrap(text, width - len(indent), break_on_hyphens=False, break_long_words=breaks):
        yield [indent, (line, style)]


def grid(rows: Iterable[Line], align: str, width: int, gap: str = "  ") -> Iterator[Line]:
    """Indented columns, of which the last takes the room that is left."""
    lines = list(rows)
    for head, row in zip(columns([[*r[:-1], ""] for r in lines], align, gap), lines, strict=True):
        room = max(12, width - 2 - sum(len(plain(span)) for span in head))
        text, style = (row[-1], "") if isinstance(row[-1], str) else row[-1]
        yield ["  ", *head, (fit(text, room), style)]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_text(lines: Iterable[Line]) -> str:
    return "\n".join("".join(map(plain, line)).rstrip() for line in lines)
