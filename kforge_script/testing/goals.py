"""What tests should show of a contract: its instructions, its branches and its requirements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Literal, NamedTuple

from kforge_script.contract import (
    Branch,
    Catalog,
    Contract,
    Place,
    RecordedRun,
    Requirement,
    Site,
    Source,
    dissect_input,
)
from kforge_script.contract.model import UNPLACED
from kforge_script.engine import Oracle
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.rules import Problem, RejectedError
from kforge_script.script import Opcode, instructions
from kforge_script.script.assembly import CLOSERS, OPENERS
from kforge_script.tx import Transaction

# A lock's opcode only makes the transaction wait. These rules refuse it if it comes too early.
_LOCKS = {
    "SequenceLockConditionsAreNotMet": "OpCheckSequenceVerify",
    "NotFinalized": "OpCheckLockTimeVerify",
}

Kind = Literal["line", "branch", "requirement", "unmapped"]


@dataclass(frozen=True, order=True)
class Goal:
    """A goal is the same in every process, wherever its file lies.

    A line has one for each of its instructions. `template` is a name, `#`, and a hash of the code.
    """

    template: str
    kind: Kind
    line: int
    column: int
    text: str
    file: str = field(compare=False)
    redundant: str | None = field(default=None, compare=False)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.text


class Target(NamedTuple):
    """One instruction's goals. It `decides` if it leaves its requirement's verdict on the stack."""

    opcode: Opcode
    line: Goal
    requirement: Goal | None
    decides: bool


@lru_cache(maxsize=256)
def _template_id(source: Source) -> str:
    texts = repr([*source.texts.values(), *map(str, source.branches)])
    return f"{source.name}#{sha256(texts.encode()).hexdigest()[:16]}"


@lru_cache(maxsize=16_384)  # A template's contracts share their goals.
def _goal(source: Source, kind: Kind, place: Place, text: str, why: str | None = None) -> Goal:
    return Goal(_template_id(source), kind, place.line, place.column, text, place.file, why)


def branch_goal(source: Source, branch: Branch) -> Goal:
    return _goal(source, "branch", branch.place, str(branch))


def goals_of(subject: Source | Contract) -> set[Goal]:
    """A source's are those under every choice of options."""
    if isinstance(subject, Contract):
        source, forms = subject.source, [targets_of(subject)]
    else:
        source, forms = subject, [_targets(subject, code) for code in subject.all_code()]
    goals = {branch_goal(source, branch) for branch in source.branches}
    if isinstance(subject, Contract) and subject.unmapped:
        goals.add(_goal(source, "unmapped", UNPLACED, source.name))
    for targets in forms:
        goals.update(g for each in targets.values() for g in (each.line, each.requirement) if g)
    return goals


@lru_cache(maxsize=4096)
def targets_of(contract: Contract) -> dict[int, Target]:
    """By offset."""
    code = list(instructions(contract.script))
    found = _targets(contract.source, [(each.opcode, contract.site(each.offset)) for each in code])
    return {code[position].offset: target for position, target in found.items()}


def _targets(source: Source, code: Sequence[tuple[Opcode, Site]]) -> dict[int, Target]:
    """By position in the code. A check that has no requirement's text is named by its opcode."""
    targets, endings = {}, set(_endings([opcode.name for opcode, _ in code]))
    for position, (opcode, site) in enumerate(code):
        if site.place is None or opcode.name in CLOSERS:
            continue
        ends, asked = position in endings, site.requirement
        judges = opcode.family in ("arithmetic", "signature") or opcode.name == "OpEqual"
        judges &= not source.generated  # its requirements end in a Verify of their own
        verifies = opcode.name.endswith("Verify") and not source.generated
        if not asked and (verifies or (ends and judges)):
            asked = Requirement(opcode.name, site.place)
        goal = asked and _goal(source, "requirement", asked.place, asked.text, asked.redundant)
        last = ends or code[position + 1][1].requirement != asked
        line = _goal(source, "line", site.place, " ".join(site.place.text.split()))
        targets[position] = Target(opcode, line, goal, judges and last)
    return targets


def _endings(opcodes: list[str]) -> Iterator[int]:
    """The instructions after which nothing more runs."""
    ends, after_ifs = True, []
    for index, name in reversed(list(enumerate(opcodes))):
        if name == "OpEndIf":
            after_ifs.append(ends)
        elif name == "OpElse":
            ends = after_ifs[-1]
        else:
            if ends:
                yield index
            if name in OPENERS:
                after_ifs.pop()
            ends = False


def blamed_inputs(tx: Transaction, problem: Problem) -> list[int]:
    """A node does not say which input's lock has not passed."""
    if problem.input is not None:
        return [problem.input]
    return list(range(len(tx.inputs))) if problem.rule in _LOCKS else []


def refused_for(error: RejectedError, catalog: Catalog) -> set[Goal]:
    """The requirements that stop a script, and the locks that a transaction was too early for."""
    tx = error.transaction
    blamed = (
        (i, _LOCKS.get(each.rule)) for each in error.problems for i in blamed_inputs(tx, each)
    )
    return {goal for index, lock in blamed for goal in failed_by(tx, index, catalog, lock=lock)}


def failed_by(
    tx: Transaction,
    index: int,
    catalog: Catalog,
    oracle: Oracle = NO_ANSWERS,
    lock: str | None = None,
) -> set[Goal]:
    """The requirements that an input's recorded run blames, and those of the opcode `lock`."""
    anatomy = dissect_input(tx, index, catalog)
    if anatomy.contract is None or tx.inputs[index].coin is None:
        return set()
    # A spend that can never pass has no right budget, so a low one is not its fault.
    recorded = RecordedRun.of_input(tx, index, anatomy, oracle, MAX_UNITS)
    causes = recorded.failure.causes if recorded.failure else ()
    targets = targets_of(anatomy.contract)
    failed, falses = set(), set(causes[1:])
    for number, move in enumerate(recorded.steps.moves):
        target = targets.get(move.offset) if move.stage == REDEEM_SCRIPT else None
        if target and target.requirement:
            at_fault = number in causes[:1] or (target.decides and number in falses)
            if at_fault or target.opcode.name == lock:
                failed.add(target.requirement)
    return failed
