"""`kforge check`: the node's verdict on each transaction, with the reason and the fix."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from kforge_script import rules
from kforge_script.cli.options import Artifacts, DaaScore, File, Json, Templates
from kforge_script.cli.output import Span, emit, say, table
from kforge_script.cli.sources import NodeUrl, Proofs, SeqCommits, Source, Utxos, oracle_from
from kforge_script.engine import Oracle
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.formats import Entry
from kforge_script.rules import InputReport, Problem, Report
from kforge_script.tx import HashType, Input, Transaction, format_kas

if TYPE_CHECKING:
    from kforge_script.contract import Catalog

_NOT_NEGATIVE = validators.Number(gte=0)
MedianTime = Annotated[
    int | None, Parameter(validator=_NOT_NEGATIVE, help="The past median time, in milliseconds.")
]

_STYLES = {"accept": "bold green", "reject": "bold red", "undecided": "bold yellow"}


def check(
    file: File,
    /,
    *,
    utxos: Utxos = None,
    node: NodeUrl = None,
    template: Templates = None,
    artifact: Artifacts = None,
    daa_score: DaaScore = None,
    median_time: MedianTime = None,
    proofs: Proofs = None,
    seq_commit: SeqCommits = None,
    json: Json = False,
) -> int:
    """Say whether a node would accept each transaction, and if not, why."""
    oracle = oracle_from(proofs, seq_commit)
    catalog = _catalog(template, artifact) if template or artifact else None
    verdicts: Counter[str] = Counter()
    with Source(file, utxos, node) as source:
        for entry in source:
            report = _judge(entry.transaction, source, daa_score, median_time, oracle)
            if _worth_explaining(report, catalog is not None):
                from kforge_script.contract import explained

                catalog = catalog or _catalog(None, None)
                named = (explained(entry.transaction, p, catalog, oracle) for p in report.problems)
                report = replace(report, problems=tuple(named))
            if json:
                emit(_record(entry, report))
            else:
                _show(entry, report, first=not verdicts)
            verdicts[report.verdict] += 1
    if not json and verdicts.total() + source.unreadable > 1:
        counts = verdicts + Counter(unreadable=source.unreadable)
        say("\n", ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())))
    return (
        2 if source.unreadable else 1 if verdicts["reject"] else 3 if verdicts["undecided"] else 0
    )


def _catalog(templates: list[str] | None, artifacts: list[str] | None) -> "Catalog":
    from kforge_script.frontends import catalog_of

    return catalog_of(templates or (), artifacts or ())


def _judge(
    tx: Transaction, source: Source, score: int | None, time: int | None, oracle: Oracle
) -> Report:
    # Asked after the UTXOs, so that none of them is younger than the clock.
    if source.node and score is None:
        score = source.node.daa_score()
    if source.node and time is None and tx.lock_time:
        time = source.node.median_time()
    report = rules.check(tx, daa_score=score, median_time=time, oracle=oracle)
    if not source.absent:
        return report
    return replace(report, problems=(*map(_absent_coin, source.absent), *report.problems))


def _absent_coin(index: int) -> Problem:
    message = (
        f"the node does not hold the UTXO of input {index}: it is spent, perhaps by this very "
        "transaction, or its parent has not been sent; without --node the rest is judged alone"
    )
    return Problem("RejectDisallowedOrphan", message, "relay", index)


def _worth_explaining(report: Report, any_script: bool) -> bool:
    """Templates are slow to load, so they wait for a failure that one of them might explain."""
    failed = (each.run for each in report.inputs if each.run and each.error)
    return any(any_script or run.stage == REDEEM_SCRIPT for run in failed)


def _record(entry: Entry, report: Report) -> dict[str, Any]:
    """Where missing fields keep us from computing the id or hash, the source's stands in."""
    record = report.to_dict()
    for name, stated in (("id", entry.stated_id), ("hash", entry.stated_hash)):
        if stated and not record[name]:
            record[name] = stated.hex()
    return record | ({"notes": entry.notes} if entry.notes else {})


def _show(entry: Entry, report: Report, *, first: bool) -> None:
    tx, record = entry.transaction, _record(entry, report)
    verdict = (report.verdict, _STYLES[report.verdict])
    say("" if first else "\n", verdict, f"  {record['id'] or entry.place}")
    for problem in report.problems:
        style = "yellow" if problem.kind == "undecided" else "red"
        say("  ", (f"{problem.rule} ({problem.kind})", style), f": {problem.message}")
    for note in entry.notes:
        say(f"  note: {note}")
    for index, request in enumerate(entry.requests):
        if request.hash_type != HashType.ALL:
            say(f"  note: input {index} asks for signatures of type {request.hash_type.name}")
    compute, transient, storage = report.mass
    say(f"  size  {record['size']:,} bytes, version {tx.version}")
    say(f"  mass  compute {compute:,}, transient {transient:,}, storage {_number(storage)}")
    say(f"  fee   {_fee(report)}")
    if any(each.run for each in report.inputs):
        unit = "budget" if tx.version else "sigops"
        rows = [
            _row(index, spend, found, signatures, tx.version)
            for index, (spend, found, signatures) in enumerate(
                zip(tx.inputs, report.inputs, report.signatures, strict=True)
            )
        ]
        header = ("  input", "script units", f"{unit} set", "needed", "signatures", "script")
        table(header, rows, ">>>>><")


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
