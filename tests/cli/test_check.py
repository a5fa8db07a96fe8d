import io
import json
import sys
from dataclasses import replace

import pytest

from kforge_script import PrivateKey, check, kas
from kforge_script.build import build, pay
from kforge_script.cli import progress
from kforge_script.formats import write_coin, write_transaction
from kforge_script.rules import RejectedError
from tests.formats.samples import as_rest
from tests.rules.spends import payment, script_spend

GOOD, BAD, LOCKED = payment(), payment(budget=0), payment(lock_time=500)


def line(tx):
    return tx if isinstance(tx, str) else json.dumps(write_transaction(tx))


@pytest.fixture
def saved(tmp_path):
    def save(*transactions):
        path = tmp_path / "transactions.jsonl"
        path.write_text("\n".join(map(line, transactions)))
        return path

    return save


@pytest.mark.parametrize(
    ("batch", "status"),
    [([GOOD], 0), ([GOOD, LOCKED], 3), ([LOCKED, BAD, GOOD], 1), ([BAD, "{", GOOD], 2)],
)
def test_the_worst_outcome_is_the_exit_status(kforge, saved, batch, status):
    done = kforge("check", saved(*batch), "--json")
    assert done.status == status
    expected = [check(tx).to_dict() for tx in batch if tx != "{"]
    assert list(map(json.loads, done.out.splitlines())) == expected
    assert ("line 2" in done.err) == (status == 2)


def test_the_text_gives_the_reason_and_the_fix(kforge, saved):
    out = kforge("check", saved(BAD, GOOD)).out
    assert out.startswith(f"reject  {BAD.id.hex()}\n  ExceededCommittedScriptUnits (consensus)")
    assert "set computeBudget to 10" in out
    assert out.endswith("\n1 accept, 1 reject\n")


def test_standard_input(kforge, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(line(GOOD).encode("utf-16"))))
    assert kforge("check", "-").status == 0
    assert "not both" in kforge("check", "-", "--utxos", "-").err


def test_the_clock_settles_a_lock(kforge, saved):
    statuses = [kforge("check", saved(LOCKED), "--daa-score", at).status for at in (500, 501, -1)]
    assert statuses == [1, 0, 2]


def test_coins_come_from_a_listing(kforge, saved, tmp_path):
    bare, listing = saved(GOOD.with_input(0, coin=None)), tmp_path / "coins.json"
    listing.write_text(json.dumps({"entries": [write_coin(GOOD.coins[0])]}))
    assert kforge("check", bare).status == 3
    assert kforge("check", bare, "--utxos", listing).status == 0


def test_the_stated_id_stands_in_where_fields_are_missing(kforge, saved):
    done = kforge("check", saved(json.dumps(as_rest(LOCKED))), "--json")
    assert (done.status, json.loads(done.out)["id"]) == (3, LOCKED.id.hex())


def test_the_caller_supplies_a_sequence_commitment(kforge, saved):
    block, commitment = "11" * 32, "22" * 32
    source = "OpChainblockSeqCommit OpEqual"
    file = saved(script_spend(source, bytes.fromhex(commitment), bytes.fromhex(block)))
    assert kforge("check", file).status == 3
    for answer, status in ((commitment, 0), ("33" * 32, 1), ("none", 1), ("22", 2)):
        assert kforge("check", file, "--seq-commit", f"{block}={answer}").status == status


def test_the_caller_may_overrule_the_proof_verifier(kforge, saved):
    digest = bytes(32)
    receipt = [digest, bytes(4), b"", bytes(4), digest, digest, digest, b"\x01", b"\x21"]
    file = saved(script_spend("OpZkPrecompile", *receipt, budget=2_600))
    answers = [(), ("--proofs", "valid"), ("--proofs", "invalid")]
    assert [kforge("check", file, *answer).status for answer in answers] == [1, 0, 1]


def test_a_missing_file_is_named(kforge):
    done = kforge("check", "absent.json")
    assert (done.status, done.out) == (2, "")
    assert "cannot read absent.json" in done.err


def test_progress_shows_only_on_a_terminal(kforge, saved, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    assert kforge("check", saved(GOOD, GOOD), "--json").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    drawn = kforge("check", saved(GOOD, GOOD), "--json").err.split("\r")
    assert "1 transactions" in drawn[1]
    assert drawn[-2].isspace()


@pytest.fixture
def funded(simnet):
    key = PrivateKey.generate()
    coin = simnet.fund(key, kas(10))
    return key, build(outputs=[pay(key.address, kas(5))], payer=key, coins=[coin])


@pytest.mark.slow
def test_a_node_supplies_the_coins_and_the_clock(kforge, saved, simnet, funded):
    _, tx = funded
    bare = saved(tx.with_input(0, coin=None))
    done = kforge("check", bare, "--node", simnet.url, "--json")
    assert (done.status, json.loads(done.out)["fee"]) == (0, tx.fee)
    assert simnet.coins([tx.coins[0].script])[0].covenant_known
    for command in ("inspect", "trace"):
        assert "input 0  pubkey  passes" in kforge(command, bare, "--node", simnet.url).out
    early = saved(tx.with_input(0, coin=None, sequence=10**6))
    assert "(consensus): the relative lock" in kforge("check", early, "--node", simnet.url).out
    simnet.submit(tx)


@pytest.mark.slow
def test_a_coin_that_the_node_does_not_hold_is_refused(kforge, saved, simnet, funded):
    key, parent = funded
    child = build(outputs=[pay(key.address, kas(2))], payer=key, coins=[parent.coin(0)])

    def status(*transactions):
        return kforge("check", saved(*transactions), "--node", simnet.url).status

    assert [status(child), status(parent, child)] == [1, 0]
    with pytest.raises(RejectedError, match="RejectDisallowedOrphan"):
        simnet.submit(child)
    simnet.submit(parent)
    assert status(child) == 0
    simnet.confirm(child)
    assert "does not hold the UTXO" in kforge("check", saved(child), "--node", simnet.url).out
    assert kforge("trace", saved(child), "--node", simnet.url).status == 0


@pytest.mark.slow
def test_a_coin_that_the_node_contradicts_loses_no_other_line(kforge, saved, simnet, funded):
    _, tx = funded
    wrong = tx.with_input(0, coin=replace(tx.coins[0], amount=1))
    done = kforge("check", saved(wrong, tx), "--node", simnet.url)
    assert (done.status, done.out[:6]) == (2, "accept")
    assert "line 1: UTXO" in done.err


@pytest.mark.slow
def test_the_node_overrules_a_covenant_id_that_the_file_makes_up(kforge, saved, simnet):
    tx = script_spend(f"0 OpInputCovenantId 0x{'07' * 32} OpEqual")
    coin = replace(simnet.fund(tx.coins[0].script, kas(10)), covenant_id=b"\x07" * 32)
    file = saved(tx.with_input(0, outpoint=coin.outpoint, coin=coin))
    assert kforge("check", file).status == 0
    assert "EvalFalse" in kforge("check", file, "--node", simnet.url).out


@pytest.mark.parametrize("option", ["--node", "--utxos"])
def test_an_unset_shell_variable_does_not_pass_for_an_answer(kforge, saved, option):
    assert kforge("check", saved(GOOD), option, "").status == 2
