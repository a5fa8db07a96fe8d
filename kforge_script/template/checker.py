"""Walking each branch through the code, to check stack pictures, depths and lock units."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Branch, Field, Place
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.script import ScriptError, encode_number
from kforge_script.template.abstract_stack import AbstractStack, Slot, UnderflowError
from kforge_script.template.syntax import Word

MAX_PATHS = 256
MAX_STEPS = 500_000

_CLOCKS = {
    "OpCheckSequenceVerify": (("daa",), "a wait in DAA score (`daa`)"),
    "OpCheckLockTimeVerify": (("daa_score", "time"), "a DAA score or a time in milliseconds"),
}
_UNITS = ("daa", "daa_score", "time", "sompi")


class _Path(NamedTuple):
    stacks: AbstractStack
    skipping: int = 0


class Effort:
    """Bounds the work on one template, in which options, branches, paths and words multiply."""

    def __init__(self) -> None:
        self._steps = 0

    def spend(self, steps: int, place: Place) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TemplateError(place, f"checking the template takes over {MAX_STEPS:,} steps")


def _skipping_after(word: Word, skipping: int) -> int | None:
    """How many open ifs are being passed over after this word, or None if the word itself runs."""
    name = word.opcode_name
    if name == "OpElse":
        return 1 - skipping if skipping <= 1 else skipping
    if name == "OpEndIf":
        return max(0, skipping - 1)
    return skipping + (name in ("OpIf", "OpNotIf")) if skipping else None


def check_nesting(words: list[Word], branch_names: set[str]) -> dict[int, int]:
    """Gives, by position, the word that ends each arm of an if for the word that starts it."""
    open_ifs, arm_starts, arm_ends = [], [], {}
    for position, word in enumerate(words):
        name = word.opcode_name
        if word.route and (unknown := (word.route.enter | word.route.avoid) - branch_names):
            raise TemplateError(word.place, f"the route names `{min(unknown)}`, which is no branch")
        if name in ("OpIf", "OpNotIf"):
            open_ifs.append(word)
            arm_starts.append(position)
        elif name in ("OpElse", "OpEndIf") and not open_ifs:
            raise TemplateError(word.place, f"{name} has no OpIf")
        elif name == "OpElse":
            arm_ends[arm_starts[-1]], arm_starts[-1] = position, position
        elif name == "OpEndIf":
            open_ifs.pop()
            arm_ends[arm_starts.pop()] = position
        elif word.opcode and word.opcode.family in ("disabled", "illegal"):
            raise TemplateError(word.place, f"{name} fails even in a branch that is not taken")
    if open_ifs:
        raise TemplateError(open_ifs[-1].place, f"{open_ifs[-1].opcode_name} has no OpEndIf")
    return arm_ends


def check_branch(
    words: list[Word],
    arm_ends: Mapping[int, int],
    branch: Branch,
    fields: Mapping[str, Field],
    effort: Effort,
) -> None:
    """Follow every path that the branch may take, as far as constants and routes narrow them."""
    paths = [_Path(AbstractStack.of(branch))]
    fields = ChainMap({item.name: item for item in branch.witness}, fields)  # type: ignore[arg-type]
    position = 0
    while position < len(words):
        word = words[position]
        # A deep stack takes longer to copy and to compare.
        effort.spend(sum([1 + path.stacks.size // 16 for path in paths]), word.place)
        try:
            steps = (new for path in paths for new in _step(path, word, branch, fields))
            paths = list(dict.fromkeys(steps))
        except TemplateError as error:
            reason = f"in branch {branch}, {error.reason}{_bitcoin_habit(words[: position + 1])}"
            raise TemplateError(error.place, reason) from None
        if not paths:
            raise TemplateError(word.place, f"branch {branch} can never get past this point")
        if len(paths) > MAX_PATHS:
            raise TemplateError(word.place, f"branch {branch} has over {MAX_PATHS} paths to check")
        # An arm that no path enters costs nothing, or each branch would pay for all the others.
        passed_over = position in arm_ends and all(path.skipping for path in paths)
        position = arm_ends[position] if passed_over else position + 1
    for stacks, _ in paths:
        if not stacks.lost and len(stacks.stack) != 1:
            reason = f"branch {branch} must end with one item, and ends with {stacks}"
            raise TemplateError(branch.place, reason + _bitcoin_habit(words))


def _bitcoin_habit(words: list[Word]) -> str:
    for lock, following in pairwise(word for word in words if word.kind != "picture"):
        if lock.opcode_name in _CLOCKS and following.opcode_name == "OpDrop":
            return (
                f"; unlike Bitcoin's, Kaspa's {lock.opcode_name} pops its operand, "
                f"so the OpDrop at {following.place} takes another item"
            )
    return ""


def _step(path: _Path, word: Word, branch: Branch, fields: Mapping[str, Field]) -> Iterator[_Path]:
    stacks, skipping = path
    name = word.opcode_name
    if (passed := _skipping_after(word, skipping)) is not None:
        yield _Path(stacks, passed)
    else:
        _check_clock(stacks, word, fields)
        try:
            after = stacks.after(word)
        except ScriptError:
            return
        except UnderflowError:
            reason = f"{name} needs more than the stack holds: {stacks}"
            raise TemplateError(word.place, reason) from None
        if after.size > MAX_STACK_ITEMS:
            raise TemplateError(word.place, f"the stacks hold over {MAX_STACK_ITEMS} items")
        if word.kind == "field" and word.name in branch.conditions:
            known = Slot(word.name, encode_number(branch.conditions[word.name]))
            after = after._replace(stack=(*after.stack[:-1], known))
        arms = _arms(stacks, word, branch) if name in ("OpIf", "OpNotIf") else [True]
        yield from (_Path(after, int(not enters)) for enters in arms)


def _arms(stacks: AbstractStack, word: Word, branch: Branch) -> list[bool]:
    condition = None if stacks.lost else stacks.stack[-1].value
    arms = [True, False] if condition is None else [word.enters(condition)]
    return [enters for enters in arms if not word.route or word.route.allows(branch.name, enters)]


def _check_clock(stacks: AbstractStack, word: Word, fields: Mapping[str, Field]) -> None:
    if word.opcode_name not in _CLOCKS or stacks.lost or not stacks.stack:
        return
    allowed, meaning = _CLOCKS[word.opcode_name]
    field = fields.get(stacks.stack[-1].name)
    if field and field.type.name in _UNITS and field.type.name not in allowed:
        reason = f"{word.opcode_name} takes {meaning}, and `{field.name}` is a `{field.type.name}`"
        raise TemplateError(word.place, reason)
