"""What the REST server may leave out or write as null never decides a verdict."""

import json
from dataclasses import replace

import pytest

from kforge_script import check, inspect, read_transaction, trace
from kforge_script.formats import read_coin, read_coins, with_coins, write_coin, write_transaction
from kforge_script.tx import Address, Binding, mass_of
from kforge_script.tx.transaction import genesis_id
from tests.formats.samples import as_rest
from tests.rules.spends import payment, script_spend

ID = b"\x07" * 32
READERS = [
    f"0 OpInputCovenantId 0x{ID.hex()} OpEqual",
    "0 OpAuthOutputCount 1 OpEqual",
    "0 0 OpAuthOutputIdx 0 OpEqual",
    f"0x{ID.hex()} OpCovInputCount 1 OpEqual",
    f"0x{ID.hex()} 0 OpCovOutputIdx 0 OpEqual",
    "1",
]


def continuing(source):
    tx = script_spend(source).with_output(0, covenant=Binding(0, ID), amount=10**8)
    tx = tx.with_input(0, coin=replace(tx.coins[0], covenant_id=ID))
    return replace(tx, storage_mass=mass_of(tx).storage)


def nulled(tx, name):
    rest = as_rest(tx)
    rest["inputs"][0][name] = None
    return read_transaction(rest)


@pytest.mark.parametrize("source", READERS)
def test_a_covenant_id_that_is_not_kept_is_unknown(source):
    tx = continuing(source)
    assert check(read_transaction(as_rest(tx))).verdict == "accept"
    doubtful = nulled(tx, "covenant_id")
    assert (check(doubtful).verdict, check(doubtful)["hash"]) == ("undecided", None)
    assert check(read_transaction(write_transaction(doubtful))).verdict == "undecided"
    assert with_coins(doubtful, tx.coins) == tx


def test_a_missing_covenant_id_is_not_taken_for_none():
    tx = script_spend(f"0 OpInputCovenantId 0x{'00' * 32} OpEqual")
    listed = write_coin(tx.coins[0])
    del listed["covenantId"]
    assert check(tx).verdict == "accept"
    assert check(tx.with_input(0, coin=read_coin(listed))).verdict == "undecided"


def test_a_genesis_needs_no_covenant_id_on_its_coin():
    tx = script_spend("1")
    tx = tx.with_output(0, covenant=Binding(0, genesis_id(tx, 0, [0])))
    assert check(nulled(tx, "covenant_id")).verdict == "accept"


def test_a_storage_limit_that_turns_on_a_covenant_id_is_undecided():
    tx = payment(held=2_200_000, paid=(1_000_000,))
    bound = tx.with_input(0, coin=replace(tx.coins[0], covenant_id=ID))
    verdicts = [check(each).verdict for each in (tx, bound, nulled(bound, "covenant_id"))]
    assert verdicts == ["reject", "accept", "undecided"]


def test_a_sigop_count_of_zero_needs_the_mass_to_confirm_it():
    rest = as_rest(payment(version=0))
    rest["inputs"][0]["sig_op_count"] = "0"
    assert check(read_transaction(rest)).verdict == "undecided"
    assert check(read_transaction(as_rest(payment(version=0, budget=0)))).verdict == "reject"


def test_an_address_stands_in_for_a_script_that_is_not_kept():
    tx = payment()
    rest, address = as_rest(tx), str(Address.of(tx.outputs[0].script, "mainnet"))
    rest["outputs"][0] |= {"script_public_key": None, "script_public_key_address": address}
    rest["inputs"][0]["previous_outpoint_resolved"] = {"amount": 10**9, "script_public_key": None}
    assert check(read_transaction(rest)).verdict == "accept"


@pytest.mark.parametrize("name", ["compute_budget", "signature_script"])
def test_inspect_and_trace_doubt_what_check_doubts(name):
    tx = nulled(payment(), name)
    assert (inspect(tx).inputs[0].outcome, trace(tx).outcome) == ("undecided", "undecided")
    assert "decides nothing" in trace(tx).text()


def test_a_covenant_spend_of_175_kilobytes_as_the_server_gives_it():
    tx = continuing(f"0x{'00' * 175_000} OpDrop 0 OpAuthOutputCount")
    tx = tx.with_input(0, compute_budget=40)
    rest, coin = as_rest(tx), tx.coins[0]
    resolved = {"index": 0, "amount": coin.amount, "script_public_key": coin.script.script.hex()}
    rest["inputs"][0] |= {"previous_outpoint_resolved": resolved, "sig_op_count": "0"}
    assert check(read_transaction(rest)).to_dict() == check(tx).to_dict()
    assert check(tx).verdict == "accept"


def test_recovered_sequences_are_kept_where_the_mass_is_not():
    tx = payment(version=0, sequence=1)
    read = read_transaction(as_rest(tx) | {"mass": None})
    assert (read.id, read.incomplete) == (tx.id, False)


def test_a_binding_that_is_not_kept_does_not_make_its_utxo_plain_money(tmp_path):
    def made_by(rest):
        (tmp_path / "parent.json").write_text(json.dumps(rest))
        return read_coins(tmp_path / "parent.json")[-1]

    rest = as_rest(continuing("1"))
    assert (made_by(rest).covenant_id, made_by(rest).covenant_known) == (ID, True)
    rest["outputs"][0] |= {"covenant_id": None, "covenant_authorizing_input": None}
    assert not made_by(rest).covenant_known
    assert made_by(as_rest(payment())).covenant_known
    assert made_by(as_rest(payment(version=0, lock_time=5))).covenant_known
