"""What each byte of a spend is: the script that decides it, its branch, and its witness."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.explain.catalog import Identity
from kforge_script.explain.values import SIGNATURE_TYPES, hash_type_of
from kforge_script.spans import one_line
from kforge_script.tx import HashType, ScriptPublicKey

SCRIPT_TYPE = "script"


class Part(NamedTuple):
    """One push of a signature script, or whatever else stands there.

    `data` is the bytes at `offset`, behind the push's `header`. For Op0 to Op16 it is the opcode,
    so `item` says what goes on the stack. `value` is None unless the item is of its `type`.
    """

    name: str
    offset: int
    header: bytes
    data: bytes
    item: bytes | None = None
    type: str = ""
    value: Any = None
    note: str = ""

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def hash_type(self) -> HashType | None:
        return hash_type_of(self.data) if self.type in SIGNATURE_TYPES else None

    def typed(self, name: str, type_name: str, value: Any) -> "Part":
        note = self.note if value is not None else f"not a valid {type_name}"
        return self._replace(name=name, type=type_name, value=value, note=note)

    def __repr__(self) -> str:
        return f"Part({one_line(self.name)}, {self.size:,} bytes at {self.offset:,})"


@dataclass(frozen=True)
class Anatomy:
    """`script` is the redeem script, or else the coin's own script where that is known.

    `branches` has several names where the spend does not show which it takes.
    """

    witness: tuple[Part, ...]
    script: bytes | None
    identity: Identity | None
    branches: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def template(self) -> str | None:
        return self.identity.name if self.identity else None

    @property
    def branch(self) -> str | None:
        return self.branches[0] if len(self.branches) == 1 else None

    @property
    def redeems(self) -> bool:
        """Whether the last push is a redeem script."""
        return bool(self.witness) and self.witness[-1].type == SCRIPT_TYPE

    @property
    def lock(self) -> ScriptPublicKey | None:
        """The output script of a coin that this script guards."""
        if self.script is None:
            return None
        own = ScriptPublicKey(self.script)
        return own if own.kind and not self.redeems else ScriptPublicKey.pay_to_script(self.script)

    @property
    def arguments(self) -> list[bytes]:
        """The items below the redeem script."""
        return [p.item for p in self.witness if p.item is not None and p.type != SCRIPT_TYPE]

    def __repr__(self) -> str:
        names = ", ".join(part.name for part in self.witness[:MAX_STACK_ITEMS])
        called = f"{self.template or 'unknown'} {' or '.join(self.branches)}".rstrip()
        return one_line(f"{called}({names})")
