"""Whether bytes are a scalar or a compressed point of BN254, the curve of Groth16 proofs."""

G1_SIZE, G2_SIZE = 32, 64

SCALAR_ORDER = 21888242871839275222246405745257275088548364400416034343698204186575808495617
_P = 21888242871839275222246405745257275088696311157297823662689037894645226208583
_INFINITY, _LARGER_Y = 0x40, 0x80

# The twist's constant, 3 / (9 + i).
_B_REAL, _B_IMAGINARY = 27 * pow(82, -1, _P), -3 * pow(82, -1, _P)


def is_scalar(data: bytes) -> bool:
    return len(data) == 32 and int.from_bytes(data, "little") < SCALAR_ORDER


def is_point(data: bytes) -> bool:
    """A point of G1 or, at twice the size, of the twist. Its subgroup is left to a verifier."""
    flags = data[-1] & (_INFINITY | _LARGER_Y)
    b, a = divmod(int.from_bytes(data[:-1] + bytes([data[-1] ^ flags]), "little"), 1 << 256)
    if flags == _INFINITY | _LARGER_Y or max(a, b) >= _P:
        return False
    if flags == _INFINITY:
        return True
    if len(data) == G1_SIZE:
        return _is_square(a**3 + 3)
    # With x = a + bi, x³ + B is a square exactly when its norm is.
    real, imaginary = a**3 - 3 * a * b * b + _B_REAL, 3 * a * a * b - b**3 + _B_IMAGINARY
    return _is_square(real**2 + imaginary**2)


def _is_square(value: int) -> bool:
    return pow(value, _P // 2, _P) != _P - 1
