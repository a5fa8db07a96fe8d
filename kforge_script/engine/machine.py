"""The state of one running input, and the table in which opcodes register."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from kforge_script.script import CODES, ErrorCode, ScriptError
from kforge_script.tx import Transaction

MAX_STACK_ITEMS = 244
MAX_ITEM_SIZE = 1_000_000
EXCEEDED: ErrorCode = "ExceededCommittedScriptUnits"

Stack = list[bytes]

# A handler returns the item that it makes, if any, and the loop pushes and meters that item.
# It need not count its operands: the loop reports an IndexError as a stack that is too short.
Handler = Callable[[Stack, "Machine"], bytes | None]

# Called with the offset of each instruction before it runs. In a branch not taken it may be
# called too, with `skipping` above zero.
Hook = Callable[["Machine", int], None]


class CallbackError(RuntimeError):
    """An IndexError in the caller's own code, which must not pass for a stack that is too short."""


class Proof(NamedTuple):
    """What OpZkPrecompile took from the stack, bottom first."""

    system: str
    items: tuple[bytes, ...]


class Oracle(NamedTuple):
    """The caller's answers to what a transaction alone cannot show.

    Where `verify_proof` returns None, the node's own verifier answers. `sequence_commitments` maps
    a block's hash to its commitment, or to None for a block that is not on the selected chain.
    """

    verify_proof: Callable[[Proof], bool | None] = lambda proof: None
    sequence_commitments: Mapping[bytes, bytes | None] = MappingProxyType({})
    placeholders_pass: bool = False  # run a draft as it will run once it is signed


NO_ANSWERS = Oracle()
HANDLERS: dict[int, Handler] = {}


def handles(name: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS[CODES[name]] = handler
        return handler

    return register


@dataclass(slots=True, eq=False, repr=False)
class Machine:
    """What the handlers and a hook see of a running input."""

    handlers: Sequence[Handler]
    tx: Transaction
    index: int
    limit: int
    hook: Hook | None
    oracle: Oracle
    stack: Stack
    alt_stack: Stack
    script: bytes = b""
    stage: str = "script"
    units: int = 0
    doubtful_units: int = 0  # those that a guess has cost, and the true answer might not
    open_ifs: int = 0
    skipping: int = 0  # how many of the open ifs are being passed over
    keys_counted: int = 0
    assumptions: tuple[str, ...] = ()
    path_uncertain: bool = False  # a guess has chosen the path, so no failure is certain

    @property
    def certain_units(self) -> int:
        """What the script has used, whatever the true answers are."""
        return 0 if self.path_uncertain else self.units - self.doubtful_units

    def charge(self, units: int) -> None:
        self.units += units
        if self.units > self.limit:
            raise self.overdrawn()

    def overdrawn(self) -> ScriptError:
        message = f"out of script units: used {self.units:,}, limit {self.limit:,}"
        return ScriptError(EXCEEDED, message)
