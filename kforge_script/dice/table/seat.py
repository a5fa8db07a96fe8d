"""A player in one room, from the join to the end."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kforge_script.chain import Chain
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import build_player_reveal
from kforge_script.dice.narration import duration
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table.decisions import expires_soon, player_move
from kforge_script.dice.table.escalation import RESEND_AFTER, Pusher
from kforge_script.dice.table.events import Event, about, progress_of
from kforge_script.dice.table.tickets import Ticket, save_receipt, save_ticket
from kforge_script.dice.table.timeouts import TimeoutSender
from kforge_script.dice.verification import verify
from kforge_script.dice.watch import Watch
from kforge_script.errors import RefusedError
from kforge_script.rules import RejectedError
from kforge_script.tx import Coin, Signer

# A join that is neither pending nor mined for this long has lost its room.
_GIVE_UP_AFTER = 50


class Seat:
    """Without the seed, as after a crash, it can only resend a reveal or send a timeout."""

    def __init__(
        self,
        chain: Chain,
        ticket: Ticket,
        path: Path,
        depth: int,
        *,
        seed: PlayerSeed | None = None,
        key: Signer | None = None,
        fee_coins: Sequence[Coin] = (),
    ) -> None:
        self.ticket, self.path, self.bet = ticket, path, ticket.funded
        self.lost = False
        self.sender: Pusher | TimeoutSender | None = None
        self._chain, self._depth = chain, depth
        self._seed, self._key, self._fee_coins = seed, key, fee_coins
        self._watch = Watch(chain, ticket.since)
        self._watch.put(self.bet)
        self._join_seen_at: int | None = None
        self._join_checked_at = -RESEND_AFTER
        self._reported: tuple[str, int] | None = None

    @property
    def done(self) -> bool:
        return self.lost or self.bet.phase == "ended"

    def tick(self) -> Iterator[Event]:
        now = self._watch.sync()
        before, bet = self.bet, self._watch.bets[self.bet.room.house_commit]
        self.bet = bet
        if bet.phase != "open" and not self.ticket.is_own(bet):
            self.lost = True
            return
        yield from progress_of(before, bet)
        if bet.phase == "open":
            self._keep_joining(now)
        elif bet.phase != "ended":
            self._join_seen_at = None
            yield from self._move(bet, now)

    def _keep_joining(self, now: int) -> None:
        if now - self._join_checked_at < RESEND_AFTER:
            return
        room, join = self.ticket.room, self.ticket.join
        pending = any(tx.id == join.id for tx in self._chain.pending_spends([room.covenant.lock]))
        # With its seed public, a join would be let in by the house only if the house wins.
        if not pending and self._seed and not self.ticket.reveal:
            with suppress(RejectedError):
                if not expires_soon(room, now, self._depth):
                    self._chain.submit(join)
                    pending = True
        self._join_checked_at = now
        if pending or self._join_seen_at is None:
            self._join_seen_at = now
        self.lost = now - self._join_seen_at >= _GIVE_UP_AFTER

    def _move(self, bet: Bet, now: int) -> Iterator[Event]:
        seed = self._seed or self.ticket.reveal
        can_reveal = bool(seed and (self._key or bet.room.terms.reveals == "either"))
        sender = self.sender if self.sender and self.sender.bet.coin == bet.coin else None
        revealing = isinstance(self.sender, Pusher)
        move = player_move(bet, now, self._depth, has_seed=can_reveal, revealing=revealing)
        if move == "reveal" and seed:
            if not isinstance(sender, Pusher):
                self._commit_to_reveal(seed)
                self.sender = sender = Pusher(
                    bet, partial(build_player_reveal, bet, seed), self._key
                )
            yield from sender.push(self._chain, now, self._fee_coins)
        elif move == "time-out":
            if not isinstance(sender, TimeoutSender):
                self.sender = sender = TimeoutSender(bet)
            yield from sender.push(self._chain, now)
        else:
            yield from self._waiting(bet, now, can_reveal)

    def _commit_to_reveal(self, seed: PlayerSeed | bytes) -> None:
        """T1's script holds the seed, so the ticket needs it before anyone else has it."""
        ticket = replace(self.ticket, reveal=seed if isinstance(seed, bytes) else seed.reveal())
        if ticket != self.ticket:
            save_ticket(ticket, self.path)
        self.ticket = ticket

    def _waiting(self, bet: Bet, now: int, can_reveal: bool) -> Iterator[Event]:
        age = max(0, bet.depth(now))
        confirming = age < self._depth and (can_reveal or bet.phase == "revealed")
        total = self._depth if confirming else bet.window
        stage = (f"{bet.phase} {total}", age * 5 // total)
        if stage == self._reported or (
            not confirming and can_reveal and age < 2 * self._depth + 50
        ):
            return
        self._reported = stage
        what = "join" if bet.phase == "joined" else "reveal"
        prize = "stake" if bet.phase == "joined" else "pot"
        message = (
            f"The {what} is confirmed {age} deep, of {total}."
            if confirming
            else f"The {prize} can be claimed in about {duration(total - age)}."
        )
        yield about(bet, "waiting", message, done=age, total=total, deadline=bet.deadline)

    def conclude(self) -> Event:
        """Verify a bet that has ended, and leave its receipt beside the ticket."""
        bet, receipt = self.bet, self.ticket.path(self.path.parent, "receipt")
        save_receipt(bet, receipt)
        proof = verify(bet.room, bet.transactions)
        if proof.valid is False:
            raise RefusedError(f"the node's account of the bet does not verify: {proof.reason}")
        result = {"outcome": bet.outcome, "roll": bet.roll, "threshold": bet.room.terms.threshold}
        checked = "Verified" if proof.valid else f"Not fully verified ({proof.reason})"
        message = f"Outcome: {bet.outcome}. {checked}; the receipt is {receipt}."
        return about(bet, "finished", message, **result, valid=proof.valid, receipt=str(receipt))
