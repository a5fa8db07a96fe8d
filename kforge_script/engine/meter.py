"""The price of running a script, in script units, and what buys them.

See kaspa-txscript's `runtime_resource_meter.rs`, and kaspa-consensus-core's `mass/units.rs`.
"""

from kforge_script.tx import Input
from kforge_script.tx.mass import MAX_BUDGET

FREE_UNITS = 9_999
UNITS_PER_GRAM = 100
UNITS_PER_SIGNATURE = 100_000
UNITS_PER_BUDGET = 10_000
MAX_SIG_OP_COUNT = 255

# No input can commit to more, so measuring stops here.
MAX_UNITS = FREE_UNITS + MAX_BUDGET * UNITS_PER_BUDGET


def committed_units(spend: Input, version: int) -> int:
    if version:
        return FREE_UNITS + spend.compute_budget * UNITS_PER_BUDGET
    count = MAX_SIG_OP_COUNT if spend.sig_op_count is None else spend.sig_op_count
    return FREE_UNITS + count * UNITS_PER_SIGNATURE


def least_budget(units: int, version: int) -> int | None:
    """The least compute budget, or in version 0 sigop count, that covers `units`."""
    step, most = (
        (UNITS_PER_BUDGET, MAX_BUDGET) if version else (UNITS_PER_SIGNATURE, MAX_SIG_OP_COUNT)
    )
    budget = max(0, -((FREE_UNITS - units) // step))
    return budget if budget <= most else None
