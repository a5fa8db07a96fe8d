import json

import kaspa
import pytest

from tests.audit.test_costs import HEAVY
from tests.audit.words import ALICE, BOB

VAULT = ("vault", "open=false", f"hot={ALICE.public.hex()}", "delay=600", "max_fee=0.01")
COLD = f"cold={BOB.address}"


def test_the_address_is_the_scripts_and_each_branch_is_priced(kforge):
    finished = kforge("compile", *VAULT, COLD, "--json")
    record = json.loads(finished.out)
    lock = kaspa.pay_to_script_hash_script(record["script"])
    assert record["address"] == str(kaspa.address_from_script_public_key(lock, "simnet"))
    priced = [
        (each["name"], each["sigOpCount"], each["computeBudget"]) for each in record["branches"]
    ]
    assert priced == [("unvault", 1, 10), ("clawback", 0, 0)]
    assert (finished.status, record["findings"]) == (0, [])
    text = kforge("compile", *VAULT, COLD).out
    assert all(part in text for part in (record["script"], record["address"], "sig: signature"))


def test_a_finding_is_shown_with_its_line(kforge, tmp_path):
    (file := tmp_path / "gift.kasm").write_text(
        "param payee: address\nbranch give()\nOpTxInputIndex OpTxOutputSpk $payee OpEqual\n"
    )
    finished = kforge("compile", file, f"payee={BOB.address}")
    assert finished.status == 1
    assert "unpinned-amount" in finished.out
    assert "gift.kasm:3" in finished.out


def test_a_branch_too_heavy_to_mine_gets_no_address(kforge, tmp_path):
    (file := tmp_path / "heavy.kasm").write_text(HEAVY)
    finished = kforge("compile", file, f"owner={ALICE.address}", f"blob={'00' * 75_000}")
    assert (finished.status, finished.out) == (1, "")
    assert "heavy(sig, n) is too heavy to mine" in finished.err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "needs a value for cold"),
        (["cold"], "NAME=VALUE"),
        ([COLD, COLD], "cold is given twice"),
        ([COLD, "colt=1"], "no parameter 'colt'"),
        ([COLD, "--network", "mainnet"], "cold (address)"),
    ],
)
def test_bad_values_are_named(kforge, arguments, complaint):
    finished = kforge("compile", *VAULT, *arguments)
    assert (finished.status, finished.out) == (2, "")
    assert complaint in finished.err


def test_an_incomplete_audit_prices_nothing(kforge, monkeypatch):
    monkeypatch.setattr("kforge_script.paths.walk.MAX_PATHS", 1)
    finished = kforge("compile", *VAULT, COLD)
    assert finished.status == 3
    assert "may be too heavy" in finished.out
    record = json.loads(kforge("compile", *VAULT, COLD, "--json").out)
    assert (record["branches"], record["complete"]) == ([], False)


@pytest.mark.parametrize("command", ["compile", "audit"])
def test_sompi_typed_for_kas_are_said_back_and_found(kforge, command):
    finished = kforge(command, *VAULT[:-1], "max_fee=1000000", COLD)
    assert (finished.status, "unpinned-amount" in finished.out) == (1, True)
    assert "max_fee is 1,000,000 KAS (100,000,000,000,000 sompi)" in finished.out


def test_a_key_file_stands_for_its_public_key(kforge, tmp_path):
    address = kforge("key", "new", tmp_path / "a.key", "--network", "simnet").out.strip()
    by_file, by_address = (
        kforge("compile", "counter", "count=0", f"owner={owner}", "--json")
        for owner in (f"@{tmp_path / 'a.key'}", address)
    )
    assert by_file == by_address
    assert by_file.status == 0
