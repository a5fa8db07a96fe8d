import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kforge_script.script import assemble
from kforge_script.script.assembly import Listing


@given(st.binary(max_size=120), st.booleans())
def test_a_listing_assembles_to_the_same_bytes(script, offsets):
    assert assemble("\n".join(Listing(script).lines(offsets=offsets))) == script


@pytest.mark.parametrize("script", ["0x", "0101", "4c00", "4e01000000ff", "514d05", "6768ff4c09ab"])
def test_odd_scripts_survive_both_commands(kforge, tmp_path, script):
    (tmp_path / "script.asm").write_text(kforge("disasm", script).out)
    assert kforge("asm", tmp_path / "script.asm").out == f"{script}\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_its_line(kforge, tmp_path, ending):
    (tmp_path / "script.asm").write_bytes(f"# a copy{ending}OpDup{ending}".encode())
    assert kforge("asm", tmp_path / "script.asm").out == "76\n"


def test_branches_are_indented(kforge):
    assert kforge("disasm", "6351675268").out == "OpIf\n    Op1\nOpElse\n    Op2\nOpEndIf\n"


def test_deep_nesting_does_not_grow_the_lines(kforge):
    assert max(map(len, kforge("disasm", "63" * 5_000).out.splitlines())) < 60


def test_words_may_be_typed(kforge):
    assert kforge("asm", "-1", "OP_DUP", "0xab", '"a.b"').out == "4f7601ab03612e62\n"
    assert json.loads(kforge("asm", "1000 add", "--json").out)["hex"] == "02e80393"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("asm", "OpDupp"), "did you mean OpDup"),
        (("asm", "missing.asm"), "cannot read missing.asm"),
        (("asm",), "give a file"),
        (("disasm", "765"), "one digit"),
        (("disasm", '{"inputs": []}'), "kforge inspect"),
    ],
)
def test_bad_input_names_its_cause(kforge, arguments, complaint):
    finished = kforge(*arguments)
    assert (finished.status, finished.out) == (2, "")
    assert complaint in finished.err
