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


def as_funded(bet: Bet) -> Bet:
    """A recorded funding may have been mined in a block that the node has pruned."""
    return bet.after(bet.room.funding) if bet.room.funding and not bet.steps else bet


def _rescan(chain: Chain, room: Room) -> tuple[Follower[Bet], int]:
    """A recorded funding that no block shows counts as mined if its UTXO is held, or is spent."""
    name, funded = room.house_commit, as_funded(Bet(room))
    follower = follow(chain, Bet(room), None)
    follower.put(b"funded", funded)
    now, held = chain.daa_score(), unspent_coins(chain, [funded])
    for changes in accepted_since(chain, None):
        follower.apply(changes)
        if any(bet.phase == "ended" for bet in follower.trails.values()):
            break
    spent = follower.trails[b"funded"]
    follower.drop(b"funded")
    if room.funding and not follower.trails[name].steps:
        if len(spent.steps) > 1:
            follower.move(name, spent)
        elif coin := held.get(funded.outpoint):
            follower.move(name, Bet(room).after(room.funding, coin.daa_score))
    return follower, now


def trace_room(chain: Chain, room: Room) -> tuple[Follower[Bet], int]:
    """Follow a room as far as the node can show it. Its `since` only shortens the search."""
    if room.since:
        with suppress(HistoryUnavailableError):
            follower = follow(chain, Bet(room), room.since)
            now = follower.sync(until_ended=True)
            if follower.moved or room.anchor in unspent_coins(chain, [Bet(room)]):
                return follower, now
    return _rescan(chain, room)


def find_bet(chain: Chain, room: Room) -> tuple[Bet, int]:
    """The room's history as the chain's blocks have it, and the DAA score."""
    follower, now = trace_room(chain, room)
    bet = follower.trails[room.house_commit]
    if error := follower.unreadable.get(room.house_commit):
        raise error
    if bet.steps and bet.steps[0].block is None:
        raise UndecidedError("the node has pruned the block that holds the room's funding")
    return bet, now
