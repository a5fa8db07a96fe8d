import pytest

from kforge_script import Template, kas
from kforge_script.build import NEW_COVENANT, build
from kforge_script.testing import rejected
from kforge_script.tx import Binding

COUNTER = Template.load("counter")
AMOUNT = kas(2)


@pytest.fixture
def at(alice):
    return lambda count: COUNTER.compile(count=count, owner=alice)


@pytest.fixture
def start(ledger, carol):
    def start(counter, copies=1):
        outputs = [counter.output(AMOUNT, Binding(0, NEW_COVENANT))] * copies
        tx = build(outputs=outputs, payer=carol, coins=[ledger.fund(carol, kas(10))])
        return ledger.confirm(tx)[:copies]

    return start


@pytest.fixture
def increment(ledger, bob):
    def increment(counter, coins, outputs):
        spends = [counter.unlock(coin, "increment") for coin in coins]
        purse = [ledger.fund(bob, kas(10))]
        return build(spends, outputs, payer=bob, coins=purse, version=1, checked=False)

    return increment


def successor(counter, coin, amount=AMOUNT):
    return counter.output(amount, Binding(0, coin.covenant_id))


@pytest.mark.parametrize("first", [-1, 0, 127, 2**32 - 1])
def test_anyone_counts_on_and_the_id_stays(ledger, at, start, increment, first):
    [coin] = [genesis] = start(at(first))
    for count in (first, first + 1):
        coin, _ = ledger.confirm(increment(at(count), [coin], [successor(at(count + 1), coin)]))
    [last] = ledger.coins([at(first + 2).lock])
    assert (last.amount, last.covenant_id) == (AMOUNT, genesis.covenant_id)


@pytest.mark.parametrize("count", [0, 2])
def test_the_count_rises_by_exactly_one(ledger, at, start, increment, count):
    [coin] = start(at(0))
    with rejected("the successor holds the next count"):
        ledger.submit(increment(at(0), [coin], [successor(at(count), coin)]))


def test_the_right_successor_cannot_be_paid_one_sompi_less(ledger, at, start, increment):
    [coin] = start(at(0))
    with rejected("the successor keeps all the money"):
        ledger.submit(increment(at(0), [coin], [successor(at(1), coin, AMOUNT - 1)]))


def test_the_id_cannot_be_copied_to_a_forged_count(ledger, at, start, increment):
    [coin] = start(at(0))
    with rejected("the counter has one successor"):
        ledger.submit(increment(at(0), [coin], [successor(at(n), coin) for n in (1, 99)]))


def test_the_id_cannot_be_dropped(ledger, at, start, increment):
    with rejected("the counter has one successor"):
        ledger.submit(increment(at(0), start(at(0)), [at(1).output(AMOUNT)]))


def test_two_counters_cannot_share_one_successor(ledger, at, start, increment):
    twins = start(at(0), copies=2)
    with rejected("the counter has one successor"):
        ledger.submit(increment(at(0), twins, [successor(at(1), twins[0])]))


def test_a_stranger_cannot_claim_the_id(ledger, at, start, bob):
    [coin] = start(at(0))
    purse = [ledger.fund(bob, kas(10))]
    forged = build(outputs=[successor(at(99), coin)], payer=bob, coins=purse, checked=False)
    with rejected("WrongGenesisCovenantId"):
        ledger.submit(forged)


def test_the_owner_closes_a_counter_and_recovers_a_stray_coin(ledger, at, start, alice):
    for coin in (*start(at(7)), ledger.fund(at(7), AMOUNT)):
        ledger.confirm(at(7).spend(coin, "close", sig=alice, to=alice.address))
    assert [coin.covenant_id for coin in ledger.coins([alice.address.script])] == [None, None]


def test_nobody_else_closes(ledger, at, start, bob):
    [coin] = start(at(0))
    with rejected("the owner has signed"):
        ledger.submit(at(0).spend(coin, "close", sig=bob, to=bob.address, checked=False))


def test_the_owner_cannot_set_the_count(ledger, at, start, alice):
    [coin] = start(at(0))
    forged = [successor(at(99), coin, kas(1))]
    tx = at(0).spend(coin, "close", sig=alice, outputs=forged, to=alice.address, checked=False)
    with rejected("the counter has no successor"):
        ledger.submit(tx)
