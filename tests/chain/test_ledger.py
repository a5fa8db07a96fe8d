import pytest

from kforge_script.build import Spend, build, pay
from kforge_script.chain import HistoryUnavailableError, Ledger, broadcast, spendable_coins
from kforge_script.covenant import Template
from kforge_script.errors import InputError, UndecidedError
from kforge_script.rules import RejectedError
from kforge_script.tx import Coin, PrivateKey, kas

KEY = PrivateKey.generate()
OWN = [KEY.address.script]


@pytest.fixture
def ledger():
    return Ledger()


def onward(coin, **options):
    return build([Spend.of_key(coin, KEY)], payer=KEY, **options)


def test_a_chain_is_mined_one_link_a_block(ledger):
    first = onward(ledger.fund(KEY, kas(5)))
    second, start = onward(first.coin(0)), ledger.tip()
    ledger.submit(first)
    ledger.submit(second)
    assert spendable_coins(ledger, OWN[0]) == []
    ledger.advance(10**9)
    blocks = ledger.changes(start).added
    assert [[tx.id for tx in block.transactions] for block in blocks] == [
        [first.id],
        [second.id],
        [],
    ]
    assert ledger.coins(OWN) == [second.coin(0, blocks[1].daa_score)]


def test_a_replacement_evicts_descendants(ledger):
    coin = ledger.fund(KEY, kas(5))
    family = [onward(coin)]
    for _ in range(3):
        family.append(onward(family[-1].coin(0)))
    for tx in family:
        ledger.submit(tx)
    broadcast(ledger, better := onward(coin, fee_rate=101))
    assert ledger.pending_spends(OWN) == [better]


def test_the_ledger_believes_its_own_coins(ledger):
    coin = ledger.fund(KEY, kas(5))
    with pytest.raises(RejectedError, match="SpendTooHigh"):
        ledger.submit(onward(Coin(coin.outpoint, kas(50), coin.script)))
    ledger.submit(onward(coin).with_input(0, coin=None))


def test_a_time_lock_follows_the_clock(ledger):
    tx = onward(ledger.fund(KEY, kas(5)), lock_time=ledger.median_time() + 60_000)
    ledger.advance(600)
    with pytest.raises(RejectedError, match="NotFinalized"):
        ledger.submit(tx)
    ledger.advance(1)
    ledger.submit(tx)


def test_a_reorg_undoes_blocks_and_keeps_what_still_fits_the_mempool(ledger):
    coin, other = ledger.fund(KEY, kas(5)), ledger.fund(KEY, kas(6))
    ledger.advance(50)
    loser, winner, bystander = onward(coin), onward(coin, fee_rate=200), onward(other)
    (made,) = ledger.confirm(loser)
    ledger.mine(2)
    ledger.submit(onward(made))
    ledger.submit(bystander)
    tip, score = ledger.tip(), ledger.daa_score()

    assert [tx.id for tx in ledger.reorg(10, [winner])] == [loser.id]
    changes = ledger.changes(tip)
    assert changes.removed[0] == tip
    assert [tx.id for block in changes.added for tx in block.transactions] == [winner.id]
    assert ledger.daa_score() == score + 1
    assert ledger.pending_spends(OWN) == [bystander]
    assert set(ledger.coins(OWN)) == {other, winner.coin(0, score - 9)}


def test_a_refused_rival_leaves_the_ledger_whole(ledger):
    coin = ledger.fund(KEY, kas(5))
    ledger.advance(5)
    ledger.submit(waiting := onward(coin))
    score = ledger.daa_score()
    with pytest.raises(RejectedError, match="Orphan"):
        ledger.reorg(3, [onward(waiting.coin(0))])
    assert (ledger.daa_score(), ledger.pending(waiting.id)) == (score + 1, waiting)


def test_what_the_ledger_cannot_know_is_undecided(ledger):
    covenant = Template.parse("branch go(block: bytes32)\nOpChainblockSeqCommit").compile()
    tx = covenant.spend(ledger.fund(covenant, kas(1)), "go", block=bytes(32), to=KEY.address)
    with pytest.raises(UndecidedError, match="oracle"):
        ledger.submit(tx)


def test_a_block_is_limited_by_mass(ledger):
    small = [pay(KEY.address, kas("0.05"))]
    for _ in range(5):
        ledger.submit(onward(ledger.fund(KEY, kas(5)), outputs=small))
    ledger.mine()
    assert len(ledger.pending_spends(OWN)) == 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda ledger: ledger.mine(-1), "number of blocks"),
        (lambda ledger: ledger.advance(1.5), "number of blocks"),
        (lambda ledger: ledger.fund(KEY, 0), "from 1 to"),
        (lambda ledger: ledger.fund(KEY, 0.5), "whole sompi"),
        (lambda ledger: ledger.fund("alice", 1), "a payee is"),
        (lambda ledger: ledger.reorg(1), "first block"),
    ],
)
def test_mistakes_are_named(ledger, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(ledger)


def test_another_chains_block_has_no_history(ledger):
    with pytest.raises(HistoryUnavailableError):
        ledger.changes(Ledger().tip())


def test_a_backlog_is_mined_by_fee_rate_and_then_by_arrival(ledger):
    start, rates = ledger.tip(), [100, 180, 140] * 8
    heavy = [onward(ledger.fund(KEY, kas(50)), payload=bytes(60_000), fee_rate=r) for r in rates]
    for tx in heavy:
        ledger.submit(tx)
    ledger.advance(100)
    blocks = ledger.changes(start).added
    mined = [tx.id for block in blocks for tx in block.transactions]
    assert mined == [tx.id for tx in (*heavy[1::3], *heavy[2::3], *heavy[::3])]
    assert len(blocks[0].transactions) == 4
