import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from kforge_script.build import build
from kforge_script.covenant import Template
from kforge_script.script import push
from kforge_script.tx import PublicKey, kas
from tests.explain.bets import BRANCHES, bet, spend
from tests.explain.spending import SELF_COPYING, saved, spending
from tests.explain.till import add_arguments, till

COMMAND = [sys.executable, "-m", "kforge_script"]
HOSTILE = "\x1b[2J[bold red]<b>\u202e"
GATE = f'branch open(n: number)\n7 OpEqual require "n is seven {HOSTILE}"\n'


def records(finished):
    return [json.loads(line) for line in finished.out.splitlines()]


@pytest.fixture
def cheat(tmp_path):
    return saved(tmp_path, spend("PLAYER_REVEAL").with_witness(0, 0, bytes(33)))


@pytest.fixture
def gate(tmp_path):
    """A user's template, and a spend that fails it."""
    (tmp_path / "gate.kasm").write_text(GATE, encoding="utf-8")
    tx = spending(Template.parse(GATE).compile().script, b"\x56", 0, f"{HOSTILE}\nfee 0".encode())
    return saved(tmp_path, tx), "--template", tmp_path / "gate.kasm"


def test_inspect_names_each_transaction_of_a_file(kforge, tmp_path):
    found = records(kforge("inspect", saved(tmp_path, *map(spend, BRANCHES)), "--json"))
    assert [each["inputs"][0]["branch"] for each in found] == list(BRANCHES)
    seed = found[2]["inputs"][0]["witness"][0]
    expected = {"name": "player_seed", "offset": 1, "size": 32, "hex": bet("win").player_seed.hex()}
    assert expected.items() <= seed.items()


def test_inspect_takes_hex_and_addresses(kforge):
    covenant = bet("win").room.covenant
    assert (
        str(covenant.address) in kforge("inspect", covenant.script.hex(), "--network", "simnet").out
    )
    assert "dice_room" in kforge("inspect", push(covenant.script).hex()).out
    assert covenant.lock.payload.hex() in kforge("inspect", covenant.address).out
    assert kforge("inspect", covenant.address, "--network", "mainnet").status == 2


@pytest.mark.parametrize("width", [80, 120])
@pytest.mark.parametrize("command", ["inspect", "trace"])
def test_text_fits_the_terminal(kforge, monkeypatch, tmp_path, command, width):
    monkeypatch.setenv("COLUMNS", str(width))
    for branch in BRANCHES:
        for tx in (spend(branch, "signed"), spend(branch).with_output(0, amount=1)):
            assert max(map(len, kforge(command, saved(tmp_path, tx)).out.splitlines())) <= width


def test_trace_leads_with_the_requirement(kforge, cheat):
    finished = kforge("trace", cheat)
    assert finished.status == 1
    assert finished.out.splitlines()[1] == '  requirement "the seed is 32 bytes" fails'
    *_, last = steps = records(kforge("trace", cheat, "--json"))
    assert [step["step"] for step in steps] == list(range(len(steps)))
    assert (last["opcode"], last["stack"][-2:]) == ("OpEqualVerify", ["21", "20"])
    assert (last["error"], last["failure"]["requirement"]) == (
        "VerifyError",
        "the seed is 32 bytes",
    )


def test_trace_chooses_what_fails_or_asks(kforge, tmp_path):
    join = spend("DICE_JOIN")
    both = saved(tmp_path, spend("PLAYER_REVEAL"), join.with_witness(1, 0, b""))
    assert kforge("trace", both).out.startswith("input 1  pubkey  fails")
    assert kforge("trace", both, "--input", 0).status == 0
    assert "PLAYER_REVEAL  passes" in kforge("trace", both, "--transaction", 0).out
    assert "from 0 to 1" in kforge("trace", saved(tmp_path, join, join)).err
    assert kforge("trace", saved(tmp_path, join), "--input", 2).status == 2


def test_coins_come_from_a_file(kforge, tmp_path):
    bare = saved(tmp_path, spend("PLAYER_REVEAL").with_input(0, coin=None))
    assert (kforge("trace", bare).status, "--utxos" in kforge("trace", bare).err) == (3, True)
    coins = saved(tmp_path, spend("DICE_JOIN"), name="coins.json")
    assert kforge("trace", bare, "--utxos", coins).status == 0
    assert "passes" in kforge("inspect", bare, "--utxos", coins).out


def test_check_leads_with_a_shipped_templates_requirement(kforge, cheat):
    (record,) = records(kforge("check", cheat, "--json"))
    assert record["problems"][0]["message"].startswith('requirement "the seed is 32 bytes" fails')


def test_a_check_that_passes_loads_no_templates(tmp_path):
    arguments = ["-X", "importtime", *COMMAND[1:], "check", saved(tmp_path, spend("PLAYER_REVEAL"))]
    finished = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    )
    assert "kforge_script.rules" in finished.stderr
    assert "kforge_script.template" not in finished.stderr


@pytest.mark.parametrize("command", ["inspect", "trace", "check"])
def test_a_users_template_is_used_and_its_text_stays_text(kforge, gate, command):
    out = kforge(command, *gate).out
    assert r"n is seven \x1b[2J[bold red]<b>\u202e" in out
    assert not {"\x1b", "\u202e"} & set(out)
    assert "\nfee 0" not in out


@pytest.mark.parametrize("command", ["inspect", "trace", "check"])
def test_an_artifact_is_used_and_its_text_stays_text(kforge, tmp_path, command):
    artifact = tmp_path / "till.json"
    artifact.write_text(till().artifact_json().replace('"count"', json.dumps("c\x1b\nd")))
    tx = spending(till().bytecode, till().build_sig_script("add", add_arguments(99)))
    out = kforge(command, saved(tmp_path, tx), "--artifact", artifact).out
    assert r"Add(n,c\x1b\nd)" in out
    assert "\x1b" not in out


def on_a_terminal(*arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    reader, writer = pty.openpty()
    environment = inherited | {"TERM": "xterm"} | environment
    subprocess.run([*COMMAND, *arguments], stdout=writer, env=environment, check=False)
    try:
        return os.read(reader, 4_000).decode()
    finally:
        os.close(reader)
        os.close(writer)


def test_only_a_terminal_that_wants_it_gets_colour(gate):
    arguments = ("trace", *gate, "--last", "0")
    coloured = on_a_terminal(*arguments)
    assert "\x1b[1;31m" in coloured
    assert "[bold red]" in coloured
    assert "\x1b[2J" not in coloured
    assert "\x1b" not in on_a_terminal(*arguments, NO_COLOR="1")


def test_a_reader_that_leaves_gets_no_traceback(tmp_path):
    arguments = [*COMMAND, "trace", saved(tmp_path, spending(SELF_COPYING)), "--all"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"input 0")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["inspect", "trace"])
def test_a_long_title_keeps_its_outcome_within_the_width(kforge, monkeypatch, tmp_path, command):
    monkeypatch.setenv("COLUMNS", "80")
    source = "".join(f"branch {letter * 50}(n: number)\n" for letter in "ab") + "7 OpEqual\n"
    (template := tmp_path / f"{'t' * 70}.kasm").write_text(source)
    file = saved(tmp_path, spending(Template.parse(source).compile().script, b"\x57"))
    lines = kforge(command, file, "--template", template).out.splitlines()
    [title] = [line for line in lines if line.startswith("input 0")]
    assert (len(title), title[-6:]) == (80, "passes")


@pytest.mark.parametrize(
    ("file", "words"),
    [("raw-transaction.hex", "transaction  "), ("script.bin", "Op"), ("inscription.hex", '"}"')],
)
def test_other_tools_files_are_shown_whole(kforge, file, words):
    finished = kforge("inspect", Path(__file__).parents[1] / "faults/cases" / file, "--all")
    assert (finished.status, words in finished.out) == (0, True)


def test_a_draft_is_unsigned_and_does_not_fail(kforge, tmp_path, ledger, alice, bob):
    coins = [ledger.fund(alice, kas(2))]
    draft = build(payer=PublicKey(alice.public), coins=coins, change=bob.address)
    assert "input 0  pubkey  unsigned" in kforge("inspect", saved(tmp_path, draft)).out


def test_a_script_that_cannot_be_silverscript_does_not_load_that_front_end():
    arguments = [sys.executable, "-X", "importtime", *COMMAND[1:], "inspect", "5151935287"]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "kforge_script.template" in imported
    assert "silverscript" not in imported
