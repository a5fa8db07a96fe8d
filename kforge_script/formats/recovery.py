"""Finding fields that a source left out. A guess is kept only if the source's digests prove it."""

from collections.abc import Iterable
from dataclasses import replace

from kforge_script.tx import Transaction, mass_of
from kforge_script.tx.mass import GRAMS_PER_BUDGET, MAX_BUDGET
from kforge_script.tx.parts import FINAL_SEQUENCE
from kforge_script.tx.signatures import SIGNED_SIZE

_P2PK_BUDGET = 10


def with_sequences(tx: Transaction, stated_id: bytes | None) -> Transaction:
    """Both SDKs number their inputs' sequences 0, 1, 2. Other wallets give all the same one."""
    if stated_id in (None, tx.id):
        return tx
    count = len(tx.inputs)
    for sequences in (range(count), [FINAL_SEQUENCE] * count, [1] * count):
        if (guess := _with(tx, "sequence", sequences)).id == stated_id:
            return guess
    return tx


def with_budgets(tx: Transaction, compute_mass: int, stated_hash: bytes | None) -> Transaction:
    """The compute mass gives the sum of the budgets, and the hash confirms how it is shared."""
    unknown = [index for index, each in enumerate(tx.inputs) if not each.compute_budget]
    total, rest = divmod(compute_mass - mass_of(tx).compute, GRAMS_PER_BUDGET)
    if not unknown or rest or not 0 < total <= MAX_BUDGET:
        return tx
    even = dict.fromkeys(unknown, total // len(unknown))
    scripts = [at for at in unknown if len(tx.inputs[at].signature_script) != SIGNED_SIZE + 1]
    spare = max(0, total - _P2PK_BUDGET * (len(unknown) - len(scripts)))
    usual = dict.fromkeys(unknown, _P2PK_BUDGET) | {at: spare // len(scripts) for at in scripts}
    for shares in (even, usual):
        budgets = [shares.get(index, each.compute_budget) for index, each in enumerate(tx.inputs)]
        guess = _with(tx, "compute_budget", budgets)
        if guess.hash == stated_hash or (len(unknown) == 1 and not stated_hash):
            return guess
    return tx


def _with(tx: Transaction, name: str, values: Iterable[int]) -> Transaction:
    pairs = zip(tx.inputs, values, strict=True)
    return replace(tx, inputs=tuple(replace(each, **{name: value}) for each, value in pairs))  # type: ignore[arg-type]
