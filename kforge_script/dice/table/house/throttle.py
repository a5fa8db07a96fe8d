"""Bounding what strangers can cost the house by joining rooms and never revealing.

Each such join locks a room for the player's window, and costs the house a funding and a timeout.
So a join runs up a debt, which its reveal repays and which time forgives slowly. At the limit, the
table goes on at that slow pace, and half the bankroll is still free for it.
"""

from collections.abc import Mapping

from kforge_script.dice.bet import Bet
from kforge_script.dice.events import Event
from kforge_script.dice.narration import duration
from kforge_script.dice.table.house.policy import Policy
from kforge_script.tx import format_kas

FORGIVEN_AFTER = 3_000
_SCORES_A_DAY = 864_000


class Throttle:
    def __init__(self, policy: Policy) -> None:
        rooms = policy.rooms * len(policy.offers)
        capacity = policy.capital * len(policy.offers) // (policy.one_of_each or 1)
        self._limit = max(rooms, (rooms + capacity + 1) // 2)
        self._cost = max(
            (q.costs["FUNDING"].fee + q.fees.player_timeout for q in policy.offers.values()),
            default=0,
        )
        self._joined: set[bytes] = set()
        self._debt = self._forgiven_at = 0
        self._told = False

    def observe(self, bets: Mapping[bytes, Bet], now: int) -> None:
        joined = {name for name, bet in bets.items() if bet.phase == "joined"}
        left = (bets[name] for name in self._joined - joined if name in bets)
        repaid = sum(bet.outcome != "player-timeout" for bet in left)
        self._debt, self._joined = max(0, self._debt + len(joined - self._joined) - repaid), joined
        if not self._debt or not self._forgiven_at:
            self._forgiven_at = now
        elif (forgiven := (now - self._forgiven_at) // FORGIVEN_AFTER) > 0:
            self._debt = max(0, self._debt - forgiven)
            self._forgiven_at += forgiven * FORGIVEN_AFTER

    def allowance(self, open_rooms: int, wanted: int) -> tuple[int, list[Event]]:
        """How many rooms may be opened now, and an event when that first holds the table back."""
        allowed = self._limit - self._debt - open_rooms
        if allowed >= wanted or not wanted:
            self._told &= self._debt > self._limit // 2
            return allowed, []
        told, self._told = self._told, True
        daily = self._cost * _SCORES_A_DAY // FORGIVEN_AFTER
        message = (
            f"Players have joined {self._debt:,} rooms and not revealed, which can cost the house "
            f"{format_kas(self._debt * self._cost)} in fees. It now replaces a room only when one "
            f"is played, or every {duration(FORGIVEN_AFTER)}, which bounds the loss at about "
            f"{format_kas(daily)} a day."
        )
        facts = {"games": self._debt, "fees": self._debt * self._cost, "feesPerDay": daily}
        return allowed, [] if told else [Event("unrevealed", message, facts)]
