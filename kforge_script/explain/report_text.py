"""A check's report as lines of text."""

from collections.abc import Iterator

from kforge_script.formats import Entry
from kforge_script.rules import InputReport, Report
from kforge_script.spans import HEADING, Line, Span, columns
from kforge_script.tx import HashType, Input, format_kas
from kforge_script.tx.mass import size_of

_STYLES = {"accept": "bold green", "reject": "bold red", "undecided": "bold yellow"}


def report_lines(entry: Entry, report: Report, name: str) -> Iterator[Line]:
    tx = entry.transaction
    yield [(report.verdict, _STYLES[report.verdict]), f"  {name}"]
    for problem in report.problems:
        style = "yellow" if problem.kind == "undecided" else "red"
        yield ["  ", (f"{problem.rule} ({problem.kind})", style), f": {problem.message}"]
    for note in entry.notes:
        yield [f"  note: {note}"]
    for index, request in enumerate(entry.requests):
        if request.hash_type != HashType.ALL:
            yield [f"  note: input {index} asks for signatures of type {request.hash_type.name}"]
    compute, transient, storage = report.mass
    yield [f"  size  {size_of(tx):,} bytes, version {tx.version}"]
    yield [f"  mass  compute {compute:,}, transient {transient:,}, storage {_number(storage)}"]
    yield [f"  fee   {_fee(report)}"]
    if any(each.run for each in report.inputs):
        unit = "budget" if tx.version else "sigops"
        rows = [
            _row(index, spend, found, signatures, tx.version)
            for index, (spend, found, signatures) in enumerate(
                zip(tx.inputs, report.inputs, report.signatures, strict=True)
            )
        ]
        header = ("  input", "script units", f"{unit} set", "needed", "signatures", "script")
        yield from columns([[(title, HEADING) for title in header], *rows], ">>>>><")


def _number(value: int | None) -> str:
    return "unknown" if value is None else f"{value:,}"


def _fee(report: Report) -> str:
    draft = any(made < wanted for made, wanted in report.signatures)
    least = f"the minimum{' once signed' * draft} is {report.minimum_fee:,} sompi"
    if report.fee is None:
        return f"unknown; {least}"
    rate = "" if report.fee_rate is None else f", {report.fee_rate:,.2f} a gram"
    return f"{report.fee:,} sompi ({format_kas(report.fee)}){rate}; {least}"


def _row(
    index: int, spend: Input, found: InputReport, signatures: tuple[int, int], version: int
) -> list[Span]:
    outcome: Span = ("passes", "green")
    made, wanted = signatures
    if found.error and made < wanted:
        outcome = ("unsigned", "red")
    elif found.error:
        outcome = (found.error, "red")
    elif not found.run or found.run.assumptions:
        outcome = ("undecided" if found.run else "not run", "yellow")
    committed = spend.compute_budget if version else spend.sig_op_count
    needed = "-" if found.compute_budget is None else f"{found.compute_budget:,}"
    return [
        str(index),
        _number(found.script_units),
        _number(committed),
        needed,
        f"{made} of {wanted}",
        outcome,
    ]
