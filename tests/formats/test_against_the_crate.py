"""rusty-kaspa's own PSKT crate reads what we write, and we read what it writes."""

import json

import pytest

from kforge_script import check, read_transaction, write_transaction
from kforge_script.build import NEW_COVENANT, Signature, Spend, build, pay
from kforge_script.formats import Pskt, combine, encode_bundle, read_pskt
from kforge_script.tx import Binding, kas
from tests.builder.test_drafts import ALICE, BOB, CAROL, KEYS, locked, multisig, signed_by, utxo
from tests.conftest import installed
from tools.reference_engine import PROGRAM, wallet_pskt

ALICES_SECRET = "01" * 32


@pytest.fixture(autouse=True)
def _reference():
    installed(PROGRAM)


def payment(payer=ALICE.address, covenant=None, **options):
    outputs = [pay(BOB.address, kas(1), covenant)]
    return build(outputs=outputs, payer=payer, coins=[utxo(ALICE.address.script)], **options)


DRAFTS = {
    "payment": payment,
    "signed": lambda: payment(ALICE),
    "lock and payload": lambda: payment(lock_time=7, payload=b"note"),
    "covenant": lambda: payment(covenant=Binding(0, NEW_COVENANT)),
    "half signed": lambda: locked([ALICE, CAROL.public]),
    "version 1": lambda: locked([ALICE, CAROL.public], version=1),
    "ecdsa": lambda: multisig(
        [ALICE.ecdsa, BOB.ecdsa.public], [k.ecdsa for k in KEYS], opcode="OpCheckMultiSigECDSA"
    ),
}


@pytest.mark.parametrize("name", DRAFTS)
def test_the_crate_writes_back_what_we_wrote(name):
    draft = DRAFTS[name]()
    ours = Pskt.of(draft, network="simnet")
    for text in (ours.encode(), encode_bundle([ours])):
        answer = wallet_pskt(copies=[text])
        assert answer.get("id") == draft.id.hex(), answer
        assert json.loads(bytes.fromhex(answer["pskt"][4:])) == ours.document
        assert read_transaction(answer["pskb"]) == draft


@pytest.mark.parametrize("version", [0, 1])
def test_the_crate_signs_and_combines_our_draft(version):
    pskt = Pskt.of(locked([ALICE.public, CAROL.public], version=version))
    theirs = wallet_pskt(copies=[pskt.encode()], secret=ALICES_SECRET)["pskt"]
    ours = signed_by(pskt, CAROL)
    by_them = read_pskt(wallet_pskt(copies=[ours.encode(), theirs])["pskt"])
    for combined in (by_them, combine(ours, read_pskt(theirs))):
        assert check(combined.extract(), daa_score=700).verdict == "accept"


def test_the_crate_extracts_and_runs_what_we_finalize():
    final = Pskt.of(locked([BOB, CAROL])).finalize()
    scripts = [each.signature_script.hex() for each in final.transaction.inputs]
    assert wallet_pskt(copies=[final.encode()]).get("extracted") == scripts
    broken = final.transaction.with_output(0, amount=kas(1))
    assert "error" in wallet_pskt(copies=[Pskt.of(broken).finalize().encode()])


def test_we_sign_and_extract_what_the_crate_creates():
    tx = write_transaction(
        build([Spend(utxo(ALICE.address.script), [Signature(ALICE)])], change=BOB.address)
    )
    unsigned = wallet_pskt(transaction=tx)
    signed = wallet_pskt(transaction=tx, secret=ALICES_SECRET)
    for pskt in (signed_by(read_pskt(unsigned["pskt"]), ALICE), read_pskt(signed["pskb"])):
        assert check(pskt.extract()).verdict == "accept"
        assert pskt.transaction.id.hex() == unsigned["id"]
