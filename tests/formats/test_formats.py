import json
import re
from dataclasses import replace

import kaspa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kforge_script import check, read_transaction
from kforge_script.errors import InputError, UndecidedError
from kforge_script.formats import read_entry, read_transactions, with_coins, write_transaction
from kforge_script.tx import (
    Binding,
    Coin,
    HashType,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
    mass_of,
    signature_hash,
)
from tests.conftest import RECORDINGS, public_file
from tests.explain.bets import spend
from tests.formats.samples import as_grpc, as_rest
from tests.rules.spends import payment, script_spend

WRITTEN = ["sdk", "rpc", "wasm"]


def sample(name):
    return json.loads((RECORDINGS / "formats" / f"{name}.json").read_text())


def without(value, *names):
    if isinstance(value, list):
        return [without(each, *names) for each in value]
    if isinstance(value, dict):
        return {key: without(each, *names) for key, each in value.items() if key not in names}
    return value


def rules(tx):
    return [(problem.rule, problem.kind) for problem in check(tx).problems]


@pytest.mark.parametrize("name", [*WRITTEN, "rest"])
def test_each_format_gives_what_the_node_stated(name):
    stated = sample("rpc")
    report = check(read_transaction(sample(name))).to_dict()
    assert report["verdict"] == "accept"
    assert report["id"] == stated["verboseData"]["transactionId"]
    assert report["hash"] == stated["verboseData"]["hash"]
    assert report["mass"]["compute"] == stated["verboseData"]["computeMass"]
    assert report["mass"]["storage"] == stated["storageMass"]


@pytest.mark.parametrize("source", WRITTEN)
@pytest.mark.parametrize("target", WRITTEN)
def test_we_write_what_each_tool_writes(source, target):
    written = write_transaction(read_transaction(sample(source)), target)
    extras = ("address", "verboseData")
    assert without(written, *extras) == without(sample(target), *extras)


def test_mainnet_transactions_match_in_id_hash_and_compute_mass():
    path = public_file("mainnet-v0-transactions.json")
    stated = [each["verboseData"] for each in json.loads(path.read_text())]
    found = [(tx.id.hex(), tx.hash.hex(), mass_of(tx).compute) for tx in read_transactions(path)]
    assert len(found) == 10
    assert found == [(each["transactionId"], each["hash"], int(each["mass"])) for each in stated]


def test_the_genesis_vector_matches():
    vector = json.loads(public_file("v1-genesis-vector.json").read_text())
    tx = read_transaction(vector)
    report = check(tx)
    assert (report["id"], report["hash"]) == (vector["transactionId"], vector["transactionHash"])
    assert report["size"] == vector["transaction"]["estimatedSerializedSize"]
    assert report.mass.storage == int(vector["transaction"]["mass"])
    assert signature_hash(tx, 0).hex() == vector["sighashes"][0]["digest"]
    assert tx.outputs[0].covenant_id.hex() == vector["covenantId"]
    assert report.verdict == "accept"


def test_the_pskb_sample_reproduces_its_id_and_is_rejected():
    bare = public_file("pskb-sample.json").read_bytes()
    [pskt] = json.loads(bare)
    single = f"PSKT{json.dumps(pskt).encode().hex().upper()}\r\n"
    for text in (bare, f"PSKB{bare.hex()}", single, json.dumps({"pskb": f"PSKB{bare.hex()}"})):
        entry = read_entry(text)
        assert entry.transaction.id.hex() == pskt["global"]["id"]
        assert check(entry.transaction).verdict == "reject"
        assert [each.redeem_script for each in entry.requests] == [None, b"\x51"]
        assert [len(each.signatures) for each in entry.requests] == [1, 1]


def test_a_pskt_follows_the_wallet_crate():
    outpoint = {"transactionId": "11" * 32, "index": 0}
    header = {"version": 0, "txVersion": 0, "fallbackLockTime": 9, "payload": "aa"}
    spend = {"previousOutpoint": outpoint, "sequence": None, "sigOpCount": None, "sighashType": 2}
    entry = read_entry({"global": header, "inputs": [spend], "outputs": []})
    assert entry.requests[0].hash_type == HashType.NONE
    assert entry.transaction.inputs == (Input(Outpoint(b"\x11" * 32, 0), sequence=2**64 - 1),)
    assert (entry.transaction.lock_time, entry.transaction.payload) == (0, b"")
    assert read_transaction({"global": header, "inputs": [], "outputs": []}).lock_time == 9
    inputs = [{**spend, "minTime": 7, "finalScriptSig": "51"}, spend]
    tx = read_transaction({"global": {**header, "version": 1}, "inputs": inputs, "outputs": []})
    assert (tx.lock_time, tx.payload, tx.inputs[0].signature_script) == (7, b"\xaa", b"\x51")


@pytest.mark.parametrize("rename", [str, lambda key: re.sub("([A-Z])", r"_\1", key).lower()])
@pytest.mark.parametrize("version", [0, 1])
def test_grpc_omits_zeros_in_either_case_style(rename, version):
    tx = payment(version=version).with_output(0, covenant=Binding(0, b"\x07" * 32))
    tx = tx.with_input(0, coin=replace(tx.coins[0], daa_score=0))
    assert read_transaction(as_grpc(write_transaction(tx), rename)) == tx


wide, hashes = st.integers(0, 2**64 - 1), st.binary(min_size=32, max_size=32)
scripts = st.builds(ScriptPublicKey, st.binary(max_size=40), st.integers(0, 2))
bindings = st.none() | st.builds(Binding, st.integers(0, 65_535), hashes)


@st.composite
def inputs(draw):
    outpoint = Outpoint(draw(hashes), draw(st.integers(0, 2**32 - 1)))
    coin = st.builds(
        Coin, st.just(outpoint), wide, scripts, st.none() | wide, st.booleans(), st.none() | hashes
    )
    counts = draw(st.integers(0, 255)), draw(st.integers(0, 65_535))
    return Input(outpoint, draw(st.binary(max_size=9)), draw(wide), *counts, draw(st.none() | coin))


@given(
    st.builds(
        Transaction,
        st.lists(inputs(), max_size=2).map(tuple),
        st.lists(st.builds(Output, wide, scripts, bindings), max_size=2).map(tuple),
        st.integers(0, 1),
        wide,
        st.binary(min_size=20, max_size=20),
        wide,
        st.binary(max_size=9),
        wide,
    )
)
def test_nothing_is_lost_in_any_format(tx):
    for format in WRITTEN:
        assert read_transaction(json.dumps(write_transaction(tx, format))) == tx


@pytest.mark.parametrize("version", [0, 1])
def test_the_sdk_loads_what_we_write(version):
    binding = Binding(0, b"\x07" * 32) if version else None
    tx = payment(version=version).with_output(0, covenant=binding)
    loaded = kaspa.Transaction.from_dict(write_transaction(read_transaction(as_rest(tx))))
    loaded.finalize()
    assert loaded.to_dict()["id"] == tx.id.hex()
    assert read_transaction(loaded.to_dict()).outputs == tx.outputs


@pytest.mark.parametrize("change", [{"lock_time": 5}, {"sequence": 2**63}])
def test_rest_with_a_hidden_field_is_undecided_and_not_a_bad_signature(change):
    tx = read_transaction(as_rest(payment(**change)))
    report = check(tx)
    assert (report.verdict, report["id"], report["hash"]) == ("undecided", None, None)
    assert report.problems[0].message.startswith("fields are missing")
    with pytest.raises(UndecidedError, match="another transaction"):
        write_transaction(tx)


@pytest.mark.parametrize(
    "name", ["compute_budget", "signature_script", "inputs", "outputs", "transaction_id"]
)
def test_what_rest_leaves_out_is_never_a_rejection(name):
    assert check(read_transaction(without(as_rest(payment()), name))).verdict == "undecided"


@pytest.mark.parametrize("name", ["sequence", "signatureScript", "computeBudget"])
def test_what_a_node_holds_back_is_never_a_rejection(name):
    tx = payment(sequence=1 << 63)
    reply = write_transaction(tx, "rpc")
    reply["verboseData"] = {"transactionId": tx.id.hex(), "hash": tx.hash.hex()}
    reply["inputs"][0][name] = None
    assert check(read_transaction(reply)).verdict == "undecided"


def test_a_stale_id_does_not_excuse_an_edit():
    edited = write_transaction(payment())
    edited["outputs"][0]["value"] -= 1
    assert rules(read_transaction(edited)) == [("EvalFalse", "consensus")]


@pytest.mark.parametrize("format", WRITTEN)
def test_an_unknown_stays_unknown_through_a_conversion(format):
    needs_score = as_rest(script_spend("0 OpTxInputDaaScore 100 OpEqual"))
    needs_count = without(as_rest(payment(version=0)), "sig_op_count")
    for rest in (needs_score, needs_count):
        tx = read_transaction(write_transaction(read_transaction(rest), format))
        assert check(tx).verdict == "undecided"


def test_rest_gets_its_storage_mass_from_the_coins():
    tx = payment(paid=(10**8, 89 * 10**7))
    tx = replace(tx, storage_mass=mass_of(tx).storage)
    assert check(read_transaction(as_rest(tx)))["hash"] == tx.hash.hex()
    bare = read_transaction(without(as_rest(tx), "previous_outpoint_address"))
    assert check(bare)["hash"] is None
    assert with_coins(read_transaction(write_transaction(bare)), tx.coins) == tx


def test_rest_from_before_storage_mass_keeps_its_hash():
    tx = payment(paid=(10**8, 89 * 10**7), version=0)
    assert read_transaction(as_rest(tx)).hash == tx.hash


def test_rest_rows_are_put_in_order():
    rest = as_rest(payment(paid=(10**8, 89 * 10**7)))
    rest["outputs"].reverse()
    assert rules(read_transaction(rest)) == []


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        ("inputs", "sequence", -1, "inputs[0].sequence must be from 0 to 18446744073709551615"),
        ("inputs", "sequence", 2**64, "inputs[0].sequence must be from 0 to"),
        ("inputs", "sequence", True, "inputs[0].sequence must be a whole number"),
        ("inputs", "computeBudget", 65_536, "inputs[0].computeBudget must be from 0 to 65535"),
        ("inputs", "signatureScript", "abc", "inputs[0].signatureScript is not hex"),
        ("inputs", "signatureScript", "zz", "is not hex: digit 1 is 'z'"),
        ("inputs", "previousOutpoint", {"transactionId": "ab"}, "transactionId must have 32 bytes"),
        ("inputs", "utxo", {"scriptPublicKey": "0000"}, "inputs[0].utxo.amount is missing"),
        ("outputs", "value", 1e8, "outputs[0].value must be a whole number"),
        ("outputs", "value", "1.5", "outputs[0].value must be a whole number"),
        ("outputs", "value", None, "outputs[0].value must be a whole number, not null"),
        ("outputs", "scriptPublicKey", f"20{'11' * 32}ac", "put 0000 in front"),
        ("outputs", "covenant", {"authorizingInput": 0}, "covenant.covenantId is missing"),
        ("outputs", "covenantId", "11" * 32, "covenantAuthorizingInput is missing"),
    ],
)
def test_a_wrong_value_is_named_by_its_path(part, name, value, message):
    written = write_transaction(payment())
    written[part][0][name] = value
    with pytest.raises(InputError, match=re.escape(message)):
        read_transaction(written)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@pytest.mark.parametrize("spell", [as_rest, write_transaction])
def test_junk_in_any_field_gives_a_report_or_an_input_error(spell):
    written, refused = spell(payment()), 0
    for holder, key in list(slots(written)):
        clean = holder[key]
        for holder[key] in (None, "", "x", 0, -1, 1.5, True, [], [0], {}, {"a": {}}, 2**64 - 1):
            try:
                check(read_transaction(written)).to_dict()
            except InputError:
                refused += 1
        holder[key] = clean
    assert refused > 100


def test_the_sdks_own_object_is_read():
    written = write_transaction(spend("DICE_JOIN"))
    assert read_transaction(kaspa.Transaction.from_dict(written)) == read_transaction(written)
