"""Following every way through a script, within a fixed amount of work.

Paths advance together, so that they can be merged where too many meet. A crowd that will not merge
is split, and its first part runs to the end: a walk that is cut short still has paths to show.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.state import ForkError, State, merged
from kforge_script.paths.steps import STEPS
from kforge_script.paths.terms import ITEM_COUNT, constant, stored
from kforge_script.script import Instruction, ScriptError, instructions

# Work is counted in instructions and not in seconds, so that every machine gives the same answer.
MAX_WORK = 1_500_000
MAX_PATHS = 2_000
MAX_TERMS = 100_000  # on one path; each takes about a kilobyte
CROWD = 32  # paths that go on together before any are merged

_FORKING = ("OpIf", "OpNotIf", "OpIfDup", "OpBoolAnd", "OpBoolOr")
_FORK_WORK = 8
_ENTRIES_PER_WORK = 16
_BYTES_PER_WORK = 256


class Walk:
    """Iterate for the paths that may succeed.

    `turns` forces the OpIfs at those offsets, and the pushes at `open_pushes` may hold any data.
    """

    def __init__(
        self,
        script: bytes,
        turns: Mapping[int, bool] | None = None,
        open_pushes: Collection[int] = (),
    ) -> None:
        self.script, self.turns, self.open_pushes = script, turns or {}, open_pushes
        self.work = 0
        self.complete = True
        self.dead_end = -1, ""  # the furthest offset and why, leaving aside a plain OpReturn
        try:
            self._code = list(instructions(script))
            self._jumps = _jumps(self._code)
        except ScriptError as error:
            self._code, self.dead_end = [], (error.offset or 0, error.message)
        names = [each.opcode.name for each in self._code]
        self._forks = [at for at, name in enumerate(names) if name in _FORKING]
        self._meetings = {
            at
            for at, (before, name) in enumerate(pairwise(names), 1)
            if before == "OpEndIf" and name not in ("OpElse", "OpEndIf")
        }

    def __iter__(self) -> Iterator[State]:
        is_malformed = self.script and not self._code
        waves, found = [] if is_malformed else [[State()]], 0
        while waves:
            for state in self._wave(waves):
                if found == MAX_PATHS or self.work > MAX_WORK:
                    self.complete = False
                    return
                found += 1
                yield state

    def affords(self, work: int) -> bool:
        """Count work that is about to be done. If it is too much, the walk is incomplete."""
        self.work += work
        self.complete &= self.work <= MAX_WORK
        return self.work <= MAX_WORK

    def _wave(self, waves: list[list[State]]) -> Iterator[State]:
        first = waves.pop()
        waiting = {first[0].position: first}
        while waiting:
            if not self.affords(1):
                waves.clear()
                return
            position = min(waiting)
            states = waiting.pop(position)
            if position == len(self._code):
                yield from filter(self._ends_well, states)
                continue
            width = self._width(states[0])
            if len(states) > width and states is not first:
                self.work += sum(map(_copying_work, states)) // 2
                states = merged(states, width)
            if len(states) > width:
                waves.append(states[width:])
                del states[width:]
            for state in states:
                for each in self._run(state):
                    waiting.setdefault(each.position, []).append(each)

    def _width(self, state: State) -> int:
        """How many paths like this one can go on together, and still afford to reach the end."""
        ahead = len(self._code) - state.position
        forks = len(self._forks) - bisect_left(self._forks, state.position)
        each = 8 * ahead + 3 * forks * (_copying_work(state) + ahead // _ENTRIES_PER_WORK)
        judging = 20 * state.bulk
        return max(2, min(CROWD, (MAX_WORK - self.work) // (2 * each + judging)))

    def _run(self, state: State) -> list[State]:
        """Go on to the next place where paths part or meet."""
        try:
            while state.position < len(self._code) and self.work <= MAX_WORK:
                self._step(state)
                if state.position in self._meetings:
                    break
        except ForkError as fork:
            return self._fork(state, fork)
        except (ImpossibleError, ScriptError) as error:
            self._note(state.offset, str(error))
            return []
        return [state]

    def _fork(self, state: State, fork: ForkError) -> list[State]:
        children, offset = [], state.offset
        for case in fork.cases:
            last = case is fork.cases[-1]
            if not self.affords(_FORK_WORK if last else _copying_work(state)):
                break
            child = state if last else state.copy()
            try:
                child.facts.assume(*case)
                self._step(child)
                children.append(child)
            except ForkError as again:  # at most once for each operand
                children += self._fork(child, again)
            except (ImpossibleError, ScriptError) as error:
                self._note(offset, str(error))
        return children

    def _step(self, state: State) -> None:
        state.offset, end, opcode, data = self._code[state.position]
        name, folded = opcode.name, state.folded
        if data is not None:
            size = len(data) if end > state.offset + 1 else None
            is_open = state.offset in self.open_pushes
            state.stack.append(stored(state.offset, size) if is_open else constant(data))
        elif name in ("OpIf", "OpNotIf"):
            self._turn(state, name == "OpIf")
        elif name == "OpElse":
            state.position = self._jumps[state.position]
        elif name != "OpEndIf":
            STEPS[opcode.code](state, opcode)
            if opcode.family != "stack":
                self.work += 2 + (state.folded - folded) // _BYTES_PER_WORK
        state.position += 1
        self.work += 1 if len(state.made) <= MAX_TERMS else MAX_WORK
        state.peak = max(state.peak, len(state.stack) + len(state.alt_stack) - state.item_count)
        if state.peak + state.item_count > MAX_STACK_ITEMS:
            raise ImpossibleError(f"the stacks hold more than {MAX_STACK_ITEMS} items")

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
            state.forget_failed_matches()
        except (ImpossibleError, ScriptError) as error:
            self._note(len(self.script), str(error))
            return False
        return True

    def _note(self, offset: int, reason: str) -> None:
        furthest, deliberate = self.dead_end[0], reason.startswith("OpReturn")
        if furthest < 0 or (offset > furthest and not deliberate):
            self.dead_end = offset, reason


def _copying_work(state: State) -> int:
    return _FORK_WORK + state.bulk // _ENTRIES_PER_WORK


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
