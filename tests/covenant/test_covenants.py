import pytest
from blake3 import blake3

from kforge_script.build import Signature, bump, pay
from kforge_script.chain import Ledger
from kforge_script.covenant import Template
from kforge_script.errors import InputError
from kforge_script.rules import RejectedError
from kforge_script.tx import Address, HashType, kas
from tests.builder.wallet import ALICE, BOB, CAROL

SECRET = b"\x05" * 32
LOCK = Template.parse(
    """\
param receiver, sender: pubkey
param digest: bytes32
param delay: daa
branch claim(sig: signature, secret: bytes32)
branch refund(sig: signature)
OpDepth Op1Sub OpIf
    OpBlake3 $digest OpEqualVerify      require "the secret opens the digest"
    $receiver
OpElse
    $delay OpCheckSequenceVerify        require "the delay has passed"
    $sender
OpEndIf
OpCheckSig                              require "the right party has signed"
""",
    "lock",
).compile(receiver=BOB, sender=ALICE, digest=blake3(SECRET).digest(), delay=20)
PAYEE = Template.parse("param payee: address\nbranch go()\n0 OpTxOutputSpk $payee OpEqual")
ON_MAINNET = Address.of(BOB.address.script, "mainnet")


@pytest.fixture
def ledger():
    return Ledger()


@pytest.fixture
def coin(ledger):
    return ledger.fund(LOCK, kas(5))


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("back", ["ledger", "simnet"])
def test_both_branches_are_mined_and_the_wait_is_exact(request, back, version):
    chain = request.getfixturevalue(back)
    options = {"to": CAROL.address, "version": version}
    claim = LOCK.spend(chain.fund(LOCK, kas(5)), "claim", sig=BOB, secret=SECRET, **options)
    chain.confirm(claim)
    refund = LOCK.spend(chain.fund(LOCK, kas(5)), "refund", sig=ALICE, **options)
    chain.advance(19)
    with pytest.raises(RejectedError, match="SequenceLockConditionsAreNotMet"):
        chain.submit(refund)
    chain.advance(1)
    assert chain.confirm(refund)[0] in chain.coins([CAROL.address.script])


@pytest.mark.parametrize(
    ("witness", "message"),
    [
        ({"sig": BOB, "secret": bytes(32)}, '"the secret opens the digest" fails at lock.kasm:7'),
        ({"sig": ALICE, "secret": SECRET}, '"the right party has signed" fails at lock.kasm:13'),
    ],
)
def test_a_failure_is_told_in_the_templates_words(coin, witness, message):
    with pytest.raises(RejectedError, match=message):
        LOCK.spend(coin, "claim", to=BOB.address, **witness)
    assert LOCK.spend(coin, "claim", to=BOB.address, checked=False, **witness).coins == (coin,)


def test_a_signature_made_elsewhere_is_taken_as_bytes(ledger, coin):
    signed = LOCK.spend(coin, "claim", sig=BOB, secret=SECRET, to=BOB.address)
    again = LOCK.spend(coin, "claim", sig=signed.witness(0)[0], secret=SECRET, to=BOB.address)
    assert again == signed


def test_a_bump_keeps_the_witness_and_the_chosen_hash_type(ledger, coin):
    sig = Signature(BOB, HashType.SINGLE)
    ledger.submit(tx := LOCK.spend(coin, "claim", sig=sig, secret=SECRET, to=BOB.address))
    ledger.replace(faster := bump(tx, BOB))
    assert (faster.witness(0)[0][-1], faster.witness(0)[1:]) == (4, [SECRET, LOCK.script])


@pytest.mark.parametrize(
    ("branch", "arguments", "message"),
    [
        ("take", {}, "no branch 'take' in this state; the branches are claim, refund"),
        ("claim", {"sig": BOB}, r"the branch is claim\(sig, secret\), and was given \(sig\)"),
        ("claim", {"sig": BOB, "secret": b"short"}, r"secret \(bytes32\) must have 32 bytes"),
        ("refund", {"sig": bytes(64)}, r"sig \(signature\) must have 65 bytes, not 64"),
        ("refund", {"sig": ALICE, "to": ON_MAINNET}, "for mainnet, not simnet"),
        ("refund", {"sig": ALICE, "sequence": -1}, "sequence must be"),
    ],
)
def test_a_wrong_spend_is_refused_by_name(coin, branch, arguments, message):
    with pytest.raises(InputError, match=message):
        LOCK.spend(coin, branch, **{"to": BOB.address} | arguments)


def test_a_coin_of_another_covenant_is_refused(ledger):
    other = ledger.fund(LOCK.with_values(delay=21), kas(5))
    with pytest.raises(InputError, match="not locked by this lock"):
        LOCK.spend(other, "refund", sig=ALICE, to=ALICE.address)


def test_the_payers_change_never_goes_to_the_payee(ledger, coin):
    paying = {"sig": ALICE, "payer": ALICE, "coins": [ledger.fund(ALICE, kas(100))]}
    outputs = [pay(CAROL.address, kas(6))]
    with pytest.raises(InputError, match="would also get the change"):
        LOCK.spend(coin, "refund", to=BOB.address, outputs=outputs, **paying)
    tx = LOCK.spend(coin, "refund", outputs=outputs, **paying)
    assert tx.outputs[1] == pay(ALICE.address, kas(99) - tx.fee)


def test_the_network_follows_the_addresses():
    for payee in (ON_MAINNET, str(ON_MAINNET)):
        assert str(PAYEE.compile(payee=payee).address).startswith("kaspa:p")
    with pytest.raises(InputError, match=r"payee \(address\): the address is for mainnet"):
        PAYEE.compile("testnet", payee=ON_MAINNET)
    with pytest.raises(InputError, match="for mainnet, not simnet"):
        PAYEE.compile(payee=BOB.address).with_values(payee=ON_MAINNET)


def test_covenants_with_the_same_values_are_equal():
    later = LOCK.with_values(delay=21)
    assert {later, later.with_values(delay=20)} == {LOCK, later}
    assert (later != LOCK, later.values["delay"], LOCK.values["delay"]) == (True, 21, 20)
