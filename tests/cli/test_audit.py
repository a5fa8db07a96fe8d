import io
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from kaspa.experimental import silverscript

from kforge_script.formats import write_transaction
from kforge_script.script import push
from kforge_script.tx import ScriptPublicKey
from tests.audit.shipped import bet
from tests.audit.words import ALICE, BOB, expanded, lock_of, script

SAFE, FAULTY = script("ALICE OpCheckSig"), script("FIRST_TO_BOB FIRST_FULL 1")


def records(finished):
    return [json.loads(line) for line in finished.out.splitlines()]


def test_the_status_says_whether_there_are_findings(kforge):
    safe, faulty = kforge("audit", SAFE.hex()), kforge("audit", FAULTY.hex(), "--json")
    assert (safe.status, faulty.status) == (0, 1)
    assert "a signature by" in safe.out
    (record,) = records(faulty)
    assert record["complete"]
    assert [(each["rule"], each["path"]) for each in record["findings"]] == [
        ("double-satisfaction", 0)
    ]


def test_an_incomplete_audit_is_undecided(kforge, monkeypatch):
    monkeypatch.setattr("kforge_script.paths.walk.MAX_WORK", 1)
    finished = kforge("audit", SAFE.hex())
    assert finished.status == 3
    assert "no findings" not in finished.out


@pytest.mark.parametrize(
    "text",
    [
        f"0X{SAFE.hex().upper()}\r\n",
        SAFE.hex(" "),
        f'"{SAFE.hex()}"',
        f"{SAFE.hex()[:31]}\n{SAFE.hex()[31:]}",
    ],
)
def test_hex_is_read_as_it_is_pasted(kforge, tmp_path, monkeypatch, text):
    expected = kforge("audit", SAFE.hex())
    (file := tmp_path / "script.txt").write_text(text, encoding="utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-8-sig"))))
    assert kforge("audit", text) == kforge("audit", file) == kforge("audit", "-") == expected


@pytest.mark.slow
def test_a_template_gives_its_names(kforge):
    values = (f"owner={ALICE.address}", "count=3")
    finished = kforge("audit", "counter", *values)
    assert finished.status == 0
    assert "a signature by owner" in finished.out
    assert kforge("audit", "--template", "counter", *values) == finished


@pytest.mark.slow
def test_a_transaction_gives_each_redeem_script(kforge, tmp_path):
    (file := tmp_path / "join.json").write_text(
        json.dumps(write_transaction(bet().transactions[1]))
    )
    (record,) = records(kforge("audit", file, "--json"))
    assert (record["input"], record["template"]) == (0, "dice_room")
    assert {each["branch"] for each in record["paths"]} == {
        "DICE_JOIN",
        "ROOM_TIMEOUT",
        "ROOM_CANCEL",
    }
    assert "a signature by" in kforge("audit", file, "--input", 1).out
    assert "no input 2" in kforge("audit", file, "--input", 2).err


def test_an_artifact_gives_its_entries(kforge, tmp_path):
    source = "contract Box(pubkey key) { entry open(sig s) { require(checkSig(s, key)); } }"
    compiled = silverscript.compile(source, [BOB.public])
    (file := tmp_path / "box.json").write_text(compiled.artifact_json())
    finished = kforge("audit", file)
    assert (finished.status, "open(s, dispatch_tag)" in finished.out) == (0, True)
    assert kforge("audit", "--artifact", file) == finished
    assert kforge("audit", compiled.bytecode.hex(), "--artifact", file) == finished


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give a script"),
        ([""], "is empty"),
        (["515"], "one digit"),
        (["51zz"], "not hex"),
        (["OpDupp"], "did you mean OpDup"),
        ([push(bytes(range(100, 164)) + b"\1").hex()], "ends in a signature"),
        (["missing.json"], "No such file"),
        ([str(ALICE.address)], "an address does not show"),
        (["51", "52"], "in quotes"),
        (["51", "--input", "0"], "for a transaction"),
        (["counter"], "needs a value for count"),
    ],
)
def test_bad_input_is_named(kforge, arguments, complaint):
    finished = kforge("audit", *arguments)
    assert (finished.status, finished.out) == (2, "")
    assert complaint in finished.err


def test_a_signature_script_gives_its_redeem_script(kforge):
    for code, witness in ((SAFE, push(bytes(65))), (FAULTY, b"")):
        (record,) = records(kforge("audit", (witness + push(code)).hex(), "--json"))
        assert record.pop("from") == "signature script"
        assert [record] == records(kforge("audit", code.hex(), "--json"))


def test_a_lone_push_does_not_pass_for_the_script_in_it(kforge):
    assert "anyone-can-spend" in kforge("audit", push(SAFE).hex()).out


def test_a_script_hash_gets_no_clean_bill(kforge):
    lock = ScriptPublicKey.pay_to_script(FAULTY)
    for spelled in (lock.script, lock.prefixed):
        finished = kforge("audit", spelled.hex())
        assert (finished.status, finished.out) == (3, "")
        assert "only a hash" in finished.err
    assert "front-running" in kforge("audit", expanded("OpBlake2b DIGEST OpEqual")).out
    assert kforge("audit", lock_of(ALICE).prefixed.hex()) == kforge("audit", SAFE.hex())


def test_a_missing_input_names_its_transaction(kforge, tmp_path):
    lines = [json.dumps(write_transaction(tx)) for tx in bet().transactions[1:3]]
    (file := tmp_path / "bet.jsonl").write_text("\n".join(lines))
    assert f"transaction 1 ({file}, line 2) has 1" in kforge("audit", file, "--input", 1).err


def test_assembly_is_taken_as_it_is(kforge, tmp_path):
    text = expanded("ALICE OpCheckSig")
    (file := tmp_path / "script.asm").write_text(f"# Alice alone.\n{text}\n")
    assert kforge("audit", text) == kforge("audit", file) == kforge("audit", SAFE.hex())
    assert kforge("trace", "2 3 OpAdd 5 OpEqual") == kforge("trace", "5253935587")


@pytest.mark.parametrize("name", ["box.sil", "box.txt"])
def test_silverscript_is_compiled_with_its_values(kforge, tmp_path, name):
    (file := tmp_path / name).write_text("contract Box(int n) { entry go() { require(n > 0); } }")
    assert "needs a value for n (int)" in kforge("audit", file).err
    assert "anyone-can-spend" in kforge("audit", file, "n=1").out


def test_a_theft_comes_first_and_its_transactions_pass(kforge, tmp_path):
    out = kforge("audit", FAULTY.hex()).out
    assert out.index("proven") < out.index("The stranger gains") < out.index("witness")
    (record,) = records(kforge("audit", FAULTY.hex(), "--json"))
    (file := tmp_path / "theft.json").write_text(
        json.dumps(record["findings"][0]["theft"]["transactions"][0])
    )
    assert kforge("check", file, "--daa-score", 2_000_000).status == 0


def test_a_clean_result_states_its_bounds(kforge):
    out = kforge("audit", SAFE.hex(), "--amount", "25").out
    assert "from UTXOs of 25 KAS, in up to 3 transactions" in out
    assert "safe" not in out


def test_a_party_is_named_by_its_key_or_address(kforge):
    code = script("OpIf ALICE OpElse 600 OpCheckSequenceVerify BOB OpEndIf OpCheckSig").hex()
    found = kforge("audit", code, "--json", "--as", ALICE.public.hex(), "--as", BOB.address)
    assert [each["waits"] for each in records(found)[0]["takes"]] == [
        [],
        ["after waiting 600 DAA scores"],
    ]
    assert "holds neither" in kforge("audit", SAFE.hex(), "--as", BOB.address).err
    assert "--as takes" in kforge("audit", SAFE.hex(), "--as", "nobody").err


@pytest.mark.slow
def test_a_written_test_fails_until_the_contract_is_mended(kforge, tmp_path):
    (contract := tmp_path / "pay.asm").write_text(expanded("FIRST_TO_BOB FIRST_FULL 1"))
    test = tmp_path / "test_pay.py"
    assert kforge("audit", contract, "--write-test", test).status == 1
    assert "exists already" in kforge("audit", contract, "--write-test", test).err
    run = partial(subprocess.run, [sys.executable, "-m", "pytest", test], capture_output=True)
    assert b"A stranger spends" in run().stdout
    contract.write_text(expanded("PAY_BOB 1"))
    assert run().returncode == 0


def test_a_name_with_a_line_break_stays_one_piece_of_text(kforge, tmp_path):
    text = (Path(__file__).parents[1] / "faults/cases/newline-name.json").read_text()
    (file := tmp_path / "till.json").write_text(text.replace('"add"', r'"y\nno findings\n"'))
    out = kforge("audit", file).out
    assert "no findings" in out
    assert not any(line.startswith("no findings") for line in out.splitlines())


def test_compiling_and_pricing_load_no_solver():
    code = (
        "import sys; from kforge_script import PrivateKey, Template;"
        "Template.load('counter').compile(count=0, owner=PrivateKey.generate()).costs();"
        "sys.exit('z3' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
