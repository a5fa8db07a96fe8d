"""The two opcodes that need a proof verifier or the chain.

Their operands are checked and metered here. The answer comes from the caller, or is assumed.
"""

from kforge_script.engine.guesses import Guess, assume, guess
from kforge_script.engine.machine import EXCEEDED, Machine, Proof, Stack, handles
from kforge_script.engine.operands import empty_stack, pop_hash, pop_index, pop_items
from kforge_script.script import ScriptError
from kforge_script.script.numbers import TRUE

GROTH16, RISC0 = b"\x20", b"\x21"
PROOF_UNITS = {GROTH16: 14_000_000, RISC0: 25_000_000}
UNITS_PER_KEY_POINT = 250_000
RISC0_ITEMS = 8

_SCALAR_ORDER = 21888242871839275222246405745257275088548364400416034343698204186575808495617
_KEY_HEAD, _POINT_SIZE, _GROTH16_PROOF_SIZE = 224, 32, 128
_POSEIDON2 = b"\x01"


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ScriptError("ZkIntegrity", message)


def _groth16(stack: Stack, machine: Machine) -> None:
    proof, key = pop_items(stack, 2)
    count = pop_index(stack)
    for scalar in pop_items(stack, count):
        in_field = len(scalar) == 32 and int.from_bytes(scalar, "little") < _SCALAR_ORDER
        _require(in_field, "a public input is not 32 bytes below the order of BN254")
    points_start = _KEY_HEAD + 8
    points = int.from_bytes(key[_KEY_HEAD:points_start], "little")
    fits = len(key) >= points_start and points == count + 1
    _require(fits, f"the verifying key is not one for {count} public inputs")
    machine.charge(points * UNITS_PER_KEY_POINT)
    _require(len(key) == points_start + points * _POINT_SIZE, "the verifying key's size is wrong")
    _require(len(proof) == _GROTH16_PROOF_SIZE, "a Groth16 proof has 128 bytes")


def _risc0(stack: Stack, machine: Machine) -> None:
    claim, index, path, seal, journal, image, control, hash_id = pop_items(stack, RISC0_ITEMS)
    digests = all(len(item) == 32 for item in (claim, journal, image, control))
    _require(digests, "the claim, journal, image id and control id have 32 bytes each")
    _require(len(seal) % 4 == 0, "the seal is not whole 4-byte words")
    _require(hash_id == _POSEIDON2, "the hash function must be 1, Poseidon2")
    _require(len(index) == 4, "the control index has 4 bytes")
    _require(len(path) % 32 == 0 and len(path) <= 8 * 32, "the control path is up to 8 digests")


@handles("OpZkPrecompile")
def verify_proof(stack: Stack, machine: Machine) -> bytes:
    if not stack:
        raise empty_stack()
    tag = stack.pop()
    _require(tag in PROOF_UNITS, "the tag must be 0x20 for Groth16 or 0x21 for RISC Zero")
    machine.charge(PROOF_UNITS[tag])
    system, check_shape = ("Groth16", _groth16) if tag == GROTH16 else ("RISC Zero", _risc0)
    before = stack[:]
    try:
        check_shape(stack, machine)
    except IndexError:
        raise ScriptError("ZkIntegrity", f"the stack lacks items of a {system} proof") from None
    except ScriptError as error:
        raise ScriptError(
            EXCEEDED if error.name == EXCEEDED else "ZkIntegrity", error.message
        ) from None
    items = tuple(before[len(stack) :])
    valid = None if Guess in map(type, items) else machine.oracle.verify_proof(Proof(system, items))
    if valid is None:
        # The opcode gives true or fails, so what follows does not rest on a guess.
        assume(machine, f"the {system} proof is valid")
    _require(valid is not False, f"the {system} proof is not valid")
    return TRUE


@handles("OpChainblockSeqCommit")
def sequence_commitment(stack: Stack, machine: Machine) -> bytes:
    block, known = pop_hash(stack), machine.oracle.sequence_commitments
    if block not in known:
        assumption = (
            f"block {block.hex()} is a recent chain block whose commitment suits the script"
        )
        return guess(machine, bytes(32), assumption)
    commitment = known[block]
    if commitment is None:
        raise ScriptError("BlockNotSelected", f"block {block.hex()} is not on the selected chain")
    return commitment
