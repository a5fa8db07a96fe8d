"""The steps of a recorded run, each with both stacks, rebuilt on demand."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, overload

from kforge_script.explain.recording import Item, Move
from kforge_script.explain.values import brief
from kforge_script.script import OPCODES, Instruction, Opcode, ScriptError
from kforge_script.script.instructions import CONSTANTS, LAST_DATA_PUSH, read_push
from kforge_script.template import Program, Word


class Step(NamedTuple):
    """One instruction that ran, with the stacks (top last) and the units used after it.

    It cost `cost` of those units, and put the top `pushed` items in place.
    """

    number: int
    stage: str
    offset: int
    opcode: Opcode
    text: str
    units: int
    cost: int
    stack: tuple[Item, ...]
    alt_stack: tuple[Item, ...]
    pushed: int
    word: Word | None

    def __repr__(self) -> str:
        alt = f" | {list(self.alt_stack)}" if self.alt_stack else ""
        return f"Step({self.number}, byte {self.offset}, {self.text}, {list(self.stack)}{alt})"


class Steps(Sequence[Step]):
    """`program` is the template of the script that runs in `program_stage`."""

    def __init__(
        self,
        moves: list[Move],
        scripts: Mapping[str, bytes],
        initial: tuple[Item, ...],
        program: Program | None,
        program_stage: str,
    ) -> None:
        self.moves, self.scripts, self.initial = moves, scripts, initial
        self.program, self.program_stage = program, program_stage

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
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return next(self.since(wanted))
        start = min(wanted, default=0)
        steps = zip(range(start, max(wanted, default=-1) + 1), self.since(start), strict=False)
        found = {number: step for number, step in steps if number in wanted}
        return [found[number] for number in wanted]

    def since(self, start: int) -> Iterator[Step]:
        stack, alt_stack, units = list(self.initial), list[Item](), 0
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
                    _spelled(script, move.offset),
                    move.units,
                    move.units - units,
                    tuple(stack),
                    tuple(alt_stack),
                    len(move.change.pushed),
                    self.word_at(move.stage, move.offset),
                )
            units = move.units

    def stack_before(self, number: int) -> tuple[Item, ...]:
        return self[number - 1].stack if number else self.initial

    def word_at(self, stage: str, offset: int) -> Word | None:
        return (
            self.program.word_at(offset) if self.program and stage == self.program_stage else None
        )

    def __repr__(self) -> str:
        return f"Steps({len(self):,})"


def _spelled(script: bytes, offset: int) -> str:
    opcode = OPCODES[script[offset]]
    if opcode.code > LAST_DATA_PUSH or opcode.code in CONSTANTS:
        return opcode.name
    try:
        item, end = read_push(script, offset)
    except ScriptError:
        return opcode.name
    return brief(Instruction(offset, end, opcode, item))
