"""Our results beside those of the node's own engine, recorded and live."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from kforge_script.engine import run_input
from kforge_script.engine.loop import IN_TRANSACTION
from kforge_script.engine.machine import EXCEEDED, HANDLERS
from kforge_script.formats import read_transaction
from kforge_script.script import CODES
from kforge_script.tx import HashType
from tests.conftest import RECORDINGS, installed
from tools.fuzz.cases import case
from tools.fuzz.compare import disagreements, fuzz, whole_pairs
from tools.fuzz.coverage import PASSED, features, gaps
from tools.reference_engine import PROGRAM, native_microseconds


def records(path):
    with gzip.open(path) as lines:
        rows = map(json.loads, lines)
        return [(read_transaction(row["transaction"]), row["expected"]) for row in rows]


@pytest.fixture(scope="module")
def recorded():
    return records(Path(__file__).parents[2] / "vectors/engine.jsonl.gz")


def all_disagreements(recorded):
    return [each for tx, expected in recorded for each in disagreements(tx, expected, Counter())]


def test_the_recorded_cases_agree(recorded):
    assert all_disagreements(recorded) == []


def test_the_recorded_cases_pass_and_fail_every_opcode_and_sign_in_every_way(recorded):
    runs = [(tx, index) for tx, node in recorded for index in range(len(node.get("inputs", ())))]
    found = {feature for run in runs for feature in features(*run)}
    assert gaps(found) == []
    assert found >= {
        (f"{name} of hash type {hash_type} in version {version}", PASSED)
        for name in ("OpCheckSig", "OpCheckSigECDSA")
        for hash_type in HashType
        for version in (0, 1)
    }


def test_the_comparison_notices_a_wrong_opcode(recorded):
    code = CODES["OpMin"]
    IN_TRANSACTION[code] = HANDLERS[CODES["OpMax"]]
    try:
        assert all_disagreements(recorded)
    finally:
        IN_TRANSACTION[code] = HANDLERS[code]


def test_a_seed_always_gives_the_same_case(recorded):
    assert [case(seed).hash for seed in range(300)] == [tx.hash for tx, _ in recorded[:300]]


def test_three_thousand_more_recorded_cases_agree():
    cases = records(RECORDINGS / "engine.jsonl.gz")
    assert len(cases) == 3000
    for tx, expected in cases:
        assert [pair for pair in whole_pairs(tx, expected) if pair[1] != pair[2]] == []
        for index, node in enumerate(expected.get("inputs", ())):
            run = run_input(tx, index)
            assert (run.error, run.assumptions) == (node["error"], ()), tx
            # They were recorded under the input's limit, and we measure without it.
            assert run.error == EXCEEDED or run.script_units == node["scriptUnits"], tx


def test_fresh_cases_agree_with_the_live_engine():
    installed(PROGRAM)
    tally = Counter()
    assert list(fuzz(range(10**9, 10**9 + 5000), tally)) == []
    assert tally["transactions"] == 5000


def test_the_live_engine_can_be_timed():
    installed(PROGRAM)
    assert [type(each) for each in native_microseconds([case(0)])] == [float]
