from itertools import combinations

import pytest

from kforge_script import PrivateKey, Template, kas, pay
from kforge_script.build import build
from kforge_script.testing import rejected

ESCROW = Template.load("escrow")
AMOUNT, MAX_FEE, DELAY = kas(5), kas("0.01"), 20


@pytest.fixture
def keys(alice, bob, carol):
    return {"buyer": alice, "seller": bob, "arbiter": carol}


@pytest.fixture
def escrow(keys):
    return ESCROW.compile(**keys, delay=DELAY, max_fee=MAX_FEE)


@pytest.fixture
def coin(ledger, escrow):
    return ledger.fund(escrow, AMOUNT)


@pytest.mark.parametrize(("first", "second"), list(combinations(["buyer", "seller", "arbiter"], 2)))
def test_any_two_release(ledger, escrow, coin, keys, bob, first, second):
    tx = escrow.spend(coin, "release", first=keys[first], second=keys[second], to=bob.address)
    ledger.confirm(tx)
    assert [each.amount for each in ledger.coins([bob.address.script])] == [AMOUNT - tx.fee]


@pytest.mark.parametrize("accomplice", ["the same key", "a stranger", "a blank"])
def test_one_cannot_release(ledger, escrow, coin, bob, accomplice):
    second = bob if accomplice == "the same key" else PrivateKey.generate()
    tx = escrow.spend(coin, "release", first=bob, second=second, to=bob.address, checked=False)
    with rejected("two of the three have signed"):
        ledger.submit(tx.with_witness(0, 1, b"") if accomplice == "a blank" else tx)


def test_the_buyer_is_repaid_after_the_delay(ledger, escrow, coin, alice):
    timeout = escrow.spend(coin, "timeout", to=alice.address, fee=MAX_FEE)
    with rejected("the delay has passed"):
        ledger.submit(timeout)
    ledger.advance(DELAY)
    ledger.confirm(timeout)
    assert [each.amount for each in ledger.coins([alice.address.script])] == [AMOUNT - MAX_FEE]


def test_a_timeout_cannot_wait_in_the_mempool_behind_its_funding(ledger, escrow, alice):
    coins = [ledger.fund(alice, kas(10))]
    funding = build(outputs=[escrow.output(AMOUNT)], payer=alice, coins=coins)
    ledger.submit(funding)
    with rejected("the coin is confirmed"):
        ledger.submit(escrow.spend(funding.coin(0), "timeout", to=alice.address, checked=False))


def test_a_timeout_pays_nobody_else(ledger, escrow, coin, bob):
    ledger.advance(DELAY)
    with rejected("the output pays the buyer"):
        ledger.submit(escrow.spend(coin, "timeout", to=bob.address, checked=False))


def test_a_timeout_cannot_be_paid_one_sompi_less(ledger, escrow, coin, alice):
    ledger.advance(DELAY)
    tx = escrow.spend(coin, "timeout", to=alice.address, fee=MAX_FEE + 1, checked=False)
    with rejected("the output keeps all but the fee"):
        ledger.submit(tx)


def test_two_coins_cannot_share_one_timeout(ledger, escrow, coin, alice, bob):
    spends = [escrow.unlock(each, "timeout") for each in (coin, ledger.fund(escrow, AMOUNT))]
    ledger.advance(DELAY)
    with rejected("the output pays the buyer"):
        ledger.submit(
            build(spends, [pay(alice.address, AMOUNT)], change=bob.address, checked=False)
        )
