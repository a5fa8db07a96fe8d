import json
import sys

import pytest
from kaspa.experimental import silverscript

from kforge_script import Template, inspect, kas, pay, trace
from kforge_script.build import build
from kforge_script.chain import find_utxos
from kforge_script.covenant import Covenant
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import read_transaction, write_transaction
from kforge_script.frontends import source_from
from kforge_script.rules import RejectedError
from kforge_script.testing import rejected

TILL = """pragma silverscript ^0.1.0;
contract Till(pubkey owner, int step, int start) {
    int total = start;

    #[covenant.singleton(mode = transition)]
    function add(State before, int fee): (State) {
        require(fee >= step, "the step is large enough");
        return (State { total: before.total + fee });
    }
}
"""


@pytest.fixture
def till(tmp_path, monkeypatch, alice):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "till.sil").write_text(TILL)
    return Template.load("till.sil").compile(owner=alice, step=10, start=990)


@pytest.fixture
def coin(ledger, till, alice):
    purse = [ledger.fund(alice, kas(9))]
    return ledger.confirm(build(outputs=[till.genesis(kas(2))], payer=alice, coins=purse))[0]


def as_read(tx):
    """As from a file, with nothing remembered of the covenants that made it."""
    return read_transaction(write_transaction(tx))


def test_a_source_an_artifact_and_the_sdk_s_objects_give_one_covenant(till, alice, tmp_path):
    compiled = silverscript.compile(TILL, [alice.public, 10, 990])
    text = compiled.artifact_json()
    (tmp_path / "till.json").write_text(text)
    (tmp_path / "argent.json").write_text(json.dumps({"app": "x", "sil_abi": json.loads(text)}))
    forms = [compiled, silverscript.load_artifact(text), json.loads(text), "till.json#Till"]
    for template in map(Template.load, [*forms, "argent.json"]):
        assert template.compile().script == till.script == compiled.bytecode
        assert template.compile(total=5).script == till.with_values(total=5).script
        assert source_from(template.source.texts).compile({}).script == till.script
    with pytest.raises(InputError, match="has no parameter 'step'; it has total"):
        Template.load(compiled).compile(step=1)


def test_values_compile_back_to_the_same_script(till):
    moved = till.with_values(total=7).with_values(step=11)
    assert (moved.state, moved.values["step"]) == ({"total": 7}, 11)
    assert Template(source_from(till.source.texts)).compile(**moved.values).script == moved.script
    with pytest.raises(InputError, match="given twice"):
        till.with_values(total=1, start=2)


def test_a_failure_names_its_line_and_message(till, coin, kforge, tmp_path):
    with pytest.raises(
        RejectedError, match=r'"the step is large enough" fails at till\.sil:7'
    ) as e:
        till.spend(coin, "add", fee=9, to=till.successor(coin, total=999))
    (tmp_path / "tx.json").write_text(json.dumps(write_transaction(e.value.transaction)))
    for command in ("check", "trace", "inspect"):
        printed = kforge(command, "tx.json", "--template", "till.sil").out
        assert "the step is large enough" in printed
        assert "till.sil:7" in printed
    kforge("trace", "tx.json", "--template", "till.sil", "--html", "page.html")
    assert "the step is large enough" in (tmp_path / "page.html").read_text()


def test_an_argument_may_share_its_name_with_an_option(ledger, till, coin):
    tx = till.spend(coin, "add", fee_=10, fee=kas("0.1"), to=till.successor(coin, total=1_000))
    assert ledger.confirm(tx)[0].amount == kas("1.9")


@pytest.mark.parametrize(
    ("total", "told"),
    [
        (1_001, "output 0's total is 1,001, and must be 1,000"),
        (10, "output 0's total is 10, and must be 1,000"),
        (10**12, "output 0 must pay this till with total 1,000"),
    ],
)
def test_a_wrong_successor_is_worked_out_from_its_hash(till, coin, total, told):
    tx = till.spend(coin, "add", fee=10, to=till.successor(coin, total=total), checked=False)
    assert trace(as_read(tx), templates=["till.sil"]).failure.comparison == told
    with rejected("till.sil:6"):
        till.spend(coin, "add", fee=10, to=till.successor(coin, total=total))


def test_inspect_names_the_successor_s_state(till, coin):
    tx = till.spend(coin, "add", fee=10, to=till.successor(coin, total=1_000))
    found = inspect(as_read(tx), templates=["till.sil"])
    assert (found.inputs[0].branch, found["outputs"][0]["state"]) == ("add", {"total": 1_000})
    assert "total 1,000" in found.text()
    # The owner is nowhere in the script, so it is not made up.
    assert found.inputs[0].values == {"total": 990, "step": 10}


def test_a_successor_is_never_dropped_as_small_change(till, coin, alice):
    nearly_all = [pay(alice.address, coin.amount - kas("0.005"))]
    with pytest.raises(RefusedError, match="too little for the successor"):
        till.spend(coin, "add", fee=10, outputs=nearly_all, to=till.successor(coin, total=1_000))


SHAPED = """contract Shaped(int rows, int n, byte[n] tag, pubkey[] keys, Range r, bool on, string s,
                            temporal t, byte y) {
    struct Range { int low; int high; }
    entry go(int a, byte[n] b, sig[] sigs) {
        for (i, 0, rows, rows) for (j, 0, sigs.length, 2) require(checkSig(sigs[j], keys[i]));
        if (on) require(a >= r.low && a <= r.high + this.bytecodeSize);
        require(b == tag || s == "x" || y == byte(9));
        require(tx.time >= t);
    }
}"""


@pytest.mark.parametrize(("rows", "low", "on"), [(1, 2, False), (2, 0, True), (7, -(2**40), True)])
def test_a_constructor_s_arguments_are_read_from_a_script(rows, low, on):
    values = {"rows": rows, "n": 5, "tag": b"hello", "keys": [bytes([7]) * 32] * 3}
    values |= {"r": {"low": low, "high": 3}, "on": on, "s": "", "t": 10**12, "y": b"\x00"}
    script = silverscript.compile(SHAPED, [*values.values()]).bytecode
    source = Template.parse(SHAPED).source
    assert source.recognise(script).values == values
    assert source.recognise(script.replace(b"\xac\x69", b"\xac\x75", 1)) is None


def test_where_the_markers_do_not_fit_no_line_is_shown(ledger, alice):
    text = "contract C() { entry go(int a) {\nrequire(tx.version != 7770000);\nrequire(a > 0); } }"
    covenant = Template.parse(text).compile()
    tx = covenant.spend(ledger.fund(covenant, kas(1)), "go", a=0, to=alice.address, checked=False)
    assert (trace(tx).failure.place, trace(tx).failure.requirement) == (None, None)
    assert "no source map" in " ".join(trace(tx).anatomy.notes)


CHAIN = " ".join(f"function f{n}() {{ f{n + 1}(); }}" for n in range(5000))
NESTED_LOOPS = """contract C() { int constant MANY = 3_000;
function f(int a) { for (j, 0, a, MANY) require(a > j); }
entry go(int a) { for (i, 0, a, MANY) f(a); } }"""


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("contract C(int n) {\n entry go() { require(n > 1 2); } }", r"c\.sil:2:29: syntax error"),
        ("contract C(int n) {\n entry go() { require(n > 1); }", r"c\.sil:2:\d+: syntax error"),
        ("contract C(int n) { entry go() { require(m > 1); } }", "undefined identifier: m"),
        ("contract C(Coin n) { entry go() { require(true); } }", "`Coin` is no type"),
        ("contract C(A a) { struct A { A a; } entry go() { require(true); } }", "holds itself"),
        (f"contract C() {{ entry go() {{ require({'1 + ' * 5000}1 > 0); }} }}", "at most 1,000"),
        (f"contract C() {{ entry go() {'{' * 200}{'}' * 200} }}", "nests too deeply"),
        (f"contract C() {{ {CHAIN} entry go() {{ f0(); }} }}", "nests too deeply"),
        (NESTED_LOOPS, r"c\.sil:3:\d+: written out, this comes to more than 100,000"),
        (f"contract C(int{'[1]' * 900} a) {{ entry go() {{ require(true); }} }}", "too deeply"),
        ("contract C(int a, int a) { entry go() { require(true); } }", "`a` is declared twice"),
        ('contract C() { entry go() { require(true, "\udcff"); } }', "not valid Unicode"),
    ],
    ids=range(12),
)
def test_a_bad_source_is_refused_when_it_is_loaded(text, complaint):
    with pytest.raises(InputError, match=complaint):
        Template.parse(text, "c")


def looping(bound, body="require(a > j);", entries=1):
    function = f"function f(int a) {{ for (j, 0, a, {bound}) {body} }}"
    calls = (f"entry e{n}(int a) {{ for (i, 0, a, {bound}) f(a); }}" for n in range(entries))
    return f"contract C(int n) {{ int constant HALF = n / 2;\n{function}\n{' '.join(calls)} }}"


@pytest.mark.parametrize(
    "text",
    [
        looping("HALF + HALF"),
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (
                looping("3e3"),
                looping("3000", body="{}"),
                looping("100", body=f"require(a{' + a' * 900} > j);"),
                looping("100", entries=500),
                looping("1", body="if (a > 0) {" * 40 + "a a a;" + "}" * 40),
            )
        ),
    ],
    ids=["a sum", "an exponent", "empty loops", "long statements", "many entries", "deep syntax"],
)
def test_what_would_exhaust_the_compiler_is_refused(text):
    with pytest.raises(InputError, match=r"c\.sil:[23]:\d+: .*written out"):
        Template.parse(text, "c").compile(n=3_000)


def test_a_bound_that_is_an_expression_compiles_where_it_is_small():
    covenant = Template.parse(looping("HALF + HALF"), "c").compile(n=2)
    assert covenant.script == bytes(silverscript.compile(looping("HALF + HALF"), [2]).bytecode)


SLIPS = """contract C(int maxFee) {
    function f(int x): int {
        require(%s);
        return %s;
    }
    entry go(int a) {
        if (%s)
            require(%s);
        for (i, 0, 2, 2) { require(%s); }
        require(f(a) > 0);
    }
}"""


@pytest.mark.parametrize(("slot", "line"), list(enumerate([3, 4, 7, 8, 9])))
def test_a_type_error_is_given_its_line(slot, line):
    filling = ["true", "1", "true", "true", "true"]
    filling[slot] = "1 - maxfee == 2"
    with pytest.raises(InputError, match=rf"^C\.sil:{line}:"):
        Template.parse(SLIPS % tuple(filling)).compile(maxFee=1)


def test_an_error_between_statements_is_given_no_line():
    text = SLIPS.replace("go(int a)", "go(int a, int a)") % ("true", "1", "true", "true", "true")
    with pytest.raises(InputError) as caught:
        Template.parse(text).compile(maxFee=1)
    assert "C.sil:4" not in str(caught.value)


def test_a_large_loop_bound_is_read_from_a_script():
    text = "contract C(int n) { entry go(int a) { for (i, 0, a, n) require(a > i); } }"
    script = silverscript.compile(text, [400]).bytecode
    assert Template.parse(text).source.recognise(script).values == {"n": 400}


NO_KEY = b"\xff" * 32


def test_a_string_that_is_no_text_is_refused():
    """A terminal in another encoding gives such an argument."""
    template = Template.parse("contract C(string s) { entry go() { require(s.length > 0); } }")
    with pytest.raises(InputError, match=r"s \(string\) is not valid Unicode"):
        template.compile(s="caf\udce9")


def test_no_money_is_locked_to_what_is_no_key(ledger, alice, bob, kforge):
    values = {"owner": alice, "guardians": [alice, bob], "delay": 5, "maxFee": 1}
    template = Template.load("recovery_vault")
    vault = template.compile(**values)
    coin = ledger.fund(vault, kas(1))
    for slip in (
        lambda: template.compile(**values | {"owner": bytes(32)}),
        lambda: template.compile(**values | {"guardians": [bob, NO_KEY]}),
        lambda: Template.load("token").compile(initialAmount=1, initialOwner=NO_KEY),
        lambda: Template(vault.contract.build.artifact).compile(payee=NO_KEY),
        lambda: vault.successor(coin, payee=NO_KEY),
        lambda: vault.unlock(coin, "request", ownerSig=alice, newPayee=NO_KEY),
    ):
        with pytest.raises(InputError, match="not a point on the curve"):
            slip()
    assert "on the curve" in kforge("compile", "token", "amount=1", f"owner={NO_KEY.hex()}").err
    assert vault.with_values(payee=bytes(32)).state["payee"] == bytes(32)


def test_state_on_the_chain_that_is_no_key_is_still_followed(ledger, alice):
    token = Template.load("token").compile(amount=5, owner=alice)
    burnt = Covenant(token.source.compile({"owner": NO_KEY}, base=token.contract), "simnet")
    purse = [ledger.fund(alice, kas(9))]
    coin, _ = ledger.confirm(build(outputs=[token.genesis(kas(2))], payer=alice, coins=purse))
    to = burnt.output(0, token.successor(coin).covenant)
    ledger.confirm(token.spend(coin, "transfer", after=[to], ownerSig=alice, to=to))
    assert [held.covenant.state["owner"] for held in find_utxos(ledger, token)] == [NO_KEY]


def test_a_successor_with_a_set_amount_is_not_given_more(till, coin):
    with pytest.raises(InputError, match="not just its 1 KAS"):
        till.spend(coin, "add", fee=10, to=till.successor(coin, sompi=kas(1), total=1_000))


def test_a_missing_covenant_id_is_told_in_words(ledger, till, coin, alice):
    with pytest.raises(RejectedError, match="no output carries on the covenant id"):
        till.spend(coin, "add", fee=10, to=till.with_values(total=1_000).address)
    token = Template.load("token").compile(amount=5, owner=alice)
    for covenant, branch, given in (
        (till, "add", {"fee": 10}),
        (token, "transfer", {"after": [token], "ownerSig": alice}),
    ):
        plain = ledger.fund(covenant, kas(1))
        with pytest.raises(RejectedError, match="the UTXO has no covenant id"):
            covenant.spend(plain, branch, to=covenant.successor(plain), **given)


def test_state_cannot_outgrow_a_size_that_the_code_holds():
    text = "contract C(byte[] a) { byte[] s = a; entry go() { require(this.bytecodeSize > 0); } }"
    short = Template.parse(text).compile(a=b"ab")
    assert short.with_values(s=b"cd").script == silverscript.compile(text, [b"cd"]).bytecode
    with pytest.raises(InputError, match="must keep its length"):
        short.with_values(s=b"abc")


def test_a_parameter_may_be_named_network():
    template = Template.parse("contract C(int network) { entry go() { require(network > 0); } }")
    assert template.compile(network=7).script == template.compile("mainnet", network_=7).script


def test_an_artifact_is_audited_in_any_state(till, kforge, tmp_path):
    (tmp_path / "till.json").write_text(*till.contract.build.artifact.texts.values())
    assert "paths" in kforge("audit", "till.json", "total=3", "--json").out


def test_without_the_sdk_a_source_asks_for_an_artifact(monkeypatch):
    monkeypatch.setitem(sys.modules, "kaspa.experimental", None)
    with pytest.raises(UndecidedError, match="give an artifact"):
        Template.parse(TILL)


@pytest.mark.slow
def test_the_trial_admits_a_plain_source_of_nearly_the_greatest_length():
    checks = (f"s = s + tx.outputs[{n}].value; require(s > {n});\n" for n in range(16_000))
    text = f"contract Long() {{ entry go(int n) {{ int s = n; {''.join(checks)} }} }}"
    [contract] = json.loads(silverscript.compile(text, []).artifact_json())["contracts"].values()
    assert Template.parse(text).source.compile({}).script == bytes(contract["compiled"]["bytecode"])
