"""Why nodes would refuse every spend on a path, though its script passes."""

from collections.abc import Iterator

from kforge_script.audit.guards import output_scripts
from kforge_script.paths.costs import LEAST, cost_in
from kforge_script.paths.ending import Ending
from kforge_script.paths.terms import INPUT_COUNT, Term, pieces, term
from kforge_script.tx import Output, ScriptPublicKey
from kforge_script.tx.mass import MAX_STORAGE_MASS, storage_weight
from kforge_script.tx.parts import STANDARD_FORMS

# What the path demands, the usual fix, and the term to point at.
Refusal = tuple[str, str, Term]

_RAISE_IT = "raise the small output, or merge it with another"
_FORMS = [(bytes(2) + head, size, tail) for head, size, tail in STANDARD_FORMS.values()]


def refusals(ending: Ending) -> Iterator[Refusal]:
    for _, read, payee in output_scripts(ending):
        if read.op == "OpTxOutputSpk" and payee and not _may_be_standard(ending, read, payee):
            fix = "pay a key or a script hash, with the two version bytes 0x0000 in front"
            yield "an output whose script is not standard", fix, read
    version = term("OpTxVersion")
    if ending.facts.range(version)[0] > 1:
        yield "a transaction version that does not exist", "allow version 0 or 1", version
    for read in ending.named("OpTxOutputAmount"):
        if ending.facts.range(read)[1] == 0:
            yield "an output of no value", "leave that output out", read
    yield from (dust := list(_dust(ending)))
    # With a second input, the spender could bring a fee, or another UTXO's storage credit.
    if ending.facts.range(INPUT_COUNT)[1] == 1:
        yield from _starved(ending)
        yield from () if dust else _small_outputs(ending)


def _may_be_standard(ending: Ending, read: Term, payee: Term) -> bool:
    low, high = ending.sizes[read]
    parts = [ending.facts.resolved(each).value for each in pieces(payee)]
    known = [*parts, None].index(None), [*parts[::-1], None].index(None)
    start = b"".join(filter(None, parts[: known[0]]))
    end = b"".join(filter(None, parts[len(parts) - known[1] :]))
    return any(
        low <= len(head) + size + len(tail) <= high
        and head.startswith(start[: len(head)])
        and end[-1:] in (b"", tail)
        for head, size, tail in _FORMS
    )


def _starved(ending: Ending) -> Iterator[Refusal]:
    if not (limits := _fee_limits(ending)):
        return
    allowed, read = min(limits, key=lambda limit: limit[0])
    costs = (cost_in(ending, LEAST, version) for version in (0, 1))
    needed = min(each.fee for each in costs if each.version or each.sig_op_count is not None)
    if allowed < needed:
        demand = f"one input and a fee of at most {allowed:,} sompi, where {needed:,} is the least"
        yield demand, "leave more for the fee, or allow a second input to pay it", read


def _fee_limits(ending: Ending) -> list[tuple[int, Term]]:
    """Ceilings on the UTXO's amount less the outputs'."""
    facts, limits = ending.facts, []
    coins, outputs = ending.named("OpTxInputAmount"), ending.named("OpTxOutputAmount")
    at_least = ending.same + [
        claim.args[::-1] if holds else claim.args
        for claim, holds in facts.claims.items()
        if claim.op == "OpLessThan"
    ]
    for paid, held in at_least:
        if paid.base and paid.base in outputs and held.base in coins:
            limits.append((paid.shift - held.shift, paid.base))
    for each in ending.named("OpSub"):
        if each.args[0] in coins and each.args[1] in outputs:
            limits.append((facts.range(each)[1], each))
    least = {ending.index(r.args[0]): facts.range(r)[0] for r in outputs}
    paid_out = sum(amount for (base, _), amount in least.items() if base is None)
    return limits + [(facts.range(each)[1] - paid_out, each) for each in coins]


def _weight(amount: int) -> int:
    return storage_weight(Output(max(1, amount), ScriptPublicKey(b"")))


def _dust(ending: Ending) -> Iterator[Refusal]:
    """Outputs that alone outweigh a block. A UTXO is taken to be dust only if it must be."""
    coins = (ending.facts.range(each)[1] for each in ending.named("OpTxInputAmount"))
    credit = max(map(_weight, coins), default=0)
    for read in ending.named("OpTxOutputAmount"):
        most = ending.facts.range(read)[1]
        if most and (mass := _weight(most) - credit) > MAX_STORAGE_MASS:
            demand = f"an output of at most {most:,} sompi, whose storage mass is {mass:,}"
            yield f"{demand}, over {MAX_STORAGE_MASS:,}", _RAISE_IT, read


def _small_outputs(ending: Ending) -> Iterator[Refusal]:
    reads = {ending.index(each.args[0]): each for each in ending.named("OpTxOutputAmount")}
    spans = {read: ending.facts.range(read) for (base, _), read in reads.items() if base is None}
    if not spans:
        return
    coins = [ending.facts.range(each)[0] for each in ending.named("OpTxInputAmount")]
    smallest_coin = max([sum(max(1, low) for low, _ in spans.values()), *coins])
    mass = sum(_weight(high) for _, high in spans.values()) - _weight(smallest_coin)
    if mass > MAX_STORAGE_MASS:
        demand = f"outputs so small that storage mass is {mass:,}, over {MAX_STORAGE_MASS:,}"
        yield demand, _RAISE_IT, min(spans, key=spans.__getitem__)
