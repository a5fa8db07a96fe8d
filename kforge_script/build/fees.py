"""Settling a transaction's fee against its change."""

from dataclasses import replace
from fractions import Fraction
from math import ceil, inf
from typing import NamedTuple

from kforge_script.errors import InputError, unsigned
from kforge_script.tx import Mass, Output, Transaction, mass_of
from kforge_script.tx.mass import MAX_STORAGE_MASS, storage_mass

_MAX_ROUNDS = 32

Rate = int | float | Fraction


class FeePolicy(NamedTuple):
    """An exact `fee`, or a `rate` on the mass that ranks transactions, or else the relay minimum.

    The minimum ignores storage mass. Pricing that by default would spiral: a higher fee leaves
    smaller change, which is heavier still.
    """

    fee: int | None = None
    rate: Rate | None = None
    limit: int | None = None

    def due(self, mass: Mass) -> int:
        if self.fee is not None:
            return self.fee
        least = mass.minimum_fee
        return max(least, ceil(self.rate * mass.ranked)) if self.rate else least


def sompi(name: str, amount: int) -> int:
    return unsigned(name, amount, 'whole sompi, such as kas("0.5")')


def rate_of(rate: Rate) -> Fraction:
    if isinstance(rate, bool) or not isinstance(rate, Rate) or not 0 <= rate < inf:
        raise InputError("fee_rate must be a number of sompi a gram, such as 150")
    return Fraction(rate)


def fee_policy(fee: int | None, rate: Rate | None, limit: int | None) -> FeePolicy:
    if fee is not None and rate is not None:
        raise InputError("give a fee or a fee_rate, not both")
    return FeePolicy(
        None if fee is None else sompi("fee", fee),
        None if rate is None else rate_of(rate),
        None if limit is None else sompi("max_fee", limit),
    )


def with_change(draft: Transaction, to: Output, policy: FeePolicy) -> Transaction | None:
    """The draft with its surplus, less the fee, in one more output; None if too little is left."""
    surplus, coins = draft.fee or 0, draft.coins or ()
    mass = mass_of(replace(draft, outputs=(*draft.outputs, to)))
    fee = policy.due(mass)
    for _ in range(_MAX_ROUNDS):
        outputs = (*draft.outputs, Output(surplus - fee, to.script, to.covenant))
        storage = storage_mass(coins, outputs) if surplus > fee else None
        if storage is None or storage > MAX_STORAGE_MASS:
            return None
        due = policy.due(mass._replace(storage=storage))
        if due <= fee:
            return replace(draft, outputs=outputs)
        fee = due
    return None


def fee_rate_of(tx: Transaction) -> Fraction:
    """Sompi a gram, as priority and replacement compare it. The UTXOs must be known."""
    return Fraction(tx.fee or 0, mass_of(tx).ranked)
