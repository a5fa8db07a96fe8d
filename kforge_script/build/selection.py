"""Choosing which UTXOs pay, with the storage mass of the change in mind."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain
from operator import attrgetter
from typing import NamedTuple

from kforge_script.build.fees import FeePolicy, with_change
from kforge_script.errors import RefusedError
from kforge_script.tx import SOMPI_PER_KAS, Coin, Output, Transaction, format_kas, mass_of
from kforge_script.tx.mass import MAX_COMPUTE_MASS, MAX_STORAGE_MASS, output_mass, p2pk_input_mass

# Change below this weighs over 50,000 grams, a tenth of a block, and ranks far down the mempool.
LIGHT_CHANGE = SOMPI_PER_KAS // 5

# Light change is worth this much in fees for more inputs, and no more.
_WORTH_OF_LIGHT_CHANGE = SOMPI_PER_KAS // 100

_OUTPUT_MASS = output_mass(35)  # the longest standard script

MAX_SWEPT = (MAX_COMPUTE_MASS - 2 * _OUTPUT_MASS.compute) // p2pk_input_mass(1).compute

_amount = attrgetter("amount")


class InsufficientFundsError(RefusedError):
    def __init__(self, missing: int) -> None:
        super().__init__(f"not enough money: {format_kas(missing)} ({missing:,} sompi) is missing")
        self.missing = missing


class Choice(NamedTuple):
    """A balanced draft, the UTXOs added to it, and any change given up as fee."""

    draft: Transaction
    added: Sequence[Coin]
    forfeited: int
    heavy: bool


def select(
    draft_with: Callable[[Sequence[Coin]], Transaction],
    coins: Sequence[Coin],
    change: Output | None,
    policy: FeePolicy,
) -> Choice:
    """A UTXO that may have a covenant id is touched only if those known to be plain fall short."""
    plain = [coin for coin in coins if coin.covenant_known]
    if 0 < len(plain) < len(coins):
        with suppress(RefusedError):
            choice = _cheapest(draft_with, plain, change, policy)
            if not (choice.forfeited or _unminable(choice.draft)):
                return choice
    return _cheapest(draft_with, coins, change, policy)


def _cheapest(
    draft_with: Callable[[Sequence[Coin]], Transaction],
    coins: Sequence[Coin],
    change: Output | None,
    policy: FeePolicy,
) -> Choice:
    """Try sets of UTXOs until one leaves light change, and take the one that costs least."""
    bare = draft_with(())
    if change is None:
        return Choice(bare, (), 0, False)
    mass, per_input = mass_of(bare), p2pk_input_mass(bare.version)
    need = policy.due(mass) - _surplus(bare)
    cost = 0 if policy.fee is not None else policy.due(per_input)
    room = max(1, (MAX_COMPUTE_MASS - mass.compute - _OUTPUT_MASS.compute) // per_input.compute)
    rising = sorted([coin for coin in coins if coin.amount > cost], key=_amount)
    choices, missing = [], need + cost
    for added in chain([()] if bare.inputs else [], _candidates(rising, need, cost, room)):
        draft = draft_with(added) if added else bare
        due = policy.due(mass_of(draft) if added else mass)
        if (missing := due - _surplus(draft)) > 0:
            continue
        choices.append(_balanced(draft, added, change, policy, due))
        if not choices[-1].forfeited and not choices[-1].heavy:
            break
    if not choices:
        raise _shortage(missing, sum([coin.amount - cost for coin in rising[:-room]]), room)
    return min(choices, key=partial(_loss, policy)) if len(choices) > 1 else choices[0]


def _shortage(missing: int, left_out: int, room: int) -> RefusedError:
    """`left_out` is the worth of the UTXOs for which the transaction had no room."""
    if missing > left_out:
        return InsufficientFundsError(missing - left_out)
    return RefusedError(f"this needs over {room} UTXOs; merge some small ones first")


def _loss(policy: FeePolicy, choice: Choice) -> tuple[bool, bool, int]:
    fee = _surplus(choice.draft)
    inexact = policy.fee not in (None, fee)
    return _unminable(choice.draft), inexact, fee + choice.heavy * _WORTH_OF_LIGHT_CHANGE


def _surplus(draft: Transaction) -> int:
    return sum([c.amount for c in draft.coins or ()]) - sum([o.amount for o in draft.outputs])


def _unminable(draft: Transaction) -> bool:
    return not draft.outputs or (mass_of(draft).storage or 0) > MAX_STORAGE_MASS


def _balanced(
    draft: Transaction, added: Sequence[Coin], change: Output, policy: FeePolicy, due: int
) -> Choice:
    if changed := with_change(draft, change, policy):
        heavy = bool(draft.outputs) and changed.outputs[-1].amount < LIGHT_CHANGE
        return Choice(changed, added, 0, heavy)
    spare = _surplus(draft) - due
    # What would not even have paid for its own output is no loss.
    trifling = policy.fee is None and spare <= _OUTPUT_MASS.minimum_fee
    return Choice(draft, added, 0 if trifling else spare, _unminable(draft))


def _candidates(rising: list[Coin], need: int, cost: int, room: int) -> Iterator[Sequence[Coin]]:
    """`cost` is the fee of one more input. The last set is the most that a transaction can hold."""
    covering = rising[bisect_left(rising, need + cost, key=_amount) :][:1]
    roomy = rising[bisect_left(rising, need + cost + SOMPI_PER_KAS, key=_amount) :][:1]
    exact = covering and covering[0].amount - need - cost <= _OUTPUT_MASS.minimum_fee
    yield from filter(None, (covering, roomy) if exact else (roomy, covering))
    # The largest UTXOs: as many as reach the need, and as many as leave light change. A fee rate
    # also prices storage, which `need` leaves out, so from there the count doubles.
    falling = rising[: -room - 1 : -1]
    totals = list(accumulate(coin.amount - cost for coin in falling))
    enough, ample = bisect_left(totals, need) + 1, bisect_left(totals, need + 2 * LIGHT_CHANGE) + 1
    counts = {enough, enough + 1, ample, *(enough << n for n in range(room.bit_length() + 1))}
    for count in sorted({min(count, len(falling)) for count in counts} - {0}):
        yield falling[:count]
