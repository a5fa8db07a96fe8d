"""The limits that the fuzzer seldom or never reaches."""

import pytest

from kforge_script.engine import run_input, run_script
from kforge_script.script import assemble, push
from kforge_script.tx import ScriptPublicKey
from tests.conftest import installed
from tests.engine.spends import redeeming, spend_of
from tools.reference_engine import PROGRAM, judge

TRUE, NOP = assemble("1"), assemble("OpNop")

# Its 20 keys count too, so these 15 bytes are 29 operations.
MULTISIG = assemble("0 0 0 0" + " Op3Dup" * 6 + " 20 OpCheckMultiSig OpDrop OpDrop")


def with_operations(count, ending=b""):
    blocks, rest = divmod(count, 29)
    return spend_of(MULTISIG * blocks + NOP * rest + ending + TRUE)


def of_size(size):
    return push(bytes(size - 7)) + assemble("OpDrop 1")


def reading_an_output_of(size):
    tx = redeeming("0 OpTxOutputSpk OpDrop 1")
    return tx.with_output(0, script=ScriptPublicKey(bytes(size - 2)))


CASES = {
    "longest lock": (lambda: spend_of(of_size(1_000_000)), None),
    "lock too long": (lambda: spend_of(of_size(1_000_001)), "ScriptSize"),
    "lock too dear": (
        lambda: spend_of(of_size(1_000_001), budget=9),
        "ExceededCommittedScriptUnits",
    ),
    "longest witness": (lambda: spend_of(assemble("OpDrop 1"), push(bytes(999_995))), None),
    "witness too long": (lambda: spend_of(TRUE, push(bytes(999_996))), "ScriptSize"),
    "largest output script": (lambda: reading_an_output_of(1_000_000), None),
    "output script too large": (lambda: reading_an_output_of(1_000_001), "ElementTooBig"),
    "most operations": (lambda: with_operations(1_000_000), None),
    "too many operations": (lambda: with_operations(1_000_001), "TooManyOperations"),
    "disabled is not counted": (lambda: with_operations(1_000_000, b"\x8d"), "OpcodeDisabled"),
}


@pytest.mark.parametrize("name", CASES)
def test_limit(name):
    build, error = CASES[name]
    assert run_input(build(), 0).error == error


def test_the_node_ends_them_the_same_way():
    installed(PROGRAM)
    answers = judge(build() for build, _ in CASES.values())
    assert [each["inputs"][0]["error"] for each in answers] == [each for _, each in CASES.values()]


@pytest.mark.parametrize("grower", ["1", "OpDup", "Op2Dup", "Op3Dup", "0x0102", "OpDepth"])
def test_full_stacks_are_seen_at_the_opcode_that_fills_them(grower):
    """The loop counts items only now and then, and the node after every opcode."""
    gain = {"Op2Dup": 2, "Op3Dup": 3}.get(grower, 1)
    for aside in range(3):
        start = assemble("1 OpToAltStack " * aside + "1 1 1")
        fitting = start + assemble(grower) * ((244 - 3 - aside) // gain)
        assert run_script(fitting).error is None
        run = run_script(fitting + assemble(f"{grower} Op2Drop Op2Drop"))
        assert (run.error, run.offset) == ("StackSizeExceeded", len(fitting))
