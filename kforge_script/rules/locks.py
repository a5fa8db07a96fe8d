"""The rules that depend on when a transaction is sent."""

from collections.abc import Iterator
from datetime import timedelta

from kforge_script.rules.report import Problem
from kforge_script.tx import Coin, Transaction
from kforge_script.tx.parts import (
    FINAL_SEQUENCE,
    SCORES_PER_SECOND,
    SEQUENCE_DISABLED,
    SEQUENCE_MASK,
    UNCONFIRMED,
)
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

COINBASE_MATURITY = 1_000

_OPTIONS = {"DAA score": "--daa-score", "median time": "--median-time"}
_TICKS_A_SECOND = {"DAA score": SCORES_PER_SECOND, "median time": 1_000}


def looks_like_seconds(time: int) -> bool:
    """Unix time from 2020 to 2100, which as a DAA score is 2030 or later."""
    return 1_577_836_800 <= time < 4_102_444_800


def lock_problems(
    tx: Transaction, daa_score: int | None, median_time: int | None
) -> Iterator[Problem]:
    if tx.lock_time and any(each.sequence != FINAL_SEQUENCE for each in tx.inputs):
        lock = Problem("NotFinalized", "the lock time makes the transaction")
        if tx.lock_time < LOCK_TIME_THRESHOLD:
            for problem in _wait(lock, tx.lock_time + 1, daa_score):
                seconds = looks_like_seconds(tx.lock_time)
                hint = "; if it is a time in seconds, make it milliseconds" if seconds else ""
                yield problem._replace(message=problem.message + hint)
        elif median_time and looks_like_seconds(median_time):
            message = f"the median time {median_time} seems to be in seconds; give milliseconds"
            yield lock._replace(message=message, kind="undecided")
        else:
            yield from _wait(lock, tx.lock_time + 1, median_time, "median time")
    for index, each in enumerate(tx.inputs):
        enabled = not each.sequence & SEQUENCE_DISABLED
        age = each.sequence & SEQUENCE_MASK if enabled else 0
        if each.coin and each.coin.is_coinbase:
            message = f"input {index} spends a mining reward, so it is"
            lock = Problem("ImmatureCoinbaseSpend", message, input=index)
            yield from _mature(lock, each.coin, COINBASE_MATURITY, daa_score)
        if each.coin and age:
            message = f"the relative lock of {age:,} makes input {index}"
            lock = Problem("SequenceLockConditionsAreNotMet", message, input=index)
            yield from _mature(lock, each.coin, age, daa_score)
        elif each.coin and each.coin.daa_score and daa_score is not None and enabled:
            # Even a lock of zero keeps a UTXO from being spent before it exists.
            message = f"the UTXO of input {index} is newer than the chain, which makes it"
            lock = Problem("SequenceLockConditionsAreNotMet", message, input=index)
            yield from _mature(lock, each.coin, 0, daa_score)


def _mature(lock: Problem, coin: Coin, age: int, now: int | None) -> Iterator[Problem]:
    if coin.daa_score is None:
        message = f"{lock.message} valid {age:,} after its UTXO's DAA score, which is missing; "
        message += "give the UTXO with --utxos or --node"
        yield lock._replace(message=message, kind="undecided")
    else:
        # The node reads an unconfirmed UTXO's score as −1, so its lock passes on any older chain.
        born = -1 if coin.daa_score == UNCONFIRMED else coin.daa_score
        yield from _wait(lock, born + age, now)


def _wait(
    lock: Problem, start: int, now: int | None, clock: str = "DAA score"
) -> Iterator[Problem]:
    message = f"{lock.message} valid from {clock} {start}"
    if now is None:
        yield lock._replace(
            message=f"{message}; give {_OPTIONS[clock]} to decide", kind="undecided"
        )
    elif now < start:
        seconds = (start - now) // _TICKS_A_SECOND[clock]
        wait = f", about {timedelta(seconds=seconds)} too early" if 0 < seconds < 10**10 else ""
        yield lock._replace(message=f"{message}, and it is now {now}{wait}")
