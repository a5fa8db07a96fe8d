"""Choosing a room that we have checked for ourselves, and playing it."""

import json
import random
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kforge_script.chain import Chain, NodeError, spendable_coins
from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import require_depth, require_some_depth
from kforge_script.dice.records import MAX_RECORD_SIZE
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.events import Event, about, pause, persevere
from kforge_script.dice.table.joining import make_join
from kforge_script.dice.table.merging import merging
from kforge_script.dice.table.offers import Offers
from kforge_script.dice.table.seat import Seat
from kforge_script.dice.table.tickets import Ticket, save_ticket
from kforge_script.dice.terms import CONFIRMATION_DEPTH, Terms, UnsafeRoomError
from kforge_script.dice.verification import verify
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.rules import RejectedError
from kforge_script.tx import ScriptPublicKey, Signer, format_kas, kas, require_armed

_POLLS_PER_RELOAD = 10
_RACE_LOST = ("RejectDoubleSpendInMempool", "RejectDisallowedOrphan")

# The ticket and the receipt hold the room and more, and must still be small enough to read.
_MAX_ROOM_SIZE = MAX_RECORD_SIZE // 8


class RoomTakenError(RefusedError):
    """The room is sound, but is not to be had now."""


@dataclass(frozen=True)
class Limits:
    """What the player accepts from a stranger's lobby. `patience` is in seconds."""

    depth: int = CONFIRMATION_DEPTH
    max_stake: int | None = kas(100)
    max_edge_bps: int = 500
    arm_mainnet: bool = False
    patience: float = 60

    def __post_init__(self) -> None:
        require_some_depth(self.depth)


def vet_room(fields: Fields, network: str, limits: Limits) -> Bet:
    """Rebuild a room from its terms, and check all that needs no chain."""
    room = room_from(fields)
    terms = room.terms
    if room.network != network:
        raise UnsafeRoomError(f"the room is on {room.network}, and the node on {network}")
    if terms.edge_bps > limits.max_edge_bps:
        raise UnsafeRoomError(f"the edge, {terms.edge_bps} bps, is over your --max-edge-bps")
    if limits.max_stake is not None and terms.stake > limits.max_stake:
        raise UnsafeRoomError(f"the stake, {format_kas(terms.stake)}, is over your --max-stake")
    if len(json.dumps(room_record(room), indent=1)) > _MAX_ROOM_SIZE:
        raise UnsafeRoomError(f"the room's record is over {_MAX_ROOM_SIZE:,} bytes, so is padded")
    proof = verify(room)
    if not proof.valid:
        raise UnsafeRoomError(proof.reason)
    require_depth(terms, limits.depth)
    if proof.bet.phase != "open":
        raise UnsafeRoomError("the room has not been funded")
    return proof.bet


def _require_free(chain: Chain, bet: Bet, depth: int) -> None:
    """Our own node must hold the very coin that descends from the anchor."""
    lock = bet.room.covenant.lock
    if expires_soon(bet.room, chain.daa_score(), depth):
        raise RoomTakenError("the room is near or past its expiry")
    if all(coin.outpoint != bet.outpoint for coin in spendable_coins(chain, lock)):
        raise RoomTakenError("the room is taken, or its funding is not confirmed")


def take_seat(chain: Chain, bet: Bet, key: Signer, folder: Path, depth: int) -> Seat:
    """Write the ticket, then send the join, with a new seed."""
    since = chain.tip()
    _require_free(chain, bet, depth)
    coins = spendable_coins(chain, ScriptPublicKey.pay_to_key(key.public))
    seed = PlayerSeed.generate()
    join = make_join(bet, seed, key, coins)
    ticket = Ticket(bet.room, join, since)
    path = ticket.path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    save_ticket(ticket, path)
    try:
        # If the node goes away now, the join may be out. The seat will learn whether it is.
        with suppress(NodeError):
            chain.submit(join)
    except RejectedError as error:
        path.unlink()
        if error.problems[0].rule in _RACE_LOST:
            raise RoomTakenError("another player has just joined the room") from None
        raise
    return Seat(chain, ticket, path, depth, seed=seed, key=key)


@dataclass
class _Search:
    """Looks for a seat, on the terms first approved and no others."""

    chain: Chain
    key: Signer
    folder: Path
    limits: Limits
    approve: Callable[[Room], bool]
    wait: Callable[[], object]
    news: list[Event] = field(default_factory=list)
    approved: Terms | None = None
    give_up_at: float = 0

    def among(self, offers: Offers) -> Seat:
        refusals: list[Exception] = []
        # In random order, so that players who arrive together seldom race.
        for fields in random.sample(offers.rooms, len(offers.rooms)):
            bet = None
            try:
                bet = vet_room(fields, self.chain.network, self.limits)
                self._agree(bet)
                self._merge_coins(bet.room.terms)
                return take_seat(self.chain, bet, self.key, self.folder, self.limits.depth)
            except (RefusedError, InputError) as refusal:
                # Once a room has passed, any other trouble is the player's own.
                if not offers.is_lobby or (bet and not isinstance(refusal, RoomTakenError)):
                    raise
                refusals.append(refusal)
            if time.monotonic() > self.give_up_at:
                break
        if refusals and not any(isinstance(each, RoomTakenError) for each in refusals):
            raise UnsafeRoomError(f"no room in the lobby will do: {refusals[0]}")
        raise RoomTakenError("the lobby has no free room")

    def _agree(self, bet: Bet) -> None:
        if self.approved is None:
            _require_free(self.chain, bet, self.limits.depth)
            if not self.approve(bet.room):
                raise RefusedError("no bet was made")
            self.approved = bet.room.terms
            self.give_up_at = time.monotonic() + self.limits.patience
        elif bet.room.terms != self.approved:
            raise RoomTakenError("the room is not on the terms approved")

    def _merge_coins(self, terms: Terms) -> None:
        own = ScriptPublicKey.pay_to_key(self.key.public)
        if tx := merging(spendable_coins(self.chain, own), self.key, terms):
            self.chain.submit(tx)
            message = f"Merged {len(tx.inputs)} small coins, for {format_kas(tx.fee or 0)}."
            merged = {"transactionId": tx.id.hex(), "fee": tx.fee}
            self.news.append(Event("tidied", message, merged))
            while all(c.outpoint.transaction_id != tx.id for c in self.chain.coins([own])):
                if time.monotonic() > self.give_up_at:
                    raise RefusedError("your small coins are being merged; play once that is mined")
                self.wait()

    def patiently(self, read_offers: Callable[[], Offers]) -> Generator[Event, None, Seat]:
        self.give_up_at, told = time.monotonic() + self.limits.patience, False
        while True:
            offers = read_offers()
            try:
                return self.among(offers)
            except (RoomTakenError, NodeError) as error:
                if not offers.is_lobby or time.monotonic() > self.give_up_at:
                    raise
                message = f"Waiting up to {self.limits.patience:g} seconds: {error}."
            if not told:
                told = True
                yield Event("waiting", message, {})
            for _ in range(_POLLS_PER_RELOAD):
                self.wait()


def play(
    chain: Chain,
    read_offers: Callable[[], Offers],
    key: Signer,
    folder: Path,
    limits: Limits = Limits(),
    approve: Callable[[Room], bool] = lambda room: True,
    wait: Callable[[], object] = pause,
) -> Iterator[Event]:
    """Make one bet. The chain must be the player's own view: a house's node could fake depth."""
    require_armed(chain.network, limits.arm_mainnet)
    search = _Search(chain, key, folder, limits, approve, wait)
    while True:
        seat = yield from search.patiently(read_offers)
        while search.news:
            yield search.news.pop(0)
        joined = {"ticket": str(seat.path), "transactionId": seat.ticket.join.id.hex()}
        fee = seat.ticket.join.fee or 0
        message = f"Sent the join, with a fee of {format_kas(fee)}. The ticket is {seat.path}."
        yield about(seat.bet, "joining", message, **joined, fee=fee)
        yield from persevere(seat.tick, lambda: seat.done, wait)  # noqa: B023 - used at once
        if not seat.lost:
            yield seat.conclude()
            return
        yield about(seat.bet, "race-lost", "The join did not get the room; nothing was staked.")
