"""What each side does next, as plain functions of the chain's state."""

from typing import Literal

from kforge_script.chain import Clock
from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import WINDOWS_PER_DEPTH
from kforge_script.dice.room import Room

HouseMove = Literal["wait", "fund", "reveal", "time-out", "cancel", "close"]
PlayerMove = Literal["wait", "reveal", "time-out"]


def is_due(bet: Bet, now: int) -> bool:
    deadline = bet.deadline
    return deadline is not None and now >= deadline


def expires_soon(room: Room, clock: Clock, depth: int) -> bool:
    """No opcode can stop a late join, so clients keep away from the end of a room's life."""
    return room.expiry - clock.latest < max(100, 2 * depth)


def house_move(bet: Bet, now: int, depth: int, *, unwanted: bool) -> HouseMove:
    if bet.phase == "unfunded":
        return "fund"
    if bet.phase == "revealed":
        # A room from an earlier run, or an adopted one, may have too short a window for `depth`.
        depth = min(depth, bet.window // WINDOWS_PER_DEPTH)
        # The house does not look at the roll: a win is settled as promptly as a loss.
        return "reveal" if bet.depth(now) >= depth else "wait"
    if bet.phase == "ended":
        # Until then a reorg could still bring a late join or reveal in place of a timeout.
        return "close" if bet.depth(now) >= depth else "wait"
    if bet.phase == "open" and unwanted and bet.room.cancellable:
        return "cancel"
    return "time-out" if is_due(bet, now) else "wait"


def player_move(
    bet: Bet, clock: Clock, depth: int, *, has_seed: bool, revealing: bool
) -> PlayerMove:
    """For a bet that this player has joined, and that has not ended."""
    # A published seed cannot be recalled, so start only while there is time to get it mined.
    may_start = depth <= bet.depth(clock.now) and bet.depth(clock.latest) < bet.window // 2
    if bet.phase == "joined" and has_seed and (revealing or may_start):
        return "reveal"
    return "time-out" if is_due(bet, clock.now) else "wait"
