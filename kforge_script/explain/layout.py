"""Fitting text to a width, and the styles that inspections and traces share."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap

from kforge_script.contract.anatomy import Anatomy
from kforge_script.spans import Line, Span, columns, one_line, plain

MIN_WIDTH = 60
DIM, NAME, HEADING, BAD, DOUBT = "dim", "cyan", "bold", "red", "yellow"
OUTCOME_STYLES = {"passes": "bold green", "fails": "bold red"}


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
    for line in wrap(cut(text, 2_000), width - len(indent), break_on_hyphens=False):
        yield [indent, (line, style)]


def grid(rows: Iterable[Line], align: str, width: int, gap: str = "  ") -> Iterator[Line]:
    """Indented columns, of which the last takes the room that is left."""
    lines = list(rows)
    for head, row in zip(columns([[*r[:-1], ""] for r in lines], align, gap), lines, strict=True):
        room = max(12, width - 2 - sum(len(plain(span)) for span in head))
        text, style = (row[-1], "") if isinstance(row[-1], str) else row[-1]
        yield ["  ", *head, (fit(text, room), style)]


def title(lead: str, anatomy: Anatomy, outcome: str | None, width: int) -> Line:
    """The template's name and the branches share the room that the lead and the outcome leave."""
    name, branches = anatomy.template or "unknown script", " or ".join(anatomy.branches)
    room = width - len(lead) - len(outcome or "") - 6
    name = cut(name, max(room // 2, room - len(branches)))
    spans: list[Span] = [(lead, HEADING), "  ", (name, "bold cyan" if anatomy.template else DIM)]
    if branches:
        spans += ("  ", (cut(branches, room - len(name)), HEADING))
    if outcome:
        spans += ("  ", (outcome, OUTCOME_STYLES.get(outcome, "bold yellow")))
    return spans


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_text(lines: Iterable[Sequence[Span]]) -> str:
    return "\n".join("".join(map(plain, line)).rstrip() for line in lines)
