"""A small edit to a shipped template raises each rule, and the engine confirms the harm."""

from pathlib import Path

import kforge_templates
import pytest
from blake3 import blake3

from kforge_script import check, run_input
from kforge_script.audit import audit
from kforge_script.build import Signature, Spend, build
from kforge_script.covenant import Template
from kforge_script.dice import formulas
from kforge_script.script import push
from kforge_script.tx import Coin, Outpoint, Output, ScriptPublicKey, kas
from tests.audit.shipped import dice, others
from tests.audit.words import ALICE, BOB, THIEF, lock_of, rules, script

pytestmark = pytest.mark.slow

HELD = kas(10)


def edited(covenant, *replacements):
    name = covenant.contract.source.name
    text = (Path(kforge_templates.__file__).parent / f"{name}.kasm").read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return Template.parse(text, name).compile(covenant.network, **covenant.values)


def spend(covenant, witness, outputs, coins=1, held=HELD):
    spends = [
        Spend(Coin(Outpoint(bytes(32), n), held, covenant.lock), (*witness, covenant.script))
        for n in range(coins)
    ]
    return build(spends, outputs, checked=False)


def passes(tx):
    return all(run_input(tx, index).error is None for index in range(len(tx.inputs)))


def pay(key, amount):
    return Output(amount, lock_of(key))


@pytest.fixture(scope="module")
def vault():
    return others()["vault"][0]


def assert_theft(rule, safe, faulty, attempt):
    assert rules(faulty.contract) == {rule}
    assert passes(attempt(faulty))
    assert not passes(attempt(safe))


def test_anyone_can_spend():
    htlc = others()["htlc"][0]
    faulty = edited(htlc, ("$sender OpCheckSig ", "$sender OpCheckSig OpDrop OpTrue "))
    loot = [pay(THIEF, HELD - kas("0.01"))]
    assert_theft("anyone-can-spend", htlc, faulty, lambda c: spend(c, [Signature(THIEF)], loot))


def test_double_satisfaction(vault):
    faulty = edited(vault, ("OpTxInputIndex OpTxOutput", "0 OpTxOutput"))
    outputs = [pay(BOB, HELD), pay(THIEF, HELD - kas("0.01"))]
    assert_theft("double-satisfaction", vault, faulty, lambda c: spend(c, [], outputs, coins=2))


def test_unpinned_amount(vault):
    faulty = edited(vault, ("OpGreaterThanOrEqual", "OpLessThanOrEqual"))
    outputs = [pay(BOB, kas(1)), pay(THIEF, kas("8.99"))]
    assert_theft("unpinned-amount", vault, faulty, lambda c: spend(c, [], outputs))


def test_unchecked_splice():
    _, t0, _ = dice()
    # All that follows the first 32 bytes is code in the successor.
    seed = bytes(32) + push(b"smuggled") + b"\x75"
    commitment = blake3(b"KASPAFORGE_DICE_PLAYER_SEED_V1" + t0.values["game_id"] + seed).digest()
    safe = t0.with_values(slot=commitment)
    faulty = edited(safe, ("4 OpRoll OpSize 32 OpEqualVerify", "4 OpRoll"))

    def attempt(game):
        successor = ScriptPublicKey.pay_to_script(b"\x51\x20" + seed + game.script[34:])
        return spend(game, [seed], [Output(game.values["t1_amount"], successor)])

    assert_theft("unchecked-splice", safe, faulty, attempt)


def test_signed_bytes():
    _, _, t1 = dice()
    game_id, house_seed = t1.values["game_id"], bytes(32)
    seeds = (bytes([n]) * 32 for n in range(256))
    losing = next(seed for seed in seeds if formulas.roll(game_id, house_seed, seed) > 0x9000)
    safe = t1.with_values(slot=losing, house_commit=formulas.house_commitment(game_id, house_seed))
    faulty = edited(safe, ("0 2 OpSubstr 0x00 OpCat", "0 2 OpSubstr"))
    winnings = [Output(t1.values["payout"], t1.values["player"])]
    assert_theft("signed-bytes", safe, faulty, lambda c: spend(c, [house_seed], winnings))


def test_unspendable():
    escrow = others()["escrow"][0]
    faulty = edited(escrow, ("OpDepth OpIf ", "OpTxInputCount 0 OpEqualVerify OpDepth OpIf "))
    assert rules(faulty.contract) == {"unspendable"}
    release = [Signature(ALICE), Signature(BOB)]
    for witness in (release, []):
        outputs = [pay(ALICE, HELD - kas("0.01"))]
        assert passes(spend(escrow, witness, outputs))
        assert not passes(spend(faulty, witness, outputs))


def test_non_standard():
    escrow = others()["escrow"][0]
    faulty = edited(escrow, ("3 OpCheckMultiSig", "3 OpNop OpCheckMultiSig"))
    assert rules(faulty.contract) == {"non-standard"}
    release, outputs = [Signature(ALICE), Signature(BOB)], [pay(BOB, HELD - kas("0.01"))]
    assert check(spend(escrow, release, outputs)).verdict == "accept"
    refused = spend(faulty, release, outputs)
    assert passes(refused)
    assert [each.rule for each in check(refused).problems] == ["RejectSignatureCount"]


def bare_spend(text, witnesses, outputs, before=()):
    code = script(text)
    lock = ScriptPublicKey.pay_to_script(code)
    spends = [
        Spend(Coin(Outpoint(bytes(32), n), HELD, lock), (*witness, code))
        for n, witness in enumerate(witnesses)
    ]
    return build([*before, *spends], outputs, checked=False)


def test_a_floor_taken_from_another_input_holds_nothing_up():
    text = "OWN_TO_BOB PAID 0 OpTxInputAmount 1000000 OpSub OpGreaterThanOrEqual"
    small = Spend(Coin(Outpoint(bytes(32), 9), kas(1), lock_of(THIEF)), (Signature(THIEF),))
    assert rules(text) == {"unpinned-amount"}
    assert passes(bare_spend(text, [()], [pay(THIEF, kas("9.99")), pay(BOB, kas(1))], [small]))


def test_two_branches_can_share_an_output():
    text = "OpIf PAY_BOB OpElse OWN 1 OpEqualVerify FIRST_TO_BOB FIRST_FULL OpEndIf 1"
    assert rules(text) == {"double-satisfaction"}
    assert passes(bare_spend(text, [(b"\1",), (b"",)], [pay(BOB, HELD), pay(THIEF, kas("9.99"))]))


def test_a_key_alone_does_not_fix_an_output():
    text = "OWN 3 35 OpTxOutputSpkSubstr BOB OpEqualVerify OWN_FULL 1"
    unlocked = ScriptPublicKey(push(BOB.public))
    assert rules(text) == {"anyone-can-spend"}
    assert passes(bare_spend(text, [()], [Output(HELD - kas("0.01"), unlocked)]))
    taken = Spend(Coin(Outpoint(bytes(32), 0), HELD, unlocked), ())
    assert passes(build([taken], [pay(THIEF, kas(9))], checked=False))


def test_a_secret_alone_pays_whoever_copies_it():
    bare, bound = "OpSHA256 DIGEST OpEqual", "OpSHA256 DIGEST OpEqualVerify PAY_BOB 1"
    assert (rules(bare), rules(bound)) == ({"front-running"}, set())
    for text in (bare, bound):
        claim = bare_spend(text, [(b"a secret of some length",)], [pay(BOB, HELD - kas("0.01"))])
        copy = bare_spend(text, [claim.witness(0)[:-1]], [pay(THIEF, HELD - kas("0.02"))])
        assert (passes(claim), passes(copy)) == (True, text == bare)


def test_a_demanded_dust_output_cannot_be_mined():
    code = script("OWN_TO_BOB PAID 1000 OpEqual")
    coin = Coin(Outpoint(bytes(32), 0), HELD, ScriptPublicKey.pay_to_script(code))
    tx = build([Spend(coin, [code])], [pay(BOB, 1000), pay(ALICE, kas("9.99"))], checked=False)
    assert passes(tx)
    assert [each.rule for each in check(tx).problems] == ["RejectStorageMass"]
    assert "at most 1,000 sompi" in audit(code).findings[0].message
