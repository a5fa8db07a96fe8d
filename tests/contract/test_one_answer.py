"""Every way of asking why a spend fails gives the same branch, requirement and values."""

import copy
import io
import json
import operator
import pickle
from contextlib import redirect_stdout
from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kforge_script import Address, Ledger, PrivateKey, Template, check, inspect, kas, trace
from kforge_script.build import build
from kforge_script.cli import main
from kforge_script.engine.observer import observing
from kforge_script.rules import RejectedError
from kforge_script.testing import rejected
from kforge_script.testing.watcher import Watcher
from tests.explain.bets import spend as dice_spend
from tests.explain.spending import saved, spending

PAYEE = PrivateKey.generate().address

# The code after a number and a bound, what it asks in Python, and how a failure is worded.
TESTS = {
    "OpNumEqual": (operator.eq, "equal"),
    "OpNumEqual OpNot": (operator.ne, "differ from"),
    "OpLessThan": (operator.lt, "be less than"),
    "OpLessThan OpNot": (operator.ge, "be at least"),
    "OpGreaterThan OpNot OpNot": (operator.gt, "be more than"),
}


class Check(NamedTuple):
    """One that is `deferred` leaves its verdict for the end of the script."""

    test: str
    bound: int
    given: int
    deferred: bool

    @property
    def holds(self):
        return TESTS[self.test][0](self.given, self.bound)


small = st.integers(0, 3)
checks = st.builds(Check, st.sampled_from(list(TESTS)), small, small, st.booleans())
arms = st.lists(checks, min_size=1, max_size=4)


def source_of(branches):
    lines = []
    for selector, (name, arm) in enumerate(branches.items()):
        witness = "".join(f"n{at}: number, " for at in reversed(range(len(arm))))
        lines.append(f"branch {name}({witness}choice: number = {selector})")
    for opener, (name, arm) in zip(("OpNotIf", "OpElse"), branches.items(), strict=True):
        lines.append(opener)
        for at, each in enumerate(arm):
            ending = "" if each.deferred else "OpVerify"
            lines.append(f'{each.bound} {each.test} {ending} require "{name} {at}."')
            lines += ["OpToAltStack"] * each.deferred
        lines.append("1" + " OpFromAltStack OpSwap OpBoolAnd" * sum(c.deferred for c in arm))
    return "\n".join([*lines, "OpEndIf"])


def printed(*arguments):
    with redirect_stdout(io.StringIO()) as out:
        main.run([*map(str, arguments), "--json"])
    return json.loads(out.getvalue().splitlines()[-1])


@settings(max_examples=40)
@given(st.fixed_dictionaries({"left": arms, "right": arms}), st.sampled_from(["left", "right"]))
@example(
    dict.fromkeys(
        ("left", "right"), (Check("OpNumEqual", 5, 1, True), Check("OpNumEqual", 7, 7, False))
    ),
    "left",
)
def test_every_way_of_asking_agrees(tmp_path_factory, branches, branch):
    folder, arm, ledger = tmp_path_factory.mktemp("ask"), branches[branch], Ledger()
    (file := folder / "arms.kasm").write_text(source_of(branches))
    covenant = Template.load(file).compile()
    coin, values = ledger.fund(covenant, kas(1)), {f"n{n}": c.given for n, c in enumerate(arm)}
    tx = covenant.spend(coin, branch, to=PAYEE, checked=False, **values)
    files = (saved(folder, tx), "--template", file)
    [inspected] = printed("inspect", *files)["inputs"]
    assert inspect(tx).inputs[0].branch == trace(tx).anatomy.branch == inspected["branch"] == branch

    watcher = Watcher()
    with observing(watcher):
        trace(tx)
        met = {goal.text for goal in watcher.report().met if goal.kind != "line"}
    broken = [at for at, each in enumerate(arm) if not each.holds]
    if not broken:
        assert [text.partition("(")[0] for text in met] == [branch]
        ledger.submit(tx)
        return

    # The first check that verifies stops the script. Otherwise every deferred one is at fault.
    stops = [at for at in broken if not arm[at].deferred][:1]
    at = (stops or broken)[0]
    text, blamed = f"{branch} {at}.", arm[at]
    comparison = f"n{at}={blamed.given} must {TESTS[blamed.test][1]} {blamed.bound}"
    for failure in (trace(tx).failure, inspect(tx).inputs[0].trace.failure):
        assert (failure.requirement.text, failure.comparison) == (text, comparison)
    assert inspected["failure"] == printed("trace", *files)["failure"] == failure.to_dict()
    assert met - {"OpBoolAnd"} == {f"{branch} {each}." for each in stops or broken}

    lead = f'requirement "{text}" fails at {failure.requirement.place}, in arms {branch}, '
    messages = [printed("check", *files)["problems"][0]["message"]]
    for ask in (
        lambda: covenant.spend(coin, branch, to=PAYEE, **values),
        lambda: build([covenant.unlock(coin, branch, **values)], change=PAYEE),
        lambda: ledger.submit(tx),
    ):
        with rejected(text) as refusal:
            ask()
        messages.append(refusal.error.problems[0].message)
    assert {each.partition(": input 0")[0] for each in messages} == {f"{lead}where {comparison}"}
    for other in set(range(len(arm))) - set(stops or broken):
        with pytest.raises(AssertionError), rejected(f"{branch} {other}."):
            ledger.submit(tx)


@pytest.mark.parametrize(
    ("script", "comparison"),
    [
        ("7 3 OpAdd OpNot OpVerify 1", "10 must equal 0"),
        ("3 3 OpSub OpVerify 1", "0 must differ from 0"),
        ("5 1 3 OpWithin", "5 must be within 1 and 3"),
        ("1 2 OpEqual 3 4 OpEqual OpBoolOr", "1 must equal 2"),
        ("1 2 OpEqual 3 3 OpEqual OpBoolOr OpNot", "3 must differ from 3"),
        ("4 2 OpLessThan OpNotIf 1 OpIf OpEndIf OpReturn OpEndIf 1", "4 must be less than 2"),
        ("4 2 OpLessThan OpIf 1 OpElse 0 OpEndIf", "4 must be less than 2"),
        ("OpTxInputCount Op1Sub", "1Sub(TxInputCount)=0 must differ from 0"),
    ],
)
def test_the_value_shown_is_the_one_that_failed(script, comparison):
    assert trace(spending(script)).failure.comparison == comparison


def test_a_settlement_with_a_sequence_shows_the_sequence():
    found = trace(dice_spend("HOUSE_REVEAL_WIN").with_input(0, sequence=5))
    assert found.anatomy.branch == "HOUSE_REVEAL_WIN"
    assert found.failure.comparison == "TxInputSeq(0)=0x0500000000000000(5) must equal 0"


SEVEN = 'branch go(n: number)\n7 OpEqual require "{}"'


def test_the_answer_does_not_depend_on_what_else_is_loaded():
    covenants = {
        name: Template.parse(SEVEN.format(name), name).compile() for name in ("BB", "AA", "CC")
    }
    for name, covenant in covenants.items():
        tx = covenant.spend(Ledger().fund(covenant, kas(1)), "go", n=1, to=PAYEE, checked=False)
        assert trace(tx).failure.requirement.text == name
    by_hand = spending(covenant.script, b"\x51")
    assert trace(by_hand).anatomy.template is None
    with rejected("BB", templates=[covenants["BB"]]):
        raise RejectedError(by_hand, check(by_hand).faults)


def test_a_spend_is_explained_though_the_ledger_was_paid_by_a_bare_address():
    ledger, covenant = Ledger(), Template.parse(SEVEN.format("it is seven")).compile()
    coin = ledger.fund(Address.parse(str(covenant.address)), kas(1))
    tx = covenant.spend(coin, "go", n=7, to=PAYEE)
    with rejected("it is seven"):
        ledger.submit(tx.with_witness(0, 0, b"\x08"))
    assert pickle.loads(pickle.dumps(tx)) == copy.deepcopy(tx) == tx
