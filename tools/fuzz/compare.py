"""Holding our results against the reference's."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kforge_script.engine import Run, run_input
from kforge_script.engine.machine import EXCEEDED
from kforge_script.tx import Transaction, mass_of, signature_hash
from kforge_script.tx.mass import size_of
from kforge_script.tx.transaction import genesis_id
from tools.fuzz.cases import KNOWN_CHAIN, case
from tools.fuzz.values import CHAIN
from tools.reference_engine import judge

Judgement = dict[str, Any]
Pairs = Iterator[tuple[str, object, object]]

_BATCH = 500


def fuzz(seeds: range, tally: Counter[str]) -> Iterator[str]:
    """Yield each disagreement, with the seed of its case."""
    for start in range(0, len(seeds), _BATCH):
        batch = seeds[start : start + _BATCH]
        cases = list(map(case, batch))
        for seed, tx, theirs in zip(batch, cases, judge(cases, CHAIN), strict=True):
            found = disagreements(tx, theirs, tally)
            tally.update({"transactions": 1, "transactions that disagree": int(bool(found))})
            yield from (f"case {seed}, {each}" for each in found)


def disagreements(tx: Transaction, theirs: Judgement, tally: Counter[str]) -> list[str]:
    """Where we differ from a reference that had the made-up chain. `tally` counts what was seen."""
    pairs = list(whole_pairs(tx, theirs))
    tally["transactions with bad covenant bindings, so no script ran"] += "covenantError" in theirs
    for index, expected in enumerate(theirs.get("inputs", ())):
        pairs += _input_pairs(tx, index, expected, tally)
    return [f"{what}: we say {ours}, the node {node}" for what, ours, node in pairs if ours != node]


def whole_pairs(tx: Transaction, theirs: Judgement) -> Pairs:
    yield "id", tx.id.hex(), theirs["id"]
    yield "hash", tx.hash.hex(), theirs["hash"]
    yield "size", size_of(tx), theirs["size"]
    yield "mass", mass_of(tx)._asdict(), theirs["mass"]
    yield "bindings", _binding_error(tx), theirs.get("covenantError")
    for index, expected in enumerate(theirs.get("inputs", ())):
        for field, ecdsa in (("sighash", False), ("sighashEcdsa", True)):
            for hash_type, digest in expected.get(field, {}).items():
                yield field, signature_hash(tx, index, int(hash_type), ecdsa).hex(), digest


def _binding_error(tx: Transaction) -> str | None:
    if any(o.covenant and o.covenant.authorizing_input >= len(tx.inputs) for o in tx.outputs):
        return "AuthInputOutOfBounds"
    geneses = tx.covenants.geneses.items()
    if any(claimed != genesis_id(tx, author, outputs) for (author, claimed), outputs in geneses):
        return "WrongGenesisCovenantId"
    return None


def _input_pairs(tx: Transaction, index: int, expected: Judgement, tally: Counter[str]) -> Pairs:
    run = run_input(tx, index, oracle=KNOWN_CHAIN)
    free = expected.get("unlimited", expected)
    tally["inputs"] += 1
    tally[f"inputs that end in {expected['error'] or 'a pass'}"] += 1
    yield "assumptions", run.assumptions, ()
    yield from _exact_pairs(run, expected, free)
    if b"\xd4" in run.script and (blind := run_input(tx, index)).assumptions != run.assumptions:
        tally["inputs run again without the chain"] += 1
        tally["inputs run again without the chain, and failed for certain"] += bool(blind.error)
        yield from _soundness_pairs(blind, expected)


def _exact_pairs(run: Run, expected: Judgement, free: Judgement) -> Pairs:
    yield "error", run.error, expected["error"]
    yield "passes without a limit", run.completed, free["error"] is None
    if free["error"] != EXCEEDED:
        yield "units", run.script_units, free["scriptUnits"]
    if "stack" in expected:
        yield "stack", [item.hex() for item in run.stack], expected["stack"]


def _soundness_pairs(run: Run, expected: Judgement) -> Pairs:
    if run.error:
        yield f"fails whatever the answers ({run.error})", True, expected["error"] is not None
