"""Choosing a room, among those that the player has checked and that are within their limits."""

import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from operator import attrgetter

from kforge_script.chain import Chain, Clock, spendable_coins
from kforge_script.chain.interface import TOLERABLE_LAG
from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import require_depth, require_some_depth
from kforge_script.dice.narration import duration
from kforge_script.dice.records import MAX_RECORD_SIZE
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import room_from, room_record
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.lobby import Offers
from kforge_script.dice.terms import CONFIRMATION_DEPTH, Terms, UnsafeRoomError
from kforge_script.dice.verification import verify
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.tx import SOMPI_PER_KAS, Address, format_kas

# The ticket and the receipt hold the room and more, and must still be small enough to read.
_MAX_ROOM_SIZE = MAX_RECORD_SIZE // 8
_MOST_SHOWN = 4
_CHEAPEST_FIRST = ("room.terms.stake", "room.terms.payout", "room.terms.edge_bps")

# Given one free room for each set of terms, cheapest first, it gives the one to play.
Choose = Callable[[Sequence[Room]], Room]


class RoomTakenError(RefusedError):
    """The room is sound, but is not to be had now."""


class OtherTermsError(UnsafeRoomError):
    """The room is not what the player asked for."""

    def __init__(self, reason: str, terms: Terms) -> None:
        super().__init__(reason)
        self.terms = terms


@dataclass(frozen=True)
class Limits:
    """What the player accepts from a stranger's lobby. `patience` is in seconds.

    `stake`, `multiplier` and `house` pin what they name, and a pinned stake needs no `max_stake`.
    `max_fee` caps what the join and the reveal together cost the player.
    """

    depth: int = CONFIRMATION_DEPTH
    max_stake: int | None = SOMPI_PER_KAS
    max_edge_bps: int = 500
    arm_mainnet: bool = False
    patience: float = 60
    stake: int | None = None
    multiplier: Decimal | int | str | None = None
    house: Address | None = None
    max_fee: int | None = None

    def __post_init__(self) -> None:
        require_some_depth(self.depth)
        if self.stake == 0 or self.max_stake == 0:
            raise InputError("no room has a stake of 0")
        if self.multiplier is not None:
            object.__setattr__(self, "multiplier", Terms(multiplier=self.multiplier).multiplier)

    def fee_limit(self, terms: Terms) -> int:
        return max(SOMPI_PER_KAS // 20, terms.stake // 10) if self.max_fee is None else self.max_fee

    def refusal_of(self, terms: Terms) -> str | None:
        stake = format_kas(terms.stake)
        if self.stake not in (None, terms.stake):
            return f"the stake, {stake}, is not your --stake"
        if self.stake is None and self.max_stake is not None and terms.stake > self.max_stake:
            return f"the stake, {stake}, is over your --max-stake of {format_kas(self.max_stake)}"
        if self.multiplier not in (None, terms.multiplier):
            return f"the multiplier, {terms.multiplier}, is not your --multiplier"
        if terms.edge_bps > self.max_edge_bps:
            return f"the edge, {terms.edge_bps} bps, is over your --max-edge-bps"
        return None

    def distance_to(self, terms: Terms) -> Fraction:
        pairs = (
            (self.stake or self.max_stake or terms.stake, terms.stake),
            (self.multiplier or terms.multiplier, terms.multiplier),
        )
        ratios = (Fraction(wanted) / Fraction(given or 1) for wanted, given in pairs)
        return sum((max(ratio, 1 / ratio) for ratio in ratios), Fraction())


def vet_room(fields: Fields, network: str, limits: Limits) -> Bet:
    """Rebuild a room from its terms, and check all that needs no chain."""
    room = room_from(fields)
    if room.network != network:
        raise UnsafeRoomError(f"the room is on {room.network}, and the node on {network}")
    if limits.house and limits.house.script != room.house.script:
        raise UnsafeRoomError(f"the room's house, {room.house}, is not your --house")
    if reason := limits.refusal_of(room.terms):
        raise OtherTermsError(reason, room.terms)
    if len(json.dumps(room_record(room), indent=1)) > _MAX_ROOM_SIZE:
        raise UnsafeRoomError(f"the room's record is over {_MAX_ROOM_SIZE:,} bytes, so is padded")
    proof = verify(room)
    if not proof.valid:
        raise UnsafeRoomError(proof.reason)
    require_depth(room.terms, limits.depth)
    if proof.bet.phase != "open":
        raise UnsafeRoomError("the room has not been funded")
    return proof.bet


def require_free(chain: Chain, bet: Bet, depth: int) -> None:
    """Our own node must hold the very UTXO that descends from the anchor."""
    clock, lock = Clock(chain.daa_score(), chain.lag()), bet.room.covenant.lock
    if clock.lag > max(TOLERABLE_LAG, bet.room.terms.player_window // 4):
        raise RoomTakenError(
            f"by this machine's clock your node lags by {duration(clock.lag)}, which leaves too "
            "little of the window for a reveal"
        )
    if expires_soon(bet.room, clock, depth):
        raise RoomTakenError("the room is near or past its expiry")
    if all(coin.outpoint != bet.outpoint for coin in spendable_coins(chain, lock)):
        raise RoomTakenError("the room is taken or withdrawn, or its funding is not confirmed")


def free_rooms(chain: Chain, offers: Offers, limits: Limits, give_up_at: float) -> list[Bet]:
    """One sound, free room for each house and set of terms, cheapest first."""
    if stale := offers.staleness(chain.daa_score()):
        raise RoomTakenError(stale)
    found: dict[str, Bet] = {}
    refusals: list[Exception] = []
    # In random order, so that players who arrive together seldom race.
    for fields in random.sample(offers.rooms, len(offers.rooms)):
        if (kind := repr((fields.get("house"), fields.get("terms")))) in found:
            continue
        try:
            bet = vet_room(fields, chain.network, limits)
            require_free(chain, bet, limits.depth)
            found[kind] = bet
        except (RefusedError, InputError) as refusal:
            if not offers.is_lobby:
                raise
            refusals.append(refusal)
        if time.monotonic() > give_up_at:
            break
    if not found:
        raise _none_will_do(refusals, limits)
    return sorted(found.values(), key=attrgetter(*_CHEAPEST_FIRST))


def _none_will_do(refusals: list[Exception], limits: Limits) -> RefusedError:
    taken = [each for each in refusals if isinstance(each, RoomTakenError)]
    if taken or not refusals:
        return RoomTakenError("the lobby has no free room" + "".join(f": {e}" for e in taken[:1]))
    others = {each.terms: each for each in refusals if isinstance(each, OtherTermsError)}
    nearest = sorted(others, key=limits.distance_to)[:_MOST_SHOWN]
    if flaw := next((each for each in refusals if not isinstance(each, OtherTermsError)), None):
        return UnsafeRoomError(f"no room in the lobby will do: {flaw}")
    listed = "; ".join(
        f"{format_kas(each.stake)} at {each.multiplier}× and {each.edge_bps} bps"
        for each in nearest
    )
    return UnsafeRoomError(
        f"no room in the lobby will do: {others[nearest[0]]}. The nearest on offer: {listed}"
    )
