"""Finding which template made a script, and with which values."""

from collections.abc import Iterable
from typing import Any

from kforge_script.errors import KforgeError
from kforge_script.script import instructions
from kforge_script.template.program import Program
from kforge_script.template.source import Source
from kforge_script.template.syntax import Word


def recognise(script: bytes, sources: Iterable[Source]) -> Program | None:
    """The first template that compiles to exactly these bytes."""
    for source in sources:
        for choice, linker in source.variants.items():
            values: dict[str, Any] = dict(zip(source.options, choice, strict=True))
            try:
                if _read(script, linker.words, source, values):
                    program = source.compile(values)
                    if program.script == script:
                        return program
            except KforgeError:
                continue  # a malformed script, or a value that the template would refuse
    return None


def _read(script: bytes, words: list[Word], source: Source, values: dict[str, Any]) -> bool:
    """Collect the values that stand where the words have fields."""
    found = instructions(script)
    for word in words:
        if word.kind == "picture":
            continue
        instruction = next(found, None)
        if instruction is None:
            return False
        offset, end, _, item = instruction
        if word.kind == "code":
            if script[offset:end] != word.code:
                return False
        elif item is None or (word.kind == "quote" and not _read(item, word.body, source, values)):
            return False
        elif word.kind == "field":
            values[word.name] = source.fields[word.name].type.decode(item)
    return True
