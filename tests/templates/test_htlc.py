from hashlib import sha256

import pytest
from blake3 import blake3

from kforge_script import Template, kas, pay, sign
from kforge_script.build import Signature, Spend, build
from kforge_script.testing import rejected

HTLC = Template.load("htlc")
SECRET = bytes(range(32))
DIGEST = blake3(SECRET).digest()
DELAY = 20


@pytest.fixture
def htlc(alice, bob):
    return HTLC.compile(receiver=bob.public, sender=alice.public, digest=DIGEST, delay=DELAY)


@pytest.fixture
def coin(ledger, htlc):
    return ledger.fund(htlc, kas(5))


def claim(htlc, coin, key, secret=SECRET):
    spend = Spend(coin, [Signature(key), secret, htlc.script])
    return build([spend], change=key.address, checked=False)


def refund(htlc, coin, key):
    return htlc.spend(coin, "refund", sig=key, to=key.address, checked=False)


def test_the_receiver_claims_with_the_secret(ledger, htlc, coin, bob):
    tx = htlc.spend(coin, "claim", sig=bob, secret=SECRET, to=bob.address)
    assert ledger.confirm(tx)[0].amount == kas(5) - tx.fee
    assert [each.outpoint for each in ledger.coins([bob.address.script])] == [tx.coin(0).outpoint]


def test_the_digest_can_be_sha256(ledger, htlc, bob):
    swap = htlc.with_values(sha256=True, digest=sha256(SECRET).digest())
    ledger.confirm(claim(swap, ledger.fund(swap, kas(5)), bob))
    assert ledger.coins([swap.lock]) == []


def test_refund_waits_for_the_delay(ledger, alice, bob):
    htlc = HTLC.compile(receiver=bob.public, sender=alice.public, digest=DIGEST, delay=600)
    refund = htlc.spend(ledger.fund(htlc, kas(5)), "refund", sig=alice, to=alice.address)
    with rejected("SequenceLock"):
        ledger.submit(refund)
    ledger.advance(600)
    ledger.submit(refund)
    ledger.mine(2)
    assert ledger.coins([htlc.lock]) == []


def test_a_refund_cannot_lower_its_own_lock(ledger, htlc, coin, alice):
    hasty = sign(refund(htlc, coin, alice).with_input(0, sequence=0), alice)
    with rejected("the delay has passed"):
        ledger.submit(hasty)


def test_a_refund_cannot_wait_in_the_mempool_behind_its_funding(ledger, htlc, alice):
    coins = [ledger.fund(alice, kas(10))]
    funding = build(outputs=[htlc.output(kas(5))], payer=alice, coins=coins)
    ledger.submit(funding)
    with rejected("the coin is confirmed"):
        ledger.submit(refund(htlc, funding.coin(0), alice))


def test_a_wrong_secret_opens_nothing(ledger, htlc, coin, bob):
    with rejected("the secret opens the digest"):
        ledger.submit(claim(htlc, coin, bob, bytes(32)))


@pytest.mark.parametrize("size", [31, 33])
def test_a_secret_of_another_size_is_refused_though_it_opens_the_digest(ledger, htlc, bob, size):
    odd = htlc.with_values(digest=blake3(bytes(size)).digest())
    with rejected("the secret is 32 bytes"):
        ledger.submit(claim(odd, ledger.fund(odd, kas(5)), bob, bytes(size)))


def test_the_sender_cannot_claim(ledger, htlc, coin, alice):
    with rejected("the receiver has signed"):
        ledger.submit(claim(htlc, coin, alice))


def test_the_receiver_cannot_refund(ledger, htlc, coin, bob):
    ledger.advance(DELAY)
    with rejected("the sender has signed"):
        ledger.submit(refund(htlc, coin, bob))


def test_one_signed_claim_cannot_take_a_second_coin(ledger, htlc, coin, bob, carol):
    honest = claim(htlc, coin, bob)
    spends = [Spend(each, honest.witness(0)) for each in (coin, ledger.fund(htlc, kas(5)))]
    outputs = [*honest.outputs, pay(carol.address, kas("4.99"))]
    with rejected("the receiver has signed"):
        ledger.submit(build(spends, outputs, checked=False))
