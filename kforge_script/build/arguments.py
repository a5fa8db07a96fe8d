"""Vetting what a caller hands the builder, so that a slip is refused by name."""

from fractions import Fraction
from math import inf

from kforge_script.build.fees import FeePolicy, Rate
from kforge_script.errors import InputError
from kforge_script.tx.arguments import unsigned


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
