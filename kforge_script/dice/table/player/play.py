"""One bet, from reading a lobby to the receipt."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kforge_script.chain import Chain, NodeError, spendable_coins
from kforge_script.dice.bet import Bet
from kforge_script.dice.events import Event, about, pause, poll_until_done
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table.lobby import Offers
from kforge_script.dice.table.player.choice import (
    Choose,
    Limits,
    RoomTakenError,
    free_rooms,
    require_free,
)
from kforge_script.dice.table.player.game import Game
from kforge_script.dice.table.player.join import make_join, merge_for_join
from kforge_script.dice.table.player.tickets import Ticket, save_ticket
from kforge_script.dice.table.spends import tidied
from kforge_script.errors import RefusedError
from kforge_script.rules import RejectedError
from kforge_script.tx import ScriptPublicKey, Signer, format_kas, require_armed

_POLLS_PER_RELOAD = 10
_FRESH_SECONDS = 20
_USUAL = Limits()
_RACE_LOST = ("RejectDoubleSpendInMempool", "RejectDisallowedOrphan")


@dataclass
class _Search:
    """Looks for a room to join, with the house and the terms first approved and no others."""

    chain: Chain
    key: Signer
    folder: Path
    limits: Limits
    choose: Choose
    approve: Callable[[Room], bool]
    wait: Callable[[], object]
    approved: Room | None = None
    give_up_at: float = 0

    @property
    def _own(self) -> ScriptPublicKey:
        return ScriptPublicKey.pay_to_key(self.key.public)

    def patiently(self, read_offers: Callable[[], Offers]) -> Generator[Event, None, Game]:
        self.give_up_at, told = time.monotonic() + self.limits.patience, False
        while True:
            offers = read_offers()
            try:
                bet = self._pick(offers)
                yield from self._merge_small_utxos(bet)
                return self._join(bet)
            except (RoomTakenError, NodeError) as error:
                if not offers.is_lobby or time.monotonic() > self.give_up_at:
                    raise
                message = f"Waiting up to {self.limits.patience:g} seconds: {error}."
            if not told:
                told = True
                yield Event("waiting", message)
            for _ in range(_POLLS_PER_RELOAD):
                self.wait()

    def _pick(self, offers: Offers) -> Bet:
        bets = free_rooms(self.chain, offers, self.limits, self.give_up_at)
        if self.approved is None:
            asked_at, room = time.monotonic(), self.choose([bet.room for bet in bets])
            if not self.approve(room):
                raise RefusedError("no bet was made")
            self.approved, self.give_up_at = room, time.monotonic() + self.limits.patience
            if offers.is_lobby and time.monotonic() - asked_at > _FRESH_SECONDS:
                raise RoomTakenError("the lobby has aged while you were asked")
        for bet in bets:
            if (bet.room.house, bet.room.terms) == (self.approved.house, self.approved.terms):
                return bet
        raise RoomTakenError("the lobby has no free room on the terms approved")

    def _join(self, bet: Bet) -> Game:
        """Write the ticket, then send the join, with a new seed."""
        chain, max_fee = self.chain, self.limits.fee_limit(bet.room.terms)
        since = chain.tip()
        require_free(chain, bet, self.limits.depth)
        seed, coins = PlayerSeed.generate(), spendable_coins(chain, self._own)
        ticket = Ticket(bet.room, make_join(bet, seed, self.key, coins, max_fee), since)
        path = ticket.path(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        save_ticket(ticket, path)
        try:
            # If the node goes away now, the join may be out. The game will learn whether it is.
            with suppress(NodeError):
                chain.submit(ticket.join)
        except RejectedError as error:
            path.unlink()
            if error.problems[0].rule in _RACE_LOST:
                raise RoomTakenError("another player has just joined the room") from None
            raise
        return Game(chain, ticket, path, self.limits.depth, max_fee, seed=seed, key=self.key)

    def _merge_small_utxos(self, bet: Bet) -> Iterator[Event]:
        if tx := merge_for_join(spendable_coins(self.chain, self._own), self.key, bet.room.terms):
            self.chain.submit(tx)
            yield tidied(tx)
            while all(c.outpoint.transaction_id != tx.id for c in self.chain.coins(self._own)):
                if time.monotonic() > self.give_up_at:
                    raise RefusedError("your small UTXOs are being merged; play once that is mined")
                self.wait()


def play(
    chain: Chain,
    read_offers: Callable[[], Offers],
    key: Signer,
    folder: Path,
    limits: Limits = _USUAL,
    approve: Callable[[Room], bool] = lambda room: True,
    wait: Callable[[], object] = pause,
    choose: Choose = lambda rooms: rooms[0],
) -> Iterator[Event]:
    """Make one bet. The chain must be the player's own view: a house's node could fake depth."""
    require_armed(chain.network, limits.arm_mainnet)
    search = _Search(chain, key, folder, limits, choose, approve, wait)
    while True:
        game = yield from search.patiently(read_offers)
        joined = {"ticket": str(game.path), "transactionId": game.ticket.join.id.hex()}
        fee = game.ticket.join.fee or 0
        message = f"Sent the join, with a fee of {format_kas(fee)}. The ticket is {game.path}."
        yield about(game.bet, "joining", message, **joined, fee=fee)
        yield from poll_until_done(game.tick, lambda: game.done, wait)  # noqa: B023 - used at once
        if not game.lost:
            yield game.conclude()
            return
        yield about(game.bet, "race-lost", "The join did not get the room; nothing was staked.")
