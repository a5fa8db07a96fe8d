"""Every error of the language. `^` in a case marks where the caret must point."""

import pytest

from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.frontends import parse_source, source_of
from kforge_script.template import TemplateError
from tools.benchmark.sources import branch_chain

GO = "branch go()\n"
TWO = "branch go(a: number, b: number)\n"
DOUBLING = "".join(f"fragment f{n}\n@f{n + 1} @f{n + 1}\nend\n" for n in range(20))

WORDS = [
    (GO + "param k: number\n^k", "did you mean `$k`?"),
    (GO + "fragment f\n1\nend\n^f", "did you mean `@f`?"),
    (GO + "5 OpCheckSequenceVerify ^OpDrop 1", "Kaspa's OpCheckSequenceVerify pops its operand"),
    ("branch ^go(a: number)\n5 OpCheckLockTimeVerify OpDrop", "pops its operand"),
    (GO + "1 ^OpChekSig", "did you mean OpCheckSig?"),
    (GO + "\t1\t^0x123", "odd number of hex digits"),
    (GO + "^9223372036854775808", "does not fit in 8 bytes"),
    (GO + "^OpData2 0x0102", "needs its data"),
    (GO + '1 require ^"open', "quote is never closed"),
    (GO + "1 require ^closed", "expected text in double quotes"),
    (GO + '1 require "a" ^require "b"', "one `require`"),
    (GO + '^require "nothing"', "expected code first"),
    (GO + "1 [a] ^OpDup", "expected code first"),
    (GO + "1 ^}", "expected code first"),
    (GO + "{ 1^", "expected `}`"),
    (GO + "{" * 32 + "^{", "braces nest deeper than 32"),
    (GO + "1 [a^", "expected `]`"),
    (GO + "1 [^1a]", "expected an item's name"),
    (GO + "1 ^-> go", "a route belongs after OpIf"),
    (GO + "^$x", "no param or state `x`"),
    (GO + "option x\n^$x", "no param or state `x`"),
    (GO + "^@x", "no fragment `x`"),
    (GO + "^size(@x)", "no fragment `x`"),
]
DECLARATIONS = [
    ("^", "declare a way to spend"),
    ("# nothing\n^1", "declare a way to spend"),
    ("param ^1x: bool", "expected a name"),
    ("param x ^bool", "expected `:`"),
    ("param x: ^int", "expected a type"),
    ("param x: ^bytes0", "expected a type"),
    ("param x: bool ^y", "expected the end of the line"),
    ("param x: bool\nstate y, ^x: bool", "declared already, at t.kasm:1"),
    ("param x, ^network: bool", "`network` is reserved"),
    ("state ^x: bytes", "state needs a fixed width"),
    (GO + "param x, ^y: number\n$x", "`y` is never used"),
    ("option a, b, c, d, ^e", "at most 4 options"),
    ("branch go^", "expected `(`"),
    ("branch go(a: bool ^b: bool)", "expected `,`"),
    ("branch go(a: bool, ^a: bool)", "two items named `a`"),
    (f"branch go({''.join(f'a{n}: bool, ' for n in range(243))}^z: bool)", "a stack holds 244"),
    ("branch go(^fee: sompi)", "`fee` is reserved"),
    ("branch go(a: bytes2 = ^0x01)", "not a value of type `bytes2`"),
    ("branch go(a: number = ^OpAdd)", "not a value of type `number`"),
    ("branch ^go() when x", "`x` is not an option or a bool"),
    (GO + "branch ^go()", "declared twice"),
    ("import ^dice", "expected text in double quotes"),
    ('import ^"notes.txt"', "only a .kasm file"),
    ('import ^"absent.kasm"', "cannot read absent.kasm"),
]
BLOCKS = [
    ("fragment ^f\n1", "no `end`"),
    ("^end", "no block to belong to"),
    ("fragment ^self\nend", "`self` is reserved"),
    ("fragment f\nend\nfragment ^f\nend", "declared already"),
    ("fragment f\n  ^fragment g", "cannot be defined inside a block"),
    ("fragment f\n  ^param x: bool", "cannot stand inside a block"),
    ("fragment f\n^otherwise", "belongs once in a `when` block"),
    ("when x\notherwise\n^otherwise", "belongs once in a `when` block"),
    ("when x\n" * 32 + "^when x", "blocks nest deeper than 32"),
    (GO + "when ^x\nend", "no option `x`"),
    (GO + "@f\nfragment f\n^@f\nend", "includes itself: f -> f"),
    (GO + "@f\nfragment f\n{ @g }\nend\nfragment g\n^@f\nend", "includes itself: f -> g -> f"),
    (GO + "{ @f }\nfragment f\n" + "{" * 31 + "^1" + "}" * 31 + "\nend", "nests deeper than 32"),
]
CHECKS = [
    (GO + "1 ^OpIf 1", "OpIf has no OpEndIf"),
    (GO + "1 ^OpElse", "OpElse has no OpIf"),
    (GO + "1 0 OpIf ^OpLShift OpEndIf", "fails even in a branch that is not taken"),
    (GO + "1 1 ^OpIf -> gone\nOpEndIf", "names `gone`, which is no branch"),
    (GO + "1 1 ^OpIf -> | go\nOpEndIf", "can never get past this point"),
    (GO + "1 2 ^OpEqualVerify 1", "can never get past this point"),
    (GO + "1 ^OpReserved", "can never get past this point"),
    (GO + "1 ^OpAdd", "in branch go(), OpAdd needs more than the stack holds"),
    (GO + "^OpFromAltStack", "needs more than the stack holds"),
    (GO + "1 " * 244 + "^1", "over 244 items"),
    ("branch ^go(a: number)\n1", "must end with one item, and ends with [a _]"),
    (TWO + "OpSwap ^[a b]\nOpAdd", "the picture is wrong: the stack is [b a]"),
    (TWO + "OpAdd ^[a b]", "the picture is wrong"),
    (TWO + "OpToAltStack ^[b | a]", "the stack is [a | b]"),
    (TWO + "^[... x]\nOpAdd", "the picture is wrong"),
    (GO + "param t: time\n$t ^OpCheckSequenceVerify 1", "DAA score (`daa`), and `t` is a `time`"),
    (GO + "param t: daa\n$t ^OpCheckLockTimeVerify 1", "milliseconds, and `t` is a `daa`"),
    ("branch go(t: time)\n^OpCheckSequenceVerify 1", "`t` is a `time`"),
    (
        GO + "OpTxGas OpIf 1 OpElse 2 OpEndIf\n" * 8 + "OpTxGas ^OpIf 1 OpElse 2 OpEndIf",
        "over 256 paths",
    ),
]


@pytest.mark.parametrize(
    ("marked", "reason"), WORDS + DECLARATIONS + BLOCKS + CHECKS, ids=lambda text: text[-30:]
)
def test_an_error_gives_file_line_and_caret(marked, reason):
    *above, start = marked[: marked.index("^")].split("\n")
    text = marked.replace("^", "")
    with pytest.raises(TemplateError) as refusal:
        parse_source(text, "t")
    heading, excerpt, caret = str(refusal.value).split("\n")
    assert heading.startswith(f"t.kasm:{len(above) + 1}:{len(start) + 1}: ")
    assert reason in heading
    rest = text.split("\n")[len(above)][len(start) :]
    assert excerpt[caret.index("^") :] == rest[:80]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GO + DOUBLING + "fragment f20\nend\n@f0", "expands past 100,000 words"),
        (GO + DOUBLING + f"fragment f20\n0x{'00' * 400_000}\nend\n@f0", "past 4,000,000 bytes"),
        (GO + DOUBLING + "fragment f20\n$x\nend\nstate x: bytes999999\nsize(@f0)", "0 bytes"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=["words", "bytes", "state", "source"],
)
def test_a_template_that_expands_without_end_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_source(text)


def test_the_work_on_all_branches_together_is_limited(monkeypatch):
    monkeypatch.setattr("kforge_script.template.checker.MAX_STEPS", 1_000)
    code = "OpNop " * 100 + "1"
    parse_source(GO + code)
    with pytest.raises(TemplateError, match="takes over 1,000 steps"):
        parse_source("".join(f"branch b{n}()\n" for n in range(10)) + code)


def test_a_script_past_the_size_limit_is_refused():
    source = parse_source(GO + "param x: bytes\n$x $x OpEqual")
    with pytest.raises(InputError, match="longer than the limit of 1,000,000"):
        source.compile({"x": bytes(500_000)})


def test_an_error_in_an_import_names_that_file(tmp_path):
    files = {
        "a": GO + 'import "b.kasm"\n@f',
        "b": "fragment f\n  OpAdd\nend",
        "loop": 'import "back.kasm"',
        "back": '\nimport "loop.kasm"',
        "twice": 'import "b.kasm"\nimport "./b.kasm"',
    } | {f"deep{n}": f'import "deep{n + 1}.kasm"' for n in range(40)}
    for name, text in files.items():
        (tmp_path / f"{name}.kasm").write_text(text)
    expected = {
        "a": "b.kasm:2:3: in branch go",
        "loop": "back.kasm:2:8: loop.kasm imports itself",
        "twice": "twice.kasm:2:8: ./b.kasm is imported already",
        "deep0": "at most 32 files",
    }
    for name, message in expected.items():
        with pytest.raises(TemplateError, match=message):
            source_of(tmp_path / f"{name}.kasm")


@pytest.mark.parametrize("name", ["htlk", "x" * 5_000])
def test_an_unknown_name_lists_the_shipped_templates(name):
    with pytest.raises(InputError, match=r"no shipped template: .*dice_game"):
        source_of(name)


def test_control_and_invisible_characters_are_marked():
    with pytest.raises(TemplateError) as refusal:
        parse_source(GO + "$\x1bc # \u200b")
    assert str(refusal.value).split("\n")[1] == "    $\ufffdc # \ufffd"
    assert "\x1b" not in str(refusal.value)


def test_an_else_if_chain_is_checked_in_few_steps_and_to_its_end(monkeypatch):
    monkeypatch.setattr("kforge_script.template.checker.MAX_STEPS", 2_000)
    chain = branch_chain(100)
    assert len(Template.parse(chain).compile().costs()) == 100
    with pytest.raises(TemplateError, match=r"b73.* needs more"):
        Template.parse(chain.replace("OpDrop 80 OpEqual", "Op2Drop 80 OpEqual"))
    with pytest.raises(TemplateError, match=r"b99.* can never get past"):
        Template.parse(chain.replace("which: number = 99", "which: number = 100"))
