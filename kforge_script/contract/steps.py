"""The steps of a run, kept as the change that each makes, so that no stack is stored twice."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, overload

from kforge_script.contract.model import NOWHERE, Picture, Site, SourceMap
from kforge_script.contract.values import brief, glance
from kforge_script.engine import Machine, Run
from kforge_script.engine.run import OUTPUT_SCRIPT
from kforge_script.engine.taint import Guess
from kforge_script.script import CODES, OPCODES, Opcode, ScriptError, decode_number, instructions
from kforge_script.script.numbers import FALSE, MAX_NUMBER_SIZE, TRUE
from kforge_script.spans import one_line

_PICK, _ROLL, _IF_DUP = CODES["OpPick"], CODES["OpRoll"], CODES["OpIfDup"]
_TO_ALT, _FROM_ALT = CODES["OpToAltStack"], CODES["OpFromAltStack"]
_ELSE, _END_IF = CODES["OpElse"], CODES["OpEndIf"]

_MOVERS = frozenset(opcode.code for opcode in OPCODES if opcode.family == "stack")
_LONGEST_NESTED = 20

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


class Move(NamedTuple):
    """One instruction that ran, the units used once it had, and the items that it judged."""

    stage: str
    offset: int
    units: int
    change: Change = NO_CHANGE
    alt_change: Change = NO_CHANGE
    operands: tuple[Item, ...] = ()


class Recorder:
    """A hook for the engine. It sees what an instruction did when the next one starts."""

    def __init__(self, source_maps: Mapping[str, SourceMap], stack: Sequence[Item] = ()) -> None:
        self.moves: list[Move] = []
        self.scripts: dict[str, bytes] = {}
        self.source_maps, self.initial = source_maps, tuple(stack)
        self._sites: SourceMap = {}
        self._stack, self._alt_stack = list(stack), list[Item]()
        self._distinct: dict[bytes, bytes] = {}
        self._pushing = cache(lambda data, name: Change(0, (Item(data, name),)))
        self._stage, self._script = "", b""
        self._machine: Machine | None = None
        self._running: int | None = None
        self._reached = 0

    def __call__(self, machine: Machine, offset: int) -> None:
        if machine.stage != self._stage:
            self._next_stage(machine)
        elif self._running is not None:
            self._settle(self._running, machine.stack, machine)
        closes = machine.skipping == 1 and self._script[offset] in (_ELSE, _END_IF)
        self._running = offset if closes or not machine.skipping else None
        self._reached = offset

    def finish(self, run: Run) -> None:
        """An instruction that fails is shown with the stacks as it found them."""
        if (machine := self._machine) is None:
            return
        stopped = run.stage == self._stage and run.offset == self._reached
        if stopped and run.error == "EvalFalse":
            self._settle(self._reached, [*machine.stack, FALSE], machine)
        elif stopped or machine.units > machine.limit or not (run.error or run.completed):
            self.moves.append(Move(self._stage, self._reached, machine.units))
        else:
            self._close_stage(machine)

    def _close_stage(self, machine: Machine) -> None:
        if self._running is None:
            return
        # Before a redeem script starts, the engine has taken the true that admits it.
        admitted = machine.stage != self._stage == OUTPUT_SCRIPT
        stack = [*machine.stack, TRUE] if admitted else machine.stack
        self._settle(self._running, stack, machine)

    def _next_stage(self, machine: Machine) -> None:
        self._close_stage(machine)
        self._machine, self._stage, self._script = machine, machine.stage, machine.script
        self.scripts[self._stage] = self._script
        self._sites = self.source_maps[self._stage]

    def _settle(self, offset: int, stack: list[bytes], machine: Machine) -> None:
        code, mine, site = self._script[offset], self._stack, self._sites.get(offset, NOWHERE)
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
            change = self._change(OPCODES[code], site.label, stack)
        operands = tuple(mine[-change.popped :]) if change.popped and code not in _MOVERS else ()
        change.apply(mine)
        if alt_change is not NO_CHANGE:
            alt_change.apply(self._alt_stack)
        if carried:
            change = change._replace(popped=change.popped + 1)
        self.moves.append(Move(self._stage, offset, machine.units, change, alt_change, operands))
        if site.pictures and not machine.skipping:
            self._rename(site.pictures)

    def _change(self, opcode: Opcode, label: str, stack: list[bytes]) -> Change:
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
            return self._pushing(data, label)
        name = label or _name_of_result(opcode, mine, stack[-1])
        return Change(len(mine) + 1 - len(stack), (Item(data, name, len(self.moves)),))

    def _rename(self, pictures: Sequence[Picture]) -> None:
        for picture in pictures:
            last = self.moves[-1]
            self.moves[-1] = last._replace(
                change=_renamed(last.change, self._stack, picture.stack),
                alt_change=_renamed(last.alt_change, self._alt_stack, picture.alt_stack or ()),
            )


def _name_of_result(opcode: Opcode, stack: list[Item], data: bytes) -> str:
    """Such as TxOutputAmount(0), or Size(seed). Only short names nest, so all stay short."""
    if isinstance(data, Guess):
        return "assumed"
    reads = opcode.family in ("introspection", "covenant")
    if not (reads or opcode.family in ("hash", "arithmetic") or opcode.name == "OpSize"):
        return ""
    operands = stack[len(stack) - len(opcode.takes) :]
    names = ["" if reads or _is_long_call(each.name) else each.name for each in operands]
    if not (reads or any(names)):
        return ""
    words = (
        name or (glance(each.data) if len(each.data) <= MAX_NUMBER_SIZE else "…")
        for name, each in zip(names, operands, strict=True)
    )
    return opcode.name.removeprefix("Op") + (f"({','.join(words)})" if operands else "")


def _is_long_call(name: str) -> bool:
    return "(" in name and (len(name) > _LONGEST_NESTED or name.count("(") > 1)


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


class Step(NamedTuple):
    """One instruction that ran, with the stacks (top last) and the units used after it.

    It put the top `pushed` items in place.
    """

    number: int
    stage: str
    offset: int
    opcode: Opcode
    text: str
    units: int
    stack: tuple[Item, ...]
    alt_stack: tuple[Item, ...]
    pushed: int
    site: Site

    def __repr__(self) -> str:
        alt = f" | {list(self.alt_stack)}" if self.alt_stack else ""
        return f"Step({self.number}, byte {self.offset}, {self.text}, {list(self.stack)}{alt})"


class Steps(Sequence[Step]):
    """Each step is rebuilt on demand. `scripts` and `source_maps` go by stage."""

    def __init__(self, recorder: Recorder) -> None:
        self.moves, self.initial = recorder.moves, recorder.initial
        self.scripts, self.source_maps = recorder.scripts, recorder.source_maps

    def __len__(self) -> int:
        return len(self.moves)

    def __iter__(self) -> Iterator[Step]:
        return self.since(0)

    def __reversed__(self) -> Iterator[Step]:
        return reversed(list(self))

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, int):
            return next(self.since(range(len(self))[index]))
        wanted = range(len(self))[index]
        steps = {s.number: s for s in self.since(min(wanted, default=0)) if s.number in wanted}
        return [steps[number] for number in wanted]

    def since(self, start: int) -> Iterator[Step]:
        stack, alt_stack = list(self.initial), list[Item]()
        for number, move in enumerate(self.moves):
            move.change.apply(stack)
            move.alt_change.apply(alt_stack)
            if number >= start:
                script = self.scripts[move.stage]
                yield Step(
                    number,
                    move.stage,
                    move.offset,
                    OPCODES[script[move.offset]],
                    _text_at(script, move.offset),
                    move.units,
                    tuple(stack),
                    tuple(alt_stack),
                    len(move.change.pushed),
                    self.site(number),
                )

    def opcode(self, number: int) -> Opcode:
        move = self.moves[number]
        return OPCODES[self.scripts[move.stage][move.offset]]

    def site(self, number: int) -> Site:
        move = self.moves[number]
        return self.source_maps[move.stage].get(move.offset, NOWHERE)

    def __repr__(self) -> str:
        return f"Steps({len(self):,})"


def _text_at(script: bytes, offset: int) -> str:
    try:
        return brief(next(instructions(script, offset)))
    except ScriptError:
        return OPCODES[script[offset]].name
