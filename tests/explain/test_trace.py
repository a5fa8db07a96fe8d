import json
from itertools import pairwise
from pathlib import Path

import pytest

from kforge_script import inspect, run_input, trace, trace_script
from kforge_script.covenant import Template
from kforge_script.errors import InputError, UndecidedError
from kforge_script.explain import traces
from kforge_script.script import assemble
from kforge_script.tx import PrivateKey
from tests.engine.test_against_the_node import records
from tests.explain.bets import spend
from tests.explain.spending import SELF_COPYING, spending
from tests.explain.till import add_arguments, till


def data_of(stack):
    return [item.data for item in stack]


def assert_steps_match_the_engine(tx, index):
    """What each step leaves must be what the engine holds when its next instruction starts."""
    held = []

    def note(machine, offset):
        held.append(
            ((machine.stage, offset), machine.stack[:], machine.alt_stack[:], machine.units)
        )

    run = run_input(tx, index, hook=note)
    found = trace(tx, index)
    assert found.run.error == run.error
    following = {place: after for (place, *_), after in pairwise(held)}
    for step in found.steps:
        if after := following.get((step.stage, step.offset)):
            (stage, _), stack, alt_stack, units = after
            admitted = (
                [b"\x01"] if (step.stage, stage) == ("output script", "redeem script") else []
            )
            assert data_of(step.stack) == stack + admitted
            assert (data_of(step.alt_stack), step.units) == (alt_stack, units)
    if found.outcome == "passes" and found.steps:
        assert data_of(found.steps[-1].stack) == run.stack
    return found


def test_steps_match_the_engine_on_the_nodes_recorded_cases():
    cases = records(Path(__file__).parents[2] / "vectors/engine.jsonl.gz")[::8]
    runs = [(tx, index) for tx, node in cases for index in range(len(node.get("inputs", ())))]
    assert len(runs) > 50
    for tx, index in runs:
        found = assert_steps_match_the_engine(tx, index)
        assert (found.run.error or "input") in found.text()


@pytest.mark.parametrize("branch", ["DICE_JOIN", "PLAYER_REVEAL", "HOUSE_REVEAL_LOSE"])
def test_naming_items_does_not_disturb_them(branch):
    assert assert_steps_match_the_engine(spend(branch, "signed"), 0).outcome == "passes"


def test_names_follow_rolls_and_pictures():
    steps = trace(spend("HOUSE_REVEAL_WIN")).steps
    rolled = next(step for step in steps if step.opcode.name == "OpRoll")
    assert [item.name for item in rolled.stack] == [
        "revealed",
        "slot",
        "player",
        "house",
        "house_seed",
    ]
    compared = next(step for step in steps if step.opcode.name == "OpLessThan")
    assert [item.name for item in steps[compared.number - 1].stack[-2:]] == ["roll", "threshold"]
    assert "OpLessThan" in compared.site.place.text


def paying_the_house(tx):
    return tx.with_output(0, script=inspect(tx).inputs[0].values["house"])


CHEATS = [
    ("PLAYER_REVEAL", lambda tx: tx.with_witness(0, 0, bytes(33)), "the seed is 32 bytes"),
    ("PLAYER_REVEAL", lambda tx: tx.with_witness(0, 0, bytes(32)), "the seed opens the player's"),
    ("DICE_JOIN", lambda tx: tx.with_witness(0, 0, b"x"), "the commitment is 32 bytes"),
    ("HOUSE_REVEAL_WIN", paying_the_house, "the output pays the right script"),
    ("HOUSE_REVEAL_LOSE", lambda tx: tx.with_output(0, amount=5), "the output pays the exact"),
    ("HOUSE_REVEAL_TIMEOUT", lambda tx: tx.with_input(0, sequence=9), "the window has passed"),
    ("PLAYER_REVEAL_TIMEOUT", lambda tx: tx.with_output(1, amount=5), "output 1 is the house's"),
]


@pytest.mark.parametrize(("branch", "cheat", "words"), CHEATS, ids=[each[2] for each in CHEATS])
def test_a_cheat_is_explained_in_the_templates_words(branch, cheat, words):
    found = trace(cheat(spend(branch)))
    assert found.anatomy.branch == branch
    assert found.failure.requirement.text.startswith(words)
    first, second = found.failure.values
    assert first.data != second.data
    assert words in found.text().splitlines()[1]


def test_a_failure_leads_with_its_two_values_and_ends_with_the_last_steps():
    found = trace(spend("PLAYER_REVEAL").with_witness(0, 0, bytes(33)))
    assert found.failure.comparison == "Size(player_seed)=33 must equal 32"
    assert "the last 8 of" in found.text()
    assert "OpBlake2b" not in found.text()
    assert "OpBlake2b" in found.text(last=1_000)


@pytest.mark.parametrize(
    ("script", "comparison"),
    [
        ("5 3 OpLessThan OpVerify 1", "5 must be less than 3"),
        ("1 3 OpLessThan OpNot OpDup OpNip", "1 must be at least 3"),
        ("2 2 OpEqual 7 8 OpNumEqual OpBoolAnd", "7 must equal 8"),
        ("6 OpTxOutputCount OpEqualVerify 1", "TxOutputCount=1 must equal 6"),
        ("50 OpCheckLockTimeVerify 1", "lockTime=0 must be at least 50"),
    ],
)
def test_a_false_is_followed_back_to_its_comparison(script, comparison):
    assert trace(spending(script)).failure.comparison == comparison


def test_a_bad_signature_is_blamed_though_the_script_runs_on():
    key, other = PrivateKey.generate(), PrivateKey.generate()
    htlc = Template.load("htlc").compile(
        receiver=key.public, sender=other.public, digest=bytes(32), delay=5
    )
    tx = spending(htlc.script, assemble(f"0x{'11' * 64}01")).with_input(0, sequence=5)
    failure = trace(tx).failure
    assert failure.requirement.text == "the sender has signed"
    assert [item.name for item in failure.values] == ["sig", "sender"]


def test_an_artifact_names_the_stack():
    contract = till()
    tx = spending(contract.bytecode, contract.build_sig_script("add", add_arguments(99)))
    failure = trace(tx, artifacts=[contract]).failure
    assert failure.comparison == "Add(n,count)=106 must be less than 100"


def test_running_out_of_units_stops_the_steps_where_the_node_stops():
    found = trace(spending(f"0x{'00' * 1000} " + "OpDup OpDrop " * 20, budget=0))
    assert found.failure.error == "ExceededCommittedScriptUnits"
    assert found.steps[-2].units <= found.limit < found.steps[-1].units < found.run.script_units


def test_a_script_alone():
    found = trace_script("OpToAltStack OpIf 7 OpElse 8 OpEndIf", [0, 5])
    assert [step.text for step in found.steps] == [
        "OpToAltStack",
        "OpIf",
        "OpElse",
        "Op8",
        "OpEndIf",
    ]
    assert repr(found.steps[-1]) == "Step(4, byte 5, OpEndIf, [8] | [5])"
    assert [step.number for step in found.steps[::-2]] == [4, 2, 0]
    assert (found.outcome, trace_script("1 2 OpNop").outcome) == ("passes", "ends")
    assert trace_script("OpTxInputCount").outcome == "undecided"


def test_a_malformed_script_runs_up_to_the_bad_byte():
    found = trace(spending(bytes.fromhex("5176054142")))
    assert [step.text for step in found.steps[-3:]] == ["Op1", "OpDup", "OpData5"]
    assert found.failure.error == "MalformedPush"


def test_an_input_that_cannot_run():
    with pytest.raises(InputError, match="no input 1"):
        trace(spending("1"), 1)
    with pytest.raises(UndecidedError, match="UTXO"):
        trace(spending("1").with_input(0, coin=None))


def test_records_hold_each_long_item_once():
    tx = spending(SELF_COPYING)
    assert len(SELF_COPYING) > 175_000
    steps = list(trace(tx).records())
    items = {key: item["hex"] for step in steps for key, item in step.get("items", {}).items()}
    assert sorted(items.values()) == sorted(
        [SELF_COPYING.hex(), tx.inputs[0].signature_script.hex()]
    )
    assert max(step["depth"] for step in steps) == 201
    assert len(json.dumps(steps)) < 8_000_000
    assert steps[-1]["error"] == "EvalFalse"


def test_past_a_limit_only_the_start_of_a_long_item_is_kept(monkeypatch):
    monkeypatch.setattr(traces, "MAX_KEPT", 1_500)
    steps = trace_script("OpDup OpInvert", [bytes(1_000)]).records()
    kept = [(i["size"], len(i["hex"]) // 2) for step in steps for i in step["items"].values()]
    assert kept == [(1_000, 1_000), (1_000, 80)]


@pytest.mark.parametrize(
    "call",
    [
        lambda: trace_script(5),
        lambda: trace("{}"),
        lambda: trace_script("Op1", templates="htlc"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call):
    with pytest.raises(InputError, match=r"not (int|str)"):
        call()
