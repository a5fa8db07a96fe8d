"""Following every way through a script, within a fixed amount of work.

Paths advance together, so that they can be merged where too many meet. A crowd that will not merge
is split, and its first part runs to the end: a walk that is cut short still has paths to show.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kforge_script.audit.facts import ImpossibleError
from kforge_script.audit.merging import merged
from kforge_script.audit.state import ForkError, State
from kforge_script.audit.steps import STEPS
from kforge_script.audit.terms import ITEM_COUNT, constant
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.script import Instruction, ScriptError, instructions

# Work is counted in instructions and not in seconds, so that every machine gives the same answer.
MAX_WORK = 1_000_000
MAX_PATHS = 2_000
CROWD = 32

_FORK_WORK = 8
_ENTRIES_PER_WORK = 40
_BYTES_PER_WORK = 256


class DeadEnd(NamedTuple):
    offset: int
    reason: str


class Walk:
    """Iterate for the paths that may succeed. `turns` forces the OpIfs at those offsets."""

    def __init__(self, script: bytes, turns: Mapping[int, bool] | None = None) -> None:
        self.script, self.turns = script, turns or {}
        self.work = 0
        self.complete = True
        self.dead_end = DeadEnd(-1, "")  # the furthest, leaving aside a plain OpReturn
        self._code: list[Instruction] = []
        self._jumps: dict[int, int] = {}

    def __iter__(self) -> Iterator[State]:
        try:
            self._code = list(instructions(self.script))
            self._jumps = _jumps(self._code)
        except ScriptError as error:
            self.dead_end = DeadEnd(error.offset or 0, error.message)
            return
        waves, found = [[State()]], 0
        while waves:
            for state in self._wave(waves):
                if found == MAX_PATHS or self.work > MAX_WORK:
                    self.complete = False
                    return
                found += 1
                yield state

    def _wave(self, waves: list[list[State]]) -> Iterator[State]:
        first = waves.pop()
        waiting = {first[0].position: first}
        while waiting:
            if self.work > MAX_WORK:
                self.complete = False
                waves.clear()
                return
            position = min(waiting)
            states = waiting.pop(position)
            if position == len(self._code):
                yield from filter(self._ends_well, states)
                continue
            if len(states) > CROWD and states is not first:
                self.work += sum(_FORK_WORK + each.bulk // 8 for each in states)
                states = merged(states)
            if len(states) > (width := self._width(position)):
                waves.append(states[width:])
                del states[width:]
            for state in states:
                for each in self._run(state):
                    waiting.setdefault(each.position, []).append(each)

    def _width(self, position: int) -> int:
        """How many paths can go on together and still reach the end."""
        affordable = (MAX_WORK - self.work) // (16 * (len(self._code) - position))
        return max(1, min(2 * CROWD, affordable))

    def _run(self, state: State) -> list[State]:
        """Go on to the next place where paths part or meet."""
        try:
            while state.position < len(self._code) and self.work <= MAX_WORK:
                if self._step(state) == "OpEndIf":
                    break
        except ForkError as fork:
            return self._fork(state, fork)
        except (ImpossibleError, ScriptError) as error:
            self._note(state.offset, str(error))
            return []
        return [state]

    def _fork(self, state: State, fork: ForkError) -> list[State]:
        children = []
        for condition, holds in fork.cases:
            if self.work > MAX_WORK:
                self.complete = False
                break
            self.work += _FORK_WORK + state.bulk // _ENTRIES_PER_WORK
            child = state.copy()
            try:
                child.facts.assume(condition, holds)
                self._step(child)
                children.append(child)
            except ForkError as again:  # at most once for each operand
                children += self._fork(child, again)
            except (ImpossibleError, ScriptError) as error:
                self._note(state.offset, str(error))
        return children

    def _step(self, state: State) -> str:
        state.offset, _, opcode, data = self._code[state.position]
        name, units = opcode.name, state.units
        if data is not None:
            state.stack.append(constant(data))
        elif name in ("OpIf", "OpNotIf"):
            self._turn(state, name == "OpIf")
        elif name == "OpElse":
            state.position = self._jumps[state.position]
        elif name != "OpEndIf":
            STEPS[opcode.code](state, opcode)
            if opcode.family != "stack":
                self.work += (
                    2 + (opcode.family != "oracle") * (state.units - units) // _BYTES_PER_WORK
                )
        state.position += 1
        self.work += 1
        state.peak = max(state.peak, len(state.stack) + len(state.alt_stack) - state.item_count)
        if state.peak + state.item_count > MAX_STACK_ITEMS:
            raise ImpossibleError(f"the stacks hold more than {MAX_STACK_ITEMS} items")
        return name

    def _turn(self, state: State, enters_on: bool) -> None:
        if state.offset in self.turns:
            state.facts.assume(state.peek(), self.turns[state.offset] == enters_on)
        enters = state.turns[state.offset] = state.decide(state.peek()) == enters_on
        state.stack.pop()
        if not enters:
            state.position = self._jumps[state.position]

    def _ends_well(self, state: State) -> bool:
        try:
            last = state.peek()
            if len(state.stack) > 1:
                raise ImpossibleError(f"the script leaves {len(state.stack)} items, and not one")
            reason = "the script leaves witness items that it never takes"
            state.facts.narrow(ITEM_COUNT, state.item_count, state.item_count, reason)
            if state.facts.truth(last) is False:
                raise ImpossibleError("the script ends with false")
            state.facts.assume(last, True)
        except (ImpossibleError, ScriptError) as error:
            self._note(len(self.script), str(error))
            return False
        return True

    def _note(self, offset: int, reason: str) -> None:
        deliberate = reason.startswith("OpReturn")
        if self.dead_end.offset < 0 or (offset > self.dead_end.offset and not deliberate):
            self.dead_end = DeadEnd(offset, reason)


def _jumps(code: list[Instruction]) -> dict[int, int]:
    """From each OpIf or OpElse to the OpElse or OpEndIf that ends its arm."""
    jumps: dict[int, int] = {}
    open_arms: list[int] = []
    for position, (offset, _, opcode, _) in enumerate(code):
        if opcode.family in ("disabled", "illegal"):
            message = f"{opcode.name} fails even in a branch that is not taken"
            raise ScriptError("OpcodeDisabled", message, offset)
        if opcode.name in ("OpElse", "OpEndIf"):
            if not open_arms:
                raise ScriptError("InvalidState", f"{opcode.name} has no OpIf", offset)
            jumps[open_arms.pop()] = position
        if opcode.name in ("OpIf", "OpNotIf", "OpElse"):
            open_arms.append(position)
    if open_arms:
        offset = code[open_arms[-1]].offset
        raise ScriptError("ErrUnbalancedConditional", "an OpIf has no OpEndIf", offset)
    return jumps
