"""Hashes. Each costs units for the bytes that it reads, and BLAKE2b costs double."""

from hashlib import blake2b, sha256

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


def _pop_charged(stack: Stack, machine: Machine, name: str) -> bytes:
    data = stack.pop()
    machine.charge(len(data) * UNITS_PER_HASHED_BYTE[name])
    return data


@handles("OpSHA256")
def hash_sha256(stack: Stack, machine: Machine) -> bytes:
    return sha256(_pop_charged(stack, machine, "OpSHA256")).digest()


@handles("OpBlake2b")
def hash_blake2b(stack: Stack, machine: Machine) -> bytes:
    return blake2b(_pop_charged(stack, machine, "OpBlake2b"), digest_size=32).digest()


@handles("OpBlake3")
def hash_blake3(stack: Stack, machine: Machine) -> bytes:
    return blake3(_pop_charged(stack, machine, "OpBlake3")).digest()


def _pop_key(stack: Stack) -> bytes:
    if len(stack) < 2:
        raise IndexError
    return stack.pop()


@handles("OpBlake2bWithKey")
def hash_keyed_blake2b(stack: Stack, machine: Machine) -> bytes:
    key = _pop_key(stack)
    if len(key) > blake2b.MAX_KEY_SIZE:
        raise too_big(len(key), blake2b.MAX_KEY_SIZE)
    data = _pop_charged(stack, machine, "OpBlake2bWithKey")
    return blake2b(data, digest_size=32, key=key).digest()


@handles("OpBlake3WithKey")
def hash_keyed_blake3(stack: Stack, machine: Machine) -> bytes:
    key = _pop_key(stack)
    if len(key) != 32:
        raise ScriptError("MalformedPush", f"a BLAKE3 key has 32 bytes, not {len(key):,}")
    return blake3(_pop_charged(stack, machine, "OpBlake3WithKey"), key=key).digest()
