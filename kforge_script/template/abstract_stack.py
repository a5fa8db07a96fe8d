"""A stack of named items, moved along by a template's words."""

from contextlib import suppress
from typing import NamedTuple, Self

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Branch, Picture
from kforge_script.engine import fold
from kforge_script.script import OPCODES, Opcode, decode_number, encode_number, pushed_items
from kforge_script.template.syntax import Word

_FOLDED = ("bytes", "arithmetic", "hash", "reserved", "invalid")

# Longer values are not followed, so that a few words cannot fill memory by doubling one.
_LONGEST_KNOWN = 256


class Slot(NamedTuple):
    """`value` is None unless it is known. A `firm` name stays until a picture writes `=name`."""

    name: str = ""
    value: bytes | None = None
    firm: bool = False


def _known(value: bytes) -> bytes | None:
    return value if len(value) <= _LONGEST_KNOWN else None


class UnderflowError(Exception):
    """The word needs more items than there are."""


class AbstractStack(NamedTuple):
    """Both stacks, top last. It is `lost` after a word that takes an unknown number of items."""

    stack: tuple[Slot, ...]
    alt_stack: tuple[Slot, ...] = ()
    lost: bool = False

    @classmethod
    def of(cls, branch: Branch) -> Self:
        return cls(tuple(Slot(each.name, each.constant, True) for each in branch.witness))

    @property
    def size(self) -> int:
        return len(self.stack) + len(self.alt_stack)

    def __str__(self) -> str:
        stacks = (self.stack, self.alt_stack) if self.alt_stack else (self.stack,)
        return f"[{' | '.join(' '.join(i.name or '_' for i in stack) for stack in stacks)}]"

    def after(self, word: Word) -> "AbstractStack":
        """Raises `ScriptError` where known operands make the word fail."""
        if word.picture:
            return self._pictured(word, word.picture)
        if self.lost:
            return self
        if word.kind != "code":
            return self._with(0, Slot(word.name if word.kind == "field" else ""))
        if items := pushed_items(word.code):
            return self._with(0, Slot("", _known(items[0])))
        return self._operated(OPCODES[word.code[0]])

    def _top(self, count: int) -> tuple[Slot, ...]:
        if count > len(self.stack):
            raise UnderflowError
        return self.stack[len(self.stack) - count :]

    def _with(self, count: int, *items: Slot) -> "AbstractStack":
        """The top `count` items replaced."""
        self._top(count)
        return self._replace(stack=self.stack[: len(self.stack) - count] + items)

    def _number(self, depth: int) -> int | None:
        value = self._top(depth + 1)[0].value
        return None if value is None else max(0, decode_number(value))

    def _operated(self, opcode: Opcode) -> "AbstractStack":
        if opcode.name == "OpDepth":
            return self._with(0, Slot("", encode_number(len(self.stack))))
        if opcode.name == "OpToAltStack":
            return self._with(1)._replace(alt_stack=self.alt_stack + self._top(1))
        if opcode.name == "OpFromAltStack":
            if not self.alt_stack:
                raise UnderflowError
            return self._with(0, self.alt_stack[-1])._replace(alt_stack=self.alt_stack[:-1])
        if "..." in opcode.takes + opcode.gives:
            return self._varying(opcode) or self._replace(lost=True)
        operands = self._top(len(opcode.takes))
        kept = dict(zip(opcode.takes, operands, strict=True))
        moved = opcode.family == "stack" or opcode.name == "OpSize"
        made = [kept.get(name, Slot()) if moved else Slot() for name in opcode.gives]
        values = [item.value for item in operands if item.value is not None]
        foldable = opcode.family in _FOLDED or opcode.name in ("OpVerify", "OpReturn")
        if foldable and len(values) == len(operands):
            results, _ = fold(opcode.code, values)
            made = [i._replace(value=_known(value)) for i, value in zip(made, results, strict=True)]
        return self._with(len(operands), *made)

    def _varying(self, opcode: Opcode) -> "AbstractStack | None":
        top = self._top(1)[0]
        if opcode.name == "OpIfDup" and top.value is not None:
            return self._with(1, *[top] * len(fold(opcode.code, [top.value])[0]))
        if opcode.name in ("OpIfDup", "OpZkPrecompile"):
            return None
        count = self._number(0)
        if count is None:
            return self._with(1, Slot()) if opcode.name == "OpPick" else None
        if opcode.family == "stack":
            chosen, *above, _ = self._top(count + 2)
            staying = [chosen, *above] if opcode.name == "OpPick" else above
            return self._with(count + 2, *staying, chosen)
        signatures = self._number(count + 1)
        if signatures is None:
            return None
        return self._with(count + signatures + 2, *[Slot()] * len(opcode.gives))

    def _pictured(self, word: Word, picture: Picture) -> "AbstractStack":
        names, alt_names = picture.stack, picture.alt_stack
        if self.lost:
            alt = self.alt_stack if alt_names is None else (Slot(),) * len(alt_names)
            whole = AbstractStack((Slot(),) * len(names), alt)
            return self if picture.partial else whole._pictured(word, picture)
        below = len(self.stack) - len(names) if picture.partial else 0
        with suppress(ValueError):
            top = self._named(self.stack[max(0, below) :], names)
            alt = self.alt_stack if alt_names is None else self._named(self.alt_stack, alt_names)
            return AbstractStack(self.stack[:below] + top, alt)
        raise TemplateError(word.place, f"the picture is wrong: the stack is {self}")

    def _named(self, items: tuple[Slot, ...], names: tuple[str, ...]) -> tuple[Slot, ...]:
        """Raises `ValueError` unless the items may bear these names."""
        taken = {item.name for item in self.stack + self.alt_stack}
        named = []
        for item, name in zip(items, names, strict=True):
            if name == "_" or item.name in (name, *name.split("/")):
                named.append(item)
            elif name[0] == "=" or not (item.firm or name in taken):
                named.append(Slot(name.removeprefix("="), item.value, True))
            else:
                raise ValueError(name)
        return tuple(named)
