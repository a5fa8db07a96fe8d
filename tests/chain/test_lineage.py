import pytest

from kforge_script import Ledger, Template, kas
from kforge_script.build import build
from kforge_script.chain import find_utxos
from kforge_script.errors import InputError

COUNTER, VAULT = Template.load("counter"), Template.load("recovery_vault")


@pytest.fixture(params=["memory", "kaspad"])
def ledger(request):
    return Ledger() if request.param == "memory" else request.getfixturevalue("simnet")


def started(ledger, counter, payer):
    tx = build(outputs=[counter.genesis(kas(2))], payer=payer, coins=[ledger.fund(payer, kas(9))])
    return ledger.confirm(tx)


def counted(ledger, counter, coin, payer, purse):
    successor = counter.successor(coin, count=counter.state["count"] + 1)
    return ledger.confirm(
        counter.spend(coin, "increment", outputs=[successor], payer=payer, coins=[purse])
    )


def states(found):
    return [each.covenant and each.covenant.state for each in found]


def test_an_id_is_followed_until_it_ends_and_a_lookalike_is_not(ledger, alice, bob):
    since, zero = ledger.tip(), COUNTER.compile(count=0, owner=alice)
    coin, purse = started(ledger, zero, bob)
    covenant_id = coin.covenant_id
    for count in range(3):
        coin, purse = counted(ledger, zero.with_values(count=count), coin, bob, purse)
        assert states(find_utxos(ledger, covenant_id, since=since)) == [{"count": count + 1}]
    started(ledger, zero.with_values(count=3), bob)
    ledger.fund(zero.with_values(count=3), kas(1))
    [(found, three)] = find_utxos(ledger, covenant_id, since=since)
    assert (found.outpoint, found.covenant_id) == (coin.outpoint, covenant_id)
    ledger.confirm(three.spend(found, "close", sig=alice, to=alice.address))
    ended = find_utxos(ledger, covenant_id, since=since)
    assert (ended, ended.complete) == ([], True)


def test_a_covenant_without_an_id_is_followed_by_its_state(ledger, alice, bob, carol):
    since = ledger.tip()
    vault = VAULT.compile(owner=alice, guardians=[bob, carol], delay=5, maxFee=kas(1))
    moved, _ = ledger.fund(vault, kas(5)), ledger.fund(vault, kas(6))
    pending = vault.successor(moved, pending=True, payee=bob)
    ledger.confirm(vault.spend(moved, "request", ownerSig=alice, newPayee=bob, to=pending))
    assert states(find_utxos(ledger, vault, since=since)) == [
        {"pending": False, "payee": alice.public},
        {"pending": True, "payee": bob.public},
    ]


def test_a_search_that_missed_the_start_says_so(ledger, alice):
    zero = COUNTER.compile(count=0, owner=alice)
    coin, purse = started(ledger, zero, alice)
    ledger.mine()
    late = ledger.tip()
    counted(ledger, zero, coin, alice, purse)
    ledger.mine()
    found = find_utxos(ledger, coin.covenant_id, since=late)
    assert (states(found), found.complete) == ([{"count": 1}], False)
    assert not find_utxos(ledger, bytes(range(32)), since=late).complete


def test_a_reorg_takes_the_state_back(alice):
    ledger, zero = Ledger(), COUNTER.compile(count=0, owner=alice)
    coin, purse = started(ledger, zero, alice)
    counted(ledger, zero, coin, alice, purse)
    ledger.reorg(1)
    assert states(find_utxos(ledger, coin.covenant_id)) == [{"count": 0}]


def test_an_id_has_32_bytes():
    with pytest.raises(InputError, match="32 bytes"):
        find_utxos(Ledger(), "ab" * 32)
