"""The paths found: their witnesses, locks and costs, and how they meet a source's declarations."""

import json

import pytest
from kaspa.experimental import silverscript

from kforge_script import check
from kforge_script.audit import audit, path_taken
from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.frontends import source_of
from kforge_script.paths import spend_paths
from kforge_script.script import pushed_items
from kforge_script.tx import Input, Outpoint, Transaction
from tests.audit.shipped import bet, dice
from tests.audit.words import ALICE, rules, script
from tests.conftest import public_file

SECRET, SIGNED = ("preimage",), ("preimage", "signature")


def kinds(path):
    return tuple(item.kind for item in path.witness)


def test_dice_branches_are_found_from_bytes_alone():
    room, t0, t1 = (sorted(map(kinds, spend_paths(each.script).paths)) for each in dice())
    assert room == [(), ("data",), ("signature",)]
    assert t0 == [(), SECRET, SIGNED]
    assert t1 == [(), SECRET, SECRET, SIGNED, SIGNED]


def test_a_path_says_what_it_needs():
    claim, refund = audit(
        script(
            "OpIf OpSize 32 OpEqualVerify OpSHA256 DIGEST OpEqualVerify OpDup 10 OpLessThan "
            "OpVerify OpDrop PAY_BOB 1 OpElse 600 OpCheckSequenceVerify ALICE OpCheckSig OpEndIf"
        )
    ).paths
    number, secret, selector = claim.witness
    assert number.description == "a number below 10"
    assert secret.description.startswith("32 bytes whose sha256 is 0x")
    assert (selector.kind, selector.description) == ("selector", "true")
    assert claim.demands[-1] == (
        "the amount of the output at this input's index ≥ the amount of this input - 1,000,000"
    )
    assert refund.locks == ("the UTXO is 600 DAA scores old",)
    assert ALICE.public[:6].hex() in refund.witness[0].description
    assert (claim.least.sig_ops, refund.least.sig_ops) == (0, 1)
    assert refund.most is None  # a false selector may be any number of zero bytes


@pytest.mark.parametrize("ending", ["win", "lose", "room-timeout", "player-timeout"])
def test_a_real_spend_is_labelled_and_costs_what_its_path_says(ending):
    for tx in bet("either", ending).transactions[1:]:
        path = path_taken(tx, 0)
        assert len(path.witness) == len(pushed_items(tx.inputs[0].signature_script)) - 1
        report = check(tx)
        assert path.least.script_units <= report.inputs[0].script_units <= path.most.script_units
        assert path.least.sig_op_count == tx.inputs[0].sig_op_count
        assert path.least.fee <= report.minimum_fee


def test_a_witness_is_labelled_without_its_coin():
    settlement = bet().transactions[-1]
    assert path_taken(settlement.with_input(0, coin=None), 0).witness[0].kind == "preimage"
    assert path_taken(settlement.with_input(0, signature_script=b"\x76"), 0) is None


def test_real_arguments_are_not_called_unused_for_want_of_their_transaction():
    coins = json.loads(public_file("testnet-token-witnesses.json").read_bytes())["utxos"]
    witnesses = (bytes.fromhex(each["spent_sig"] or "") for each in coins)
    signed = next(each for each in witnesses if 130 in map(len, pushed_items(each)))
    path = path_taken(Transaction((Input(Outpoint(bytes(32), 0), signed),), ()), 0)
    assert "unused" not in kinds(path)


def test_a_path_that_no_branch_declares_is_reported():
    template = Template.parse(
        "param owner: pubkey\nbranch spend(sig: signature)\n"
        "OpDepth Op1Sub OpIf OpDrop OpDrop OpDrop 1 OpElse $owner OpCheckSig OpEndIf"
    )
    result = audit(template.compile(owner=ALICE).contract)
    assert {each.rule for each in result.findings} == {"undeclared-path", "anyone-can-spend"}
    assert {each.place for each in result.findings} == {"template.kasm:3"}


def test_a_branch_that_its_values_close_is_reported():
    template = Template.parse(
        "param owner: pubkey\nparam limit: number\n"
        "branch bid(sig: signature, n: number)\nbranch spend(sig: signature)\n"
        "OpDepth Op1Sub OpIf 5 $limit OpWithin OpVerify OpEndIf $owner OpCheckSig"
    )
    assert rules(template.compile(owner=ALICE, limit=6).contract) == set()
    assert rules(template.compile(owner=ALICE, limit=5).contract) == {"dead-branch"}


CONTRACTS = [
    "contract One(pubkey owner) { entry spend(sig s) { require(checkSig(s, owner)); } }",
    """contract Many(pubkey owner) {
        struct Pair { int a; byte[4] b; }
        int count = 7;
        entry none() { require(count > 0); }
        entry unused(int a, byte[] b, string c) { require(count > 0); }
        entry pairs(Pair p, Pair[] ps, bool f) { if (f || p.a > 3) { require(ps.length > 0); } }
        entry sum(int[] xs) { for (i, 0, xs.length, 40) { if (xs[i] > 5) { require(xs[i] < 9); } } }
        entry swap(State next) { validateOutputState(0, next); }
    }""",
    """contract Auth(pubkey owner) {
        int count = 0;
        #[covenant(binding = auth, from = 1, to = 1, mode = transition)]
        function add(State old, int n) : (State) { return(State{count: old.count + n}); }
    }""",
    """contract Token(pubkey owner) {
        int amount = 0;
        #[covenant(binding = cov, from = 2, to = 2)]
        function move(State[] old, State[] next, sig s) { require(checkSig(s, owner)); }
    }""",
]


@pytest.mark.slow
@pytest.mark.parametrize("source", CONTRACTS, ids=lambda source: source.split()[1])
def test_silverscript_entries_are_found_from_bytes_alone(source):
    compiled = silverscript.compile(source, [ALICE.public])
    contract = source_of(compiled).compile({})
    result = spend_paths(compiled.bytecode)
    assert result.complete
    found = {(path.witness[-1].value, len(path.witness) - 1) for path in result.paths}
    assert found == {(e.witness[-1].constant, len(e.witness) - 1) for e in contract.branches}
    named = audit(contract)
    assert {path.branch for path in named.paths} == {entry.name for entry in contract.branches}
    assert not {"undeclared-path", "dead-branch", "unchecked-splice"} & {
        e.rule for e in named.findings
    }


@pytest.mark.slow
def test_harmless_choices_are_merged_and_a_fault_among_them_is_kept():
    choices = "OpIf OpNop OpEndIf " * 100
    result = audit(script(f"{choices} ALICE OpCheckSig"))
    assert result.clean
    assert any(path.merged for path in result.paths)
    assert rules(f"{choices} OpIf SIGNED OpElse OpDrop OpEndIf {choices} 1") == {"anyone-can-spend"}


def test_too_many_paths_is_never_a_clean_bill(monkeypatch):
    monkeypatch.setattr("kforge_script.paths.walk.MAX_WORK", 1_000)
    forks = " ".join(f"{n} OpTxOutputAmount 5000000 OpLessThan OpIf OpEndIf" for n in range(40))
    result = audit(script(f"{forks} ALICE OpCheckSig"))
    assert (result.complete, result.clean, result.findings) == (False, False, ())


@pytest.mark.slow
@pytest.mark.parametrize("step", ["OpDup OpAdd", "OpDup OpCat", "OpDup OpCat OpSHA256"])
def test_an_expression_that_doubles_stays_small(step):
    (path,) = audit(script(f"{step} " * 3000 + "0 OpTxPayloadLen OpTxPayloadSubstr OpEqual")).paths
    assert len(str(path.to_dict())) < 5_000


@pytest.mark.parametrize("subject", [7, None, bytes(1_000_001)], ids=["int", "none", "huge"])
def test_what_is_no_script_is_refused(subject):
    with pytest.raises(InputError):
        audit(subject)
