"""The two opcodes that need a proof verifier or the chain.

Their operands are checked and metered here. The answer comes from the caller, or is assumed.
"""

from itertools import accumulate, pairwise

from kforge_script.engine.bn254 import G1_SIZE, G2_SIZE, is_point, is_scalar
from kforge_script.engine.guesses import Guess, assume, guess, steer
from kforge_script.engine.machine import CallbackError, Machine, Proof, Stack, handles
from kforge_script.engine.operands import empty_stack, pop_hash, pop_index, pop_items
from kforge_script.script import ScriptError
from kforge_script.script.numbers import TRUE

GROTH16, RISC0 = b"\x20", b"\x21"
PROOF_UNITS = {GROTH16: 14_000_000, RISC0: 25_000_000}
UNITS_PER_KEY_POINT = 250_000
RISC0_ITEMS = 8

_KEY_HEAD = (G1_SIZE, G2_SIZE, G2_SIZE, G2_SIZE)
_PROOF = (G1_SIZE, G2_SIZE, G1_SIZE)
_POSEIDON2 = b"\x01"


def _require(condition: bool, message: str, about: bytes = b"") -> None:
    """A condition that is about a guess is assumed to hold."""
    if not condition and not isinstance(about, Guess):
        raise ScriptError("ZkIntegrity", message)


def _are_points(data: bytes, sizes: tuple[int, ...]) -> bool:
    spans = pairwise(accumulate(sizes, initial=0))
    return len(data) == sum(sizes) and all(is_point(data[start:end]) for start, end in spans)


def _groth16(stack: Stack, machine: Machine) -> None:
    proof, key = pop_items(stack, 2)
    steer(machine, stack[-1])
    count = pop_index(stack)
    for scalar in pop_items(stack, count):
        message = "a public input is not 32 bytes below the order of BN254"
        _require(is_scalar(scalar), message, scalar)
    size = sum(_KEY_HEAD)
    head, length, points = key[:size], key[size : size + 8], key[size + 8 :]
    fits = length == (count + 1).to_bytes(8, "little")
    _require(fits, f"the verifying key is not one for {count} public inputs", key)
    message = "the verifying key is not a series of compressed BN254 points of the right number"
    _require(_are_points(head, _KEY_HEAD), message, key)
    machine.charge((count + 1) * UNITS_PER_KEY_POINT)
    _require(_are_points(points, (G1_SIZE,) * (count + 1)), message, key)
    message = "a Groth16 proof is three compressed BN254 points in 128 bytes"
    _require(_are_points(proof, _PROOF), message, proof)


def _risc0(stack: Stack, machine: Machine) -> None:
    claim, index, path, seal, journal, image, control, hash_id = pop_items(stack, RISC0_ITEMS)
    for digest in (claim, journal, image, control):
        message = "the claim, journal, image id and control id have 32 bytes each"
        _require(len(digest) == 32, message, digest)
    _require(len(seal) % 4 == 0 and seal != b"", "the seal is not whole 4-byte words", seal)
    _require(hash_id == _POSEIDON2, "the hash function must be 1, Poseidon2", hash_id)
    _require(len(index) == 4, "the control index has 4 bytes", index)
    _require(len(path) in range(0, 9 * 32, 32), "the control path is up to 8 digests", path)


def _ask(machine: Machine, proof: Proof) -> bool | None:
    try:
        return None if Guess in map(type, proof.items) else machine.oracle.verify_proof(proof)
    except IndexError as error:
        raise CallbackError("the proof verifier failed") from error


@handles("OpZkPrecompile")
def verify_proof(stack: Stack, machine: Machine) -> bytes:
    if not stack:
        raise empty_stack()
    tag = stack.pop()
    steer(machine, tag)
    _require(tag in PROOF_UNITS, "the tag must be 0x20 for Groth16 or 0x21 for RISC Zero")
    machine.charge(PROOF_UNITS[tag])
    system, check_shape = ("Groth16", _groth16) if tag == GROTH16 else ("RISC Zero", _risc0)
    before = stack[:]
    try:
        check_shape(stack, machine)
    except IndexError:
        raise ScriptError("ZkIntegrity", f"the stack lacks items of a {system} proof") from None
    except ScriptError as error:
        # The node gives every fault this name, even a budget too small for the key.
        raise ScriptError("ZkIntegrity", error.message) from None
    valid = _ask(machine, Proof(system, tuple(before[len(stack) :])))
    if valid is None:
        # The opcode gives true or fails, so what follows does not rest on a guess.
        assume(machine, f"the {system} proof is valid")
    _require(valid is None or valid, f"the {system} proof is not valid")
    return TRUE


@handles("OpChainblockSeqCommit")
def sequence_commitment(stack: Stack, machine: Machine) -> bytes:
    block, known = pop_hash(stack), machine.oracle.sequence_commitments
    if block not in known:
        assumption = (
            f"block {block.hex()} is a recent chain block whose commitment suits the script"
        )
        return guess(machine, bytes(32), assumption, sized=True)
    commitment = known[block]
    if commitment is None:
        raise ScriptError("BlockNotSelected", f"block {block.hex()} is not on the selected chain")
    return commitment
