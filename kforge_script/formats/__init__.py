"""Reading and writing transactions and UTXOs in other tools' formats."""

from kforge_script.formats.coins import read_coin, with_coins
from kforge_script.formats.fields import Fields
from kforge_script.formats.pskt import Pskt, SigningRequest, combine, encode_bundle
from kforge_script.formats.reading import (
    read_coins,
    read_entries,
    read_entry,
    read_pskt,
    read_transaction,
    read_transactions,
)
from kforge_script.formats.transactions import Entry
from kforge_script.formats.writing import Format, wallet_request, write_coin, write_transaction

__all__ = [
    "Entry",
    "Fields",
    "Format",
    "Pskt",
    "SigningRequest",
    "combine",
    "encode_bundle",
    "read_coin",
    "read_coins",
    "read_entries",
    "read_entry",
    "read_pskt",
    "read_transaction",
    "read_transactions",
    "wallet_request",
    "with_coins",
    "write_coin",
    "write_transaction",
]
