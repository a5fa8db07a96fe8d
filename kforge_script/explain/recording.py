"""Recording a run as the change that each step makes, so that no stack or item is kept twice."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from kforge_script.engine import Machine, Run
from kforge_script.engine.guesses import Guess
from kforge_script.engine.run import OUTPUT_SCRIPT
from kforge_script.explain.values import glance
from kforge_script.script import CODES, OPCODES, Opcode, decode_number
from kforge_script.script.numbers import FALSE, MAX_NUMBER_SIZE, TRUE
from kforge_script.spans import one_line
from kforge_script.template.syntax import Picture
from kforge_script.tx import ScriptPublicKey

_PICK, _ROLL, _ELSE, _END_IF = (CODES[f"Op{name}"] for name in ("Pick", "Roll", "Else", "EndIf"))
_TO_ALT, _FROM_ALT, _IF_DUP = (
    CODES[f"Op{name}"] for name in ("ToAltStack", "FromAltStack", "IfDup")
)

# For the opcodes that only rearrange, which of their operands they give back.
_SHUFFLES = {
    opcode.code: [opcode.takes.index(name) for name in opcode.gives]
    for opcode in OPCODES
    if opcode.family == "stack" and opcode.takes and set(opcode.gives) <= set(opcode.takes)
    if opcode.code != _TO_ALT
}


class Item(NamedTuple):
    """A stack item. `origin` is the step that computed it, or None if it was pushed or given."""

    data: bytes
    name: str = ""
    origin: int | None = None

    def __repr__(self) -> str:
        return f"{one_line(self.name)}={glance(self.data)}" if self.name else glance(self.data)


class Change(NamedTuple):
    """Take `popped` items off the top, take out the one `rolled` further down, then push."""

    popped: int = 0
    pushed: tuple[Item, ...] = ()
    rolled: int | None = None

    def apply(self, stack: list[Item]) -> None:
        if self.popped:
            del stack[-self.popped :]
        if self.rolled is not None:
            del stack[-1 - self.rolled]
        stack += self.pushed


NO_CHANGE = Change()

# A long script repeats a few changes, so steps share them.
_dropping = cache(Change)


def _pushing(data: bytes, name: str) -> Change:
    return Change(0, (Item(data, name),))


class Move(NamedTuple):
    """One instruction that ran, and the units used once it had."""

    stage: str
    offset: int
    units: int
    change: Change = NO_CHANGE
    alt_change: Change = NO_CHANGE


class Names(NamedTuple):
    """By offset in one script: the names of its pushes, and the pictures before an instruction."""

    labels: Mapping[int, str]
    pictures: Mapping[int, Sequence[Picture]]


class Recorder:
    """A hook for the engine. It sees what an instruction did when the next one starts."""

    def __init__(self, names_in: Callable[[str], Names], stack: Sequence[Item] = ()) -> None:
        self.moves: list[Move] = []
        self.scripts: dict[str, bytes] = {}
        self._names_in, self._names = names_in, Names({}, {})
        self._stack, self._alt_stack = list(stack), list[Item]()
        self._distinct: dict[bytes, bytes] = {}
        self._pushing = cache(_pushing)
        self._stage, self._script = "", b""
        self._machine: Machine | None = None
        self._running: int | None = None
        self._reached = 0

    def __call__(self, machine: Machine, offset: int) -> None:
        if machine.stage != self._stage:
            self._next_stage(machine)
        elif self._running is not None:
            self._settle(self._running, machine.stack, machine.units)
        if not machine.skipping and offset in self._names.pictures:
            self._rename(offset)
        closes = machine.skipping == 1 and self._script[offset] in (_ELSE, _END_IF)
        self._running = offset if closes or not machine.skipping else None
        self._reached = offset

    def finish(self, run: Run) -> None:
        """An instruction that fails is shown with the stacks as it found them."""
        machine = self._machine
        if machine is None:
            return
        stopped = run.stage == self._stage and run.offset == self._reached
        if stopped and run.error == "EvalFalse":
            self._settle(self._reached, [*machine.stack, FALSE], machine.units)
        elif stopped or machine.units > machine.limit or not (run.error or run.completed):
            self.moves.append(Move(self._stage, self._reached, machine.units))
        else:
            self._close_stage(machine)
            self._rename(len(self._script))

    def _compares_script_hash(self) -> bool:
        hashed = ScriptPublicKey(self._script).kind == "script-hash"
        return self._stage == OUTPUT_SCRIPT and hashed

    def _close_stage(self, machine: Machine) -> None:
        if self._running is None:
            return
        # Before a redeem script starts, the engine has taken the true that admits it.
        admitted = machine.stage != self._stage and self._compares_script_hash()
        stack = [*machine.stack, TRUE] if admitted else machine.stack
        self._settle(self._running, stack, machine.units)

    def _next_stage(self, machine: Machine) -> None:
        self._close_stage(machine)
        self._machine, self._stage, self._script = machine, machine.stage, machine.script
        self.scripts[self._stage] = self._script
        self._names = self._names_in(self._stage)

    def _settle(self, offset: int, stack: list[bytes], units: int) -> None:
        code, mine = self._script[offset], self._stack
        # The true that admitted a redeem script leaves our own stack with its first step.
        carried = bool(self.moves) and self.moves[-1].stage == OUTPUT_SCRIPT != self._stage
        if carried:
            mine.pop()
        alt_change = NO_CHANGE
        if code == _TO_ALT:
            change, alt_change = Change(1), Change(0, (mine[-1],))
        elif code == _FROM_ALT:
            change, alt_change = Change(0, (self._alt_stack[-1],)), Change(1)
        else:
            change = self._change(OPCODES[code], offset, stack)
        change.apply(mine)
        if alt_change is not NO_CHANGE:
            alt_change.apply(self._alt_stack)
        if carried:
            change = change._replace(popped=change.popped + 1)
        self.moves.append(Move(self._stage, offset, units, change, alt_change))

    def _change(self, opcode: Opcode, offset: int, stack: list[bytes]) -> Change:
        code, mine = opcode.code, self._stack
        if code in _SHUFFLES:
            operands = mine[-len(opcode.takes) :]
            pushed = [operands[position] for position in _SHUFFLES[code]]
            kept = len(operands) if pushed[: len(operands)] == operands else 0
            return Change(len(operands) - kept, tuple(pushed[kept:]))
        if code in (_PICK, _ROLL):
            depth = decode_number(mine[-1].data)
            return Change(1, (mine[-2 - depth],), depth if code == _ROLL else None)
        if code == _IF_DUP:
            return Change(0, (mine[-1],) * (len(stack) - len(mine)))
        if not opcode.gives:
            return _dropping(len(mine) - len(stack))
        data = self._distinct.setdefault(stack[-1], stack[-1])
        if opcode.family == "push":
            return self._pushing(data, self._names.labels.get(offset, ""))
        name = self._names.labels.get(offset) or _name_of_result(opcode, mine, stack[-1])
        return Change(len(mine) + 1 - len(stack), (Item(data, name, len(self.moves)),))

    def _rename(self, offset: int) -> None:
        """Pictures name the items that the step before them left."""
        if not self.moves or self.moves[-1].stage != self._stage:
            return
        for picture in self._names.pictures.get(offset, ()):
            last = self.moves[-1]
            self.moves[-1] = last._replace(
                change=_renamed(last.change, self._stack, picture.stack),
                alt_change=_renamed(last.alt_change, self._alt_stack, picture.alt_stack or ()),
            )


def _name_of_result(opcode: Opcode, stack: list[Item], data: bytes) -> str:
    """Such as TxOutputAmount(0), or Size(seed). Names are not nested, so they stay short."""
    if isinstance(data, Guess):
        return "assumed"
    reads = opcode.family in ("introspection", "covenant")
    if not (reads or opcode.family in ("hash", "arithmetic") or opcode.name == "OpSize"):
        return ""
    operands = stack[len(stack) - len(opcode.takes) :]
    names = ["" if reads or "(" in each.name else each.name for each in operands]
    if not (reads or any(names)):
        return ""
    words = (
        name or (glance(each.data) if len(each.data) <= MAX_NUMBER_SIZE else "…")
        for name, each in zip(names, operands, strict=True)
    )
    return opcode.name.removeprefix("Op") + (f"({','.join(words)})" if operands else "")


def _renamed(change: Change, stack: list[Item], names: Sequence[str]) -> Change:
    """Rename the top of `stack`, and give the change that leads straight to the result."""
    deepest = 0
    for depth, name in enumerate(reversed(names[-len(stack) :] if stack else ()), 1):
        name = name.removeprefix("=")
        if name != "_" and stack[-depth].name not in (name, *name.split("/")):
            stack[-depth], deepest = stack[-depth]._replace(name=name), depth
    if not deepest:
        return change
    reach = max(deepest, len(change.pushed) + (change.rolled or 0))
    popped = change.popped + (change.rolled is not None) + reach - len(change.pushed)
    return Change(popped, tuple(stack[-reach:]))
