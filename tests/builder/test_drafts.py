"""Public keys stand for signatures, and cosigners fill them in through a PSKT."""

import json
from dataclasses import replace
from itertools import combinations

import pytest

from kforge_script import assemble, check, read_transaction, sign
from kforge_script.build import Signature, Spend, build, pay
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Pskt, combine, encode_bundle, read_pskt, wallet_request
from kforge_script.script import push
from kforge_script.tx import Coin, HashType, Outpoint, PrivateKey, ScriptPublicKey, kas
from kforge_script.tx.signatures import placeholder
from tests.rules.spends import script_spend

KEYS = [PrivateKey(bytes([n]) * 32) for n in (1, 2, 3)]
ALICE, BOB, CAROL = KEYS


def utxo(script, index=0):
    return Coin(Outpoint(b"\xab" * 32, index), kas(10), script, 100)


def multisig(signers, keys=KEYS, before="", extra=(), opcode="OpCheckMultiSig", **options):
    script = assemble(f"{before} 2 {' '.join(f'0x{key.public.hex()}' for key in keys)} 3 {opcode}")
    witness = [*map(Signature, signers), *extra, script]
    spend = Spend(utxo(ScriptPublicKey.pay_to_script(script)), witness)
    return build([spend], change=ALICE.address, **options)


def locked(signers, **options):
    return multisig(
        signers, before="7 OpEqualVerify 600 OpCheckSequenceVerify", extra=[b"\x07"], **options
    )


def signed_by(pskt, key):
    tx = pskt.transaction
    made = {at: Signature(key).make(tx, at)[:-1] for at in pskt.wanted_from(key.public)}
    return read_pskt(pskt.with_signatures(key.public, made).encode())


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("pair", list(combinations(KEYS, 2)), ids=["01", "02", "12"])
def test_a_draft_is_what_those_very_signers_would_build(pair, version):
    draft = locked([key.public for key in pair], version=version)
    direct = locked(pair, version=version)
    assert [problem.rule for problem in check(draft).faults] == ["MissingSignatures"]
    half = sign(draft, pair[0])
    assert check(half).signatures == [(1, 2)]
    pskt = read_pskt(Pskt.of(draft).encode())
    combined = combine(*(signed_by(pskt, key) for key in pair)).finalize().extract()
    for tx in (sign(half, pair[1]), combined, signed_by(Pskt.of(half), pair[1]).extract()):
        assert check(tx, daa_score=700).verdict == "accept"
        blank = {"signature_script": b""}
        assert tx.with_input(0, **blank) == direct.with_input(0, **blank)


def test_a_draft_is_checked_as_far_as_it_can_be():
    with pytest.raises(RefusedError, match="order of the keys"):
        multisig([CAROL.public, ALICE.public])


def test_a_placeholder_never_passes_for_a_signature():
    blank = placeholder(ALICE.public) + b"\x01"
    source = f"OpCat 0x{ALICE.public.hex()} OpCheckSig"
    for cut in (5, 65):
        assert check(script_spend(source, blank[:cut], blank[cut:], budget=11)).verdict == "reject"


@pytest.mark.parametrize("version", [0, 1])
def test_the_minimum_fee_is_that_once_signed(version):
    tx = build(payer=ALICE, coins=[utxo(ALICE.address.script)], change=BOB.address, version=version)
    report = check(tx.with_input(0, signature_script=b"", compute_budget=0, sig_op_count=0))
    assert (report.minimum_fee, report.signatures) == (tx.fee, [(0, 1)])


def test_only_the_chosen_inputs_are_signed():
    spends = [Spend.of_key(utxo(ALICE.address.script, n), ALICE.address) for n in range(2)]
    draft = build(spends, change=BOB.address)
    assert check(sign(draft, ALICE, inputs=[1])).signatures == [(0, 1), (1, 1)]
    with pytest.raises(InputError, match="input 0 is not this key's"):
        sign(draft, BOB, inputs=[0])


def test_another_hash_type_is_signed_only_when_asked_for():
    script = assemble(f"0x{ALICE.public.hex()} OpCheckSig")
    witness = [Signature(ALICE.public, HashType.NONE), script]
    draft = build([Spend(utxo(ScriptPublicKey.pay_to_script(script)), witness)], change=BOB.address)
    with pytest.raises(RefusedError, match="hash type NONE"):
        sign(draft, ALICE)
    assert check(sign(draft, ALICE, hash_type=HashType.NONE)).verdict == "accept"


def test_ecdsa_cosigners_and_signatures_joined_in_one_item():
    keys = [key.ecdsa for key in KEYS]
    options = {"keys": keys, "opcode": "OpCheckMultiSigECDSA"}
    split = "OpDup 0 65 OpSubstr OpSwap 65 130 OpSubstr"
    joined = (Signature(keys[0].public), Signature(keys[2].public))
    pskt = Pskt.of(multisig([], before=split, extra=[joined], **options))
    tx = combine(signed_by(pskt, keys[2]), signed_by(pskt, keys[0])).extract()
    assert check(tx).verdict == "accept"


def test_any_two_keys_may_sign_a_plain_multisig_from_another_tool():
    document = Pskt.of(multisig([BOB.public, CAROL.public], version=1)).document
    for part in (document["global"], *document["inputs"]):
        part["proprietaries"] = {"theirs": 1}
    pskt = signed_by(signed_by(Pskt(document), CAROL), ALICE)
    assert check(pskt.extract()).verdict == "accept"
    assert pskt.wanted_from(BOB.public) == []
    assert pskt.document["inputs"][0]["proprietaries"] == {"theirs": 1}


@pytest.mark.parametrize("gap", [[], [b""]])
def test_a_multisig_that_another_tool_left_short_is_counted_and_finished(gap):
    whole = multisig([BOB, CAROL])
    signature, _, script = whole.witness(0)
    short = whole.with_input(0, signature_script=b"".join(map(push, [signature, *gap, script])))
    assert (check(short).signatures, check(short).minimum_fee) == ([(1, 2)], whole.fee)
    assert check(signed_by(Pskt.of(short), ALICE).extract()).verdict == "accept"


def test_only_the_key_that_a_draft_names_may_sign_it():
    script = assemble(f"0x{ALICE.public.hex()} OpCheckSig 0x{BOB.public.hex()} OpDrop")
    spend = Spend(utxo(ScriptPublicKey.pay_to_script(script)), [Signature(ALICE.public), script])
    pskt = Pskt.of(build([spend], change=BOB.address))
    assert [pskt.wanted_from(key.public) for key in (ALICE, BOB)] == [[0], []]


def test_a_wallets_reply_is_combined():
    draft = locked([ALICE.public, CAROL.public])
    request = wallet_request(draft)
    reply = json.loads(request["transaction"])
    signature = Signature(CAROL).make(read_transaction(reply), 0)
    script = bytes.fromhex(request["signInputs"][0]["redeemScript"])
    reply["inputs"][0]["signatureScript"] = (push(signature) + push(script)).hex()
    combined = combine(read_transaction(reply), signed_by(Pskt.of(draft), ALICE))
    assert check(combined.extract(), daa_score=700).verdict == "accept"


def test_copies_that_differ_or_are_badly_signed_are_refused():
    draft = multisig([ALICE.public, BOB.public])
    pskt = Pskt.of(draft)
    dearer = draft.with_input(0, coin=replace(draft.coins[0], amount=kas(11)))
    for other, cause in (
        (Pskt.of(draft.with_output(0, amount=1)), "another transaction"),
        (Pskt.of(dearer), r"differs in inputs\[0\].utxoEntry.amount"),
        (
            draft.with_input(0, signature_script=push(bytes(65)) + push(draft.witness(0)[-1])),
            "signature script for input 0 fails",
        ),
        (pskt.with_signatures(BOB.public, {0: BOB.sign(bytes(32))}), "is not valid"),
    ):
        with pytest.raises(RefusedError, match=cause):
            combine(pskt, other)
    with pytest.raises(RefusedError, match="awaits"):
        pskt.extract()


def test_a_pskt_loses_nothing():
    tx = build(
        outputs=[pay(BOB.address, kas(1))],
        payer=ALICE,
        coins=[utxo(ALICE.address.script)],
        lock_time=7,
        payload=b"note",
        lane=b"dice" + bytes(16),
        gas=5,
    )
    assert read_transaction(encode_bundle([Pskt.of(tx)])) == tx
