"""The search on labelled scripts. Each proof is judged again from its JSON."""

from hashlib import sha256
from pathlib import Path

import pytest

from kforge_script import Ledger, read_transaction
from kforge_script.audit import audit, auditor
from kforge_script.audit.story import THEIRS
from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.script import assemble, push
from kforge_script.tx import ScriptPublicKey, kas
from tests.audit.pairs import PAIRS, script_of, source_of
from tests.audit.study import cases, verdict
from tests.audit.words import ALICE, BOB, expanded, rules, script

FAULTS = Path(__file__).parents[1] / "faults/cases"
CASES = {each["name"]: each for each in cases()}
QUICK = {"01_staged_vault_a", "17_tip_jar_b", "40_tagged_offer_a", "hash_lt_a", "split_b"}
# One needs a signature that only the owner can make, and the other a key found by trying.
ONLY_SUSPECTED = {"datasig_anymsg_a", "key_prefix_a"}
# Their twins multiply unknowns across transactions, which z3 cannot settle.
NONLINEAR = {"constant product", "shares minted at the old price"}


def assert_proves(theft, code):
    """A new ledger mines the transactions, and the money that leaves the victims is the gain."""
    transactions = [read_transaction(each) for each in theft.to_dict()["transactions"]]
    ledger, ids = Ledger(), {each.id for each in transactions}
    funded = [c for tx in transactions for c in tx.coins if c.outpoint.transaction_id not in ids]
    for coin in funded:
        ledger.add(coin)
    for tx in transactions:
        births = [
            coin.daa_score + (i.sequence & 0xFFFF_FFFF)
            for coin, i in zip(tx.coins, tx.inputs, strict=True)
            if not i.sequence >> 63
        ]
        ledger.advance(
            max(0, max([*births, tx.lock_time % 500_000_000_000 + 1]) - ledger.daa_score())
        )
        ledger.confirm(tx)
    lock = ScriptPublicKey.pay_to_script(code)
    assert theft.after or any(coin.script == lock for coin in funded)
    brought = sum(coin.amount for coin in funded if coin.script.kind != "script-hash")
    kept = sum(o.amount for tx in transactions for o in tx.outputs if o.script.payload in THEIRS)
    fees = sum(tx.fee for tx in transactions) * theft.to_miner
    assert 0 < theft.gain <= kept + fees - brought


@pytest.mark.parametrize(
    "name", [pytest.param(each, marks=[pytest.mark.slow] * (each not in QUICK)) for each in CASES]
)
def test_a_labelled_script(name):
    code = bytes.fromhex(CASES[name]["script"])
    result = audit(code)
    robbable = "suspected" if name in ONLY_SUSPECTED else "robbed"
    assert verdict(result) == (robbable if CASES[name]["robbable"] else "clean")
    for each in (each for each in result.findings if each.theft):
        assert_proves(each.theft, code)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(PAIRS) - NONLINEAR))
def test_a_pair_is_told_apart(name):
    code = script_of(name, robbable=True)
    assert_proves(audit(code).findings[0].theft, code)
    assert audit(script_of(name, robbable=False)).clean


def test_a_theft_may_follow_the_owners_step():
    values = {"open": False, "hot": ALICE, "cold": BOB.address, "delay": 600, "max_fee": 10**6}
    vault = Template.load(FAULTS / "leaky-vault.kasm").compile(**values)
    result = audit(vault)
    (found,) = result.findings
    assert (found.rule, found.theft.after) == ("anyone-can-spend", ("unvault",))
    assert (result.paths + result.later_paths)[found.path].branch == "withdraw"
    assert found.theft.transactions[0].coins[0].script == vault.with_values(open=True).lock
    assert_proves(found.theft, vault.script)


@pytest.mark.parametrize("name", ["groth16", "key-hash", "cospend-noise", "incomplete"])
def test_a_sound_script_that_was_misread_is_clean(name):
    result = audit(assemble((FAULTS / f"audit-{name}.asm").read_text()))
    assert result.clean
    assert name == "incomplete" or len(result.paths) == 1
    assert name != "key-hash" or "hash is fixed" in result.paths[0].witness[1].description


def test_a_lock_time_that_is_only_compared_is_reported():
    code = bytes.fromhex((FAULTS / "audit-lock-time.hex").read_text())
    assert rules(code) == {"unenforced-lock-time"}


def test_the_amount_and_the_allowance_are_inputs():
    pays_five = "OWN_TO_BOB PAID 500000000 OpGreaterThanOrEqual"
    assert rules(pays_five, amount=kas(5)) == set()
    assert rules(pays_five, amount=kas(6)) == {"unpinned-amount"}
    assert rules(pays_five, amount=kas(6), allowance=kas(1)) == set()


def noted(note):
    source = f"# audit: {note}\nbranch take()\n{expanded('OWN_TO_BOB PAID 500000000 OpEqual')}"
    return Template.parse(source).compile()


@pytest.mark.parametrize(
    "note", ["holds 5 KAS", "allowance 1000 - 5: the rest is a tip", "take pays a stranger: a tip"]
)
def test_a_source_can_say_what_it_intends(note):
    assert audit(noted(note)).clean


def test_admitting_a_stranger_allows_no_gain_at_once():
    assert rules(noted("take admits a stranger: to play")) == {"unpinned-amount"}


@pytest.mark.parametrize("note", ["hold 5", "holds much", "tak pays a stranger: x"])
def test_a_note_that_is_misspelt_is_refused(note):
    with pytest.raises(InputError, match=r"template\.kasm:1"):
        audit(noted(note))


def test_running_out_of_work_is_never_clean(monkeypatch):
    monkeypatch.setattr(auditor, "MAX_WORK", 1_000)
    result = audit(script("PAY_BOB 1"))
    assert (result.clean, result.findings) == (False, ())
    assert "limit of work" in result.gaps[0]


def test_a_path_with_no_witness_is_never_clean():
    result = audit(script("OWN_TO_BOB OpDup OpDup OpMul 2 OpNumEqualVerify OpDrop OWN_FULL 1"))
    assert "no witness" in result.gaps[0]


@pytest.mark.parametrize(
    "condition",
    [
        "OWN OpTxInputDaaScore 300000000 OpGreaterThan",
        "OWN OpOutpointIndex 1 OpNumEqual",
        "OpTxPayloadLen 300 OpGreaterThan",
        "OpTxGas 0 OpGreaterThan",
        f"OpTxSubnetId 0x{'ab' * 4}{'00' * 16} OpEqual",
    ],
)
def test_a_condition_that_guards_nothing_hides_no_theft(condition):
    code = script(f"OpIf SIGNED OpElse {condition} OpVerify OWN_TO_BOB OpEndIf 1")
    assert_proves(audit(code).findings[0].theft, code)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("OWN 0 4 OpTxOutputSpkSubstr 0x0000aa20 OpEqualVerify OWN_FULL", "robbed"),
        ("0x0000aa20 OpSwap OpCat 0x87 OpCat OWN OpTxOutputSpk OpEqualVerify OWN_FULL", "robbed"),
        ("OWN 0 4 OpTxOutputSpkSubstr 0x00002079 OpEqualVerify OWN_FULL", "suspected"),
        ("1 3 35 OpTxInputSpkSubstr BOB OpEqualVerify", "suspected"),
        ("1 OpTxInputSpk TO_BOB OpEqualVerify", "clean"),
        ("OWN OpTxInputIsCoinbase OpVerify OWN_TO_BOB", "suspected"),
        ("OpTxOutputCount 30 OpNumEqualVerify OWN_TO_BOB", "undecided"),
    ],
)
def test_a_path_beside_a_signed_one(path, expected):
    assert verdict(audit(script(f"OpIf SIGNED OpElse {path} OpEndIf 1"))) == expected


@pytest.mark.slow
def test_a_copier_is_followed_through_two_more_spends():
    code = script("OpSHA256 DIGEST OpEqualVerify OpSize 32 OpEqualVerify 0x20 OpSwap OpCat")
    inner = script("0x20 OpSwap OpCat 0xac OpCat P2SH OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1")
    code += push(inner) + script("OpCat P2SH OWN OpTxOutputSpk OpEqualVerify OWN_FULL 1")
    assert rules(code) == {"front-running"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("OpDrop 1", "suspected"),
        ("OpCheckSig", "clean"),
        ("OpDrop ALICE OpCheckSig OpDrop 1", "undecided"),
    ],
)
def test_a_merkle_proof_whose_paths_are_merged(monkeypatch, ending, expected):
    monkeypatch.setattr("kforge_script.paths.walk.CROWD", 2)
    level = (
        "OpRot OpSize 32 OpEqualVerify 3 OpRoll OpIf OpSwap OpCat OpElse OpCat OpEndIf OpBlake2b "
    )
    result = audit(
        script(f"OpSize 32 OpEqualVerify OpDup {level * 3} DIGEST OpEqualVerify {ending}")
    )
    assert all(each.merged for each in result.paths)
    assert verdict(result) == expected


@pytest.mark.parametrize(
    "claim",
    [
        "OpSHA256 DIGEST OpEqualVerify",
        "DIGEST BOB OpCheckSigFromStack OpVerify",
        "OpDrop 0 32 OpTxPayloadSubstr OpSHA256 DIGEST OpEqualVerify",
    ],
)
def test_a_merge_does_not_hide_a_claim_that_can_be_copied(claim):
    flags = " ".join(f"OpSwap OpIf {1 << nth} OpAdd OpEndIf" for nth in range(7))
    result = audit(script(f"OpDrop OpIf SIGNED OpElse {claim} OpEndIf 0 {flags} OpDrop 1"))
    assert all(each.merged for each in result.paths)
    assert "may let it be copied" in result.gaps[0]


@pytest.mark.parametrize(
    ("payment", "rule"),
    [
        ("OpDup OpTxOutputSpk TO_BOB OpEqualVerify OpTxOutputAmount HELD", "double-satisfaction"),
        ("OpDup HELD OpNumEqualVerify OWN_TO_BOB PAID OpSwap 2 OpDiv", "unpinned-amount"),
    ],
)
def test_a_copier_may_change_an_item_that_the_secret_does_not_set(payment, rule):
    assert rules(f"OpSHA256 DIGEST OpEqualVerify {payment} OpGreaterThanOrEqual") == {rule}


@pytest.mark.parametrize(
    ("payments", "expected"),
    [
        ("OWN_TO_BOB PAID OpNumEqual", {"unpinned-amount"}),
        ("FIRST_TO_BOB FIRST_FULL 0 OpTxOutputAmount OpNumEqual", {"double-satisfaction"}),
        (
            "ALONE FIRST_TO_BOB 1 OpTxOutputSpk TO_ALICE OpEqualVerify OpDup 0 OpTxOutputAmount "
            "OpNumEqualVerify 1 OpTxOutputAmount OpAdd HELD 1000000 OpSub OpGreaterThanOrEqual",
            set(),
        ),
    ],
)
def test_a_signed_amount_does_not_excuse_the_rest_of_the_money(payments, expected):
    signed = "OpTuck 8 OpNum2Bin OWN OpOutpointTxId OpCat OpSHA256 ALICE OpCheckSigFromStack"
    assert rules(f"{signed} OpVerify {payments}") == expected


def test_reading_another_input_does_not_excuse_a_short_digest():
    short = "OpSHA256 0 12 OpSubstr DIGEST 0 12 OpSubstr OpEqual"
    assert rules(f"0 OpTxInputAmount OpDrop {short}") == rules(short) == {"anyone-can-spend"}


def test_a_secret_in_another_inputs_witness_is_no_guard():
    assert rules("1 1 33 OpTxInputScriptSigSubstr OpSHA256 DIGEST OpEqual") == {"anyone-can-spend"}


def test_a_party_is_known_by_the_hash_of_their_key():
    code = script(f"OpDup OpSHA256 0x{sha256(ALICE.public).hexdigest()} OpEqualVerify OpCheckSig")
    result = audit(code, parties={"alice": ALICE.public})
    assert result.clean
    assert result.takes[0].gain > kas(999)


@pytest.mark.slow
def test_a_commitment_that_opens_to_a_secret_alone_is_not_clean():
    text = source_of("commitment that anyone may replace", robbable=False)
    covenant = Template.parse(text.replace("require(checkSig(s, who));", ""))
    assert rules(covenant.compile(a=ALICE, b=BOB)) == {"front-running"}


def test_a_counter_is_followed_or_else_the_audit_is_incomplete(monkeypatch):
    code = script_of("payout that opens after twelve instalments", robbable=True)
    assert len(audit(code).findings[0].theft.after) == 12
    monkeypatch.setattr(auditor, "MAX_COUNTED", 3)
    assert "did not reach" in audit(code).gaps[0]


def test_the_same_script_gets_the_same_theft():
    first, second = (audit(script("FIRST_TO_BOB FIRST_FULL 1")).findings[0].theft for _ in "12")
    assert first.steps == second.steps
    assert [tx.id for tx in first.transactions] == [tx.id for tx in second.transactions]


def leveller(parameters, body, guard, kind="int", start=0):
    return Template.parse(f"""contract Leveller(pubkey owner, {kind} start) {{
        {kind} level = start;
        entry set(sig s, {parameters}) {{
            require(checkSig(s, owner));
            {kind} total = start;
            {body}
            validateOutputState(0, State {{ level: total }});
        }}
        entry leave() {{ require({guard}); }}
    }}""").compile(owner=ALICE, start=start)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guard", "found"), [("level == 3", {"anyone-can-spend"}), ("level == 5", set())]
)
def test_each_state_that_an_entry_of_many_paths_writes_is_tried(guard, found):
    flags = ", ".join(f"bool f{n}" for n in range(4))
    counting = " ".join(f"if (f{n}) {{ total = total + 1; }}" for n in range(4))
    result = audit(leveller(flags, counting, guard))
    assert ({each.rule for each in result.findings}, result.clean) == (found, not found)


@pytest.mark.parametrize(
    ("kind", "start", "open_at"),
    [("int", 0, "77"), ("byte[32]", bytes(32), f"byte[32](0x{'77' * 32})")],
    ids=["a number", "a hash"],
)
def test_a_robbable_state_that_the_owner_could_choose_is_not_cleared(kind, start, open_at):
    result = audit(leveller(f"{kind} c", "total = c;", f"level == {open_at}", kind, start))
    assert result.gaps == ("leave can be robbed in a state that the search did not reach",)


@pytest.mark.parametrize(
    ("body", "guard"),
    [("require(c == 1 || c == 2);", "level == 2"), ("", "level > 0 && level < 100000000000")],
)
def test_a_theft_stands_though_other_numbers_would_close_its_path(body, guard):
    [found] = audit(leveller("int c", f"{body} total = c;", guard)).findings
    assert (found.rule, found.theft.after) == ("anyone-can-spend", ("set",))


def listing(sale):
    return Template.parse(f"""contract Listing(pubkey seller) {{
        int price = 0;
        entry list(sig s, int asked) {{
            require(checkSig(s, seller));
            validateOutputState(0, State {{ price: asked }});
        }}
        entry buy(bool cheap) {{ require(price > 0); {sale} }}
    }}""").compile(seller=ALICE)


def paid(amount="price", index="this.activeInputIndex"):
    return f"""require(tx.outputs[{index}].value >= {amount});
        require(tx.outputs[{index}].scriptPubKey == byte[](new ScriptPubKeyP2PK(seller)));"""


@pytest.mark.parametrize(
    ("sale", "fault"),
    [
        (paid(), None),
        (paid() + "require(price <= 150000000000);", None),
        (paid("price - price / 10"), None),
        (paid(index=0), "double-satisfaction"),
        (paid("price + price / 10", index=0), "double-satisfaction"),
        ("require(price <= tx.inputs[this.activeInputIndex].value);", "anyone-can-spend"),
    ],
    ids=["sound", "capped", "discount", "one payment for two", "and a surcharge", "no payment"],
)
def test_only_a_low_price_is_the_sellers_own_fault(sale, fault):
    result = audit(listing(sale))
    assert fault in {each.rule for each in result.findings} if fault else result.clean


def test_a_sound_sale_does_not_clear_its_cheap_sibling():
    sale = f"if (cheap) {{ require(price < 50000000000); {paid(1)} }} else {{ {paid()} }}"
    assert "buy can lose money on a path that only a low price opens" in audit(listing(sale)).gaps


@pytest.mark.parametrize("value", ["tag", "byte[32](owner)"])
def test_a_path_that_a_blank_key_or_hash_opens_is_not_cleared(value):
    vault = Template.parse(f"""contract Vault(pubkey first) {{
        pubkey owner = first;
        byte[32] tag = byte[32](0x{"11" * 32});
        entry hand_over(sig s, pubkey heir, byte[32] next) {{
            require(checkSig(s, owner));
            validateOutputState(0, State {{ owner: heir, tag: next }});
        }}
        entry leave() {{ require({value} == byte[32](0x{"00" * 32})); }}
    }}""")
    assert audit(vault.compile(first=ALICE)).gaps == (
        "leave can be robbed in a state that the search did not reach",
    )


def test_a_key_that_the_owner_chooses_is_not_the_strangers():
    vault = Template.parse("""contract Vault(pubkey first) {
        pubkey owner = first;
        int delay = 600;
        entry hand_over(sig s, pubkey heir, int wait) {
            require(checkSig(s, owner) && wait >= 0);
            validateOutputState(0, State { owner: heir, delay: wait });
        }
        entry take(sig s) {
            require(checkSig(s, owner));
            if (delay > 0) { require(this.ageDaa >= delay); }
        }
    }""")
    assert audit(vault.compile(first=ALICE)).clean
