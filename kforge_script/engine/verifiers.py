"""The node's own proof verifiers, which the SDK holds behind its SilverScript debugger.

Each is reached by a one-line contract. The SDK is loaded at the first proof, and may be absent.
"""

from functools import lru_cache

from kforge_script.engine.machine import Proof

GROTH16_NAME, RISC0_NAME = "Groth16", "RISC Zero"
KEY_HEAD_SIZE = 32 + 3 * 64  # alpha in G1, then beta, gamma and delta in G2

_REFUSAL = "ZK Integrity: "
_NO_POINTS = "empty gamma_abc_g1"
_RISC0 = """contract Proof() {
    entry verify(byte[32] claim, byte[4] index, byte[] path, byte[] seal, byte[32] journal,
                 byte[32] image, byte[32] control) {
        r0.succinct.verify(claim, index, path, seal, journal, image, control);
    }
}"""


@lru_cache(maxsize=16)  # The builder runs an input several times.
def fault_in(proof: Proof) -> str | None:
    """Why the node refuses a proof, "" if it accepts it, or None if the SDK cannot say."""
    try:
        from kaspa.experimental import silverscript
    except ImportError:
        return None
    try:
        if proof.system == RISC0_NAME:
            result = silverscript.debug_call(_RISC0, "verify", proof.items[:-1])
        else:
            *inputs, _, points, key = proof.items
            source = _groth16_contract(len(inputs))
            result = silverscript.debug_call(source, "verify", [], [key, points, *inputs[::-1]])
    except silverscript.SilverScriptError:
        return None  # A script can compute operands that are too long for a witness to carry.
    if result.error is None:
        return ""
    return result.error.rpartition(_REFUSAL)[2] if _REFUSAL in result.error else None


def reaches_key_points(proof: Proof) -> bool:
    """Whether the node reads a Groth16 key as far as the points for which it charges."""
    *inputs, count, _, key = proof.items
    pointless = proof._replace(items=(*inputs, count, b"", key[:KEY_HEAD_SIZE] + bytes(8)))
    return _NO_POINTS in (fault_in(pointless) or _NO_POINTS)


def _groth16_contract(count: int) -> str:
    """The operands are constants, since the compiler would hold arguments on the stack twice."""
    inputs = [f"input{number}" for number in range(count)]
    declared = ", ".join(["byte[] key", "byte[] proof", *(f"byte[32] {each}" for each in inputs)])
    call = f"g16.verify({', '.join(['key', 'proof', *inputs])});"
    return f"contract Proof({declared}) {{ entry verify() {{ {call} }} }}"
