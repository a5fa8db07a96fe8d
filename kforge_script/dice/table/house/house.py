"""The house's round: catch up, settle, withdraw, open rooms, and publish the lobby."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

from kforge_script.build import Built
from kforge_script.chain import Chain, Clock, NodeError
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import prepare_house_reveal
from kforge_script.dice.by_hand import ROOM_FILE, SECRET_FILE, load_with_seed
from kforge_script.dice.channel.keeper import NO_NEW_CHANNELS, ChannelPolicy, keeper_for
from kforge_script.dice.channel.store import STORE_FILE
from kforge_script.dice.events import Event, LagAlarm, about, pause, poll_until_done
from kforge_script.dice.narration import describe_terms, duration
from kforge_script.dice.records import read_json
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import load_room, room_from
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table import spends
from kforge_script.dice.table.decisions import HouseMove, house_move
from kforge_script.dice.table.house.books import Books
from kforge_script.dice.table.house.policy import Policy
from kforge_script.dice.table.house.room_pool import RoomPool
from kforge_script.dice.table.house.status import DRAIN_FILE, STALLED_SECONDS, fee_note
from kforge_script.dice.table.house.store import DATABASE_FILE, set_aside_if_ruined
from kforge_script.dice.table.lobby import LOBBY_FILE, Lobby, read_offers
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.dice.verification import verify
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.tx import SOMPI_PER_KAS, Coin, Outpoint, PrivateKey, require_armed

# Rooms opened together end together, and sending those ends must not hold up a settlement.
_ENDINGS_AT_ONCE = 20

# In DAA score. A reorg or another node may show what a spend lacked.
_RETRY_STUCK_AFTER = 300

# Long enough to settle a game that has just been joined, and short of a supervisor's patience.
STOP_SECONDS, _STOP_SECONDS_WITHOUT_NODE = 40, 5


def most_added_fee(payout: int) -> int:
    """The most that the house ever takes from a fee UTXO."""
    return max(payout // 10, min(SOMPI_PER_KAS // 5, payout // 2))


class House:
    """Call `run`, or `tick` for one round. Use it in a `with` block."""

    def __init__(
        self,
        chain: Chain,
        key: PrivateKey,
        folder: Path,
        policy: Policy,
        lobby: Path | None = None,
        channels: ChannelPolicy = NO_NEW_CHANNELS,
    ) -> None:
        require_armed(chain.network, policy.arm_mainnet)
        key.address.on(chain.network)
        self._chain, self._key, self._folder, self._depth = chain, key, folder, policy.depth
        self._lobby = Lobby(_disposable(lobby) if lobby else folder / LOBBY_FILE)
        with ExitStack() as stack:
            self._books = stack.enter_context(closing(Books(chain, key, folder)))
            self._pool = RoomPool(chain, key, self._books, policy)
            risk = Fraction(policy.max_risk) / 100
            self.channels = keeper_for(chain, key, folder, channels, policy.depth, risk)
            if self.channels:
                stack.enter_context(closing(self.channels))
            self._refuse_excess_risk()
            self._resources = stack.pop_all()
        with suppress(OSError):  # Publishing will report it.
            self._lobby.path.parent.mkdir(parents=True, exist_ok=True)
        self._lag, self._news = LagAlarm(), self._pool.weigh_risks()
        self._pending: dict[bytes, spends.PendingSpend] = {}
        self._stuck_at: dict[Outpoint | None, int] = {}
        self._stopped_at: float | None = None
        self._in_touch = self._drained = False
        self._ticked_at = time.monotonic()

    def _refuse_excess_risk(self) -> None:
        """With games to settle, or with no money yet, the house runs and holds such terms back."""
        money, excess = self._pool.excess_risks()
        while money and excess and self._books.searching and not self._has_duties:
            self._books.catch_up()
        if money and excess and not self._has_duties:
            raise RefusedError(next(iter(excess.values())))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def stop(self) -> None:
        """Have `run` withdraw the open rooms, settle what is under way, and end."""
        if self._stopped_at is None:
            self._stopped_at = time.monotonic()
            message = f"Stopping within {STOP_SECONDS} seconds, or at once on a second Ctrl-C."
            self._news.append(Event("stopping", message))

    def close(self) -> None:
        """Empty the lobby. If `run` has not withdrawn the open rooms, send their cancels now."""
        with self._resources:
            if self._stopped_at is None and self.bets:
                self.stop()
                with suppress(KforgeError):
                    list(self.tick(endings=len(self.bets)))
            self._lobby.publish([], self._books.now)

    @property
    def bets(self) -> list[Bet]:
        """Every room whose last spend is not yet confirmed to depth."""
        return list(self._books.bets.values())

    @property
    def lobby_path(self) -> Path:
        return self._lobby.path

    @property
    def draining(self) -> bool:
        return (self._folder / DRAIN_FILE).exists()

    @property
    def _has_duties(self) -> bool:
        return bool(self._books.bets or (self.channels and self.channels.unfinished()))

    def is_healthy(self) -> bool:
        """Whether it has just been round, with a node that keeps pace and a disk that works."""
        recent = self._in_touch and time.monotonic() - self._ticked_at < STALLED_SECONDS
        disks = self._books.disk.ringing or (self.channels and self.channels.disk.ringing)
        return recent and not (self._lag.ringing or disks)

    def adopt(self, source: Path) -> None:
        """Take over a room made with `kforge dice room`. Adopting it again changes nothing.

        Given a lobby, a ticket or a receipt, take back the rooms in it that this key made.
        """
        if source.is_file():
            records = [each.optional("room") or each for each in read_offers(str(source)).rooms]
            ours = [r for r in map(room_from, records) if self._books.keys.note_in(r.funding)]
            if not ours:
                raise RefusedError(f"{source} holds no room that this key's table made")
            for room in ours:
                if not self._books.knows(room):
                    self._take_over(room, None, source)
        elif not self._books.has_seed_of(load_room(source / ROOM_FILE)):
            self._take_over(*load_with_seed(source), source)

    def _take_over(self, room: Room, seed: HouseSeed | None, source: Path) -> None:
        if (room.network, room.house) != (self._chain.network, self._key.address):
            raise RefusedError(f"the room in {source} is for {room.house} on {room.network}")
        if room.funding is None:
            raise RefusedError(f"the room in {source} has no funding; run `kforge dice fund` first")
        if not (proof := verify(room)).valid:
            raise RefusedError(f"the room in {source} is not sound: {proof.reason}")
        self._books.add([self._books.history_of(room)], seed)

    def banner(self) -> Event:
        """What a player will find: the terms on offer, and those of older rooms that stay open."""
        offers, bets = ([], []) if self.draining else (self._pool.offers, self.bets)
        staying = (
            b.room.terms for b in bets if b.phase == "open" and not self._pool.is_unwanted(b)
        )
        described = "; ".join(map(describe_terms, offers))
        offer = f": {described}" if offers else ", with no rooms of its own"
        state = "draining" if self.draining else "open"
        message = f"The house {self._key.address} is {state} on {self._chain.network}{offer}."
        if self.draining:
            message += " `kforge dice drain --cancel` opens it again."
        for terms in dict.fromkeys(each for each in staying if each not in offers):
            message += f" It also holds rooms on other terms: {describe_terms(terms)}."
        if windows := [t.house_window for t in offers + [bet.room.terms for bet in self.bets]]:
            away = duration(min(windows))
            message += f" If it dies and stays away for over {away}, it can forfeit its rooms."
        facts = {"address": str(self._key.address), "network": self._chain.network}
        return Event("started", message, facts)

    def run(self, wait: Callable[[], object] = pause) -> Iterator[Event]:
        """Run until the house has been told to drain or to stop, and has."""
        yield from poll_until_done(self.tick, lambda: self._drained or self._has_stopped(), wait)
        if self._drained:
            each = "room and channel" if self.channels else "room"
            message = f"Every {each} has ended, and nothing is at risk."
            if since := self._books.read_from:
                message = (
                    f"Every {each} made since DAA score {since} has ended. The house could not "
                    "read the chain before that, so --adopt any older room of which it has no "
                    "record."
                )
            if count := self._books.undecided + (self.channels.lost if self.channels else 0):
                message = (
                    f"Every {each} has ended, but for {count:,} that this node cannot account for."
                )
            yield Event("drained", message, {"undecided": count})

    def _has_stopped(self) -> bool:
        if self._stopped_at is None:
            return False
        waited = time.monotonic() - self._stopped_at
        if not self._in_touch:
            return waited >= _STOP_SECONDS_WITHOUT_NODE
        own = (bet for name, bet in self._books.bets.items() if name not in self._pool.twins)
        busy = self._books.searching or any(map(self._ends_soon, own))
        busy |= bool(self.channels and self.channels.is_busy)
        return waited >= STOP_SECONDS or (self._pool.closing and not busy)

    def _ends_soon(self, bet: Bet) -> bool:
        if bet.phase == "joined":
            return bet.depth(self._books.now) < 2 * self._depth + 100
        return bet.phase != "open" or bet.room.cancellable

    def tick(self, endings: int = _ENDINGS_AT_ONCE) -> Iterator[Event]:
        """Raises `NodeError` if the node cannot be used, having emptied the lobby."""
        try:
            yield from self._round(endings)
        except NodeError:
            self._in_touch = False
            yield from self._lobby.publish([], self._books.now)
            raise
        self._in_touch, self._ticked_at = True, time.monotonic()

    def _round(self, endings: int) -> Iterator[Event]:
        """Settlements come first, so that nothing else delays one."""
        books, pool, draining = self._books, self._pool, self.draining
        clock, lag_news = self._lag.measure(self._chain, books.catch_up())
        pool.set_closing(draining or self._stopped_at is not None, clock.now)
        while self._news:
            yield self._news.pop(0)
        yield from [*books.save(), *lag_news, *pool.notice_twins()]
        due: dict[HouseMove, list[Bet]] = defaultdict(list)
        for bet in self.bets:
            stuck_at = self._stuck_at.get(bet.outpoint)
            if stuck_at is None or abs(clock.now - stuck_at) >= _RETRY_STUCK_AFTER:
                unwanted = bet.phase == "open" and pool.is_unwanted(bet)
                due[house_move(bet, clock.now, self._depth, unwanted=unwanted)].append(bet)
        for bet in due["reveal"]:
            yield from self._push("reveal", bet, clock)
        if channels := self.channels:
            channels.wind_down(stopping=pool.closing, draining=draining)
            yield from channels.settle()
            if channels.needs_wallet:
                pool.look_again()
        for bet in due["fund"]:
            pool.fund(bet, clock)
        ends = [(kind, bet) for kind in spends.ENDINGS for bet in due[kind]]
        for kind, bet in sorted(ends, key=lambda end: self._last_sent(*end))[:endings]:
            yield from self._push(kind, bet, clock)
        for bet in due["close"]:
            self._pending.pop(bet.room.house_commit, None)
            pool.look_again()
            books.close_room(bet, bet.outcome or "")
        yield from pool.replenish(clock, paused=books.disk.ringing or self._lag.ringing)
        yield from channels.open_channels(pool.wallet) if channels else ()
        # What waits in the mempool, such as an earlier run's funding, is not in the books yet.
        idle = draining and not (self._has_duties or books.searching or self._lag.ringing)
        drained = idle and not self._chain.pending_spends(self._key)
        yield from books.save(force=drained)
        offered = [] if self._lag.ringing else pool.on_offer(clock)
        yield from self._lobby.publish(offered, clock.now)
        self._drained = drained

    def _last_sent(self, kind: spends.Kind, bet: Bet) -> int:
        pending = self._pending.get(bet.room.house_commit)
        return (pending.sender.sent_at or 0) if pending and pending.is_for(kind, bet) else 0

    def _push(self, kind: spends.Kind, bet: Bet, clock: Clock) -> list[Event]:
        """A spend that cannot be built must not take the other games down with it."""
        name = bet.room.house_commit
        try:
            if not (pending := self._pending.get(name)) or not pending.is_for(kind, bet):
                pending = self._pending[name] = self._start(kind, bet)
            events = pending.push(self._chain, clock)
        except (InputError, RefusedError) as error:
            told, self._stuck_at[bet.outpoint] = bet.outpoint in self._stuck_at, clock.now
            return [] if told else [about(bet, "stuck", f"Cannot spend this game's UTXO: {error}")]
        self._stuck_at.pop(bet.outpoint, None)
        if len(pending.sender.tx.inputs) > 1:
            self._pool.wallet.note_sent(pending.sender.tx, clock.now)
        return events

    def _start(self, kind: spends.Kind, bet: Bet) -> spends.PendingSpend:
        if kind == "cancel":
            return spends.cancel(bet, self._key)
        if kind == "time-out":
            return spends.timeout(bet if bet.covenant else self._books.learn_player(bet))
        name, payout = bet.room.house_commit, bet.room.terms.payout
        seed, size = self._books.seed(name), spends.fee_coin_size(payout)

        def prepare(key: PrivateKey | None, coins: Sequence[Coin] = (), **fees: Any) -> Built:
            return prepare_house_reveal(bet, seed, key, coins, **fees, payload=fee_note(coins))

        fee_coins = partial(self._pool.wallet.fee_coins, name, size, bet.outpoint)
        return spends.reveal(bet, prepare, self._key, fee_coins, most_added_fee(payout))


def recover(
    chain: Chain, key: PrivateKey, folder: Path, channels: ChannelPolicy = NO_NEW_CHANNELS
) -> Iterator[Event]:
    """Make or mend a house's database from its key and the node's history. Nothing is sent.

    Bets in a channel never reach the chain, so channels can come only from their mirror.
    """
    if message := set_aside_if_ruined(folder):
        yield Event("damaged", message)
    with closing(Books(chain, key, folder)) as books:
        if keeper := keeper_for(chain, key, folder, channels, CONFIRMATION_DEPTH, Fraction(1)):
            keeper.close()
        books.search_history()
        while books.searching:
            now = books.catch_up()
            for bet in list(books.bets.values()):
                if house_move(bet, now, CONFIRMATION_DEPTH, unwanted=False) == "close":
                    books.close_room(bet, bet.outcome or "")
            yield from books.save(force=True)
        if books.disk.ringing:
            raise InputError(f"cannot save {folder / DATABASE_FILE}")


def _disposable(lobby: Path) -> Path:
    """A slip in `--lobby` must not destroy the key or the database."""
    if lobby.name == LOBBY_FILE:
        return lobby
    if not lobby.is_file() or not lobby.stat().st_size:
        if lobby.name not in (DATABASE_FILE, STORE_FILE, SECRET_FILE, DRAIN_FILE):
            return lobby
    else:
        with suppress(InputError):
            if read_json(lobby).has("rooms"):
                return lobby
    raise InputError(f"{lobby} is not a lobby, so it will not be overwritten")
