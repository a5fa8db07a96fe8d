"""Every ending, mined by the ledger and by a real node, pays what the bets came to."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kforge_script import Ledger, check, kas
from kforge_script.audit import audit
from kforge_script.build import Signature
from kforge_script.dice.channel import Receipt, SignedBet, builders, verify
from kforge_script.dice.channel.bets import check_bet
from kforge_script.dice.channel.terms import RESERVE, SETTLEMENT_FEE
from kforge_script.errors import RefusedError
from kforge_script.testing import rejected
from tests.channel.stage import Stage
from tests.channel.test_cheats import claim


@pytest.fixture(params=["memory", pytest.param("kaspad", marks=pytest.mark.slow)])
def s(request):
    chain = Ledger() if request.param == "memory" else request.getfixturevalue("simnet")
    return Stage(chain).open()


def gains(s):
    """The player's and the house's, by the chain's own UTXOs."""
    held = (sum(coin.amount for coin in s.chain.coins(key)) for key in (s.wallet, s.house_key))
    return next(held) - kas(50), next(held) - kas(100)


def proof(s):
    receipt = Receipt.of(s.entries, [step.transaction for step in s.channel.steps])
    return verify(receipt.history, receipt.transactions)


def fees(s):
    return [step.transaction.fee for step in s.channel.steps]


def test_a_close_pays_the_balance_and_a_whole_channel_costs_under_0_008_kas(s):
    s.play(20, kas("0.5"))  # the deposit covers twenty losses
    s.mine(s.player.closed(s.house.answer(s.player.close(s.channel))))
    won = s.results[-1].balance - kas(10)
    assert gains(s) == (won - sum(fees(s)), -won)
    assert proof(s).to_dict()["fees"] == sum(fees(s)) <= kas("0.008")
    assert proof(s)


@pytest.mark.parametrize("wins", [True, False])
def test_the_house_settles_a_claimed_bet_that_it_never_saw(s, wins):
    s.claim(s.rigged(lambda roll: (roll < 32_440) == wins, kas(10), kas(20), 32_440))
    s.mine(s.house.duty(s.account).build(None))
    funding, claiming, settling = fees(s)
    won = kas(10) if wins else -kas(10)
    assert gains(s) == (won - funding - claiming - SETTLEMENT_FEE, SETTLEMENT_FEE - settling - won)
    assert settling <= SETTLEMENT_FEE


def test_a_stale_claim_is_settled_with_the_last_bet(s):
    s.play().claim(s.bet(round=1))
    s.mine(s.house.duty(s.account).build(None))
    assert (bool(proof(s)), proof(s).balance) == (True, s.results[-1].balance)


def test_a_house_that_stalls_forfeits_everything_but_only_after_its_window(s):
    s.player.bet(kas(1), 50)
    s.player.claim()
    s.mine(s.player.duty(s.channel, s.house.now).build(None))
    assert s.player.duty(s.channel, s.channel.deadline) is None
    with rejected("NotFinalized"):
        s.chain.submit(builders.build_forfeit(s.channel, s.key))
    s.wait_out().mine(s.player.duty(s.channel, s.house.now).build(None))
    assert gains(s) == (kas(20) + RESERVE - sum(fees(s)), -kas(20) - RESERVE)
    assert proof(s).ending == "FORFEIT"


@pytest.mark.parametrize("bets", [0, 3])
def test_the_house_leaves_a_player_who_has_gone_at_no_cost(s, bets):
    assert s.play(bets).house.duty(s.account) is None
    s.wait(s.house.table.idle).mine(s.house.duty(s.account).build(None))
    assert s.house.duty(s.account) is None
    s.wait_out().mine(s.house.duty(s.account).build(None))
    won = s.results[-1].balance - kas(10)
    assert gains(s)[1] == SETTLEMENT_FEE - fees(s)[-1] - won >= -won
    assert proof(s)


def test_a_player_answers_an_honest_notice_with_a_claim(s):
    s.play().notice()
    s.mine(s.player.duty(s.channel, s.house.now).build(None))
    s.mine(s.house.duty(s.account).build(None))
    assert [step.branch for step in s.channel.steps] == ["FUNDING", "NOTICE", "CLAIM", "SETTLE"]
    assert proof(s)


def test_a_stale_notice_is_punished_with_no_key(s):
    s.play().notice(2)
    s.mine(s.player.history.punishment(s.channel).build(None))
    assert gains(s) == (kas(20) + RESERVE - sum(fees(s)), -kas(20) - RESERVE)


@pytest.mark.parametrize("wins", [True, False])
def test_the_worst_settlement_is_minable_at_any_fee_rate(s, wins):
    """All of the pot is on one side, and the claim has burnt all that it may."""
    bet = s.rigged(lambda roll: (roll < 25_000) == wins, kas(10), kas(25), 25_000)
    s.mine(builders.build_claim(s.channel, s.vouchers[1], bet, s.key, 10**9))
    assert s.channel.utxo.amount == s.terms.least
    s.mine(s.house.duty(s.account).build(10**9))
    assert s.channel.phase == "ended"


def test_either_side_can_call_off_a_funding(s):
    other = Stage(s.chain)
    other.sign()
    s.chain.confirm(builders.build_cancel(other.terms, other.wallet))
    s.chain.confirm(builders.build_cancel(other.terms, other.house_key))
    assert all(-kas("0.002") < gain < 0 for gain in gains(other))


def test_one_who_holds_both_keys_can_close_a_claimed_channel():
    s = Stage().open().claim()
    tx = builders.draft_close(s.channel, kas(10), builders.close_fee(s.channel, kas(10), None))
    for place, key in enumerate((s.house_key, s.key)):
        tx = tx.with_witness(0, place, Signature(key).make(tx, 0))
    s.mine(tx)
    assert gains(s)[1] == 0


EDGES = [0, 1, 32_440, 32_441, 64_880, 65_536, kas(1), kas(2), kas(10), kas(16), 2**47, 2**63 - 1]
NUMBERS = st.builds(
    lambda edge, nudge, negative: (min(2**63 - 1, abs(edge + nudge)) | negative << 63).to_bytes(
        8, "little"
    ),
    st.sampled_from(EDGES),
    st.sampled_from([0, 0, 1, -1]),
    st.sampled_from([0, 0, 0, 1]),
)
NEGATIVE_ZERO = bytes(7) + b"\x80"


@pytest.fixture(scope="module")
def opened():
    return Stage().open()


@settings(max_examples=200)
@given(NUMBERS, NUMBERS, NUMBERS)
@example(NEGATIVE_ZERO, NEGATIVE_ZERO, NEGATIVE_ZERO)
@example(bytes(8), kas(1).to_bytes(8, "little"), b"\xff" * 8)
def test_both_sides_take_just_the_bets_that_the_script_does(opened, stake, payout, threshold):
    s, voucher = opened, opened.vouchers[1]
    bet = SignedBet.sign(s.terms.id, voucher.data + stake + payout + threshold + bytes(32), s.key)
    tx = claim(s, bet)
    try:
        check_bet(s.terms, voucher.data, bet)
    except RefusedError:
        assert check(tx).faults
    else:
        assert not check(tx).faults
        builders.build_settle(s.channel.after(tx), s.result_of(bet), s.house_key)


@pytest.mark.slow
@pytest.mark.parametrize("floor", [0, 4, -4])
def test_the_audit_finds_no_theft_in_any_state(opened, floor):
    report = audit(opened.terms.covenant(floor))
    assert report.clean, report.findings
