"""The least and the most that a path can cost."""

from dataclasses import replace

from kforge_script.engine.machine import MAX_ITEM_SIZE
from kforge_script.engine.meter import UNITS_PER_SIGNATURE, least_budget
from kforge_script.engine.ops.hashes import UNITS_PER_HASHED_BYTE
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import sig_ops_of
from kforge_script.paths.report import SpendCost
from kforge_script.paths.terms import INPUT_COUNT, OUTPUT_COUNT, Range, term
from kforge_script.rules.consensus import MAX_INPUTS, MAX_OUTPUTS
from kforge_script.script import push
from kforge_script.script.instructions import push_data
from kforge_script.tx import Binding, Input, Outpoint, Output, ScriptPublicKey, Transaction, mass_of
from kforge_script.tx.mass import MAX_BUDGET, MAX_COMPUTE_MASS, size_of

LEAST, MOST = 0, 1

_LOCK_UNITS = 33  # the lock pushes the script's hash, and then true
P2PK_SIZE, _P2SH_SIZE = 34, 35
_NOWHERE = Outpoint(bytes(32), 0)
KEY_WITNESS = push(bytes(65))
_BINDING = Binding(0, bytes(32))


def is_bounded(size: Range) -> bool:
    return size[0] == size[1] or size[1] < MAX_ITEM_SIZE // 2


def cost_range(ending: Ending) -> tuple[SpendCost, SpendCost | None]:
    sizes = [ending.sizes[each] for each in (*ending.items, *ending.state.rates)]
    bounded = all(map(is_bounded, sizes)) and ending.state.spare_units < MAX_ITEM_SIZE // 2
    return _cost(ending, LEAST), _cost(ending, MOST) if bounded else None


def _cost(ending: Ending, end: int) -> SpendCost:
    """Version 0, as the builder chooses, unless the path needs version 1."""
    if not _bound_outputs(ending) and ending.facts.range(term("OpTxVersion"))[0] < 1:
        cost = cost_in(ending, end, version=0)
        if cost.sig_op_count is not None and cost.mass.compute <= MAX_COMPUTE_MASS:
            return cost
    return cost_in(ending, end, version=1)


def cost_in(ending: Ending, end: int, version: int) -> SpendCost:
    state = ending.state
    sig_ops = sum(sig_ops_of(ending.facts, check)[end] for check in state.checks)
    sig_ops += state.merged_sig_ops[end]
    units = state.units + end * state.spare_units + sig_ops * UNITS_PER_SIGNATURE
    units += sum(rate * ending.sizes[each][end] for each, rate in state.rates.items())
    units += _LOCK_UNITS + UNITS_PER_HASHED_BYTE["OpBlake2b"] * len(ending.script)
    budget, count = least_budget(units, 1), least_budget(units, 0)
    own = Input(_NOWHERE, b"", 0, count or 0, MAX_BUDGET if budget is None else budget)
    tx = _smallest(
        ending, replace(own, signature_script=bytes(_witness_size(ending, end))), version
    )
    return SpendCost(sig_ops, units, budget, count, version, size_of(tx), mass_of(tx))


def _witness_size(ending: Ending, end: int) -> int:
    """The size of the signature script. One byte may stand for itself, or need a length."""
    total = len(push_data(ending.script))
    for each in ending.items:
        size, value = ending.sizes[each][end], ending.facts.resolved(each).value
        if value is not None and size == 1:
            total += len(push(value))
        else:
            total += 1 if size == 1 and end == LEAST else len(push_data(bytes(size)))
    return total


def _bound_outputs(ending: Ending) -> int:
    """How many outputs must carry a covenant binding."""
    counts = [
        ending.facts.range(n)[0] for n in ending.named("OpAuthOutputCount", "OpCovOutputCount")
    ]
    kinds = ("OpAuthOutputIdx", "OpCovOutputIdx", "OpOutputCovenantId", "OpOutputAuthorizingInput")
    return min(MAX_OUTPUTS, max(*counts, *(len(ending.named(kind)) for kind in kinds)))


def _smallest(ending: Ending, own: Input, version: int) -> Transaction:
    """Any other input that the path needs is taken to spend a key's UTXO."""
    facts, bound = ending.facts, _bound_outputs(ending)
    other = Input(_NOWHERE, KEY_WITNESS, 0, 1, least_budget(UNITS_PER_SIGNATURE, 1) or 0)
    inputs = (own, *[other] * (min(facts.range(INPUT_COUNT)[0], MAX_INPUTS) - 1))
    scripts = {
        ending.index(r.args[0]): ending.sizes[r][0] - 2 for r in ending.named("OpTxOutputSpk")
    }
    sizes = [min(max(size, P2PK_SIZE), _P2SH_SIZE) for size in scripts.values()]
    count = min(max(1, bound, len(sizes), facts.range(OUTPUT_COUNT)[0]), MAX_OUTPUTS)
    sizes += [P2PK_SIZE] * (count - len(sizes))
    outputs = tuple(
        Output(1, ScriptPublicKey(bytes(size)), _BINDING if nth < bound else None)
        for nth, size in enumerate(sizes)
    )
    payload = min(facts.range(term("OpTxPayloadLen"))[0], MAX_ITEM_SIZE)
    return Transaction(inputs, outputs, version, payload=bytes(payload))
