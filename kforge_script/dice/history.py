"""Finding a room's history on a chain, as far as the node can still show it."""

from collections.abc import Iterable
from contextlib import suppress

from kforge_script.chain import Chain, Follower, HistoryUnavailableError, accepted_since
from kforge_script.dice.bet import Bet
from kforge_script.dice.room import Room
from kforge_script.errors import UndecidedError
from kforge_script.tx import Coin, Outpoint


def follow(chain: Chain, bet: Bet, since: bytes | None) -> Follower[Bet]:
    """Bets are followed under the house's commitment."""
    follower = Follower[Bet](chain, since)
    follower.put(bet.room.house_commit, bet)
    return follower


def unspent_coins(chain: Chain, bets: Iterable[Bet]) -> dict[Outpoint | None, Coin]:
    """What the node holds at these bets' addresses, to be looked up by a bet's outpoint."""
    scripts = [bet.coin.script if bet.coin else bet.room.house.script for bet in bets]
    return {coin.outpoint: coin for coin in chain.coins(scripts)}


def rescan(follower: Follower[Bet]) -> int:
    """Catch up, though the node may have pruned the block of a funding.

    A recorded funding that no block shows counts as mined, in no known block, if its UTXO is held
    or is seen to be spent.
    """
    chain = follower.chain
    funded = Follower[Bet](chain, follower.cursor)
    for name, bet in follower.trails.items():
        if bet.room.funding and not bet.steps:
            funded.put(name, bet.after(bet.room.funding))
    now, held = chain.daa_score(), unspent_coins(chain, funded.trails.values())
    for changes in accepted_since(chain, follower.cursor):
        follower.apply(changes)
        funded.apply(changes)
        if all(bet.phase == "ended" for bet in follower.trails.values()):
            break
    for name, bet in funded.trails.items():
        if follower.trails[name].steps:
            continue
        if len(bet.steps) > 1:
            follower.move(name, bet)
        elif coin := held.get(bet.outpoint):
            follower.move(name, Bet(bet.room).after(bet.transactions[0], coin.daa_score))
    return now


def trace_room(chain: Chain, room: Room) -> tuple[Follower[Bet], int]:
    """Follow a room as far as the node can show it. Its `since` only shortens the search."""
    if room.since:
        with suppress(HistoryUnavailableError):
            follower = follow(chain, Bet(room), room.since)
            now = follower.sync(until_ended=True)
            if follower.moved or room.anchor in unspent_coins(chain, [Bet(room)]):
                return follower, now
    follower = follow(chain, Bet(room), None)
    return follower, rescan(follower)


def find_bet(chain: Chain, room: Room) -> tuple[Bet, int]:
    """The room's history as the chain's blocks have it, and the DAA score."""
    follower, now = trace_room(chain, room)
    bet = follower.trails[room.house_commit]
    if error := follower.unreadable.get(room.house_commit):
        raise error
    if bet.steps and bet.steps[0].block is None:
        raise UndecidedError("the node has pruned the block that holds the room's funding")
    return bet, now
