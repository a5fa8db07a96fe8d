"""Proofs from the node's own tests, read where Cargo unpacked them to build the reference."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from kforge_script.engine import run_input
from kforge_script.script import encode_number
from tests.conftest import installed
from tests.engine.spends import redeeming
from tools.fuzz.compare import disagreements
from tools.fuzz.values import Draw
from tools.reference_engine import PROGRAM, judge

RISC0_FILES = "claim control_index control_digests seal journal image control_id hashfn"


def groth16(folder):
    source = (folder / "helpers.rs").read_text()
    key, proof, *inputs = map(bytes.fromhex, re.findall(r'decode\("([0-9a-f]+)"\)', source))
    return [*reversed(inputs), encode_number(len(inputs)), proof, key, b"\x20"]


def risc0(folder):
    files = [folder / f"data/succinct.{name}.hex" for name in RISC0_FILES.split()]
    return [*(bytes.fromhex(file.read_text()) for file in files), b"\x21"]


@pytest.fixture(params=[groth16, risc0])
def proof(request):
    installed(PROGRAM)
    cargo = Path(os.environ.get("CARGO_HOME", "~/.cargo")).expanduser()
    found = cargo.glob("registry/src/*/kaspa-txscript-2.1.0/src/zk_precompiles/tests")
    return request.param(next(found, None) or pytest.skip("Cargo has not unpacked kaspa-txscript"))


def test_a_real_proof_passes_at_the_node_s_price(proof):
    tx = redeeming("OpZkPrecompile", proof)
    [node] = judge([tx])[0]["inputs"]
    run = run_input(tx, 0)
    assert (node["error"], run.error, run.assumptions) == (None, None, ())
    assert run.script_units == node["scriptUnits"]


def test_one_changed_bit_in_any_operand_is_refused_as_the_node_refuses_it(proof):
    cases = [
        redeeming(
            "OpZkPrecompile", [*proof[:at], bytes([item[0] ^ 1]) + item[1:], *proof[at + 1 :]]
        )
        for at, item in enumerate(proof)
    ]
    for tx, theirs in zip(cases, judge(cases), strict=True):
        assert run_input(tx, 0).error == theirs["inputs"][0]["error"] == "ZkIntegrity"


def test_faults_beside_a_real_proof_are_the_node_s(proof):
    draw = Draw(0)
    cases = [redeeming("OpZkPrecompile OpNot", proof)]
    cases += [redeeming("OpZkPrecompile", proof, budget=each) for each in (1399, 1400, 1549, 2499)]
    for place in [*range(len(proof))] * 2:
        damaged = [*proof[:place], draw.damage(proof[place]), *proof[place + 1 :]]
        cases.append(redeeming("OpZkPrecompile", damaged))
    for tx, theirs in zip(cases, judge(cases), strict=True):
        assert disagreements(tx, theirs, Counter()) == []
