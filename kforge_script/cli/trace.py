"""`kforge trace`: an input's script, step by step."""

from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.options import Artifacts, File, Json, Templates, at_least
from kforge_script.cli.output import emit, say_lines, terminal_width
from kforge_script.cli.sources import NodeUrl, Proofs, SeqCommits, Transactions, Utxos, oracle_from
from kforge_script.cli.subject import read_subject
from kforge_script.contract import Catalog
from kforge_script.engine import Oracle
from kforge_script.errors import InputError, UndecidedError
from kforge_script.explain import traces
from kforge_script.explain.trace_text import trace_lines
from kforge_script.explain.traces import TOP_ITEMS, Trace
from kforge_script.frontends import catalog_of
from kforge_script.tx import Transaction

Index = Annotated[
    int | None,
    Parameter(name="--input", validator=at_least(0), help="By default the first that fails, or 0."),
]
Position = Annotated[
    int | None, Parameter(validator=at_least(0), help="Which of a file's transactions, from 0.")
]
Last = Annotated[
    int | None, Parameter(validator=at_least(0), help="Show only this many last steps.")
]
Whole = Annotated[bool, Parameter(name="--all", help="Show every step, even after a failure.")]
Top = Annotated[
    int, Parameter(validator=at_least(1), help="How many items of a stack go into JSON.")
]
Page = Annotated[
    str | None, Parameter(allow_leading_hyphen=True, help="Write a page to step through.")
]

_STATUSES = {"passes": 0, "fails": 1, "ends": 1, "unsigned": 1, "undecided": 3}


class ChoiceError(InputError):
    """It is not clear which of a file's transactions is meant."""


def trace(
    file: File,
    /,
    *,
    index: Index = None,
    transaction: Position = None,
    html: Page = None,
    last: Last = None,
    whole: Whole = False,
    top: Top = TOP_ITEMS,
    utxos: Utxos = None,
    node: NodeUrl = None,
    template: Templates = None,
    artifact: Artifacts = None,
    proofs: Proofs = None,
    seq_commit: SeqCommits = None,
    json: Json = False,
) -> int:
    """Run a transaction's input, or a script, and show each step or why it fails."""
    catalog, oracle = catalog_of(template or (), artifact or ()), oracle_from(proofs, seq_commit)
    found = traced(file, catalog, oracle, index, transaction, utxos, node)
    last = len(found.steps) if whole else last
    if html:
        from kforge_script.web.trace_page import trace_page, write_page

        if html == "-":
            print(trace_page(found, oracle))
            return _STATUSES[found.outcome]
        write_page(trace_page(found, oracle), html)
    if json:
        for record in found.records(top, 0 if last is None else len(found.steps) - last):
            emit(record)
    elif html:
        say_lines([*trace_lines(found, last or 0, terminal_width()), [f"wrote {html}"]])
    else:
        say_lines(trace_lines(found, last, terminal_width()))
    return _STATUSES[found.outcome]


def traced(
    file: str,
    catalog: Catalog,
    oracle: Oracle,
    index: int | None = None,
    transaction: int | None = None,
    utxos: str | None = None,
    node: str | None = None,
) -> Trace:
    subject = read_subject(file)
    if subject.kind == "bytes":
        return traces.trace_script(subject.data, templates=catalog.sources, oracle=oracle)
    if subject.kind == "transaction":
        with Transactions(subject.file, utxos, node) as source:
            transactions = [entry.transaction for entry in source.all()]
        tx = _chosen(transactions, transaction, oracle)
        if index is None:
            index = _first_failing(tx, oracle) or 0
        try:
            return traces.trace(tx, index, templates=catalog.sources, oracle=oracle)
        except UndecidedError as error:
            raise UndecidedError(f"{error}; give --utxos FILE or --node URL") from None
    raise InputError(f"there is nothing to run in this {subject.kind}; give a transaction")


def _first_failing(tx: Transaction, oracle: Oracle) -> int | None:
    runs = enumerate(traces.runs_of(tx, oracle))
    return next((index for index, (run, _) in runs if run and run.error), None)


def _chosen(transactions: list[Transaction], position: int | None, oracle: Oracle) -> Transaction:
    """Of several, the one asked for, or else the first with a script that fails."""
    total = len(transactions)
    if position is not None and position < total:
        return transactions[position]
    if position is None:
        for tx in transactions:
            if total == 1 or _first_failing(tx, oracle) is not None:
                return tx
    raise ChoiceError(f"the file holds {total:,}; choose with --transaction, from 0 to {total - 1}")
