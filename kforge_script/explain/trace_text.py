"""A trace as lines of text: the failure first, then the steps."""

from collections.abc import Iterator, Sequence

from kforge_script.contract import Anatomy, Failure, Place, Requirement
from kforge_script.contract.failure import BETWEEN
from kforge_script.contract.recording import NEEDS_TRANSACTION, Outcome, RecordedRun
from kforge_script.contract.steps import Item, Step
from kforge_script.contract.values import glance, in_full
from kforge_script.engine import Run
from kforge_script.script.assembly import CLOSERS
from kforge_script.spans import (
    BAD,
    DIM,
    DOUBT,
    HEADING,
    MIN_WIDTH,
    NAME,
    Line,
    Span,
    count,
    cut,
    fit,
    grid,
    paragraph,
)

LAST_STEPS = 8

_OUTCOME_STYLES = {"passes": "bold green", "fails": "bold red"}
_MAX_STACK_ROWS = 12
_SEEN_AT_A_GLANCE = 8  # bytes


def trace_lines(trace: RecordedRun, last: int | None, width: int) -> Iterator[Line]:
    width, total = max(width, MIN_WIDTH), len(trace.steps)
    if last is None:
        last = LAST_STEPS if trace.failure else total
    yield title(lead_of(trace), trace.anatomy, trace.outcome, width)
    yield from reason_lines(trace, width)
    for note in trace.anatomy.notes:
        yield from paragraph(f"note: {note}", width, DOUBT)
    if last and total:
        yield ()
        yield from _step_lines(trace, max(0, total - last), width)
    if last and total and trace.outcome != "passes":
        yield from _stack_lines(trace.steps[-1], width)
    shown = f"the last {last:,} of " if 0 < last < total else ""
    yield ()
    yield [(f"{shown}{count(total, 'step')}; {_units(trace)}", DIM)]


def lead_of(trace: RecordedRun) -> str:
    return f"input {trace.index}" if trace.transaction else "no transaction"


def _units(trace: RecordedRun) -> str:
    used = count(trace.run.script_units, "script unit")
    return used if trace.limit is None else f"{used} of the {trace.limit:,} committed"


def verdict_sentences(run: Run, outcome: Outcome | None) -> Iterator[str]:
    """Why a run has not passed, in the engine's words."""
    if run.error:
        place = f" at byte {run.offset:,} of the {run.stage}" if run.offset is not None else ""
        if run.offset == len(run.script):
            place = f" at the end of the {run.stage}"
        yield f"{run.error}{place}: {run.message}"
        if outcome == "undecided" and run.error not in NEEDS_TRANSACTION:
            yield "the source leaves out a signature script or a budget, so this decides nothing"
    for assumption in run.assumptions:
        yield f"it can pass only if {assumption}"


def remarks(trace: RecordedRun) -> Iterator[str]:
    yield from verdict_sentences(trace.run, trace.outcome)
    if trace.outcome == "ends":
        yield "a spend must end with exactly one item, which is true"
    if trace.outcome == "unsigned":
        yield "this is a draft, shown as it will run once it is signed"


def reason_lines(trace: RecordedRun, width: int) -> Iterator[Line]:
    if failure := trace.failure:
        if failure.requirement:
            lead = f'requirement "{failure.requirement.text}" fails'
            yield from paragraph(lead, width, "bold red")
        if failure.successor:
            yield from paragraph(failure.successor, width, "bold")
        elif failure.values:
            yield from grid(_value_rows(failure), "<<<", width)
        if (shared := failure.first_difference or 0) >= _SEEN_AT_A_GLANCE:
            yield [(f"    they agree in their first {count(shared, 'byte')}", DIM)]
        if place := (failure.step and failure.step.site.place) or failure.place:
            yield from _source_lines(place, width)
        if failure.calls:
            yield from paragraph(failure.called_from, width, DIM)
    style = DOUBT if trace.outcome != "fails" else "" if failure and failure.requirement else BAD
    for remark in remarks(trace):
        yield from paragraph(remark, width, style)


def _value_rows(failure: Failure) -> Iterator[Line]:
    for position, item in enumerate(failure.values):
        lead = f"must {failure.relation}" if position and failure.relation else "the value"
        lead = BETWEEN if position > 1 and failure.relation else lead
        yield [(f"  {lead}", DIM), (cut(item.name, 28), NAME), (in_full(item.data), "bold")]


def _code_at(at: Place) -> tuple[str, int]:
    """The code on a line, with its gaps closed, and where the place is in that."""
    before = at.text[: at.column - 1]
    return " ".join(at.text.split()), len(" ".join(f"{before}.".split())) - 1


def _source_lines(at: Place, width: int) -> Iterator[Line]:
    code, column = _code_at(at)
    place = f"  {fit(str(at), 30)}  "
    room = width - len(place)
    size = len(code[column:].partition(" ")[0])
    start = max(0, column + min(size, room - 1) + 1 - room)
    yield [(place, DIM), cut(code[start:], room)]
    yield [" " * (len(place) + column - start), ("^" * min(size, room - 1), BAD)]


def _step_lines(trace: RecordedRun, start: int, width: int) -> Iterator[Line]:
    steps, run = trace.steps, trace.run
    longest = max(map(len, steps.scripts.values()))
    numbers = max(4, len(str(len(steps)))), max(4, len(str(longest)))
    units = max(5, len(f"{steps.moves[-1].units:,}"))
    room = 21 if width < 100 else 26

    def row(number: object, offset: object, text: str, used: str) -> tuple[str, str, str]:
        place = f"  {number:>{numbers[0]}}  {offset:>{numbers[1]}}  "
        return place, f"{cut(text, room):<{room}}", f" {used:>{units}}  "

    heading = "".join(row("step", "byte", "instruction", "units"))
    yield [(f"{heading}stack | alt stack", DIM)]
    stage, line = "", None
    for step in steps.since(start):
        if step.stage != stage:
            stage = step.stage
            yield [(stage, "bold")]
        if (at := step.site.place) and line != at[:2] and step.opcode.name not in CLOSERS:
            line = at[:2]
            yield _source_heading(at, step.site.requirement, width)
        failed = run.error and step.number == len(steps) - 1 and step.offset == run.offset
        field = step.site.place and step.site.label and f"${step.site.label}"
        place, text, used = row(step.number, step.offset, field or step.text, f"{step.units:,}")
        yield [
            (f">{place[1:]}", BAD) if failed else (place, DIM),
            (text, "bold red" if failed else ""),
            (used, DIM),
            *_stacks(step, width - len(heading)),
        ]


def _source_heading(at: Place, requirement: Requirement | None, width: int) -> Line:
    code = cut(f"{fit(str(at), 30)}  {_code_at(at)[0]}", width - 2)
    room = width - len(code) - 4
    asks = f"  # {cut(requirement.text, room - 2)}" if requirement and room > 12 else ""
    return ["  ", (code, "bright_blue"), (asks, "italic dim")]


def _stacks(step: Step, room: int) -> list[Span]:
    if not step.alt_stack:
        return _stack(step.stack, step.pushed, room)[0]
    alt, used = _stack(step.alt_stack, 0, room // 3)
    return [*_stack(step.stack, step.pushed, room - used - 3)[0], (" | ", DIM), *alt]


def _stack(items: Sequence[Item], pushed: int, room: int) -> tuple[list[Span], int]:
    """As much of the top as fits. An item with a name shows its value when it is new."""
    spans: list[Span] = []
    used = -1
    for depth, item in enumerate(reversed(items)):
        new, below = depth < pushed, len(items) - depth - 1
        left = room - used - 1 - (len(str(below)) + 2 if below else 0)
        text = item.name or glance(item.data)
        if new and item.name and depth == 0 and len(whole := repr(item)) <= left:
            text = whole
        text = cut(text, max(left, 8)) if depth == 0 else cut(text, 40)
        if depth and len(text) > left:
            spans += ((f"+{below + 1}", DIM), " ")
            used += len(str(below + 1)) + 2
            break
        spans += ((text, "green" if new else NAME if item.name else ""), " ")
        used += len(text) + 1
    return spans[-2::-1], max(used, 0)


def _stack_lines(step: Step, width: int) -> Iterator[Line]:
    for name, items in (("stack", step.stack), ("alt stack", step.alt_stack)):
        if items:
            yield ()
            yield [(f"{name}, top first", "bold")]
            top = enumerate(items[: -_MAX_STACK_ROWS - 1 : -1])
            rows = (((str(n), DIM), (cut(i.name, 28), NAME), in_full(i.data)) for n, i in top)
            yield from grid(rows, "><<", width)
            if len(items) > _MAX_STACK_ROWS:
                yield [(f"  and {len(items) - _MAX_STACK_ROWS} more", DIM)]


def title(lead: str, anatomy: Anatomy, outcome: str | None, width: int) -> Line:
    """The template's name and the branches share the room that the lead and the outcome leave."""
    name, branches = anatomy.template or "unknown script", " or ".join(anatomy.branches)
    room = width - len(lead) - len(outcome or "") - 6
    name = cut(name, max(room // 2, room - len(branches)))
    spans: list[Span] = [(lead, HEADING), "  ", (name, "bold cyan" if anatomy.template else DIM)]
    if branches:
        spans += ("  ", (cut(branches, room - len(name)), HEADING))
    if outcome:
        spans += ("  ", (outcome, _OUTCOME_STYLES.get(outcome, "bold yellow")))
    return spans
