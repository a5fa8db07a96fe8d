"""The two opcodes that need a proof verifier or the chain.

Their operands are measured and metered here, as in kaspa-txscript's `zk_precompiles` (KIP-16).
The answer comes from the caller, or else from the node's verifiers, or else is assumed.
"""

from kforge_script.engine.machine import CallbackError, Machine, Proof, Stack, handles
from kforge_script.engine.operands import empty_stack, pop_hash, pop_index, pop_items
from kforge_script.engine.taint import Guess, assume, guess, steer
from kforge_script.engine.verifiers import (
    GROTH16_NAME,
    KEY_HEAD_SIZE,
    RISC0_NAME,
    fault_in,
    reaches_key_points,
)
from kforge_script.script import ScriptError
from kforge_script.script.numbers import TRUE

GROTH16, RISC0 = b"\x20", b"\x21"
PROOF_UNITS = {GROTH16: 14_000_000, RISC0: 25_000_000}
UNITS_PER_KEY_POINT = 250_000
RISC0_ITEMS = 8

_POINT_SIZE, _PROOF_SIZE = 32, 128
_POSEIDON2 = b"\x01"


def _require(condition: bool, message: str, about: bytes = b"") -> None:
    """A condition that is about a guess is assumed to hold."""
    if not condition and not isinstance(about, Guess):
        raise ScriptError("ZkIntegrity", message)


def _groth16(stack: Stack, machine: Machine) -> None:
    proof, key = pop_items(stack, 2)
    steer(machine, stack[-1])
    count = pop_index(stack)
    for scalar in pop_items(stack, count):
        _require(len(scalar) == 32, "a public input has 32 bytes", scalar)
    length, points = key[KEY_HEAD_SIZE : KEY_HEAD_SIZE + 8], key[KEY_HEAD_SIZE + 8 :]
    message = f"the verifying key is not one for {count} public inputs"
    _require(length == (count + 1).to_bytes(8, "little"), message, key)
    machine.charge((count + 1) * UNITS_PER_KEY_POINT)
    _require(len(points) == (count + 1) * _POINT_SIZE, message, key)
    _require(len(proof) == _PROOF_SIZE, "a Groth16 proof has 128 bytes", proof)


def _risc0(stack: Stack, machine: Machine) -> None:
    claim, index, path, seal, journal, image, control, hash_id = pop_items(stack, RISC0_ITEMS)
    for digest in (claim, journal, image, control):
        message = "the claim, journal, image id and control id have 32 bytes each"
        _require(len(digest) == 32, message, digest)
    _require(len(seal) % 4 == 0 and seal != b"", "the seal is not whole 4-byte words", seal)
    _require(hash_id == _POSEIDON2, "the hash function must be 1, Poseidon2", hash_id)
    _require(len(index) == 4, "the control index has 4 bytes", index)
    _require(len(path) in range(0, 9 * 32, 32), "the control path is up to 8 digests", path)


def _judge(machine: Machine, proof: Proof) -> None:
    fault = None
    if Guess not in map(type, proof.items):
        try:
            valid = machine.oracle.verify_proof(proof)
        except IndexError as error:
            raise CallbackError("the proof verifier failed") from error
        fault = fault_in(proof) if valid is None else "" if valid else "the caller says so"
    if fault is None:
        # The opcode gives true or fails, so what follows does not rest on a guess.
        assume(machine, f"the {proof.system} proof is valid")
    _require(not fault, f"the {proof.system} proof is not valid: {fault}")


@handles("OpZkPrecompile")
def verify_proof(stack: Stack, machine: Machine) -> bytes:
    if not stack:
        raise empty_stack()
    tag = stack.pop()
    steer(machine, tag)
    _require(tag in PROOF_UNITS, "the tag must be 0x20 for Groth16 or 0x21 for RISC Zero")
    machine.charge(PROOF_UNITS[tag])
    system, check_shape = (GROTH16_NAME, _groth16) if tag == GROTH16 else (RISC0_NAME, _risc0)
    before, units = stack[:], machine.units
    try:
        check_shape(stack, machine)
        _judge(machine, Proof(system, tuple(before[len(stack) :])))
    except IndexError:
        raise ScriptError("ZkIntegrity", f"the stack lacks items of a {system} proof") from None
    except ScriptError as error:
        taken = Proof(system, tuple(before[len(stack) :]))
        if machine.units > units and not reaches_key_points(taken):
            machine.units = units
        # The node gives every fault this name, even a budget too small for the key.
        raise ScriptError("ZkIntegrity", error.message) from None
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
