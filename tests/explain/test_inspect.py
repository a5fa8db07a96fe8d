import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kaspa import PublicKey, create_multisig_address

from kforge_script import inspect
from kforge_script.covenant import Template
from kforge_script.explain.traces import trace_script
from kforge_script.formats import read_entry
from kforge_script.frontends import shipped_names
from kforge_script.script import assemble, push
from kforge_script.tx import HashType, PrivateKey, kas
from tests.conftest import public_file
from tests.explain.bets import BRANCHES, bet, spend
from tests.explain.spending import spending
from tests.explain.till import add_arguments, till

KEY = PrivateKey.generate()
SIGNATURE = bytes(range(64)) + b"\x01"


def only(subject, **options):
    return inspect(subject, **options).inputs[0]


@pytest.mark.parametrize("reveals", ["either", "signed"])
@pytest.mark.parametrize("branch", BRANCHES)
def test_each_dice_branch_is_named_with_or_without_its_transaction(branch, reveals):
    tx = spend(branch, reveals)
    assert only(tx).outcome == "passes"
    for subject in (tx, tx.with_input(0, coin=None), tx.inputs[0].signature_script):
        assert (only(subject).branch, only(subject).anatomy.notes) == (branch, ())


def test_a_dice_spend_shows_its_terms():
    played = bet("lose")
    values = only(spend("HOUSE_REVEAL_LOSE")).values
    assert (values["phase"], values["threshold"], values["payout"]) == ("T1", 32_440, kas(2))
    assert (values["game_id"], values["roll"]) == (played.room.game_id, played.roll)
    assert values["house_commit"] == played.room.house_commit
    for tx, phase in zip(played.transactions[1:], ("Room", "T0", "T1"), strict=True):
        values = only(tx).values
        assert (values["phase"], values["player_commit"]) == (phase, played.player_commit)


def test_a_false_house_seed_leaves_the_branch_open_and_shows_no_roll():
    view = only(spend("HOUSE_REVEAL_WIN").with_witness(0, 0, bytes(32)))
    assert (view.branch, view.anatomy.branches) == (None, ("HOUSE_REVEAL_WIN", "HOUSE_REVEAL_LOSE"))
    assert "does not show which" in view.anatomy.notes[0]
    assert "roll" not in view.values


def test_a_missing_signature_still_finds_the_nearest_branch():
    seed, _, script = spend("PLAYER_REVEAL", "signed").witness(0)
    view = only(push(seed) + push(script))
    assert (view.branch, view.witness[0].name) == ("PLAYER_REVEAL", "player_seed")
    assert "fits no branch" in view.anatomy.notes[0]


def test_a_turn_that_the_transaction_decides():
    template = Template.parse(
        "branch one()\nbranch many()\n"
        "OpTxOutputCount Op1Sub OpIf -> many | one\n 1\nOpElse\n 2\nOpEndIf",
        "outputs",
    )
    tx = spending(template.compile().script)
    assert only(tx, templates=[template]).branch == "one"
    assert only(replace(tx, outputs=tx.outputs * 2), templates=[template]).branch == "many"
    assert only(tx.inputs[0].signature_script, templates=[template]).anatomy.branches == (
        "one",
        "many",
    )


@pytest.mark.parametrize("name", [name for name in shipped_names() if "dice" not in name])
def test_every_shipped_template_is_read_back(name):
    samples = {"pubkey": KEY.public, "bytes32": bytes(32), "bool": True}
    samples["address"] = samples["key_address"] = KEY.address.script
    samples["pubkey[2]"] = [KEY.public] * 2
    template = Template.load(name)
    fields = {n: f for n, f in template.source.fields.items() if not n.startswith("initial")}
    values = {n: samples.get(f.type.name, 700) for n, f in fields.items()}
    view = only(template.compile(**values).script)
    assert (view.template, view.values) == (name, values)


def test_one_opcode_of_difference_is_unknown():
    script = spend("PLAYER_REVEAL").witness(0)[-1]
    assert only(script).template == "dice_game"
    for other in (script[:-1] + b"\x9c", script + b"\x61", b"\x61" + script):
        assert only(other).template is None


def test_standard_scripts():
    player = inspect(spend("DICE_JOIN")).inputs[1]
    assert (player.template, player.witness[0].hash_type) == ("pubkey", HashType.ALL)
    assert only(str(KEY.address)).values == {"key": KEY.public}
    assert only(KEY.address.script.prefixed).template == "pubkey"


def test_multisig_is_the_sdks():
    keys = [PrivateKey.generate().public for _ in range(3)]
    script = assemble(f"2 {' '.join(f'0x{key.hex()}' for key in keys)} 3 OpCheckMultiSig")
    found = inspect(
        push(SIGNATURE) + push(SIGNATURE[:-1] + b"\x84") + push(script), network="mainnet"
    )
    (record,) = found["inputs"]
    sdk = create_multisig_address(2, [PublicKey(f"02{key.hex()}") for key in keys], "mainnet")
    assert (record["template"], record["address"]) == ("multisig", sdk.to_string())
    assert [part["hashType"] for part in record["witness"]] == ["ALL", "SINGLE_ANYONECANPAY", None]
    assert only(script.replace(b"\x53\xae", b"\x52\xae")).template is None


def test_an_artifact_names_arguments_and_state():
    tx = spending(till(count=9).bytecode, till().build_sig_script("add", add_arguments()))
    view = only(tx, artifacts=[till()])
    assert (view.template, view.branch, view.values["count"]) == ("Till", "add", 9)
    values = {part.name: part.value for part in view.witness}
    assert (values["ps.a"], values["note"]) == ([1, -300], "hi")
    assert list(values)[-2:] == ["dispatch_tag", "redeem_script"]
    assert only(tx, artifacts=[till(limit=5)]).template is None
    assert only(tx.with_witness(0, -2, b"none"), artifacts=[till()]).branch is None


def test_an_unknown_scripts_items_are_named_by_their_use():
    script = f"OpSHA256 0x{'22' * 32} OpEqualVerify 0x{KEY.public.hex()} OpCheckSig"
    view = only(spending(script, push(SIGNATURE) + push(b"secret")))
    assert view.template is None
    assert [part.type for part in view.witness] == ["signature", "preimage", "script"]


def test_real_witnesses_of_an_unknown_contract():
    coins = json.loads(public_file("testnet-token-witnesses.json").read_bytes())["utxos"]
    coin = next(each for each in coins if each["spent_sig"])
    view = only(coin["spent_sig"])
    assert (view.template, view.witness[-1].name) == (None, "redeem_script")
    assert view.anatomy.lock.script.hex() == coin["spk_script"]


def test_a_pskt_shows_the_hash_type_that_it_asks_for():
    (pskt,) = json.loads(public_file("pskb-sample.json").read_bytes())
    pskt["inputs"][1]["sighashType"] = 0x82
    found = inspect(read_entry(pskt))
    assert [each["requestedHashType"] for each in found["inputs"]] == ["ALL", "NONE_ANYONECANPAY"]
    assert "signs no output and only this input" in found.text(200)


@pytest.mark.parametrize("branch", ["DICE_JOIN", "PLAYER_REVEAL"])
def test_a_parts_grams_are_what_the_mass_would_lose(branch):
    tx = spend(branch)
    without = tx.with_input(0, signature_script=push(tx.witness(0)[-1]))
    saving = inspect(tx).mass.charged - inspect(without).mass.charged
    assert inspect(tx)["inputs"][0]["witness"][0]["grams"] == saving


def test_a_wrong_redeem_script_is_pointed_out():
    view = only(spend("PLAYER_REVEAL").with_witness(0, -1, b"\x51\x61"))
    assert "not the script that the UTXO is locked to" in view.witness[-1].note


def test_a_malformed_script_is_shown_up_to_the_bad_byte():
    text = inspect("7663514c09ab").text()
    assert "OpDup OpIf" in text
    assert "malformed at byte 3: a push claims 9 bytes, and only 1 remain" in text


@given(st.lists(st.binary(max_size=80).map(push) | st.binary(max_size=4), max_size=6).map(b"".join))
def test_the_map_covers_every_byte_once(data):
    found = inspect(spending("1").with_input(0, signature_script=data))
    parts = found.inputs[0].witness
    assert b"".join(part.header + part.data for part in parts) == data
    assert all(data[part.offset :].startswith(part.data) for part in parts)
    for text in (found.text(80), inspect(data).text(80), trace_script(data).text(width=80)):
        assert max(map(len, text.splitlines())) <= 80
