"""Pieces of assembly that the audit's tests put together."""

from hashlib import sha256

from kforge_script import PrivateKey, assemble
from kforge_script.audit import audit
from kforge_script.tx import ScriptPublicKey

ALICE, BOB, THIEF = (PrivateKey(bytes([n]) * 32) for n in (1, 2, 3))


def lock_of(key):
    return ScriptPublicKey.pay_to_key(key.public)


WORDS = {
    "ALICE": f"0x{ALICE.public.hex()}",
    "BOB": f"0x{BOB.public.hex()}",
    "TO_ALICE": f"0x{lock_of(ALICE).prefixed.hex()}",
    "TO_BOB": f"0x{lock_of(BOB).prefixed.hex()}",
    "DIGEST": f"0x{sha256(b'a secret of some length').hexdigest()}",
    "OWN": "OpTxInputIndex",
    "HELD": "OpTxInputIndex OpTxInputAmount",
    "PAID": "OpTxInputIndex OpTxOutputAmount",
    "ALONE": "OpTxInputCount 1 OpEqualVerify",
    "SIGNED": "ALICE OpCheckSigVerify",
    "OWN_TO_BOB": "OWN OpTxOutputSpk TO_BOB OpEqualVerify",
    "OWN_FULL": "PAID HELD 1000000 OpSub OpGreaterThanOrEqual OpVerify",
    "FIRST_TO_BOB": "0 OpTxOutputSpk TO_BOB OpEqualVerify",
    "FIRST_FULL": "0 OpTxOutputAmount HELD 1000000 OpSub OpGreaterThanOrEqual OpVerify",
    "PAY_BOB": "OWN_TO_BOB OWN_FULL",
    "OWN_ID": "OWN OpInputCovenantId",
    "P2SH": "OpBlake2b 0x0000aa20 OpSwap OpCat 0x87 OpCat",
    "HAND_OVER": "0x20 OpSwap OpCat 0xad51 OpCat P2SH OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1",
    "BECOME": f"0x7520{BOB.public.hex()}ac OpCat P2SH OWN OpTxOutputSpk OpEqualVerify OWN_FULL",
}


def expanded(text):
    return " ".join(expanded(WORDS[word]) if word in WORDS else word for word in text.split())


def script(text):
    return assemble(expanded(text))


def rules(subject, **options):
    result = audit(script(subject) if isinstance(subject, str) else subject, **options)
    assert result.complete or result.findings, result.gaps
    return {each.rule for each in result.findings}
