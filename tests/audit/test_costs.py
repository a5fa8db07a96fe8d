"""What a covenant says that its branches cost, against the transactions that spend them."""

import pytest

from kforge_script import check, kas
from kforge_script.covenant import Covenant, Template, TooHeavyError
from kforge_script.tx import Coin, Outpoint
from tests.audit.shipped import others
from tests.audit.words import ALICE, BOB

HEAVY = (
    "param owner: pubkey\nparam blob: bytes\n"
    "branch light(sig: signature)\nbranch heavy(sig: signature, n: number)\n"
    "OpDepth Op1Sub OpIf OpDrop $blob " + "OpDup OpBlake2b OpDrop " * 200 + "OpDrop OpEndIf\n"
    "$owner OpCheckSig\n"
)


def coin_of(covenant):
    return Coin(Outpoint(bytes(32), 0), kas(5), covenant.lock)


def test_a_cost_is_that_of_the_real_spend():
    htlc = others()["htlc"][0]
    refund = check(htlc.spend(coin_of(htlc), "refund", sig=ALICE, to=BOB.address))
    branch, least, most = htlc.costs()[1]
    assert branch.name == "refund"
    assert least.mass[:2] == most.mass[:2] == refund.mass[:2]
    assert (least.fee, least.sig_op_count) == (refund.minimum_fee, refund.inputs[0].compute_budget)


def test_a_branch_too_heavy_to_mine_is_refused_before_there_is_an_address():
    template = Template.parse(HEAVY)
    small = template.compile(owner=ALICE, blob=bytes(1_000))
    with pytest.raises(TooHeavyError, match=r"heavy\(sig, n\).*compute mass"):
        template.compile(owner=ALICE, blob=bytes(75_000))
    with pytest.raises(TooHeavyError):
        small.with_values(blob=bytes(75_000))


def test_the_rules_refuse_that_branch_too_and_take_the_other():
    program = Template.parse(HEAVY).source.compile({"owner": ALICE, "blob": bytes(75_000)})
    funded = Covenant(program, "simnet")
    options = {"sig": ALICE, "to": BOB.address, "checked": False}
    assert check(funded.spend(coin_of(funded), "light", **options)).verdict == "accept"
    heavy = check(funded.spend(coin_of(funded), "heavy", n=1, version=1, **options))
    assert "RejectComputeMass" in [each.rule for each in heavy.problems]
    assert funded.costs()[1].least.mass.compute == heavy.mass.compute
