"""Hash functions and the encodings that they read, as in the node's consensus/core `hashing`."""

from hashlib import blake2b
from struct import pack

from blake3 import blake3

from kforge_script.tx.parts import Outpoint, Output

BLANK = bytes(32)
_SIGNING = blake2b(digest_size=32, key=b"TransactionSigningHash")


def signing_digest(data: bytes | bytearray) -> bytes:
    hasher = _SIGNING.copy()
    hasher.update(data)
    return hasher.digest()


def keyed_blake2b(domain: bytes, data: bytes) -> bytes:
    return blake2b(data, digest_size=32, key=domain).digest()


def keyed_blake3(domain: bytes, data: bytes) -> bytes:
    return blake3(data, key=domain.ljust(32, b"\x00")).digest()


def sized(data: bytes) -> bytes:
    return pack("<Q", len(data)) + data


def encode_outpoint(outpoint: Outpoint) -> bytes:
    return pack("<32sI", outpoint.transaction_id, outpoint.index)


def encode_output(output: Output, version: int) -> bytes:
    script = output.script
    encoded = pack("<QHQ", output.amount, script.version, len(script.script)) + script.script
    if version == 0:
        return encoded
    if binding := output.covenant:
        return encoded + pack("<?H32s", True, binding.authorizing_input, binding.covenant_id)
    return encoded + b"\x00"
