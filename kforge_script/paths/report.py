"""The ways to spend a script, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from kforge_script.tx import Mass
from kforge_script.tx.mass import MAX_COMPUTE_MASS, MAX_TRANSIENT_MASS


class WitnessItem(NamedTuple):
    """One witness item. `max_size` is None where the script sets no limit.

    `kind` is `signature`, `key`, `preimage`, `selector`, `number`, `data` or `unused`.
    """

    name: str
    kind: str
    description: str
    min_size: int
    max_size: int | None
    value: bytes | None = None

    def admits(self, item: bytes) -> bool:
        """Whether these bytes have the size, and any value, that the path needs."""
        most = len(item) if self.max_size is None else self.max_size
        return self.min_size <= len(item) <= most and self.value in (None, item)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "description": self.description,
            "minSize": self.min_size,
            "maxSize": self.max_size,
            "hex": None if self.value is None else self.value.hex(),
        }


class SpendCost(NamedTuple):
    """A spend in the smallest transaction that suits its path. Storage mass is left out.

    `compute_budget` is for version 1 and `sig_op_count` for version 0; each is None if no value
    is enough. `size`, `mass` and `fee` are those of a transaction of this `version`.
    """

    sig_ops: int
    script_units: int
    compute_budget: int | None
    sig_op_count: int | None
    version: int
    size: int
    mass: Mass

    @property
    def fee(self) -> int:
        return self.mass.minimum_fee

    @property
    def excess(self) -> str | None:
        """What makes the spend too heavy for a block, if anything does."""
        compute, transient, _ = self.mass
        if compute > MAX_COMPUTE_MASS:
            mass = f"a compute mass of {compute:,} ({self.script_units:,} script units)"
            return f"{mass}, and a block holds {MAX_COMPUTE_MASS:,}"
        if transient > MAX_TRANSIENT_MASS:
            mass = f"a transient mass of {transient:,} ({self.size:,} bytes)"
            return f"{mass}, and a block holds {MAX_TRANSIENT_MASS:,}"
        return None

    def to_dict(self) -> dict[str, Any]:
        return {
            "sigOps": self.sig_ops,
            "scriptUnits": self.script_units,
            "computeBudget": self.compute_budget,
            "sigOpCount": self.sig_op_count,
            "version": self.version,
            "size": self.size,
            "mass": {"compute": self.mass.compute, "transient": self.mass.transient},
            "minimumFee": self.fee,
        }


@dataclass(frozen=True)
class Path:
    """One way to spend. `witness` is in the order of pushing, without the redeem script.

    `turns` says for each OpIf or OpNotIf, by its offset, whether the path enters its first arm.
    A `merged` path stands for several, and tells only what they share.
    """

    branch: str | None
    witness: tuple[WitnessItem, ...]
    locks: tuple[str, ...]
    demands: tuple[str, ...]
    least: SpendCost
    most: SpendCost | None
    turns: Mapping[int, bool]
    merged: bool

    def __str__(self) -> str:
        return f"{self.branch or ''}({', '.join(each.name for each in self.witness)})"

    def to_dict(self) -> dict[str, Any]:
        return {
            "branch": self.branch,
            "witness": [each.to_dict() for each in self.witness],
            "locks": list(self.locks),
            "demands": list(self.demands),
            "sigOps": self.least.sig_ops,
            "least": self.least.to_dict(),
            "most": self.most.to_dict() if self.most else None,
            "turns": [{"offset": at, "enters": self.turns[at]} for at in sorted(self.turns)],
            "merged": self.merged,
        }


class Paths(NamedTuple):
    """Unless the list is `complete`, the script has more."""

    paths: tuple[Path, ...]
    complete: bool
