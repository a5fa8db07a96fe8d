"""A template, and a covenant compiled from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from kforge_script.build import Signature, Spend, build, pay
from kforge_script.build.builder import Payee, script_of
from kforge_script.contract import Branch, Contract, Field, Source
from kforge_script.covenant.costs import BranchCost, branch_costs, minable
from kforge_script.engine.observer import observers
from kforge_script.errors import InputError
from kforge_script.files import StrPath
from kforge_script.frontends import source_of
from kforge_script.template import parse_source
from kforge_script.template.parser import SPEND_OPTIONS
from kforge_script.tx import (
    Address,
    Binding,
    Coin,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
)


class Template:
    def __init__(self, source: Source) -> None:
        self.source = source
        for observer in observers():
            observer.loaded(source)

    @classmethod
    def load(cls, name_or_path: StrPath) -> Self:
        """A shipped template by its name, such as "htlc", or a file by its path."""
        return cls(source_of(name_or_path))

    @classmethod
    def parse(cls, text: str, name: str = "template") -> Self:
        return cls(parse_source(text, name))

    def compile(self, /, network: str | None = None, **values: Any) -> "Covenant":
        """Without a network, that of the first address among the values is used, or else simnet."""
        network = self.source.network_for(values, network)
        return Covenant(minable(self.source.compile(values, network)), network)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}: {f.type.name}" for name, f in self.source.fields.items())
        return f"Template({self.source.name}; {fields})"


@dataclass(frozen=True)
class Covenant:
    contract: Contract
    network: str

    @property
    def source(self) -> Source:
        return self.contract.source

    @property
    def script(self) -> bytes:
        """The redeem script."""
        return self.contract.script

    @property
    def values(self) -> dict[str, Any]:
        return dict(self.contract.values)

    @cached_property
    def lock(self) -> ScriptPublicKey:
        """The script of an output that pays this covenant."""
        return replace(ScriptPublicKey.pay_to_script(self.script), origin=self.source)

    @property
    def address(self) -> Address:
        return Address.of(self.lock, self.network)

    def output(self, amount: int, covenant: Binding | None = None) -> Output:
        return pay(self.lock, amount, covenant)

    def with_values(self, /, **values: Any) -> "Covenant":
        """The same covenant with other state or parameters, such as its successor."""
        contract = self.source.compile(values, self.network, self.contract)
        return Covenant(minable(contract), self.network)

    def costs(self) -> list[BranchCost]:
        """The mass, fee and budget of each branch."""
        return branch_costs(self.contract)

    def unlock(self, coin: Coin, branch: str, /, sequence: int = 0, **witness: Any) -> Spend:
        """One input for `build`. A signer stands in for the signature that it will make."""
        if not isinstance(coin, Coin):
            raise InputError(f"the first argument is the Coin to spend, not {type(coin).__name__}")
        if coin.script != self.lock:
            raise InputError(f"coin {coin.outpoint} is not locked by this {self.contract.name}")
        items = [self._item(each, witness) for each in self._form(branch, set(witness)).witness]
        return Spend(replace(coin, script=self.lock), (*items, self.script), sequence)

    def spend(
        self, coin: Coin, branch: str, /, to: Payee | None = None, **arguments: Any
    ) -> Transaction:
        """Spend one coin. What `outputs` and the fee leave goes `to` a payee.

        The arguments are the branch's witness items, and options of `build`.
        """
        options = {name: arguments.pop(name) for name in SPEND_OPTIONS & arguments.keys()}
        spend = self.unlock(coin, branch, options.pop("sequence", 0), **arguments)
        if isinstance(to, Address):
            to.on(self.network)
        if to and options.get("coins") and (payer := options.get("payer")):
            _refuse_giving_change_away(to, payer)
        return build([spend], change=to, **options)

    def _form(self, name: str, given: set[str]) -> Branch:
        forms = [branch for branch in self.contract.branches if branch.name == name]
        for form in forms:
            if given == {each.name for each in form.witness if each.constant is None}:
                return form
        if forms:
            wanted = " or ".join(map(str, forms))
            raise InputError(f"the branch is {wanted}, and was given ({', '.join(sorted(given))})")
        names = ", ".join(dict.fromkeys(branch.name for branch in self.contract.branches))
        raise InputError(f"there is no branch {name!r} in this state; the branches are {names}")

    def _item(self, field: Field, witness: dict[str, Any]) -> bytes | Signature:
        if field.constant is not None:
            return field.constant
        value = witness[field.name]
        if field.type.name == "signature" and isinstance(value, Signature | Signer):
            return value if isinstance(value, Signature) else Signature(value)
        return bytes(field.type.codec.build(field.accept(value, self.network)))

    def __repr__(self) -> str:
        return f"Covenant({self.contract.name}, {self.address})"


def _refuse_giving_change_away(to: Payee, payer: Signer) -> None:
    if script_of(to) != ScriptPublicKey.pay_to_key(payer.public):
        raise InputError(
            "`to` would also get the change from the payer's coins; give its amount in `outputs`"
        )
