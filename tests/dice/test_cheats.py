"""Each cheat fails at the requirement that is there to stop it, on our engine and the node's."""

from dataclasses import replace

import pytest

from kforge_script import dice
from kforge_script.build import NEW_COVENANT, Signature, Spend, pay
from kforge_script.chain import Ledger
from kforge_script.dice import plans
from kforge_script.engine import run_input
from kforge_script.rules import RejectedError, check
from kforge_script.script import push
from kforge_script.testing import rejected
from kforge_script.tx import Binding, Output, PrivateKey, ScriptPublicKey, kas
from kforge_script.tx.parts import UNCONFIRMED
from tests.conftest import installed
from tests.dice.games import SHORT, Game, anyone, forged, spare_coin
from tools.reference_engine import judge

THIEF = PrivateKey.generate()
CHEATS = {}


def cheat(reason):
    """The function returns a transaction whose last dice input must fail for `reason`."""

    def register(function):
        CHEATS[function.__name__] = (function, reason)
        return function

    return register


def room(terms=SHORT):
    return Game(Ledger(), terms)


def t0(terms=SHORT):
    return room(terms).join()


def t1(wins=True, terms=SHORT):
    return room(terms).rig_win(wins).join().reveal()


def spend(game, *witness, **coin_changes):
    return Spend(replace(game.bet.coin, **coin_changes), [*witness, game.bet.covenant.script])


def with_extra_input(tx):
    extra = forged([anyone()], []).inputs[0]
    return replace(tx, inputs=(*tx.inputs, extra))


def join_plan(game):
    return plans.join(game.bet, game.player.address.script, game.seed.commitment(game.room.game_id))


def join_with(game, second, room_spend=None, outputs=None):
    plan = join_plan(game)
    return forged([room_spend or plan.spend, second], outputs or plan.outputs)


def stake(game):
    return Spend.of_key(game.stake, game.player)


@cheat("the output pays the right script")
def two_rooms_share_one_game():
    game = room()
    plan = join_plan(game)
    twin = replace(plan.spend, coin=spare_coin(game.room.amount, game.room.covenant.lock))
    loot = pay(THIEF.address, game.room.t0_amount)
    return forged([plan.spend, stake(game), twin], [*plan.outputs, pay(THIEF.address, 1), loot])


@cheat("a spend with no signature has one input")
def two_games_share_one_payout():
    game = t1()
    first = spend(game, game.house_seed.reveal())
    twin = replace(first, coin=spare_coin(game.room.t1_amount, game.bet.coin.script))
    return forged([first, twin], [pay(game.player.address, game.terms.payout)])


@cheat("the output pays the right script")
def two_signed_settlements_share_one_payout():
    game = t1()
    first = spend(game, game.house_seed.reveal(), Signature(game.house))
    twin = replace(first, coin=spare_coin(game.room.t1_amount, game.bet.coin.script))
    payouts = [pay(key.address, game.terms.payout) for key in (game.player, game.house)]
    return forged([first, twin], payouts)


for _name, _make in {
    "room_timeout": lambda: dice.build_timeout(room().bet),
    "player_timeout": lambda: dice.build_timeout(t0().bet),
    "house_timeout": lambda: dice.build_timeout(t1().bet),
    "player_reveal": lambda: t0().reveal_tx(),
    "win": lambda: t1(True).settle_tx(),
    "loss": lambda: t1(False).settle_tx(),
}.items():
    CHEATS |= {
        f"{_name}_with_a_second_input": (
            lambda make=_make: with_extra_input(make()),
            "a spend with no signature has one input",
        ),
        f"{_name}_paying_a_thief": (
            lambda make=_make: make().with_output(0, script=THIEF.address.script),
            "the output pays the right script",
        ),
        f"{_name}_paying_an_unknown_script_version": (
            lambda make=_make: (tx := make()).with_output(
                0, script=replace(tx.outputs[0].script, version=1)
            ),
            "the output pays the right script",
        ),
        **{
            f"{_name}_paying_{word}": (
                lambda make=_make, change=change: (tx := make()).with_output(
                    0, amount=tx.outputs[0].amount + change
                ),
                "the output pays the exact amount",
            )
            for word, change in (("less", -1), ("more", 1))
        },
    }


@cheat("the output pays the exact amount")
def overfunding_the_game():
    game = room()
    (output,) = join_plan(game).outputs
    return join_with(game, stake(game), outputs=[replace(output, amount=output.amount + 1)])


@cheat("the output pays the exact amount")
def joining_without_the_stake():
    game = room()
    (output,) = join_plan(game).outputs
    return join_with(game, stake(game), outputs=[replace(output, amount=game.room.amount)])


@cheat("the room holds the exact amount")
def joining_a_room_that_holds_too_much():
    game = room()
    rich = spend(game, game.seed.commitment(game.room.game_id), amount=game.room.amount + kas(1))
    return join_with(game, stake(game), rich)


@cheat("the commitment is 32 bytes")
def splicing_opcodes_through_the_commitment():
    game = room()
    commitment = bytes(32) + b"\x75\x51"
    honest = game.room.game(game.player.address.script, bytes(32)).script
    smuggled = ScriptPublicKey.pay_to_script(b"\x00\x20" + commitment + honest[34:])
    return join_with(
        game, stake(game), spend(game, commitment), [pay(smuggled, game.room.t0_amount)]
    )


@cheat("the seed is 32 bytes")
def splicing_opcodes_through_the_seed():
    game, seed = room(), bytes(32) + b"\x75\x51"
    joined = game.room.game(
        game.player.address.script, dice.player_commitment(game.room.game_id, seed)
    )
    coin = game.chain.fund(joined, game.room.t0_amount)
    smuggled = ScriptPublicKey.pay_to_script(b"\x51\x20" + seed + joined.script[34:])
    return forged([Spend(coin, [seed, joined.script])], [pay(smuggled, game.room.t1_amount)])


@cheat("the seed opens the player's commitment")
def revealing_another_player_seed():
    game = t0()
    plan = plans.player_reveal(game.bet, bytes(32), None)
    return forged([plan.spend], plan.outputs)


@cheat("the seed opens the house's commitment")
def revealing_another_house_seed():
    plan = plans.house_reveal(t1().bet, bytes(32), None)
    return forged([plan.spend], plan.outputs)


@cheat("the seed opens the player's commitment")
def settling_before_the_player_has_revealed():
    game = t0()
    return forged(
        [spend(game, game.house_seed.reveal())], [pay(game.room.house, game.terms.payout)]
    )


@cheat("the seed opens the house's commitment")
def revealing_twice_to_restart_the_clock():
    game = t1()
    return forged([spend(game, game.seed.reveal())], [game.bet.covenant.output(game.terms.payout)])


@cheat("the output pays the right script")
def staying_in_t0_after_the_reveal():
    game = t0()
    return game.reveal_tx().with_output(0, script=game.bet.coin.script)


@cheat("the output pays the right script")
def the_house_keeping_a_win():
    game = t1(True)
    return game.settle_tx().with_output(0, script=game.room.house.script)


@cheat("the output pays the right script")
def the_player_taking_a_loss():
    game = t1(False)
    return game.settle_tx().with_output(0, script=game.player.address.script)


@cheat("CleanStack")
def padding_a_signed_reveal():
    tx = t0().reveal_tx(signed=True)
    return tx.with_input(0, signature_script=push(b"pad") + tx.inputs[0].signature_script)


@cheat("the input's sequence is 0")
def padding_a_timeout_with_a_selector():
    tx = dice.build_timeout(t1().bet)
    return tx.with_input(0, signature_script=push(b"") + tx.inputs[0].signature_script)


@cheat("the output pays the right script")
def planting_a_script_at_the_start_of_the_witness():
    game = t0()
    tail = game.bet.covenant.script[34:]
    planted = bytes([0x51]) * len(tail)
    successor = ScriptPublicKey.pay_to_script(b"\x51\x20" + game.seed.reveal() + planted)
    witness = spend(game, planted, game.seed.reveal(), Signature(game.player))
    return forged([witness], [pay(successor, game.room.t1_amount)])


@cheat("the revealing party has signed")
def the_house_signing_the_players_reveal():
    game = t0()
    plan = plans.player_reveal(game.bet, game.seed.reveal(), game.house)
    return forged([plan.spend, anyone()], plan.outputs)


@cheat("the revealing party has signed")
def the_player_signing_the_settlement():
    game = t1()
    plan = plans.house_reveal(game.bet, game.house_seed.reveal(), game.player)
    return forged([plan.spend, anyone()], plan.outputs)


@cheat("the revealing party has signed")
def an_empty_signature_to_add_an_input():
    game = t0()
    return with_extra_input(
        forged([spend(game, game.seed.reveal(), b"")], game.reveal_tx().outputs)
    )


@cheat("the revealing party has signed")
def a_bare_reveal_in_a_signed_room():
    game = t0(replace(SHORT, reveals="signed"))
    return forged([spend(game, game.seed.reveal())], game.reveal_tx().outputs)


@cheat("input 1 is a Schnorr key's coin")
def joining_from_a_script_coin():
    game, second = room(), anyone(kas(5))
    player = ScriptPublicKey.pay_to_key(second.coin.script.prefixed[3:35])
    plan = plans.join(game.bet, player, bytes(32))
    return forged([plan.spend, second], plan.outputs)


@cheat("input 1 is a Schnorr key's coin")
def joining_from_an_ecdsa_coin():
    game = room()
    signer = game.player.ecdsa
    coin = spare_coin(kas(5), ScriptPublicKey.pay_to_key(signer.public))
    plan = plans.join(game.bet, ScriptPublicKey.pay_to_key(signer.public[:32]), bytes(32))
    return forged([plan.spend, Spend.of_key(coin, signer)], plan.outputs)


@cheat("the output pays the right script")
def joining_on_behalf_of_another_key():
    game = room()
    plan = plans.join(game.bet, THIEF.address.script, bytes(32))
    return forged([plan.spend, stake(game)], plan.outputs)


def cancel_signed_by(game, signer, payee):
    return forged([plans.cancel(game.bet, signer)], [pay(payee.address, kas(1))])


@cheat("the house has signed")
def a_stranger_cancelling_a_room():
    game = room()
    return cancel_signed_by(game, THIEF, game.house)


@cheat("the output pays the right script")
def cancelling_into_another_address():
    game = room()
    return cancel_signed_by(game, game.house, THIEF)


@cheat("the seed is 32 bytes")
def cancelling_a_game_once_it_is_joined():
    game = t0()
    return forged([spend(game, Signature(game.house))], [pay(game.house.address, kas(2))])


def tagging(plan, *more):
    tagged = replace(plan.outputs[0], covenant=Binding(0, NEW_COVENANT))
    return forged([plan.spend, *more], [tagged, *plan.outputs[1:]], lock_time=plan.lock_time)


@cheat("the transaction's version is 0")
def putting_a_covenant_id_on_the_payout():
    game = t1()
    return tagging(plans.house_reveal(game.bet, game.house_seed.reveal(), None))


@cheat("the transaction's version is 0")
def putting_a_covenant_id_on_the_game():
    game = room()
    return tagging(join_plan(game), stake(game))


@cheat("the room has expired")
def reclaiming_before_the_expiry():
    game = room()
    return replace(dice.build_timeout(game.bet), lock_time=game.room.expiry - 1)


@cheat("the input's sequence is 0")
def blocking_the_reclaim_with_a_locked_one():
    return unconfirmed(dice.build_timeout(room().bet), 0).with_input(0, sequence=900_000)


@cheat("the input's sequence is 0")
def reclaiming_with_the_lock_time_switched_off():
    return dice.build_timeout(room().bet).with_input(0, sequence=2**64 - 1)


@cheat("the window has passed")
def refunding_before_the_window_ends():
    return dice.build_timeout(t0().bet).with_input(0, sequence=599)


@cheat("the window has passed")
def taking_the_pot_at_once_after_a_late_join():
    game = room()
    game.chain.advance(100_000)
    return dice.build_timeout(game.join().reveal().bet).with_input(0, sequence=0)


@cheat("the window has passed")
def taking_the_pot_after_only_the_players_window():
    game = t1(terms=replace(SHORT, house_window=700))
    return dice.build_timeout(game.bet).with_input(0, sequence=600)


@cheat("the coin is confirmed")
def timing_out_an_unconfirmed_reveal():
    return unconfirmed(dice.build_timeout(t1().bet), 0)


def unconfirmed(tx, index):
    return tx.with_input(index, coin=replace(tx.inputs[index].coin, daa_score=UNCONFIRMED))


def crowded_join(count):
    game = room()
    plan = join_plan(game)
    coins = [
        spare_coin(kas("0.3"), game.player.address.script, bytes([n])) for n in range(count - 1)
    ]
    spends = [plan.spend, *(Spend.of_key(coin, game.player) for coin in coins)]
    return forged(spends, plan.outputs, change=game.player.address)


for _index in range(6):
    CHEATS[f"blocking_a_room_with_unconfirmed_input_{_index}"] = (
        lambda index=_index: unconfirmed(crowded_join(6), index),
        "the coin is confirmed",
    )


@cheat("a join has at most six inputs")
def hiding_an_unconfirmed_input_among_many():
    return unconfirmed(crowded_join(7), 5)


@cheat("the input's sequence is 0")
def blocking_the_refund_with_a_locked_reveal():
    return unconfirmed(t0().reveal_tx(), 0).with_input(0, sequence=900_000)


@cheat("the coin is confirmed")
def blocking_the_winner_with_an_unconfirmed_fee_coin():
    return unconfirmed(t1().settle_tx(signed=True), 1)


@cheat("the coin is confirmed")
def putting_the_unconfirmed_fee_coin_first():
    game = t1()
    plan = plans.house_reveal(game.bet, game.house_seed.reveal(), game.house)
    return unconfirmed(
        forged([anyone(), plan.spend], [pay(THIEF.address, kas("0.9")), *plan.outputs]), 0
    )


@cheat("a signed reveal adds at most one coin")
def hiding_an_unconfirmed_fee_coin_behind_another():
    game = t1()
    plan = plans.house_reveal(game.bet, game.house_seed.reveal(), game.house)
    spends = [plan.spend, anyone(), Spend.of_key(game.house_change, game.house)]
    return unconfirmed(forged(spends, plan.outputs, change=game.house.address), 1)


@cheat("output 1 goes to the house")
def diverting_the_houses_refund():
    return dice.build_timeout(t0().bet).with_output(1, script=THIEF.address.script)


@cheat("output 1 is the house's refund")
def skimming_the_houses_refund():
    tx = dice.build_timeout(t0().bet)
    tx = tx.with_output(1, amount=tx.outputs[1].amount - kas("0.5"))
    return replace(tx, outputs=(*tx.outputs, Output(kas("0.49"), THIEF.address.script)))


def errors_of(tx):
    return [run_input(tx, index).error for index in range(len(tx.inputs))]


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_for_its_reason(name):
    make, reason = CHEATS[name]
    tx = make()
    with rejected(reason):
        report = check(tx)
        if report.faults:
            raise RejectedError(tx, report.faults)


def test_the_nodes_engine_refuses_each_cheat_alike():
    installed("kaspa-reference")
    cheats = {name: make() for name, (make, _) in CHEATS.items()}
    for (name, tx), answer in zip(cheats.items(), judge(cheats.values()), strict=True):
        theirs = [each["error"] for each in answer["inputs"]]
        assert any(theirs), name
        assert errors_of(tx) == theirs, name


def test_a_room_with_the_wrong_amount_is_returned_whole():
    game = room()
    coin = game.chain.fund(game.room.covenant, kas(7))
    game.wait_for_timeout()
    (refund,) = game.chain.confirm(dice.build_room_timeout(replace(game.bet, coin=coin)))
    assert refund.script == game.room.house.script
    assert refund.amount == kas(7) - game.room.fees.room_timeout


def test_the_house_may_cancel_its_own_room():
    game = room()
    assert not any(errors_of(cancel_signed_by(game, game.house, game.house)))
