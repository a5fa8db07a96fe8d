"""A quick set of schedules. `python -m tools.simulation` runs ten thousand."""

import subprocess
import sys
from collections import Counter

import pytest

from kforge_script.chain import Follower
from kforge_script.dice.table import decisions
from kforge_script.dice.table.house import derivation, house
from tools.simulation.schedule import run_schedule


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 400), marks=pytest.mark.slow)])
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "name", "flaw"),
    [
        (house, "house_move", hasty),
        (
            derivation.RoomKeys,
            "room_funded_by",
            lambda keys, tx, note: keys.room(tx.coin(0).outpoint, note),
        ),
        (Follower, "_rewind", lambda follower, stands: None),
    ],
    ids=["settling early", "recovering nothing", "ignoring reorgs"],
)
def test_the_simulation_finds_a_flaw(monkeypatch, target, name, flaw):
    monkeypatch.setattr(target, name, flaw)
    with pytest.raises(AssertionError):
        list(map(run_schedule, range(100)))
