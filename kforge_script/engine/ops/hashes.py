"""Hashes. Each costs units for the bytes that it reads, and BLAKE2b costs double."""

from collections.abc import Callable
from hashlib import blake2b, sha256
from typing import Any

from blake3 import blake3

from kforge_script.engine.machine import Machine, Stack, handles
from kforge_script.engine.operands import too_big
from kforge_script.script import ScriptError

UNITS_PER_HASHED_BYTE = {
    "OpSHA256": 1,
    "OpBlake2b": 2,
    "OpBlake2bWithKey": 2,
    "OpBlake3": 1,
    "OpBlake3WithKey": 1,
}


def _plain(name: str, new_hasher: Callable[[], Any]) -> None:
    price = UNITS_PER_HASHED_BYTE[name]

    @handles(name)
    def handler(stack: Stack, machine: Machine) -> bytes:
        data, hasher = stack.pop(), new_hasher()
        machine.charge(price * len(data))
        hasher.update(data)
        return hasher.digest()  # type: ignore[no-any-return]


# Copying a fresh hasher is quicker than setting one up.
_plain("OpSHA256", sha256().copy)
_plain("OpBlake2b", blake2b(digest_size=32).copy)
_plain("OpBlake3", blake3)


@handles("OpBlake2bWithKey")
def hash_keyed_blake2b(stack: Stack, machine: Machine) -> bytes:
    data, key = stack.pop(-2), stack.pop()
    if len(key) > blake2b.MAX_KEY_SIZE:
        raise too_big(len(key), blake2b.MAX_KEY_SIZE)
    machine.charge(UNITS_PER_HASHED_BYTE["OpBlake2bWithKey"] * len(data))
    return blake2b(data, digest_size=32, key=key).digest()


@handles("OpBlake3WithKey")
def hash_keyed_blake3(stack: Stack, machine: Machine) -> bytes:
    data, key = stack.pop(-2), stack.pop()
    if len(key) != 32:
        raise ScriptError("MalformedPush", f"a BLAKE3 key has 32 bytes, not {len(key):,}")
    machine.charge(UNITS_PER_HASHED_BYTE["OpBlake3WithKey"] * len(data))
    return blake3(data, key=key).digest()
