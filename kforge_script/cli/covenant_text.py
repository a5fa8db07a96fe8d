"""A contract's values, a transaction's locks and an instance's new states, in words."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kforge_script.cli.output import warn
from kforge_script.contract import Contract
from kforge_script.contract.values import describe
from kforge_script.spans import one_line
from kforge_script.tx import ScriptPublicKey, Transaction, format_kas
from kforge_script.tx.parts import SEQUENCE_DISABLED, SEQUENCE_MASK
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

if TYPE_CHECKING:
    from kforge_script.chain import Held
    from kforge_script.transact import Instance

_MOST_LISTED = 20


def locks_of(tx: Transaction) -> Iterator[str]:
    if tx.lock_time:
        clock = "DAA score " * (tx.lock_time < LOCK_TIME_THRESHOLD)
        yield f"a lock time of {clock}{describe(tx.lock_time, '' if clock else 'time')}"
    for index, each in enumerate(tx.inputs):
        if not each.sequence & SEQUENCE_DISABLED and (wait := each.sequence & SEQUENCE_MASK):
            yield f"a relative lock on input {index} of {describe(wait, 'daa')}"


def contract_text(contract: Contract) -> str:
    state = [value_text(contract, name) for name in contract.state]
    return one_line(f"{contract.name}: {', '.join(state)}" if state else contract.name)


def values_text(contract: Contract, network: str) -> list[str]:
    return [value_text(contract, field.name, network) for field in contract.fields]


def value_text(contract: Contract, name: str, network: str | None = None) -> str:
    """With a network, a key is written as its address, which is how people know it."""
    value, kind = contract.values[name], contract.source.fields[name].type.name
    if network and kind.endswith("pubkey"):
        value = ScriptPublicKey.pay_to_key(value)
    return one_line(f"{name} {describe(value, kind, network)}")


def choices_text(utxos: Iterable["Held"]) -> str:
    """A line for each of the largest, since anyone can add small ones."""
    largest = sorted(utxos, key=lambda held: -held.coin.amount)[:_MOST_LISTED]
    return "".join(
        f"\n  {utxo.outpoint}  {format_kas(utxo.amount)}  {contract_text(covenant.contract)}"
        for utxo, covenant in largest
        if covenant
    )


def strays_text(strays: Iterable["Held"]) -> str:
    paid = "These were paid to its address without its covenant id; spend --outpoint takes one:"
    return paid + choices_text(strays)


def record_moves(instance: "Instance", spends: Iterable[Transaction], path: str) -> None:
    """Before anything is printed, as the file may be the only way to the new state."""
    moved, first = instance, instance.covenant.contract
    for tx in spends:
        moved = moved.after(tx)
    new = moved.moves[len(instance.moves) :]
    for move in new:
        successor = first.source.compile(move.state, base=first)
        warn(f"Output {move.made.index} is {contract_text(successor)}")
    if new and path != "-":
        moved.save(path)
