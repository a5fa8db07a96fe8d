"""Keys, and the interface that lets one stay elsewhere."""

import os
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

from blake3 import blake3

from kforge_script.errors import InputError
from kforge_script.files import StrPath, write_file
from kforge_script.tx import curve
from kforge_script.tx.address import Address
from kforge_script.tx.parts import ScriptPublicKey
from kforge_script.tx.secret import SECRET_SIZE, Secret, read_secret
from kforge_script.tx.signatures import placeholder


@runtime_checkable
class Signer(Protocol):
    @property
    def public(self) -> bytes:
        """32 bytes for Schnorr, or 33 for ECDSA."""

    def sign(self, digest: bytes) -> bytes:
        """A signature of 64 bytes."""


@dataclass(frozen=True)
class PublicKey:
    """Someone who will sign later. Wherever a signer goes, this leaves a placeholder."""

    public: bytes

    def __post_init__(self) -> None:
        key = self.public
        if not isinstance(key, bytes) or not (curve.is_schnorr_key(key) or curve.is_ecdsa_key(key)):
            raise InputError("a public key is a point on the curve, in 32 bytes or for ECDSA 33")

    def sign(self, digest: bytes) -> bytes:
        return placeholder(self.public)


def as_signer(who: Signer | Address | bytes) -> Signer:
    """A signer as it is. A public key, or its P2PK address, stands for one who signs later."""
    if isinstance(who, Address):
        if who.script.kind == "script-hash":
            raise InputError(f"{who} is a P2SH address, and names no key that could sign")
        return PublicKey(who.script.payload)
    if isinstance(who, bytes):
        return PublicKey(who)
    if not hasattr(who, "sign"):
        raise InputError(f"a signer is a key, a public key or an address, not {type(who).__name__}")
    return who


class PrivateKey(Secret):
    """A Schnorr signer. Its network only decides how `address` is written."""

    __slots__ = ("address", "public")

    def __init__(self, secret: bytes, network: str = "simnet") -> None:
        super().__init__(secret)
        if not curve.is_secret(secret):
            raise InputError("the key is zero or beyond the curve's order")
        self.public = curve.compressed_key(secret)[1:]
        self.address = Address.of(ScriptPublicKey.pay_to_key(self.public), network)

    @classmethod
    def generate(cls, network: str = "simnet") -> Self:
        return cls(os.urandom(SECRET_SIZE), network)

    @classmethod
    def load(cls, path: StrPath, network: str = "simnet") -> Self:
        return cls(read_secret(path), network)

    def on(self, network: str) -> Self:
        """The same key, with its address written for another network."""
        return type(self)(self._expose(), network)

    def save(self, path: StrPath) -> None:
        write_file(path, self._expose().hex() + "\n", secret=True)

    def sign(self, digest: bytes) -> bytes:
        return curve.sign_schnorr(digest, self._expose())

    def derive(self, label: bytes) -> bytes:
        """32 secret bytes for one purpose, which tell nothing of the key."""
        return blake3(label, key=self._expose()).digest()

    @property
    def ecdsa(self) -> Signer:
        """The same key, as an ECDSA signer."""
        return _EcdsaSigner(curve.compressed_key(self._expose()), self)


@dataclass(frozen=True)
class _EcdsaSigner:
    """Signs with the key's own secret, which it does not copy."""

    public: bytes
    key: PrivateKey

    def sign(self, digest: bytes) -> bytes:
        return curve.sign_ecdsa(digest, self.key._expose())
