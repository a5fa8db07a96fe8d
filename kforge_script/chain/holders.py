"""What a caller may name as a holder of UTXOs: a script, or whatever has an address."""

from collections.abc import Iterable
from typing import Protocol

from kforge_script.build.builder import script_of
from kforge_script.tx import Address, ScriptPublicKey


class HasAddress(Protocol):
    @property
    def address(self) -> Address: ...


Holder = Address | ScriptPublicKey | HasAddress


def script_held(holder: Holder) -> ScriptPublicKey:
    return script_of(getattr(holder, "address", holder))  # type: ignore[arg-type]


def scripts_held(holders: Holder | Iterable[Holder]) -> list[ScriptPublicKey]:
    several = holders if isinstance(holders, Iterable) else [holders]
    return list(dict.fromkeys(map(script_held, several)))
