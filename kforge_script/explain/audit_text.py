"""An audit as text: findings first, then who can take what, then the paths and their costs."""

from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from kforge_script.audit import Audit, AuditFinding, Take
from kforge_script.contract import Field
from kforge_script.covenant import BranchCost
from kforge_script.paths import Path, SpendCost
from kforge_script.spans import DOUBT, HEADING, NAME, Line, columns, count, cut, one_line
from kforge_script.tx import format_kas

MAX_FINDINGS, MAX_PATHS, MAX_LINES, MAX_LINE = 20, 12, 12, 300

_COSTS = {
    "compute mass": "mass.compute",
    "transient mass": "mass.transient",
    "fee in sompi": "fee",
    "sigOpCount": "sig_op_count",
    "computeBudget": "compute_budget",
}


def audit_lines(result: Audit, title: str) -> Iterator[Line]:
    later = f", and {len(result.later_paths):,} in later states" if result.later_paths else ""
    yield (one_line(title), HEADING), f": {count(len(result.paths), 'path')}{later}"
    yield from finding_lines(result)
    if result.takes:
        header = [(each, HEADING) for each in ("party", "can take alone", "by", "when")]
        yield ()
        yield from columns([header, *map(_take_row, result.takes)], "<><<")
    faulty = {number for each in result.findings for number in each.paths}
    yield from path_lines(result.paths, result.later_paths, faulty, "; --json lists them all")


def finding_lines(result: Audit) -> Iterator[Line]:
    for each in result.findings[:MAX_FINDINGS]:
        yield from _finding(each, result.paths + result.later_paths)
    if more := result.findings[MAX_FINDINGS:]:
        yield [f"\n{count(len(more), 'more finding')}; --json lists them all"]
    for note in result.intended:
        yield "\n", ("intended", "bold cyan"), f": {one_line(note)}"
    for gap in result.gaps:
        yield "\n", ("incomplete", "bold yellow"), f": {one_line(gap)}"
    if result.clean:
        yield "\n", ("no findings", "bold green"), f" in a search for {result.bounds}"


def _finding(finding: AuditFinding, paths: Sequence[Path]) -> Iterator[Line]:
    numbers, theft = finding.paths, finding.theft
    listed = ", ".join(map(str, numbers[:8])) + (" and more" if numbers[8:] else "")
    where = [
        f"{'paths' if numbers[1:] else 'path'} {listed}" if numbers else "",
        *dict.fromkeys(paths[each].branch for each in numbers),
        "" if finding.offset is None else f"byte {finding.offset}",
        finding.place,
    ]
    status = ("proven", "bold red") if theft else ("suspected", DOUBT)
    place = one_line(", ".join(filter(None, where)))
    yield "\n", (finding.rule, "bold red"), "  ", status, f"  {place}"
    yield [f"  {one_line(finding.message)}"]
    if theft:
        runs = ((name, len(list(run))) for name, run in groupby(theft.after))
        after = (name + f" {times} times" * (times > 1) for name, times in runs)
        first = [f"Those who may do so spend by {', and then '.join(after)}."]
        for number, step in enumerate([*first * bool(theft.after), *theft.steps], 1):
            yield [f"  {number}. {one_line(step)}"]
        winner = "The miner" if theft.to_miner else "The stranger"
        yield "  ", (f"{winner} gains {format_kas(theft.gain)}.", HEADING)
    yield [f"  fix: {finding.fix}"]


def _take_row(take: Take) -> list[str]:
    when = ", then ".join(take.waits) or "at once" * bool(take.gain)
    amount = format_kas(take.gain) if take.gain else "none found"
    return [one_line(take.party), amount, one_line(", ".join(take.branches)), when]


def path_lines(
    present: Sequence[Path], later: Sequence[Path] = (), first: Container[int] = (), hint: str = ""
) -> Iterator[Line]:
    """Where there are too many, those numbered in `first` are kept, and `hint` ends the list."""
    paths = [*present, *later]
    by_interest = sorted(range(len(paths)), key=lambda number: number not in first)
    for number in sorted(by_interest[:MAX_PATHS]):
        yield from _path(number, paths[number], is_later=number >= len(present))
    if len(paths) > MAX_PATHS:
        yield [f"\n{count(len(paths) - MAX_PATHS, 'more path')}{hint}"]


def _path(number: int, path: Path, *, is_later: bool) -> Iterator[Line]:
    notes = " (in a later state)" * is_later + " (stands for several paths)" * path.merged
    yield "\n", (cut(f"path {number}  {path}", MAX_LINE), HEADING), notes
    sections = {
        "witness": [f"{each.name}: {each.description}" for each in path.witness] or ["empty"],
        "locks": path.locks,
        "demands": path.demands,
        "cost": [
            f"sigops {_span(path.least, path.most, 'sig_ops')}, "
            f"script units {_span(path.least, path.most, 'script_units')}, "
            f"fee {_span(path.least, path.most, 'fee')} sompi"
        ],
    }
    for heading, lines in sections.items():
        more = [f"and {len(lines) - MAX_LINES:,} more, in --json"] * (len(lines) > MAX_LINES)
        for nth, line in enumerate([*lines[:MAX_LINES], *more]):
            yield "  ", (f"{'' if nth else heading:9}", NAME), cut(line, MAX_LINE)


def cost_lines(costs: Sequence[BranchCost]) -> Iterator[Line]:
    yield ()
    if not costs:
        yield ["no branch could be priced, so one may be too heavy to mine"]
        return
    rows: list[Line] = [[(each, HEADING) for each in ("branch", *_COSTS, "witness")]]
    for branch, least, most in costs:
        figures = (_span(least, most, figure) for figure in _COSTS.values())
        rows.append([branch.name, *figures, ", ".join(map(_item, branch.witness)) or "empty"])
    yield from columns(rows, "<>>>>><")


def _item(field: Field) -> str:
    if field.constant is None:
        return f"{field.name}: {field.type.name}"
    return f"{field.name} = 0x{field.constant.hex()}"


def _span(least: SpendCost, most: SpendCost | None, figure: str) -> str:
    """One figure of a cost, from its least to its most."""
    low, high = (attrgetter(figure)(each) if each else None for each in (least, most))
    if low is None:
        return "-"
    return f"{low:,}" if low == high else f"{low:,}+" if high is None else f"{low:,} to {high:,}"
