"""Finding the transactions and UTXOs in whatever a tool printed."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

from kforge_script.errors import InputError
from kforge_script.files import StrPath, name_of, open_bytes, parse_json
from kforge_script.formats import names
from kforge_script.formats.coins import merge, network_in, read_coin
from kforge_script.formats.documents import Document, OnRead, documents
from kforge_script.formats.fields import Fields, parse_hex
from kforge_script.formats.pskt import Pskt
from kforge_script.formats.raw import raw_transaction
from kforge_script.formats.rest import rest_entry
from kforge_script.formats.transactions import Entry, node_entry, stated
from kforge_script.formats.writing import write_transaction
from kforge_script.tx import Coin, Outpoint, Transaction
from kforge_script.tx.mass import size_of

MAX_WRAPPERS = 16
MAX_FRUITLESS = 1_000
# Sixteen times what a node takes, so that an oversized transaction still gets its verdict.
MAX_SIZE = 4_000_000


class SdkTransaction(Protocol):
    def to_dict(self) -> Any: ...


Readable = str | bytes | Mapping[str, Any] | list[Any] | SdkTransaction
T = TypeVar("T")


def read_transaction(source: Readable) -> Transaction:
    """The one transaction in text, parsed JSON or an SDK's object, with the UTXOs that it gives."""
    return read_entry(source).transaction


def read_entry(source: Readable) -> Entry:
    """As `read_transaction`, with the stated id and a PSKT's signing requests."""
    if hasattr(source, "to_dict"):
        source = source.to_dict()
    if isinstance(source, str):
        source = source.encode(errors="replace")
    found = documents(BytesIO(source)) if isinstance(source, bytes) else [Document(source, 0)]
    entries = [sound(each) for each in islice(_read_all(found, "", _entry), 2)]
    if not entries:
        raise InputError("there is no transaction to read")
    if len(entries) > 1:
        raise InputError("there are several transactions; read_transactions takes a file of them")
    return entries[0]


def read_pskt(source: Readable) -> Pskt:
    """The PSKT in the source, or else its transaction as one."""
    entry = read_entry(source)
    return entry.pskt or Pskt.of(entry.transaction)


def read_transactions(path: StrPath) -> Iterator[Transaction | InputError]:
    """Each transaction of a file in turn, or in place of a bad one its error. `-` is stdin."""
    for each in read_entries(path):
        yield each.transaction if isinstance(each, Entry) else each


def read_entries(path: StrPath, on_read: OnRead | None = None) -> Iterator[Entry | InputError]:
    """As `read_transactions`. A file that cannot be opened, or holds nothing, raises."""
    empty = True
    with open_bytes(path) as stream:
        for each in entries_in(documents(stream, on_read), name_of(path)):
            empty = False
            yield each
    if empty:
        raise no_transaction(path)


def no_transaction(path: StrPath) -> InputError:
    return InputError(f"{name_of(path)} holds no transaction")


class Fruitless:
    """Counts what has been read since the last transaction, so that a file of junk ends soon."""

    count = 0

    @property
    def too_many(self) -> bool:
        return self.count > 2 * MAX_FRUITLESS


def entries_in(
    found: Iterable[Document], name: str, fruitless: Fruitless | None = None
) -> Iterator[Entry | InputError]:
    """A file that is read in parts carries `fruitless` from each part to the next."""
    return _read_all(found, name, _entry, fruitless)


def read_coins(path: StrPath) -> list[Coin]:
    """The UTXOs of a listing, or those that a file's transactions spend and make."""
    return read_listing(path).utxos


class UtxoListing(NamedTuple):
    """`networks` are those that its addresses are written for."""

    utxos: list[Coin]
    transactions: list[Transaction]
    networks: set[str | None]

    @property
    def unspent(self) -> list[Coin]:
        spent = {each.outpoint for tx in self.transactions for each in tx.inputs}
        return [utxo for utxo in self.utxos if utxo.outpoint not in spent]


def read_listing(path: StrPath) -> UtxoListing:
    transactions: list[Transaction] = []
    coins: dict[Outpoint, Coin] = {}
    networks: set[str | None] = set()
    sizes: list[int] = []
    with open_bytes(path) as stream:
        for found in _read_all(documents(stream, sizes.append), name_of(path), _coins):
            listing = sound(found)
            transactions += listing.transactions
            networks |= listing.networks
            for coin in listing.utxos:
                coins[coin.outpoint] = merge(coins.get(coin.outpoint), coin)
    if not any(sizes):  # a failed download, where a wallet with no UTXOs would give []
        raise InputError(f"{name_of(path)} is empty")
    return UtxoListing(list(coins.values()), transactions, networks)


def sound(found: T | InputError) -> T:
    """Raises an error that stands in place of what was to be read."""
    if isinstance(found, InputError):
        raise found
    return found


def _is_transaction(fields: Fields) -> bool:
    return fields.has("inputs outputs")


def _unexpected(fields: Fields, complaint: str) -> InputError:
    listed = ", ".join(str(name)[:24] for name in islice(fields.data, 6))
    holds = f"its fields are {listed}" if listed else "it is empty"
    return InputError(f"{fields.path or 'this'} {complaint}: {holds}")


def _entry(fields: Fields, place: str) -> Entry:
    if not _is_transaction(fields):
        raise _unexpected(fields, "is not a transaction, which has inputs and outputs")
    inputs = fields.children("inputs", names.MAX_ITEMS)
    outputs = fields.children("outputs", names.MAX_ITEMS)
    if fields.has("global"):
        pskt = Pskt(fields)
        entry = Entry(pskt.transaction, stated(fields.child("global"), "id"), pskt=pskt)
    elif inputs[0].has("previousOutpointHash") if inputs else "transaction_id" in fields.data:
        entry = rest_entry(fields, inputs, outputs)
    else:
        entry = node_entry(fields, inputs, outputs)
    if (size := size_of(entry.transaction)) > MAX_SIZE:
        raise InputError(f"a transaction of {size:,} bytes is over the limit of {MAX_SIZE:,}")
    return entry._replace(place=f"{place} {fields.path}".strip(), samples=inputs[:1] + outputs[:1])


def _coins(fields: Fields, place: str) -> UtxoListing:
    if fields.has("outpoint"):
        return UtxoListing([read_coin(fields)], [], {network_in(fields)})
    if not _is_transaction(fields):
        raise _unexpected(fields, "is neither a UTXO, which has an outpoint, nor a transaction")
    tx, stated_id, *_ = entry = _entry(fields, place)
    coins = [each.coin for each in tx.inputs if each.coin]
    if true_id := stated_id if tx.incomplete else tx.id:
        doubted = tx.incomplete and "covenant" in tx.omitted
        coins += [
            replace(
                tx.coin(index),
                outpoint=Outpoint(true_id, index),
                daa_score=None,
                covenant_known=bool(output.covenant) or not doubted,
            )
            for index, output in enumerate(tx.outputs)
        ]
    return UtxoListing(coins, [tx], {entry.network})


def _read_all(
    found: Iterable[Document],
    name: str,
    read: Callable[[Fields, str], T],
    fruitless: Fruitless | None = None,
) -> Iterator[T | InputError]:
    fruitless = fruitless or Fruitless()
    for value, line, path, _ in found:
        fruitless.count += 1
        place = f"{name}, line {line}" if name else ""
        # An unparsed document is no deeper than it would be parsed.
        for item in _unwrap(value, path, -1 if isinstance(value, str) else 0):
            try:
                yield read(sound(item), place)
                fruitless.count = 0
            except InputError as error:
                yield InputError(f"{place}: {error}") if place else error
                fruitless.count += 1
            if fruitless.too_many:
                break
        if fruitless.too_many:
            yield InputError(f"{place}: stopped, as the last {MAX_FRUITLESS:,} values held nothing")
            return


def _unwrap(value: Any, path: str, depth: int) -> Iterator[Fields | InputError]:
    """The objects inside arrays, replies, blocks, JSON strings and hex."""
    try:
        if depth > MAX_WRAPPERS:
            raise InputError(f"the JSON is nested deeper than the limit of {MAX_WRAPPERS}")
        inner: Iterable[tuple[Any, str]]
        if isinstance(value, str) and _is_encoded(value):
            inner = [(_decoded(value.strip()), path)]
        elif isinstance(value, list):
            inner = ((item, f"{path}[{index}]") for index, item in enumerate(value))
        else:
            fields = Fields(sound(value), path)
            inner = _wrapped(fields)
            if not inner:
                yield fields
    except InputError as error:
        yield error
        return
    for item, item_path in inner:
        yield from _unwrap(item, item_path, depth + 1)


def _is_encoded(text: str) -> bool:
    return bool(re.match(r'(?i)\s*([{\["]|PSK[TB]|(0x)?[0-9a-f]{60})', text))


def _decoded(text: str) -> Any:
    """Wallets pass JSON inside a string. A PSKT or a PSKB is JSON in hex."""
    if text[0] in '{["':
        return parse_json(text, "the JSON in the string")
    if text[0] in "Pp":
        name = f"the {text[:4].upper()}"
        return parse_json(
            parse_hex(text[4:], name), f"{name} is cut short or damaged: what its hex holds"
        )
    return write_transaction(raw_transaction(parse_hex(text, "the raw transaction")))


def _wrapped(fields: Fields) -> list[tuple[Any, str]]:
    if _is_transaction(fields) or fields.has("outpoint"):
        return []
    messages = [key for key in fields.data if str(key).lower().endswith(("request", "response"))]
    return [
        (value, fields.path_to(name))
        for name in (*names.WRAPPERS, *messages)
        if isinstance(value := fields.get(name), Mapping | list)
        or (isinstance(value, str) and _is_encoded(value))
    ]
