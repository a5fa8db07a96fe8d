"""Walking each branch through the code, to check stack pictures, depths and lock units."""

from collections import ChainMap
from collections.abc import Mapping
from itertools import pairwise

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Branch, Field, Place
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.script import ScriptError, decode_number, encode_number, is_true, pushed_items
from kforge_script.script.numbers import MAX_NUMBER_SIZE
from kforge_script.template.abstract_stack import AbstractStack, Slot, UnderflowError
from kforge_script.template.syntax import Word

MAX_PATHS = 256
MAX_STEPS = 500_000

_CLOCKS = {
    "OpCheckSequenceVerify": (("daa",), "a wait in DAA score (`daa`)"),
    "OpCheckLockTimeVerify": (("daa_score", "time"), "a DAA score or a time in milliseconds"),
}
_UNITS = ("daa", "daa_score", "time", "sompi")


class Effort:
    """Bounds the work on one template, in which options, branches, paths and words multiply."""

    def __init__(self) -> None:
        self._steps = 0

    def spend(self, steps: int, place: Place) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TemplateError(place, f"checking the template takes over {MAX_STEPS:,} steps")


class Flow:
    """Where each word leads, worked out once for all the branches. A bad nesting is refused."""

    def __init__(self, words: list[Word], branch_names: set[str]) -> None:
        self.words, self._arm_ends = words, _arm_ends(words, branch_names)
        # The first word that does something, from each position on.
        self._landings = list(range(len(words) + 1))
        for at, word in reversed(list(enumerate(words))):
            if word.opcode_name in ("OpElse", "OpEndIf"):
                self._landings[at] = self._landings[self._arm_ends.get(at, at) + 1]
        # By where an else-if chain starts: where it tests each number, and its last test.
        self._chains: dict[int, tuple[dict[int, int], int]] = {}
        self._linked: set[int] = set()
        for at in (at for at, word in enumerate(words) if word.opcode_name == "OpDup"):
            self._note_chain(at)

    def after(self, position: int, enters: bool) -> int:
        return self._landings[(position if enters else self._arm_ends[position]) + 1]

    def past_failing_tests(self, position: int, stacks: AbstractStack) -> int:
        """In an else-if chain, a known selector goes straight to the first test that it may pass.

        The tests before that change nothing, and each branch would run those of all the others.
        """
        selector = stacks.stack[-1].value if stacks.stack and not stacks.lost else None
        if selector is None or len(selector) > MAX_NUMBER_SIZE or position not in self._chains:
            return position
        tests, last = self._chains[position]
        return tests.get(decode_number(selector), last)

    def _note_chain(self, first: int) -> None:
        tests, following = dict[int, int](), first
        while following not in self._linked and (number := self._tested(following)) is not None:
            self._linked.add(following)
            tests.setdefault(number, following)
            self._chains[first] = tests, following
            following = self.after(following + 3, enters=False)

    def _tested(self, position: int) -> int | None:
        """N, where the words from here are `OpDup N OpEqual OpIf` or the same with OpNumEqual."""
        test = self.words[position : position + 4]
        match [each.opcode_name for each in test]:
            case ["OpDup", _, "OpEqual" | "OpNumEqual", "OpIf"] if not test[3].route:
                items = pushed_items(test[1].code)
                if items and len(items[0]) <= MAX_NUMBER_SIZE:
                    return decode_number(items[0])
        return None


def _arm_ends(words: list[Word], branch_names: set[str]) -> dict[int, int]:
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


def check_branch(flow: Flow, branch: Branch, fields: Mapping[str, Field], effort: Effort) -> None:
    """Follow every path that the branch may take, as far as constants and routes narrow them."""
    words = flow.words
    fields = ChainMap({item.name: item for item in branch.witness}, fields)  # type: ignore[arg-type]
    # The stacks that have reached each position. The earliest go on first, so that paths meet.
    waiting = {0: {AbstractStack.of(branch): None}}
    while (position := min(waiting)) < len(words):
        word = words[position]
        for stacks in waiting.pop(position):
            effort.spend(1 + stacks.size // 16, word.place)  # a deep stack takes longer to copy
            if (ahead := flow.past_failing_tests(position, stacks)) != position:
                waiting.setdefault(ahead, {})[stacks] = None
                continue
            try:
                for after, enters in _step(stacks, word, branch, fields):
                    waiting.setdefault(flow.after(position, enters), {})[after] = None
            except TemplateError as error:
                habit = _bitcoin_habit(words[: position + 1])
                raise TemplateError(
                    error.place, f"in branch {branch}, {error.reason}{habit}"
                ) from None
        if not waiting:
            raise TemplateError(word.place, f"branch {branch} can never get past this point")
        if sum(map(len, waiting.values())) > MAX_PATHS:
            raise TemplateError(word.place, f"branch {branch} has over {MAX_PATHS} paths to check")
    for stacks in waiting[position]:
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


def _step(
    stacks: AbstractStack, word: Word, branch: Branch, fields: Mapping[str, Field]
) -> list[tuple[AbstractStack, bool]]:
    """The stacks after a word, for each way on, and whether that way is to the next word."""
    name = word.opcode_name
    _check_clock(stacks, word, fields)
    try:
        after = stacks.after(word)
    except ScriptError:
        return []
    except UnderflowError:
        reason = f"{name} needs more than the stack holds: {stacks}"
        raise TemplateError(word.place, reason) from None
    if after.size > MAX_STACK_ITEMS:
        raise TemplateError(word.place, f"the stacks hold over {MAX_STACK_ITEMS} items")
    if word.kind == "field" and word.name in branch.conditions:
        known = Slot(word.name, encode_number(branch.conditions[word.name]))
        after = after._replace(stack=(*after.stack[:-1], known))
    arms = _arms(stacks, word, branch) if name in ("OpIf", "OpNotIf") else [True]
    return [(after, enters) for enters in arms]


def _arms(stacks: AbstractStack, word: Word, branch: Branch) -> list[bool]:
    condition = None if stacks.lost else stacks.stack[-1].value
    enters_on = word.opcode_name == "OpIf"
    arms = [True, False] if condition is None else [is_true(condition) == enters_on]
    return [enters for enters in arms if not word.route or word.route.allows(branch.name, enters)]


def _check_clock(stacks: AbstractStack, word: Word, fields: Mapping[str, Field]) -> None:
    if word.opcode_name not in _CLOCKS or stacks.lost or not stacks.stack:
        return
    allowed, meaning = _CLOCKS[word.opcode_name]
    field = fields.get(stacks.stack[-1].name)
    if field and field.type.name in _UNITS and field.type.name not in allowed:
        reason = f"{word.opcode_name} takes {meaning}, and `{field.name}` is a `{field.type.name}`"
        raise TemplateError(word.place, reason)
