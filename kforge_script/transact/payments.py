"""Plain payments from one key."""

from collections.abc import Iterable
from math import ceil
from typing import Any

from kforge_script.build import Built, pay, prepare
from kforge_script.build.builder import Payee, payer_utxos
from kforge_script.build.selection import MAX_SWEPT
from kforge_script.errors import RefusedError
from kforge_script.tx import Address, Coin, PrivateKey, Signer
from kforge_script.tx.keys import as_signer


def payment(
    to: Payee, amount: int, payer: Signer | Address, utxos: Iterable[Coin], **options: Any
) -> Built:
    """`options` are those of `build`. An address as the payer gives a draft."""
    return prepare(outputs=[pay(to, amount)], payer=payer, coins=_own(payer, utxos), **options)


def sweep(to: Payee, payer: Signer | Address, utxos: Iterable[Coin], **options: Any) -> list[Built]:
    """All the payer's plain UTXOs, in as few transactions as hold them."""
    # Dealt out by amount, so that no transaction is left with only the small ones.
    own = sorted(_own(payer, utxos), key=lambda utxo: -utxo.amount)
    count = ceil(len(own) / MAX_SWEPT)
    return [prepare(payer=payer, coins=own[n::count], change=to, **options) for n in range(count)]


def _own(payer: Signer | Address, utxos: Iterable[Coin]) -> list[Coin]:
    if own := payer_utxos(utxos, as_signer(payer)):
        return own
    address = payer.address if isinstance(payer, PrivateKey) else payer
    who = f", {address}," if isinstance(address, Address) else ""
    raise RefusedError(f"the payer{who} has no UTXO that can be spent now")
