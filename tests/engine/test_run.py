"""What callers of run_script, run_input and fold rely on."""

import pytest

from kforge_script.engine import fold, run_input, run_script
from kforge_script.engine.meter import least_budget
from kforge_script.errors import InputError
from kforge_script.script import CODES, ScriptError
from kforge_script.tx import PrivateKey, signature_hash
from tests.engine.spends import redeeming

KEY = PrivateKey(b"\x01" * 32)


def test_a_script_leaves_its_stack_for_inspection():
    run = run_script("OpAdd OpDup", [b"\xaa", 2, 3])
    assert (run.stack, run.error, run.script_units) == ([b"\xaa", b"\x05", b"\x05"], None, 2)


def test_a_failure_has_a_name_a_place_and_the_values():
    run = run_script("0xaabb 0xaacc OpEqualVerify")
    assert (run.error, run.offset, run.message) == ("VerifyError", 6, "0xaabb differs from 0xaacc")


@pytest.mark.parametrize(
    ("script", "error"),
    [("OpTxVersion", "InvalidSource"), ("0xaa01 0xbb OpCheckSig", "NotATransactionInput")],
)
def test_an_opcode_that_needs_a_transaction_says_so(script, error):
    assert run_script(script).error == error


@pytest.mark.parametrize(
    "call",
    [
        lambda: run_script("OpDup", ["text"]),
        lambda: run_script("1", tx=redeeming("1"), index=1),
        lambda: run_input(redeeming("1"), 1),
        lambda: run_input(redeeming("1"), -1),
    ],
)
def test_a_senseless_call_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_an_input_without_its_coin_is_undecided():
    run = run_input(redeeming("1").with_input(0, coin=None), 0)
    assert (run.error, run.completed, len(run.assumptions)) == (None, False, 1)


def test_the_hook_sees_each_instruction_once_even_when_the_budget_is_short():
    seen = []
    tx = redeeming("OpDup OpDrop", [b"\x01" * 20_000], budget=0)
    run = run_input(tx, 0, hook=lambda machine, offset: seen.append((machine.stage, offset)))
    assert (run.error, run.completed) == ("ExceededCommittedScriptUnits", True)
    assert len(seen) == len(set(seen)) == 6
    assert seen[-1] == ("redeem script", 0)


@pytest.mark.parametrize("name", ["OpCheckLockTimeVerify", "OpCheckSequenceVerify"])
def test_an_unmet_lock_leaves_its_operand(name):
    run = run_input(redeeming(f"100 {name} 1"), 0)
    assert (run.error, run.stack) == ("UnsatisfiedLockTime", [bytes([100])])


@pytest.mark.parametrize(
    ("units", "version", "budget"),
    [
        (9_999, 1, 0),
        (10_000, 1, 1),
        (655_359_999, 1, 65_535),
        (655_360_000, 1, None),
        (109_999, 0, 1),
        (110_000, 0, 2),
        (25_510_000, 0, None),
    ],
)
def test_least_budget(units, version, budget):
    assert least_budget(units, version) == budget


def test_fold_runs_one_opcode():
    assert fold(CODES["OpCat"], [b"a", b"bc"]) == ([b"abc"], 3)
    with pytest.raises(ScriptError, match="division by zero"):
        fold(CODES["OpDiv"], [b"\x01", b""])


@pytest.mark.parametrize(
    ("mangle", "advice"),
    [
        (lambda good: good[:63] + b"\x07", "the hash type is missing"),
        (lambda good: b"\x41" + good, "pushed twice"),
        (lambda good: good + b"\x01", "twice"),
        (lambda good: good[:-1] + b"\x03", "is no hash type"),
    ],
)
def test_a_misshapen_signature_names_the_usual_cause(mangle, advice):
    tx = redeeming(f"0x{KEY.public.hex()} OpCheckSig", [b""])
    good = KEY.sign(signature_hash(tx, 0)) + b"\x01"
    assert run_input(tx.with_witness(0, 0, good), 0).error is None
    assert advice in run_input(tx.with_witness(0, 0, mangle(good)), 0).message


def test_one_item_is_not_taken_for_a_stack_of_its_bytes():
    with pytest.raises(InputError, match="even of one"):
        run_script("OpSize", stack=b"ab")
