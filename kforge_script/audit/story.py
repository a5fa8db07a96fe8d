"""A party's transactions in plain steps."""

from collections.abc import Callable, Iterator, Sequence

from kforge_script.audit.drafts import STRANGER
from kforge_script.audit.search import Proposal, Spent
from kforge_script.paths.wording import lock_time_in_words
from kforge_script.script import abbreviate
from kforge_script.tx import Output, Transaction, format_kas
from kforge_script.tx.parts import FINAL_SEQUENCE, SEQUENCE_DISABLED, SEQUENCE_MASK

THEIRS = {STRANGER.script_hash, *STRANGER.public_keys}
_OWNERS = {
    "victim": "a victim's UTXO",
    "own": "a P2SH UTXO of their own",
    "output": "the new UTXO",
    "carried": "a new UTXO of their own",
}


def waits(tx: Transaction) -> Iterator[str]:
    if tx.lock_time and any(each.sequence != FINAL_SEQUENCE for each in tx.inputs):
        yield f"after {lock_time_in_words(tx.lock_time)}"
    locks = (e.sequence & SEQUENCE_MASK for e in tx.inputs if not e.sequence & SEQUENCE_DISABLED)
    if age := max(locks, default=0):
        yield f"after waiting {age:,} DAA scores"


def steps_of(found: Proposal, name_of: Callable[[Transaction, Spent], str]) -> Iterator[str]:
    """One sentence for each transaction. `name_of` gives the branch that an input takes."""
    later = [*found.transactions[1:], None]
    for tx, steps, following in zip(found.transactions, found.steps, later, strict=True):
        coins, places = tx.coins or (), {each.place: each for each in steps}
        spent = [
            f"{_OWNERS[step.source]} of {format_kas(coins[at].amount)} by {name_of(tx, step)}"
            + " (opcodes that they hid in a witness item)" * step.is_injected
            for at, step in sorted(places.items())
        ]
        if own := sum(coin.amount for at, coin in enumerate(coins) if at not in places):
            spent.append(f"{format_kas(own)} of their own")
        when = list(waits(tx))
        if tx.lock_time and all(each.sequence == FINAL_SEQUENCE for each in tx.inputs):
            when.append(f"claiming {lock_time_in_words(tx.lock_time)} with final sequences")
        sentence = ", ".join([*when, f"a stranger spends {_listed(spent)}"])
        paid = _listed([*_payments(tx, following), f"{format_kas(tx.fee or 0)} as the fee"])
        yield f"{sentence[0].upper()}{sentence[1:]}. They pay {paid}."


def _payments(tx: Transaction, following: Transaction | None) -> Iterator[str]:
    spent_next = {each.outpoint for each in following.inputs} if following else set()
    totals: dict[str, int] = {}
    for at, output in enumerate(tx.outputs):
        payee = "a new UTXO" if tx.coin(at).outpoint in spent_next else _payee(tx, output)
        totals[payee] = totals.get(payee, 0) + output.amount
    return (f"{format_kas(amount)} to {payee}" for payee, amount in totals.items())


def _payee(tx: Transaction, output: Output) -> str:
    payload = output.script.payload
    if payload in THEIRS:
        return "themselves"
    if any(coin.script == output.script for coin in tx.coins or ()):
        return "the same script"
    return f"the {'script' if output.script.kind == 'script-hash' else 'key'} {abbreviate(payload)}"


def _listed(parts: Sequence[str]) -> str:
    return ", and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
