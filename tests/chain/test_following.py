"""Nothing that strangers, or the link, can do may stop us following a real node."""

import json
import time

import pytest

from kforge_script.build import Spend, build
from kforge_script.chain import Node, NodeError, accepted_since, history, node, rpc
from kforge_script.chain.node import UnknownOutcomeError, held_coins
from kforge_script.formats import write_transaction
from kforge_script.tx import PrivateKey, ScriptPublicKey, kas
from tests.chain.links import Link
from tests.chain.traffic import split

ANYONE = ScriptPublicKey(b"\x51")


@pytest.fixture
def key():
    return PrivateKey.generate()


def payment(chain, key):
    return build([Spend.of_key(chain.fund(key, kas(3)), key)], payer=key)


def accepted(chain, since):
    return [block for changes in accepted_since(chain, since) for block in changes.added]


def test_a_reward_with_no_address_hides_no_transaction(simnet, key):
    near, far = payment(simnet, key), payment(simnet, key)
    simnet.mine()
    start, score = simnet.tip(), simnet.daa_score()
    simnet.mine(2, ANYONE)
    simnet.submit(near)
    simnet.mine(3, ANYONE)
    simnet.mine(5)
    simnet.confirm(far)
    simnet.mine(3)
    request = {"startHash": start.hex(), "dataVerbosityLevel": "Full"}
    with pytest.raises(NodeError, match="address"):
        simnet._call("get_virtual_chain_from_block_v2", request)

    blocks = accepted(simnet, start)
    assert [block.daa_score for block in blocks] == list(range(score, simnet.daa_score()))
    found = [(block.hash, tx) for block in blocks for tx in block.transactions]
    assert [tx.hash for _, tx in found] == [near.hash, far.hash]
    assert [simnet.with_spent_utxos(*each).fee for each in found] == [None, far.fee]


def test_history_comes_in_stretches_of_bounded_size(simnet, key, monkeypatch):
    coins = split(simnet, key, 30, kas(2))[:30]
    simnet.mine()
    start, sent = simnet.tip(), [build([Spend.of_key(coin, key)], payer=key) for coin in coins]
    for tx in sent:
        simnet.confirm(tx)
    simnet.mine(2)
    monkeypatch.setattr(history, "STRETCH_TRANSACTIONS", 10)
    stretches = [
        [tx for block in changes.added for tx in block.transactions]
        for changes in accepted_since(simnet, start)
    ]
    assert max(map(len, stretches)) <= 6
    assert [(tx.id, tx.fee) for each in stretches for tx in each] == [(t.id, t.fee) for t in sent]


def test_a_transaction_whose_answer_is_lost_is_looked_up(simnet, key, kforge, tmp_path):
    tx = payment(simnet, key)
    (tmp_path / "tx.json").write_text(json.dumps(write_transaction(tx)))
    with Link(simnet) as link:
        link.cut_after(tx.inputs[0].signature_script)
        sent = kforge("send", tmp_path / "tx.json", "--node", link.url)
    assert (link.cuts, sent.status, tx.id.hex() in sent.out) == (1, 0, True)
    assert simnet.pending(tx.id)


def test_an_outcome_that_cannot_be_looked_up_is_undecided(simnet, key, monkeypatch):
    monkeypatch.setattr(node, "LOOKUP_SECONDS", 0.3)
    tx = payment(simnet, key)
    with Link(simnet) as link, Node(link.url) as client:
        link.cut_after(tx.inputs[0].signature_script, for_good=True)
        with pytest.raises(UnknownOutcomeError, match=tx.id.hex()) as unknown:
            client.submit(tx)
    assert unknown.value.status == 3
    assert simnet.pending(tx.id)


@pytest.mark.slow
def test_a_silent_link_is_replaced(simnet, monkeypatch):
    monkeypatch.setattr(rpc, "USUAL_PATIENCE", 2)
    with Link(simnet) as link, Node(link.url) as client:
        link.go_silent()
        assert client.tip() == simnet.tip()


def test_the_next_node_takes_over(simnet):
    with Link(simnet) as spare:
        with Link(simnet) as first:
            client = Node([first.url, spare.url])
            assert client.url == first.url
        with client:
            assert (client.tip(), client.url) == (simnet.tip(), spare.url)


def test_it_waits_for_a_node_at_the_start(simnet):
    with Link(simnet) as link:
        link.refusing, causes = True, []

        def wait(cause):
            causes.append(cause)
            link.refusing = len(causes) < 3

        with Node(link.url, wait=wait) as client:
            assert (client.tip(), len(causes)) == (simnet.tip(), 3)


def test_lag_is_the_age_of_the_newest_block(simnet, monkeypatch):
    simnet.mine()
    real = time.time_ns
    with Link(simnet) as spare, Node([simnet.url, spare.url]) as client:
        assert client.lag() < node.TOLERABLE_LAG
        monkeypatch.setattr(time, "time_ns", lambda: real() + 660 * 10**9)
        assert client.lag() == pytest.approx(6_600, abs=node.TOLERABLE_LAG)
        assert client.url == spare.url


def test_a_payees_utxos_are_not_fetched_when_the_inputs_are_given(simnet, key):
    payee = PrivateKey.generate()
    simnet.fund(payee, kas(1))
    coin = simnet.fund(key, kas(3))
    assert [*held_coins(simnet, build([Spend.of_key(coin, key)], change=payee.address))] == [
        coin.outpoint
    ]
