"""Reading and writing transactions and coins as other tools spell them."""

from kforge_script.formats.coins import read_coin, with_coins
from kforge_script.formats.fields import Fields
from kforge_script.formats.pskt import SigningRequest
from kforge_script.formats.reading import (
    read_coins,
    read_entries,
    read_entry,
    read_transaction,
    read_transactions,
)
from kforge_script.formats.transactions import Entry
from kforge_script.formats.writing import Spelling, write_coin, write_transaction

__all__ = [
    "Entry",
    "Fields",
    "SigningRequest",
    "Spelling",
    "read_coin",
    "read_coins",
    "read_entries",
    "read_entry",
    "read_transaction",
    "read_transactions",
    "with_coins",
    "write_coin",
    "write_transaction",
]
