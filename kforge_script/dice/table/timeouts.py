"""Sending a due timeout, and again until it is mined."""

from kforge_script.chain import Chain
from kforge_script.dice.bet import TIMEOUTS, Bet
from kforge_script.dice.builders import build_timeout
from kforge_script.dice.table.escalation import try_broadcast
from kforge_script.dice.table.events import Event, about

_RESEND_AFTER = 20


class TimeoutSender:
    """The script pins a timeout's fee, so all that anyone can do is to keep sending it."""

    def __init__(self, bet: Bet) -> None:
        self.bet, self.tx = bet, build_timeout(bet)
        self.accepted = False
        self._sent_at = -_RESEND_AFTER

    def is_resting(self, now: int) -> bool:
        return now - self._sent_at < _RESEND_AFTER

    def push(self, chain: Chain, now: int) -> list[Event]:
        if self.is_resting(now):
            return []
        taken, self._sent_at = try_broadcast(chain, self.tx), now
        if self.accepted or not taken:
            return []
        self.accepted, branch = True, TIMEOUTS[self.bet.phase]
        sent = {"branch": branch, "transactionId": self.tx.id.hex()}
        return [about(self.bet, "timeout-sent", f"Sent {branch}.", **sent)]
