"""All use of libsecp256k1."""

from collections.abc import Callable
from functools import lru_cache

from btclib_secp256k1 import dsa, keys, ssa, xonly

from kforge_script.script import ErrorCode, ScriptError

SIGNATURE_SIZE = 64
Verifier = Callable[[bytes, bytes, bytes], bool]


def is_secret(secret: bytes) -> bool:
    return len(secret) == 32 and keys.prvkey_verify(secret)


def is_schnorr_key(key: bytes) -> bool:
    # The library also takes 33-byte keys here, which the node does not.
    return len(key) == 32 and xonly.pubkey_verify(key)


def is_ecdsa_key(key: bytes) -> bool:
    return len(key) == 33 and keys.pubkey_verify(key)


def compressed_key(secret: bytes) -> bytes:
    """The ECDSA key. Without its first byte it is the Schnorr key."""
    return keys.pubkey_from_prvkey(secret)


def sign_schnorr(digest: bytes, secret: bytes, entropy: bytes | None = None) -> bytes:
    # Builders run the script afterwards, which verifies the signature.
    return ssa.sign(digest, secret, entropy, verify=False)


def sign_ecdsa(digest: bytes, secret: bytes) -> bytes:
    return dsa.sign(digest, secret, compact=True, verify=False)


def with_low_s(signature: bytes) -> bytes:
    """Of an ECDSA signature's two forms, the one that nodes accept."""
    try:
        return dsa.to_compact(dsa.normalize(dsa.to_der(signature)))
    except ValueError:
        return signature


def to_der(signature: bytes) -> bytes:
    return dsa.to_der(signature)


def from_der(der: bytes) -> bytes:
    """Raises `ValueError` for what is not DER."""
    return dsa.to_compact(der)


# As the node's `SigCache`: a transaction is checked when it is built, and again when it is sent.
@lru_cache(maxsize=128)
def verify_schnorr(signature: bytes, digest: bytes, key: bytes) -> bool:
    """Raise `ScriptError` where the node would not even read the key or the signature."""
    if len(key) == 32:
        try:
            return ssa.verify(digest, key, signature)
        except ValueError:
            if is_schnorr_key(key):
                raise _unreadable(signature) from None
    raise _bad_key(key, "a Schnorr", 32, "InvalidPubkey")


def verify_ecdsa(signature: bytes, digest: bytes, key: bytes) -> bool:
    """As `verify_schnorr`. A high S is false, as it is on the node."""
    if len(key) != 33:
        raise _bad_key(key, "an ECDSA", 33, "PubKeyFormat")
    try:
        return dsa.verify(digest, key, signature, compact=True)
    except ValueError:
        if is_ecdsa_key(key):
            raise _unreadable(signature) from None
        raise _bad_key(key, "an ECDSA", 33, "InvalidPubkey") from None


def _bad_key(key: bytes, scheme: str, size: int, name: ErrorCode) -> ScriptError:
    if len(key) == size:
        return ScriptError(name, "the key is not a point on the curve")
    return ScriptError(name, f"{scheme} key has {size} bytes, and this has {len(key):,}")


def _unreadable(signature: bytes) -> ScriptError:
    if len(signature) == SIGNATURE_SIZE:
        return ScriptError("InvalidSignature", "the signature's r or s is beyond the curve's order")
    return ScriptError("InvalidSignature", f"a signature has 64 bytes, not {len(signature):,}")
