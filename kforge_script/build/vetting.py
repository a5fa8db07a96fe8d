"""The last look at a built transaction: the node must take it, and it must waste no money."""

from kforge_script.build.fees import FeePolicy
from kforge_script.build.selection import InsufficientFundsError
from kforge_script.engine import Oracle
from kforge_script.errors import RefusedError
from kforge_script.rules import Report
from kforge_script.tx import SOMPI_PER_KAS, format_kas

# Without `max_fee`, a fee may be this much, or twice the relay minimum where that is more.
DEFAULT_MAX_FEE = SOMPI_PER_KAS // 10

# An output of 0.02 KAS fills a block's storage alone, so change about that small cannot be kept.
MAX_FORFEIT = SOMPI_PER_KAS // 40


def vet(report: Report, policy: FeePolicy, forfeited: int, oracle: Oracle) -> None:
    fee, due = report.fee or 0, policy.due(report.mass)
    if fee < 0:
        raise InsufficientFundsError(due - fee)
    if faults := report.faults:
        from kforge_script.contract import rejection  # a plain payment starts faster without it

        raise rejection(report.transaction, faults, oracle=oracle)
    if fee < due:
        raise InsufficientFundsError(due - fee)
    if not report.transaction.outputs:
        raise RefusedError(
            f"nothing would be paid out: all {format_kas(fee)} would go to the miner"
        )
    if policy.fee not in (None, fee):
        left = format_kas(fee - due)
        raise RefusedError(f"the fee would be {left} more than asked, as that cannot be change")
    if forfeited > MAX_FORFEIT and policy.limit is None:
        raise RefusedError(
            f"change of {format_kas(forfeited)} is too heavy to keep beside these outputs at this "
            "fee rate; add a UTXO, or let the miner have it with max_fee"
        )
    limit_fee(fee, report.minimum_fee, policy.limit)


def limit_fee(fee: int, minimum: int, limit: int | None) -> None:
    if limit is not None and fee > limit:
        raise RefusedError(
            f"a fee of {format_kas(fee)} is over max_fee (--max-fee), {format_kas(limit)}"
        )
    if limit is None and fee > max(DEFAULT_MAX_FEE, 2 * minimum):
        raise RefusedError(
            f"a fee of {format_kas(fee)} is absurd where {format_kas(minimum)} would do; "
            "send the rest somewhere, or allow the fee with max_fee (--max-fee)"
        )
