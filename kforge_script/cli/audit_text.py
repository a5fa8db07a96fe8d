"""An audit's paths and findings on the terminal."""

from operator import attrgetter

from kforge_script.audit import Audit, Finding
from kforge_script.cli.output import say
from kforge_script.paths import Cost, Path
from kforge_script.spans import count

MAX_SHOWN = 40


def show_audit(result: Audit, title: str) -> None:
    say((title, "bold"), f": {count(len(result.paths), 'path')}")
    faulty = {each.path for each in result.findings}
    by_interest = sorted(range(len(result.paths)), key=lambda number: number not in faulty)
    for number in sorted(by_interest[:MAX_SHOWN]):
        _show_path(number, result.paths[number])
    if len(result.paths) > MAX_SHOWN:
        say(f"\n{count(len(result.paths) - MAX_SHOWN, 'more path')}; --json lists them all")
    show_findings(result)


def _show_path(number: int, path: Path) -> None:
    merged = " (stands for several paths)" if path.merged else ""
    say("\n", (f"path {number}  {path}", "bold"), merged)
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
        for nth, line in enumerate(lines):
            say("  ", (f"{'' if nth else heading:9}", "cyan"), line)


def span(least: Cost, most: Cost | None, figure: str) -> str:
    """One figure of a cost, from its least to its most."""
    low, high = (attrgetter(figure)(each) if each else None for each in (least, most))
    if low is None:
        return "-"
    return f"{low:,}" if low == high else f"{low:,}+" if high is None else f"{low:,} to {high:,}"


def show_findings(result: Audit) -> None:
    """A finding that many paths share is shown once."""
    groups: dict[Finding, list[int]] = {}
    for each in result.findings:
        paths = groups.setdefault(each._replace(path=None), [])
        paths += () if each.path is None else (each.path,)
    for finding, paths in groups.items():
        listed = ", ".join(map(str, paths[:8])) + (" and more" if paths[8:] else "")
        branches = dict.fromkeys(filter(None, (result.paths[each].branch for each in paths)))
        where = [
            f"path{'s' * (len(paths) > 1)} {listed}" if paths else "",
            *branches,
            "" if finding.offset is None else f"byte {finding.offset}",
            finding.place,
        ]
        say("\n", (finding.rule, "bold red"), f"  {', '.join(filter(None, where))}")
        say(f"  {finding.message}\n  fix: {finding.fix}")
    if not result.complete:
        say("\n", ("incomplete", "bold yellow"), ": too many paths; the rest were not examined")
    elif not groups:
        say("\n", ("no findings", "bold green"))
