"""An instance: all that anyone needs to find a deployed covenant and to spend it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from kforge_script.chain import Chain
from kforge_script.chain.lineage import Held, Holdings, find_utxos
from kforge_script.contract import Catalog, Contract
from kforge_script.contract.successors import output_contracts
from kforge_script.covenant import Covenant
from kforge_script.errors import InputError, KforgeError
from kforge_script.files import StrPath, name_of, parse_json, read_bytes, write_file
from kforge_script.formats import Fields
from kforge_script.frontends import source_from
from kforge_script.script import pushed_items
from kforge_script.tx import Address, Coin, Outpoint, ScriptPublicKey, Transaction, network_named
from kforge_script.tx.address import prefix_of

INSTANCE_FORMAT = 1
MAX_INSTANCE_SIZE = 64_000_000
MAX_MOVES = 100_000
MAX_FILES = 100


class Succession(NamedTuple):
    """A spend that was drafted, and one successor that it makes if it is ever mined."""

    spent: Outpoint
    made: Outpoint
    state: Mapping[str, Any]


@dataclass(frozen=True)
class Instance:
    """`covenant` is as it was funded, and `since` is a block from before that.

    Nodes prune their history, and a P2SH hides its state. So the `moves` are written down too.
    `document` is the file as it was read. Saving changes nothing in it but the instance's fields.
    """

    covenant: Covenant
    funding: Outpoint
    covenant_id: bytes | None = None
    since: bytes | None = None
    moves: tuple[Succession, ...] = ()
    document: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        document = parse_json(read_bytes(path, MAX_INSTANCE_SIZE), name_of(path))
        try:
            return cls.from_dict(document)
        except InputError as error:
            raise InputError(f"{name_of(path)}: {error}") from None

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        fields = Fields(document)
        if not (fields.has("format") and fields.has("sources")):
            raise InputError("this is not an instance file, which kforge deploy writes")
        if (version := fields.integer("format")) != INSTANCE_FORMAT:
            raise InputError(f"the instance has format {version}, and this kforge reads only 1")
        covenant = Covenant(_contract(fields), network_named(fields.text("network")))
        if fields.parsed("address", Address.parse).script != covenant.lock:
            raise InputError("its address is not that of its script, so it was changed")
        return cls(
            covenant,
            fields.parsed("funding", Outpoint.parse),
            fields.hex("covenantId", 32, b"") or None,
            fields.hex("since", 32, b"") or None,
            tuple(map(_succession, fields.children("moves", MAX_MOVES))),
            fields.data,
        )

    def to_dict(self) -> dict[str, Any]:
        covenant = self.covenant
        definition = {
            "contract": covenant.contract.name,
            "values": _tagged(covenant.values)["struct"],
            "script": covenant.script.hex(),
            "sources": _listed(covenant.source.texts),
            "artifact": _listed(covenant.contract.artifact_texts),
        }
        own = {
            "format": INSTANCE_FORMAT,
            "network": covenant.network,
            "address": str(covenant.address),
            "funding": str(self.funding),
            "covenantId": self.covenant_id and self.covenant_id.hex(),
            "since": self.since and self.since.hex(),
            "moves": [
                {"spent": str(spent), "made": str(made), "state": _tagged(dict(state))["struct"]}
                for spent, made, state in self.moves
            ],
        }
        same = self.document.get("script") == definition["script"]
        return {**own, **definition, **(self.document if same else {}), **own}

    def save(self, path: StrPath) -> None:
        write_file(path, json.dumps(self.to_dict(), indent=1) + "\n")

    def after(self, *transactions: Transaction) -> Self:
        """With the states that their outputs have, where they spend the covenant."""
        first, catalog = self.covenant.contract, Catalog([self.covenant.source])
        recorded, moves = self._recorded(), list(self.moves)
        for tx in transactions:
            spent = [each for each in tx.inputs if each.outpoint in recorded] or tx.inputs
            for index, contract in output_contracts(tx, catalog).items():
                made = Outpoint(tx.id, index)
                is_new = contract.state and made not in recorded
                if is_new and contract.differs_only_in_state(first):
                    moves.append(Succession(spent[0].outpoint, made, contract.state))
                    recorded.add(made)
        return replace(self, moves=tuple(moves))

    def inputs_in(self, tx: Transaction) -> Iterator[int]:
        """Those that show this covenant's script, in any state, and have its covenant id."""
        first = self.covenant.contract
        for index, each in enumerate(tx.inputs):
            *_, script = pushed_items(each.signature_script) or [b""]
            contract = first if script == first.script else first.source.recognise(script)
            if not (each.coin and contract and contract.differs_only_in_state(first)):
                continue
            paid = each.coin.script == ScriptPublicKey.pay_to_script(script)
            if paid and self._owns(each.coin):
                yield index

    @cached_property
    def states(self) -> dict[ScriptPublicKey, Covenant]:
        """The covenant in each state that is written down, by its lock."""
        source, first = self.covenant.source, self.covenant.contract
        distinct = {repr(move.state): move.state for move in self.moves}.values()
        later = (source.compile(state, base=first) for state in distinct)
        covenants = (Covenant(each, self.covenant.network) for each in (first, *later))
        return {each.lock: each for each in covenants}

    def among(self, utxos: Iterable[Coin]) -> Holdings:
        """Anyone can pay to any state's address, so where there is a covenant id it decides."""
        return Holdings(each for each in self._at_its_addresses(utxos) if self._owns(each.coin))

    def strays(self, utxos: Iterable[Coin]) -> list[Held]:
        """What was paid to its addresses without its covenant id. Some branch may release it."""
        return [each for each in self._at_its_addresses(utxos) if not self._owns(each.coin)]

    def find(self, chain: Chain) -> Holdings:
        """The confirmed UTXOs and their state. History is read only if a spend is not on record."""
        if prefix_of(chain.network) != prefix_of(self.covenant.network):
            raise InputError(f"the instance is on {self.covenant.network}, not {chain.network}")
        found = self.among(chain.coins(list(self.states)))
        unspent = {each.coin.outpoint for each in found}
        if not self.covenant.state or self._is_accounted_for(unspent):
            return found
        # Once the start is pruned, the last state on record may still lead to the present one.
        starts = [self.covenant, *list(self.states.values())[1:][-1:]]
        for start in starts[:1] if self.covenant_id else starts:
            followed = find_utxos(chain, self.covenant_id or start, start, self.since)
            found += [each for each in followed if each.coin.outpoint not in unspent]
            unspent |= {each.coin.outpoint for each in followed}
            if followed.complete:
                return found
        found.complete = False
        return found

    def _recorded(self) -> set[Outpoint]:
        return {self.funding, *(move.made for move in self.moves)}

    def _owns(self, utxo: Coin) -> bool:
        return self.covenant_id in (None, utxo.covenant_id)

    def _at_its_addresses(self, utxos: Iterable[Coin]) -> Iterator[Held]:
        """Where a listing leaves the covenant id out, a recorded outpoint stands in for it."""
        recorded = self._recorded()
        for utxo in utxos:
            own = utxo
            if not utxo.covenant_known and utxo.outpoint in recorded:
                own = replace(utxo, covenant_id=self.covenant_id, covenant_known=True)
            if own.script in self.states:
                yield Held(own, self.states[own.script])

    def _is_accounted_for(self, unspent: set[Outpoint]) -> bool:
        """Whether the funding, or all that some recorded spend of it made, is still there."""
        spends: dict[tuple[Outpoint, bytes], list[Outpoint]] = {}
        for move in self.moves:
            spends.setdefault((move.spent, move.made.transaction_id), []).append(move.made)
        accounted = set(unspent)
        for (spent, _), made in reversed(spends.items()):
            if accounted.issuperset(made):
                accounted.add(spent)
        return self.funding in accounted


def _contract(fields: Fields) -> Contract:
    """The source names each requirement. The artifact outlives the compiler that made it."""
    values, script = _values(fields, "values"), fields.hex("script")
    artifact = _texts(fields, "artifact")
    try:
        contract = source_from(_texts(fields, "sources")).compile(values)
        if contract.script == script:
            return contract
    except KforgeError:
        if not artifact:
            raise
    if artifact and (compiled := source_from(artifact).recognise(script)):
        return compiled
    raise InputError("its source and its values do not give its script, so it was changed")


def _listed(texts: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"file": file, "text": text} for file, text in texts.items()]


def _texts(fields: Fields, name: str) -> dict[str, str]:
    return {each.text("file"): each.text("text") for each in fields.children(name, MAX_FILES)}


def _succession(fields: Fields) -> Succession:
    spent, made = fields.parsed("spent", Outpoint.parse), fields.parsed("made", Outpoint.parse)
    return Succession(spent, made, _values(fields, "state"))


def _tagged(value: Any) -> Any:
    """JSON that reads back without the field's type."""
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if isinstance(value, ScriptPublicKey):
        return {"scriptPublicKey": value.prefixed.hex()}
    if isinstance(value, dict):
        return {"struct": {name: _tagged(each) for name, each in value.items()}}
    return list(map(_tagged, value)) if isinstance(value, list) else value


def _values(fields: Fields, name: str) -> dict[str, Any]:
    values = fields.child(name)
    return {key: _untagged(each, f"{values.path}.{key}") for key, each in values.data.items()}


def _untagged(value: Any, path: str) -> Any:
    if path.count(".") + path.count("[") > 32:
        raise InputError("a value is nested too deeply")
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_untagged(each, f"{path}[{index}]") for index, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    fields = Fields(value, path)
    if fields.has("struct"):
        return _values(fields, "struct")
    if fields.has("scriptPublicKey"):
        return ScriptPublicKey.from_prefixed(fields.hex("scriptPublicKey"))
    return fields.hex("hex")
