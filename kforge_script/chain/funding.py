"""What a test may ask a chain to pay."""

from typing import Protocol

from kforge_script.build import pay
from kforge_script.covenant import Covenant
from kforge_script.tx import Address, Output, ScriptPublicKey


class HasAddress(Protocol):
    @property
    def address(self) -> Address: ...


Fundable = Address | ScriptPublicKey | Covenant | HasAddress


def output_to(target: Fundable, amount: int) -> Output:
    if isinstance(target, Covenant):
        return target.output(amount)
    return pay(getattr(target, "address", target), amount)  # type: ignore[arg-type]
