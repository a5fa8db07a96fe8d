import pytest

from kforge_script.build import Signature, Spend, build, bump, pay
from kforge_script.chain import (
    HistoryUnavailableError,
    Node,
    NodeError,
    Simnet,
    accepted_since,
    broadcast,
    spendable_coins,
)
from kforge_script.chain import simnet as simnet_module
from kforge_script.chain.node import held_coins, with_held_coins
from kforge_script.errors import InputError
from kforge_script.rules import RejectedError
from kforge_script.tx import PrivateKey, ScriptPublicKey, kas
from tests.chain.traffic import RIDDLE, split
from tests.conftest import installed


@pytest.fixture
def key():
    return PrivateKey.generate()


def accepted(chain, since):
    blocks = [block for changes in accepted_since(chain, since) for block in changes.added]
    return {tx.id: block.daa_score for block in blocks for tx in block.transactions}


@pytest.mark.parametrize("url", ["", "  ", "http://127.0.0.1:1"])
def test_a_url_is_needed(url):
    with pytest.raises(InputError, match="URL"):
        Node(url)


def test_the_network_is_learned_or_checked(simnet):
    with Node(simnet.url.removeprefix("ws://")) as node:
        assert node.network == "simnet"
    with pytest.raises(NodeError, match="has been closed"):
        node.tip()
    with Node(simnet.url, " Simnet") as node:
        assert node.daa_score() == simnet.daa_score()
    with pytest.raises(NodeError, match="the node is on simnet, not testnet-10"):
        Node(simnet.url, "testnet")


@pytest.mark.slow
def test_a_node_with_no_recent_block_is_refused(monkeypatch):
    installed("kaspad")
    monkeypatch.setattr(Simnet, "mine", lambda node: None)
    with Simnet() as unsynced, pytest.raises(NodeError, match="not synced"):
        Node(unsynced.url)


@pytest.mark.slow
def test_a_client_survives_a_restart(own_node, key):
    own_node.mine(3, key.address)
    with Node(own_node.url) as client:
        tip, coins = client.tip(), client.coins([key.address.script])
        own_node.stop()
        with pytest.raises(NodeError, match="cannot reach"):
            client.tip()
        with pytest.raises(NodeError, match="cannot reach"):
            Node(own_node.url)
        own_node.restart()
        assert (client.tip(), set(client.coins([key.address.script]))) == (tip, set(coins))
        own_node.restart()
        assert client.tip() == tip


@pytest.mark.slow
def test_a_node_that_comes_back_without_the_index_is_refused_every_time():
    installed("kaspad")
    with Simnet() as node, Node(node.url) as client:
        node._command.remove("--utxoindex")
        node.restart()
        for attempt in (client.tip, client.tip, lambda: Node(node.url)):
            with pytest.raises(NodeError, match="--utxoindex"):
                attempt()


@pytest.mark.slow
def test_a_real_reorg(own_node, key):
    kept_coin, contested_coin, _ = split(own_node, key, 2, kas(10))
    kept, loser = (build([Spend.of_key(c, key)], payer=key) for c in (kept_coin, contested_coin))
    winner = build([Spend.of_key(contested_coin, key)], payer=key, fee_rate=200)
    with Simnet() as other:
        other.join(own_node)
        own_node.mine(2)
        simnet_module._wait_until(lambda: other.tip() == own_node.tip(), "relayed")
        fork = other.tip()
        other.restart()

        own_node.submit(kept)
        own_node.submit(loser)
        own_node.mine(4)
        other.submit(winner)
        other.mine(10)
        old_branch, before = own_node.changes(fork).added, accepted(own_node, fork)
        assert before.keys() == {kept.id, loser.id}

        other.join(own_node)
        changes = own_node.changes(old_branch[-1].hash)
        assert list(changes.removed) == [block.hash for block in reversed(old_branch)]
        assert [tx.id for block in changes.added for tx in block.transactions] == [winner.id]

    # The next block merges the losing branch, and takes again whatever has no rival.
    own_node.mine()
    after = accepted(own_node, fork)
    assert after.keys() == {winner.id, kept.id}
    assert after[kept.id] > before[kept.id]
    held = {coin.outpoint.transaction_id for coin in own_node.coins([key.address.script])}
    assert {winner.id, kept.id} <= held
    assert loser.id not in held
    with pytest.raises(RejectedError, match="RejectAlreadyAccepted"):
        own_node.submit(loser)


def test_history_shows_a_transaction_one_block_after_its_coins(simnet, key):
    coin = simnet.fund(key, kas(3))
    simnet.mine()
    start, tx = simnet.tip(), build([Spend.of_key(coin, key)], payer=key)
    (made,) = simnet.confirm(tx)
    assert simnet.coins([key.address.script]) == [made]
    assert accepted(simnet, start) == {}
    simnet.mine()
    assert accepted(simnet, start) == {tx.id: made.daa_score}
    (seen,) = simnet.changes(start).added[-1].transactions
    assert (seen.hash, seen.fee) == (tx.hash, tx.fee)


def test_an_unknown_block_has_no_history(simnet):
    with pytest.raises(HistoryUnavailableError):
        simnet.changes(b"\x07" * 32)


def test_mining_waits_for_an_index_that_trails(simnet, key, monkeypatch):
    answers, listing = [[], []], simnet.coins
    monkeypatch.setattr(simnet, "coins", lambda s: answers.pop() if answers else listing(s))
    simnet.mine(4, key.address)
    assert len(simnet.coins([key.address.script])) == 3


def test_rewards_and_busy_coins_are_not_spendable(simnet, key):
    free, busy = simnet.fund(key, kas(1)), simnet.fund(key, kas(2))
    simnet.mine(3, key.address)
    simnet.submit(build([Spend.of_key(busy, key)], payer=key))
    assert spendable_coins(simnet, key.address.script) == [free]
    reward = next(coin for coin in simnet.coins([key.address.script]) if coin.is_coinbase)
    with pytest.raises(RejectedError, match=f"valid from DAA score {reward.daa_score + 1000}"):
        simnet.submit(build([Spend.of_key(reward, key)], payer=key))


@pytest.mark.parametrize("version", [0, 1])
def test_an_ecdsa_payment_and_its_bump_are_mined(simnet, key, version):
    signer, payee = key.ecdsa, PrivateKey.generate().address
    coin = simnet.fund(ScriptPublicKey.pay_to_key(signer.public), kas(5))
    tx = build(outputs=[pay(payee, kas(1))], payer=signer, coins=[coin], version=version)
    faster = bump(tx, signer)
    for each in (tx, tx, faster):
        broadcast(simnet, each)
    simnet.mine()
    broadcast(simnet, faster)
    assert simnet.coins([payee.script]) == [faster.coin(0, simnet.daa_score())]


def test_a_covenants_coin_is_found_from_its_witness(simnet, key):
    riddle = RIDDLE.compile(salt=key.public)
    coin = simnet.fund(riddle, kas(1))
    tx = riddle.spend(coin, "answer", number=42, to=key.address)
    bare = tx.with_input(0, coin=None)
    assert with_held_coins(bare, held_coins(simnet, bare)).coins == (coin,)


def test_a_sequence_that_would_jam_the_miner_is_refused(simnet, key):
    spend = Spend(simnet.fund(key, kas(1)), [Signature(key)], sequence=2**64 - 1)
    with pytest.raises(InputError, match="cannot mine a sequence"):
        simnet.submit(build([spend], payer=key))
    with pytest.raises(RejectedError, match="RejectInsufficientComputeFee"):
        simnet.submit(build([spend], payer=key, fee=1, checked=False))
