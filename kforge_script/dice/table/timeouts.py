"""Sending a due timeout, and again until it is mined."""

from kforge_script.chain import Chain
from kforge_script.dice.bet import TIMEOUTS, Bet
from kforge_script.dice.builders import build_timeout
from kforge_script.dice.table.events import Event, about
from kforge_script.dice.table.sending import try_broadcast
from kforge_script.tx import format_kas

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
        self.accepted = True
        return [self.event("timeout-sent")]

    def event(self, name: str, sequel: str = "") -> Event:
        branch, amount, sent = TIMEOUTS[self.bet.phase], self.tx.outputs[0].amount, self.tx.id.hex()
        payee = "player" if self.bet.player else "house"
        message = f"Sent {branch}, which pays the {payee} {format_kas(amount)}, as {sent}.{sequel}"
        return about(self.bet, name, message, branch=branch, transactionId=sent, amount=amount)
