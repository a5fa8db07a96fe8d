"""A plain payment from one key."""

from collections.abc import Iterable
from typing import Any, Literal

from kforge_script.build import Built, pay, prepare
from kforge_script.build.builder import Payee, payer_utxos
from kforge_script.build.selection import MAX_SWEPT
from kforge_script.errors import RefusedError
from kforge_script.tx import Address, Coin, Signer
from kforge_script.tx.keys import as_signer


def payment(
    to: Payee,
    amount: int | Literal["all"],
    payer: Signer | Address,
    utxos: Iterable[Coin],
    **options: Any,
) -> Built:
    """`options` are those of `build`. An address as the payer gives a draft.

    "all" takes the payer's plain UTXOs, and if one transaction cannot hold them, the largest.
    """
    signer = as_signer(payer)
    own = payer_utxos(utxos, signer)
    if not own:
        who = getattr(
            payer, "address", payer if isinstance(payer, Address) else signer.public.hex()
        )
        raise RefusedError(f"the payer, {who}, has no UTXO that can be spent now")
    if amount != "all":
        return prepare(outputs=[pay(to, amount)], payer=payer, coins=own, **options)
    largest = sorted(own, key=lambda utxo: -utxo.amount)[:MAX_SWEPT]
    return prepare(payer=payer, coins=largest, change=to, **options)
