"""Every way of asking why a spend fails gives the same branch, requirement and values."""

import copy
import io
import json
import operator
import pickle
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kforge_script import Address, Ledger, PrivateKey, Template, check, dice, inspect, kas, trace
from kforge_script.build import build
from kforge_script.cli import main
from kforge_script.engine.observer import observing
from kforge_script.rules import RejectedError
from kforge_script.testing import rejected
from kforge_script.testing.watcher import RunWatcher
from tests.explain.bets import bet as dice_bet
from tests.explain.bets import spend as dice_spend
from tests.explain.spending import saved, spending

PAYEE = PrivateKey.generate().address

# The code after a number and a bound, what it asks in Python, in words and in SilverScript.
TESTS = {
    "OpNumEqual": (operator.eq, "equal", "{} == {}"),
    "OpNumEqual OpNot": (operator.ne, "differ from", "!({} == {})"),
    "OpLessThan": (operator.lt, "be less than", "{} < {}"),
    "OpLessThan OpNot": (operator.ge, "be at least", "!({} < {})"),
    "OpGreaterThan OpNot OpNot": (operator.gt, "be more than", "{} > {}"),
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


def silverscript_of(branches):
    """Every check stops the script here, as `require` does."""
    lines = ["contract Arms() {"]
    for name, arm in branches.items():
        lines.append(f"entry {name}({', '.join(f'int n{at}' for at in range(len(arm)))}) {{")
        for at, each in enumerate(arm):
            test = TESTS[each.test][2].format(f"n{at}", each.bound)
            lines.append(f'require({test}, "{name} {at}.");')
        lines.append("}")
    return "\n".join([*lines, "}"])


def complaint(*arguments):
    with redirect_stderr(io.StringIO()) as errors, redirect_stdout(io.StringIO()) as out:
        assert main.run(list(map(str, arguments))) == 1
    return (errors.getvalue() or out.getvalue()).removeprefix("kforge: ")


def sent(ledger, *arguments):
    with patch("kforge_script.cli.send.Node", lambda urls: nullcontext(ledger)):
        return complaint("send", *arguments, "--node", "the ledger")


def printed(*arguments):
    with redirect_stdout(io.StringIO()) as out:
        main.run([*map(str, arguments), "--json"])
    return json.loads(out.getvalue().splitlines()[-1])


@settings(max_examples=40)
@given(
    st.fixed_dictionaries({"left": arms, "right": arms}),
    st.sampled_from(["left", "right"]),
    st.sampled_from(["kasm", "sil"]),
)
@example(
    dict.fromkeys(
        ("left", "right"), (Check("OpNumEqual", 5, 1, True), Check("OpNumEqual", 7, 7, False))
    ),
    "left",
    "kasm",
)
def test_every_way_of_asking_agrees(tmp_path_factory, branches, branch, language):
    folder, arm, ledger = tmp_path_factory.mktemp("ask"), branches[branch], Ledger()
    write = source_of if language == "kasm" else silverscript_of
    (file := folder / f"arms.{language}").write_text(write(branches))
    covenant = Template.load(file).compile()
    coin, values = ledger.fund(covenant, kas(1)), {f"n{n}": c.given for n, c in enumerate(arm)}
    tx = covenant.spend(coin, branch, to=PAYEE, checked=False, **values)
    files = (saved(folder, tx), "--template", file)
    [inspected] = printed("inspect", *files)["inputs"]
    assert inspect(tx).inputs[0].branch == trace(tx).anatomy.branch == inspected["branch"] == branch

    watcher = RunWatcher()
    with observing(watcher):
        trace(tx)
        met = {goal.text for goal in watcher.report().met if goal.kind != "line"}
    broken = [at for at, each in enumerate(arm) if not each.holds]
    if not broken:
        assert [text.partition("(")[0] for text in met] == [branch]
        ledger.submit(tx)
        return

    # The first check that verifies stops the script. Otherwise every deferred one is at fault.
    stops = [at for at in broken if language == "sil" or not arm[at].deferred][:1]
    at = (stops or broken)[0]
    text, blamed = f"{branch} {at}.", arm[at]
    comparison = f"n{at}={blamed.given} must {TESTS[blamed.test][1]} {blamed.bound}"
    for failure in (trace(tx).failure, inspect(tx).inputs[0].trace.failure):
        assert (failure.requirement.text, failure.comparison) == (text, comparison)
    assert inspected["failure"] == printed("trace", *files)["failure"] == failure.to_dict()
    assert met - {"OpBoolAnd"} == {f"{branch} {each}." for each in stops or broken}

    lead = f'requirement "{text}" fails at {failure.requirement.place}, in arms {branch}, '
    messages = [printed("check", *files)["problems"][0]["message"], sent(ledger, *files)]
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


@settings(max_examples=10)
@given(st.binary(max_size=40))
def test_dice_verify_agrees_with_a_trace(tmp_path_factory, seed):
    folder, bet = tmp_path_factory.mktemp("verify"), dice_bet("win")
    *earlier, reveal = bet.transactions[:3]
    position = [part.name for part in trace(reveal).anatomy.witness].index("player_seed")
    forged = reveal.with_witness(0, position, seed)
    dice.save_room(bet.room, folder / "room.json")
    said = complaint("dice", "verify", folder / "room.json", saved(folder, *earlier, forged))
    assert trace(forged).anatomy.branch == "PLAYER_REVEAL"
    assert trace(forged).verdict in " ".join(said.split())


SIGNED_SEVEN = """param owner: pubkey
branch go(n: number, sig: signature)
$owner OpCheckSigVerify require "the owner signs"
7 OpEqual require "n is seven"
"""


@pytest.mark.parametrize("n", [6, 7])
def test_a_draft_is_explained_as_it_will_be_once_signed(tmp_path, n):
    (file := tmp_path / "seven.kasm").write_text(SIGNED_SEVEN)
    covenant = Template.load(file).compile(owner=PAYEE)
    coin = Ledger().fund(covenant, kas(1))
    tx = covenant.spend(coin, "go", n=n, sig=PAYEE, to=PAYEE, checked=False)
    files = (saved(tmp_path, tx), "--template", file)
    traced, [inspected] = printed("trace", *files), printed("inspect", *files)["inputs"]
    assert traced["outcome"] == inspected["outcome"] == ("unsigned" if n == 7 else "fails")
    assert traced["failure"] == inspected["failure"]
    checked = complaint("check", *files)
    assert ("n is seven" in checked, "the owner signs" in checked) == (n != 7, False)


def test_a_wrong_signer_is_named_and_a_missing_one_is_unsigned():
    covenant, other = Template.parse(SIGNED_SEVEN).compile(owner=PAYEE), PrivateKey.generate()
    coin = Ledger().fund(covenant, kas(1))
    tx = covenant.spend(coin, "go", n=7, sig=other.address, to=PAYEE, checked=False)
    assert trace(tx).failure.comparison.startswith(f"sig=a signature by {other.public[:3].hex()}")
    payment = build(payer=other, coins=[Ledger().fund(other, kas(1))], change=PAYEE)
    assert trace(payment.with_input(0, signature_script=b"")).outcome == "unsigned"


@pytest.mark.parametrize(
    ("script", "comparison"),
    [
        ("7 3 OpAdd OpNot OpVerify 1", "10 must equal 0"),
        ("3 3 OpSub OpVerify 1", "0 must differ from 0"),
        ("5 1 3 OpWithin", "5 must be within 1 up to but not 3"),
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
