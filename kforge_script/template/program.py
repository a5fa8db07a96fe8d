"""A template with its values filled in: the script, and the way back from its bytes."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kforge_script.template.linking import piece_of, render
from kforge_script.template.syntax import Branch, Requirement, Word

if TYPE_CHECKING:
    from kforge_script.template.source import Source


@dataclass(frozen=True)
class Program:
    source: Source
    values: dict[str, Any] = field(compare=False)
    script: bytes
    words: list[Word] = field(compare=False)
    pushes: dict[str, bytes] = field(compare=False)

    @property
    def branches(self) -> tuple[Branch, ...]:
        """The ways to spend that its options and state allow."""
        return self.source.open_branches(self.values)

    @cached_property
    def offsets(self) -> list[int]:
        """Where each of `words` starts. A picture shares the offset of the word after it."""
        offsets, offset = [], 0
        for word in self.words:
            offsets.append(offset)
            offset += len(render([piece_of(word)], self.pushes))
        return offsets

    def word_at(self, offset: int) -> Word | None:
        """The word that made this byte. The end of the script belongs to its last word."""
        if not self.script:
            return None
        return self.words[bisect_right(self.offsets, min(offset, len(self.script) - 1)) - 1]

    def requirement_at(self, offset: int) -> Requirement | None:
        word = self.word_at(offset)
        return word.requirement if word else None

    def __repr__(self) -> str:
        return f"Program({self.source.name}, {len(self.script):,} bytes)"
