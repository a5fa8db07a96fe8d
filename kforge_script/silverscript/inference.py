"""Working out a constructor's arguments from a script, by compiling guesses until one gives it.

The compiler folds nothing into its code, so an argument shows either as a push or as the number
of times that a loop is written out.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from kforge_script.errors import InputError
from kforge_script.script import Instruction, instructions
from kforge_script.silverscript.abi import NUMBERS, Array, Kind, Leaf, Struct
from kforge_script.silverscript.artifact import Artifact
from kforge_script.silverscript.source_map import alike
from kforge_script.tx.transaction import LOCK_TIME_THRESHOLD

MAX_COMPILATIONS = 300

# By the name of a leaf, such as "limits.low". One that is left out is given a sample.
Guess = Mapping[str, Any]


def sample(kind: Kind, salt: int = 0) -> Any:
    """Some value that the compiler is likely to take. The next `salt` gives another."""
    if isinstance(kind, Struct):
        return {name: sample(member, salt) for name, member in kind.members}
    if isinstance(kind, Array):
        return [sample(kind.item, salt)] * (1 if kind.count is None else kind.count)
    if kind.name in NUMBERS:
        return (2 if kind.name == "int" else LOCK_TIME_THRESHOLD) + salt
    if kind.name == "bool":
        return bool(salt % 2)
    letters = chr(ord("a") + salt % 26) * (2 if kind.width is None else kind.width)
    return letters if kind.name == "string" else letters.encode()


class Inference:
    """`build` compiles a guess. `leaves` gives the types, as an argument may size another."""

    def __init__(
        self, leaves: Callable[[Guess], Mapping[str, Leaf]], build: Callable[[Guess], Artifact]
    ) -> None:
        self._leaves, self._build = leaves, build
        self._left = MAX_COMPILATIONS

    def arguments_in(self, script: bytes) -> dict[str, Any]:
        """Those that show in its code. The caller checks that they give that very code."""
        target = list(instructions(script))
        guess = self._loop_bounds(target)
        for name, _ in sorted(self._leaves({}).items(), key=lambda each: each[1].name != "int"):
            if name not in guess and (value := self._pushed(name, guess, target)) is not None:
                guess[name] = value
        return guess

    def _code(self, guess: Guess) -> list[Instruction]:
        """With the pushes of the state made blank. A guess that is refused has no code."""
        self._left -= 1
        try:
            artifact = self._build(guess)
        except InputError:
            return []
        state = range(len(artifact.prefix), len(artifact.script) - len(artifact.suffix))
        code = instructions(artifact.script)
        return [each._replace(item=b"") if each.offset in state else each for each in code]

    def _loop_bounds(self, target: list[Instruction]) -> dict[str, Any]:
        """Move one bound at a time, for as long as more of the script agrees."""
        plain = self._code({})
        numbers = {
            name: sample(leaf) for name, leaf in self._leaves({}).items() if leaf.name == "int"
        }
        guess = {
            n: v for n, v in numbers.items() if len(self._code({n: v + 1})) not in (0, len(plain))
        }
        for name, value in guess.items():  # one bound alone follows from the script's length
            turn = len(self._code({name: value + 1})) - len(plain)
            trial = {**guess, name: value + (len(target) - len(plain)) // turn}
            if _agreement(self._code(trial), target) == len(target):
                return trial
        best = _agreement(plain, target)
        while best < len(target) and self._left > 0:
            for trial in _neighbours(guess):
                if (agreed := _agreement(self._code(trial), target)) > best:
                    guess, best = trial, agreed
                    break
            else:
                break
        return guess

    def _pushed(self, name: str, guess: Guess, target: list[Instruction]) -> Any:
        """The target's value at the first push that follows this argument when it is changed."""
        leaf, ours = self._leaves(guess)[name], self._code(guess)
        if not len(ours) == len(target) == _agreement(ours, target):
            return None
        other = sample(leaf, 1)
        changed = self._code({**guess, name: other})
        for before, after, wanted in zip(ours, changed, target, strict=False):
            if before.item != after.item and leaf.decode(after.item or b"", False) == other:
                return leaf.decode(wanted.item or b"", False)
        return None


def _neighbours(guess: Guess) -> Iterator[dict[str, Any]]:
    for step in (1, -1, -2):
        yield from ({**guess, name: value + step} for name, value in guess.items())


def _agreement(ours: list[Instruction], target: list[Instruction]) -> int:
    return sum(1 for _ in takewhile(bool, map(alike, ours, target)))
