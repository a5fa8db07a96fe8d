"""The house's channels at work: a `House` driven against a chain, a wallet and a store."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from threading import Lock

from kforge_script.build import Spend, build, pay
from kforge_script.chain import Chain, Clock, Follower, NodeError, Wallet
from kforge_script.chain.sender import try_broadcast
from kforge_script.dice.channel.builders import signed_funding
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.house import ANCHOR_SPARE, Account, House, Table
from kforge_script.dice.channel.messages import ChannelError, Message
from kforge_script.dice.channel.narration import about, progress_of
from kforge_script.dice.channel.on_chain import Courier, catch_up
from kforge_script.dice.channel.store import (
    STORE_FILE,
    Mirror,
    MirrorInUseError,
    Store,
    usual_mirror,
)
from kforge_script.dice.database import StoreError
from kforge_script.dice.events import Alarm, Event
from kforge_script.dice.terms import FINALITY_DEPTH, INDEX_LAG
from kforge_script.errors import KforgeError
from kforge_script.tx import Coin, Outpoint, PrivateKey, ScriptPublicKey, Transaction
from kforge_script.tx.parts import UNCONFIRMED

# In DAA score.
_REVIEW_EVERY = 10  # what each channel needs
_COUNT_EVERY = 100  # the house's money
_CHECK_EVERY = 600  # fundings that cannot be called off
_CURSOR_EVERY = 600
_STILL_THERE = 50  # A player who has bet since then will close if asked.

# These bound the work of one round, so that the next round's settlements are not kept waiting.
_FUNDINGS_A_TICK = 4
_SENDS_A_TICK = 20
_MOST_WAITING = 64

_ANCHORS = 8

_BUSY = ChannelError("busy", "the house cannot answer just now").to_message()
_LOST = "The node has neither this channel's UTXO nor the block that spent it."
_DOUBTED = (
    "The channels' database may be an old copy, so the channels in it take no more bets and get no "
    "notice. They still close and settle."
)


@dataclass(frozen=True)
class ChannelPolicy:
    """Without a `table`, a house opens no channels, and still looks after any that it has.

    A `mirror` that is named is durable. `trusted` is the operator's word that the newer of the two
    databases lacks nothing.
    """

    table: Table | None = None
    mirror: Path | None = None
    trusted: bool = False


NO_NEW_CHANNELS = ChannelPolicy()


def keeper_for(
    chain: Chain, key: PrivateKey, folder: Path, policy: ChannelPolicy, depth: int, risk: Fraction
) -> "Keeper | None":
    """None for a house that has no channels and offers none."""
    address, path = str(key.address), folder / STORE_FILE
    mirror = Mirror(policy.mirror or usual_mirror(chain.network, key.public), bool(policy.mirror))
    wanted = policy.table or path.exists()
    if not (wanted or os.path.exists(mirror.path)):  # noqa: PTH110 - a home may be unreadable
        return None
    table = replace(policy.table or Table(), depth=depth)
    try:
        store = Store(path, mirror, address)
    except MirrorInUseError:
        if wanted:
            raise
        return None
    keeper = Keeper(chain, key, table, store, risk)
    if policy.trusted:
        keeper.trust()
    return keeper


class Keeper:
    """One thread calls `settle` and `open_channels`, and alone touches the chain and the wallet.

    Any thread may call `answer`, `commit` and `fund`, none of which waits for the chain. So nothing
    that a client does can hold up a settlement.
    """

    def __init__(
        self,
        chain: Chain,
        key: PrivateKey,
        table: Table,
        store: Store,
        risk: Fraction = Fraction(1),
    ) -> None:
        """One bet may lose the share `risk` of the house's money."""
        self._key, self._table, self._risk = key, table, risk
        self._chain, self._store, self._lock = chain, store, Lock()
        self.house = House(chain.network, key, table, store.save, store.take_accounts())
        self._follower = Follower[Channel](chain, store.cursor)
        for name, account in self.house.accounts.items():
            self._follower.put(name, account.channel)
        self._courier = Courier(chain)
        self._waiting: deque[tuple[Message, Sequence[Coin], Future[Message]]] = deque()
        self._duties: dict[bytes, Duty] = {}
        self._troubles: dict[bytes, str] = {}
        self._reviewed_at = self._cursor_saved_at = self._checked_at = -FINALITY_DEPTH
        self._doubt_reported = False
        self._raced = False  # whether two players have wanted one anchor
        self._unchecked = True  # whether there may be blocks that the follower has missed
        self._turn = 0
        self._counted_at: int | None = None
        self.disk = Alarm("channel-store", "Channels take no bets", "Channels take bets again.")
        self._news = [Event("damaged", each) for each in store.damaged]

    # For a server

    def answer(self, request: Message) -> Message:
        """The reply may leave only after `commit` has returned True."""
        with self._lock:
            return self.house.answer(request)

    def commit(self) -> bool:
        if self.disk.ringing:
            return False  # Only `settle` tries again, as each try may be slow.
        with self._lock:
            try:
                self._store.commit()
            except (StoreError, MirrorInUseError):
                return False  # `settle` reports it.
        return True

    def scripts_to_look_up(self, request: Message) -> list[ScriptPublicKey]:
        with self._lock:
            return self.house.scripts_to_look_up(request)

    def fund(self, request: Message, unspent: Sequence[Coin]) -> Future[Message]:
        """`open_channels` answers this, as it takes a UTXO from the wallet."""
        reply = Future[Message]()
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((request, unspent, reply))
        else:
            reply.set_result(_BUSY)
        return reply

    # For the house's own loop

    def trust(self) -> None:
        """On the operator's word that the database is the newest."""
        for account in self.house.accounts.values():
            if account.doubted:
                account.doubted = False
                self._store.save(account)

    def wind_down(self, *, stopping: bool, draining: bool) -> None:
        if draining and not self.house.draining:
            message = "Draining: no channel opens, and each player is asked to close."
            self._news.append(Event("draining", message))
        self.house.closing, self.house.draining = stopping or draining, draining

    def settle(self) -> Iterator[Event]:
        """Follow the chain, and send what is due."""
        follower, house = self._follower, self.house
        if not house.accounts:
            follower.cursor = self._chain.tip()
        # The UTXOs first: a spend that comes after them is then among the blocks.
        unspent = self._unspent() if self._unchecked or self._is_stuck() else None
        now, self._unchecked = catch_up(follower)
        with self._lock:
            # A node on another chain has a score of its own, which proves no depth.
            house.now = min(now, house.now) if self._unchecked else now
            if unspent is not None and not self._unchecked:
                self._check_against(unspent)
            moved = self._take_in_steps()
            if moved or abs(now - self._reviewed_at) >= _REVIEW_EVERY:
                self._review()
            saved = self._commit(now)
        self._counted_at = None if moved else self._counted_at
        while self._news:
            yield self._news.pop(0)
        clock = Clock(now, self._chain.lag() if self._duties else 0)
        for name, duty in self._due_now():
            # A claim must be settled even with a full disk. All else can wait.
            if saved or duty.deadline:
                yield from self._send(house.accounts[name], duty, clock)

    def _due_now(self) -> list[tuple[bytes, Duty]]:
        """Every claim. The rest take turns, or a crowd of idle players could slow each round."""
        urgent = [each for each in self._duties.items() if each[1].deadline]
        others = [each for each in self._duties.items() if not each[1].deadline]
        self._turn = self._turn + _SENDS_A_TICK if self._turn + _SENDS_A_TICK < len(others) else 0
        return urgent + others[self._turn : self._turn + _SENDS_A_TICK]

    def _take_in_steps(self) -> bool:
        follower, moved = self._follower, bool(self._follower.moved)
        for name in sorted(follower.moved):
            account = self.house.accounts[name]
            account.lost = False
            self._news += progress_of(account.channel, follower.trails[name])
            self.house.observe(account, follower.trails[name])
            self._store.save(account)
        follower.moved.clear()
        self._store.cursor = follower.cursor
        return moved

    def _review(self) -> None:
        house, duties = self.house, {}
        for name, account in list(house.accounts.items()):
            try:
                if duty := house.duty(account):
                    duties[name] = duty
            except KforgeError as error:
                self._news += self._trouble(account, error)
            channel = account.channel
            if channel.phase == "ended" and channel.is_deep(house.now, FINALITY_DEPTH):
                self._forget(account)
        for name in self._duties.keys() - duties.keys():
            self._courier.rest(name)
        self._duties, self._reviewed_at = duties, house.now
        doubted = (each.doubted and each.channel.coin for each in house.accounts.values())
        if not self._doubt_reported and any(doubted):
            self._doubt_reported = True
            self._news.append(Event("channels-doubted", _DOUBTED))

    def _forget(self, account: Account) -> None:
        name = account.terms.id
        self.house.forget(account)
        self._follower.drop(name)
        self._store.drop(name)
        self._troubles.pop(name, None)
        self._duties.pop(name, None)

    def _is_stuck(self) -> bool:
        """Whether a funding cannot be called off, as when a reorg has taken its anchor."""
        house = self.house
        if abs(house.now - self._checked_at) < _CHECK_EVERY:
            return False
        calling_off = (
            house.accounts[n] for n, d in self._duties.items() if d.branch == "NEVER_FUNDED"
        )
        overdue = house.now - 2 * house.table.patience
        return any(each.active_at < overdue and not each.lost for each in calling_off)

    def _unspent(self) -> dict[Outpoint, Coin]:
        live = [channel for channel in self._follower.trails.values() if channel.coin]
        scripts = {coin.script for channel in live if (coin := channel.coin)}
        scripts |= {each.terms.covenant().lock for each in live if each.phase == "unfunded"}
        return {coin.outpoint: coin for coin in self._chain.coins(scripts)} if scripts else {}

    def _check_against(self, unspent: dict[Outpoint, Coin]) -> None:
        """At the start, and after blocks that the node no longer has, look for steps unseen."""
        follower, self._checked_at = self._follower, self.house.now
        for name in [name for name in follower.trails if name not in follower.moved]:
            account, channel = self.house.accounts[name], follower.trails[name]
            if channel.phase == "unfunded":
                funding = signed_funding(account.terms, account.signatures)
                if coin := unspent.get(funding.coin(0).outpoint):
                    follower.move(name, channel.after(funding, coin.daa_score or 0))
                    continue
            elif not channel.is_deep(self.house.now, INDEX_LAG):
                continue
            lost = channel.coin is not None and channel.outpoint not in unspent
            if account.lost != lost:
                account.lost = lost
                self.house.observe(account, channel)
                self._store.save(account)
                if lost:
                    self._news.append(about(account.terms, "lost", _LOST))

    def _commit(self, now: int, *, last: bool = False) -> bool:
        due = last or abs(now - self._cursor_saved_at) >= _CURSOR_EVERY
        try:
            self._store.commit(with_cursor=due)
        except (StoreError, MirrorInUseError) as error:
            self._news += self.disk.ring(error)
            return False
        self._cursor_saved_at = now if due else self._cursor_saved_at
        self._news += self.disk.clear()
        return True

    def _send(self, account: Account, duty: Duty, clock: Clock) -> Iterator[Event]:
        """Trouble with one channel must not stop the others from being settled."""
        try:
            yield from self._courier.push(account.channel, duty, clock)
        except NodeError:
            raise
        except KforgeError as error:
            yield from self._trouble(account, error)

    def _trouble(self, account: Account, error: KforgeError) -> list[Event]:
        known, self._troubles[account.terms.id] = self._troubles.get(account.terms.id), str(error)
        return [] if known == str(error) else [about(account.terms, "trouble", str(error))]

    @property
    def needs_wallet(self) -> bool:
        """Whether the wallet should be refreshed before `open_channels`."""
        at = self._counted_at
        # A funding's change may show in the UTXO index a little after its block.
        every = _COUNT_EVERY if self.house.anchors and not self._raced else _REVIEW_EVERY
        return bool(self._waiting) or at is None or abs(self.house.now - at) >= every

    def open_channels(self, wallet: Wallet) -> Iterator[Event]:
        """Call this after `settle`. It answers the fundings that wait, from the wallet's UTXOs."""
        house = self.house
        if self.needs_wallet:
            money = house.backing + sum(coin.amount for coin in self._chain.coins(self._key))
            house.table, self._counted_at = self._table.within(money, self._risk), house.now
        for _ in range(min(len(self._waiting), _FUNDINGS_A_TICK)):
            request, unspent, future = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                self._offer_from(wallet)
                yield from self._fund(request, unspent, future, wallet)
        self._offer_from(wallet)
        if self._raced and not house.closing:
            self._split(wallet)

    def _offer_from(self, wallet: Wallet) -> None:
        usable = (
            coin for coin in wallet.free if coin.amount > self._table.min_deposit + ANCHOR_SPARE
        )
        self.house.anchors = [coin for coin in usable if coin.daa_score != UNCONFIRMED]

    def _fund(
        self, request: Message, unspent: Sequence[Coin], future: Future[Message], wallet: Wallet
    ) -> Iterator[Event]:
        house = self.house
        with self._lock:
            reply = house.answer(request, unspent)
            saved = self._commit(house.now)
        future.set_result(reply if saved else _BUSY)
        self._raced |= reply.get("code") == "taken"
        if reply["type"] == "funded":
            account = house.accounts[bytes.fromhex(reply["channel"])]
            self._follower.put(account.terms.id, account.channel)
            self._take(wallet, signed_funding(account.terms, account.signatures))
            if saved and (duty := house.duty(account)):
                self._duties[account.terms.id] = duty
                yield from self._send(account, duty, Clock(house.now))

    def _take(self, wallet: Wallet, tx: Transaction) -> None:
        wallet.note_sent(tx, self.house.now)
        wallet.spend(tx, [])
        self._offer_from(wallet)

    def _split(self, wallet: Wallet) -> None:
        """Players have raced for one anchor, so make enough that they need not."""
        anchors, size = self.house.anchors, self.house.table.max_backing + ANCHOR_SPARE
        if not (ample := [coin for coin in anchors if coin.amount >= size]):
            return
        largest, self._raced = max(ample, key=lambda coin: coin.amount), False
        pieces = min(_ANCHORS + 1 - len(ample), largest.amount // size)
        if pieces > 1:
            outputs = [pay(largest.script, largest.amount // pieces)] * (pieces - 1)
            tx = build([Spend.of_key(largest, self._key)], outputs, change=largest.script)
            if try_broadcast(self._chain, tx):
                self._take(wallet, tx)

    def unfinished(self) -> list[Account]:
        """The channels whose ending is not yet deep."""
        house = self.house
        return [
            account
            for account in house.accounts.values()
            if not account.lost
            and (account.channel.coin or not account.channel.is_deep(house.now, house.table.depth))
        ]

    @property
    def lost(self) -> int:
        """How many channels the node cannot account for. Another node might."""
        return sum(account.lost for account in self.house.accounts.values())

    @property
    def is_busy(self) -> bool:
        """Whether a stop should wait: for a claim, or for a player who is there to close."""
        now = self.house.now
        return any(
            each.channel.phase == "claimed"
            or (each.channel.phase == "open" and now - each.active_at < _STILL_THERE)
            for each in self.unfinished()
        )

    def close(self) -> None:
        with self._lock:
            self._commit(self.house.now, last=True)
            self._store.close()
