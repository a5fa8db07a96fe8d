"""What a transaction weighs, and the least that it must pay (the node's `mass/mod.rs`)."""

from collections.abc import Sequence
from typing import NamedTuple

from kforge_script.tx.parts import Coin, Output
from kforge_script.tx.transaction import Transaction

MAX_COMPUTE_MASS = 500_000
MAX_TRANSIENT_MASS = 1_000_000
MAX_STORAGE_MASS = 500_000

MINIMUM_FEE_RATE = 100  # sompi a gram
TRANSIENT_GRAMS_PER_BYTE = 4
GRAMS_PER_SCRIPT_BYTE = 10
GRAMS_PER_SIG_OP = 1_000
GRAMS_PER_BUDGET = 100
MAX_BUDGET = 65_535
STORAGE_CONSTANT = 10**12

_FIXED_SIZE, _INPUT_SIZE, _OUTPUT_SIZE, _BINDING_SIZE, _BUDGET_SIZE = 94, 52, 18, 34, 2


class Mass(NamedTuple):
    """In grams. `storage` is None where a UTXO is unknown or an amount is zero."""

    compute: int
    transient: int
    storage: int | None

    @property
    def charged(self) -> int:
        """The mass that the relay minimum prices. Storage plays no part."""
        return max(self.compute, self.transient // 2)

    @property
    def ranked(self) -> int:
        """The mass that priority and replacement divide the fee by."""
        return max(self.charged, self.storage or 0)

    @property
    def minimum_fee(self) -> int:
        return self.charged * MINIMUM_FEE_RATE


def p2pk_input_mass(version: int) -> Mass:
    """What one more signed input adds: a push of 65 bytes, and one signature check."""
    size = _INPUT_SIZE + 66 + (_BUDGET_SIZE if version else 0)
    return Mass(size + GRAMS_PER_SIG_OP, size * TRANSIENT_GRAMS_PER_BYTE, 0)


def output_mass(script_size: int) -> Mass:
    """What one more output adds, apart from storage."""
    size = _OUTPUT_SIZE + script_size
    compute = size + GRAMS_PER_SCRIPT_BYTE * (2 + script_size)
    return Mass(compute, size * TRANSIENT_GRAMS_PER_BYTE, 0)


def size_of(tx: Transaction) -> int:
    """The node's estimate of the serialized size, in bytes."""
    size = _FIXED_SIZE + len(tx.payload)
    for each in tx.inputs:
        size += _INPUT_SIZE + len(each.signature_script) + (_BUDGET_SIZE if tx.version else 0)
    for output in tx.outputs:
        size += _OUTPUT_SIZE + len(output.script.script) + (_BINDING_SIZE if output.covenant else 0)
    return size


def mass_of(tx: Transaction) -> Mass:
    if tx.is_coinbase:
        return Mass(0, 0, 0)
    size = size_of(tx)
    scripts = sum([2 + len(output.script.script) for output in tx.outputs])
    if tx.version:
        execution = GRAMS_PER_BUDGET * sum([each.compute_budget for each in tx.inputs])
    else:
        execution = GRAMS_PER_SIG_OP * sum([each.sig_op_count or 0 for each in tx.inputs])
    return Mass(
        size + GRAMS_PER_SCRIPT_BYTE * scripts + execution,
        size * TRANSIENT_GRAMS_PER_BYTE,
        storage_mass(tx.coins or (), tx.outputs),
    )


def _slots(entry: Coin | Output) -> int:
    """How many 100-byte slots a UTXO fills in the node's database."""
    return (63 + len(entry.script.script) + (32 if entry.covenant_id else 0) + 99) // 100


def storage_weight(entry: Coin | Output) -> int:
    """What one UTXO adds to storage mass when it is made. Small ones are heavy."""
    return STORAGE_CONSTANT * _slots(entry) ** 2 // entry.amount


def storage_mass(coins: Sequence[Coin], outputs: Sequence[Output]) -> int | None:
    """KIP-9: the weight of the outputs, less a credit for the UTXOs that go."""
    if not coins:
        return None
    try:
        weight, credit = sum(map(storage_weight, outputs)), sum(map(storage_weight, coins))
    except ZeroDivisionError:
        return None
    if (slots_in := sum(map(_slots, coins))) > 1:
        slots_out = sum(map(_slots, outputs))
        if not (slots_out == 1 or slots_in == slots_out == 2):
            mean = max(1, sum(coin.amount for coin in coins) // slots_in)
            credit = slots_in * (STORAGE_CONSTANT // mean)
    return max(0, weight - credit)
