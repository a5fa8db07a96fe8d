"""`dice demo --channel`, and `dice verify` on what it and a player write."""

import json

import pytest

from kforge_script import kas
from kforge_script.dice.channel.demo import PracticeTable
from kforge_script.dice.channel.journal import Journal, read_entries
from kforge_script.errors import RefusedError
from tests.channel.test_protocol import places


@pytest.fixture(scope="module")
def table():
    table = PracticeTable(kas(10))
    for _ in range(2):
        table.bet(kas(1), 50)
    table.receipt = table.end().to_dict()
    return table


@pytest.fixture
def verify(kforge, tmp_path):
    def run(document):
        (tmp_path / "receipt.json").write_text(json.dumps(document))
        return kforge("dice", "verify", tmp_path / "receipt.json", "--json")

    return run


@pytest.mark.parametrize(
    ("ending", "branch"),
    {
        "close": "CLOSE",
        "claim": "SETTLE",
        "notice": "SETTLE",
        "forfeit": "FORFEIT",
        "punish": "PUNISH",
    }.items(),
)
def test_the_demos_receipt_verifies(kforge, tmp_path, ending, branch):
    demo = kforge("dice", "demo", "--channel", "--ending", ending, "--out", tmp_path, "--json")
    played = json.loads(demo.out)
    done = kforge("dice", "verify", tmp_path / "channel.receipt.json", "--json")
    proof = json.loads(done.out)
    assert (done.status, proof["valid"], proof["bets"], proof["ending"]) == (0, True, 10, branch)
    assert proof["balance"] == played["balance"]


def test_a_rooms_ending_is_not_a_channels(kforge):
    assert "a channel ends by close" in kforge("dice", "demo", "--channel", "--ending", "win").err


def changed(value):
    if isinstance(value, str):
        return value[:-3] + ("0" if value[-3] != "0" else "1") + value[-2:]
    return (not value) if isinstance(value, bool) else value + 1


def test_no_term_bet_or_payment_can_be_changed(table, verify):
    unproven = {"since", "type", "address", "mass", "storageMass", "blockDaaScore", "isCoinbase"}
    passed = []
    for *path, name in places(table.receipt):
        if path[-2:] == ["utxo", "outpoint"]:  # a copy of the input's own, which nothing reads
            continue
        inner = document = json.loads(json.dumps(table.receipt))
        for each in path:
            inner = inner[each]
        if isinstance(inner[name], str | int) and inner[name] != "" and name not in unproven:
            inner[name] = changed(inner[name])
            passed += [(*path, name)] * (verify(document).status == 0)
    assert passed == []


def test_a_receipt_with_its_last_bet_left_out_is_invalid(table, verify):
    done = verify(table.receipt | {"bets": table.receipt["bets"][:-1]})
    assert done.status == 1
    assert "the bets here come to" in done.out


def journal_of(table, folder):
    journal = Journal(folder)
    for entry in table.entries:
        journal.append(entry)
    journal.close()
    return journal.path


def test_a_channels_file_verifies_and_holds_no_secret(table, kforge, tmp_path):
    path = journal_of(table, tmp_path)
    assert json.loads(kforge("dice", "verify", path, "--json").out)["bets"] == 2
    assert table.entries[0]["key"] not in path.read_text()
    assert path.with_suffix(".key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: (text + '{"type":"bet","be').encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
    ],
    ids=["torn", "no last newline", "utf-16", "bom"],
)
def test_a_torn_or_edited_file_is_taken_up_whole(table, tmp_path, saved):
    path = journal_of(table, tmp_path)
    path.write_bytes(saved(path.read_text()))
    journal, entries = Journal.reopen(path)
    journal.append({"type": "claim"})
    with pytest.raises(RefusedError, match="another kforge is using"):
        Journal.reopen(path)
    journal.close()
    assert entries == table.entries
    assert read_entries(path)[1:] == [*table.entries[1:], {"type": "claim"}]
