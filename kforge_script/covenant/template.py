"""A template, and a covenant compiled from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from kforge_script.build import NEW_COVENANT, Signature, Spend, build, pay
from kforge_script.build.builder import Payee, script_of
from kforge_script.contract import Branch, Contract, Field, Source
from kforge_script.contract.types import will_sign
from kforge_script.contract.values import SIGNATURE_TYPES
from kforge_script.covenant.costs import BranchCost, branch_costs, minable
from kforge_script.engine.observer import observers
from kforge_script.errors import InputError
from kforge_script.frontends import parse_source, source_of
from kforge_script.template.parser import SPEND_OPTIONS
from kforge_script.tx import (
    Address,
    Binding,
    Coin,
    Output,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
)
from kforge_script.tx.keys import as_signer

_OPTIONS = SPEND_OPTIONS | {"to"}


class Template:
    def __init__(self, source: Source) -> None:
        self.source = source
        for observer in observers():
            observer.loaded(source)

    @classmethod
    def load(cls, name_or_path: Any) -> Self:
        """A shipped template by its name, such as "htlc"; a `.kasm`, `.sil` or artifact file; or
        what the SDK's `compile` or `load_artifact` gives.
        """
        return cls(source_of(name_or_path))

    @classmethod
    def parse(cls, text: str, name: str | None = None) -> Self:
        """Text in either language. Its name is the contract's, or else "template"."""
        return cls(parse_source(text, name))

    def compile(self, /, network: str | None = None, **values: Any) -> "Covenant":
        """Without a network, that of the first address among the values is used, or else simnet."""
        if network is not None and "network" in self.source.fields and "network_" not in values:
            values["network"], network = network, None  # the contract's own comes first
        values = _unescaped(values, {"network"})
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

    @property
    def state(self) -> dict[str, Any]:
        return self.contract.state

    @cached_property
    def lock(self) -> ScriptPublicKey:
        """The script of an output that pays this covenant."""
        return ScriptPublicKey(ScriptPublicKey.pay_to_script(self.script).script, 0, self.contract)

    @property
    def address(self) -> Address:
        return Address.of(self.lock, self.network)

    def output(self, amount: int, covenant: Binding | None = None) -> Output:
        return pay(self.lock, amount, covenant)

    def genesis(self, amount: int) -> Output:
        """An output that starts a covenant id (KIP-20). Those of one transaction share it."""
        return self.output(amount, Binding(0, NEW_COVENANT))

    def successor(
        self, coin: Coin, sompi: int | None = None, input_index: int = 0, /, **state: Any
    ) -> Output:
        """This covenant with new state, and with the UTXO's covenant id, if it has one.

        It holds the UTXO's whole amount unless told. As the `to` of `spend`, it holds what the fee
        leaves. `input_index` is where the UTXO will stand among the inputs.
        """
        self._require_own(coin)
        # These two are keywords as well, unless the contract has a field of that name.
        ours = {"sompi", "input_index"} - self.source.fields.keys()
        options = {name: state.pop(name) for name in ours & state.keys()}
        sompi, input_index = options.get("sompi", sompi), options.get("input_index", input_index)
        binding = Binding(input_index, coin.covenant_id) if coin.covenant_id else None
        return self.with_values(**state).output(coin.amount if sompi is None else sompi, binding)

    def with_values(self, /, **values: Any) -> "Covenant":
        """The same covenant with other state or parameters, such as its successor."""
        contract = self.source.compile(values, self.network, self.contract)
        return Covenant(minable(contract), self.network)

    def costs(self) -> list[BranchCost]:
        """The mass, fee and budget of each branch."""
        return branch_costs(self.contract)

    def unlock(self, coin: Coin, branch: str, wait: int = 0, /, **arguments: Any) -> Spend:
        """One input for `build`. A signer stands in for the signature that it will make.

        The arguments are the branch's, and `sequence`.
        """
        self._require_own(coin)
        options = self._take_options(branch, arguments, {"sequence"})
        arguments = _unescaped(arguments, _OPTIONS)
        form = self._form(branch, set(arguments))
        plain = {f.name: self._accept(f, arguments[f.name]) for f in form.arguments}
        values = iter(form.spread(plain))
        items = [_item(f, next(values)) if f.constant is None else f.constant for f in form.witness]
        if coin.script.origin is not self.contract:
            coin = replace(coin, script=self.lock)
        return Spend(coin, (*items, self.script), options.get("sequence", wait))

    def spend(
        self, coin: Coin, branch: str, payee: Payee | Output | None = None, /, **arguments: Any
    ) -> Transaction:
        """Spend one UTXO. What `outputs` and the fee leave goes `to` a payee, or to a successor.

        The arguments are the branch's, `to`, `sequence`, and options of `build`.
        """
        options = self._take_options(branch, arguments, _OPTIONS - {"sequence"})
        spend, to = self.unlock(coin, branch, **arguments), options.pop("to", payee)
        if isinstance(to, Address):
            to.on(self.network)
        if to and options.get("coins") and (payer := options.get("payer")):
            _refuse_giving_change_away(to, payer)
        tx = build([spend], change=to, **options)
        if isinstance(to, Output) and 0 < to.amount < min(coin.amount, tx.outputs[-1].amount):
            raise InputError(
                f"`to` would get all that is left, not just its {format_kas(to.amount)}; "
                "an output of a set amount goes in `outputs`"
            )
        return tx

    def _require_own(self, coin: Coin) -> None:
        if not isinstance(coin, Coin):
            raise InputError(f"the first argument is the Coin to spend, not {type(coin).__name__}")
        if coin.script != self.lock:
            raise InputError(f"UTXO {coin.outpoint} is not locked by this {self.contract.name}")

    def forms(self, name: str) -> list[Branch]:
        branches = self.contract.branches
        named = [each for each in branches if each.name == name]
        if forms := named or [each for each in branches if each.alias == name != ""]:
            return forms
        names = ", ".join(dict.fromkeys(each.name for each in branches))
        raise InputError(f"there is no branch {name!r} in this state; the branches are {names}")

    def _form(self, name: str, given: set[str]) -> Branch:
        forms = self.forms(name)
        for form in forms:
            if given == {each.name for each in form.arguments}:
                return form
        wanted = " or ".join(map(str, forms))
        raise InputError(f"the branch is {wanted}, and was given ({', '.join(sorted(given))})")

    def _take_options(
        self, branch: str, arguments: dict[str, Any], names: set[str]
    ) -> dict[str, Any]:
        """A branch's own `fee`, say, comes first. To give both, its own is written `fee_`."""
        given = names & arguments.keys()
        own = given and {each.name for form in self.forms(branch) for each in form.arguments}
        return {n: arguments.pop(n) for n in given if n not in own or f"{n}_" in arguments}

    def _accept(self, field: Field, value: Any) -> Any:
        signs = field.type.name == "signature" and will_sign(value)
        return value if signs else field.accept(value, self.network)

    def __repr__(self) -> str:
        return f"Covenant({self.contract.name}, {self.address})"


def _unescaped(values: dict[str, Any], reserved: set[str]) -> dict[str, Any]:
    return {
        name[:-1] if name.endswith("_") and name[:-1] in reserved else name: value
        for name, value in values.items()
    }


def _item(field: Field, value: Any) -> bytes | Signature | tuple[bytes | Signature, ...]:
    if field.type.name.partition("[")[0] not in SIGNATURE_TYPES:
        return bytes(field.type.codec.build(value))
    pieces = tuple(_signatures(value))
    return pieces if isinstance(value, list) else pieces[0]


def _signatures(value: Any) -> Iterator[bytes | Signature]:
    if isinstance(value, list):
        for each in value:
            yield from _signatures(each)
    else:
        yield Signature(value) if will_sign(value) and not isinstance(value, Signature) else value


def _refuse_giving_change_away(to: Payee | Output, payer: Signer | Address | bytes) -> None:
    script = to.script if isinstance(to, Output) else script_of(to)
    if script != ScriptPublicKey.pay_to_key(as_signer(payer).public):
        raise InputError(
            "`to` would also get the change from the payer's UTXOs; give its amount in `outputs`"
        )
