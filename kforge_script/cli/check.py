"""`kforge check`: the node's verdict on each transaction, with the reason and the fix."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from kforge_script import rules
from kforge_script.cli.options import Artifacts, DaaScore, File, Json, Templates, at_least
from kforge_script.cli.output import json_line, say, say_lines
from kforge_script.cli.sources import NodeUrl, Proofs, SeqCommits, Transactions, Utxos, oracle_from
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.explain.report_text import report_lines
from kforge_script.formats import Entry
from kforge_script.rules import Problem, Report
from kforge_script.spans import Line
from kforge_script.tx import Transaction

if TYPE_CHECKING:
    from kforge_script.contract import Catalog

MedianTime = Annotated[
    int | None, Parameter(validator=at_least(0), help="The past median time, in milliseconds.")
]

_Answer = tuple[str, str | list[Line]]  # a verdict, with its JSON or its text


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
    judge = _Judge(daa_score, median_time, proofs, seq_commit, json)
    judge.load(template or (), artifact or ())
    verdicts: Counter[str] = Counter()

    def show(answer: _Answer) -> None:
        verdict, output = answer
        if isinstance(output, str):
            print(output)
        else:
            say_lines([*[()] * bool(verdicts), *output])
        verdicts[verdict] += 1

    with Transactions(file, utxos, node) as source:
        judge.live = source if source.node else None
        source.map(judge, show)
    if not json and verdicts.total() + source.unreadable > 1:
        counts = verdicts + Counter(unreadable=source.unreadable)
        say("\n", ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())))
    return (
        2 if source.unreadable else 1 if verdicts["reject"] else 3 if verdicts["undecided"] else 0
    )


@dataclass(eq=False, repr=False)
class _Judge:
    """Its fields are plain data, from which another process can make the rest again."""

    score: int | None
    time: int | None
    proofs: str | None
    seq_commits: list[str] | None
    json: bool
    contracts: Sequence[Mapping[str, str]] = ()  # the texts of each, which a pipe gives only once
    live: Transactions | None = None  # where a node is asked

    def __reduce__(self) -> tuple[Any, ...]:
        given = self.score, self.time, self.proofs, self.seq_commits, self.json, self.contracts
        return _Judge, given

    def __post_init__(self) -> None:
        self._oracle = oracle_from(self.proofs, self.seq_commits)

    def load(self, templates: Sequence[str], artifacts: Sequence[str]) -> None:
        if templates or artifacts:
            from kforge_script.frontends import catalog_of

            self._catalog = catalog_of(templates, artifacts)
            self.contracts = [dict(each.texts) for each in self._catalog.sources]

    @cached_property
    def _catalog(self) -> "Catalog":
        from kforge_script.frontends import catalog_of, source_from

        return catalog_of(map(source_from, self.contracts))

    def __call__(self, entry: Entry) -> _Answer:
        tx = entry.transaction
        report = self._report(tx)
        if _worth_explaining(report, bool(self.contracts)):
            from kforge_script.contract import explained

            named = (explained(tx, each, self._catalog, self._oracle) for each in report.problems)
            report = replace(report, problems=tuple(named))
        record = _record(entry, report)
        if self.json:
            return report.verdict, json_line(record)
        return report.verdict, list(report_lines(entry, report, record["id"] or entry.place))

    def _report(self, tx: Transaction) -> Report:
        score, time, node = self.score, self.time, self.live and self.live.node
        # Asked after the UTXOs, so that none of them is younger than the clock.
        if node and score is None:
            score = node.daa_score()
        if node and time is None and tx.lock_time:
            time = node.median_time()
        report = rules.check(tx, daa_score=score, median_time=time, oracle=self._oracle)
        if not (self.live and self.live.absent):
            return report
        return replace(report, problems=(*map(_absent_coin, self.live.absent), *report.problems))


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
