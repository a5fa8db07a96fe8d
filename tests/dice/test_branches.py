"""Honest play: every branch, on the ledger and by the node's own engine."""

from dataclasses import replace
from fractions import Fraction

import pytest

from kforge_script import dice
from kforge_script.build import NEW_COVENANT, ChangeForfeitedWarning, build
from kforge_script.build.fees import fee_rate_of
from kforge_script.chain import Ledger
from kforge_script.dice import plans
from kforge_script.dice.pricing import dominance
from kforge_script.errors import InputError, RefusedError
from kforge_script.rules import check
from kforge_script.script import CODES
from kforge_script.script.instructions import push_with
from kforge_script.testing import rejected
from kforge_script.tx import Binding, kas, mass_of
from kforge_script.tx.parts import UNCONFIRMED
from tests.conftest import installed
from tests.dice.games import SHORT, Game
from tools.reference_engine import judge

KINDS = ["either", "signed"]


def every_spend(terms):
    for wins in (True, False):
        game = Game(Ledger(), terms).rig_win(wins)
        yield from (game.room.funding, dice.build_room_timeout(game.bet), game.join_tx())
        yield dice.build_room_cancel(game.bet, game.house)
        game.join()
        yield from (game.reveal_tx(), game.reveal_tx(signed=True))
        yield dice.build_player_reveal_timeout(game.bet)
        game.reveal()
        yield from (game.settle_tx(), game.settle_tx(signed=True))
        yield dice.build_house_reveal_timeout(game.bet)


@pytest.mark.parametrize("reveals", KINDS)
def test_the_nodes_engine_agrees_on_every_branch(reveals):
    installed("kaspa-reference")
    spends = [
        tx
        for stake in ("1", "2.5", "10", "21.47", "100", "1000")
        for multiplier in ("1.5", "2", "5", "10")
        for tx in every_spend(dice.Terms(kas(stake), multiplier, reveals=reveals))
    ]
    for tx, answer in zip(spends, judge(spends), strict=True):
        ours = check(tx).to_dict()
        assert not check(tx).faults
        assert [ours[name] for name in ("id", "hash", "mass")] == [
            answer[name] for name in ("id", "hash", "mass")
        ]
        theirs = [(each["error"], each["scriptUnits"]) for each in answer["inputs"]]
        assert theirs == [(None, each["scriptUnits"]) for each in ours["inputs"]]


@pytest.fixture(scope="module")
def edge_settlements():
    """By roll. At 2× and 100 bps the published threshold is 32,440."""
    game = Game(Ledger())
    settlements = {}
    for wanted in (0, 32_439, 32_440, 0x7FFF, 0x8000, 0xFFFF):
        game.rig(lambda roll, wanted=wanted: roll == wanted).join().reveal()
        settlements[wanted] = game.settle_tx()
        game.chain.confirm(settlements[wanted])
        game.chain.reorg(3)
        game.bet = dice.Bet(game.room).after(game.room.funding)
    return game, settlements


def test_rolls_at_the_edges_pay_the_right_side(edge_settlements):
    game, settlements = edge_settlements
    winners = [
        roll
        for roll, tx in settlements.items()
        if tx.outputs[0].script == game.player.address.script
    ]
    assert winners == [0, 32_439]


def test_the_nodes_engine_allows_only_that_side_at_the_edges(edge_settlements):
    installed("kaspa-reference")
    game, settlements = edge_settlements
    for roll, tx in settlements.items():
        sides = [tx.with_output(0, script=key.address.script) for key in (game.player, game.house)]
        passes = [answer["inputs"][0]["error"] is None for answer in judge(sides)]
        assert passes == [roll < 32_440, roll >= 32_440]


@pytest.mark.parametrize("reveals", KINDS)
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("wins", [False, True])
def test_a_bet_pays_its_winner(reveals, signed, wins):
    game = Game(Ledger(), replace(SHORT, reveals=reveals)).rig_win(wins).join()
    game.mine(game.reveal_tx(signed))
    paid = game.mine(game.settle_tx(signed))[0]
    assert (paid.amount, paid.script) == (
        kas(2),
        (game.player if wins else game.house).address.script,
    )
    assert game.bet.outcome == ("win" if wins else "lose")


@pytest.mark.parametrize("reveals", KINDS)
@pytest.mark.parametrize("steps", [[], ["join"], ["join", "reveal"]])
def test_a_timeout_pays_the_relay_minimum_from_its_deadline_on(reveals, steps):
    game = Game(Ledger(), replace(SHORT, reveals=reveals))
    for step in steps:
        getattr(game, step)()
    timeout = dice.build_timeout(game.bet)
    assert timeout.fee == mass_of(timeout).minimum_fee
    game.chain.advance(game.bet.deadline - 1 - game.chain.daa_score())
    with rejected("SequenceLock" if steps else "NotFinalized"):
        game.chain.submit(timeout)
    game.chain.advance(1)
    game.mine(timeout)
    assert game.bet.outcome == ["room-timeout", "player-timeout", "house-timeout"][len(steps)]


def test_the_house_cancels_an_open_room_at_once_but_not_one_of_program_1():
    game = Game(Ledger())
    (refund,) = game.mine(cancel := dice.build_room_cancel(game.bet, game.house))
    assert (refund.script, refund.amount) == (game.room.house.script, game.room.amount - cancel.fee)
    assert (game.bet.outcome, dice.verify(game.room, [cancel]).valid) == ("cancelled", True)
    old = Game(Ledger(), program=1)
    with pytest.raises(RefusedError, match="program 1 cannot be cancelled"):
        dice.build_room_cancel(old.bet, old.house)


def test_a_bet_costs_at_most_half_the_published_fee():
    bet = dice.play_demo(dice.Terms(kas(1), 2))
    assert len(bet.steps[1].transaction.outputs) == 2  # the join has change
    assert sum(tx.fee for tx in bet.transactions[1:]) <= kas("0.0116") // 2


@pytest.mark.parametrize("stake", [1, 1000])
def test_a_reveal_with_widened_pushes_still_outbids_its_timeout(stake):
    game = Game(Ledger(), replace(SHORT, stake=kas(stake))).join()
    for make in (game.reveal_tx, game.settle_tx):
        honest, timeout = make(), dice.build_timeout(game.bet)
        wide = b"".join(push_with(CODES["OpPushData4"], item) for item in honest.witness(0))
        widened = honest.with_input(0, signature_script=wide)
        assert dominance(honest, timeout) == (fee_rate_of(widened), fee_rate_of(timeout))
        game.wait_for_timeout()
        game.chain.submit(timeout)
        game.chain.replace(widened)
        game.chain.mine()
        game.bet = game.bet.after(widened, game.chain.daa_score())
    assert game.bet.roll is not None


def test_the_signed_form_reaches_any_rate():
    game = Game(Ledger()).join()
    tx = dice.build_player_reveal(game.bet, game.seed, game.player, [game.player_change], 2_000)
    assert 2_000 <= fee_rate_of(tx) < Fraction(2_001)
    assert (tx.version, tx.witness(0)[1][-1]) == (0, 0x01)


@pytest.mark.parametrize("signed", [False, True])
def test_a_game_of_program_1_that_a_stranger_gave_a_covenant_id_can_be_settled(signed):
    game = Game(Ledger(), program=1).join()
    plan = plans.player_reveal(game.bet, game.seed.reveal(), None)
    tagged = replace(plan.outputs[0], covenant=Binding(0, NEW_COVENANT))
    game.mine(build([plan.spend], [tagged]))
    assert game.bet.coin.covenant_id
    game.wait_for_timeout()
    game.chain.submit(dice.build_timeout(game.bet))
    game.chain.replace(game.settle_tx(signed))


def test_a_join_prefers_a_coin_that_leaves_real_change():
    game = Game(Ledger())
    tight = game.chain.fund(game.player, kas("1.01"))
    join = dice.build_join(game.bet, game.seed, game.player, [tight, game.stake])
    assert [each.outpoint for each in join.inputs[1:]] == [game.stake.outpoint]
    with pytest.warns(ChangeForfeitedWarning, match="goes to the miner"):
        join = dice.build_join(game.bet, game.seed, game.player, [tight])
    assert (len(join.outputs), join.fee) == (1, kas("0.01"))


def test_a_join_takes_up_to_five_confirmed_coins():
    game = Game(Ledger())
    fifths = [game.chain.fund(game.player, kas("0.19")) for _ in range(9)]
    with pytest.raises(RefusedError, match="at most 5 UTXOs; merge"):
        dice.build_join(game.bet, game.seed, game.player, fifths)
    quarters = [game.chain.fund(game.player, kas("0.24")) for _ in range(9)]
    pending = replace(game.stake, daa_score=UNCONFIRMED)
    join = dice.build_join(game.bet, game.seed, game.player, [pending, *fifths, *quarters])
    assert len(join.inputs) == 6
    game.mine(join)


def test_builders_refuse_what_could_only_fail():
    game = Game(Ledger())
    with pytest.raises(RefusedError, match="needs a bet that is revealed"):
        game.settle_tx()
    with pytest.raises(RefusedError, match="is missing"):
        dice.build_join(game.bet, game.seed, game.player, [])
    with pytest.raises(RefusedError, match="anchor"):
        dice.build_funding(game.room, game.house, [game.house_change])
    game.join()
    with pytest.raises(RefusedError, match="does not open"):
        dice.build_player_reveal(game.bet, dice.PlayerSeed.generate())
    with pytest.raises(RefusedError, match="whose turn"):
        dice.build_player_reveal(game.bet, game.seed, game.house)
    with pytest.raises(InputError, match="key is needed"):
        dice.build_player_reveal(game.bet, game.seed, fee_rate=500)
    game.reveal()
    with pytest.raises(RefusedError, match="does not open"):
        dice.build_house_reveal(game.bet, dice.HouseSeed.generate())
