"""What every chain offers, and what follows from that alone."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

from kforge_script.build.builder import script_of
from kforge_script.chain.refusals import ALREADY_KNOWN
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.rules import RejectedError
from kforge_script.rules.locks import COINBASE_MATURITY
from kforge_script.tx import Address, Coin, Outpoint, ScriptPublicKey, Transaction

# In DAA score. A node that lags by more is not keeping pace.
TOLERABLE_LAG = 300


class HasAddress(Protocol):
    @property
    def address(self) -> Address: ...


Holder = Address | ScriptPublicKey | HasAddress


class Block(NamedTuple):
    """A block of the selected chain, and what it accepted, in order and without mining rewards.

    The spent UTXOs are left out near a script that has no address, and far behind a busy tip.
    There, too, a transaction that was mined with several witnesses comes in each of its forms.
    """

    hash: bytes
    daa_score: int
    transactions: Sequence[Transaction]


class Changes(NamedTuple):
    """Blocks that a reorg removed, newest first, then blocks added, oldest first."""

    removed: Sequence[bytes]
    added: Sequence[Block]


class Clock(NamedTuple):
    """The node's DAA score, and how far the real chain may be ahead of it."""

    now: int
    lag: int = 0

    @property
    def latest(self) -> int:
        """Judge a deadline by this, and depth by `now`."""
        return self.now + self.lag


class HistoryUnavailableError(UndecidedError):
    def __init__(self, block: bytes) -> None:
        super().__init__(f"block {block.hex()} has been pruned, or belongs to another chain")


class NotMinedError(RefusedError):
    def __init__(self, tx: Transaction) -> None:
        super().__init__(
            f"transaction {tx.id.hex()} entered the mempool, and no block takes it: it has a "
            "relative lock on a UTXO that was still pending, or it spends from one that is gone"
        )


class Chain(Protocol):
    @property
    def network(self) -> str: ...

    def daa_score(self) -> int:
        """The score against which the mempool judges locks."""

    def median_time(self) -> int:
        """The time against which it judges them, in milliseconds."""

    def lag(self) -> int:
        """The age of the newest block, in DAA score. A node calls 6,600 of them "synced"."""

    def fee_rate(self) -> Fraction:
        """The sompi a gram that get a transaction into the next blocks."""

    def tip(self) -> bytes:
        """The newest block of the selected chain."""

    def submit(self, tx: Transaction) -> None:
        """Add to the mempool, or raise `RejectedError`. Any conflict is refused."""

    def replace(self, tx: Transaction) -> None:
        """Take the place of exactly one pending transaction, at a strictly higher fee rate."""

    def coins(self, holders: Holder | Iterable[Holder]) -> list[Coin]:
        """The confirmed UTXOs of these scripts, those that the mempool spends among them."""

    def pending(self, transaction_id: bytes) -> Transaction | None:
        """The transaction, if it waits in the mempool."""

    def pending_spends(self, holders: Holder | Iterable[Holder]) -> list[Transaction]:
        """What the mempool spends from these scripts. The spent UTXOs may be left out."""

    def changes(self, since: bytes | None) -> Changes:
        """The next stretch of history after a block, or for None from the oldest still held."""

    def with_spent_utxos(self, block: bytes, tx: Transaction) -> Transaction:
        """A second try at the UTXOs that `changes` could not give for this block's transaction."""


def script_held(holder: Holder) -> ScriptPublicKey:
    return script_of(getattr(holder, "address", holder))  # type: ignore[arg-type]


def scripts_held(holders: Holder | Iterable[Holder]) -> list[ScriptPublicKey]:
    several = holders if isinstance(holders, Iterable) else [holders]
    return list(dict.fromkeys(map(script_held, several)))


def replace_coins(tx: Transaction, coins: Sequence[Coin | None]) -> Transaction:
    """The transaction with these UTXOs on its inputs. It is the same object if it has them."""
    if [each.coin for each in tx.inputs] == coins:
        return tx
    inputs = [
        dataclasses.replace(each, coin=_keeping_origin(coin, each.coin))
        for each, coin in zip(tx.inputs, coins, strict=True)
    ]
    return dataclasses.replace(tx, inputs=tuple(inputs))


def _keeping_origin(new: Coin | None, old: Coin | None) -> Coin | None:
    if new and old and old.script.origin and old.script == new.script:
        return dataclasses.replace(new, script=old.script)
    return new


def broadcast(chain: Chain, tx: Transaction) -> bool:
    """Submit, or replace where there is a conflict. One already known gives False."""
    try:
        chain.submit(tx)
    except RejectedError as error:
        rule = error.problems[0].rule
        if rule in ALREADY_KNOWN:
            return False
        if rule != "RejectDoubleSpendInMempool":
            raise
        chain.replace(tx)
    return True


def spent_by(
    transactions: Iterable[Transaction], replacing: Outpoint | None = None
) -> set[Outpoint]:
    """A spend of `replacing` is about to be replaced, so it counts for nothing."""
    spends = ({each.outpoint for each in tx.inputs} for tx in transactions)
    return set().union(*(spent for spent in spends if replacing not in spent))


def spendable_coins(chain: Chain, holder: Holder, replacing: Outpoint | None = None) -> list[Coin]:
    """The confirmed UTXOs that are mature, and not `spent_by` what is in the mempool."""
    busy = spent_by(chain.pending_spends(holder), replacing)
    latest_reward = chain.daa_score() - COINBASE_MATURITY
    return [
        coin
        for coin in chain.coins(holder)
        if coin.outpoint not in busy
        and not (coin.is_coinbase and (coin.daa_score or 0) > latest_reward)
    ]


def accepted_since(chain: Chain, since: bytes | None) -> Iterator[Changes]:
    """Every stretch of history from a block up to the present."""
    horizon = chain.daa_score()
    while True:
        changes = chain.changes(since)
        yield changes
        # A busy chain never runs out of new blocks, so stop at those that came after we began.
        if not changes.added or changes.added[-1].daa_score >= horizon:
            return
        since = changes.added[-1].hash
