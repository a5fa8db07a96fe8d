"""`kforge convert`: transactions from any spelling to the one that another tool reads."""

from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit
from kforge_script.cli.sources import NodeUrl, Source, Utxos
from kforge_script.errors import UndecidedError
from kforge_script.formats import Entry, Spelling, write_transaction

To = Annotated[Spelling, Parameter(help="The Python SDK's, the node's wRPC or the WASM SDK's.")]


def convert(
    file: File, /, *, to: To = "sdk", utxos: Utxos = None, node: NodeUrl = None, json: Json = False
) -> int:
    """Print each transaction as one line of JSON, in another tool's spelling."""
    status = 0
    given: set[str] = set()
    with Source(file, utxos, node) as source:
        for entry in source:
            try:
                emit(write_transaction(entry.transaction, to))
            except UndecidedError as error:
                source.warn(f"kforge: {entry.place}: {error}")
                status = error.status
                continue
            for caveat in _caveats(entry, to):
                if caveat not in given:
                    given.add(caveat)
                    source.warn(f"note: {entry.place}: {caveat}")
    return 2 if source.unreadable else status


def _caveats(entry: Entry, to: Spelling) -> Iterator[str]:
    tx = entry.transaction
    for name, unknown in (
        ("sigOpCount", any(each.sig_op_count is None for each in tx.inputs)),
        ("blockDaaScore", any(each.coin and each.coin.daa_score is None for each in tx.inputs)),
        ("covenantId", any(each.coin and not each.coin.covenant_known for each in tx.inputs)),
        ("storageMass", tx.storage_mass is None),
    ):
        if unknown:
            blank = "null" if name == "covenantId" else "0"
            yield f'{name} is not given, so it is written as {blank} and listed under "unknown"'
    if to == "wasm" and tx.coins is None:
        yield "the WASM SDK needs the coin of every input; supply them with --utxos or --node"
    if entry.requests:
        yield "a PSKT's partial signatures, hash types and redeem scripts stay behind; keep it"
