"""Both signature schemes, beside the `ecdsa` package's separate arithmetic."""

from hashlib import sha256

import pytest
from ecdsa import SECP256k1, SigningKey
from ecdsa.util import sigencode_string_canonize

from kforge_script.script import ScriptError
from kforge_script.tx import PrivateKey, curve

G, N, P = SECP256k1.generator, SECP256k1.order, SECP256k1.curve.p()
DIGEST = sha256(b"message").digest()
SECRETS = [n.to_bytes(32) for n in (1, 3, 6, N - 1)] + [sha256(bytes(n)).digest() for n in range(4)]
OFF_CURVE = (5).to_bytes(32)  # 5³ + 7 has no square root


def with_even_y(scalar):
    return N - scalar if (scalar * G).y() % 2 else scalar


def x_of(scalar):
    return (scalar * G).x().to_bytes(32)


def tagged(tag, data):
    return int.from_bytes(sha256(sha256(b"BIP0340/" + tag).digest() * 2 + data).digest())


SECRET, NONCE = with_even_y(7), with_even_y(11)
KEY = x_of(SECRET)


def schnorr(secret=SECRET, nonce=NONCE, r=None):
    """BIP-340's equation, with no care for which of a point's two y values is used."""
    r = r or x_of(nonce)
    challenge = tagged(b"challenge", r + x_of(secret) + DIGEST)
    return r + ((nonce + challenge * secret) % N).to_bytes(32)


def error_of(verify, *arguments):
    with pytest.raises(ScriptError) as caught:
        verify(*arguments)
    return caught.value.name


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_schnorr_signs_as_bip_340_prescribes(secret):
    scalar, entropy = with_even_y(int.from_bytes(secret)), b"\x09" * 32
    masked = (scalar ^ tagged(b"aux", entropy)).to_bytes(32)
    nonce = with_even_y(tagged(b"nonce", masked + x_of(scalar) + DIGEST) % N)
    assert PrivateKey(secret).public == x_of(scalar)
    assert curve.sign_schnorr(DIGEST, secret, entropy) == schnorr(scalar, nonce)
    assert curve.verify_schnorr(schnorr(scalar, nonce), DIGEST, x_of(scalar))


GOOD = schnorr()
FALSE_SIGNATURES = {
    "R has an odd y": schnorr(nonce=N - NONCE),
    "the key has an odd y": schnorr(secret=N - SECRET),
    "s is negated": GOOD[:32] + (N - int.from_bytes(GOOD[32:])).to_bytes(32),
    "R is infinite and r is 0": schnorr(nonce=0, r=bytes(32)),
    "R is infinite and r is 1": schnorr(nonce=0, r=(1).to_bytes(32)),
    "r is off the curve": schnorr(r=OFF_CURVE),
    "r is the field size": schnorr(r=P.to_bytes(32)),
    "s is the order": GOOD[:32] + N.to_bytes(32),
}


@pytest.mark.parametrize("fault", FALSE_SIGNATURES)
def test_a_bad_schnorr_signature_is_false(fault):
    assert curve.verify_schnorr(GOOD, DIGEST, KEY) is True
    assert curve.verify_schnorr(FALSE_SIGNATURES[fault], DIGEST, KEY) is False


@pytest.mark.parametrize(
    "key",
    [OFF_CURVE, bytes(32), (P + 1).to_bytes(32), b"\x02" + KEY, KEY[1:], b""],
    ids=["off the curve", "zero", "past the field", "compressed", "short", "empty"],
)
def test_a_bad_schnorr_key_is_an_error(key):
    assert not curve.is_schnorr_key(key)
    assert error_of(curve.verify_schnorr, GOOD, DIGEST, key) == "InvalidPubkey"


@pytest.mark.parametrize("size", [0, 63, 65])
def test_a_signature_of_another_size_is_an_error(size):
    signature = (GOOD * 2)[:size]
    assert error_of(curve.verify_schnorr, signature, DIGEST, KEY) == "InvalidSignature"
    assert error_of(curve.verify_ecdsa, signature, DIGEST, b"\x02" + KEY) == "InvalidSignature"


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_ecdsa_matches_the_package_and_a_high_s_is_false(secret):
    ours, theirs = PrivateKey(secret).ecdsa, SigningKey.from_string(secret, SECP256k1)
    low = theirs.sign_digest_deterministic(DIGEST, sha256, sigencode_string_canonize)
    high = low[:32] + (N - int.from_bytes(low[32:])).to_bytes(32)
    assert ours.public == theirs.verifying_key.to_string("compressed")
    assert ours.sign(DIGEST) == low
    assert curve.verify_ecdsa(low, DIGEST, ours.public)
    assert not curve.verify_ecdsa(low, bytes(32), ours.public)
    assert theirs.verifying_key.verify_digest(high, DIGEST)
    assert not curve.verify_ecdsa(high, DIGEST, ours.public)


@pytest.mark.parametrize(
    ("signature", "key", "name"),
    [
        (GOOD, KEY, "PubKeyFormat"),
        (GOOD, b"\x04" + KEY + (SECRET * G).y().to_bytes(32), "PubKeyFormat"),
        (GOOD, b"\x04" + KEY, "InvalidPubkey"),
        (GOOD, b"\x02" + OFF_CURVE, "InvalidPubkey"),
        (N.to_bytes(32) + GOOD[32:], b"\x02" + KEY, "InvalidSignature"),
        (GOOD[:32] + N.to_bytes(32), b"\x02" + KEY, "InvalidSignature"),
    ],
    ids=["x only", "uncompressed", "bad prefix", "off the curve", "r too large", "s too large"],
)
def test_what_ecdsa_cannot_read_is_an_error(signature, key, name):
    assert error_of(curve.verify_ecdsa, signature, DIGEST, key) == name


def test_an_ecdsa_signature_of_zeros_is_false():
    assert curve.verify_ecdsa(bytes(64), DIGEST, b"\x02" + KEY) is False
