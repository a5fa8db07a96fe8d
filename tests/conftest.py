import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from kforge_script.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", max_examples=10_000, deadline=None, database=None)
settings.load_profile("seeded")

# Examples call `kforge`, `pytest` and `python`, and must get those of this environment.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# Our own recordings of the node: its engine, its verdicts, and one transaction in four formats.
RECORDINGS = Path(__file__).parent / "recordings"

# Other projects' files are not copied into this one. Put them in this folder to run their tests.
_PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "data"
_PUBLISHED = {
    "script_tests.json": "kaspanet/rusty-kaspa, under crypto/txscript/test-data",
    "mainnet-v0-transactions.json": "kaspa-ng/kaspa-rest-server, as helper/tests/test_txs.json",
    "testnet-token-witnesses.json": "Knitser/kascov, under crates/kascov-core/tests/fixtures",
    "v1-genesis-vector.json": "elldeeone/kaspa-x402, under protocol/vectors/tx-v1",
    "pskb-sample.json": "kaspanet/kccs, under kcc-0012/vectors",
    "ketapola-vectors.json": "dinethlive/yantra-gaming, under games/ketapola-dice/fixtures",
}


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on PATH; .ci/run installs it")


def public_file(name):
    if not (_PUBLIC / name).is_file():
        pytest.skip(f"../shared/data lacks {name}, which is published in {_PUBLISHED[name]}")
    return _PUBLIC / name


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def kforge(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        status = main.run([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run
