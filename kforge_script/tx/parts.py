"""The immutable pieces of a transaction."""

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal, Self

from kforge_script.errors import InputError

# What the node reports as the DAA score of a UTXO that is still in the mempool.
UNCONFIRMED = 2**64 - 1

# How fast the DAA score grows (KIP-14).
SCORES_PER_SECOND = 10

FINAL_SEQUENCE = 2**64 - 1
SEQUENCE_DISABLED = 1 << 63
SEQUENCE_MASK = 0xFFFF_FFFF

ScriptKind = Literal["pubkey", "pubkey-ecdsa", "script-hash"]

KIND_NAMES = {"pubkey": "P2PK", "pubkey-ecdsa": "P2PK-ECDSA", "script-hash": "P2SH"}

# Each is a key or a hash between these bytes (`script_class.rs`).
STANDARD_FORMS: dict[ScriptKind, tuple[bytes, int, bytes]] = {
    "pubkey": (b"\x20", 32, b"\xac"),
    "pubkey-ecdsa": (b"\x21", 33, b"\xab"),
    "script-hash": (b"\xaa\x20", 32, b"\x87"),
}
_KINDS = {
    (len(head) + size + 1, head[0], tail[0]): kind
    for kind, (head, size, tail) in STANDARD_FORMS.items()
}


@dataclass(frozen=True, slots=True, order=True, repr=False)
class Outpoint:
    """Which output of which transaction."""

    transaction_id: bytes
    index: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(?:0[xX])?([0-9a-fA-F]{64}):([0-9]{1,10})", text.strip())
        if not found or int(found[2]) >= 2**32:
            raise InputError("an outpoint is TXID:INDEX, with 64 hex digits before the colon")
        return cls(bytes.fromhex(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.transaction_id.hex()}:{self.index}"

    def __repr__(self) -> str:
        return f"Outpoint({self})"


@dataclass(frozen=True, slots=True, repr=False)
class ScriptPublicKey:
    """The script that locks a UTXO.

    P2SH hides its redeem script. So a covenant's lock keeps the `Contract` that made it as
    its `origin`, by which a spend is explained. That is no part of its value, and is never stored.
    """

    script: bytes
    version: int = 0
    origin: Any = field(default=None, compare=False)

    @classmethod
    def standard(cls, kind: ScriptKind, payload: bytes) -> Self:
        head, size, tail = STANDARD_FORMS[kind]
        if len(payload) != size:
            raise InputError(f"a {KIND_NAMES[kind]} script holds {size} bytes, not {len(payload)}")
        return cls(head + payload + tail)

    @classmethod
    def pay_to_key(cls, key: bytes) -> Self:
        return cls.standard("pubkey-ecdsa" if len(key) == 33 else "pubkey", key)

    @classmethod
    def pay_to_script(cls, redeem_script: bytes) -> Self:
        return cls.standard("script-hash", blake2b(redeem_script, digest_size=32).digest())

    @classmethod
    def from_prefixed(cls, data: bytes) -> Self:
        return cls(data[2:], int.from_bytes(data[:2]))

    @property
    def prefixed(self) -> bytes:
        """The script behind its two big-endian version bytes, as introspection shows it."""
        return self.version.to_bytes(2) + self.script

    @property
    def kind(self) -> ScriptKind | None:
        """None where the script is not standard."""
        script = self.script
        if self.version or not script:
            return None
        kind = _KINDS.get((len(script), script[0], script[-1]))
        return None if kind == "script-hash" and script[1] != 32 else kind

    @property
    def payload(self) -> bytes:
        """The key or the hash in a standard script. Any other gives no bytes."""
        kind = self.kind
        return self.script[len(STANDARD_FORMS[kind][0]) : -1] if kind else b""

    def __reduce__(self) -> tuple[type[Self], tuple[bytes, int]]:
        return type(self), (self.script, self.version)

    def __repr__(self) -> str:
        return f"ScriptPublicKey({self.prefixed.hex()})"


@dataclass(frozen=True, slots=True)
class Binding:
    """An output's claim to belong to a covenant."""

    authorizing_input: int
    covenant_id: bytes


@dataclass(frozen=True, slots=True)
class Output:
    """An amount in sompi, and the script that locks it."""

    amount: int
    script: ScriptPublicKey
    covenant: Binding | None = None

    @property
    def covenant_id(self) -> bytes | None:
        return self.covenant.covenant_id if self.covenant else None


@dataclass(frozen=True, slots=True)
class Coin:
    """An output that can be spent. `daa_score` is None where its source did not say.

    Without `covenant_known`, a `covenant_id` of None means only that the source gave none.
    """

    outpoint: Outpoint
    amount: int
    script: ScriptPublicKey
    daa_score: int | None = 0
    is_coinbase: bool = False
    covenant_id: bytes | None = None
    covenant_known: bool = True


@dataclass(frozen=True, slots=True, repr=False)
class Input:
    """`coin` and `sig_op_count` are None where the input's source did not say."""

    outpoint: Outpoint
    signature_script: bytes = b""
    sequence: int = 0
    sig_op_count: int | None = 0
    compute_budget: int = 0
    coin: Coin | None = None

    def __repr__(self) -> str:
        # A witness may hold a secret that is not public yet.
        witness = f"{len(self.signature_script):,} bytes of witness"
        return f"Input({self.outpoint}, {witness}, sequence={self.sequence}, coin={self.coin})"
