"""An audit on the terminal: findings first, then who can take what, then the paths."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from kforge_script.audit import Audit, Finding, Take
from kforge_script.cli.output import say, table
from kforge_script.paths import Cost, Path
from kforge_script.spans import count, cut, one_line
from kforge_script.tx import format_kas

MAX_FINDINGS, MAX_PATHS, MAX_LINES, MAX_LINE = 20, 12, 12, 300


def show_audit(result: Audit, title: str) -> None:
    paths = result.paths + result.later_paths
    later = f", and {len(result.later_paths):,} in later states" if result.later_paths else ""
    say((one_line(title), "bold"), f": {count(len(result.paths), 'path')}{later}")
    show_findings(result)
    if result.takes:
        say()
        table(("party", "can take alone", "by", "when"), map(_take_row, result.takes), "<><<")
    faulty = {number for each in result.findings for number in each.paths}
    by_interest = sorted(range(len(paths)), key=lambda number: number not in faulty)
    for number in sorted(by_interest[:MAX_PATHS]):
        show_path(number, paths[number], is_later=number >= len(result.paths))
    if len(paths) > MAX_PATHS:
        say(f"\n{count(len(paths) - MAX_PATHS, 'more path')}; --json lists them all")


def show_findings(result: Audit) -> None:
    for each in result.findings[:MAX_FINDINGS]:
        _show_finding(each, result.paths + result.later_paths)
    if more := result.findings[MAX_FINDINGS:]:
        say(f"\n{count(len(more), 'more finding')}; --json lists them all")
    for note in result.intended:
        say("\n", ("intended", "bold cyan"), f": {one_line(note)}")
    for gap in result.gaps:
        say("\n", ("incomplete", "bold yellow"), f": {one_line(gap)}")
    if result.clean:
        say("\n", ("no findings", "bold green"), f" in a search for {result.bounds}")


def _show_finding(finding: Finding, paths: Sequence[Path]) -> None:
    numbers, theft = finding.paths, finding.theft
    listed = ", ".join(map(str, numbers[:8])) + (" and more" if numbers[8:] else "")
    where = [
        f"path{'s' * (len(numbers) > 1)} {listed}" if numbers else "",
        *dict.fromkeys(paths[each].branch for each in numbers),
        "" if finding.offset is None else f"byte {finding.offset}",
        finding.place,
    ]
    status = ("proven", "bold red") if theft else ("suspected", "yellow")
    place = one_line(", ".join(filter(None, where)))
    say("\n", (finding.rule, "bold red"), "  ", status, f"  {place}")
    say(f"  {one_line(finding.message)}")
    if theft:
        runs = ((name, len(list(run))) for name, run in groupby(theft.after))
        after = (name + f" {times} times" * (times > 1) for name, times in runs)
        first = [f"Those who may do so spend by {', and then '.join(after)}."]
        for number, step in enumerate([*first * bool(theft.after), *theft.steps], 1):
            say(f"  {number}. {one_line(step)}")
        winner = "The miner" if theft.to_miner else "The stranger"
        say("  ", (f"{winner} gains {format_kas(theft.gain)}.", "bold"))
    say(f"  fix: {finding.fix}")


def _take_row(take: Take) -> list[str]:
    when = ", then ".join(take.waits) or "at once" * bool(take.gain)
    amount = format_kas(take.gain) if take.gain else "none found"
    return [one_line(take.party), amount, one_line(", ".join(take.branches)), when]


def show_path(number: int, path: Path, *, is_later: bool) -> None:
    notes = " (in a later state)" * is_later + " (stands for several paths)" * path.merged
    say("\n", (cut(f"path {number}  {path}", MAX_LINE), "bold"), notes)
    sections = {
        "witness": [f"{each.name}: {each.description}" for each in path.witness] or ["empty"],
        "locks": path.locks,
        "demands": path.demands,
        "cost": [
            f"sigops {span(path.least, path.most, 'sig_ops')}, "
            f"script units {span(path.least, path.most, 'script_units')}, "
            f"fee {span(path.least, path.most, 'fee')} sompi"
        ],
    }
    for heading, lines in sections.items():
        more = [f"and {len(lines) - MAX_LINES:,} more, in --json"] * (len(lines) > MAX_LINES)
        for nth, line in enumerate([*lines[:MAX_LINES], *more]):
            say("  ", (f"{'' if nth else heading:9}", "cyan"), cut(line, MAX_LINE))


def span(least: Cost, most: Cost | None, figure: str) -> str:
    """One figure of a cost, from its least to its most."""
    low, high = (attrgetter(figure)(each) if each else None for each in (least, most))
    if low is None:
        return "-"
    return f"{low:,}" if low == high else f"{low:,}+" if high is None else f"{low:,} to {high:,}"
