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
    payer = options.payer(payee.network)
    with options.connected(payee.network) as chain:
        utxos, fees = options.utxos_of(payer, chain), options.fees(chain)
        if sompi is None:
            built = sweep(payee, payer, utxos, **fees)
        else:
            built = [payment(payee, sompi, payer, utxos, **fees)]
        options.finish(built, chain.network if chain else payee.network, chain)
