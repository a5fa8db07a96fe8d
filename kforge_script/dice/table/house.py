"""The house: it keeps rooms open, settles every game, and forgets nothing in a crash."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Self

from kforge_script.chain import Chain
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import build_house_reveal
from kforge_script.dice.by_hand import load_with_seed
from kforge_script.dice.guards import require_armed, require_depth
from kforge_script.dice.table.books import Books
from kforge_script.dice.table.decisions import house_move
from kforge_script.dice.table.escalation import Pusher
from kforge_script.dice.table.events import Event, pause, persevere
from kforge_script.dice.table.lobby import LOBBY_FILE, Lobby
from kforge_script.dice.table.opening import Policy
from kforge_script.dice.table.status import DRAIN_FILE
from kforge_script.dice.table.stocking import Stock
from kforge_script.dice.table.timeouts import TimeoutSender
from kforge_script.dice.verification import verify
from kforge_script.errors import RefusedError
from kforge_script.tx import PrivateKey


class House:
    """Call `run`, or `tick` for one round. Use it in a `with` block."""

    def __init__(
        self, chain: Chain, key: PrivateKey, folder: Path, policy: Policy, lobby: Path | None = None
    ) -> None:
        require_armed(chain.network, policy.arm_mainnet)
        key.address.on(chain.network)
        self._chain, self._key, self._folder, self._depth = chain, key, folder, policy.depth
        self._books = Books(chain, key, folder)
        self._stock = Stock(chain, key, self._books, policy)
        self._lobby = Lobby(lobby or folder / LOBBY_FILE)
        self._senders: dict[bytes, Pusher | TimeoutSender] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop, and empty the lobby. Rooms that are funded can still be joined."""
        with closing(self._books):
            self._lobby.publish([])

    @property
    def bets(self) -> list[Bet]:
        """Every room whose last spend is not yet confirmed to depth."""
        return list(self._books.bets.values())

    @property
    def draining(self) -> bool:
        return (self._folder / DRAIN_FILE).exists()

    def adopt(self, folder: Path) -> None:
        """Take over a room made with `kforge dice room`. Adopting it again changes nothing."""
        room, seed = load_with_seed(folder)
        if self._books.knows(room):
            return
        if (room.network, room.house) != (self._chain.network, self._key.address):
            raise RefusedError(f"the room in {folder} is for {room.house} on {room.network}")
        if room.funding is None:
            raise RefusedError(f"the room in {folder} has no funding; run `kforge dice fund` first")
        if not (proof := verify(room)).valid:
            raise RefusedError(f"the room in {folder} is not sound: {proof.reason}")
        require_depth(room.terms, self._depth)
        self._books.add(self._books.history_of(room), seed)
        self._books.commit()

    def run(self, wait: Callable[[], object] = pause) -> Iterator[Event]:
        """Run until the house has been told to drain, and has."""
        yield from persevere(self.tick, lambda: self.draining and not self._books.bets, wait)
        (self._folder / DRAIN_FILE).unlink()
        yield Event("drained", "Every room has ended, and nothing is at risk.", {})

    def tick(self) -> Iterator[Event]:
        """Games come first, so that opening rooms never delays a settlement."""
        now, events = self._books.catch_up()
        yield from events
        for bet in self.bets:
            match house_move(bet, now, self._depth):
                case "fund":
                    yield from self._stock.fund(bet, now)
                case "settle":
                    yield from self._settle(bet, now)
                case "time-out":
                    yield from self._time_out(bet, now)
                case "close":
                    self._senders.pop(bet.room.house_commit, None)
                    yield self._books.close_room(bet, bet.outcome or "")
        draining = self.draining
        yield from self._stock.replenish(now, draining)
        self._lobby.publish([] if draining else self._stock.on_offer(now))

    def _settle(self, bet: Bet, now: int) -> list[Event]:
        name, wallet = bet.room.house_commit, self._stock.wallet
        sender = self._senders.get(name)
        if not isinstance(sender, Pusher) or sender.bet.coin != bet.coin:
            build = partial(build_house_reveal, bet, self._books.seed(name))
            sender = self._senders[name] = Pusher(bet, build, self._key)
        fee_coin = wallet.reserves.get(name)
        events = sender.push(self._chain, now, [fee_coin] if fee_coin else [])
        wallet.note_sent(sender.tx, now)
        return events

    def _time_out(self, bet: Bet, now: int) -> list[Event]:
        name = bet.room.house_commit
        sender = self._senders.get(name)
        if not isinstance(sender, TimeoutSender) or sender.bet.coin != bet.coin:
            sender = self._senders[name] = TimeoutSender(bet)
        return sender.push(self._chain, now)
