"""The observer behind coverage and mutation: where each script goes, and what it is let off."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from kforge_script.contract import Catalog, Contract, Source
from kforge_script.contract.branches import Turns, match_branch
from kforge_script.contract.catalog import Standard
from kforge_script.engine import Machine, Oracle
from kforge_script.engine.machine import EXCEEDED, Handler, Stack
from kforge_script.engine.observer import Observer, is_drafting
from kforge_script.engine.taint import Guess
from kforge_script.frontends import shipped_sources
from kforge_script.rules import RejectedError
from kforge_script.script import ScriptError, is_true
from kforge_script.script.assembly import OPENERS
from kforge_script.script.numbers import TRUE
from kforge_script.testing.goals import (
    Goal,
    Target,
    branch_goal,
    failed_by,
    goals_of,
    refused_for,
    targets_of,
)
from kforge_script.tx import Transaction


@dataclass
class Waiver:
    """A requirement that is made to pass. `masks` are what refused the spends that it let by."""

    requirement: Goal | None
    used: bool = False
    is_lock: bool = False
    masks: set[str] = field(default_factory=set)


@dataclass
class Seen:
    """`false` are the requirements that did not hold, even if a run passed, as behind OpBoolOr."""

    goals: set[Goal] = field(default_factory=set)
    met: set[Goal] = field(default_factory=set)
    false: set[Goal] = field(default_factory=set)


class RunWatcher(Observer):
    """It also knows the templates that were loaded while it watched."""

    def __init__(self, waiver: Waiver | None = None) -> None:
        self.waiver = waiver
        self._seen = Seen()
        self._loaded: dict[Source, None] = {}
        self._catalog = Catalog(more=lambda script: [*self._loaded, *shipped_sources(script)])
        self._contracts: set[Contract] = set()
        self._failing: list[tuple[Transaction, int, Oracle]] = []
        self._refusals: list[RejectedError] = []

    def report(self) -> Seen:
        """What has been seen since the last report."""
        failed = [refused_for(error, self._catalog) for error in self._refusals[:]]
        failed += [failed_by(tx, i, self._catalog, oracle) for tx, i, oracle in self._failing[:]]
        seen, self._seen, self._failing, self._refusals = self._seen, Seen(), [], []
        seen.met.update(*failed)
        seen.false.update(*failed)
        return seen

    def loaded(self, source: Source) -> None:
        if source not in self._loaded:
            self._loaded[source] = None
            self._seen.goals |= goals_of(source)

    def refused(self, error: RejectedError) -> None:
        self._refusals.append(error)

    def run(self, machine: Machine, script: bytes, execute: Callable[[], None]) -> None:
        coin = machine.tx.inputs[machine.index].coin
        contract = self._catalog.identify(script, coin.script if coin else None)
        if contract is None or isinstance(contract.source, Standard):
            execute()
            return
        if contract not in self._contracts:
            self._contracts.add(contract)
            self.loaded(contract.source)
            if self.waiver is None:  # A mutant's run reports no coverage.
                self._seen.goals |= goals_of(contract)
        hook, items, passed = machine.hook, machine.stack[:], False
        targets, turns = targets_of(contract), Turns(contract.script)

        def watch(machine: Machine, offset: int) -> None:
            if hook:
                hook(machine, offset)
            if not machine.skipping and (target := targets.get(offset)):
                self._seen.met.add(target.line)
                if target.opcode.name in OPENERS:
                    turns(machine, offset)
                elif target.requirement and target.opcode.family not in ("push", "stack"):
                    handlers = list(machine.handlers)
                    handlers[target.opcode.code] = partial(self._judge, target, handlers[:])
                    machine.handlers = handlers

        machine.hook = watch
        try:
            execute()
            passed = len(machine.stack) == 1 and is_true(machine.stack[0])
        finally:
            machine.hook = hook
            if passed and (match := match_branch(contract, items, turns)).exact:
                self._seen.met.update(branch_goal(contract.source, b) for b in match.branches)
            elif not passed and not is_drafting():
                self._failing.append((machine.tx, machine.index, machine.oracle))

    def _judge(
        self, target: Target, handlers: list[Handler], stack: Stack, machine: Machine
    ) -> bytes | None:
        """Stands in for the opcode's handler, this once."""
        machine.handlers, opcode = handlers, target.opcode
        below = stack[: len(stack) - len(opcode.takes)]
        try:
            made = handlers[opcode.code](stack, machine)
        except ScriptError as error:
            if error.name == EXCEEDED or not self._forgives(target):
                raise
            if "..." not in opcode.takes:  # Those that count their operands have taken them.
                stack[:] = below
            return TRUE if opcode.gives else None
        false = made is not None and not is_true(made) and not isinstance(made, Guess)
        return TRUE if target.decides and false and self._forgives(target) else made

    def _forgives(self, target: Target) -> bool:
        """Note that a requirement does not hold, and say whether it is waived."""
        if self.waiver and self.waiver.requirement == target.requirement:
            self.waiver.used, self.waiver.is_lock = True, target.opcode.family == "lock"
            return True
        self._seen.false.update(filter(None, [target.requirement]))
        return False
