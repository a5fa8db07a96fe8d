import json

import pytest

from kforge_script import Template, kas
from kforge_script.errors import InputError
from kforge_script.frontends import source_of
from kforge_script.script import pushed_items
from tests.explain.till import OWNER, add_arguments, till

CONTRACT = source_of(till()).compile({})


def decoded(name, arguments):
    *items, tag = pushed_items(till().build_sig_script(name, arguments))
    [entry] = [each for each in CONTRACT.branches if each.witness[-1].constant == tag]
    assert entry.name == name
    return {f.name: f.read(item) for f, item in zip(entry.witness[:-1], items, strict=True)}


def test_arguments_read_back_from_the_sdks_witness():
    assert decoded("add", add_arguments()) == {
        "n": 3,
        "p.a": 1,
        "p.b": b"abcd",
        "ps.a": [1, -300],
        "ps.b": [b"abcd", b"efgh"],
        "note": "hi",
        "f": True,
    }


def test_state_is_a_struct_too():
    state = {"count": 9, "owner": OWNER, "open": False, "two": [5, 6]}
    assert decoded("replace", [state]) == {f"next.{key}": value for key, value in state.items()}


def test_other_state_matches_and_other_code_does_not():
    state = CONTRACT.source.recognise(till(count=-8).bytecode).values
    assert state == {"count": -8, "owner": OWNER, "open": True, "two": [1, -2]}
    assert CONTRACT.source.recognise(till(limit=101).bytecode) is None
    assert CONTRACT.source.recognise(till().bytecode + b"\x61") is None


def test_opcodes_in_place_of_state_do_not_match():
    script = bytearray(till().bytecode)
    start = min(CONTRACT.source_map)
    script[start : start + 9] = b"\x51" + b"\x61" * 8
    assert CONTRACT.source.recognise(bytes(script)) is None


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("schema_version", 2, "schema 2"),
        ("contracts", {}, "no contract"),
        ("structs", {}, "names no struct"),
        ("structs.Pair.fields.0.type", {"kind": "struct", "name": "Pair"}, "contains itself"),
        ("structs.Pair.fields.0.type", {"kind": "float"}, "no type"),
        ("contracts.Till.compiled.bytecode", [256], "from 0 to 255"),
        ("contracts.Till.compiled.state_span.len", 3, "does not hold"),
        ("contracts.Till.entries.add.dispatch_tag", "00", "4 bytes"),
    ],
)
def test_a_bad_artifact_is_refused_with_the_cause(path, value, complaint):
    document = parent = json.loads(till().artifact_json())
    *keys, last = path.split(".")
    for key in keys:
        parent = parent[int(key) if key.isdigit() else key]
    parent[last] = value
    with pytest.raises(InputError, match=complaint):
        source_of(document)


def with_entries(**entries):
    document = json.loads(till().artifact_json())
    document["contracts"]["Till"]["entries"] = entries
    return document


@pytest.mark.parametrize(
    "item", [{"kind": "string"}, {"kind": "fixed_bytes", "len": 0}, {"kind": "bytes"}]
)
def test_an_array_needs_items_of_a_fixed_width(item):
    parameter = {"name": "a", "type": {"kind": "dynamic_array", "item": item}}
    with pytest.raises(InputError, match="need a fixed width"):
        source_of(with_entries(go={"dispatch_tag": "00000001", "params": [parameter]}))


def test_two_entries_cannot_share_a_tag():
    entry = {"dispatch_tag": "00000001", "params": []}
    with pytest.raises(InputError, match="another entry's too"):
        source_of(with_entries(one=entry, two=entry))


def test_damaged_code_is_not_given_an_address():
    document = json.loads(till().artifact_json())
    document["contracts"]["Till"]["compiled"]["bytecode"][-2] ^= 1
    with pytest.raises(InputError, match="template hash is wrong"):
        source_of(document).compile({})


def test_an_older_compiler_s_artifact_is_spent(ledger, alice):
    inputs = [{"name": "s", "type_name": "sig"}]
    document = {
        "contract_name": "Box",
        "script": [32, *alice.public, 172],
        "without_selector": True,
    }
    box = Template.load(document | {"abi": [{"name": "open", "inputs": inputs}]}).compile()
    ledger.confirm(box.spend(ledger.fund(box, kas(1)), "open", s=alice, to=alice.address))
