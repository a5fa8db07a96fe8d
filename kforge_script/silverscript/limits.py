"""Keeping from the compiler what would end the process.

It recurses and inlines with no limit across functions, constants and structs, so it can run out of
stack or of memory, and neither can be caught. What is sure to be too much is refused at once. What
may be is first compiled in a process of its own.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from math import inf, prod
from typing import Any, NamedTuple

from kforge_script.contract import TemplateError
from kforge_script.silverscript.outline import LEVELS_A_STATEMENT, MAX_DEPTH, OPERATORS, Outline

MAX_STATEMENTS = 100_000

_SAFE_WORDS = 10_000
_SAFE_NESTING = 12  # At a syntax error, each block or index around it doubles the parser's work.

# A trial gets the first of these, and the second for each million characters. Plain code needs
# about 2 seconds and 500 MB for those, so a much slower machine gives the same answer.
_CPU_SECONDS = 3, 30
_MEMORY = 500_000_000, 1_000_000_000

_TRIAL = """
import contextlib, os, pickle, sys
from kaspa.experimental import silverscript
os.environ["RUST_BACKTRACE"] = "0"
with contextlib.suppress(ImportError, ValueError):  # Not every system has these limits.
    import resource
    for limit, most in zip(("CORE", "CPU", "AS"), map(int, ("0", *sys.argv[1:]))):
        resource.setrlimit(getattr(resource, f"RLIMIT_{limit}"), (most, most))
silverscript.compile(*pickle.load(sys.stdin.buffer))
"""


class _Extent(NamedTuple):
    """Of code that is written out: at least so many `statements`, and at most so many `words`."""

    depth: int = 0
    statements: int = 0
    words: float = 0


def compiler_survives(text: str, arguments: Sequence[Any]) -> bool:
    """Whether it ends by itself, with a script or with an error."""
    import pickle
    import subprocess

    if not find_spec("kaspa"):  # as in a browser; compiling will say so
        return True
    seconds, memory = (base + more * len(text) // 10**6 for base, more in (_CPU_SECONDS, _MEMORY))
    command = [sys.executable, "-P", "-c", _TRIAL, str(seconds), str(memory)]
    order, patience = pickle.dumps((text, arguments)), 20 * seconds
    try:
        trial = subprocess.run(
            command, input=order, capture_output=True, timeout=patience, check=False
        )
    except subprocess.TimeoutExpired:
        return False
    return trial.returncode in (0, 1)


class Guard:
    """It remembers its trials, by those of the constructor's arguments that may bound a loop."""

    def __init__(self, text: str, outline: Outline) -> None:
        self._text, self._outline = text, outline
        bounds = {b for each in outline.pieces.values() for piece in each for b in piece.bounds}
        self._sizing = set(re.findall(r"\w+", " ".join((*bounds, *outline.constants.values()))))
        self._passed: set[str] = set()

    def admit(self, arguments: Mapping[str, Any]) -> None:
        shape = repr([value for name, value in arguments.items() if name in self._sizing])
        if shape in self._passed:
            return
        words = _words_written_out(self._outline, arguments)
        is_small = sum(words.values()) <= _SAFE_WORDS
        if not (is_small or compiler_survives(self._text, [*arguments.values()])):
            raise TemplateError(
                self._outline.pieces[max(words, key=words.__getitem__)][-1].place,
                "the compiler runs out of memory or time: with its loops and calls written out "
                "this is too large, or a syntax error is nested deeply in it",
            )
        self._passed.add(shape)


def _words_written_out(outline: Outline, arguments: Mapping[str, Any]) -> dict[str, float]:
    extents: dict[str, _Extent] = {}

    def written_out(name: str, above: int) -> _Extent:
        if name in extents:
            return extents[name]
        extents[name] = _Extent()  # the compiler itself refuses what uses itself
        depth, statements, size = 0, 0, 0.0
        for place, words, nesting, bounds in outline.pieces[name]:
            own = (nesting + 1) * LEVELS_A_STATEMENT + sum(word in OPERATORS for word in words)
            followed = words if above + own <= MAX_DEPTH else ()
            used = [written_out(word, above + own) for word in followed if word in outline.pieces]
            depth = max(depth, own + max((each.depth for each in used), default=0))
            if above + depth > MAX_DEPTH:
                raise TemplateError(place, "with all that it uses, this nests too deeply")
            counts = [outline.number(bound, arguments) for bound in bounds]
            turns = prod(each or 1 for each in counts)
            statements += turns * (1 + sum(each.statements for each in used))
            if statements > MAX_STATEMENTS:
                reason = f"written out, this comes to more than {MAX_STATEMENTS:,} statements"
                raise TemplateError(place, reason)
            length = len(words) + len("".join(words)) // 100 + sum(each.words for each in used)
            unknown = None in counts or nesting + words.count("[") > _SAFE_NESTING
            size += inf if unknown else turns * length
        extents[name] = _Extent(depth, statements, size)
        return extents[name]

    return {name: written_out(name, 0).words for name, each in outline.pieces.items() if each}
