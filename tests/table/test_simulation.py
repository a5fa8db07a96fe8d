"""A quick set of schedules. `python -m tools.simulation` runs ten thousand."""

import subprocess
import sys
from collections import Counter

import pytest

from kforge_script.chain import Clock, Follower
from kforge_script.dice.table import Limits, decisions
from kforge_script.dice.table.house import derivation, house
from kforge_script.dice.table.lobby import Offers
from kforge_script.tx import kas
from tools.simulation.schedule import run_schedule


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 200), marks=pytest.mark.slow)])
def test_honest_parties_lose_only_bets_and_bounded_fees(seeds):
    tally = sum(map(run_schedule, seeds), Counter())
    assert tally["bets settled"] > len(seeds)


@pytest.mark.slow
def test_a_schedule_replays_from_its_seed_in_another_process():
    command = [sys.executable, "-m", "tools.simulation", "--seed=3", "--schedules=8", "--log"]
    first, second = (subprocess.check_output(command).splitlines()[:-1] for _ in range(2))
    assert first == second
    assert len(first) > 200


def hasty(bet, now, depth, **options):
    return decisions.house_move(bet, now, 0, **options)


FLAWS = {
    "settling early": (house, "house_move", hasty),
    "recovering nothing": (
        derivation.RoomKeys,
        "room_funded_by",
        lambda keys, tx, note: keys.room(tx.coin(0).outpoint, note),
    ),
    "ignoring reorgs": (Follower, "_rewind", lambda follower, stands: None),
    "ignoring lag": (Clock, "latest", property(lambda clock: clock.now)),
    "believing a stale lobby": (Offers, "staleness", lambda offers, now: None),
    "no limit on a player's fees": (Limits, "fee_limit", lambda limits, terms: kas(100)),
    "no limit on the house's": (house, "most_added_fee", lambda payout: kas(100)),
}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", FLAWS)
def test_the_simulation_finds_a_flaw(monkeypatch, flaw):
    monkeypatch.setattr(*FLAWS[flaw])
    with pytest.raises(AssertionError):
        list(map(run_schedule, range(600)))
