import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kaspa import Opcodes

from kforge_script.errors import InputError
from kforge_script.script import OPCODES, assemble, disassemble, push, pushed_items
from kforge_script.script.instructions import push_with

pushes = st.builds(push_with, st.sampled_from([0x4C, 0x4D, 0x4E]), st.binary(max_size=255))
pieces = st.one_of(st.binary(max_size=3), st.binary(max_size=300).map(push), pushes)


@settings(max_examples=300)
@given(st.one_of(st.binary(), st.lists(pieces).map(b"".join)))
def test_any_bytes_survive_the_round_trip(script):
    assert assemble(disassemble(script)) == script


def test_every_opcode_and_every_push_of_one_byte_survive_it():
    heads = (b"", b"\x01", b"\x4c", b"\x4c\x01")
    for script in (head + bytes([code]) for head in heads for code in range(256)):
        assert assemble(disassemble(script)) == script


@given(st.text())
def test_any_text_assembles_or_is_refused(text):
    try:
        assert isinstance(assemble(text), bytes)
    except InputError as error:
        assert str(error).startswith("line ")  # noqa: PT017 - either outcome is right


@given(st.lists(st.binary(max_size=300)))
def test_pushed_items_come_back(items):
    assert pushed_items(b"".join(map(push, items))) == items


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("0 -1 1 16 17 -2 1_000", "004f5160 0111 0182 02e803"),
        ("0x 0x05 0x00 0XAB <abcd>", "00 55 0100 01ab 02abcd"),
        ('"a #b" # a comment\r\n OpDrop', "0461202362 75"),
        ("OpCheckSig OP_CHECKSIG checksig OpTrue", "acacac51"),
        ("OpPushData2 0xff OpData1 0x05 raw:4c", "4d0100ff 0105 4c"),
    ],
)
def test_spellings(text, script):
    assert assemble(text) == bytes.fromhex(script)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\nOpChekSig", "line 2: .* did you mean OpCheckSig"),
        ("0xabc", "odd number"),
        ("9223372036854775808", "does not fit"),
        ("OpData2 0xff", "cannot push 1 bytes"),
        ("OpPushData1", "needs its data"),
        ("0x" + "00" * 1_000_000, "longer than the limit"),
    ],
    ids=["typo", "odd hex", "large number", "wrong size", "no data", "too long"],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        assemble(text)


def test_opcodes_have_the_sdk_s_names():
    theirs = {name: getattr(Opcodes, name).value for name in dir(Opcodes) if name.startswith("Op")}
    assert len(theirs) == 256
    renamed = {name for name, code in theirs.items() if OPCODES[code].name != name}
    # The SDK has no name yet for OpOutputAuthorizingInput.
    assert renamed == {"OpFalse", "OpTrue", "OpUnknown214"}
