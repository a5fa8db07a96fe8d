"""Sending a transaction until it is mined, and raising its fee by RBF when there is cause."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from kforge_script.build.fees import fee_rate_of
from kforge_script.chain.interface import Chain, Clock, broadcast
from kforge_script.errors import RefusedError
from kforge_script.rules import RejectedError
from kforge_script.tx import SOMPI_PER_KAS, Transaction
from kforge_script.tx.mass import MINIMUM_FEE_RATE

RESEND_AFTER = 5

# The grams that a censor must pay for in each block: fifty small spends fill its lanes (KIP-21).
CENSORING_MASS = 28_650

# Less than this at stake is defended as if it were this much. That costs nothing extra until the
# last minutes, and then gets a small payout through a crowd that fee estimates do not show.
_LEAST_DEFENDED = 100 * SOMPI_PER_KAS

_HEADROOM = Fraction(5, 4)

# Builds the same spend at a fee rate, or raises `RefusedError` if it is too dear.
Rebuild = Callable[[Fraction], Transaction]


def try_broadcast(chain: Chain, tx: Transaction) -> bool:
    """A refusal is ordinary here: a rival pays more, or the UTXO has just been spent."""
    try:
        broadcast(chain, tx)
    except RejectedError:
        return False
    return True


def deterrent_rate(at_stake: int, blocks_left: int) -> Fraction:
    """The fee rate at which censoring every block that is left costs what is at stake."""
    return Fraction(max(at_stake, _LEAST_DEFENDED), CENSORING_MASS * max(1, blocks_left))


class Sender:
    """Call `push` until the UTXO is seen to be spent. `tx` is the strongest form so far.

    A transaction that is passed over has its rate doubled once. Beyond that it pays only what
    congestion asks, or what deters a censor who gains `at_stake` if `deadline` passes.
    """

    def __init__(
        self,
        tx: Transaction,
        rebuild: Rebuild | None = None,
        *,
        at_stake: int = 0,
        deadline: int | None = None,
    ) -> None:
        self._first = self.tx = tx
        self._rebuild, self._at_stake, self._deadline = rebuild, at_stake, deadline
        self.taken: Transaction | None = None
        self.sent_at: int | None = None
        self._priced_at: int | None = None
        self._refused = False

    def push(self, chain: Chain, clock: Clock) -> Transaction | None:
        """Gives the form that the node has just taken for the first time, if there is one."""
        if self.sent_at is not None and abs(clock.now - self.sent_at) < RESEND_AFTER:
            return None
        left = None if self._deadline is None else self._deadline - clock.latest
        patience = 30 if left is None else max(RESEND_AFTER, min(30, left // 40))
        if self._priced_at is None:
            self._priced_at = clock.now
        elif self._rebuild and abs(clock.now - self._priced_at) >= patience:
            self.tx = self._repriced(self._rebuild, chain, left and left - patience)
            self._priced_at = clock.now
        self._refused = not try_broadcast(chain, self.tx)
        if self._refused and self.tx is not self._first:
            try_broadcast(chain, self._first)  # in case the UTXO that pays the fee has gone
        self.sent_at = clock.now
        if self._refused or self.tx is self.taken:
            return None
        self.taken = self.tx
        return self.tx

    def _repriced(self, rebuild: Rebuild, chain: Chain, left: int | None) -> Transaction:
        held = fee_rate_of(self.tx)
        needed = chain.fee_rate()
        if left is not None:
            needed = max(needed, deterrent_rate(self._at_stake, left))
        doubled = 2 * max(fee_rate_of(self._first), Fraction(MINIMUM_FEE_RATE))
        rates = []
        if held < doubled or held <= needed:
            wanted = max(doubled, needed * _HEADROOM)
            rates = [wanted, *(rate for rate in (2 * held, held * _HEADROOM) if rate < wanted)]
        for rate in rates + [held] * (self._refused and self.tx is not self._first):
            with suppress(RefusedError):
                return rebuild(rate)
        return self.tx
