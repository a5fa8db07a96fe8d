"""A player's game in one room, from the join to the end."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kforge_script.chain import (
    Chain,
    Clock,
    Follower,
    HistoryUnavailableError,
    NodeError,
    spendable_coins,
)
from kforge_script.chain.node import UnknownOutcomeError
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import prepare_player_reveal
from kforge_script.dice.events import Event, LagAlarm, about, progress_of
from kforge_script.dice.history import follow
from kforge_script.dice.narration import duration
from kforge_script.dice.room_file import save_receipt
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table import spends
from kforge_script.dice.table.decisions import is_due, player_move
from kforge_script.dice.table.player.join import PendingJoin
from kforge_script.dice.table.player.tickets import Ticket, save_ticket
from kforge_script.dice.verification import verify
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Signer


class Game:
    """Without the seed, as after a crash, it can only resend a reveal or send a timeout."""

    def __init__(
        self,
        chain: Chain,
        ticket: Ticket,
        path: Path,
        depth: int,
        max_fee: int,
        *,
        seed: PlayerSeed | None = None,
        key: Signer | None = None,
    ) -> None:
        self.ticket, self.path, self.bet = ticket, path, ticket.funded
        self.lost = False
        self.pending: spends.PendingSpend | None = None
        self._chain, self._depth, self._max_fee = chain, depth, max_fee
        self._seed, self._key, self._seed_left = seed, key, False
        self._utxos = {coin.outpoint: coin for coin in ticket.join.coins or ()}
        self._follower, self._lag = self._follow_from(ticket.since), LagAlarm()
        self._join = PendingJoin(
            chain,
            ticket,
            depth,
            max_fee,
            (seed, key) if seed and key else None,
            lambda join: self._keep(replace(self.ticket, join=join)),
        )
        self._reported: tuple[str, int] | None = None

    @property
    def done(self) -> bool:
        return self.lost or self.bet.phase == "ended"

    def _keep(self, ticket: Ticket) -> None:
        save_ticket(ticket, self.path)
        self.ticket = ticket

    def _follow_from(self, since: bytes | None) -> Follower[Bet]:
        follower = follow(self._chain, self.ticket.funded, since)
        follower.known_utxos = self._utxos
        return follower

    def _sync(self) -> int:
        """A node that crashed may have lost its last blocks, the ticket's own among them."""
        starts = [self.ticket.since, self.ticket.room.since or self.ticket.since]
        # The longest scan, from None, is worth making only to save the game.
        for since in [*starts, None] if self._seed else starts:
            with suppress(HistoryUnavailableError):
                return self._follower.sync(until_ended=True)
            self._follower = self._follow_from(since)
        return self._follower.sync(until_ended=True)

    def tick(self) -> Iterator[Event]:
        clock, lag_news = self._lag.measure(self._chain, self._sync())
        found = self._follower.trails[self.bet.room.house_commit]
        taken = found.phase != "open" and not self.ticket.is_own(found)
        before, self.bet = self.bet, self.ticket.funded if taken else found
        yield from [*lag_news, *progress_of(before, self.bet)]
        if taken:
            # Until the rival is confirmed to depth, a reorg could still give us the room.
            self.lost = clock.now - (found.steps[1].daa_score or 0) >= self._depth
        elif found.phase == "open":
            yield from self._join.push(clock, seed_is_out=self.ticket.reveal is not None)
            self.lost = self._join.is_void
        elif found.phase != "ended":
            yield from self._move(found, clock)

    def _move(self, bet: Bet, clock: Clock) -> Iterator[Event]:
        seed = self._seed or self.ticket.reveal
        can_reveal = bool(seed and (self._key or bet.room.terms.reveals == "either"))
        # A seed in the ticket is public. Holding it back would let the house play only its wins.
        revealing = self._seed_left or (
            self.ticket.reveal is not None and not is_due(bet, clock.latest)
        )
        move = player_move(bet, clock, self._depth, has_seed=can_reveal, revealing=revealing)
        if move == "wait":
            yield from self._waiting(bet, clock.now)
            return
        if self.pending is None or not self.pending.is_for(move, bet):
            starting = move == "reveal" and seed
            self.pending = self._start_reveal(bet, starting) if starting else spends.timeout(bet)
        yield from self._push(self.pending, clock)

    def _push(self, pending: spends.PendingSpend, clock: Clock) -> list[Event]:
        try:
            events = pending.push(self._chain, clock)
        except NodeError as error:
            self._note_attempt(pending, may_have_left=isinstance(error, UnknownOutcomeError))
            raise
        self._note_attempt(pending, may_have_left=pending.sender.sent_at is not None)
        return events

    def _note_attempt(self, pending: spends.PendingSpend, *, may_have_left: bool) -> None:
        """A seed that has surely not left this process is taken out of the ticket again."""
        if pending.kind == "reveal":
            self._seed_left |= may_have_left
            if self._seed and not self._seed_left:
                self.pending = None
                self._keep(replace(self.ticket, reveal=None))

    def _start_reveal(self, bet: Bet, seed: PlayerSeed | bytes) -> spends.PendingSpend:
        """T1's script holds the seed, so the ticket needs it before anyone else has it."""
        assert bet.player
        fee_coins = partial(spendable_coins, self._chain, bet.player, replacing=bet.outpoint)
        left = max(0, self._max_fee - (bet.transactions[1].fee or 0))
        prepare = partial(prepare_player_reveal, bet, seed)
        pending = spends.reveal(bet, prepare, self._key, fee_coins, left)
        if isinstance(seed, PlayerSeed) and self.ticket.reveal is None:
            self._keep(replace(self.ticket, reveal=seed.reveal()))
        return pending

    def _waiting(self, bet: Bet, now: int) -> Iterator[Event]:
        # Only `play` has the seed, and only `play` waits for depth.
        age, playing = max(0, bet.depth(now)), self._seed is not None
        confirming = playing and age < self._depth
        total = self._depth if confirming else bet.window
        stage = (f"{bet.phase} {total}", age * 5 // total)
        if stage == self._reported or (playing and self._depth <= age < 2 * self._depth + 50):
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
        try:
            save_receipt(bet, receipt)
        except InputError as error:
            raise InputError(f"the outcome is {bet.outcome}, with no receipt: {error}") from None
        proof = verify(bet.room, bet.transactions)
        if proof.valid is False:
            raise RefusedError(f"the node's account of the bet does not verify: {proof.reason}")
        result = {"outcome": bet.outcome, "roll": bet.roll, "threshold": bet.room.terms.threshold}
        checked = "Verified" if proof.valid else f"Not fully verified ({proof.reason})"
        message = f"Outcome: {bet.outcome}. {checked}; the receipt is {receipt}."
        return about(bet, "finished", message, **result, valid=proof.valid, receipt=str(receipt))
