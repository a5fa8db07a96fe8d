"""Whatever passes the engine takes a path that the audit lists, at a cost within its bounds."""

import gzip
import json

from kforge_script import read_transaction, run_input
from kforge_script.build import Spend, build
from kforge_script.contract.branches import Turns
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.paths import spend_paths
from kforge_script.script import assemble, encode_number, pushed_items
from kforge_script.tx import Coin, Outpoint, Output, ScriptPublicKey, kas
from tests.conftest import RECORDINGS
from tools.fuzz.cases import KNOWN_CHAIN, case_and_input


def is_listed(tx, index):
    """Assert that a passing input's path is listed, and say whether there was one to check."""
    spend = tx.inputs[index]
    run = run_input(tx, index, limit=MAX_UNITS, oracle=KNOWN_CHAIN)
    if run.error or spend.coin.script.version or run.script == b"\x51":
        return False
    items = pushed_items(spend.signature_script)
    hashed = spend.coin.script.kind == "script-hash"
    items = items[:-1] if hashed else items
    turns = Turns(run.script)
    run_input(tx, index, hook=turns, limit=MAX_UNITS, oracle=KNOWN_CHAIN)
    result = spend_paths(run.script)
    paths = [each for each in result.paths if admits(each, items, turns)]
    assert paths, run.script.hex()
    assert not hashed or any(covers(each, run.script_units) for each in paths), run.script.hex()
    return True


def admits(path, items, turns):
    same_way = len(path.witness) == len(items) and path.turns.items() <= turns.items()
    return same_way and all(
        each.admits(item) for each, item in zip(path.witness, items, strict=True)
    )


def covers(path, units):
    return path.least.script_units <= units <= (path.most.script_units if path.most else units)


def test_recorded_inputs():
    with gzip.open(RECORDINGS / "engine.jsonl.gz") as lines:
        cases = [json.loads(line) for line in lines]
    checked = 0
    for case in cases:
        tx = read_transaction(case["transaction"])
        checked += sum(is_listed(tx, index) for index in range(len(tx.inputs)))
    assert checked > 1_000


def test_generated_inputs():
    assert sum(is_listed(*case_and_input(seed)) for seed in range(500, 900)) > 100


def test_a_merged_loop_keeps_every_count(monkeypatch):
    monkeypatch.setattr("kforge_script.paths.walk.CROWD", 2)
    rounds = "Op2Dup OpGreaterThan OpIf Op1Add OpEndIf " * 12
    code = assemble(f"0 {rounds} OpNumEqual")
    coin = Coin(Outpoint(bytes(32), 0), kas(1), ScriptPublicKey.pay_to_script(code))
    assert len(spend_paths(code).paths) == 2
    for count in range(13):
        spend = Spend(coin, (encode_number(count), code))
        assert is_listed(build([spend], [Output(kas("0.9"), coin.script)], checked=False), 0)
