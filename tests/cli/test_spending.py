"""From a key to a spent covenant, by commands alone: offline, and then on a real node."""

import io
import json
import shutil
import textwrap
import threading
from itertools import combinations
from pathlib import Path

import kaspa
import pytest

from kforge_script import Ledger, PrivateKey, Template, check, kas, read_transaction, transact
from kforge_script.build import Signature, Spend, build, pay
from kforge_script.chain import Node, Simnet
from kforge_script.chain.lineage import Held
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import (
    Pskt,
    combine,
    encode_bundle,
    read_pskt,
    write_coin,
    write_transaction,
)
from kforge_script.script import push
from kforge_script.transact import Instance
from kforge_script.tx import Address, Coin, Outpoint, ScriptPublicKey
from tests.conftest import installed

PARTIES = ("buyer", "seller", "arbiter")
KEYS = {name: PrivateKey(bytes([n]) * 32) for n, name in enumerate(("owner", *PARTIES), 1)}
OWNER, BUYER, SELLER, ARBITER = KEYS.values()
ESCROW = ("escrow", *(f"{n}={KEYS[n].address}" for n in PARTIES), "delay=600", "max_fee=0.01")
VAULT = (
    "vault.sil",
    "owner=@owner/key",
    f"guardians={BUYER.public.hex()},{SELLER.public.hex()}",
    "delay=5",
    "maxFee=1000000",
)
PAYER = ("--key", "owner/key")


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    """Each party has a folder, with only its own key."""
    monkeypatch.chdir(tmp_path)
    for name, key in KEYS.items():
        Path(name).mkdir()
        key.save(f"{name}/key")
    shutil.copy(Path(__file__).parents[2] / "templates" / "recovery_vault.sil", "vault.sil")


def utxo_of(key, amount=100, index=0):
    return Coin(Outpoint(b"\xab" * 32, index), kas(amount), key.address.script, 100)


class Offline:
    """The file of UTXOs grows by each transaction, once `check` accepts it."""

    def __init__(self, kforge):
        self.kforge, self.file = kforge, Path("chain.jsonl").absolute()
        self.file.write_text(json.dumps(write_coin(utxo_of(OWNER))) + "\n")
        self.source = ("--utxos", self.file)

    def send(self, *arguments):
        status, out, err = self.kforge(*arguments, *self.source)
        assert status == 0, err
        tx = read_transaction(out)
        assert check(tx, daa_score=10**6).verdict == "accept"
        made = (json.dumps(write_coin(tx.coin(n, 200))) + "\n" for n in range(len(tx.outputs)))
        self.file.write_text(self.file.read_text() + out + "".join(made))
        return tx

    def wait(self, scores):
        pass


class Online:
    def __init__(self, kforge, url):
        self.kforge, self.url, self.source = kforge, url, ("--node", url)

    def send(self, *arguments):
        status, out, err = self.kforge(*arguments, *self.source, "--send")
        assert status == 0, err
        tx = read_transaction(out)
        with Node(self.url) as node:
            until(
                lambda: (
                    tx.coin(0).outpoint in [c.outpoint for c in node.coins(tx.outputs[0].script)]
                )
            )
        return tx

    def wait(self, scores):
        with Node(self.url) as node:
            goal = node.daa_score() + scores
            until(lambda: node.daa_score() > goal)


def until(condition):
    assert any(condition() or threading.Event().wait(0.05) for _ in range(2_400))


@pytest.fixture(scope="module")
def mining_node():
    installed("kaspad")
    with Simnet() as node:
        node.fund(OWNER, kas(100))
        stop = threading.Event()

        def mine():
            while not stop.wait(0.1):
                node.mine()

        miner = threading.Thread(target=mine)
        miner.start()
        yield node.url
        stop.set()
        miner.join()


@pytest.fixture
def offline(kforge):
    return Offline(kforge)


@pytest.fixture(params=["offline", pytest.param("node", marks=pytest.mark.slow)])
def world(request, kforge):
    if request.param == "offline":
        return Offline(kforge)
    return Online(kforge, request.getfixturevalue("mining_node"))


def held(world, target):
    status, out, err = world.kforge("utxos", target, *world.source, "--json")
    assert status == 0, err
    return json.loads(out)


def test_a_silverscript_vault_is_deployed_moved_and_emptied(world):
    payee = PrivateKey.generate()
    world.send("deploy", *VAULT, "--amount", 5, "--out", "vault.json", *PAYER)
    Path("vault.sil").unlink()
    shutil.copy("vault.json", "buyer/vault.json")

    def state(instance="vault.json"):
        [utxo] = held(world, instance)["utxos"]
        return utxo["state"]["pending"], utxo["state"]["payee"]

    request = ("spend", "vault.json", "request", "ownerSig=@owner/key", f"newPayee={payee.address}")
    assert state() == (False, OWNER.public.hex())
    world.send(*request)
    # The guardian's copy has not seen this spend, nor will the owner's see the next.
    assert state() == state("buyer/vault.json") == (True, payee.public.hex())
    world.send("spend", "buyer/vault.json", "cancel", "guardianSig=@buyer/key", "guardian=0")
    assert state() == (False, OWNER.public.hex())
    world.send(*request)
    world.wait(5)
    world.send("spend", "vault.json", "withdraw")
    assert held(world, "vault.json")["balance"] == 0
    assert kas("4.97") < held(world, payee.address)["balance"] < kas(5)


@pytest.mark.parametrize("pair", list(combinations(PARTIES, 2)), ids="+".join)
def test_an_escrow_is_released_by_each_pair(world, kforge, monkeypatch, pair):
    payee, (first, second) = PrivateKey.generate().address, pair
    world.send("deploy", *ESCROW, "--amount", 3, "--out", "escrow.json", *PAYER)
    signers = (f"first={KEYS[first].address}", f"second={KEYS[second].public.hex()}")
    draft = kforge("spend", "escrow.json", "release", *signers, "--to", payee, *world.source)
    assert "0 of 2 signatures" in draft.err
    for name in pair:
        with monkeypatch.context() as inside:
            inside.chdir(name)
            Path("draft").write_text(draft.out)
            signed = kforge("sign", "draft", "--key", "key", "--yes")
            assert "contract escrow, branch release" in signed.err
            assert f"KAS to {payee}" in signed.err
            Path("signed").write_text(signed.out)
            assert "has 1 of the 2 signatures" in kforge("check", "signed").out
    tx = world.send("combine", f"{first}/signed", f"{second}/signed")
    assert tx.fee == check(tx).minimum_fee
    assert held(world, payee)["balance"] == kas(3) - tx.fee


def test_a_counter_keeps_its_id_and_a_payer_pays_its_fee(world):
    values = ("count=0", "owner=@owner/key")
    funding = world.send("deploy", "counter", *values, "--amount", 1, "--out", "c.json", *PAYER)
    for _ in range(2):
        world.send("spend", "c.json", "increment", *PAYER)
    [utxo] = held(world, "c.json")["utxos"]
    assert (utxo["state"], utxo["amount"]) == ({"count": 2}, kas(1))
    assert held(world, funding.outputs[0].covenant_id.hex())["balance"] == kas(1)
    world.send("spend", "c.json", "close", "sig=@owner/key", "--to", OWNER.address)


def test_a_payment_and_a_sweep(world):
    PrivateKey.generate().save("new.key")
    address = PrivateKey.load("new.key").address
    for amount in ("2", "0.5"):
        world.send("pay", address, amount, *PAYER)
    assert held(world, "new.key")["balance"] == kas("2.5")
    assert len(world.send("pay", OWNER.address, "all", "--key", "new.key").inputs) == 2
    assert held(world, address)["utxos"] == []


def test_guardians_sign_one_after_the_other(offline, kforge):
    offline.send("deploy", *VAULT, "--amount", 5, "--out", "vault.json", *PAYER)
    approvals = f"approvals=@buyer/key,{SELLER.address}"
    spend = ("spend", "vault.json", "recover", approvals, *offline.source)
    assert "give an address with --to" in kforge(*spend).err
    Path("half").write_text(kforge(*spend, "--to", ARBITER.address).out)
    offline.send("sign", "half", "--key", "seller/key", "--yes")


def test_sign_names_the_contract_and_the_state_that_it_leads_to(offline, kforge):
    Path("vault.sil").write_text(Path("vault.sil").read_text().replace("- maxFee", "- maxFee - 1"))
    offline.send("deploy", *VAULT, "--amount", 5, "--out", "vault.json", *PAYER)
    values = (f"ownerSig={OWNER.address}", f"newPayee={SELLER.address}")
    draft = read_pskt(kforge("spend", "vault.json", "request", *values, *offline.source).out)
    assert "vault, branch request (the file's own claim" in signing(kforge, draft, "--yes").err
    shown = signing(kforge, draft, "--yes", "--instance", "vault.json").err
    assert f"vault: pending true, payee {SELLER.public.hex()}" in shown


def test_a_token_is_split_into_the_states_that_its_call_names(offline):
    values = ("amount=10", "owner=@owner/key", "--amount", 2, "--allow-findings")
    offline.send("deploy", "token", *values, "--out", "t.json", *PAYER)
    parts = [{"amount": n, "owner": BUYER.public.hex()} for n in (3, 7)]
    offline.send("spend", "t.json", "split", f"after={json.dumps(parts)}", "ownerSig=@owner/key")
    assert [each["state"] for each in held(offline, "t.json")["utxos"]] == parts


def test_a_part_is_paid_and_the_rest_stays(offline):
    offline.send("deploy", *ESCROW, "--amount", 3, "--out", "e.json", *PAYER)
    release = ("release", "first=@buyer/key", "second=@seller/key", "--to", SELLER.address)
    tx = offline.send("spend", "e.json", *release, "--amount", 1)
    assert held(offline, "e.json")["balance"] == kas(2) - tx.fee
    assert offline.send("spend", "e.json", "timeout").outputs[0].script == BUYER.address.script


def test_a_utxo_of_a_contract_with_no_state_is_split_and_each_part_is_spent(offline, kforge):
    offline.send("deploy", *ESCROW, "--amount", 3, "--out", "e.json", *PAYER)
    release = ("spend", "e.json", "release", "first=@buyer/key", "second=@seller/key", "--to")
    split = offline.send(*release, Instance.load("e.json").covenant.address, "--amount", 1)
    assert "2 UTXOs; choose" in kforge(*release, SELLER.address, *offline.source).err
    offline.send(*release, SELLER.address, "--outpoint", split.coin(1).outpoint)
    offline.send(*release, SELLER.address)
    assert held(offline, "e.json")["balance"] == 0


def test_a_wallet_signs_what_from_leaves_open(offline, kforge):
    draft = kforge("pay", BUYER.address, 1, "--from", OWNER.address, *offline.source).out
    Path("draft").write_text(draft)
    request = json.loads(kforge("convert", "draft", "--to", "wallet").out)
    assert request["signInputs"] == [{"index": 0, "sighashType": 1, "signatureType": "schnorr"}]
    unsigned = kaspa.Transaction.from_dict(
        write_transaction(read_transaction(request["transaction"]))
    )
    signed = kaspa.sign_transaction(unsigned, [kaspa.PrivateKey("01" * 32)], True)
    Path("reply").write_text(json.dumps(json.dumps(signed.to_dict())))
    offline.send("combine", "draft", "reply")


def test_deploy_refuses_before_anything_is_written(offline, kforge):
    Path("open.kasm").write_text("branch take()\nOpTrue\n")
    Path("taken.json").write_text("{}")
    mainnet = ("counter", "count=0", "owner=@owner/key", "--network", "mainnet")
    for arguments, out, cause in (
        (["open.kasm"], "new.json", "the audit has findings"),
        (mainnet, "new.json", "--arm-mainnet"),
        (ESCROW, "taken.json", "exists already"),
    ):
        done = kforge("deploy", *arguments, "--amount", 1, "--out", out, *PAYER, *offline.source)
        assert (done.status, done.out, cause in done.err) == (1, "", True), done.err
    assert not Path("new.json").exists()
    offline.send(
        "deploy", "open.kasm", "--amount", 1, "--out", "new.json", "--allow-findings", *PAYER
    )


def test_an_instance_whose_values_were_changed_is_refused(offline, kforge):
    offline.send("deploy", *ESCROW, "--amount", 3, "--out", "e.json", *PAYER)
    Path("e.json").write_text(Path("e.json").read_text().replace('"delay": 600', '"delay": 6'))
    assert "do not give its script" in kforge("utxos", "e.json", *offline.source).err


@pytest.mark.parametrize(
    ("file", "name"), [("instance.json", "recovery_vault"), ("instance-kasm.json", "counter")]
)
def test_an_instance_of_format_1_still_opens(file, name):
    instance = Instance.load(Path(__file__).parent / "samples" / file)
    assert (instance.covenant.contract.name, len(instance.moves)) == (name, 1)


def test_recorded_moves_find_the_state_with_no_history(monkeypatch):
    ledger = Ledger()
    counter = Template.load("counter").compile(count=0, owner=OWNER.public)
    instance, built = transact.deploy(counter, kas(1), OWNER, [ledger.fund(OWNER, kas(5))])
    monkeypatch.setattr(ledger, "changes", None)
    for count in range(3):
        ledger.confirm(built.transaction)
        [found] = Instance.from_dict(instance.to_dict()).find(ledger)
        assert found.covenant.state == {"count": count}
        built = transact.spend(found, "increment", payer=OWNER, coins=ledger.coins(OWNER))
        instance = instance.after(built.transaction)


def joint_draft(**options):
    spends = [Spend.of_key(utxo_of(OWNER, 5, n), OWNER.address) for n in range(2)]
    return Pskt.of(build(spends, [pay(BUYER.address, kas(9))], change=OWNER.address, **options))


def signing(kforge, pskt, *options):
    Path("draft").write_text(pskt.encode())
    return kforge("sign", "draft", *PAYER, *options)


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1), ("", 1)])
def test_sign_shows_the_loss_and_asks(kforge, monkeypatch, answer, status):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    done = signing(kforge, joint_draft())
    assert "your key loses 9.003" in done.err
    assert (done.status, bool(done.out)) == (status, not status)


def test_sign_takes_only_the_inputs_named(kforge):
    signed = read_pskt(signing(kforge, joint_draft(), "--yes", "--input", 1).out)
    assert check(signed.transaction).signatures == [(0, 1), (1, 1)]


def test_sign_refuses_an_outsize_fee_or_another_hash_type_unless_told(kforge):
    dear = joint_draft(fee=kas("0.5"), max_fee=kas(1))
    loose = joint_draft()
    loose.document["inputs"][1]["sighashType"] = 2
    for pskt, told in ((dear, ("--max-fee", 1)), (Pskt(loose.document), ("--hash-type", "NONE"))):
        refused = signing(kforge, pskt, "--yes")
        assert (refused.status, refused.out, told[0] in refused.err) == (1, "", True)
        assert (
            check(read_transaction(signing(kforge, pskt, "--yes", *told).out)).verdict == "accept"
        )


def test_sign_refuses_a_redeem_script_that_is_not_the_utxos(kforge):
    document = joint_draft().document
    script = push(OWNER.public) + b"\xac"
    document["inputs"][0]["redeemScript"] = script.hex()
    document["inputs"][0]["utxoEntry"]["scriptPublicKey"] = f"0000aa20{'11' * 32}87"
    assert "not that of its UTXO" in signing(kforge, Pskt(document), "--yes").err


def test_an_address_of_another_network_or_an_ambiguous_amount_is_refused(offline, kforge):
    mainnet = Address.of(BUYER.address.script, "mainnet")
    assert "--arm-mainnet" in kforge("pay", mainnet, 1, *PAYER, *offline.source).err
    assert "ambiguous" in kforge("pay", BUYER.address, "1.000", *PAYER, *offline.source).err


def test_the_addresses_in_a_listing_name_its_network(kforge):
    address = Address.of(OWNER.address.script, "mainnet")
    Path("utxos").write_text(json.dumps(write_coin(utxo_of(OWNER)) | {"address": str(address)}))
    source = (*PAYER, "--utxos", "utxos")
    deploy = ("deploy", "counter", "count=0", "owner=@owner/key", "--amount", 1, "--out", "c.json")
    assert "--arm-mainnet" in kforge(*deploy, *source).err
    assert "name mainnet and simnet" in kforge("pay", BUYER.address, 1, *source).err
    assert kforge(*deploy, *source, "--arm-mainnet").status == 0
    assert Instance.load("c.json").covenant.network == "mainnet"


def test_sign_needs_arming_for_a_wallets_mainnet_request(kforge):
    request = write_transaction(joint_draft().transaction, "wasm")
    request["inputs"][0]["utxo"]["address"] = str(Address.of(OWNER.address.script, "mainnet"))
    Path("request").write_text(json.dumps(request))
    assert "--arm-mainnet" in kforge("sign", "request", *PAYER, "--yes").err


def test_change_is_not_called_a_payment(offline, kforge):
    said = kforge("pay", BUYER.address, 1, *PAYER, *offline.source).err
    assert (said.count("Pays"), said.count("Returns"), "Nothing was sent" in said) == (1, 1, True)


def escrow_of(delay=600):
    parties = {name: KEYS[name].address for name in PARTIES}
    return Template.load("escrow").compile(**parties, delay=delay, max_fee=kas("0.01"))


def escrow_spend(delay=600, **signers):
    escrow = escrow_of(delay)
    utxo = Coin(Outpoint(b"\xcd" * 32, delay), kas(3), escrow.lock, 100)
    return escrow.unlock(utxo, "release", **signers)


def test_a_cosigners_own_utxo_that_was_slipped_in_is_not_signed_unless_named(kforge):
    spends = [
        escrow_spend(first=BUYER, second=SELLER.address),
        Spend.of_key(utxo_of(SELLER), SELLER.address),
    ]
    Path("draft").write_text(Pskt.of(build(spends, change=BUYER.address)).encode())
    sign = ("sign", "draft", "--key", "seller/key", "--yes")
    refused = kforge(*sign)
    assert (refused.status, refused.out, "loses 100 KAS" in refused.err) == (1, "", True)
    assert check(read_transaction(kforge(*sign, "--input", 0).out)).signatures == [(2, 2), (0, 1)]


def test_sign_takes_nothing_else_of_the_keys_along_with_a_contract(offline, kforge):
    offline.send("deploy", *ESCROW, "--amount", 3, "--out", "e.json", *PAYER)
    signed = escrow_spend(first=BUYER, second=ARBITER)
    awaiting, another = (escrow_spend(n, first=BUYER, second=SELLER.address) for n in (600, 601))
    own, instance = Spend.of_key(utxo_of(SELLER), SELLER.address), ("--instance", "e.json")
    for bundle, options, cause in (
        ([[signed, own]], (), "loses 100 KAS"),
        ([[awaiting, another]], (), "input 1 is another contract"),
        ([[signed, another]], instance, "input 1 is another contract"),
        ([[awaiting], [own]], instance, "no input spends"),
    ):
        drafts = [Pskt.of(build(spends, change=BUYER.address)) for spends in bundle]
        Path("draft").write_text(encode_bundle(drafts))
        done = kforge("sign", "draft", "--key", "seller/key", "--yes", *options)
        assert (done.status, done.out, cause in done.err) == (1, "", True), done.err


def test_sign_does_not_pass_a_strangers_contract_off_as_the_successor(kforge):
    spends = [
        escrow_spend(first=BUYER, second=SELLER.address),
        escrow_spend(7, first=BUYER, second=ARBITER),
    ]
    draft = Pskt.of(build(spends, change=escrow_of(7).address), network="testnet-10")
    Path("draft").write_text(draft.encode())
    shown = kforge("sign", "draft", "--key", "seller/key", "--yes").err
    assert "delay 7 DAA" in shown.partition("output 0")[2]
    assert "holds on mainnet too" in shown


def test_copies_never_combine_into_another_transaction():
    first, second = joint_draft(), joint_draft().document
    second["global"] |= {"version": 0, "payload": "ff"}
    with pytest.raises(RefusedError, match="another transaction"):
        combine(first, Pskt(second))


def test_each_of_several_utxos_can_be_chosen(world):
    values = ("count=0", "owner=@owner/key", "--amount", 1, "--out", "c.json")
    world.send("deploy", "counter", *values, *PAYER)
    stray = world.send("pay", Instance.load("c.json").covenant.address, 2, *PAYER).coin(0).outpoint
    listed = world.kforge("utxos", "c.json", *world.source)
    assert ("1 KAS in 1 UTXO" in listed.out, str(stray) in listed.err) == (True, True)
    close = ("spend", "c.json", "close", "sig=@owner/key", "--to", OWNER.address)
    world.send(*close)
    assert str(stray) in world.kforge(*close, *world.source).err
    assert world.send(*close, "--outpoint", stray).inputs[0].outpoint == stray


def test_a_choice_among_utxos_shows_their_states(offline, kforge):
    values = ("amount=10", "owner=@owner/key", "--amount", 2, "--allow-findings")
    offline.send("deploy", "token", *values, "--out", "t.json", *PAYER)

    def split(*amounts):
        parts = json.dumps([{"amount": n, "owner": OWNER.public.hex()} for n in amounts])
        return "spend", "t.json", "split", f"after={parts}", "ownerSig=@owner/key"

    seven = offline.send(*split(3, 7)).coin(1).outpoint
    assert "amount 7" in kforge(*split(2, 5), *offline.source).err.partition(str(seven))[2]
    offline.send(*split(2, 5), "--outpoint", seven)
    assert sorted(each["state"]["amount"] for each in held(offline, "t.json")["utxos"]) == [2, 3, 5]


def test_an_unset_shell_variable_does_not_turn_an_option_off(offline, kforge):
    offline.send("deploy", *ESCROW, "--amount", 3, "--out", "e.json", *PAYER)
    assert signing(kforge, joint_draft(), "--yes", "--instance", "")[:2] == (2, "")
    for option in ("--to", "--outpoint", "--fee", "--key"):
        assert kforge("spend", "e.json", "timeout", option, "", *offline.source)[:2] == (2, "")


def test_sign_says_why_it_will_not_sign(offline, kforge):
    half = Pskt.of(build([escrow_spend(first=BUYER, second=SELLER.address)], change=BUYER.address))
    Path("half").write_text(half.encode())
    half.document["outputs"][0]["amount"] -= 1
    Path("edited").write_text(half.encode())
    other = [each.replace("delay=600", "delay=601") for each in ESCROW]
    offline.send("deploy", *other, "--amount", 3, "--out", "other.json", *PAYER)
    for arguments, cause in (
        (("half", "--key", "buyer/key"), "has signed already"),
        (("half", "--key", "owner/key", "--network", "simnet"), f"it awaits {SELLER.address}"),
        (("edited", "--key", "seller/key"), "changed since it was signed"),
        (("half", "--key", "seller/key", "--instance", "other.json"), "no input spends"),
    ):
        done = kforge("sign", *arguments, "--yes")
        assert (done.status, done.out, cause in done.err) == (1, "", True), done.err


def test_sign_shows_an_inscription_the_whole_payload_and_the_locks(kforge):
    order = b'{"p":"krc-20","op":"transfer","amt":"900","to":"someone"}'
    script = push(OWNER.public) + b"\xac\x00\x63" + push(order) + b"\x68"
    utxo = Coin(Outpoint(b"\xcd" * 32, 0), kas(3), ScriptPublicKey.pay_to_script(script), 100)
    spend = Spend(utxo, [Signature(OWNER.address), script], sequence=36_000)
    draft = build([spend], change=OWNER.address, payload=bytes(range(99)))
    shown = signing(kforge, Pskt.of(draft), "--yes").err
    assert all(each in shown for each in (order.decode(), bytes(range(99)).hex(), "1:00:00"))


@pytest.mark.slow
def test_a_node_exposes_a_false_utxo_anywhere_in_a_bundle(kforge, mining_node):
    node = ("--node", mining_node)
    true = read_pskt(kforge("pay", BUYER.address, 1, "--from", OWNER.address, *node).out)
    false = read_pskt(true.encode())
    false.document["inputs"][0]["utxoEntry"]["amount"] += 1
    for second, cause in ((joint_draft(), "does not hold"), (false, "misstates")):
        Path("bundle").write_text(encode_bundle([true, second]))
        done = kforge("sign", "bundle", *PAYER, "--yes", *node)
        assert (done.status, done.out, cause in done.err) == (1, "", True), done.err


def test_a_wallet_may_give_back_a_covenants_signature_alone(kforge):
    draft = build([escrow_spend(first=BUYER, second=SELLER.address)], change=BUYER.address)
    reply = draft.with_input(0, signature_script=push(Signature(SELLER).make(draft, 0)), coin=None)
    Path("draft").write_text(textwrap.fill(Pskt.of(draft).encode(), 76))
    Path("reply").write_text(json.dumps(write_transaction(reply)))
    assert check(read_transaction(kforge("combine", "reply", "draft").out)).verdict == "accept"


PAYS = """
contract Pays(pubkey first, pubkey second) {
    entry go() {
        require(tx.outputs[0].scriptPubKey == byte[](new ScriptPubKeyP2PK(first)));
        require(tx.outputs[0].value >= %s);
        %s
    }
}
"""
SECOND = """
    require(tx.outputs[1].scriptPubKey == byte[](new ScriptPubKeyP2PK(second)));
    require(tx.outputs[1].value >= %s);
"""
HELD = "tx.inputs[this.activeInputIndex].value"


@pytest.mark.parametrize(
    ("first", "second", "amount", "paid"),
    [
        (f"{HELD} - 100000000", None, None, [10]),
        (f"{HELD} / 2", f"{HELD} / 2 - 1000000", None, [5, 5]),
        ("100000000", f"{HELD} - 101000000", kas(1), [1, 9]),
        ("100000000", None, None, None),
        (f"{HELD} / 10", f"{HELD} / 10", None, None),
        ("100000000", f"{HELD} / 10", kas(1), None),
        (f"{HELD} * 6 / 10", None, None, None),
        (f"{HELD} - 400000000", None, None, None),
        (f"100000000 && {HELD} <= 1500000000", None, None, None),
        ("100000000", f"{HELD} - tx.outputs[0].value - 1000000", None, None),
        (f"1 && tx.outputs.length == 1 && tx.outputs[0].value < {HELD}", None, None, None),
    ],
)
def test_spend_never_guesses_a_payee_more_than_is_due(first, second, amount, paid):
    source = PAYS % (first, SECOND % second if second else "")
    found = holding(source, first=BUYER.public, second=SELLER.public)
    if paid is None:
        with pytest.raises(InputError, match="would take less"):
            transact.spend(found, "go", amount=amount)
    else:
        outputs = transact.spend(found, "go", amount=amount).transaction.outputs
        assert [round(each.amount / kas(1)) for each in outputs] == paid


ALLOWANCE = """
contract Allowance(pubkey payee, int start) {
    int drawn = start;
    entry draw() {
        require(tx.outputs[0].scriptPubKey == byte[](new ScriptPubKeyP2PK(payee)));
        validateOutputState(1, State { drawn: drawn + tx.outputs[0].value });
    }
}
"""


def holding(source, **values):
    covenant = Template.parse(source).compile(**values)
    return Held(Coin(Outpoint(b"\xcd" * 32, 0), kas(10), covenant.lock, 100), covenant)


def test_spend_never_guesses_an_amount_that_the_successor_only_records():
    found = holding(ALLOWANCE, payee=BUYER.public, start=0)
    with pytest.raises(InputError, match="would take less"):
        transact.spend(found, "draw")
    assert transact.spend(found, "draw", amount=kas(1)).transaction.outputs[0].amount == kas(1)


RULING = """
contract Ruling(pubkey judge, pubkey first, pubkey second) {
    entry rule(sig ruling) {
        require(checkSig(ruling, judge));
        byte[] paid = tx.outputs[0].scriptPubKey;
        require(paid == byte[](new ScriptPubKeyP2PK(first))
            || paid == byte[](new ScriptPubKeyP2PK(second)));
        require(tx.outputs[0].value >= tx.inputs[this.activeInputIndex].value - 1000000);
    }
    entry draw(sig ruling) {
        require(checkSig(ruling, judge));
        require(tx.outputs[0].scriptPubKey == tx.inputs[this.activeInputIndex].scriptPubKey);
        require(tx.outputs[1].scriptPubKey == byte[](new ScriptPubKeyP2PK(judge)));
    }
}
"""


def ruling(branch, **options):
    found = holding(RULING, judge=ARBITER.public, first=BUYER.public, second=SELLER.public)
    return transact.spend(found, branch, {"ruling": ARBITER}, **options).transaction


def test_spend_never_chooses_between_payees():
    with pytest.raises(InputError, match=f"{BUYER.address}.*{SELLER.address}.*--to"):
        ruling("rule")
    assert ruling("rule", to=SELLER.address).outputs[0].script == SELLER.address.script


def test_the_amount_is_paid_even_where_the_successor_comes_first():
    assert ruling("draw", amount=kas(1)).outputs[1] == pay(ARBITER.address, kas(1))


def test_spend_says_when_the_fee_needs_a_payer(offline, kforge):
    values = ("count=0", "owner=@owner/key", "--allow-findings")
    offline.send("deploy", "counter", *values, "--amount", 1, "--out", "c.json", *PAYER)
    assert "pay it with --key" in kforge("spend", "c.json", "increment", *offline.source).err


@pytest.mark.parametrize("change", [("- maxFee", "- maxFee - 0 * delay"), ("entry", "function")])
def test_an_instance_outlives_its_compiler(offline, change):
    """A source that now gives another script, or none, stands for a later compiler."""
    offline.send("deploy", *VAULT, "--amount", 5, "--out", "vault.json", *PAYER)
    document = json.loads(Path("vault.json").read_text())
    document["sources"][0]["text"] = document["sources"][0]["text"].replace(*change)
    Path("vault.json").write_text(json.dumps(document))
    offline.send(
        "spend", "vault.json", "request", "ownerSig=@owner/key", f"newPayee={BUYER.address}"
    )
    assert json.loads(Path("vault.json").read_text())["sources"] == document["sources"]
    assert offline.send("spend", "vault.json", "withdraw").outputs[0].script == BUYER.address.script


def test_a_sweep_too_large_for_one_transaction_takes_several(kforge):
    utxos = [utxo_of(OWNER, 1, index) for index in range(500)]
    Path("utxos").write_text(json.dumps(list(map(write_coin, utxos))))
    done = kforge("pay", BUYER.address, "all", *PAYER, "--utxos", "utxos")
    swept = list(map(read_transaction, done.out.splitlines()))
    assert [check(tx).verdict for tx in swept] == ["accept", "accept"]
    assert {each.outpoint for tx in swept for each in tx.inputs} == {u.outpoint for u in utxos}


def test_a_private_key_typed_for_a_public_one_is_refused_and_not_shown(offline, kforge):
    secret, deploy = "01" * 32, ("deploy", "counter", "count=0", "--amount", 1, "--out", "c.json")
    offline.send(*deploy, "owner=@owner/key", *PAYER, "--allow-findings")
    for command in (
        (*deploy, f"owner={secret}", *PAYER),
        ("spend", "c.json", "close", f"sig={secret}", "--to", OWNER.address),
    ):
        done = kforge(*command, *offline.source)
        assert (done.out, "a private key" in done.err, secret in done.err) == ("", True, False)
