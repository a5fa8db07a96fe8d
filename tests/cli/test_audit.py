import io
import json

import pytest
from kaspa.experimental import silverscript

from kforge_script.formats import write_transaction
from tests.audit.shipped import bet
from tests.audit.words import ALICE, BOB, script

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
    monkeypatch.setattr("kforge_script.audit.walk.MAX_WORK", 1)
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


def test_a_template_gives_its_names(kforge):
    values = (f"owner={ALICE.address}", "count=3")
    finished = kforge("audit", "counter", *values)
    assert finished.status == 0
    assert "a signature by owner" in finished.out
    assert kforge("audit", "--template", "counter", *values) == finished


def test_a_transaction_gives_each_redeem_script(kforge, tmp_path):
    (file := tmp_path / "join.json").write_text(
        json.dumps(write_transaction(bet().transactions[1]))
    )
    (record,) = records(kforge("audit", file, "--json"))
    assert (record["input"], record["template"]) == (0, "dice_room")
    assert {each["branch"] for each in record["paths"]} == {"DICE_JOIN", "ROOM_TIMEOUT"}
    assert "a signature by" in kforge("audit", file, "--input", 1).out
    assert "no input 2" in kforge("audit", file, "--input", 2).err


def test_an_artifact_gives_its_entries(kforge, tmp_path):
    source = "contract Box(pubkey key) { entry open(sig s) { require(checkSig(s, key)); } }"
    compiled = silverscript.compile(source, [BOB.public])
    (file := tmp_path / "box.json").write_text(compiled.artifact_json())
    finished = kforge("audit", file)
    assert (finished.status, "open(s, tag)" in finished.out) == (0, True)
    assert kforge("audit", "--artifact", file) == finished
    assert kforge("audit", compiled.bytecode.hex(), "--artifact", file) == finished


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give a script"),
        ([""], "is empty"),
        (["515"], "one digit"),
        (["OpDup"], "not hex"),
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
