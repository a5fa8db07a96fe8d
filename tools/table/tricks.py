"""What a cheating player or a bystander can do. Each runs on any stage whose house is open."""

import os
from dataclasses import replace

from kforge_script.build import Spend, build, pay
from kforge_script.dice import Bet, PlayerSeed, build_join, build_player_reveal, find_bet, plans
from kforge_script.dice.history import follow
from kforge_script.tx import ScriptPublicKey, kas
from tools.table.stage import DEPTH

CROWDING_RATE, LANES = 121, 50


def join(stage, bet, key, **options):
    seed = PlayerSeed.generate()
    return build_join(bet, seed, key, stage.coins(key), **options), seed


def play_out(stage, bet, key):
    """Join and reveal without waiting for depth, and give the bet in phase T1."""
    tx, seed = join(stage, bet, key)
    return reveal(stage, stage.confirm(bet, tx), seed)


def reveal(stage, joined, seed):
    return stage.confirm(joined, build_player_reveal(joined, seed))


def settled(stage, revealed) -> Bet:
    stage.until(lambda: not stage.holds(revealed))
    stage.run(2)
    bet, _ = find_bet(stage.chain, revealed.room)
    assert bet.outcome in ("win", "lose")
    return bet


def copies(stage):
    """Pay a Room's address and both Game addresses, and play each copy as far as it goes."""
    key, seed = stage.new_key(), PlayerSeed.generate()
    real, control, *_ = stage.open_rooms(2)
    t0 = real.joined_by(key.address.script, seed.commitment(real.room.game_id))
    t1 = t0.revealed_with(seed.reveal())

    def copy_of(bet, amount):
        return replace(bet, coin=stage.chain.fund(bet.covenant, amount))

    lures = [
        play_out(stage, copy_of(real, real.room.amount), key),
        reveal(stage, copy_of(t0, real.room.t0_amount), seed),
        copy_of(t1, real.room.t1_amount),
    ]
    # A later, real game is settled, so the house has had its chance at the copies.
    settled(stage, play_out(stage, control, key))
    stage.run(DEPTH)
    assert all(stage.holds(lure) and not stage.pending_spend(lure) for lure in lures)
    assert real.room in stage.listed()


def decoy(stage):
    """Spend the room at input 2, with a copy of its Game at output 0."""
    key, seed = stage.new_key(kas(2), kas(2)), PlayerSeed.generate()
    bet = stage.open_rooms()[0]
    plan = plans.join(bet, key.address.script, seed.commitment(bet.room.game_id))
    spends = [*(Spend.of_key(coin, key) for coin in stage.coins(key)), plan.spend]
    tx = build(spends, [plan.outputs[0], pay(key.address, kas("0.5")), plan.outputs[0]], payer=key)
    joined = stage.confirm(bet, tx)
    assert joined.outpoint.index == 2
    lure = reveal(stage, replace(joined, coin=tx.coin(0)), seed)
    stage.run(2 * DEPTH)
    assert stage.holds(lure)
    assert not stage.pending_spend(lure)
    assert settled(stage, reveal(stage, joined, seed)).steps[1].input == 2
    assert stage.holds(lure)


def late_join(stage):
    """Replace the house's own timeout of an expired room."""
    key = stage.new_key()
    bet = stage.open_rooms()[0]
    stage.chain.mine(bet.room.expiry - stage.chain.daa_score())
    stage.step()
    timeout = stage.until(lambda: stage.pending_spend(bet), mine=False)
    assert len(timeout.witness(0)) == 1
    tx, seed = join(stage, bet, key, fee_rate=500)
    stage.chain.replace(tx)
    settled(stage, reveal(stage, stage.mined(bet, tx), seed))


class Crowd:
    """Fifty small spends, one to a lane, which leave a block no lane for anyone else."""

    def __init__(self, stage):
        self._chain, self._script = stage.chain, b"\x04" + os.urandom(4) + b"\x82\x77"
        self._lock = ScriptPublicKey.pay_to_script(self._script)
        payer = stage.new_key(kas(LANES * 20 + 1))
        outputs = [pay(self._lock, kas(20))] * LANES
        split = build(outputs=outputs, payer=payer, coins=stage.coins(payer))
        self._coins = stage.chain.confirm(split)[:LANES]
        self._sent = [None] * LANES

    def fill(self, rate=CROWDING_RATE):
        """Call before each block."""
        for lane, last in enumerate(self._sent):
            if last and self._chain.pending(last.id):
                continue
            spend = Spend(last.coin(0) if last else self._coins[lane], [self._script])
            name = bytes([1, 1, 1, lane + 1]) + bytes(16)
            self._sent[lane] = build([spend], change=self._lock, fee_rate=rate, lane=name)
            self._chain.submit(self._sent[lane])


def crowd_out(stage, crowd, room, rate=CROWDING_RATE):
    """Fill every block until the room's game has ended, and give it."""
    follower = follow(stage.chain, Bet(room), room.since)

    def ended():
        follower.sync()
        bet = follower.trails[room.house_commit]
        if bet.phase in ("joined", "revealed"):
            crowd.fill(rate)
        return bet.phase == "ended" and bet

    return stage.until(ended)
