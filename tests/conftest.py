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

SHARED = Path(__file__).resolve().parents[2] / "shared"


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not on PATH; .ci/run installs it")


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files, which sits beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public test files are not in ../shared")
    return SHARED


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
