"""The scenarios with real processes. Each takes a fresh stage, and fails by an assertion."""

import random
from collections import Counter

from kforge_script.chain import Simnet
from kforge_script.dice import find_bet, save_room
from kforge_script.dice.table.player.tickets import load_ticket
from kforge_script.tx import kas
from tools.table import leaks, tricks
from tools.table.accounts import Accounts
from tools.table.stage import TERMS


class _Regulars:
    """Players who each start another bet as soon as the last has ended."""

    def __init__(self, stage, count):
        self._stage = stage
        self.keys = [stage.new_key(kas(200)) for _ in range(count)]
        self._playing = {}
        self.started, self.outcomes = 0, Counter()

    def serve(self, limit=float("inf")):
        """Gives whether `limit` bets have been made and have ended."""
        for seat, key in enumerate(self.keys):
            if seat in self._playing and self._playing[seat].ended:
                result = self._playing.pop(seat).result()
                assert result["valid"]
                self.outcomes[result["outcome"]] += 1
            if seat not in self._playing and self.started < limit:
                self._playing[seat] = self._stage.play(key)
                self.started += 1
        return not self._playing

    def play_until(self, limit):
        while self.outcomes.total() < limit:
            before = self.outcomes.total()
            self._stage.until(lambda n=before: self.serve(limit) or self.outcomes.total() > n)

    def all_seated(self):
        self.serve(self.started)
        return all(command.events("joining") for command in self._playing.values())


def _open_table(stage, players):
    regulars = _Regulars(stage, players)
    stage.chain.fund(stage.house_key, kas(1_000))
    accounts = Accounts(stage, regulars.keys)
    stage.open_house(0, rooms=players + 1, life=1_000, player_window=3_000, house_window=3_000)
    stage.open_rooms()
    return regulars, accounts


def _close_table(stage, regulars, accounts):
    stage.drain()
    report = accounts.close()
    unplayed = ("room-timeout", "cancelled")
    assert regulars.outcomes == {k: n for k, n in report["outcomes"].items() if k not in unplayed}
    assert regulars.outcomes.keys() <= {"win", "lose"}
    assert not leaks.keys_leaked(stage)
    raised = sum(len(command.events("fee-raised")) for command in stage.commands)
    return report | {"fee raises": raised}


def many_bets(stage, bets=200, players=5):
    regulars, accounts = _open_table(stage, players)
    regulars.play_until(bets)
    return _close_table(stage, regulars, accounts)


def crashes(stage, kills=50, restarts=3, players=3, seed=1):
    """Kill the house at random moments, some while it starts, and restart the node under both."""
    chance = random.Random(seed)
    regulars, accounts = _open_table(stage, players)
    restart_before = chance.sample(range(kills), restarts)
    for kill in range(kills):
        if kill in restart_before or chance.random() < 0.8:
            stage.seen(stage.house, "started")
        if kill in restart_before:
            regulars.serve()
            stage.until(regulars.all_seated)
            stage.chain.restart()
        for _ in range(chance.randrange(40)):
            regulars.serve()
            stage.step()
        assert not stage.house.ended, stage.house.errors
        stage.house.kill()
        stage.restart_house()
    regulars.play_until(regulars.started)
    waited = Counter(e["event"] for command in stage.commands for e in command.events())
    return _close_table(stage, regulars, accounts) | {"waits for the node": waited["node-lost"]}


def dead_players(stage):
    """One dies before revealing and one after, and the house says nothing more."""
    early, late = stage.new_key(), stage.new_key()
    stage.open_house(rooms=2)
    stage.open_rooms(2)
    plays = [stage.play(key) for key in (early, late)]
    joins = [stage.seen(play, "joining", mine=False) for play in plays]
    plays[0].kill()
    stage.house.kill()
    stage.seen(plays[1], "revealed")
    plays[1].kill()
    assert stage.status().must_run_by > stage.chain.daa_score()
    stage.chain.mine(TERMS.house_window + 5)
    claims = [stage.claim(join["ticket"], "--wait") for join in joins]
    assert [stage.finish(each)["outcome"] for each in claims] == ["player-timeout", "house-timeout"]
    assert stage.balance(early) == kas(10) - joins[0]["fee"]
    pot = load_ticket(joins[1]["ticket"]).room.forfeit
    raised = [event["fee"] for event in plays[1].events("fee-raised")]
    assert raised or stage.balance(late) == kas(10) - joins[1]["fee"] - TERMS.stake + pot
    assert pot > TERMS.payout


def cheats(stage):
    stage.open_house(rooms=2, life=600)
    stage.new_key()  # Any mining for the faucet is done before the rooms start to age.
    for trick in (tricks.copies, tricks.decoy, tricks.late_join):
        trick(stage)


def crowded(stage, rate=tricks.CROWDING_RATE):
    key, crowd = stage.new_key(), tricks.Crowd(stage)
    stage.open_house(rooms=1)
    room = stage.open_rooms()[0].room
    play = stage.play(key)
    bet = tricks.crowd_out(stage, crowd, room, rate)
    assert stage.finish(play)["outcome"] == bet.outcome in ("win", "lose")
    _, join, reveal, settlement = bet.steps
    assert all(len(step.transaction.witness(0)) == 3 for step in (reveal, settlement))
    return {
        "blocks to the reveal": reveal.daa_score - join.daa_score,
        "blocks to the settlement": settlement.daa_score - reveal.daa_score,
        "fees": [reveal.transaction.fee, settlement.transaction.fee],
    }


def secrets(stage):
    """A player whose join is replaced, and whose next is mined, shows neither seed too soon."""
    key, rival = stage.new_key(), stage.new_key()
    stage.open_house(rooms=2)
    stage.open_rooms(2)
    play = stage.play(key)
    first = stage.seen(play, "joining", mine=False)
    outbid, _ = tricks.join(stage, load_ticket(first["ticket"]).funded, rival, fee_rate=500)
    stage.chain.replace(outbid)
    stage.seen(play, "race-lost")
    stage.until(lambda: len(play.events("joining")) == 2, mine=False)
    second = play.events("joining")[1]
    stage.chain.mine(stage.depth // 2)
    stage.seen(play, "waiting", mine=False)
    before = leaks.read_all(stage.folder)
    receipt = stage.finish(play)["receipt"]

    lost, played = load_ticket(first["ticket"]), load_ticket(second["ticket"])
    assert lost.reveal is None
    assert lost.commitment != played.commitment
    bet, _ = find_bet(stage.chain, played.room)
    for seed in (bet.player_seed, bet.house_seed):
        assert not leaks.holding(before, seed)
        assert leaks.holding(leaks.read_all(stage.folder), seed), "the search finds nothing at all"
    assert not leaks.keys_leaked(stage)
    assert stage.finish(stage.start("verify", receipt, "--node", stage.chain.url))["mined"]


def real_reorg(stage):
    """The join is mined, and a longer chain from another node gives the room to a rival."""
    key, rival, node = stage.new_key(), stage.new_key(), stage.chain
    stage.open_house(rooms=1)
    bet = stage.open_rooms()[0]
    save_room(bet.room, stage.folder / "room.json")
    theirs, seed = tricks.join(stage, bet, rival)
    with Simnet() as other:
        other.join(node)
        other.restart()
        play = stage.play(key, stage.folder / "room.json")
        ticket = stage.seen(play, "joining", mine=False)["ticket"]
        node.mine(stage.depth // 2)
        stage.seen(play, "mined", mine=False)
        other.confirm(theirs)
        other.mine(3 * stage.depth)
        node.join(other)
    node.restart()
    stage.seen(play, "race-lost")
    assert play.events("undone")
    assert not play.events("revealed")
    assert load_ticket(ticket).reveal is None
    assert stage.balance(key) == kas(10)
    tricks.settled(stage, tricks.reveal(stage, bet.after(theirs), seed))
