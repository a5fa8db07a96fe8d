"""`kforge inspect`: what each byte of a transaction or a script is."""

from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.options import Artifacts, File, Json, Templates
from kforge_script.cli.output import emit, say_lines, terminal_width
from kforge_script.cli.sources import NodeUrl, Proofs, SeqCommits, Transactions, Utxos, oracle_from
from kforge_script.cli.subject import read_subject
from kforge_script.errors import InputError
from kforge_script.explain import inspection
from kforge_script.formats import Entry
from kforge_script.frontends import catalog_of
from kforge_script.tx import Address


def inspect(
    file_or_hex: File,
    /,
    *,
    utxos: Utxos = None,
    node: NodeUrl = None,
    template: Templates = None,
    artifact: Artifacts = None,
    network: Annotated[str | None, Parameter(help="Show addresses, for this network.")] = None,
    whole: Annotated[bool, Parameter(name="--all", help="List all of a long script.")] = False,
    proofs: Proofs = None,
    seq_commit: SeqCommits = None,
    json: Json = False,
) -> int:
    """Name each byte of a transaction, a signature script, a redeem script or an address."""
    subject = read_subject(file_or_hex)
    catalog, oracle = catalog_of(template or (), artifact or ()), oracle_from(proofs, seq_commit)

    def show(thing: Entry | Address | bytes) -> None:
        found = inspection.inspect(thing, templates=catalog.sources, network=network, oracle=oracle)
        if json:
            emit(found.to_dict())
        else:
            say_lines(inspection.inspection_lines(found, terminal_width(), whole))

    if subject.kind in ("template", "artifact"):
        raise InputError(f"give a transaction or a script, and this file as --{subject.kind}")
    if subject.kind != "transaction":
        show(subject.address or subject.data)
        return 0
    with Transactions(subject.file, utxos, node) as source:
        for position, entry in enumerate(source):
            if position and not json:
                say_lines([(), [("─" * terminal_width(), "dim")], ()])
            show(entry)
    return 2 if source.unreadable else 0
