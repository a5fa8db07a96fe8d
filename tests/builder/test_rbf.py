from fractions import Fraction

import pytest

from kforge_script.build import (
    NEW_COVENANT,
    ChangeForfeitedWarning,
    InsufficientFundsError,
    Spend,
    build,
    bump,
    pay,
    sign,
)
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import Ledger
from kforge_script.covenant import Template
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Binding, kas
from tests.builder.wallet import ALICE, BOB, CAROL, coins_of

TO_BOB = pay(BOB.address, kas(1))


@pytest.fixture
def ledger():
    return Ledger()


def replaced(ledger, tx, *signers, **options):
    ledger.submit(tx)
    ledger.replace(faster := bump(tx, *signers, **options))
    return faster


def test_the_extra_comes_out_of_change_and_all_else_stays(ledger):
    outputs = [TO_BOB, pay(CAROL.address, kas(2), Binding(0, NEW_COVENANT))]
    header = {"lock_time": 9, "payload": b"note", "lane": b"lane" + bytes(16), "gas": 4}
    tx = build(outputs=outputs, payer=ALICE, coins=[ledger.fund(ALICE, kas(9))], **header)
    faster = replaced(ledger, tx, ALICE)
    assert faster.with_output(2, amount=tx.outputs[2].amount).id == tx.id
    assert fee_rate_of(faster) / fee_rate_of(tx) == pytest.approx(Fraction(5, 4), rel=0.01)


def test_a_payment_to_someone_else_is_never_cut(ledger):
    tx = build(payer=ALICE, coins=[ledger.fund(ALICE, kas(5))], change=BOB.address)
    with pytest.raises(InsufficientFundsError):
        bump(tx, ALICE)
    faster = replaced(ledger, tx, ALICE, coins=[*tx.coins, ledger.fund(ALICE, kas(2))])
    assert faster.outputs == (*tx.outputs, pay(ALICE.address, kas(2) + tx.fee - faster.fee))


def test_an_output_of_the_payers_that_a_script_pins_stays(ledger):
    pinned = Template.parse("branch go()\n0 OpTxOutputAmount 99_000_000 OpEqual").compile()
    tx = pinned.spend(ledger.fund(pinned, kas(1)), "go", outputs=[pay(ALICE.address, 99_000_000)])
    faster = replaced(ledger, tx, ALICE, coins=[ledger.fund(ALICE, kas(3))])
    assert (faster.outputs[0], len(faster.outputs)) == (tx.outputs[0], 2)


def test_a_coin_that_descends_from_the_original_is_not_used():
    outputs = [pay(ALICE.address, kas(4))]
    tx = build([Spend.of_key(*coins_of(kas(5)), ALICE)], outputs, change=BOB.address)
    child = build([Spend.of_key(tx.coin(0), ALICE)], payer=ALICE)
    with pytest.raises(InsufficientFundsError):
        bump(tx, ALICE, coins=[tx.coin(0, 5), child.coin(0)])


def test_every_signer_is_needed(ledger):
    spends = [Spend.of_key(ledger.fund(key, kas(2)), key) for key in (ALICE, CAROL)]
    tx = build(spends, [TO_BOB], payer=ALICE)
    with pytest.raises(InputError, match="input 1 is signed by another key"):
        bump(tx, ALICE)
    assert replaced(ledger, tx, ALICE, CAROL).outputs[0] == TO_BOB


def test_change_is_never_given_up_in_silence():
    tiny, small = (
        build(outputs=[TO_BOB], payer=ALICE, coins=coins_of(kas(held)))
        for held in ("1.0225", "1.09")
    )
    with pytest.warns(ChangeForfeitedWarning):
        assert bump(tiny, ALICE, fee_rate=1).outputs == (TO_BOB,)
    with pytest.raises(RefusedError, match="too heavy to keep"):
        bump(small, ALICE, fee_rate=200)
    assert bump(small, ALICE).fee < kas("0.003")


def test_rates_that_are_too_low_or_absurd_are_refused():
    tx = build(outputs=[TO_BOB], payer=ALICE, coins=coins_of(kas(50)), fee_rate=150)
    with pytest.raises(RefusedError, match=r"must pay over 150\.\d\d sompi a gram"):
        bump(tx, ALICE, fee_rate=150)
    with pytest.raises(RefusedError, match="absurd"):
        bump(tx, ALICE, fee_rate=50_000)
    with pytest.raises(InputError, match="only with the UTXOs"):
        bump(tx.with_input(0, coin=None), ALICE)


def test_an_address_in_the_payers_place_gives_a_draft(ledger):
    tx = build(outputs=[TO_BOB], payer=ALICE, coins=[ledger.fund(ALICE, kas(9))])
    ledger.submit(tx)
    draft = bump(tx, ALICE.address)
    assert draft.id == bump(tx, ALICE).id
    ledger.replace(sign(draft, ALICE))
