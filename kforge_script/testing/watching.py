"""Following a redeem script as it runs: where it goes, and which requirements it fails."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from kforge_script.engine import Machine, run_input
from kforge_script.engine.guesses import Guess
from kforge_script.engine.machine import EXCEEDED, Handler, Stack
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.engine.run import REDEEM_RUNNERS, Runner
from kforge_script.rules import Problem, RejectedError
from kforge_script.script import Opcode, ScriptError, instructions, is_true
from kforge_script.script.listing import OPENERS
from kforge_script.script.numbers import TRUE
from kforge_script.template.syntax import Route
from kforge_script.testing.goals import Chart, Goal, Site, branch_goal, charts_of
from kforge_script.tx import Transaction

# A lock's opcode only makes the transaction wait. These rules refuse it if it comes too early.
_LOCKS = {
    "SequenceLockConditionsAreNotMet": "OpCheckSequenceVerify",
    "NotFinalized": "OpCheckLockTimeVerify",
}


@dataclass
class Waiver:
    """A requirement that is made to pass. `masks` are what refused the spends that it let by."""

    requirement: Goal | None
    used: bool = False
    is_lock: bool = False
    masks: set[str] = field(default_factory=set)


# The requirement that a mutation run disables. No other run has one.
WAIVERS: list[Waiver] = []


@contextmanager
def running(runner: Runner) -> Iterator[None]:
    """Have the engine hand every redeem script to `runner`."""
    REDEEM_RUNNERS.append(runner)
    try:
        yield
    finally:
        REDEEM_RUNNERS.remove(runner)


def watching(report: Callable[["Watch"], None]) -> Runner:
    def run(machine: Machine, script: bytes, stage: str) -> None:
        watch, hook = Watch(machine, charts_of(script)), machine.hook
        machine.hook = watch
        try:
            REDEEM_RUNNERS[0](machine, script, stage)
            watch.passed = len(machine.stack) == 1 and is_true(machine.stack[0])
        finally:
            machine.hook = hook
            report(watch)

    return run


class Watch:
    """A hook for one run. A requirement can be `unmet` in a run that passes, as behind OpBoolOr."""

    def __init__(self, machine: Machine, charts: list[Chart]) -> None:
        self.charts = charts
        self.sites: list[Site] = []
        self.unmet: set[Goal] = set()
        self.passed = False
        self._turns: list[tuple[Route, bool]] = []
        self._witness = machine.tx.inputs[machine.index].signature_script
        self._hook = machine.hook

    def __call__(self, machine: Machine, offset: int) -> None:
        if self._hook:
            self._hook(machine, offset)
        if machine.skipping:
            return
        for chart in self.charts:
            if site := chart.sites.get(offset):
                self.sites.append(site)
                self._prepare(site, machine)

    def _prepare(self, site: Site, machine: Machine) -> None:
        opcode = site.word.opcode
        if opcode is None or opcode.family in ("push", "stack"):
            return
        if opcode.name in OPENERS:
            if site.word.route and machine.stack:
                self._turns.append((site.word.route, site.word.enters(machine.stack[-1])))
        elif site.requirement:
            handlers = list(machine.handlers)
            handlers[opcode.code] = partial(self._judge, site, opcode, list(machine.handlers))
            machine.handlers = handlers

    def _judge(
        self, site: Site, opcode: Opcode, handlers: list[Handler], stack: Stack, machine: Machine
    ) -> bytes | None:
        """Stands in for the opcode's handler, this once."""
        machine.handlers = handlers
        below = stack[: len(stack) - len(opcode.takes)]
        try:
            made = handlers[opcode.code](stack, machine)
        except ScriptError as error:
            if error.name == EXCEEDED or not self._forgives(site, opcode):
                raise
            if "..." not in opcode.takes:  # Those that count their operands have taken them.
                stack[:] = below
            return TRUE if opcode.gives else None
        false = made is not None and not is_true(made) and not isinstance(made, Guess)
        return TRUE if site.decides and false and self._forgives(site, opcode) else made

    def _forgives(self, site: Site, opcode: Opcode) -> bool:
        """Note that a requirement is not met, and say whether it is waived."""
        for waiver in WAIVERS:
            if waiver.requirement == site.requirement:
                waiver.used, waiver.is_lock = True, opcode.family == "lock"
                return True
        self.unmet.update(filter(None, [site.requirement]))
        return False

    def branches(self) -> Iterator[Goal]:
        """Those that the witness fits, and that no turn taken rules out."""
        pushes = self._witness[: list(instructions(self._witness))[-1].offset]
        for program, _ in self.charts:
            for branch in program.branches:
                routed = all(route.allows(branch.name, enters) for route, enters in self._turns)
                if routed and branch.read_witness(pushes) is not None:
                    yield branch_goal(program.source, branch)


def blamed_inputs(tx: Transaction, problem: Problem) -> list[int]:
    """A node does not say which input's lock has not passed."""
    if problem.input is not None:
        return [problem.input]
    return list(range(len(tx.inputs))) if problem.rule in _LOCKS else []


def failed_requirements(error: RejectedError) -> set[Goal]:
    """Those that stop a script, and the locks that a transaction was too early for."""
    tx, failed = error.transaction, set()
    for problem in error.problems:
        watches: list[Watch] = []
        with running(watching(watches.append)):
            for index in blamed_inputs(tx, problem):
                # A spend that can never pass has no right budget, so a low one is not its fault.
                run_input(tx, index, limit=MAX_UNITS)
        for watch in watches:
            failed |= set() if watch.passed else watch.unmet
            locks = (s for s in watch.sites if s.word.opcode_name == _LOCKS.get(problem.rule))
            failed.update(site.requirement for site in locks if site.requirement)
    return failed
