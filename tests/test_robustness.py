"""Whatever a parser is given, only our own errors come out, and soon.

For a long run, pass `--hypothesis-profile=long`. Assembly and templates are fuzzed beside their
other tests.
"""

import copy
import json
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kforge_script import Address, KforgeError, check, dice, inspect, run_script, trace_script
from kforge_script.audit import audit
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.formats import Fields, read_transaction, write_transaction
from kforge_script.paths import spend_paths
from kforge_script.script import push
from kforge_script.silverscript.artifact import read_artifacts
from kforge_script.tx import Outpoint, ScriptPublicKey, kas
from tests.explain.till import till

BET = dice.play_demo(dice.Terms(), "win")
GONE = object()
ODD_VALUES = st.one_of(
    st.sampled_from([GONE, None, True, [], {}, [[]], [None], "", "0x", "-1", "1e9", "\ud800", "٣"]),
    st.sampled_from([-1, 0, 1, 255, 256, 2**16, 2**32, 2**63, 2**64 - 1, 2**64, 10**400]),
    st.integers(),
    st.floats(),
    st.text(max_size=8),
    st.binary(max_size=40).map(bytes.hex),
)


def places(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@st.composite
def damaged(draw, *documents):
    document = copy.deepcopy(draw(st.sampled_from(documents)))
    for _ in range(draw(st.integers(1, 3))):
        *path, last = draw(st.sampled_from(list(places(document))))
        parent = document
        for key in path:
            parent = parent[key]
        if (value := draw(ODD_VALUES)) is GONE:
            del parent[last]
        else:
            parent[last] = copy.deepcopy(value)
    return document


@given(
    damaged(
        *(write_transaction(tx, s) for tx in BET.transactions[1:3] for s in ("sdk", "rpc", "wasm"))
    )
)
def test_a_damaged_transaction(document):
    with suppress(KforgeError):
        tx = read_transaction(document)
        assert json.loads(json.dumps(check(tx).to_dict()))["verdict"] in (
            "accept",
            "reject",
            "undecided",
        )
        inspect(tx).text()
        dice.verify(BET.room, [*BET.transactions, tx])


@given(damaged(room_record(BET.room)))
def test_a_damaged_room_is_refused_or_is_the_same_room(document):
    with suppress(KforgeError):
        room = room_from(Fields(document))
        if dice.verify(room).valid:
            assert room.covenant.script == BET.room.covenant.script


@given(damaged(json.loads(till().artifact_json())))
def test_a_damaged_artifact(document):
    with suppress(KforgeError):
        assert inspect(till().bytecode, artifacts=read_artifacts(document)).text()


@given(st.integers(0, 70), st.text(max_size=3), st.integers(0, 3))
def test_a_damaged_address_is_never_another_address(position, text, cut):
    good = str(BET.room.house)
    with suppress(KforgeError):
        assert Address.parse(good[:position] + text + good[position + cut :]) == BET.room.house


@given(st.text("0123456789abcdefx:.,-e٣ ", max_size=80) | st.text())
def test_typed_values(text):
    for parse in (
        kas,
        Outpoint.parse,
        Address.parse,
        lambda text: dice.quote(dice.Terms(multiplier=text)),
    ):
        with suppress(KforgeError):
            assert parse(text) is not None


@given(st.lists(st.integers(0x4C, 0xDA) | st.integers(0, 4), max_size=40).map(bytes))
def test_any_script_can_be_run_traced_inspected_and_walked(script):
    run = run_script(script, [1, 2, 3], BET.transactions[1])
    assert run.error is None or run.offset <= len(script)
    assert trace_script(script, [1, 2, 3]).text()
    with suppress(KforgeError):
        inspect(script).text()
        spend_paths(script)


@pytest.mark.slow
@settings(max_examples=150)
@given(st.lists(st.integers(0x4C, 0xDA) | st.integers(0, 4), max_size=12).map(bytes))
def test_any_script_can_be_audited(script):
    assert audit(script).to_dict()["bounds"]


def spend_of(script_hex):
    script, record = bytes.fromhex(script_hex), write_transaction(BET.transactions[2])
    record["inputs"][0]["signatureScript"] = push(script).hex()
    record["inputs"][0]["utxo"]["scriptPublicKey"]["script"] = ScriptPublicKey.pay_to_script(
        script
    ).script.hex()
    return json.dumps(record)


DOUBLING_FRAGMENTS = "".join(f"fragment f{n}\n@f{n + 1} @f{n + 1}\nend\n" for n in range(30))
BOMBS = {
    "an item doubled forever": ("check", "tx.json", spend_of("0155" + "767e" * 100), "no budget"),
    "a push that claims 2 GB": ("check", "tx.json", spend_of("4effffff7f00"), "2,147,483,647"),
    "deeply nested JSON": ("check", "tx.json", "[" * 1_000_000 + "]" * 1_000_000, "nest"),
    "a deeply nested room": ("dice verify", "room.json", '{"a":' * 500_000, "nest"),
    "a self-expanding template": (
        "compile",
        "bomb.kasm",
        f"branch spend()\n@f0\n{DOUBLING_FRAGMENTS}fragment f30\nOp1\nend\n",
        "expands",
    ),
}
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from kforge_script.cli.main import main
main()
"""


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_within_a_gigabyte(name, tmp_path):
    pytest.importorskip("resource")
    command, file, text, cause = BOMBS[name]
    (tmp_path / file).write_text(text)
    arguments = [sys.executable, "-c", CAPPED, *command.split(), tmp_path / file]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert cause in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
