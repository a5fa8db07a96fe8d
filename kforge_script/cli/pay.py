"""`kforge pay`: a payment from one key."""

from kforge_script.build.selection import MAX_SWEPT
from kforge_script.cli.output import warn
from kforge_script.cli.transacting import Funding
from kforge_script.transact import payment
from kforge_script.tx import Address
from kforge_script.tx.amounts import typed_kas


def pay(address: str, amount: str, /, *, options: Funding | None = None) -> None:
    """Pay an address. Prints the transaction, or with --from a PSKT for a wallet to sign.

    Args:
        amount: In KAS, or "all" to sweep.
    """
    options, payee = options or Funding(), Address.parse(address)
    sweep = amount.strip().lower() == "all"
    sompi, payer = 0 if sweep else typed_kas(amount), options.payer(payee.network)
    with options.connected(payee.network) as chain:
        utxos = options.utxos_of(payer, chain)
        built = payment(payee, "all" if sweep else sompi, payer, utxos, **options.fees(chain))
        options.finish(built, chain.network if chain else payee.network, chain)
    if sweep and len(built.transaction.inputs) == MAX_SWEPT:
        warn(f"One transaction holds only {MAX_SWEPT} UTXOs. Run this again for any others.")
