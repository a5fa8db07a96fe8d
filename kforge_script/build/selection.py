"""Choosing which coins pay, with the storage mass of the change in mind."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from kforge_script.build.fees import FeePolicy, with_change
from kforge_script.errors import RefusedError
from kforge_script.tx import (
    SOMPI_PER_KAS,
    Coin,
    Mass,
    ScriptPublicKey,
    Transaction,
    format_kas,
    mass_of,
)
from kforge_script.tx.mass import MAX_COMPUTE_MASS, MAX_STORAGE_MASS

# Change below this weighs over 50,000 grams, a tenth of a block, and ranks far down the mempool.
LIGHT_CHANGE = SOMPI_PER_KAS // 5

# A signed input's compute mass, and a change output's.
_INPUT_MASS, _OUTPUT_MASS = Mass(1_118, 0, 0), Mass(412, 0, 0)
_MOST_INPUTS = MAX_COMPUTE_MASS // _INPUT_MASS.compute


class InsufficientFundsError(RefusedError):
    def __init__(self, missing: int) -> None:
        super().__init__(f"not enough money: {format_kas(missing)} ({missing:,} sompi) is missing")
        self.missing = missing


class ChangeForfeitedWarning(UserWarning):
    """Change too small to be mined has gone to the miner."""


class Choice(NamedTuple):
    """A balanced draft, the coins added to it, and any change given up as fee."""

    draft: Transaction
    added: Sequence[Coin]
    forfeited: int
    heavy: bool


def select(
    draft_with: Callable[[Sequence[Coin]], Transaction],
    coins: Sequence[Coin],
    change: ScriptPublicKey | None,
    policy: FeePolicy,
) -> Choice:
    """Take the first set of coins that leaves light change, or else the one that loses least."""
    bare = draft_with(())
    if change is None:
        return Choice(bare, (), 0, False)
    need = policy.due(mass_of(bare)) - _surplus(bare)
    choices, missing = [], []
    for added in _candidates(coins, need, bool(bare.inputs), policy):
        draft = draft_with(added) if added else bare
        due = policy.due(mass_of(draft))
        if _surplus(draft) < due:
            missing.append(due - _surplus(draft))
            continue
        choice = _balanced(draft, added, change, policy, due)
        if not choice.forfeited and not choice.heavy:
            return choice
        choices.append(choice)
    if not choices:
        raise InsufficientFundsError(min(missing, default=need + _INPUT_MASS.minimum_fee))
    return min(choices, key=lambda choice: (_unminable(choice.draft), choice.draft.fee))


def _surplus(draft: Transaction) -> int:
    return sum([c.amount for c in draft.coins or ()]) - sum([o.amount for o in draft.outputs])


def _unminable(draft: Transaction) -> bool:
    return not draft.outputs or (mass_of(draft).storage or 0) > MAX_STORAGE_MASS


def _balanced(
    draft: Transaction,
    added: Sequence[Coin],
    change: ScriptPublicKey,
    policy: FeePolicy,
    due: int,
) -> Choice:
    if changed := with_change(draft, change, policy):
        heavy = bool(draft.outputs) and changed.outputs[-1].amount < LIGHT_CHANGE
        return Choice(changed, added, 0, heavy)
    spare = _surplus(draft) - due
    # What would not even have paid for its own output is no loss.
    return Choice(draft, added, spare if spare > _OUTPUT_MASS.minimum_fee else 0, _unminable(draft))


def _candidates(
    coins: Sequence[Coin], need: int, has_inputs: bool, policy: FeePolicy
) -> Iterator[Sequence[Coin]]:
    if has_inputs:
        yield ()
    cost = 0 if policy.fee is not None else policy.due(_INPUT_MASS)
    rising = sorted((coin for coin in coins if coin.amount > cost), key=lambda coin: coin.amount)
    # One coin that leaves ample change, or one that just covers the need.
    for wanted in (need + cost + SOMPI_PER_KAS, need + cost):
        index = bisect_left(rising, wanted, key=lambda coin: coin.amount)
        if index < len(rising):
            yield rising[index : index + 1]
    # The largest coins, as many as reach the need, and then as many as leave light change.
    falling = rising[: -_MOST_INPUTS - 1 : -1]
    totals = list(accumulate(coin.amount - cost for coin in falling))
    enough, ample = bisect_left(totals, need) + 1, bisect_left(totals, need + 2 * LIGHT_CHANGE) + 1
    if len(rising) > len(falling) < enough and sum(coin.amount - cost for coin in rising) >= need:
        raise RefusedError(f"this needs over {_MOST_INPUTS} coins; merge some small ones first")
    for count in sorted({min(n, len(falling)) for n in (enough, enough + 1, ample)} - {0}):
        yield falling[:count]
