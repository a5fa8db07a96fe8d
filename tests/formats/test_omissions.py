"""A valid transaction is never rejected for a field that its source leaves out."""

import pytest

from kforge_script import check, read_transaction, write_transaction
from tests.formats.samples import as_rest
from tests.formats.test_rest import continuing
from tests.rules.spends import payment, script_spend

LANE = b"name" + bytes(16)

# Each needs the field, to pass its script or to match its signature.
CASES = [
    ("payload", script_spend("OpTxPayloadLen", payload=b"hi")),
    ("payload", script_spend('0 2 OpTxPayloadSubstr "hi" OpEqual', payload=b"hi")),
    ("payload", payment(payload=b"hi")),
    ("subnetworkId", script_spend(f"OpTxSubnetId 0x{LANE.hex()} OpEqual", subnetwork_id=LANE)),
    ("subnetworkId", payment(subnetwork_id=LANE)),
    ("gas", payment(subnetwork_id=LANE, gas=5)),
    ("version", script_spend("OpTxVersion")),
    ("version", continuing("1")),
    ("version", payment()),
    ("lockTime", script_spend("5 OpCheckLockTimeVerify 1", lock_time=5)),
    ("sequence", payment(sequence=7)),
    ("covenant", continuing("0 OpAuthOutputCount")),
    ("covenant", continuing("0 OpInputCovenantId 0 OpOutputCovenantId OpEqual")),
    ("covenant", continuing("0 OpInputCovenantId 0 OpCovOutputIdx OpTxOutputAmount")),
]


def verdict(record):
    return check(read_transaction(record), daa_score=1_000).verdict


def without(name, record):
    for holder in (record, *record["inputs"], *record["outputs"]):
        for key in list(holder):
            if key.replace("_", "").lower().startswith(name.lower()):
                del holder[key]
    return record


@pytest.mark.parametrize(("name", "tx"), CASES)
def test_in_any_format(name, tx):
    assert verdict(write_transaction(tx)) == "accept"
    for record in (write_transaction(tx), write_transaction(tx, "rpc"), as_rest(tx)):
        assert verdict(without(name, record)) != "reject"


@pytest.mark.parametrize("target", ["sdk", "rpc", "wasm"])
@pytest.mark.parametrize(("name", "tx"), CASES)
def test_after_a_conversion(name, tx, target):
    record = without(name, write_transaction(tx, "rpc"))
    assert verdict(write_transaction(read_transaction(record), target)) == verdict(record)


def test_a_failure_that_the_field_cannot_explain_is_still_certain():
    tx = script_spend("OpTxPayloadLen OpDrop 0", payload=b"hi")
    for record in (write_transaction(tx), write_transaction(tx, "rpc"), as_rest(tx)):
        assert verdict(without("payload", record)) == "reject"


def test_without_a_version_the_bindings_are_in_doubt_too():
    record = write_transaction(continuing("0 OpAuthOutputCount"))
    assert verdict(without("version", without("covenant", record))) == "undecided"
