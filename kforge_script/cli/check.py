"""`kforge check`: the node's verdict on each transaction, with the reason and the fix."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from kforge_script import rules
from kforge_script.cli.options import Artifacts, DaaScore, File, Json, Templates
from kforge_script.cli.output import emit, say, say_lines
from kforge_script.cli.sources import NodeUrl, Proofs, SeqCommits, Source, Utxos, oracle_from
from kforge_script.engine import Oracle
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.explain.report_text import report_lines
from kforge_script.formats import Entry
from kforge_script.rules import Problem, Report
from kforge_script.tx import Transaction

if TYPE_CHECKING:
    from kforge_script.contract import Catalog

_NOT_NEGATIVE = validators.Number(gte=0)
MedianTime = Annotated[
    int | None, Parameter(validator=_NOT_NEGATIVE, help="The past median time, in milliseconds.")
]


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
                name = _record(entry, report)["id"] or entry.place
                say_lines([*[()] * bool(verdicts), *report_lines(entry, report, name)])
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
