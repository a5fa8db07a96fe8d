"""The house: it keeps rooms open, settles every game, and forgets nothing in a crash."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

from kforge_script.chain import Chain
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import prepare_house_reveal
from kforge_script.dice.by_hand import ROOM_FILE, load_with_seed
from kforge_script.dice.room_file import load_room
from kforge_script.dice.table.books import Books
from kforge_script.dice.table.decisions import HouseMove, house_move
from kforge_script.dice.table.escalation import Pusher, fee_coin_size
from kforge_script.dice.table.events import Event, about, pause, persevere
from kforge_script.dice.table.lobby import LOBBY_FILE, Lobby
from kforge_script.dice.table.opening import Policy
from kforge_script.dice.table.sending import still_for
from kforge_script.dice.table.status import DRAIN_FILE
from kforge_script.dice.table.stocking import Stock
from kforge_script.dice.table.timeouts import TimeoutSender
from kforge_script.dice.verification import verify
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import Outpoint, PrivateKey, require_armed

# Rooms opened together expire together, and their timeouts must not hold up a settlement.
_TIMEOUTS_AT_ONCE = 20


class House:
    """Call `run`, or `tick` for one round. Use it in a `with` block."""

    def __init__(
        self, chain: Chain, key: PrivateKey, folder: Path, policy: Policy, lobby: Path | None = None
    ) -> None:
        require_armed(chain.network, policy.arm_mainnet)
        key.address.on(chain.network)
        self._chain, self._key, self._folder, self._depth = chain, key, folder, policy.depth
        self._lobby = Lobby(lobby or folder / LOBBY_FILE)
        self._books = Books(chain, key, folder)
        with suppress(OSError):  # Publishing will report it.
            self._lobby.path.parent.mkdir(parents=True, exist_ok=True)
        self._stock = Stock(chain, key, self._books, policy)
        self._senders: dict[bytes, Pusher | TimeoutSender] = {}
        self._stuck: set[Outpoint | None] = set()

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
        if self._books.knows(load_room(folder / ROOM_FILE)):
            return
        room, seed = load_with_seed(folder)
        if (room.network, room.house) != (self._chain.network, self._key.address):
            raise RefusedError(f"the room in {folder} is for {room.house} on {room.network}")
        if room.funding is None:
            raise RefusedError(f"the room in {folder} has no funding; run `kforge dice fund` first")
        if not (proof := verify(room)).valid:
            raise RefusedError(f"the room in {folder} is not sound: {proof.reason}")
        self._books.add([(self._books.history_of(room), seed)])

    def run(self, wait: Callable[[], object] = pause) -> Iterator[Event]:
        """Run until the house has been told to drain, and has."""
        yield from persevere(self.tick, lambda: self.draining and not self._books.bets, wait)
        (self._folder / DRAIN_FILE).unlink(missing_ok=True)
        yield Event("drained", "Every room has ended, and nothing is at risk.", {})

    def tick(self) -> Iterator[Event]:
        """Settlements come first, so that nothing else delays one."""
        now = self._books.catch_up()
        yield from self._books.save()
        due: dict[HouseMove, list[Bet]] = defaultdict(list)
        for bet in self.bets:
            due[house_move(bet, now, self._depth)].append(bet)
        for bet in due["settle"]:
            yield from self._alone(self._settle, bet, now)
        for bet in due["fund"]:
            self._stock.fund(bet, now)
        unsent = (bet for bet in due["time-out"] if self._wants_timeout(bet, now))
        for bet in islice(unsent, _TIMEOUTS_AT_ONCE):
            yield from self._alone(self._time_out, bet, now)
        for bet in due["close"]:
            self._senders.pop(bet.room.house_commit, None)
            self._stock.look_again()
            self._books.close_room(bet, bet.outcome or "")
        draining = self.draining
        yield from self._stock.replenish(now, draining)
        yield from self._books.save()
        yield from self._lobby.publish([] if draining else self._stock.on_offer(now), now)

    def _alone(self, act: Callable[[Bet, int], list[Event]], bet: Bet, now: int) -> list[Event]:
        """A spend that cannot be built must not take the other games down with it."""
        if bet.outpoint in self._stuck:
            return []
        try:
            return act(bet, now)
        except (InputError, RefusedError) as error:
            self._stuck.add(bet.outpoint)
            return [about(bet, "stuck", f"Cannot spend this game's coin: {error}")]

    def _sender(self, bet: Bet) -> Pusher | TimeoutSender | None:
        return still_for(bet, self._senders.get(bet.room.house_commit))

    def _settle(self, bet: Bet, now: int) -> list[Event]:
        name, wallet, sender = bet.room.house_commit, self._stock.wallet, self._sender(bet)
        if not isinstance(sender, Pusher):
            build = partial(prepare_house_reveal, bet, self._books.seed(name))
            fee_coins = partial(
                wallet.fee_coins, name, fee_coin_size(bet.room.terms.payout), bet.outpoint
            )
            sender = self._senders[name] = Pusher(bet, build, self._key, fee_coins)
        events = sender.push(self._chain, now)
        wallet.note_sent(sender.tx, now)
        return events

    def _wants_timeout(self, bet: Bet, now: int) -> bool:
        sender = self._sender(bet)
        resting = isinstance(sender, TimeoutSender) and sender.is_resting(now)
        return not resting and bet.outpoint not in self._stuck

    def _time_out(self, bet: Bet, now: int) -> list[Event]:
        sender = self._senders[bet.room.house_commit] = self._sender(bet) or TimeoutSender(bet)
        return sender.push(self._chain, now)
