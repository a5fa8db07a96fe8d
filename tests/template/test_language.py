"""What templates compile to. The expected bytes are written out from the opcode numbers."""

from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kforge_script.errors import InputError
from kforge_script.frontends import parse_source, source_of
from kforge_script.template import recognise
from kforge_script.tx import Address, PrivateKey, ScriptPublicKey

KEY = PrivateKey(b"\x01" * 32)
SCRIPT_ADDRESS = Address.of(ScriptPublicKey.pay_to_script(b"\x51"), "simnet")
MAINNET_ADDRESS = Address.of(KEY.address.script, "mainnet")

SAMPLE = """\
# Every part of the language. Déjà vu.
state count: int64
param limit: number
param tag: bytes
option strict

branch up(step: number, choice: bool = 1)
branch quit(choice: bool = 0) when not strict

OpIf                                    -> up | quit
    $count OpAdd @below_limit           require "the count stays low"
OpElse
    { $tag @below_limit } size(self)    [quoted size]
    OpNip size(@below_limit) OpAdd
OpEndIf

fragment below_limit
    when strict
        $limit OpLessThan
    otherwise
        $limit OpLessThanOrEqual
    end
end
"""
VALUES = {"count": 1, "limit": 300, "tag": b"ab"}
COMPILED = "63 080100000000000000 93 022c01a1 67 07026162022c01a1 011e 77 54 93 68"


def script_of(code, **values):
    return parse_source(f"branch go()\n{code}").compile(values, "simnet").script.hex()


def pushed(kind, value, role="param"):
    return script_of(f"{role} x: {kind}\n$x", x=value)


def test_the_sample_compiles_to_what_is_written():
    contract = parse_source(SAMPLE).compile(VALUES)
    assert contract.script == bytes.fromhex(COMPILED)
    lines = [site.place.line for site in contract.source_map.values()]
    assert (lines[0], lines[-1], contract.site(11).place.line) == (10, 15, 21)
    assert contract.site(14).requirement.text == "the count stays low"
    assert contract.site(15).requirement is None


def test_an_option_chooses_code_and_branches():
    contract = parse_source(SAMPLE).compile(VALUES | {"strict": True})
    assert contract.script == bytes.fromhex(COMPILED.replace("a1", "9f"))
    assert [branch.name for branch in contract.branches] == ["up"]


@pytest.mark.parametrize("padding", [*range(9, 16), *range(120, 126), *range(32_758, 32_764)])
def test_a_size_counts_its_own_push(padding):
    script = bytes.fromhex(script_of(f"0x{'ee' * padding} OpDrop size(self)"))
    size_push = script[script.rindex(b"\xee\x75") + 2 :]
    small = len(size_push) == 1
    assert len(script) == (
        size_push[0] - 0x50 if small else int.from_bytes(size_push[1:], "little")
    )


@pytest.mark.parametrize(
    ("role", "kind", "value", "expected"),
    [
        ("state", "int64", -1, "080100000000000080"),
        ("state", "int64", 0, "080000000000000000"),
        ("state", "bytes1", b"\x00", "0100"),
        ("state", "bytes1", b"\x05", "0105"),
        ("state", "bool", False, "00"),
        ("state", "bool", True, "51"),
        ("param", "bytes", b"\x00", "0100"),
        ("param", "bytes", b"", "00"),
        ("param", "number", -1, "4f"),
        ("param", "sompi", 128, "028000"),
        ("param", "pubkey", KEY, "20" + KEY.public.hex()),
        ("param", "pubkey", KEY.address, "20" + KEY.public.hex()),
        ("param", "ecdsa_pubkey", KEY.ecdsa, "21" + KEY.ecdsa.public.hex()),
        ("state", "key_address", str(KEY.address), f"24000020{KEY.public.hex()}ac"),
    ],
)
def test_values_become_these_pushes(role, kind, value, expected):
    assert pushed(kind, value, role) == expected


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("bytes32", bytes(31), "must have 32 bytes, not 31"),
        ("bytes32", bytes(33), "must have 32 bytes, not 33"),
        ("bytes32", "00" * 32, "must be bytes, not a value of type str"),
        ("bytes", 5, "must be bytes"),
        ("pubkey", bytes(32), "not a point on the curve"),
        ("pubkey", KEY.ecdsa, "must have 32 bytes, not 33"),
        ("pubkey", SCRIPT_ADDRESS, "this address is a script's"),
        ("pubkey", MAINNET_ADDRESS, "for mainnet, not simnet"),
        ("address", str(MAINNET_ADDRESS), "for mainnet, not simnet"),
        ("address", "alice", "an address starts with"),
        ("address", KEY.public, "must be an Address"),
        ("key_address", SCRIPT_ADDRESS, "not P2SH"),
        ("bool", 1, "must be True or False"),
        ("number", True, "must be an int"),
        ("number", 2**63, "from -9,223"),
        ("int64", -(2**63), "from -9,223"),
        ("sompi", 0.5, "must be an int, not a value of type float"),
        ("sompi", -1, "an amount in sompi"),
        ("daa", timedelta(seconds=60), "wait in DAA score .* in seconds"),
        ("daa", 2**32, "wait in DAA score"),
        ("daa_score", 1_800_000_000_000, "a DAA score.*time in milliseconds"),
        ("time", 1_800_000_000, "milliseconds.*read as a DAA score, so it may be in seconds"),
    ],
)
def test_a_wrong_value_is_refused_by_name(kind, value, message):
    with pytest.raises(InputError, match=rf"^x \({kind}\).*{message}"):
        pushed(kind, value)


def test_missing_and_unknown_values_are_named():
    source = parse_source(SAMPLE)
    with pytest.raises(InputError, match=r"needs a value for count \(int64\), tag \(bytes\)$"):
        source.compile({"limit": 1})
    with pytest.raises(InputError, match="no parameter 'limt'; it has count, limit, tag, strict"):
        source.compile({"limt": 1})


@pytest.mark.parametrize(
    ("kind", "good", "value", "bad"),
    [
        ("sompi", " 0.25 ", 25_000_000, "1e8"),
        ("daa", "1_000", 1_000, "60s"),
        ("bytes2", "0xAB01", b"\xab\x01", "abc"),
        ("bool", "True", True, "yes"),
        ("pubkey", str(KEY.address), KEY.address, "alice"),
    ],
)
def test_values_as_typed(kind, good, value, bad):
    field = parse_source(f"param x: {kind}\nbranch go()\n$x").field("x")
    assert field.from_text(good) == value
    with pytest.raises(InputError, match=rf"^x \({kind}\)"):
        field.from_text(bad)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    path = tmp_path / "saved.kasm"
    path.write_bytes(SAMPLE.replace("    ", "\t").replace("\n", ending).encode(encoding))
    contract = source_of(path).compile(VALUES)
    assert (contract.script, contract.site(0).place.line) == (bytes.fromhex(COMPILED), 10)


def test_quoted_text_is_pushed_as_it_stands():
    assert script_of('\t"a\t#b"') == "0461092362"


@pytest.mark.parametrize("character", "\x0b\x0c\x1c\x85\u2028")
def test_code_cannot_hide_in_a_comment(character):
    assert script_of(f"1 # harmless{character}OpDrop 2") == "51"


@pytest.mark.parametrize(
    "code",
    [
        "OpSwap [b a]\nOpOver OpAdd [b sum]\nOpDup [... sum sum]\nOp2Drop [=renamed]",
        "1 OpRoll [b a]\n1 OpPick [b a b]\nOpToAltStack [_ a | b]\nOpNip [a]",
        "OpIf OpDrop 1 OpEndIf [a/one]",
        "OpToAltStack OpIfDup [a]\nOpFromAltStack [a b]\nOpAdd",
        "1 OpSwap 1 OpCheckMultiSig [valid]",
        "OpDrop " + "OpDup OpCat " * 40,
    ],
)
def test_true_pictures_pass(code):
    parse_source(f"branch go(a: bytes, b: bytes)\n{code}")


def test_a_witness_item_is_read_only_as_its_own_type_and_constant():
    step, choice = parse_source(SAMPLE).branches[0].witness
    assert (step.read(b"\x82"), choice.read(b"\x01")) == (-2, True)
    assert (step.read(b"\x01" * 9), choice.read(b"")) == (None, None)


SOURCE = parse_source(SAMPLE)
NUMBERS = st.integers(1 - 2**63, 2**63 - 1)


@given(NUMBERS, NUMBERS, st.binary(max_size=300), st.booleans())
def test_a_script_gives_its_values_back(count, limit, tag, strict):
    values = {"count": count, "limit": limit, "tag": tag, "strict": strict}
    assert recognise(SOURCE.compile(values).script, [SOURCE]).values == values


def test_recognition_is_exact():
    script = bytes.fromhex(COMPILED)
    free = {*range(2, 10), 18, 19}  # the count and the tag; the limit stands twice
    for offset in range(len(script)):
        for byte in set(range(0, 256, 3)) - {script[offset]}:
            changed = script[:offset] + bytes([byte]) + script[offset + 1 :]
            assert bool(recognise(changed, [SOURCE])) == (offset in free)
    negative_zero = COMPILED.replace("0100000000000000", "0000000000000080")
    for other in (COMPILED + "61", COMPILED[:-2], "", negative_zero):
        assert recognise(bytes.fromhex(other), [SOURCE]) is None
    single = parse_source("param x: number\nbranch go()\n$x")
    assert [recognise(bytes.fromhex(x), [single]) for x in ("0105", "020500", "4c0105")] == [
        None
    ] * 3


PIECES = st.sampled_from(
    [
        *sorted(set(SAMPLE.split())),
        *'[]{}(),:|="#$@\n\n\n\r\t\x00\ud800',
        *("OpPick", "OpRoll", "OpCheckMultiSig", "OpIfDup", "OpSubstr", "OpNum2Bin", "OpDepth"),
        *("-1", "0x", "0x80", "...", "_", "=a", "import", "redundant", "size(", "OpZkPrecompile"),
    ]
)
EDITS = st.tuples(st.integers(0, 200), st.integers(0, 2), PIECES | st.text(max_size=3))


@settings(max_examples=300)
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_a_damaged_template_raises_only_our_own_errors(edits):
    words = [word for word in SAMPLE.replace("\n", " \n ").split(" ") if word]
    for position, removed, added in edits:
        start = position % len(words)
        words[start : start + removed] = [added]
    with suppress(InputError):
        parse_source(" ".join(words)).compile(VALUES)
