"""Runs that lack an answer: they fail only where every answer would, and never just pass."""

import sys
from dataclasses import replace

import pytest

from kforge_script.engine import Oracle, Proof, run_input, run_script
from kforge_script.engine.machine import EXCEEDED
from kforge_script.engine.verifiers import fault_in
from kforge_script.script import encode_number
from tests.engine.spends import redeeming
from tools.fuzz.cases import KNOWN_CHAIN, case_and_input
from tools.fuzz.operands import groth16_proof

BLOCK, COMMITMENT = b"\x01" * 32, b"\x5a" * 32
COMMIT = f"0x{BLOCK.hex()} OpChainblockSeqCommit"
FIRST_BYTE = f"{COMMIT} 0 1 OpSubstr"
CHAIN = Oracle(sequence_commitments={BLOCK: COMMITMENT})
PROOF = groth16_proof([bytes(32)])


@pytest.mark.parametrize(
    "script",
    [
        f"{COMMIT} 0x{COMMITMENT.hex()} OpEqual",
        f"{COMMIT} 0x{bytes(32).hex()} OpEqual OpNot",
        f"{COMMIT} OpToAltStack 1 OpFromAltStack OpVerify",
        f"{COMMIT} OpIf 1 OpElse OpReturn OpEndIf",
        f"{COMMIT} OpIfDup OpDrop",
        f"180 {FIRST_BYTE} OpDiv 2 OpNumEqual",
        f"1 0 {FIRST_BYTE} 89 OpMod OpRoll OpNip",
        f"0 0 {FIRST_BYTE} 89 OpMod OpCheckMultiSig",
        f"0 {FIRST_BYTE} 89 OpMod 0 1 OpCheckMultiSig OpNot",
        f"{FIRST_BYTE} 90 OpSub OpTxOutputAmount",
        f"{COMMIT} 0 {FIRST_BYTE} 89 OpMod OpSubstr OpSize 1 OpEqualVerify",
    ],
)
def test_what_the_true_answer_passes_is_undecided_without_it(script):
    tx = redeeming(script)
    assert run_input(tx, 0, oracle=CHAIN)[:2] == (None, None)
    assert run_input(tx, 0, oracle=CHAIN).assumptions == ()
    blind = run_input(tx, 0)
    assert blind.error is None
    assert BLOCK.hex() in blind.assumptions[0]


@pytest.mark.parametrize(
    ("script", "error"),
    [
        (f"{COMMIT} 0x{COMMITMENT.hex()} OpEqualVerify 1 2 OpEqualVerify", "VerifyError"),
        (f"{COMMIT} OpDrop 0", "EvalFalse"),
        (f"{COMMIT} 1", "CleanStack"),
        (f"{COMMIT} 1 OpAdd", "NumberTooBig"),
        (f"{COMMIT} OpBlake3 0xabcd OpEqual", "EvalFalse"),
        (f"{COMMIT} OpSize 31 OpEqualVerify", "VerifyError"),
        (f"1 {FIRST_BYTE} OpDiv OpReturn", "EarlyReturn"),
        (f"{COMMIT} 21 OpCheckMultiSig", "InvalidPubKeyCount"),
        (f"{COMMIT} 0x22 OpZkPrecompile", "ZkIntegrity"),
        (COMMIT + " OpDup OpCat" * 8, EXCEEDED),
        ("0xabcd OpChainblockSeqCommit", "InvalidLengthOfBlockHash"),
    ],
)
def test_a_fault_that_no_answer_cures_still_shows(script, error):
    tx = redeeming(script, budget=0)
    assert run_input(tx, 0).error == run_input(tx, 0, oracle=CHAIN).error == error


def test_a_stand_in_that_costs_more_than_the_truth_does_not_break_the_budget():
    tx = redeeming(f"{COMMIT} 0x{bytes(32).hex()} OpEqual OpDrop 1")
    needed = run_input(tx, 0, oracle=CHAIN).script_units
    blind = run_input(tx, 0, limit=needed)
    assert (blind.error, blind.script_units) == (None, needed + 1)
    assert "budget" in blind.assumptions[-1]
    assert run_input(tx, 0, limit=needed - 2).error == EXCEEDED


def test_a_block_off_the_chain_fails():
    run = run_script(COMMIT, oracle=Oracle(sequence_commitments={BLOCK: None}))
    assert run.error == "BlockNotSelected"


@pytest.mark.parametrize(
    ("answer", "error", "assumptions"),
    [(True, None, ()), (False, "ZkIntegrity", ()), (None, None, ())],
)
def test_the_caller_judges_a_proof(answer, error, assumptions):
    asked = []
    oracle = Oracle(verify_proof=lambda proof: asked.append(proof) or answer)
    run = run_script("OpZkPrecompile", PROOF, oracle=oracle)
    assert (run.error, run.assumptions) == (error, assumptions)
    assert asked == [Proof("Groth16", tuple(PROOF[:-1]))]


def test_the_caller_may_pass_a_proof_that_the_verifier_refuses():
    false = [*PROOF[:2], PROOF[2][:96] + PROOF[2][:32], *PROOF[3:]]
    assert "verification failed" in run_script("OpZkPrecompile", false).message
    assert run_script("OpZkPrecompile", false, oracle=Oracle(lambda proof: True)).error is None


def test_a_proof_with_as_many_public_inputs_as_a_stack_holds_is_verified():
    run = run_script("OpZkPrecompile", groth16_proof([bytes(32)] * 240))
    assert (run.error, run.assumptions) == (None, ())


def test_without_the_sdk_a_proof_is_undecided(monkeypatch):
    monkeypatch.setitem(sys.modules, "kaspa.experimental", None)
    run = run_script("OpZkPrecompile", groth16_proof([b"\x07" * 32]))
    fault_in.cache_clear()
    assert (run.error, run.assumptions) == (None, ("the Groth16 proof is valid",))


def test_a_bug_in_the_caller_s_code_is_not_a_verdict():
    with pytest.raises(RuntimeError, match="verifier"):
        run_script("OpZkPrecompile", PROOF, oracle=Oracle(lambda proof: proof.items[9]))
    with pytest.raises(RuntimeError, match="hook"):
        run_script("1", hook=lambda machine, offset: machine.stack[-1])


def test_a_proof_about_a_guess_is_assumed_and_priced_and_the_script_goes_on():
    rest = " ".join(f"0x{item.hex()}" for item in PROOF[1:])
    script = f"{COMMIT} OpInvert {rest} OpZkPrecompile OpIf OpReturn OpEndIf"
    run = run_script(script, oracle=Oracle(verify_proof=lambda proof: False))
    assert (run.error, len(run.assumptions)) == ("EarlyReturn", 2)
    assert run.script_units == 32 + 32 + 14_000_000 + 2 * 250_000 + 1


def test_a_budget_too_small_for_the_key_has_the_node_s_name_and_the_true_price():
    run = run_input(redeeming("OpZkPrecompile", PROOF, budget=1401), 0)
    assert (run.error, run.completed) == ("ZkIntegrity", True)
    assert run.script_units > 14_500_000
    assert "out of script units" in run.message


@pytest.mark.parametrize(
    ("place", "item"),
    [
        (0, b"\xff" * 32),
        (1, encode_number(0)),
        (2, PROOF[2] + b"\x00"),
        (2, (4).to_bytes(32, "little") + PROOF[2][32:]),  # 4³ + 3 has no square root
        (2, PROOF[2][:-1] + b"\xc0"),
        (3, PROOF[3][:-1]),
    ],
    ids=["scalar", "count", "long proof", "off the curve", "both flags", "short key"],
)
def test_a_misshapen_proof_is_refused(place, item):
    run = run_script("OpZkPrecompile", [*PROOF[:place], item, *PROOF[place + 1 :]])
    assert (run.error, run.assumptions) == ("ZkIntegrity", ())


def without_locks(tx, index):
    inputs = tuple(replace(each, sequence=0) for each in tx.inputs)
    return replace(tx, inputs=inputs, lock_time=0, gas=0, incomplete=True)


def without_scores(tx, index):
    coins = [replace(each.coin, daa_score=None, is_coinbase=False) for each in tx.inputs]
    inputs = (replace(each, coin=coin) for each, coin in zip(tx.inputs, coins, strict=True))
    return replace(tx, inputs=tuple(inputs))


def without_other_coins(tx, index):
    inputs = (each if n == index else replace(each, coin=None) for n, each in enumerate(tx.inputs))
    return replace(tx, inputs=tuple(inputs))


def without_sig_op_counts(tx, index):
    return replace(tx, inputs=tuple(replace(each, sig_op_count=None) for each in tx.inputs))


def check_hidden_fields(seeds):
    undecided = 0
    for tx, index in map(case_and_input, seeds):
        # With not a unit to spare, a stand-in that costs too much would show as a failure.
        limit = run_input(tx, index, oracle=KNOWN_CHAIN).script_units
        truth = run_input(tx, index, oracle=KNOWN_CHAIN, limit=limit)
        for hide in (without_locks, without_scores, without_other_coins, without_sig_op_counts):
            run = run_input(hide(tx, index), index, limit=limit)
            undecided += bool(run.assumptions and not run.error)
            if run.error or not run.assumptions:
                assert bool(run.error) == bool(truth.error), (hide.__name__, tx, run, truth)
    return undecided


def test_hiding_part_of_a_random_transaction_never_turns_the_verdict():
    assert check_hidden_fields(range(3000)) > 300
