"""Checking a transaction against a node, and sending it."""

import time
from collections.abc import Iterable, Iterator

from kforge_script.build.vetting import limit_fee
from kforge_script.chain import Node, broadcast
from kforge_script.chain.node import held_coins, with_held_coins
from kforge_script.contract import Catalog, rejection
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.rules import Report, check
from kforge_script.tx import Coin, Outpoint, Transaction, format_kas


def as_held(chain: Node, transactions: Iterable[Transaction]) -> Iterator[Transaction]:
    """With each UTXO as the node holds it, or as an earlier one of these makes it."""
    made: dict[Outpoint, Coin] = {}
    for tx in transactions:
        held = made | held_coins(chain, tx)
        for index, each in enumerate(tx.inputs):
            if not (true := held.get(each.outpoint)):
                raise RefusedError(f"the node does not hold the UTXO of input {index}")
            if each.coin and (each.coin.amount, each.coin.script) != (true.amount, true.script):
                elsewhere = " under another script" * (each.coin.script != true.script)
                raise RefusedError(
                    f"the file misstates the UTXO of input {index}: "
                    f"it is {format_kas(true.amount)}{elsewhere}"
                )
        made |= {utxo.outpoint: utxo for utxo in map(tx.coin, range(len(tx.outputs)))}
        yield with_held_coins(tx, held)


def check_now(chain: Node, tx: Transaction) -> Report:
    return check(tx, daa_score=chain.daa_score(), median_time=chain.median_time())


def send(chain: Node, tx: Transaction, max_fee: int | None, catalog: Catalog | None = None) -> bool:
    """False if the node has it already. What stays undecided is left to the node, but the fee."""
    if tx.incomplete:
        raise UndecidedError("fields of the transaction are missing, so it cannot be sent")
    report = check_now(chain, tx)
    if report.faults:
        raise rejection(tx, report.faults, catalog or Catalog())
    if tx.fee is None:
        raise UndecidedError("the fee is unknown, as a UTXO was not found; give it with --utxos")
    limit_fee(tx.fee, report.minimum_fee, max_fee)
    return broadcast(chain, tx)


def is_mined_within(seconds: float, chain: Node, tx: Transaction) -> bool:
    """It leaves the mempool a moment before the UTXO index knows of it."""
    [spent, *_], give_up_at = tx.coins or (), time.monotonic() + seconds
    while chain.pending(tx.id) or spent.outpoint in [c.outpoint for c in chain.coins(spent.script)]:
        if time.monotonic() > give_up_at:
            return False
        time.sleep(0.1)
    return True
