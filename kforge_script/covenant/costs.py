"""What each branch of a compiled template costs, and refusing one that no block could hold."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from kforge_script.contract import Branch, Contract, Source
from kforge_script.errors import RefusedError, UndecidedError

if TYPE_CHECKING:
    from kforge_script.paths import Path, SpendCost

# The shapes that have passed, so that a server which compiles all day walks each of them once.
_MINABLE: WeakKeyDictionary[Source, set[tuple[object, ...]]] = WeakKeyDictionary()


class TooHeavyError(RefusedError):
    """A branch could never be mined."""


class BranchCost(NamedTuple):
    """The cheapest and the dearest spend of one form of a branch. `most` is None if unbounded."""

    branch: Branch
    least: SpendCost
    most: SpendCost | None


def branch_costs(contract: Contract) -> list[BranchCost]:
    """In the order of the source. A branch that no spend can take is left out."""
    from kforge_script.paths import spend_paths

    found = spend_paths(contract)
    if not found.complete:
        raise UndecidedError(f"{contract.name} has too many paths to price them all")
    return costs_from(contract, found.paths)


def costs_from(contract: Contract, paths: Iterable[Path]) -> list[BranchCost]:
    forms: dict[tuple[str | None, ...], list[Path]] = {}
    for path in paths:
        forms.setdefault((path.branch, *(each.name for each in path.witness)), []).append(path)
    taken = (
        (b, forms.get((b.name, *(each.name for each in b.witness)))) for b in contract.branches
    )
    return [_spanned(branch, its_paths) for branch, its_paths in taken if its_paths]


def _spanned(branch: Branch, paths: list[Path]) -> BranchCost:
    def weight(cost: SpendCost) -> tuple[int, int]:
        return cost.mass.charged, cost.script_units

    bounded = [path.most for path in paths if path.most]
    most = max(bounded, key=weight) if len(bounded) == len(paths) else None
    return BranchCost(branch, min((path.least for path in paths), key=weight), most)


def refuse_heavy(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.branch and path.least.excess:
            raise TooHeavyError(
                f"branch {path} is too heavy to mine: it needs {path.least.excess}; "
                "a UTXO that depends on it could never be spent"
            )


def minable(contract: Contract) -> Contract:
    """The contract, unless a path is found that is too heavy for a block.

    With too many paths to follow, one may be missed. `branch_costs` says when that is so.
    """
    passed = _MINABLE.setdefault(contract.source, set())
    # A small number may be a count or a switch. Any other value weighs by its size.
    shape = (
        *(contract.values[each.name] for each in contract.fields if each.role == "option"),
        *((name, push if len(push) <= 2 else len(push)) for name, push in contract.pushes.items()),
    )
    if shape not in passed:
        from kforge_script.paths import spend_paths

        refuse_heavy(spend_paths(contract).paths)
        passed.add(shape)
    return contract
