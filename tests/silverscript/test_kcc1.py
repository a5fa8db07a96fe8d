"""Values as bytes: written as the SDK writes them, and read only in KCC-1's one form."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kaspa.experimental import silverscript

from kforge_script import Ledger, Template, inspect, kas
from kforge_script.contract.values import to_json
from kforge_script.errors import InputError
from kforge_script.script import push

TEXT = """contract All(int n0, bool b0, string s0, int[] l0) {
    struct Point { byte[2] id; bool on; }
    struct Parcel { Point at; string label; }
    int n = n0; bool b = b0; string s = s0; int[] l = l0;
    entry go(int i, bool f, byte y, byte[] d, int[2][] m, Parcel p, Point[] ps) { require(i != 0); }
    entry points(Point[] ps) { require(ps.length >= 0); }
    entry number(int i) { require(i != 0); }
    entry flag(bool f) { require(f); }
    entry flags(bool[2] fs) { require(fs[0]); }
}"""
ALL = Template.parse(TEXT, "all")
START = ALL.compile(n0=0, b0=False, s0="", l0=[])

ints = st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(-2, 130)
points = st.fixed_dictionaries({"id": st.binary(min_size=2, max_size=2), "on": st.booleans()})
ARGUMENTS = {
    "i": ints,
    "f": st.booleans(),
    "y": st.binary(min_size=1, max_size=1),
    "d": st.binary(max_size=80),
    "m": st.lists(st.lists(ints, min_size=2, max_size=2), max_size=2),
    "p": st.fixed_dictionaries({"at": points, "label": st.text(max_size=5)}),
    "ps": st.lists(points, max_size=3),
}
QUICK = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@QUICK
@given(st.fixed_dictionaries(ARGUMENTS))
def test_arguments_are_the_sdk_s_bytes(arguments):
    spend = START.unlock(Ledger().fund(START, kas(1)), "go", **arguments)
    compiled = silverscript.compile(TEXT, [0, False, "", []])
    theirs = compiled.build_sig_script("go", [arguments[name] for name in ARGUMENTS])
    assert spend.signature_script() == theirs + push(compiled.bytecode)
    [go] = [each for each in START.contract.branches if each.name == "go"]
    for field in go.arguments[3:]:
        typed = to_json(arguments[field.name])
        text = typed if isinstance(typed, str) else json.dumps(typed)
        assert field.accept(field.from_text(text)) == arguments[field.name]


@QUICK
@given(ints, st.booleans(), st.text(max_size=90), st.lists(ints, max_size=40))
def test_state_of_any_length_is_the_sdk_s_bytes_and_reads_back(n, b, s, numbers):
    state = {"n": n, "b": b, "s": s, "l": numbers}
    script = silverscript.compile(TEXT, [*state.values()]).bytecode
    assert START.with_values(**state).script == script
    artifact = Template.load(silverscript.compile(TEXT, [0, False, "", []]))
    assert artifact.source.recognise(script).state == ALL.source.recognise(script).state == state


ZERO = "08" + "00" * 8


@pytest.mark.parametrize(
    "state",
    [
        f"{ZERO} 51 00 00",  # a bool as a small number
        f"{ZERO} 4c0101 00 00",  # a longer push than needed
        f"{ZERO} 00 00 00",  # an empty bool
        f"{ZERO} 0102 00 00",  # a bool of 2
        "0107 0100 00 00",  # a short int
        "080000000000000080 0100 00 00",  # negative zero
        f"{ZERO} 0100 00",  # a field missing
        f"{ZERO} 0100 00 00 00",  # one too many
        f"{ZERO} 0100 00 09aa",  # a push cut short
        f"{ZERO} 0100 00 4d02",  # a length cut short
        f"{ZERO} 0100 00 76",  # no push
        f"{ZERO} 0100 01ff 00",  # not UTF-8
        f"{ZERO} 0100 00 0100",  # part of an int
    ],
)
def test_state_in_any_other_form_is_not_recognised(state):
    def with_state(pushes):
        return START.script.replace(bytes.fromhex(f"{ZERO} 0100 00 00"), bytes.fromhex(pushes), 1)

    assert ALL.source.recognise(with_state(f"{ZERO} 0101 00 00")).state["b"] is True
    assert ALL.source.recognise(with_state(state)) is None


def notes(entry, pushes):
    [tag] = [b.witness[-1].constant for b in START.contract.branches if b.name == entry]
    witness = bytes.fromhex(pushes) + push(tag) + push(START.script)
    [view] = inspect(witness, templates=[ALL]).inputs
    return [*view.anatomy.notes, *filter(None, (part.note for part in view.witness))]


@pytest.mark.parametrize(
    ("entry", "right", "wrong"),
    [
        ("number", "0111", "021100"),
        ("number", "00", "0180"),
        ("number", "55", "0105"),
        ("flag", "51", "52"),
        ("flag", "00", "0100"),
        ("flags", "020001", "020002"),
        ("flags", "020001", "03000100"),
        ("points", "02aabb 51", "03aabbcc 51"),
        ("points", "04aabbccdd 020101", "04aabbccdd 51"),
    ],
)
def test_an_argument_in_any_other_form_is_pointed_out(entry, right, wrong):
    assert notes(entry, right) == []
    assert notes(entry, wrong) != []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"i": 2**63}, r"i \(int\) is a number"),
        ({"i": True}, "must be an int"),
        ({"y": b""}, "must have 1 bytes"),
        ({"m": [[1]]}, "item 0 must have 2 items, not 1"),
        ({"p": {"at": {"id": b"a", "on": True}, "label": ""}}, "at id must have 2 bytes"),
        ({"ps": [{"id": b"ab"}]}, "item 0 must be a dict of just id, on"),
    ],
)
def test_a_wrong_value_is_refused_by_its_path(arguments, complaint):
    point = {"id": b"ab", "on": True}
    right = {
        "i": 1,
        "f": True,
        "y": 7,
        "d": b"",
        "m": [],
        "p": {"at": point, "label": ""},
        "ps": [],
    }
    with pytest.raises(InputError, match=complaint):
        START.unlock(Ledger().fund(START, kas(1)), "go", **right | arguments)
