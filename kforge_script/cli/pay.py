"""`kforge pay`: a payment from one key."""

from kforge_script.cli.transacting import Funding
from kforge_script.transact import payment, sweep
from kforge_script.tx import Address
from kforge_script.tx.amounts import typed_kas


def pay(address: str, amount: str, /, *, options: Funding | None = None) -> None:
    """Pay an address. Prints the transaction, or with --from a PSKT for a wallet to sign.

    Args:
        amount: In KAS, or "all" to sweep, in several transactions if one cannot hold the UTXOs.
    """
    options, payee = options or Funding(), Address.parse(address)
    sompi = None if amount.strip().lower() == "all" else typed_kas(amount)
    with options.connected(payee.network):
        wallet, fees = options.wallet(payee.network), options.fees()
        if sompi is None:
            options.finish(sweep(payee, *wallet, **fees))
        else:
            options.finish([payment(payee, sompi, *wallet, **fees)])
