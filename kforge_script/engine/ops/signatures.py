"""Schnorr and ECDSA checks. Each one tried costs 100,000 units, and an empty signature is free."""

from kforge_script.engine.machine import Handler, Machine, Stack, handles
from kforge_script.engine.meter import UNITS_PER_SIGNATURE
from kforge_script.engine.operands import pop_items, small_number
from kforge_script.engine.taint import Guess, guess, steer
from kforge_script.script import ErrorCode, ScriptError
from kforge_script.script.numbers import FALSE, TRUE
from kforge_script.tx import signature_hash
from kforge_script.tx.curve import SIGNATURE_SIZE, Verifier, verify_ecdsa, verify_schnorr
from kforge_script.tx.sighash import HASH_TYPES
from kforge_script.tx.signatures import PLACEHOLDER_MARK, placeholder

MAX_MULTISIG_KEYS = 20


def _misshapen(name: ErrorCode, signature: bytes) -> ScriptError:
    """Name the usual cause of a signature that is not 64 bytes and a hash type."""
    size = len(signature)
    if size == SIGNATURE_SIZE + 1:
        cause = f"its last byte, 0x{signature[-1]:02x}, is no hash type (0x01 is SIGHASH_ALL)"
    elif size == SIGNATURE_SIZE:
        cause = "the hash type is missing; append 0x01 for SIGHASH_ALL"
    elif size == SIGNATURE_SIZE + 2 and signature[0] == SIGNATURE_SIZE + 1:
        cause = "it was pushed twice; the SDK returns a signature that is already in a push"
    elif size == SIGNATURE_SIZE + 2 and signature[-2] in HASH_TYPES:
        cause = "the hash type was appended twice, or the signature was pushed twice"
    else:
        cause = "it must have 65: 64, then the hash type"
    return ScriptError(name, f"the signature has {size:,} bytes, and {cause}")


def _check(machine: Machine, signature: bytes, key: bytes, ecdsa: bool) -> bytes:
    tx, hash_type = machine.tx, signature[-1]
    if hash_type not in HASH_TYPES:
        raise _misshapen("InvalidSigHashType", signature)
    if not tx.inputs:
        raise ScriptError("NotATransactionInput", "a signature needs a transaction to check")
    machine.charge(UNITS_PER_SIGNATURE)
    awaited = machine.oracle.placeholders_pass and signature.startswith(PLACEHOLDER_MARK)
    if awaited and len(key) == 32 + ecdsa:
        return TRUE if signature[:-1] == placeholder(key) else FALSE
    digest = signature_hash(tx, machine.index, hash_type, ecdsa)
    try:
        if (verify_ecdsa if ecdsa else verify_schnorr)(signature[:-1], digest, key):
            return TRUE
    except ScriptError as error:
        if error.name == "InvalidSignature" and len(signature) != SIGNATURE_SIZE + 1:
            raise _misshapen(error.name, signature) from None
        raise
    if tx.incomplete or (not tx.version and any(i.sig_op_count is None for i in tx.inputs)):
        return guess(machine, TRUE, "the signatures are good: fields that they cover are missing")
    return FALSE


def _single(ecdsa: bool) -> Handler:
    def handler(stack: Stack, machine: Machine) -> bytes:
        signature, key = stack.pop(-2), stack.pop()
        return _check(machine, signature, key, ecdsa) if signature else FALSE

    return handler


def _multiple(ecdsa: bool) -> Handler:
    def handler(stack: Stack, machine: Machine) -> bytes:
        steer(machine, stack[-1])
        key_count = small_number(stack.pop())
        if not 0 <= key_count <= MAX_MULTISIG_KEYS:
            raise ScriptError("InvalidPubKeyCount", f"multisig takes 0 to 20 keys, not {key_count}")
        machine.keys_counted += key_count
        keys = pop_items(stack, key_count)
        steer(machine, stack[-1])
        count = small_number(stack.pop())
        if not 0 <= count <= key_count:
            message = f"{key_count} keys cannot give {count} signatures"
            raise ScriptError("InvalidSignatureCount", message)
        signatures = pop_items(stack, count)
        if Guess in map(type, signatures + keys):
            return Guess()
        matched = _match_in_order(machine, signatures, keys, ecdsa)
        if not matched and any(signatures):
            message = "a signature matches no key; they must come in the order of the keys"
            raise ScriptError("NullFail", message)
        return matched

    return handler


def _match_in_order(machine: Machine, signatures: Stack, keys: Stack, ecdsa: bool) -> bytes:
    result, spare_keys, untried = TRUE, len(keys) - len(signatures), iter(keys)
    for signature in signatures:
        if not signature:
            return FALSE
        while not (valid := _check(machine, signature, next(untried), ecdsa)):
            spare_keys -= 1
            if spare_keys < 0:
                return FALSE
        if valid is not TRUE:
            result = valid  # a guess
    return result


def _required(check: Handler) -> Handler:
    def handler(stack: Stack, machine: Machine) -> None:
        valid = check(stack, machine)
        if not valid and not isinstance(valid, Guess):
            message = "the signature is not this key's for this transaction"
            raise ScriptError("VerifyError", message)
        machine.charge(1)  # The node pushes true before it pops it.

    return handler


def _from_stack(verify: Verifier) -> Handler:
    def handler(stack: Stack, machine: Machine) -> bytes:
        signature, digest, key = pop_items(stack, 3)
        if len(digest) != 32:
            raise ScriptError("InvalidState", f"the message must be 32 bytes, not {len(digest):,}")
        machine.charge(UNITS_PER_SIGNATURE)
        return TRUE if verify(signature, digest, key) else FALSE

    return handler


handles("OpCheckSig")(_single(ecdsa=False))
handles("OpCheckSigECDSA")(_single(ecdsa=True))
handles("OpCheckSigVerify")(_required(_single(ecdsa=False)))
handles("OpCheckMultiSig")(_multiple(ecdsa=False))
handles("OpCheckMultiSigECDSA")(_multiple(ecdsa=True))
handles("OpCheckMultiSigVerify")(_required(_multiple(ecdsa=False)))
handles("OpCheckSigFromStack")(_from_stack(verify_schnorr))
handles("OpCheckSigFromStackECDSA")(_from_stack(verify_ecdsa))
