"""The ledger must answer as a real kaspad does."""

from collections import Counter

import pytest

from kforge_script.build import Spend, build, pay
from kforge_script.chain import NotMinedError
from kforge_script.rules.relay import MAX_GAS
from kforge_script.tx import PrivateKey, kas
from tests.chain.traffic import Traffic, split, twin_of

COMMON_VERDICTS = {
    *("submit", "replace", "RejectDuplicate", "RejectAlreadyAccepted", "RejectDisallowedOrphan"),
    *("RejectImpossibleOutpoint", "RejectDoubleSpendInMempool", "RejectRbfNoDoubleSpend"),
    *("RejectRbfTooManyDoubleSpendingTransactions", "FeerateTooLow", "NotFinalized", "EvalFalse"),
    *("SequenceLockConditionsAreNotMet", "RejectInsufficientComputeFee", "RejectStorageMass"),
}


def test_random_traffic_gets_the_same_verdicts_coins_and_mempool(simnet):
    seen = Counter()
    for seed in range(2):
        traffic = Traffic(simnet, seed)
        for _ in range(300):
            traffic.step()
        traffic.mine(30)
        seen += traffic.seen
    assert seen.keys() >= COMMON_VERDICTS


def lane(number):
    return b"ln" + number.to_bytes(2) + bytes(16)


def waiting_after_each_block(chain, transactions):
    for tx in transactions:
        chain.submit(tx)
    history = []
    while not history or history[-1]:
        chain.mine()
        history.append([n for n, tx in enumerate(transactions) if chain.pending(tx.id)])
    return history


def both_histories(node, count, options_of):
    key = PrivateKey.generate()
    coins = split(node, key, count, kas(5))[:count]
    transactions = [
        build([Spend.of_key(coin, key)], payer=key, max_fee=kas(1), **options_of(number, key))
        for number, coin in enumerate(coins)
    ]
    ledger = twin_of(node, coins)
    return [waiting_after_each_block(chain, transactions) for chain in (node, ledger)]


def test_a_block_holds_fifty_lanes_and_the_best_rates_get_them(simnet):
    node, ledger = both_histories(simnet, 53, lambda n, _: {"lane": lane(n), "fee_rate": 200 + n})
    assert node == ledger == [[0, 1, 2], []]


def test_a_lane_has_a_limit_on_gas_of_its_own(simnet):
    def options(number, _):
        return {"lane": lane(number // 3), "gas": MAX_GAS // 2, "fee_rate": 200 + number}

    node, ledger = both_histories(simnet, 5, options)
    assert node == ledger == [[0], []]


def test_storage_and_size_compete_for_one_block(simnet):
    def options(number, key):
        small = {"outputs": [pay(key.address, kas("0.033"))]}
        return small if number else {"payload": bytes(150_000)}

    # Both would fit by consensus. Which goes first is the node's lottery.
    node, ledger = both_histories(simnet, 2, options)
    assert list(map(len, node)) == list(map(len, ledger)) == [1, 0]


def test_what_goes_bad_in_the_mempool_is_passed_over(own_node):
    own_node.restart()  # A node first sweeps its mempool thirty seconds after it starts.
    key = PrivateKey.generate()
    coins = split(own_node, key, 2, kas(5))
    parent, original = (build([Spend.of_key(coin, key)], payer=key) for coin in coins[:2])
    locked = Spend(parent.coin(0), Spend.of_key(coins[0], key).witness, sequence=3)
    early = build([locked], payer=key)
    spends = [Spend.of_key(coin, key) for coin in (coins[1], original.coin(0))]
    rootless = build(
        spends, payer=key, fee_rate=300, checked=False, outputs=[pay(key.address, kas(1))]
    )
    for chain in (twin_of(own_node, coins), own_node):
        assert waiting_after_each_block(chain, [parent, early]) == [[1], [1], [1], [1], []]
        chain.submit(original)
        chain.replace(rootless)
        chain.mine(5)
        assert chain.pending(rootless.id)
        assert not chain.pending(original.id)
        assert coins[1] in chain.coins([key.address.script])

        chain.submit(pending := build([Spend.of_key(coins[2], key)], payer=key))
        with pytest.raises(NotMinedError):
            chain.confirm(build([Spend(pending.coin(0), locked.witness, 1_000)], payer=key))
