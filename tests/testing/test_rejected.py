import pytest

from kforge_script import Template, kas, run_input
from kforge_script.engine.observer import observers, observing
from kforge_script.errors import InputError
from kforge_script.testing import rejected
from kforge_script.testing.goals import goals_of
from kforge_script.testing.watcher import RunWatcher, Waiver

RIDDLE = Template.parse("""
param key: pubkey
param opening: daa_score
branch solve(sig: signature, answer: number)
7 OpEqualVerify                     require "the answer is seven"
$opening OpCheckLockTimeVerify      require "the riddle is open"
$key OpCheckSig                     require "the owner has signed"
""")


@pytest.fixture
def solve(ledger, alice):
    riddle = RIDDLE.compile(key=alice, opening=ledger.daa_score() + 5)
    coin = ledger.fund(riddle, kas(1))
    return lambda answer=7, sig=alice, **options: riddle.spend(
        coin, "solve", answer=answer, sig=sig, to=alice.address, **options
    )


@pytest.mark.parametrize("reason", [None, "VerifyError", "Verify", "the answer is seven", "seven"])
@pytest.mark.parametrize("checked", [True, False], ids=["by the builder", "by the ledger"])
def test_a_rule_or_a_requirement_matches_whoever_refuses(ledger, solve, reason, checked):
    ledger.advance(10)
    with rejected(reason) as refusal:
        ledger.submit(solve(8, checked=checked))
    assert [problem.rule for problem in refusal.error.problems] == ["VerifyError"]


@pytest.mark.parametrize("reason", ["NotFinalized", "the riddle is open"])
def test_an_early_spend_fails_its_lock_though_the_script_passes(ledger, solve, reason):
    assert run_input(solve(), 0).error is None
    with rejected(reason):
        ledger.submit(solve())


def test_a_false_ending_fails_the_requirement_that_made_it(solve, bob):
    with rejected("the owner has signed"):
        solve(sig=bob)


@pytest.mark.parametrize("reason", ["the owner has signed", "EvalFalse", "input 0"])
def test_another_reason_fails_with_the_trace(solve, reason):
    with pytest.raises(AssertionError) as failure, rejected(reason):
        solve(8)
    assert "it was for 'the answer is seven', 'VerifyError'" in str(failure.value)
    assert "instruction" in str(failure.value)


def test_a_spend_that_gets_through_fails_with_its_trace(solve):
    with pytest.raises(AssertionError, match=r"(?s)nothing was refused.*OpCheckSig"), rejected():
        solve()


def test_a_refusal_with_no_script_at_fault_has_its_rule(ledger, solve):
    ledger.advance(10)
    ledger.submit(solve())
    with rejected("DoubleSpend"):
        ledger.submit(solve(fee=kas("0.05")))


def test_a_mistake_in_the_test_is_no_refusal(solve):
    before = observers()
    with pytest.raises(InputError, match="answer"), rejected():
        solve("seven")
    assert observers() == before


@pytest.mark.parametrize("reason", ["", " ", InputError])
def test_a_reason_that_would_match_anything_or_nothing_is_refused(reason):
    with pytest.raises(InputError, match="rule's name"):
        rejected(reason)


CHECKS = [
    "0 OpVerify",
    "1 2 OpNumEqualVerify",
    "9 OpTxOutputAmount 5 OpEqualVerify",
    "0x01 $key OpCheckSigVerify",
    "0 1 $key 1 OpCheckMultiSigVerify",
    "0x01 1 $key 1 OpCheckMultiSigVerify",
    "OpTxInputCount OpIf OpReturn OpEndIf",
]


@pytest.mark.parametrize("check", CHECKS)
def test_a_waived_check_leaves_the_stack_as_a_passed_one_does(ledger, alice, check):
    # The compiler refuses a check that can never pass, so one arm is hidden behind the witness.
    template = Template.parse(f"""
        param key: pubkey
        branch spend(go: bool)
        $key OpSwap OpIf
            {check}     require "impossible"
        OpEndIf
        $key OpEqual
    """)
    covenant = template.compile(key=alice)
    coin = ledger.fund(covenant, kas(1))
    with rejected("impossible"):
        covenant.spend(coin, "spend", go=True, to=alice.address)
    [goal] = [goal for goal in goals_of(template.source) if goal.text == "impossible"]
    with observing(RunWatcher(Waiver(goal))):
        ledger.confirm(covenant.spend(coin, "spend", go=True, to=alice.address))
    assert ledger.coins([covenant.lock]) == []
