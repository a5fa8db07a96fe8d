"""Listing the paths of a script, each under the names that its source gives."""

from collections.abc import Iterator
from typing import NamedTuple

from kforge_script.paths.costs import cost_range
from kforge_script.paths.ending import Ending
from kforge_script.paths.facts import ImpossibleError
from kforge_script.paths.layouts import Declarations, Layout, Subject, declarations_of
from kforge_script.paths.report import Path, Paths
from kforge_script.paths.walk import DeadEnd, Walk
from kforge_script.paths.wording import Wording

# What it takes to judge and describe a path, in the walk's measure.
_WORK_PER_PATH, _WORK_PER_TERM, _PAIRS_PER_WORK = 60, 6, 60


class Described(NamedTuple):
    """A path, and the declared branch that takes it, if one does."""

    layout: Layout | None
    path: Path


def spend_paths(script: Subject) -> Paths:
    declared = declarations_of(script)
    walk = Walk(declared.script)
    return Paths(tuple(paths_of(walk, declared)), walk.complete)


def paths_of(walk: Walk, declared: Declarations) -> Iterator[Path]:
    return (path for each in endings(walk) for _, path in described(walk, declared, each))


def endings(walk: Walk) -> Iterator[Ending]:
    for state in walk:
        # At worst, a rule reads every term for each claim.
        if not walk.affords(len(state.made) * len(state.facts.claims) // _PAIRS_PER_WORK):
            return
        try:
            ending = Ending(walk.script, state)
        except ImpossibleError as error:
            walk.work += _WORK_PER_TERM * len(state.made)
            walk.dead_end = DeadEnd(len(walk.script), str(error))
        else:
            yield ending


def described(walk: Walk, declared: Declarations, ending: Ending) -> Iterator[Described]:
    """The path once for each layout that can take it, or else once with names of our own."""
    matches: list[tuple[Layout | None, Ending]] = list(declared.matches(ending))
    for layout, narrowed in matches or [(None, ending)]:
        walk.work += _WORK_PER_PATH + _WORK_PER_TERM * len(ending.terms)
        words = Wording(
            narrowed, declared.names, [e.name for e in layout.items] if layout else None
        )
        state = ending.state
        path = Path(
            layout.name if layout else None,
            tuple(words.witness()),
            tuple(words.locks()),
            tuple(dict.fromkeys(words.demands())),
            *cost_range(narrowed),
            state.turns,
            state.merged,
        )
        yield Described(layout, path)
