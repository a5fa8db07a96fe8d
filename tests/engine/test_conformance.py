"""The node's own suite of scripts, run as its harness runs them."""

import json
import re
from dataclasses import replace

from kforge_script.engine import Oracle, run_input
from kforge_script.script import push, push_number
from kforge_script.script.assembly import opcode_named
from kforge_script.script.numbers import encode_fixed
from kforge_script.tx import Input, Outpoint, Output, ScriptPublicKey, Transaction
from kforge_script.tx.parts import FINAL_SEQUENCE
from tests.conftest import public_file

# The suite names its results as Bitcoin does. Each stands for these errors of the node.
ERRORS = {
    "OK": [None],
    "BAD_OPCODE": ["OpcodeReserved", "MalformedPush", "InvalidOpcode"],
    "DISABLED_OPCODE": ["OpcodeDisabled"],
    "EMPTY_STACK": ["EmptyStack"],
    "EQUALVERIFY": ["VerifyError"],
    "EVAL_FALSE": ["EvalFalse", "EmptyStack"],
    "INVALID_ALTSTACK_OPERATION": ["EmptyStack", "InvalidStackOperation"],
    "INVALID_SIG": ["InvalidSignature"],
    "INVALID_STACK_OPERATION": ["InvalidStackOperation", "bad depth"],
    "NULLFAIL": ["NullFail"],
    "OP_RETURN": ["EarlyReturn"],
    "PUBKEYFORMAT": ["PubKeyFormat", "InvalidPubkey"],
    "PUBKEY_COUNT": ["InvalidPubKeyCount"],
    "PUSH_SIZE": ["ElementTooBig"],
    "SIG_COUNT": ["InvalidSignatureCount"],
    "SIG_PUSHONLY": ["SignatureScriptNotPushOnly"],
    "STACK_SIZE": ["StackSizeExceeded"],
    "UNBALANCED_CONDITIONAL": ["ErrUnbalancedConditional", "EmptyStack", "no open if"],
    "UNSATISFIED_LOCKTIME": ["UnsatisfiedLockTime"],
    "VERIFY": ["VerifyError"],
    "UNKNOWN_ERROR": [
        *("NumberTooBig", "Serialization", "OutOfBoundsSubstring", "InvalidIndex"),
        *("NotMinimalData", "InvalidState", "CovenantsError"),
    ],
}

CHAIN = Oracle(
    sequence_commitments={b"input_block".ljust(32, b"f"): b"output_root_hash".ljust(32, b"f")}
)

# The harness tells kinds of InvalidState apart by their text, and we do so by the opcode.
STATES = {0x67: "no open if", 0x68: "no open if", 0x79: "bad depth", 0x7A: "bad depth"}


def word_bytes(word):
    """Here, unlike in our assembly, hex is raw script and not a push."""
    if word == str(-(2**63)):
        return push(encode_fixed(int(word), 9))
    if re.fullmatch(r"-?[0-9]+", word):
        return push_number(int(word))
    if word.startswith("0x"):
        return bytes.fromhex(word[2:])
    return push(word[1:-1].encode()) if word[0] == "'" else bytes([opcode_named(word)])


def harness_spend(witness, lock):
    source = Input(Outpoint(bytes(32), 2**32 - 1), bytes(2), FINAL_SEQUENCE)
    funding = Transaction((source,), (Output(0, lock),), version=1)
    coin = replace(funding.coin(0, daa_score=0), is_coinbase=True)
    spend = Input(coin.outpoint, witness, FINAL_SEQUENCE, compute_budget=65_535, coin=coin)
    return Transaction((spend,), (Output(0, ScriptPublicKey(b"")),), version=1)


def outcome(witness, lock):
    witness, lock = (b"".join(map(word_bytes, text.split())) for text in (witness, lock))
    run = run_input(harness_spend(witness, ScriptPublicKey(lock)), 0, oracle=CHAIN)
    assert not run.assumptions
    if run.error == "InvalidState":
        return STATES.get(run.script[run.offset], run.error)
    return run.error


def test_every_case_ends_as_the_suite_says():
    rows = json.loads(public_file("script_tests.json").read_bytes())
    cases = [row for row in rows if len(row) > 1]
    assert len(cases) == 955
    assert [row for row in cases if outcome(*row[:2]) not in ERRORS[row[3]]] == []
