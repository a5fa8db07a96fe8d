"""Partially signed transactions, as the wallet crate `kaspa-wallet-pskt` defines them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kforge_script.files import parse_json
from kforge_script.formats.fields import Fields, parse_hex
from kforge_script.tx import HashType
from kforge_script.tx.sighash import HASH_TYPES

PREFIXES = ("PSKT", "PSKB")


class SigningRequest(NamedTuple):
    """What a PSKT asks of those who sign one input, and what they have signed so far.

    `signatures` maps public keys to signatures as the PSKT holds them: 64 bytes for Schnorr and
    DER for ECDSA, with no hash type.
    """

    hash_type: HashType
    redeem_script: bytes | None
    signatures: Mapping[bytes, bytes]


def is_encoded(text: str) -> bool:
    return text[:4].upper() in PREFIXES


def decode(text: str) -> Any:
    """The JSON behind a PSKT or PSKB prefix."""
    name = f"the {text[:4].upper()}"
    return parse_json(parse_hex(text[4:], name), name)


def request_from(fields: Fields) -> SigningRequest:
    hash_type = fields.integer("sighashType", 8, HashType.ALL)
    if hash_type not in HASH_TYPES:
        raise fields.error("sighashType", "must be 1, 2, 4, 129, 130 or 132")
    signed = fields.optional("partialSigs") or Fields({})
    signatures = {}
    for key, signature in signed.data.items():
        public = parse_hex(key, f"a key of {signed.path}")
        signatures[public] = Fields(signature, f"{signed.path}.{key}").hex("schnorr eCDSA ecdsa")
    redeem_script = fields.hex("redeemScript", default=b"") or None
    return SigningRequest(HashType(hash_type), redeem_script, signatures)
