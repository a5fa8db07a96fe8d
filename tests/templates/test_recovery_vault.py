import pytest

from kforge_script import Template, kas, pay
from kforge_script.audit import audit
from kforge_script.testing import rejected

VAULT = Template.load("recovery_vault")
DELAY = 20


@pytest.fixture
def vault(alice, bob, carol):
    return VAULT.compile(owner=alice, guardians=[bob, carol], delay=DELAY, maxFee=kas("0.01"))


@pytest.fixture
def pending(vault, bob):
    return vault.with_values(pending=True, payee=bob)


def request(vault, coin, signer, payee, **options):
    options.setdefault("to", vault.successor(coin, pending=True, payee=payee))
    return vault.spend(coin, "request", ownerSig=signer, newPayee=payee, checked=False, **options)


def cancel(vault, coin, signer, **options):
    options.setdefault("to", vault.successor(coin, pending=False, payee=vault.values["owner"]))
    return vault.spend(coin, "cancel", guardianSig=signer, guardian=1, checked=False, **options)


def test_a_withdrawal_is_requested_and_paid_after_the_delay(ledger, vault, pending, alice, bob):
    [coin] = ledger.confirm(request(vault, ledger.fund(vault, kas(5)), alice, bob))
    withdrawal = pending.spend(coin, "withdraw", to=bob.address)
    with rejected("the delay has passed"):
        ledger.submit(withdrawal)
    ledger.advance(DELAY)
    [paid] = ledger.confirm(withdrawal)
    assert (paid.script, paid.amount > kas("4.98")) == (bob.address.script, True)


def test_a_withdrawal_cannot_wait_in_the_mempool_behind_its_request(
    ledger, vault, pending, alice, bob
):
    announced = request(vault, ledger.fund(vault, kas(5)), alice, bob)
    ledger.submit(announced)
    with rejected("the request is confirmed"):
        ledger.submit(pending.spend(announced.coin(0), "withdraw", to=bob.address, checked=False))


def test_only_the_owner_requests_and_only_once(ledger, vault, pending, alice, carol):
    with rejected("the owner has signed"):
        ledger.submit(request(vault, ledger.fund(vault, kas(5)), carol, carol))
    with rejected("no withdrawal is pending"):
        ledger.submit(request(pending, ledger.fund(pending, kas(5)), alice, carol))


def test_a_request_keeps_the_money_in_the_vault(ledger, vault, alice, bob):
    coin = ledger.fund(vault, kas(5))
    with rejected("validateOutputState"):
        ledger.submit(request(vault, coin, alice, bob, to=bob.address))
    short = [vault.successor(coin, kas(4), pending=True, payee=bob)]
    with rejected("only the fee is taken"):
        ledger.submit(request(vault, coin, alice, bob, outputs=short, to=bob.address))


def test_a_withdrawal_needs_a_request_and_pays_its_payee(ledger, vault, pending, alice, carol):
    idle, due = ledger.fund(vault, kas(5)), ledger.fund(pending, kas(5))
    ledger.advance(DELAY)
    with rejected("a withdrawal was requested"):
        ledger.submit(vault.spend(idle, "withdraw", to=alice.address, checked=False))
    with rejected("the payee is paid"):
        ledger.submit(pending.spend(due, "withdraw", to=carol.address, checked=False))


def test_a_guardian_cancels_and_can_take_nothing(ledger, vault, pending, alice, carol):
    coin = ledger.fund(pending, kas(5))
    with rejected("a guardian has signed"):
        ledger.submit(cancel(pending, coin, alice))
    with rejected("validateOutputState"):
        ledger.submit(cancel(pending, coin, carol, to=pay(carol.address, 0)))
    [coin] = ledger.confirm(cancel(pending, coin, carol))
    with rejected("there is a withdrawal to cancel"):
        ledger.submit(cancel(vault, coin, carol))


def test_both_guardians_recover(ledger, vault, alice, bob, carol):
    coin = ledger.fund(vault, kas(5))
    for pair in ([bob, alice], [alice, carol], [bob, bob]):
        with rejected("each guardian has signed"):
            ledger.submit(vault.spend(coin, "recover", bob.address, approvals=pair, checked=False))
    ledger.confirm(vault.spend(coin, "recover", approvals=[bob, carol], to=alice.address))


def test_the_audit_finds_nothing(vault, pending):
    for result in map(audit, (vault, pending)):
        assert (result.findings, result.complete) == ((), True)
