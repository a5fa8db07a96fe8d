"""Telling from its bytes alone what a script is. Only an exact match counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

from kforge_script.engine.ops.signatures import MAX_MULTISIG_KEYS
from kforge_script.explain.values import Value, as_number
from kforge_script.files import StrPath
from kforge_script.script import CODES, Instruction, instructions, push, push_number, pushed_items
from kforge_script.template import Program, Source, load_source, recognise, shipped_names
from kforge_script.template.artifact import Contract, load_artifact, parse_artifact
from kforge_script.template.library import LOADED
from kforge_script.tx import ScriptPublicKey

if TYPE_CHECKING:
    from kforge_script.covenant import Covenant, Template

TemplateLike: TypeAlias = "Template | Covenant | Source | StrPath"

_MULTISIGS = {
    bytes([CODES["OpCheckMultiSig"]]): ("multisig", 32),
    bytes([CODES["OpCheckMultiSigECDSA"]]): ("multisig-ecdsa", 33),
}


@dataclass(frozen=True)
class Identity:
    """A recognised script: a template's `program`, an artifact's `contract`, or a standard one.

    `labels` name its pushes by their offsets. A standard script takes some `signatures`.
    """

    name: str
    values: tuple[Value, ...]
    labels: dict[int, str] = field(repr=False)
    program: Program | None = None
    contract: Contract | None = None
    signatures: int = 0


class Catalog:
    """The templates and contracts to look for: those given, then those loaded, then those shipped.

    An artifact is a file, a `Contract`, or a contract that the SDK has compiled or loaded.
    """

    def __init__(
        self, templates: Iterable[TemplateLike] = (), artifacts: Iterable[Any] = ()
    ) -> None:
        self._given = [_source(each) for each in templates]
        self._contracts = [contract for each in artifacts for contract in _contracts(each)]

    @cached_property
    def _sources(self) -> list[Source]:
        loaded = sorted(LOADED, key=lambda source: (source.name, source.file))
        return list(dict.fromkeys([*self._given, *loaded]))

    def identify(self, script: bytes) -> Identity | None:
        """A redeem script's identity."""
        for contract in self._contracts:
            if (state := contract.read_state(script)) is not None:
                return _of_contract(contract, script, state)
        # A shipped template is parsed only once those before it have failed to match.
        program = recognise(script, chain(self._sources, map(load_source, shipped_names())))
        return _of_program(program) if program else standard(script)

    def identify_lock(self, lock: ScriptPublicKey) -> Identity | None:
        if lock.version:
            return None
        return standard(lock.script) if lock.kind else self.identify(lock.script)


def standard(script: bytes) -> Identity | None:
    lock = ScriptPublicKey(script)
    if lock.kind == "script-hash":
        digest = Value("script_hash", "bytes32", lock.payload, "param")
        return Identity(lock.kind, (digest,), {1: digest.name})
    if lock.kind:
        key = Value("key", "pubkey", lock.payload, "param")
        return Identity(lock.kind, (key,), {0: key.name}, signatures=1)
    return _multisig(script) if script[-1:] in _MULTISIGS else None


def _multisig(script: bytes) -> Identity | None:
    name, key_size = _MULTISIGS[script[-1:]]
    first, *keys = (pushed_items(script[:-1]) or [])[:-1] or [b""]
    needed = as_number(first) or 0
    if not 0 < needed <= len(keys) <= MAX_MULTISIG_KEYS or set(map(len, keys)) != {key_size}:
        return None
    if push_number(needed) + b"".join(map(push, keys)) + push_number(len(keys)) != script[:-1]:
        return None
    values = [Value("required", "number", needed, "param")]
    values += (Value(f"key_{n}", "pubkey", key, "param") for n, key in enumerate(keys, 1))
    return Identity(name, tuple(values), _labels(instructions(script), values), signatures=needed)


def _labels(pushes: Iterable[Instruction], values: list[Value], base: int = 0) -> dict[int, str]:
    return {base + each.offset: value.name for value, each in zip(values, pushes, strict=False)}


def _of_program(program: Program) -> Identity:
    fields = (each for each in program.source.fields.values() if each.name in program.values)
    values = (Value(f.name, f.type.name, program.values[f.name], f.role) for f in fields)
    placed = zip(program.offsets, program.words, strict=True)
    labels = {offset: word.name for offset, word in placed if word.kind == "field"}
    return Identity(program.source.name, tuple(values), labels, program)


def _of_contract(contract: Contract, script: bytes, state: dict[str, Any]) -> Identity:
    start = contract.state_span.start
    values = [Value(s.name, s.type_name, state[s.name], "state") for s in contract.state]
    labels = _labels(instructions(script[start:]), values, start)
    return Identity(contract.name, tuple(values), labels, contract=contract)


def _source(template: TemplateLike) -> Source:
    from kforge_script.covenant import Covenant, Template  # slow to import, and seldom needed

    if isinstance(template, Covenant):
        return template.program.source
    if isinstance(template, Template):
        return template.source
    return template if isinstance(template, Source) else load_source(template)


def _contracts(artifact: Any) -> list[Contract]:
    if isinstance(artifact, Contract):
        return [artifact]
    write = getattr(artifact, "artifact_json", None) or getattr(artifact, "to_json", None)
    return parse_artifact(write()) if write else load_artifact(artifact)
