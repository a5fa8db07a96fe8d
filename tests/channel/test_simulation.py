"""A quick set of schedules. `python -m tools.simulation channels` runs ten thousand."""

from collections import Counter
from dataclasses import replace

import pytest

from kforge_script.dice.channel import ChannelHistory, House, history, house
from kforge_script.dice.channel.client import Client
from kforge_script.dice.channel.store import Store
from tools.simulation.schedule import ChannelSchedule, run_schedule


def run(seeds):
    return sum((run_schedule(seed, game="channels") for seed in seeds), Counter())


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 200), marks=pytest.mark.slow)])
def test_honest_parties_lose_only_bets_and_bounded_fees(seeds):
    assert run(seeds)["bets of honest players"] > len(seeds)


def forgetful(self, account):
    """Settles with whichever bet was claimed."""
    account.bet = account.channel.steps[-1].bet


def credulous(self, *arguments, init=Store.__init__):
    """Has a new mirror each time, and believes its own database."""
    _, mirror, _ = arguments
    mirror.path.unlink(missing_ok=True)
    init(self, *arguments)
    for account in self._found:
        account.doubted = False
        self.save(account)


def rolling_again(self, claim=Client._claim):
    """Forgets the unanswered bet, and claims the balance before it."""

    def forgetting(reason):
        self.player.history = replace(self.player.history, unanswered=None)
        return claim(self, reason)

    return forgetting


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "name", "flaw"),
    [
        (House, "_take_claimed_bet", forgetful),
        (House, "_end", lambda self, account: None),
        (House, "_takes_bets", lambda self, account: True),
        (house, "check_bet", lambda terms, voucher, bet: None),
        (Store, "__init__", credulous),
        (history, "_check_voucher", lambda *arguments: None),
        (Client, "_claim", property(rolling_again)),
    ],
    ids=[
        *("settling a stale claim", "betting on after an ending", "betting before depth"),
        *("taking any bet", "running on an old copy"),
        *("believing any voucher", "two bets for a round"),
    ],
)
def test_the_simulation_finds_a_flaw(monkeypatch, target, name, flaw):
    monkeypatch.setattr(target, name, flaw)
    with pytest.raises(AssertionError):
        run(range(150))


@pytest.mark.slow
def test_the_simulation_finds_a_watcher_that_never_punishes(monkeypatch):
    """A player who is there would claim instead, so every fault here sends the player away."""
    monkeypatch.setattr(ChannelHistory, "punishment", lambda self, channel: None)
    monkeypatch.setattr(ChannelSchedule, "faults", lambda s: dict.fromkeys("abc", s._player_gone))
    with pytest.raises(AssertionError, match="a stale notice went unanswered"):
        run(range(150))
