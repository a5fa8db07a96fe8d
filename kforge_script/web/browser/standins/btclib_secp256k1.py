"""As in libsecp256k1, verifying raises `ValueError` for a key or signature that it cannot read."""

import services

_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def _scalars(signature: bytes) -> tuple[int, int]:
    r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
    if len(signature) != 64 or max(r, s) >= _ORDER:
        raise ValueError
    return r, s


class keys:
    @staticmethod
    def prvkey_verify(secret: bytes) -> bool:
        return 0 < int.from_bytes(secret) < _ORDER

    @staticmethod
    def pubkey_verify(key: bytes) -> bool:
        return bool(services.isKey(key.hex()))

    @staticmethod
    def pubkey_from_prvkey(secret: bytes) -> bytes:
        return bytes.fromhex(services.publicKey(secret.hex()))


class xonly:
    @staticmethod
    def pubkey_verify(key: bytes) -> bool:
        return keys.pubkey_verify(b"\x02" + key)


class ssa:
    @staticmethod
    def sign(digest: bytes, secret: bytes, entropy: bytes | None, *, verify: bool) -> bytes:
        extra = entropy and entropy.hex()
        return bytes.fromhex(services.signSchnorr(digest.hex(), secret.hex(), extra))

    @staticmethod
    def verify(digest: bytes, key: bytes, signature: bytes) -> bool:
        if len(signature) != 64 or len(digest) != 32 or not xonly.pubkey_verify(key):
            raise ValueError
        return bool(services.verifySchnorr(signature.hex(), digest.hex(), key.hex()))


class dsa:
    @staticmethod
    def sign(digest: bytes, secret: bytes, *, compact: bool, verify: bool) -> bytes:
        return bytes.fromhex(services.signEcdsa(digest.hex(), secret.hex()))

    @staticmethod
    def verify(digest: bytes, key: bytes, signature: bytes, *, compact: bool) -> bool:
        _scalars(signature)
        if not keys.pubkey_verify(key):
            raise ValueError
        return bool(services.verifyEcdsa(signature.hex(), digest.hex(), key.hex()))

    @staticmethod
    def to_der(signature: bytes) -> bytes:
        return bytes.fromhex(services.toDer(*map(str, _scalars(signature))))

    @staticmethod
    def to_compact(der: bytes) -> bytes:
        r, s = map(int, services.fromDer(der.hex()).split())
        return b"".join((each if each < _ORDER else 0).to_bytes(32) for each in (r, s))

    @staticmethod
    def normalize(der: bytes) -> bytes:
        r, s = _scalars(dsa.to_compact(der))
        return dsa.to_der(r.to_bytes(32) + min(s, _ORDER - s).to_bytes(32))
