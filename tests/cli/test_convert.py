import json

import pytest

from kforge_script import read_transaction
from kforge_script.tx import Binding
from tests.formats.samples import as_rest
from tests.rules.spends import payment

BOUND = payment().with_output(0, covenant=Binding(0, b"\x07" * 32))


@pytest.fixture
def convert(kforge, tmp_path):
    def run(transactions, *options):
        path = tmp_path / "rest.json"
        path.write_text(json.dumps([as_rest(tx) for tx in transactions]))
        return kforge("convert", path, *options)

    return run


@pytest.mark.parametrize("format", ["sdk", "rpc", "wasm"])
def test_a_binding_survives_and_an_unknown_is_mentioned_once(convert, format):
    done = convert([BOUND, BOUND], "--to", format)
    assert done.status == 0
    assert [read_transaction(line).outputs for line in done.out.splitlines()] == [BOUND.outputs] * 2
    assert done.err.count("blockDaaScore is not given") == 1


def test_a_transaction_with_missing_fields_is_left_out(convert):
    done = convert([payment(lock_time=5), BOUND], "--json")
    assert done.status == 3
    assert read_transaction(done.out).id == BOUND.id
    assert "line 1 [0]: the source omits sequence" in done.err


def test_only_three_formats_are_written(convert):
    done = convert([BOUND], "--to", "rest")
    assert (done.status, done.out) == (2, "")
