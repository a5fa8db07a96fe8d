"""As in libsecp256k1, verifying raises `ValueError` for a key or signature that it cannot read."""

import services

_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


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
        largest = max(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
        if len(signature) != 64 or largest >= _ORDER or not keys.pubkey_verify(key):
            raise ValueError
        return bool(services.verifyEcdsa(signature.hex(), digest.hex(), key.hex()))
