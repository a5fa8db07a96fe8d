"""`kforge convert`: transactions from any format to the one that another tool reads."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from kforge_script.cli.options import File, Json
from kforge_script.cli.output import json_line
from kforge_script.cli.sources import NodeUrl, Transactions, Utxos
from kforge_script.errors import UndecidedError
from kforge_script.formats import Entry, Pskt, encode_bundle, wallet_request, write_transaction

Target = Literal["sdk", "rpc", "wasm", "wallet", "pskt", "pskb"]
To = Annotated[
    Target,
    Parameter(
        help="The JSON of the Python SDK, the node's wRPC or the WASM SDK; a browser wallet's "
        "request to sign; a PSKT for each transaction; or one PSKB for all."
    ),
]
_Converted = tuple[str, str | Pskt | UndecidedError, list[str]]  # its place, result and caveats


def convert(
    file: File, /, *, to: To = "sdk", utxos: Utxos = None, node: NodeUrl = None, json: Json = False
) -> int:
    """Print each transaction as one line, in another tool's format."""
    status = 0
    given: set[str] = set()
    bundle: list[Pskt] = []

    def show(converted: _Converted) -> None:
        nonlocal status
        place, output, caveats = converted
        if isinstance(output, UndecidedError):
            source.warn(f"kforge: {place}: {output}")
            status = output.status
        elif isinstance(output, Pskt):
            bundle.append(output)
        else:
            print(output)
        for caveat in caveats:
            if caveat not in given:
                given.add(caveat)
                source.warn(f"note: {place}: {caveat}")

    with Transactions(file, utxos, node) as source:
        source.map(partial(_converted, to, json), show)
    if bundle:
        print(encoded_line("pskb", encode_bundle(bundle), json))
    return 2 if source.unreadable else status


def _converted(to: Target, json: bool, entry: Entry) -> _Converted:
    output: str | Pskt
    try:
        if to == "pskb":
            output = as_pskt(entry)
        elif to == "pskt":
            output = encoded_line("pskt", as_pskt(entry).encode(), json)
        elif to == "wallet":
            output = json_line(wallet_request(entry.transaction))
        else:
            output = json_line(write_transaction(entry.transaction, to))
    except UndecidedError as error:
        return entry.place, error, []
    return entry.place, output, list(_caveats(entry, to))


def encoded_line(name: str, text: str, json: bool) -> str:
    return json_line({name: text}) if json else text


def as_pskt(entry: Entry) -> Pskt:
    """With any UTXOs that `--utxos` or `--node` added."""
    return entry.pskt.with_utxos(entry.transaction) if entry.pskt else Pskt.of(entry.transaction)


def _caveats(entry: Entry, to: Target) -> Iterator[str]:
    tx = entry.transaction
    yield from entry.notes
    for name, unknown in (
        ("sigOpCount", any(each.sig_op_count is None for each in tx.inputs)),
        ("blockDaaScore", any(each.coin and each.coin.daa_score is None for each in tx.inputs)),
        ("covenantId", any(each.coin and not each.coin.covenant_known for each in tx.inputs)),
        ("storageMass", tx.storage_mass is None and not to.startswith("psk")),
    ):
        if unknown:
            blank = "null" if name == "covenantId" else "0"
            yield f'{name} is not given, so it is written as {blank} and listed under "unknown"'
    if to not in ("sdk", "rpc") and tx.coins is None:
        reader = "the WASM SDK" if to == "wasm" else "a signer"
        yield f"{reader} needs the UTXO of every input; supply them with --utxos or --node"
    if entry.pskt and not entry.pskt.is_complete and not to.startswith("psk"):
        yield "the PSKT still awaits signatures; keep it, to combine with the signed copies"
