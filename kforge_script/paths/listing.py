"""Listing the paths of a script, each under the branch and the names that its source gives."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from kforge_script.contract import Branch, Contract, Field
from kforge_script.contract.branches import Turns
from kforge_script.engine import run_input
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.paths.costs import cost_range
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.report import Path, Paths, WitnessItem
from kforge_script.paths.terms import ANY_SIZE, NUMBER_SIZE, Range, constant, term
from kforge_script.paths.walk import Walk
from kforge_script.paths.wording import Wording
from kforge_script.script import pushed_items
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.tx import Coin, ScriptPublicKey, Transaction

# What it takes to judge and describe a path, in the walk's measure.
_WORK_PER_PATH, _WORK_PER_TERM, _PAIRS_PER_WORK = 60, 6, 60

_NUMBERS = ("number", "sompi", "daa", "daa_score", "time", "int", "temporal")
_SIZES = dict.fromkeys(_NUMBERS, NUMBER_SIZE) | {"bool": (0, 1), "address": (36, 37)}


def spend_paths(script: bytes | Contract) -> Paths:
    contract = script if isinstance(script, Contract) else None
    walk = Walk(script.script if isinstance(script, Contract) else script)
    paths = tuple(path for each in endings(walk) for _, path in described(each, contract))
    return Paths(paths, walk.complete)


def endings(walk: Walk) -> Iterator[Ending]:
    for state in walk:
        # At worst, a rule reads every term for each claim.
        if not walk.affords(len(state.made) * len(state.facts.claims) // _PAIRS_PER_WORK):
            return
        try:
            ending = Ending(walk.script, state)
        except ImpossibleError as error:
            walk.work += _WORK_PER_TERM * len(state.made)
            walk.dead_end = len(walk.script), str(error)
        else:
            walk.work += _WORK_PER_PATH + _WORK_PER_TERM * len(ending.terms)
            yield ending


def described(ending: Ending, contract: Contract | None) -> Iterator[tuple[Branch | None, Path]]:
    """The path once for each branch that can take it, or else once with names of our own."""
    matches: list[tuple[Branch | None, Ending]] = list(branches_taking(ending, contract))
    for branch, narrowed in matches or [(None, ending)]:
        words = wording(narrowed, contract, branch)
        path = Path(
            branch.name if branch else None,
            tuple(words.witness()),
            tuple(words.locks()),
            tuple(dict.fromkeys(words.demands())),
            *cost_range(narrowed),
            ending.state.turns,
            ending.state.merged,
        )
        yield branch, path


def wording(ending: Ending, contract: Contract | None, branch: Branch | None) -> Wording:
    """A value is left unnamed if it is small or shared, as its name might then be wrong."""
    names: dict[bytes, list[str]] = {}
    for name, item in contract.items.items() if contract else ():
        names.setdefault(item, []).append(name)
    known = {item: each[0] for item, each in names.items() if len(each) == 1 and len(item) > 1}
    return Wording(ending, known, [each.name for each in branch.witness] if branch else None)


def branches_taking(ending: Ending, contract: Contract | None) -> Iterator[tuple[Branch, Ending]]:
    """Each with the path as its fields narrow it."""
    if contract is None:
        return
    known = [(ending.facts.resolved(each).value, ending.facts.range(each)) for each in ending.items]
    for branch in contract.branches:
        if len(branch.witness) != len(known) or any(map(_rules_out, known, branch.witness)):
            continue
        if all(contract.allows(branch.name, *turn) for turn in ending.state.turns.items()):
            with suppress(ImpossibleError):
                yield branch, _narrowed(ending, branch)


def _rules_out(known: tuple[bytes | None, Range], field: Field) -> bool:
    """A quick test of a selector, as narrowing every path to every branch would be slow."""
    (value, (low, high)), selector = known, field.constant
    if selector is None or value is not None:
        return selector not in (None, value)
    return len(selector) <= MAX_NUMBER_SIZE and not low <= constant(selector).shift <= high


def _narrowed(ending: Ending, branch: Branch) -> Ending:
    state = ending.state.copy()
    for item, field in zip(ending.items, branch.witness, strict=True):
        low, high = _size_of(field)
        # A signature that the path does without is given as the empty item.
        unsigned = low > 1 and any(
            item in check.args and not state.facts.truth(check) for check in state.checks
        )
        state.facts.limit_size(item, 0 if unsigned else low, high)
        if field.constant is not None:
            state.facts.assume(term("OpEqual", item, constant(field.constant)), True)
    return Ending(ending.script, state)


def _size_of(field: Field) -> Range:
    if field.constant is not None:
        return ANY_SIZE
    size = field.type.size
    return (size, size) if size else _SIZES.get(field.type.name, ANY_SIZE)


def path_taken(tx: Transaction, index: int) -> Path | None:
    """The path of an input that spends a script hash: its `witness` names the items in order.

    The UTXO need not be known, and the spend need not pass: past a failure, the path is the one
    that suits and uses the most items. None if no path has that many.
    """
    spend = tx.inputs[index]
    pushed = pushed_items(spend.signature_script)
    if not pushed:
        return None
    *items, script = pushed
    if spend.coin is None:
        coin = Coin(spend.outpoint, 1, ScriptPublicKey.pay_to_script(script))
        tx = tx.with_input(index, coin=coin)
    turns = Turns(script)
    run_input(tx, index, hook=turns, limit=MAX_UNITS)
    best, best_fit = None, (-1, -1)
    for path in _paths_turning(script, tuple(turns.items())):
        if len(path.witness) == len(items) and (fit := _fit(path, items)) > best_fit:
            best, best_fit = path, fit
        if best_fit == (len(items), len(items)):
            break
    return best


@lru_cache(maxsize=64)  # A batch repeats its scripts.
def _paths_turning(script: bytes, turns: tuple[tuple[int, bool], ...]) -> tuple[Path, ...]:
    walk = Walk(script, dict(turns))
    return tuple(path for each in endings(walk) for _, path in described(each, None))


def _fit(path: Path, items: list[bytes]) -> tuple[int, int]:
    """How many of the items suit the path, and for how many it has a use."""
    used = sum(each.kind != "unused" for each in path.witness)
    return sum(map(WitnessItem.admits, path.witness, items)), used
