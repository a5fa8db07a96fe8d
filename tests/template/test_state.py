"""Constants, fragments with arguments, repetition, and the library for state."""

from hashlib import sha256

import pytest

from kforge_script import Template, disassemble, kas
from kforge_script.build import build
from kforge_script.frontends import source_from
from kforge_script.rules import RejectedError
from kforge_script.template import TemplateError
from kforge_script.testing import rejected


def code(text):
    return disassemble(Template.parse(f"branch go()\n{text}").compile().script)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('const N = 3\nconst TAG = "ab"\n$N $TAG OpDrop', "Op3 0x6162 OpDrop"),
        ("@sum(1, 2 3 OpAdd)\nfragment sum(a, b)\n$b $a OpAdd\nend", "Op2 Op3 OpAdd Op1 OpAdd"),
        ("@f(@f(1))\nfragment f(a)\n$a Op1Add\nend", "Op1 Op1Add Op1Add"),
        (
            "@f(5)\nfragment f(a)\n@g(6, $a)\nend\nfragment g(a, b)\n$b $a OpAdd\nend",
            "Op5 Op6 OpAdd",
        ),
        ("const N = 2\n9\nrepeat $N as i\n$i OpAdd\nend", "Op9 Op0 OpAdd Op1 OpAdd"),
        ("1 @f(2)\nfragment f(n)\nrepeat $n\nOp1Add\nend\nend", "Op1 Op1Add Op1Add"),
        ("1\nrepeat 0\nOpDrop\nend", "Op1"),
    ],
)
def test_what_is_written_is_what_runs(text, expected):
    assert code(text) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("const N = OpAdd", "a constant is a number"),
        ("const N =", "a constant is a number"),
        ("const n = 1\nparam n: number", "declared already"),
        ("@f(1, 2)\nfragment f(a)\n$a\nend", r"the fragment is `f\(a\)`"),
        ("@f(1\nfragment f(a)\n$a\nend", r"expected `\)`"),
        ("param n: number\nrepeat $n\n1\nend", "takes a constant"),
        ("repeat 1001\nend", "takes a constant"),
        ("repeat 1000\nrepeat 1000\nend\nend", "expands past"),
        ("@f(" * 40 + ")" * 40, "nest deeper"),
        ("import state\nparam n: number\n@own_script 1 @set($n)", "a field of the state"),
        ("import state\nstate n: sompi\n$n $n OpAdd @own_script OpSwap @set($n)", "exactly once"),
        ("import state\nstate n: sompi\n@own_script 1 @set($n)", "exactly once"),
    ],
)
def test_a_slip_is_refused_on_the_user_s_own_line(text, complaint):
    with pytest.raises(TemplateError, match=complaint) as caught:
        code(text)
    assert caught.value.place.file == "template.kasm"


POT = Template.parse("""
import state
state total: sompi
state deadline: daa_score
state open: bool
state memo: bytes80
branch pool(note: bytes)

$total $deadline $open $memo Op2Drop Op2Drop
@own_script OpSwap @set($memo)                          require "the memo keeps its size"
0 @state_of($total) 1 @state_of($total) OpAdd @set($total)
1 @state_of($deadline) @set($deadline)
1 @state_of($open) OpNot @set($open)
@p2sh 0 OpTxOutputSpk OpEqual                           require "the pots are pooled"
""")
FIRST = POT.compile(total=kas(3), deadline=1, open=True, memo=bytes(80))


def pool(ledger, payer, second, note, **state):
    outputs = [FIRST.genesis(kas(2)), second.genesis(kas(2))]
    funding = build(outputs=outputs, payer=payer, coins=[ledger.fund(payer, kas(9))])
    one, two, _ = ledger.confirm(funding)
    spends = [FIRST.unlock(one, "pool", note=note), second.unlock(two, "pool", note=note)]
    return ledger.confirm(build(spends, change=FIRST.successor(one, **state)))


@pytest.mark.parametrize("is_open", [False, True])
def test_the_library_reads_and_splices_each_kind_of_state(ledger, alice, is_open):
    second, note = FIRST.with_values(total=128, deadline=2**32, open=is_open), b"n" * 80
    state = {"total": kas(3) + 128, "deadline": 2**32, "open": not is_open, "memo": note}
    [coin] = pool(ledger, alice, second, note, **state)
    assert coin.script == POT.compile(**state).lock


def test_a_value_of_another_size_cannot_be_spliced(ledger, alice):
    with rejected("the memo keeps its size"):
        pool(ledger, alice, FIRST, b"n" * 81)


def test_a_wrong_successor_is_told_by_its_fields(ledger, alice):
    with rejected("output 0's open is true, and must be false"):
        pool(ledger, alice, FIRST, bytes(80), total=kas(6))


def test_without_a_covenant_id_no_other_input_can_be_read(ledger, alice):
    spends = [FIRST.unlock(ledger.fund(FIRST, kas(2)), "pool", note=bytes(80)) for _ in "ab"]
    with rejected("CovenantsError"):
        build(spends, change=FIRST.address, version=1)


def test_the_library_s_bytes_never_change():
    assert sha256(FIRST.script).hexdigest()[:16] == "a1924780faec890b"


def test_a_source_comes_back_from_its_texts_alone(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/one.kasm").write_text("const ONE = 1\n")
    (tmp_path / "lib/more.kasm").write_text('import "one.kasm"\nimport state\n')
    (tmp_path / "a.kasm").write_text('import "lib/more.kasm"\nbranch go()\n$ONE @p2sh\n')
    source = Template.load(tmp_path / "a.kasm").source
    (tmp_path / "lib/one.kasm").unlink()
    assert source_from(source.texts).compile({}).script == source.compile({}).script


def test_each_use_of_a_fragment_is_told_apart(ledger, alice):
    covenant = Template.parse("""branch go(n: number)
        @below(100)
        @below(50)                                  require "small"
        fragment below(most)
            OpDup $most OpLessThan OpVerify         require "in range"
        end""").compile()
    coin = ledger.fund(covenant, kas(1))
    for n, text, line in ((200, "in range", 2), (60, "small: in range", 3)):
        told = f'"{text}" fails at template.kasm:5, called from template.kasm:{line},'
        with pytest.raises(RejectedError, match=told):
            covenant.spend(coin, "go", n=n, to=alice.address)
