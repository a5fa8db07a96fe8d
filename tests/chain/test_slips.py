"""A caller's slip is refused by name, or simply works."""

import pytest

from kforge_script import pay
from kforge_script.build import build
from kforge_script.chain import spendable_coins
from kforge_script.errors import InputError
from kforge_script.tx import kas


def test_coins_are_found_by_whatever_holds_them(ledger, alice):
    coin = ledger.fund(alice, kas(3))
    for holder in (alice, alice.address, alice.address.script):
        assert ledger.coins(holder) == ledger.coins([holder]) == [coin]
        assert spendable_coins(ledger, holder) == [coin]


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda tx, ledger: tx.with_output(0, value=5), "no field 'value'; it has amount"),
        (lambda tx, ledger: tx.with_output(0, amount=1.5e8), "amount must be of type int"),
        (lambda tx, ledger: tx.with_output(0, amount=-5), "amount must be an int from 0"),
        (lambda tx, ledger: tx.with_output(7, amount=5), "no output 7"),
        (lambda tx, ledger: tx.with_input(0, sig_op_count=256), "sig_op_count must be"),
        (lambda tx, ledger: tx.with_witness(0, 0, "ab"), "must be of type bytes"),
        (lambda tx, ledger: build(outputs=tx.outputs[0]), "outputs takes a list"),
        (lambda tx, ledger: ledger.submit({}), "must be of type Transaction"),
        (lambda tx, ledger: ledger.coins("kaspa:qq"), "Address"),
    ],
)
def test_a_slip_is_named(ledger, alice, slip, cause):
    coins = [ledger.fund(alice, kas(3))]
    tx = build(outputs=[pay(alice.address, kas(1))], payer=alice, coins=coins)
    with pytest.raises(InputError, match=cause):
        slip(tx, ledger)
