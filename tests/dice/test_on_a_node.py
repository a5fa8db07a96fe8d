"""Every branch, mined by a real kaspad."""

from dataclasses import replace

import pytest

from kforge_script import dice
from kforge_script.build import Spend, build
from kforge_script.dice import plans
from kforge_script.testing import rejected
from tests.dice.games import SHORT, Game, forged

SIGNED = replace(SHORT, reveals="signed")


def paid(game, key):
    """What the bet's last transaction left with a key, as the node's index shows it."""
    last = game.bet.transactions[-1].id
    coins = game.chain.coins([key.address.script])
    return [c.amount for c in coins if c.outpoint.transaction_id == last and c.outpoint.index == 0]


@pytest.mark.parametrize("terms", [SHORT, SIGNED], ids=["either", "signed"])
@pytest.mark.parametrize("signed", [False, True], ids=["first form", "with a fee coin"])
@pytest.mark.parametrize("wins", [False, True], ids=["loss", "win"])
def test_a_bet_is_mined(simnet, terms, signed, wins):
    game = Game(simnet, terms).rig_win(wins).join()
    game.mine(game.reveal_tx(signed))
    game.mine(game.settle_tx(signed))
    assert paid(game, game.player if wins else game.house) == [terms.payout]


def too_early(game):
    with rejected("NotFinalized" if game.bet.phase == "open" else "SequenceLock"):
        game.chain.submit(dice.build_timeout(game.bet))
    return game


def test_timeouts_are_mined_and_never_beat_a_reveal(simnet):
    kinds = (SHORT, SIGNED, replace(SHORT, stake=10**11))
    idle = [too_early(Game(simnet)), too_early(Game(simnet).join())]
    idle.append(too_early(Game(simnet).join().reveal()))
    joined = [Game(simnet, terms).join() for terms in kinds]
    revealed = [
        Game(simnet, t).rig_win(wins).join().reveal() for t in kinds for wins in (True, False)
    ]
    revealed[-1].wait_for_timeout()

    for game in idle:
        game.mine(dice.build_timeout(game.bet))
    assert paid(idle[0], idle[0].house) == [idle[0].room.amount - idle[0].room.fees.room_timeout]
    assert paid(idle[1], idle[1].player) == [SHORT.stake]
    assert paid(idle[2], idle[2].player) == [idle[2].room.forfeit]

    for game in joined + revealed:
        make = game.reveal_tx if game in joined else game.settle_tx
        timeout, honest, raised = dice.build_timeout(game.bet), make(), make(signed=True)
        simnet.submit(timeout)
        for stronger in (honest, raised):
            simnet.replace(stronger)
            assert simnet.pending(stronger.id)
            assert not simnet.pending(timeout.id)
            with rejected("FeerateTooLow"):
                simnet.replace(timeout)
        simnet.mine()


def test_a_spend_that_can_never_be_mined_does_not_enter_the_mempool(simnet):
    """It would sit there at any fee it liked, and keep the timeout out."""
    opened, won = Game(simnet), Game(simnet).rig_win(True).join().reveal()
    join = plans.join(opened.bet, opened.player.address.script, bytes(32))
    settlement = plans.house_reveal(won.bet, won.house_seed.reveal(), won.house)
    for plan, key, coin in (
        (join, opened.player, opened.stake),
        (settlement, won.house, won.house_change),
    ):
        parent = build([Spend.of_key(coin, key)], change=key.address)
        simnet.submit(parent)
        locked = replace(Spend.of_key(parent.coin(0), key), sequence=1_000)
        with rejected("the coin is confirmed"):
            simnet.submit(forged([plan.spend, locked], plan.outputs))
    simnet.mine()


def test_a_timeout_cannot_ride_on_an_unconfirmed_reveal(simnet):
    game = Game(simnet).join()
    reveal = game.reveal_tx()
    simnet.submit(reveal)
    with rejected("the coin is confirmed"):
        simnet.submit(dice.build_timeout(game.bet.after(reveal)))
    simnet.mine()
