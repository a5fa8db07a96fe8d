"""Finishing a game from its ticket alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kforge_script.chain import Chain, Clock, HistoryUnavailableError, NodeError
from kforge_script.dice.events import Event, about, poll_until_done
from kforge_script.dice.narration import duration
from kforge_script.dice.table import spends
from kforge_script.dice.table.decisions import is_due
from kforge_script.dice.table.player.choice import Limits
from kforge_script.dice.table.player.game import Game
from kforge_script.dice.table.player.tickets import Ticket, load_ticket
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import ScriptPublicKey, Signer, require_armed

_OUTBID = "the node holds a stronger spend of the game's UTXO; claim again soon"


def claim(
    chain: Chain,
    path: Path,
    *,
    key: Signer | None = None,
    depth: int = CONFIRMATION_DEPTH,
    wait: Callable[[], object] | None = None,
    linger: Iterable[object] = (),
    arm_mainnet: bool = False,
    max_fee: int | None = None,
) -> Iterator[Event]:
    """Send whatever is due. With `wait`, stay until the game ends; with a key, raise fees too.

    Without `wait`, a timeout that is sent is looked for once after each item of `linger`.
    Raises `UndecidedError` when nothing is due yet.
    """
    ticket = load_ticket(path)
    require_armed(ticket.room.network, arm_mainnet)
    if chain.network != ticket.room.network:
        raise InputError(
            f"the ticket is for {ticket.room.network}, and the node on {chain.network}"
        )
    if key and ScriptPublicKey.pay_to_key(key.public) != ticket.joined.player:
        raise InputError("this is not the key that made the ticket's join")
    limit = Limits(depth, max_fee=max_fee).fee_limit(ticket.room.terms)
    game = Game(chain, ticket, path, depth, limit, key=key)
    try:
        yield from poll_until_done(game.tick, lambda: game.done, wait) if wait else game.tick()
    except HistoryUnavailableError:
        sent: list[Event] = []

        def by_address() -> list[Event]:
            sent.extend(_claim_by_address(chain, ticket, wait))
            return sent

        yield from poll_until_done(by_address, lambda: bool(sent), wait) if wait else by_address()
        return
    if game.pending and game.pending.kind == "time-out" and game.pending.sender.taken:
        for _ in () if game.done else linger:
            with suppress(NodeError):  # The timeout is sent, and that must still be said.
                yield from game.tick()
            if game.done:
                break
    yield _last_word(game, chain)


def _last_word(game: Game, chain: Chain) -> Event:
    if game.lost:
        message = "The join did not get the room; nothing was staked."
        return about(game.bet, "finished", message, outcome="not-joined", roll=None)
    if game.done:
        return game.conclude()
    if game.pending and game.pending.kind == "reveal":
        raise UndecidedError("the reveal has been sent again; claim later, or pass --wait")
    if game.pending is None and game.ticket.reveal and game.bet.phase == "joined":
        raise UndecidedError("this room takes only signed reveals, so resending needs your --key")
    if game.pending is None:
        raise _not_due(game.bet.deadline if game.bet.player else None, chain.daa_score())
    if not game.pending.sender.taken:
        raise RefusedError(_OUTBID)
    return game.pending.timeout_event(
        "unconfirmed", " It is not mined yet; claim again for the receipt."
    )


def _not_due(deadline: int | None, now: int) -> UndecidedError:
    if deadline is None:
        return UndecidedError(
            "the join is not mined, and may still be; claim later, or pass --wait"
        )
    when = f"DAA score {deadline}, in about {duration(deadline - now)}"
    return UndecidedError(f"no timeout is due until {when}; claim again then, or pass --wait")


def _claim_by_address(
    chain: Chain, ticket: Ticket, wait: Callable[[], object] | None
) -> Iterator[Event]:
    """Without history we go by address. That is safe here alone: a timeout shows no secret."""
    room = ticket.room
    phases = [(ticket.joined, room.t0_amount)]
    if ticket.reveal:
        phases.append((ticket.joined.revealed_with(ticket.reveal), room.t1_amount))
    bets = [
        replace(bet, coin=coin)
        for bet, amount in phases
        if bet.covenant
        for coin in chain.coins([bet.covenant.lock])
        if coin.amount == amount
    ]
    if not bets:
        raise UndecidedError(
            "the node holds no UTXO of this game, whose history has been pruned, or belongs to "
            "another chain"
        )
    first = min(bet.deadline or 0 for bet in bets)
    while (now := chain.daa_score()) < first:
        if wait is None:
            raise _not_due(first, now)
        wait()
    due = [spends.timeout(bet) for bet in bets if is_due(bet, now)]
    sent = [event for each in due for event in each.push(chain, Clock(now))]
    if not sent:
        raise RefusedError(_OUTBID)
    yield from sent
