import re
from textwrap import dedent

import pytest

GUESS = """
    param delay: daa
    branch high(n: number)
    branch low(n: number)
    $delay OpCheckSequenceVerify        require "the wait is over"
    OpDup 100 OpLessThan OpVerify       require "under 100"
    OpDup 200 OpLessThan OpVerify       require "under 200" redundant "it is under 100"
    OpDup 5 OpGreaterThan OpIf          -> high | low
        13 OpNumNotEqual                require "not 13"
    OpElse
        0 OpGreaterThan
    OpEndIf
"""
FIXTURES = """
    import pytest
    from kforge_script import Template, kas

    GUESS = Template.load("guess.kasm").compile(delay=10)

    @pytest.fixture
    def spend(ledger, alice):
        coin = ledger.fund(GUESS, kas(1))
        return lambda n, **more: GUESS.spend(coin, "high", n=n, to=alice.address, **more)
"""
IMPORTS = """
import pytest
from kforge_script import check
from kforge_script.rules import RejectedError
from kforge_script.testing import rejected
"""


def run(project, tests, *options):
    return project(*options, guess=GUESS, conftest=FIXTURES, test_guess=IMPORTS + dedent(tests))


def findings(printed):
    lines = printed.partition("kforge coverage")[2].splitlines()
    return [line.strip() for line in lines if line.startswith("  guess.kasm")]


def test_an_honest_spend_shows_no_requirement_failing(project):
    tests = """
    def test_high(ledger, spend):
        ledger.advance(10)
        ledger.confirm(spend(50))
    """
    status, printed = run(project, tests, "--kforge-strict")
    assert (status, "1 passed" in printed) == (1, True)
    assert findings(printed) == [
        "guess.kasm:3  never passed: low(n)",
        'guess.kasm:4  never seen to fail: "the wait is over"',
        'guess.kasm:5  never seen to fail: "under 100"',
        'guess.kasm:6  excused: "under 200" (redundant: it is under 100)',
        'guess.kasm:8  never seen to fail: "not 13"',
        "guess.kasm:10  never run: 0 OpGreaterThan",
        'guess.kasm:10  never seen to fail: "OpGreaterThan"',
    ]


def test_a_refusal_counts_however_the_test_sees_it(project):
    tests = """
    def test_all(ledger, spend):
        with pytest.raises(RejectedError):
            ledger.submit(spend(50))
        with pytest.raises(RejectedError):
            spend(100)
        with rejected("not 13"):
            spend(13)
        assert check(spend(1).with_witness(0, 0, b"")).verdict == "reject"
    """
    status, printed = run(project, tests, "--kforge-strict")
    assert status == 0
    assert findings(printed) == ['guess.kasm:6  excused: "under 200" (redundant: it is under 100)']


def test_each_mutant_gets_its_own_verdict(project):
    tests = """
    READY = []

    def test_first():
        READY.append(True)

    def test_pinned_bytes_and_fees_catch_nothing(ledger, spend):
        tx = spend(50)
        assert tx.witness(0)[-1].hex().startswith("5ab1") and tx.fee == check(tx).minimum_fee

    def test_masked(spend):
        with rejected("under 100"):
            spend(300)

    def test_caught(spend):
        with rejected():
            spend(13)

    def test_that_asserts_nothing(ledger, spend):
        try:
            ledger.submit(spend(1))
        except RejectedError:
            pass

    def test_that_needs_the_first(spend):
        assert check(spend(1, sequence=10).with_witness(0, 0, b"")) and READY
    """
    status, printed = run(project, tests, "--kforge-mutate")
    assert status == 0
    assert findings(printed) == [
        'guess.kasm:4  mutant survived: "the wait is over" (no test fails)',
        'guess.kasm:5  mutant survived: "under 100" ("under 200" refuses the same spends)',
        'guess.kasm:6  excused: "under 200" (redundant: it is under 100)',
        'guess.kasm:10  mutant undecided: "OpGreaterThan" (test_guess.py::test_that_needs_the_first'
        " fails when it is run without the other tests)",
    ]


def test_a_failing_suite_is_not_mutated_and_a_named_template_is_measured_alone(project):
    tests = """
    def test_broken(spend):
        spend(13)
    """
    status, printed = run(project, tests, "--kforge-mutate", "--kforge-template=htlc")
    assert (status, findings(printed)) == (1, [])
    assert "never passed: refund(sig)" in printed
    assert "no mutant was run" in printed


def test_measuring_nothing_is_a_gap(project):
    status, printed = project("--kforge-strict", test_idle="def test_idle(): pass")
    assert (status, "no test loaded a template" in printed) == (1, True)


def test_silverscript_gaps_are_by_line_and_an_artifact_says_that_it_has_no_lines(project):
    status, printed = project(
        "--kforge-strict",
        test_sil='''
        from kaspa.experimental import silverscript
        from kforge_script import Template, kas

        TEXT = """contract C() {
            function forgotten(int a) { require(a < 9, "small"); }
            entry go(int a) {
                if (a > 5)
                    require(a != 7);
                require(a != 8);  // redundant "so we say"
            }
        }"""

        def test_go(ledger, alice):
            for template in Template.parse(TEXT, "c"), Template.load(silverscript.compile(TEXT)):
                covenant = template.compile()
                covenant.spend(ledger.fund(covenant, kas(1)), "go", a=1, to=alice.address)
        ''',
    )
    assert status == 1
    for line in (
        'c.sil:2  never seen to fail: "small"',
        "c.sil:5  never run: require(a != 7);",
        'c.sil:6  excused: "require(a != 8)" (redundant: so we say)',
        "lines not measured: C (it has no source map)",
    ):
        assert line in printed


LEAKY = """
from functools import cache
from conftest import GUESS
from kforge_script import Ledger, PrivateKey, kas

def refuses(n):
    try:
        GUESS.spend(Ledger().fund(GUESS, kas(1)), "high", n=n, to=PrivateKey.generate().address)
    except RejectedError:
        return True
    return False

ON_IMPORT = refuses(0)

@cache
def remembered():
    return refuses(100), refuses(13)

def test_judged_on_import():
    assert ON_IMPORT

def test_judged_once():
    assert remembered() == (True, True)
"""


@pytest.mark.parametrize(
    "setting",
    [
        "",
        pytest.param("import os; del os.fork", marks=pytest.mark.slow),
        pytest.param(
            "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True)"
            ".start()",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["forked", "no fork", "a thread"],
)
def test_nothing_that_one_run_remembers_hides_a_mutant(project, setting):
    _, printed = run(project, setting + LEAKY, "--kforge-mutate")
    assert "2 passed" in printed
    assert [line for line in findings(printed) if "mutant" in line] == []
    assert re.search(r"guess .* 3/5 +3/5", printed)
