"""Which branch of a template a witness takes, even where it cheats."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from kforge_script.engine import Machine, run_input
from kforge_script.engine.guesses import Guess
from kforge_script.script import ScriptError
from kforge_script.script.listing import OPENERS
from kforge_script.template import Branch, Field, Program, Word
from kforge_script.template.checking import skipping_after
from kforge_script.template.linking import piece_of, render
from kforge_script.template.sketch import Item, Sketch, UnderflowError
from kforge_script.template.syntax import Route
from kforge_script.tx import Transaction

# A route, and whether the first arm of its OpIf is entered.
_Turn = tuple[Route, bool]


class Match(NamedTuple):
    """The branches that suit a witness best, and the field of each item where they agree on it."""

    branches: Sequence[Branch]
    fields: list[Field | None]
    exact: bool


def fits(field: Field, item: bytes) -> bool:
    return field.constant in (None, item) and field.type.decode(item) is not None


def match_branch(program: Program, items: Sequence[bytes], tx: Transaction, index: int) -> Match:
    """The turns that the script takes rule branches out, and the witness's shape ranks the rest."""
    branches = _allowed(program.branches, list(_foreseen_turns(program, items)))
    best = _best_shaped(branches, items)
    if len({branch.name for branch in best}) > 1:
        best = _allowed(best, _observed_turns(program, tx, index))
    layouts = [_aligned(branch, items) for branch in best] or [[None] * len(items)]
    fields = [
        first if len({each and each.name for each in (first, *others)}) == 1 else None
        for first, *others in zip(*layouts, strict=True)
    ]
    exact = bool(best) and _misfit(best[0], items) == (False, -len(items), 0)
    return Match(best, fields, exact)


def _allowed(branches: Sequence[Branch], turns: list[_Turn]) -> Sequence[Branch]:
    allowed = [b for b in branches if all(route.allows(b.name, enters) for route, enters in turns)]
    return allowed or branches


def _best_shaped(branches: Sequence[Branch], items: Sequence[bytes]) -> Sequence[Branch]:
    misfits = [_misfit(branch, items) for branch in branches]
    least = min(misfits, default=None)
    return [branch for branch, misfit in zip(branches, misfits, strict=True) if misfit == least]


def _misfit(branch: Branch, items: Sequence[bytes]) -> tuple[bool, int, int]:
    gap = abs(len(branch.witness) - len(items))
    return bool(gap), -_count_fitting(_aligned(branch, items), items), gap


def _count_fitting(fields: list[Field | None], items: Sequence[bytes]) -> int:
    return sum(bool(field and fits(field, item)) for field, item in zip(fields, items, strict=True))


def _aligned(branch: Branch, items: Sequence[bytes]) -> list[Field | None]:
    """With too many items or too few, the fields are laid from whichever end fits better."""
    spare: list[Field | None] = [None] * len(items)
    from_top = [*spare, *branch.witness][len(branch.witness) :]
    from_bottom = [*branch.witness, *spare][: len(items)]
    return max(from_top, from_bottom, key=lambda fields: _count_fitting(fields, items))


def _foreseen_turns(program: Program, items: Sequence[bytes]) -> Iterator[_Turn]:
    """The turns that the witness and the script's own values decide, with no transaction."""
    if not any(word.route for word in program.words):
        return
    sketch, skipping = Sketch(tuple(Item("", item) for item in items)), 0
    with suppress(ScriptError, UnderflowError):
        for word in program.words:
            if (passed := skipping_after(word, skipping)) is not None:
                skipping = passed
            elif not word.picture:
                before, sketch = sketch, sketch.after(_filled(word, program))
                if word.opcode_name in OPENERS:
                    if before.lost or (condition := before.stack[-1].value) is None:
                        return
                    skipping = not word.enters(condition)
                    if word.route:
                        yield word.route, not skipping


def _filled(word: Word, program: Program) -> Word:
    return Word("code", word.place, code=render([piece_of(word)], program.pushes))


def _observed_turns(program: Program, tx: Transaction, index: int) -> list[_Turn]:
    turns = []

    def note(machine: Machine, offset: int) -> None:
        if machine.script != program.script or machine.skipping or machine.adrift:
            return
        word, top = program.word_at(offset), machine.stack[-1:]
        if word and word.route and top and not isinstance(top[0], Guess):
            turns.append((word.route, word.enters(top[0])))

    run_input(tx, index, hook=note)
    return turns
