"""Operands that suit each opcode, so that it is reached on its passing path."""

from collections.abc import Callable
from typing import NamedTuple

from kforge_script.script import Opcode, encode_number
from kforge_script.tx import HashType, Transaction, curve
from tools.fuzz.values import CHAIN, COVENANT_IDS, LOCK_TIMES, SEQUENCES, Draw

_SECRETS = [bytes([n]) * 32 for n in range(1, 21)]
_KEYS = {secret: curve.compressed_key(secret) for secret in _SECRETS}
_HASH_TYPES = list(map(int, HashType))
_BLOCKS = [*CHAIN, b"\xee" * 32]
_CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141

# BN254's generators, and its point at infinity, as the node compresses them.
_G1 = (1).to_bytes(32, "little")
_G2 = b"".join(
    coordinate.to_bytes(32, "little")
    for coordinate in (
        10857046999023057135944570762232829481370756359578518086990519993285655852781,
        11559732032986387107991004021392285783925812861821192530917403151452391805634,
    )
)
_INFINITY = bytes(31) + b"\x40"


class Signature(NamedTuple):
    """A witness item that can be made only once the transaction is."""

    secret: bytes
    hash_type: int
    ecdsa: bool
    damaged: bool = False


Operands = list[bytes | Signature]


def public_key(secret: bytes, ecdsa: bool) -> bytes:
    return _KEYS[secret] if ecdsa else _KEYS[secret][1:]


def signature(draw: Draw, ecdsa: bool) -> Signature:
    return Signature(draw.among(_SECRETS), draw.among(_HASH_TYPES), ecdsa)


def sign(draw: Draw, digest: bytes, secret: bytes, ecdsa: bool) -> bytes:
    if not ecdsa:
        return curve.sign_schnorr(digest, secret, bytes(32))
    made = curve.sign_ecdsa(digest, secret)
    high_s = (_CURVE_ORDER - int.from_bytes(made[32:])).to_bytes(32)
    return made[:32] + high_s if draw.chance(0.05) else made


def suitable(draw: Draw, opcode: Opcode, tx: Transaction, index: int) -> Operands:
    if special := _SPECIAL.get(opcode.name):
        return special(draw)
    if opcode.family == "signature":
        return _signed(draw, opcode.name)
    if opcode.family == "arithmetic":
        first = draw.number()
        return [first if draw.chance(0.6) else draw.number() for _ in opcode.takes]
    return [_named(draw, name, tx, index) for name in opcode.takes]


def _named(draw: Draw, name: str, tx: Transaction, index: int) -> bytes:
    """An operand for its name in the opcode's stack picture."""
    match name:
        case "input" | "output":
            count = len(tx.inputs if name == "input" else tx.outputs)
            return draw.encode(count if draw.chance(0.05) else draw.below(count))
        case "start":
            return draw.encode(draw.below(3))
        case "end":
            return draw.encode(draw.among((2, 2, 2, 3, 3, 4, 8, 36, 37, 38)))
        case "nth":
            return draw.encode(draw.among((0, 0, 0, 1, 2)))
        case "id":
            return draw.among(COVENANT_IDS)
        case "block":
            return draw.among(_BLOCKS)
        case "key":
            return draw.randbytes(draw.among((32, 32, 32, 32, 32, 0, 64, 65)))
        case "size":
            return draw.encode(draw.among((8, 8, 8, 4, 2, 1, 0, 9)))
        case "number" | "bytes":
            return draw.number()
        case "time":
            return _lock(draw, tx.lock_time, LOCK_TIMES)
        case "age":
            return _lock(draw, tx.inputs[index].sequence, SEQUENCES)
    return draw.item()


def _lock(draw: Draw, given: int, others: tuple[int, ...]) -> bytes:
    value = draw.among((given, given, given - 1, given + 1, draw.among(others))) % 2**64
    item = value.to_bytes(8, "little")
    return item.rstrip(b"\x00") if draw.chance(0.7) else item


def _signed(draw: Draw, name: str) -> Operands:
    ecdsa = name.endswith("ECDSA")
    if "Multi" in name:
        return _multisig(draw, ecdsa)
    one = signature(draw, ecdsa)
    if "FromStack" not in name:
        return [one, public_key(one.secret, ecdsa)]
    digest = draw.randbytes(32)
    return [sign(draw, digest, one.secret, ecdsa), digest, public_key(one.secret, ecdsa)]


def _multisig(draw: Draw, ecdsa: bool) -> Operands:
    secrets = _SECRETS[: 20 if draw.chance(0.02) else draw.below(4)]
    signers = [secret for secret in secrets if draw.chance(0.6)]
    if draw.chance(0.1):
        signers.reverse()
    signatures: Operands = [Signature(each, draw.among(_HASH_TYPES), ecdsa) for each in signers]
    if draw.chance(0.1):
        signatures = [b""] * len(signers)
    keys = [public_key(secret, ecdsa) for secret in secrets]
    return [*signatures, draw.encode(len(signers)), *keys, draw.encode(len(keys))]


def _proof(draw: Draw) -> Operands:
    if draw.chance(0.5):
        claim, journal, image, control = (draw.randbytes(32) for _ in range(4))
        path, seal = draw.randbytes(32 * draw.below(10)), draw.randbytes(4 * draw.below(9))
        return [claim, bytes(4), path, seal, journal, image, control, b"\x01", b"\x21"]
    scalars = [draw.getrandbits(253).to_bytes(32, "little") for _ in range(draw.below(4))]
    return [*groth16_proof(scalars)]


def groth16_proof(scalars: list[bytes]) -> list[bytes]:
    """A valid proof of anything: A and B are the key's alpha and beta, and the rest vanishes."""
    count = len(scalars)
    key = _G1 + _G2 * 3 + (count + 1).to_bytes(8, "little") + _INFINITY * (count + 1)
    return [*scalars, encode_number(count), _G1 + _G2 + _INFINITY, key, b"\x20"]


def _reach(draw: Draw) -> Operands:
    items: Operands = [draw.item() for _ in range(1 + draw.below(3))]
    return [*items, draw.encode(draw.below(len(items)))]


def _alike(draw: Draw) -> Operands:
    item = draw.item()
    return [item, item if draw.chance(0.8) else draw.damage(item)]


def _of_one_size(draw: Draw) -> Operands:
    item = draw.data()
    return [item, draw.randbytes(len(item))]


def _cut(draw: Draw) -> Operands:
    item = draw.data()
    start, end = sorted((draw.below(len(item) + 1), draw.below(len(item) + 2)))
    return [item, draw.encode(start), draw.encode(end)]


_SPECIAL: dict[str, Callable[[Draw], Operands]] = {
    "OpZkPrecompile": _proof,
    "OpSubstr": _cut,
    **dict.fromkeys(("OpPick", "OpRoll"), _reach),
    **dict.fromkeys(("OpEqual", "OpEqualVerify"), _alike),
    **dict.fromkeys(("OpAnd", "OpOr", "OpXor"), _of_one_size),
}
