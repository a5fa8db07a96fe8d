"""Budgets, locks, covenant ids and signatures, for raw scripts."""

import hashlib

import ecdsa
import pytest

from kforge_script.build import NEW_COVENANT, Signature, Spend, build, pay, sign
from kforge_script.errors import InputError
from kforge_script.rules import RejectedError, check
from kforge_script.script import assemble
from kforge_script.tx import Binding, HashType, ScriptPublicKey, kas, mass_of
from tests.builder.wallet import ALICE, BOB, CAROL, coin_at, coins_of

HASHING = f"0x{'07' * 30_000} OpSHA256 OpDrop " * 4


def spend_of(text, *witness, sequence=0):
    script = assemble(text)
    coin = coin_at(ScriptPublicKey.pay_to_script(script), kas(10))
    return Spend(coin, (*witness, script), sequence)


def sent(*spends, **options):
    return build(spends, change=CAROL.address, **options)


def key_of(signer):
    return f"0x{signer.public.hex()}"


def rules(tx):
    return [problem.rule for problem in check(tx, daa_score=10**9).problems]


@pytest.mark.parametrize(("version", "field"), [(0, "sig_op_count"), (1, "compute_budget")])
def test_the_budget_is_the_least_that_passes(version, field):
    tx = sent(spend_of(f"{HASHING} {key_of(BOB)} OpCheckSig", Signature(BOB)), version=version)
    budget = getattr(tx.inputs[0], field)
    assert (rules(tx), tx.fee) == ([], mass_of(tx).minimum_fee)
    assert rules(tx.with_input(0, **{field: budget - 1})) == ["ExceededCommittedScriptUnits"]


def test_a_key_costs_one_sigop_or_a_budget_of_ten():
    old, new = (sent(Spend.of_key(*coins_of(kas(1)), ALICE), version=v).inputs[0] for v in (0, 1))
    assert (old.sig_op_count, old.compute_budget, new.sig_op_count, new.compute_budget) == (
        1,
        0,
        0,
        10,
    )


@pytest.mark.parametrize("version", [0, 1])
def test_a_costly_script_fails_for_its_real_reason(version):
    with pytest.raises(RejectedError) as refusal:
        sent(spend_of(f"{HASHING} 0 OpVerify 1"), version=version)
    assert [problem.rule for problem in refusal.value.problems] == ["VerifyError"]


def test_locks_are_set_to_the_longest_wait():
    waits = "5 OpCheckSequenceVerify 900 OpCheckLockTimeVerify 60 OpCheckSequenceVerify"
    first = spend_of(f"{HASHING} {waits} {key_of(BOB)} OpCheckSig", Signature(BOB))
    tx = sent(first, spend_of("7000 OpCheckLockTimeVerify 1", sequence=3))
    assert ([each.sequence for each in tx.inputs], tx.lock_time, rules(tx)) == ([60, 3], 7000, [])


@pytest.mark.parametrize("order", [1, -1])
def test_a_time_and_a_score_cannot_share_a_transaction(order):
    spends = [spend_of(f"{lock} OpCheckLockTimeVerify 1") for lock in (9_000, 1_800_000_000_000)]
    with pytest.raises(RejectedError) as refusal:
        sent(*spends[::order])
    assert "DAA score 9,000" in str(refusal.value)
    assert "1,800,000,000,000 milliseconds" in str(refusal.value)


def test_a_lock_that_always_moves_is_given_up_on():
    with pytest.raises(RejectedError, match="UnsatisfiedLockTime"):
        sent(spend_of("OpTxLockTime Op1Add OpCheckLockTimeVerify 1"))


def test_genesis_ids_are_derived_for_each_author_and_the_node_agrees(simnet):
    coins = [simnet.fund(CAROL, kas(5)) for _ in range(2)]
    outputs = [pay(BOB.address, kas(2), Binding(author, NEW_COVENANT)) for author in (0, 1, 0)]
    tx = build([Spend.of_key(coin, CAROL) for coin in coins], outputs, payer=CAROL)
    first, second, third, change = (coin.covenant_id for coin in simnet.confirm(tx))
    assert (tx.version, change) == (1, None)
    assert NEW_COVENANT != first == third != second


def test_a_long_redeem_script_is_pushed_whole_and_other_inputs_are_untouched():
    spend = spend_of(f"0x{'07' * 8_038} OpDrop {key_of(BOB)} OpCheckSig", Signature(BOB))
    script = spend.witness[-1]
    tx = sent(Spend.of_key(*coins_of(kas(1)), ALICE), spend)
    again = sign(tx.with_witness(1, 0, bytes(64) + b"\x01"), BOB)
    assert len(script) == 8_076
    assert again.inputs[1].signature_script[66:] == b"\x4d\x8c\x1f" + script
    assert (again.inputs[0], rules(again)) == (tx.inputs[0], [])


class Elsewhere:
    """A signer that shares no code with ours."""

    def __init__(self, encode=ecdsa.util.sigencode_string_canonize):
        self._key, self._encode = ecdsa.SigningKey.from_secret_exponent(7, ecdsa.SECP256k1), encode
        self.public = self._key.verifying_key.to_string("compressed")
        self.requests = 0

    def sign(self, digest):
        self.requests += 1
        return self._key.sign_digest_deterministic(digest, hashlib.sha256, self._encode)


def test_an_outside_signer_is_asked_once_for_each_coin():
    signer = Elsewhere()
    coins = coins_of(kas(1), kas(1), owner=signer)
    tx = build(outputs=[pay(BOB.address, kas("1.5"))], payer=signer, coins=coins)
    assert (rules(tx), signer.requests) == ([], 2)


def test_a_signer_that_answers_in_der_is_told_so():
    signer = Elsewhere(ecdsa.util.sigencode_der)
    with pytest.raises(InputError, match="64 bytes: not DER"):
        build(payer=signer, coins=coins_of(kas(1), owner=signer))


def test_signing_is_for_all_unless_another_type_is_chosen():
    (coin,) = coins_of(kas(1))
    imported = sent(Spend(coin, [Signature(ALICE, HashType.NONE)]))
    assert imported.witness(0)[0][-1] == 0x02
    assert sign(imported, ALICE).witness(0)[0][-1] == 0x01
    chosen = sign(imported, ALICE, hash_type=HashType.SINGLE_ANYONECANPAY)
    assert (chosen.witness(0)[0][-1], rules(chosen)) == (0x84, [])
    with pytest.raises(InputError, match="not a hash type"):
        sign(imported, ALICE, hash_type=3)


@pytest.mark.parametrize("signers", [(ALICE, BOB), (BOB, ALICE)])
def test_signing_again_in_any_order_spoils_no_one_elses_signature(signers):
    names_both = spend_of(f"{key_of(ALICE)} OpDrop {key_of(BOB)} OpCheckSig", Signature(BOB))
    tx = sent(names_both, Spend.of_key(*coins_of(kas(1)), ALICE)).with_output(0, amount=kas(10))
    assert rules(tx) == ["EvalFalse", "EvalFalse"]
    for signer in signers:
        tx = sign(tx, signer)
    assert rules(tx) == []


def test_one_of_several_signatures_must_be_chosen():
    both = f"2 {key_of(ALICE)} {key_of(BOB)} 2 OpCheckMultiSig"
    tx = sent(spend_of(both, Signature(ALICE), Signature(BOB))).with_output(0, amount=kas(9))
    with pytest.raises(InputError, match=r"choose with at=\(0, item\)"):
        sign(tx, ALICE)
    assert rules(sign(sign(tx, ALICE, at=(0, 0)), BOB, at=(0, 1))) == []
    with pytest.raises(InputError, match="no input 4"):
        sign(tx, ALICE, at=(4, 0))
    with pytest.raises(InputError, match="no input is this key's"):
        sign(tx, CAROL)


def test_a_witness_holds_bytes_and_is_never_shown():
    with pytest.raises(InputError, match="witness item must be of type bytes, not int"):
        spend_of("OpVerify 1", 1)
    assert "secret" not in repr(spend_of("OpVerify 1", b"secret"))
