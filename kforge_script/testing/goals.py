"""What tests should show of a template: its instructions, its branches and its requirements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from typing import Literal, NamedTuple

from kforge_script.script import Opcode
from kforge_script.script.listing import CLOSERS, OPENERS
from kforge_script.template import (
    Branch,
    Place,
    Program,
    Requirement,
    Source,
    Word,
    recognise,
    shipped_sources,
)
from kforge_script.template.library import LOADED

Kind = Literal["line", "branch", "requirement"]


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
        return f"{self.file}:{self.line}"


class Site(NamedTuple):
    """One instruction. It `decides` if it leaves its requirement's verdict on the stack."""

    word: Word
    line: Goal
    requirement: Goal | None
    decides: bool


class Chart(NamedTuple):
    """A compiled script's instructions, by offset."""

    program: Program
    sites: dict[int, Site]


@lru_cache(maxsize=256)
def template_id(source: Source) -> str:
    places = [word.place[1:] for linker in source.variants.values() for word in linker.words]
    return f"{source.name}#{sha256(repr(places).encode()).hexdigest()[:16]}"


def _goal(source: Source, kind: Kind, place: Place, text: str, why: str | None = None) -> Goal:
    return Goal(template_id(source), kind, place.line, place.column, text, place.file, why)


def branch_goal(source: Source, branch: Branch) -> Goal:
    return _goal(source, "branch", branch.place, str(branch))


def goals_of(source: Source) -> set[Goal]:
    """Under every choice of options."""
    goals = {branch_goal(source, branch) for branch in source.branches}
    for linker in source.variants.values():
        for site in _sites(source, linker.words).values():
            goals.update(filter(None, (site.line, site.requirement)))
    return goals


def charts_of(script: bytes) -> list[Chart]:
    """One for each template in use that compiles to this script, or else for a shipped one."""

    def among(sources: list[Source]) -> list[Chart]:
        return [chart for source in sources if (chart := _chart(script, source))]

    return among(list(LOADED)) or among(shipped_sources())


@lru_cache(maxsize=4096)
def _chart(script: bytes, source: Source) -> Chart | None:
    program = recognise(script, [source])
    if program is None:
        return None
    sites = _sites(source, program.words)
    return Chart(program, {program.offsets[index]: site for index, site in sites.items()})


def _judges(opcode: Opcode) -> bool:
    return opcode.family in ("arithmetic", "signature") or opcode.name == "OpEqual"


def _sites(source: Source, words: Sequence[Word]) -> dict[int, Site]:
    """By position among the words. A check that has no `require` text is named by its opcode."""
    sites, endings = {}, set(_endings(words))
    for index, word in enumerate(words):
        opcode, name, requirement = word.opcode, word.opcode_name, word.requirement
        if word.picture or name in CLOSERS:
            continue
        ends = index in endings
        judges = opcode is not None and _judges(opcode)
        if not requirement and (name.endswith("Verify") or (ends and judges)):
            requirement = Requirement(name, word.place)
        goal = requirement and _goal(
            source, "requirement", requirement.place, requirement.text, requirement.redundant
        )
        last = ends or words[index + 1].requirement != requirement
        code = " ".join(word.place.text.split()).partition(' require "')[0]
        line = _goal(source, "line", word.place, code)
        sites[index] = Site(word, line, goal, judges and last)
    return sites


def _endings(words: Sequence[Word]) -> Iterator[int]:
    """The instructions after which nothing more runs."""
    ends, after_ifs = True, []
    for index, word in reversed(list(enumerate(words))):
        name = word.opcode_name
        if name == "OpEndIf":
            after_ifs.append(ends)
        elif name == "OpElse":
            ends = after_ifs[-1]
        elif not word.picture:
            if ends:
                yield index
            if name in OPENERS:
                after_ifs.pop()
            ends = False
