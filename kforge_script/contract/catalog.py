"""The one recogniser: telling from its bytes what a script is. Only an exact match counts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from kforge_script.contract.model import Branch, Contract, Field, Site, Source, SourceMap
from kforge_script.contract.types import TYPES, Type, byte_string
from kforge_script.contract.values import as_number
from kforge_script.engine.ops.signatures import MAX_MULTISIG_KEYS
from kforge_script.script import CODES, instructions, push, push_number, pushed_items
from kforge_script.tx import ScriptPublicKey

_MULTISIGS = {
    bytes([CODES["OpCheckMultiSig"]]): ("multisig", 32),
    bytes([CODES["OpCheckMultiSigECDSA"]]): ("multisig-ecdsa", 33),
}
_KEY = byte_string("pubkey", None)


def recognise(script: bytes, sources: Iterable[Source]) -> Contract | None:
    """The contract of the first source that compiles to exactly these bytes."""
    return next(filter(None, (source.recognise(script) for source in sources)), None)


class Catalog(NamedTuple):
    """What to look for, in order: the sources given, a lock's origin, `more`, standard scripts.

    `more` is asked about a script only when it is needed, as reading a source takes time.
    """

    sources: Sequence[Source] = ()
    more: Callable[[bytes], Iterable[Source]] = lambda script: ()

    def identify(self, script: bytes, lock: ScriptPublicKey | None = None) -> Contract | None:
        """`lock` is that of the UTXO which the script is to spend."""
        if ScriptPublicKey(script).kind and lock and lock.script == script:
            return _standard(script)
        origin = lock.origin if lock and lock.origin and lock.origin.script == script else None
        found = recognise(script, self.sources) or origin or recognise(script, self.more(script))
        return found or _standard(script)


class Standard(Source):
    """One P2PK, P2SH or multisig script. Its only branch has no name."""

    def __init__(
        self, name: str, script: bytes, values: dict[str, tuple[Type, Any]], signatures: int
    ) -> None:
        self.name = name
        self.fields = {key: Field(key, kind, "param") for key, (kind, _) in values.items()}
        names = [f"signature_{n + 1}" if signatures > 1 else "signature" for n in range(signatures)]
        self.branches = (Branch("", tuple(Field(n, TYPES["signature"], "witness") for n in names)),)
        self.contract = Contract(self, script, {k: value for k, (_, value) in values.items()}, {})

    def recognise(self, script: bytes) -> Contract | None:
        return self.contract if script == self.contract.script else None

    def source_map(self, contract: Contract) -> SourceMap:
        pushes = (each.offset for each in instructions(contract.script) if each.item is not None)
        return {offset: Site(label=name) for name, offset in zip(self.fields, pushes, strict=False)}


def _standard(script: bytes) -> Contract | None:
    lock = ScriptPublicKey(script)
    if lock.kind == "script-hash":
        digest = byte_string("bytes32", 32), lock.payload
        return Standard(lock.kind, script, {"script_hash": digest}, 0).contract
    if lock.kind:
        return Standard(lock.kind, script, {"key": (_KEY, lock.payload)}, 1).contract
    return _multisig(script) if script[-1:] in _MULTISIGS else None


def _multisig(script: bytes) -> Contract | None:
    name, key_size = _MULTISIGS[script[-1:]]
    first, *keys = (pushed_items(script[:-1]) or [])[:-1] or [b""]
    needed = as_number(first) or 0
    if not 0 < needed <= len(keys) <= MAX_MULTISIG_KEYS or set(map(len, keys)) != {key_size}:
        return None
    if push_number(needed) + b"".join(map(push, keys)) + push_number(len(keys)) != script[:-1]:
        return None
    values = {f"key_{n}": (_KEY, key) for n, key in enumerate(keys, 1)}
    required = {"required": (TYPES["number"], needed)}
    return Standard(name, script, required | values, needed).contract
