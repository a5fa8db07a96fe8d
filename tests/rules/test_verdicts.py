import gzip
import json
from dataclasses import replace

import pytest

from kforge_script import check, kas, read_transaction
from kforge_script.script import push
from kforge_script.tx import Binding, Output, ScriptPublicKey, mass_of
from kforge_script.tx.mass import size_of
from kforge_script.tx.transaction import genesis_id
from tests.conftest import RECORDINGS
from tests.rules.spends import WALLET, payment, script_spend, signature, signed


def rules(tx, **clock):
    return [problem.rule for problem in check(tx, **clock).problems]


def only_problem(tx, rule):
    [problem] = check(tx).problems
    assert problem.rule == rule
    return problem.message


def test_every_verdict_recorded_from_a_node():
    with gzip.open(RECORDINGS / "verdicts.jsonl.gz") as lines:
        cases = [json.loads(line) for line in lines]
    assert cases
    for case in cases:
        report = check(read_transaction(case["transaction"]), daa_score=case["daaScore"]).to_dict()
        expected = {name: case[name] for name in ("id", "mass", "minimumFee")}
        expected["verdict"] = "accept" if case["accepted"] else "reject"
        assert {name: report[name] for name in expected} == expected, case["name"]


def test_a_small_output_is_named_for_its_storage_mass():
    tx = payment(kas(1), [kas("0.98"), kas("0.01")])
    assert mass_of(tx).storage == 1_000_204
    assert "output 1, of 0.01 KAS" in only_problem(tx, "RejectStorageMass")


def test_size_is_charged_and_storage_is_not():
    tx = payment(paid=[kas("0.1"), kas(9)], budget=528)
    tx = signed(replace(tx, payload=bytes(175_584 - size_of(tx))))
    report = check(tx)
    assert (report["size"], report.mass.compute) == (175_584, 229_104)
    assert (report.minimum_fee, report.verdict) == (35_116_800, "accept")


def test_too_small_a_fee_names_the_right_one():
    tx = payment(paid=[kas(10) - 94_888], budget=900)
    tx = signed(replace(tx, payload=bytes(92_182 - mass_of(tx).compute)))
    message = only_problem(tx, "RejectInsufficientComputeFee")
    assert "the fee is 94,888 sompi and 9,218,200 is needed" in message


def test_the_budget_is_part_of_the_mass():
    none, ten, thousand = (check(payment(budget=each)).mass.compute for each in (0, 10, 1_000))
    assert (ten - none, thousand - none) == (1_000, 100_000)


def test_a_covenant_output_weighs_two_slots():
    tx = payment(91_000_000, [Output(90_000_000, ScriptPublicKey.pay_to_script(b"\x51"))])
    tx = signed(tx.with_output(0, covenant=Binding(0, genesis_id(tx, 0, [0]))))
    assert (check(tx).mass.storage, rules(tx)) == (33_455, [])


def test_a_signature_under_no_budget_names_the_budget():
    tx = payment(budget=0)
    message = only_problem(tx, "ExceededCommittedScriptUnits")
    assert "used 100,000, limit 9,999" in message
    assert "set computeBudget to 10" in message
    assert check(tx).inputs[0].compute_budget == 10


def test_a_binding_is_refused_in_version_0():
    tx = payment(version=0)
    tx = signed(tx.with_output(0, covenant=Binding(0, genesis_id(tx, 0, [0]))))
    assert "needs version 1" in only_problem(tx, "CovenantBindingInV0")


def test_an_appended_redeem_script_is_pointed_out():
    tx = script_spend("OpDup OpDrop").with_input(0, signature_script=bytes.fromhex("01aa7675"))
    message = only_problem(tx, "SignatureScriptNotPushOnly")
    assert "at byte 2" in message
    assert "push it" in message


@pytest.mark.parametrize(
    ("change", "advice"),
    [(lambda sig: sig[:-1], "missing"), (lambda sig: sig + b"\x01", "twice")],
)
def test_a_signature_of_the_wrong_length_is_explained(change, advice):
    tx = payment()
    [problem] = check(tx.with_input(0, signature_script=push(change(signature(tx))))).problems
    assert "hash type" in problem.message
    assert advice in problem.message


def test_every_problem_is_reported_with_its_kind():
    tx = payment(paid=[Output(kas(10), ScriptPublicKey(b"\x51"))], budget=0, gas=1, lock_time=9)
    assert {problem.rule: problem.kind for problem in check(tx).problems} == {
        "TxHasGas": "consensus",
        "ExceededCommittedScriptUnits": "consensus",
        "NotFinalized": "undecided",
        "RejectOutputScriptClass": "relay",
        "RejectInsufficientTransientFee": "relay",
    }


def mined(tx):
    return tx.with_input(0, coin=replace(tx.coins[0], is_coinbase=True))


@pytest.mark.parametrize(
    ("tx", "clock", "start", "rule"),
    [
        (payment(lock_time=500), "daa_score", 501, "NotFinalized"),
        (payment(lock_time=10**12), "median_time", 10**12 + 1, "NotFinalized"),
        (payment(sequence=50), "daa_score", 150, "SequenceLockConditionsAreNotMet"),
        (mined(payment()), "daa_score", 1_100, "ImmatureCoinbaseSpend"),
    ],
)
def test_a_lock_opens_at_its_moment_and_is_undecided_without_a_clock(tx, clock, start, rule):
    assert rules(tx, **{clock: start - 1}) == [rule]
    assert rules(tx, **{clock: start}) == []
    assert check(tx).verdict == "undecided"
    assert str(start) in only_problem(tx, rule)


def test_a_coin_cannot_be_spent_before_it_exists():
    assert rules(payment(), daa_score=99) == ["SequenceLockConditionsAreNotMet"]
    assert rules(payment(), daa_score=100) == []
    assert rules(payment(sequence=1 << 63), daa_score=99) == []


@pytest.mark.parametrize(
    ("tx", "rule"),
    [
        (replace(payment(), inputs=()), "NoTxInputs"),
        (replace(payment(), outputs=(Output(1, WALLET),) * 1_001), "TooManyOutputs"),
        (payment().with_input(0, sig_op_count=1), "SigopCountInV1"),
        (payment(version=0).with_input(0, compute_budget=1), "ComputeBudgetInV0"),
        (payment(paid=[2**63]), "TxOutTooHigh"),
        (payment(2**63), "InputAmountTooHigh"),
        (payment().with_output(0, covenant=Binding(1, bytes(32))), "AuthInputOutOfBounds"),
        (payment().with_output(0, script=ScriptPublicKey(bytes(10_001))), "TooBigScriptPublicKey"),
        (script_spend("OpDrop 1", bytes(250_000)), "TooBigSignatureScript"),
        (payment(gas=10**9 + 1, subnetwork_id=b"lane" + bytes(16)), "RejectGas"),
    ],
)
def test_rules_that_the_recorded_verdicts_do_not_reach(tx, rule):
    assert rule in rules(tx)
    assert check(tx).verdict == "reject"
