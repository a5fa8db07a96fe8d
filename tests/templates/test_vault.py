import pytest

from kforge_script import Template, kas, pay
from kforge_script.build import build
from kforge_script.testing import rejected

VAULT = Template.load("vault")
AMOUNT, MAX_FEE, DELAY = kas(5), kas("0.01"), 20


@pytest.fixture
def closed(alice, bob):
    return VAULT.compile(open=False, hot=alice, cold=bob.address, delay=DELAY, max_fee=MAX_FEE)


@pytest.fixture
def opened(closed):
    return closed.with_values(open=True)


@pytest.fixture(params=["closed", "opened"])
def vault(request):
    return request.getfixturevalue(request.param)


def test_a_withdrawal_is_announced_and_then_waits(ledger, closed, opened, alice, carol):
    unvault = closed.spend(ledger.fund(closed, AMOUNT), "unvault", sig=alice, to=opened.address)
    [coin] = ledger.confirm(unvault)
    withdrawal = opened.spend(coin, "withdraw", sig=alice, to=carol.address)
    with rejected("the delay has passed"):
        ledger.submit(withdrawal)
    ledger.advance(DELAY)
    ledger.confirm(withdrawal)
    [paid] = ledger.coins([carol.address.script])
    assert paid.amount == AMOUNT - unvault.fee - withdrawal.fee


def test_a_withdrawal_cannot_wait_in_the_mempool_behind_its_unvault(ledger, closed, opened, alice):
    unvault = closed.spend(ledger.fund(closed, AMOUNT), "unvault", sig=alice, to=opened.address)
    ledger.submit(unvault)
    tx = opened.spend(unvault.coin(0), "withdraw", sig=alice, to=alice.address, checked=False)
    with rejected("the coin is confirmed"):
        ledger.submit(tx)


@pytest.mark.parametrize("change", [{"delay": 0}, {"open": False}, {"max_fee": AMOUNT}], ids=str)
def test_an_unvault_makes_this_very_vault_open(ledger, closed, opened, alice, change):
    coin, other = ledger.fund(closed, AMOUNT), opened.with_values(**change)
    with rejected("the output pays the right script"):
        ledger.submit(closed.spend(coin, "unvault", sig=alice, to=other.address, checked=False))


def test_an_unvault_cannot_skim(ledger, closed, opened, alice):
    coin, less = ledger.fund(closed, AMOUNT), [opened.output(kas(4))]
    tx = closed.spend(coin, "unvault", sig=alice, outputs=less, to=alice.address, checked=False)
    with rejected("the output keeps all but the fee"):
        ledger.submit(tx)


def test_only_the_hot_key_unvaults_and_withdraws(ledger, closed, opened, carol):
    for vault, branch in ((closed, "unvault"), (opened, "withdraw")):
        coin = ledger.fund(vault, AMOUNT)
        ledger.advance(DELAY)
        with rejected("the hot key has signed"):
            ledger.submit(vault.spend(coin, branch, sig=carol, to=opened.address, checked=False))


def test_anyone_claws_back_to_the_cold_address(ledger, vault, bob):
    coin = ledger.fund(vault, AMOUNT)
    ledger.confirm(vault.spend(coin, "clawback", to=bob.address, fee=MAX_FEE))
    assert [each.amount for each in ledger.coins([bob.address.script])] == [AMOUNT - MAX_FEE]


def test_a_clawback_can_pay_a_higher_fee_from_another_coin(ledger, opened, bob, carol):
    coin, purse = ledger.fund(opened, AMOUNT), [ledger.fund(carol, kas(2))]
    ledger.submit(opened.spend(coin, "clawback", to=bob.address))
    whole = [pay(bob.address, AMOUNT)]
    dearer = opened.spend(
        coin, "clawback", outputs=whole, payer=carol, coins=purse, fee=5 * MAX_FEE
    )
    ledger.replace(dearer)
    ledger.mine(2)
    assert [each.amount for each in ledger.coins([bob.address.script])] == [AMOUNT]


def test_a_clawback_goes_nowhere_else(ledger, vault, carol):
    coin = ledger.fund(vault, AMOUNT)
    with rejected("the output pays the right script"):
        ledger.submit(vault.spend(coin, "clawback", to=carol.address, checked=False))


def test_a_clawback_cannot_be_paid_one_sompi_less(ledger, vault, bob):
    coin = ledger.fund(vault, AMOUNT)
    with rejected("the output keeps all but the fee"):
        ledger.submit(vault.spend(coin, "clawback", to=bob.address, fee=MAX_FEE + 1, checked=False))


@pytest.mark.parametrize("thief_is_paid", [True, False])
def test_two_coins_cannot_share_one_clawback(ledger, closed, bob, carol, thief_is_paid):
    spends = [closed.unlock(ledger.fund(closed, AMOUNT), "clawback") for _ in range(2)]
    rest = carol.address if thief_is_paid else None
    with rejected("the output pays the right script"):
        ledger.submit(build(spends, [pay(bob.address, AMOUNT)], change=rest, checked=False))
