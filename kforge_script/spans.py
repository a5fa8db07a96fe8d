"""Lines of styled text, as data. Control characters in them never reach a reader."""

from collections.abc import Iterable, Iterator, Sequence

# Plain text, or text with a Rich style such as "bold red".
Span = str | tuple[str, str]
Line = Sequence[Span]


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
