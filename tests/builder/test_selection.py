"""Which coins pay, what comes back as change, and what the miner gets."""

import warnings
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kforge_script.build import (
    ChangeForfeitedWarning,
    InsufficientFundsError,
    Spend,
    UnknownCovenantWarning,
    build,
    pay,
    prepare,
)
from kforge_script.errors import InputError, RefusedError
from kforge_script.rules import check
from kforge_script.tx import Coin, kas, mass_of
from tests.builder.wallet import ALICE, BOB, coins_of

# A signed input, an output to a key, and the rest of a transaction, at 100 sompi a gram.
INPUT_FEE, OUTPUT_FEE, BASE_FEE = 111_800, 41_200, 9_400
PLAIN_FEE = BASE_FEE + INPUT_FEE + OUTPUT_FEE


def payment(amount, coins, **options):
    return build(outputs=[pay(BOB.address, amount)], payer=ALICE, coins=coins, **options)


def spent(tx):
    return [coin.amount for coin in tx.coins]


def test_the_fee_settles_when_change_is_heavy():
    tx = payment(kas("1.3"), coins_of(kas("1.37")))
    assert mass_of(tx).storage > 100_000
    assert tx.fee == PLAIN_FEE + OUTPUT_FEE
    assert tx.outputs[1] == pay(ALICE.address, kas("0.07") - tx.fee)


def test_a_fee_rate_does_not_quietly_eat_heavy_change():
    coins = coins_of(kas("1.37"))
    with pytest.raises(RefusedError, match=r"change of 0\.068376 KAS is too heavy"):
        payment(kas("1.3"), coins, fee_rate=100)
    with pytest.warns(ChangeForfeitedWarning):
        assert payment(kas("1.3"), coins, fee_rate=100, max_fee=kas("0.07")).fee == kas("0.07")


def test_a_coin_whose_change_would_be_too_heavy_is_passed_over():
    assert spent(payment(kas("0.2"), coins_of(kas("0.215"), kas(4)))) == [kas(4)]


def test_an_exact_coin_needs_no_change():
    tx = payment(kas(1), coins_of(kas(50), kas(1) + PLAIN_FEE, kas(1)))
    assert (len(tx.outputs), tx.fee) == (1, PLAIN_FEE)


def test_change_too_small_to_mine_is_merged_with_a_coin_or_else_announced():
    assert spent(payment(kas(1), coins_of(kas("1.01"), kas("0.3")))) == [kas("1.01"), kas("0.3")]
    with pytest.warns(ChangeForfeitedWarning, match=r"0\.008376 KAS"):
        assert payment(kas(1), coins_of(kas("1.01"))).fee == kas("0.01")


def test_an_exact_fee_is_exact_or_refused():
    assert payment(kas(1), coins_of(kas(3)), fee=345_678).fee == 345_678
    nearly_exact = coins_of(kas(1) + 345_679, kas("0.1"))
    assert payment(kas(1), nearly_exact, fee=345_678).fee == 345_678
    with pytest.raises(RefusedError, match=r"0\.007 KAS more than asked"):
        payment(kas(1), coins_of(kas("1.01")), fee=kas("0.003"))


def test_tiny_coins_are_not_burned_to_make_change_light():
    tx = payment(kas(1), coins_of(kas("1.05"), *[kas("0.002")] * 440))
    assert (spent(tx), tx.fee) == ([kas("1.05")], PLAIN_FEE + OUTPUT_FEE)


def test_many_tiny_coins_pay_together():
    tx = payment(kas(5), coins_of(*[kas("0.03")] * 5_000))
    assert 174 <= len(tx.inputs) <= 176
    assert tx.fee == mass_of(tx).minimum_fee


def test_coins_worth_less_than_their_fee_stay():
    with pytest.raises(InsufficientFundsError) as refusal:
        payment(kas(1), coins_of(kas(1), *[INPUT_FEE] * 50))
    assert refusal.value.missing == PLAIN_FEE


def test_more_coins_than_a_transaction_holds():
    coins = coins_of(*[kas("0.1")] * 1_000)
    assert len(payment(kas("44.05"), coins).inputs) == 446
    with pytest.raises(RefusedError, match="over 446 UTXOs; merge"):
        payment(kas("44.2"), coins)
    with pytest.raises(InsufficientFundsError) as refusal:
        payment(kas(100), coins)
    assert refusal.value.missing == BASE_FEE + OUTPUT_FEE + 1_000 * INPUT_FEE


def test_a_rate_on_storage_mass_draws_in_enough_coins():
    tx = payment(kas("0.05"), coins_of(*[kas("0.5")] * 30), fee_rate=1_000, max_fee=kas(5))
    assert tx.fee >= 1_000 * mass_of(tx).storage > kas(1)


@pytest.mark.parametrize("options", [{}, {"version": 1}, {"fee": 500_000}, {"fee_rate": 150}])
@pytest.mark.parametrize("held", [(), (kas(1),), (kas(1), kas("0.5"), kas(2))])
def test_what_is_said_to_be_missing_is_exactly_enough(held, options):
    def topped_up(extra):
        return coins_of(sum(held[:1]) + extra, *held[1:])

    with pytest.raises(InsufficientFundsError, match=r"KAS \([\d,]+ sompi\) is missing") as refusal:
        payment(kas(5), coins_of(*held), **options)
    missing = refusal.value.missing
    assert len(payment(kas(5), topped_up(missing), **options).outputs) == 1
    with pytest.raises(InsufficientFundsError, match=r"\(1 sompi\)"):
        payment(kas(5), topped_up(missing - 1), **options)


def test_what_is_missing_is_said_without_a_payer_too():
    (coin,) = coins_of(kas(1))
    with pytest.raises(InsufficientFundsError) as refusal:
        build([Spend.of_key(coin, ALICE)], [pay(BOB.address, kas(2))])
    assert refusal.value.missing == kas(1) + PLAIN_FEE


def test_a_sweep_takes_every_coin():
    coins = coins_of(*range(kas(1), kas(1) + 300))
    tx = build(payer=ALICE, coins=coins, change=BOB.address)
    assert set(tx.coins) == set(coins)
    assert tx.outputs == (pay(BOB.address, sum(spent(tx)) - mass_of(tx).minimum_fee),)


def test_only_the_payers_plain_coins_are_touched_and_each_once():
    plain, token = coins_of(kas(1), kas(9))
    token = Coin(token.outpoint, token.amount, token.script, covenant_id=b"\x01" * 32)
    coins = [plain, plain, token, *coins_of(kas(9), owner=BOB)]
    assert build(payer=ALICE, coins=coins, change=BOB.address).coins == (plain,)


def test_absurd_fees_are_refused_unless_allowed():
    spends, outputs = [Spend.of_key(*coins_of(kas(100)), ALICE)], [pay(BOB.address, kas(1))]
    with pytest.raises(RefusedError, match="a fee of 99 KAS is absurd"):
        build(spends, outputs)
    with pytest.raises(RefusedError, match="nothing would be paid out"):
        build(spends, max_fee=kas(100))
    for options in ({"fee": kas(1)}, {"fee_rate": 10_000}):
        with pytest.raises(RefusedError, match="absurd"):
            build(spends, outputs, payer=ALICE, **options)
    with pytest.raises(RefusedError, match=r"over max_fee .*, 0\.001 KAS"):
        build(spends, outputs, payer=ALICE, max_fee=kas("0.001"))
    assert build(spends, outputs, max_fee=kas(99)).fee == kas(99)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fee": 0.01}, "fee must be whole sompi"),
        ({"max_fee": "1"}, "max_fee must be whole sompi"),
        ({"fee": 1, "fee_rate": 1}, "not both"),
        ({"fee_rate": float("nan")}, "fee_rate must be"),
        ({"fee_rate": -1}, "fee_rate must be"),
        ({"lock_time": -1}, "lock_time must be"),
        ({"gas": 2**64}, "gas must be"),
        ({"version": 2}, "version must be"),
        ({"lane": b"dice"}, "lane must be 20 bytes"),
        ({"payload": "text"}, "payload must be of type bytes"),
        ({"change": "kaspa:qq"}, "a payee is"),
        ({"outputs": [(BOB.address, 5)]}, "each output must be of type Output"),
        ({"spends": coins_of(5)}, "each spend must be of type Spend"),
        ({"payer": None}, "coins need a payer"),
        ({"payer": "alice"}, "a signer is a key"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        build(**{"payer": ALICE, "coins": coins_of(kas(5))} | options)


AMOUNTS = st.builds(
    lambda digits, scale: digits * 10**scale, st.integers(1, 999), st.integers(4, 7)
)


@given(st.lists(AMOUNTS, max_size=12), AMOUNTS, st.sampled_from([None, 150]), st.integers(0, 1))
def test_any_payment_is_whole_valid_and_wastes_nothing_in_silence(held, amount, rate, version):
    with warnings.catch_warnings(record=True, action="always") as said:
        try:
            tx = payment(amount, coins_of(*held), fee_rate=rate, version=version)
        except InsufficientFundsError:
            assert sum(held) < amount + kas("0.05") + (rate or 0) * 10**12 // amount
            return
        except RefusedError:
            assert rate or amount < kas("0.03")
            return
    mass = mass_of(tx)
    assert check(tx).verdict == "accept"
    assert tx.outputs[0] == pay(BOB.address, amount)
    assert all(output.script == ALICE.address.script for output in tx.outputs[1:])
    waste = tx.fee - max(mass.minimum_fee, (rate or 0) * mass.ranked)
    assert 0 <= waste <= (kas("0.025") if said else 42_300)


def listed_by_rest(*amounts):
    return [replace(coin, covenant_known=False) for coin in coins_of(*amounts)]


def test_coins_known_to_be_plain_are_spent_first():
    plain = coins_of(kas(2), kas(2))
    assert set(payment(kas(3), [*listed_by_rest(kas(5)), *plain]).coins) == set(plain)


def test_a_listing_without_covenant_ids_still_pays_and_says_so():
    coins = listed_by_rest(kas(5))
    with pytest.warns(UnknownCovenantWarning):
        assert check(payment(kas(3), [*coins, *coins_of(kas(1))])).verdict == "accept"
    with pytest.warns(UnknownCovenantWarning):
        assert build(payer=ALICE, coins=coins, change=BOB.address).coins == tuple(coins)


def test_a_key_that_holds_a_covenant_keeps_its_unknown_coins():
    token = replace(coins_of(kas(1))[0], covenant_id=b"\7" * 32)
    with pytest.raises(InsufficientFundsError):
        payment(kas(3), [token, *listed_by_rest(kas(5))])


def test_prepare_returns_forfeited_change_and_warns_of_nothing():
    outputs = [pay(ALICE.address, kas(1))]
    built = prepare(outputs=outputs, payer=ALICE, coins=coins_of(kas("1.01")))
    assert (built.forfeited, built.transaction.fee) == (kas("0.008376"), kas("0.01"))
