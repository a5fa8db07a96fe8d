"""Which branch of a contract a witness takes, even where it cheats."""

from collections.abc import Sequence
from typing import NamedTuple

from kforge_script.contract.model import Branch, Contract, Field
from kforge_script.engine import Machine, run_input
from kforge_script.engine.observer import drafting
from kforge_script.engine.run import foresee
from kforge_script.engine.taint import Guess
from kforge_script.script import CODES, is_true
from kforge_script.tx import Transaction

_ENTERS_ON = {CODES["OpIf"]: True, CODES["OpNotIf"]: False}


class Match(NamedTuple):
    """The branches that suit a witness best, and the field of each item where they agree on it."""

    branches: Sequence[Branch]
    fields: list[Field | None]
    exact: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(branch.name for branch in self.branches if branch.name))


class Turns(dict[int, bool]):
    """A hook that notes, by offset, whether each OpIf of a script is entered for certain."""

    def __init__(self, script: bytes) -> None:
        self._script = script

    def __call__(self, machine: Machine, offset: int) -> None:
        enters_on = _ENTERS_ON.get(machine.script[offset])
        if enters_on is None or machine.skipping or machine.path_uncertain:
            return
        top = machine.stack[-1:]
        if machine.script == self._script and top and not isinstance(top[0], Guess):
            self[offset] = is_true(top[0]) == enters_on


def branch_taken(contract: Contract, items: Sequence[bytes], tx: Transaction, index: int) -> Match:
    """The witness decides first, so that a spend which fails early still shows what it meant."""
    turns = Turns(contract.script)
    if any(site.route for site in contract.source_map.values()):
        foresee(contract.script, items, turns)
        if len(match_branch(contract, items, turns).names) > 1:
            with drafting():
                run_input(tx, index, hook=turns)
    return match_branch(contract, items, turns)


def match_branch(contract: Contract, items: Sequence[bytes], turns: Turns) -> Match:
    """The turns that the script takes rule branches out, and the witness's shape ranks the rest."""
    routed = [
        branch
        for branch in contract.branches
        if all(contract.allows(branch.name, *turn) for turn in turns.items())
    ]
    fits = [_fit(branch, items) for branch in routed or contract.branches]
    if all(fit.has_selector and not fit.selected for fit in fits):
        return Match((), [None] * len(items), False)
    rank = max(fit.rank for fit in fits)
    best = [fit for fit in fits if fit.rank == rank]
    fields = [
        first if len({each and each.name for each in (first, *others)}) == 1 else None
        for first, *others in zip(*(fit.fields for fit in best), strict=True)
    ]
    return Match([fit.branch for fit in best], fields, best[0].exact)


class _Fit(NamedTuple):
    """A branch's fields laid over a witness. It is `selected` if one of its constants is there."""

    branch: Branch
    fields: list[Field | None]
    selected: bool
    fitting: int
    coheres: bool

    @property
    def has_selector(self) -> bool:
        return any(each.constant is not None for each in self.branch.witness)

    @property
    def exact(self) -> bool:
        return len(self.branch.witness) == len(self.fields) == self.fitting and self.coheres

    @property
    def rank(self) -> tuple[int, ...]:
        gap = abs(len(self.branch.witness) - len(self.fields))
        return (True,) if self.exact else (False, self.selected, not gap, self.fitting, -gap)


def _fit(branch: Branch, items: Sequence[bytes]) -> _Fit:
    """With too many items or too few, the fields are laid from whichever end fits better."""

    def laid(fields: list[Field | None]) -> _Fit:
        fitting = [f for f, i in zip(fields, items, strict=True) if f and f.read(i) is not None]
        selected = any(each.constant is not None for each in fitting)
        return _Fit(branch, fields, selected, len(fitting), branch.coheres(items))

    spare: list[Field | None] = [None] * len(items)
    from_top = laid([*spare, *branch.witness][len(branch.witness) :])
    if len(branch.witness) == len(items):
        return from_top
    return max(from_top, laid([*branch.witness, *spare][: len(items)]), key=lambda fit: fit.rank)
