"""The house's channels at work: a `House` driven against a chain, a wallet and a store."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from threading import Lock

from kforge_script.chain import Chain, Clock, Follower, NodeError, Wallet
from kforge_script.dice.channel.builders import signed_funding
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.house import Account, House, Table
from kforge_script.dice.channel.messages import ChannelError, Message
from kforge_script.dice.channel.narration import about, progress_of
from kforge_script.dice.channel.on_chain import Courier, catch_up, is_unspent
from kforge_script.dice.channel.store import Store, StoreError
from kforge_script.dice.table.events import Alarm, Event
from kforge_script.errors import KforgeError
from kforge_script.tx import Coin, PrivateKey, ScriptPublicKey

# No reorg is deeper than this (kaspa-consensus-core, config/params.rs).
FINALITY_DEPTH = 432_000

_REVIEW_EVERY, _CURSOR_EVERY = 10, 600
_FUNDINGS_A_TICK, _MOST_WAITING = 4, 64
_BUSY = ChannelError("busy", "the house cannot answer just now").to_message()


class Keeper:
    """One thread calls `settle` and `open_channels`, and alone touches the chain and the wallet.

    Any thread may call `answer`, `commit` and `fund`, none of which waits for the chain. So nothing
    that a client does can hold up a settlement.
    """

    def __init__(self, chain: Chain, key: PrivateKey, table: Table, store: Store) -> None:
        self._chain, self._store, self._lock = chain, store, Lock()
        self.house = House(chain.network, key, table, store.save, store.accounts())
        self._follower = Follower[Channel](chain, store.cursor)
        for name, account in self.house.accounts.items():
            self._follower.put(name, account.channel)
        self._courier = Courier(chain)
        self._waiting: deque[tuple[Message, Sequence[Coin], Future[Message]]] = deque()
        self._duties: dict[bytes, Duty] = {}
        self._troubles: dict[bytes, str] = {}
        self._reviewed_at = self._cursor_saved_at = -FINALITY_DEPTH
        self._missed_steps = self._doubt_reported = False
        self._disk = Alarm("channel-store", "Channels take no bets", "Channels take bets again.")
        self._news = [Event("damaged", f"Cannot serve {each}", {}) for each in store.damaged]

    # For a server

    def answer(self, request: Message) -> Message:
        """The reply may leave only after `commit` has returned True."""
        with self._lock:
            return self.house.answer(request)

    def commit(self) -> bool:
        with self._lock:
            try:
                self._store.commit()
            except StoreError:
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

    def settle(self) -> Iterator[Event]:
        """Follow the chain, and send what is due."""
        follower, house = self._follower, self.house
        if not house.accounts:
            follower.cursor = self._chain.tip()
        now, pruned = catch_up(follower)
        self._missed_steps |= pruned
        if self._missed_steps:
            self._check_against_utxos()
        with self._lock:
            house.now = now
            moved = self._take_in_steps()
            if moved or abs(now - self._reviewed_at) >= _REVIEW_EVERY:
                self._review()
            saved = self._commit(now)
        while self._news:
            yield self._news.pop(0)
        clock = Clock(now, self._chain.lag() if self._duties else 0)
        for name, duty in self._duties.items():
            # A claim must be settled even with a full disk. All else can wait.
            if saved or duty.branch == "SETTLE":
                yield from self._send(house.accounts[name], duty, clock)

    def _take_in_steps(self) -> bool:
        follower, moved = self._follower, bool(self._follower.moved)
        while follower.moved:
            account = self.house.accounts[name := follower.moved.pop()]
            self._news += progress_of(account.channel, follower.trails[name])
            self.house.observe(account, follower.trails[name])
            self._store.save(account)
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
            if (
                account.ending
                and account.channel.coin is None
                and account.channel.is_deep(house.now, FINALITY_DEPTH)
            ):
                self._forget(account)
        for name in self._duties.keys() - duties.keys():
            self._courier.rest(name)
        # What has a deadline goes first.
        self._duties = dict(sorted(duties.items(), key=lambda item: item[1].deadline is None))
        self._reviewed_at = house.now
        if not self._doubt_reported and any(
            a.doubted and a.channel.coin for a in house.accounts.values()
        ):
            self._doubt_reported = True
            message = (
                "The channels' database may be an old copy, so the channels in it take no more "
                "bets and get no notice. They still close and settle."
            )
            self._news.append(Event("channels-doubted", message, {}))

    def _forget(self, account: Account) -> None:
        name = account.terms.id
        self.house.forget(account)
        self._follower.drop(name)
        self._store.drop(name)
        self._troubles.pop(name, None)
        self._duties.pop(name, None)

    def _check_against_utxos(self) -> None:
        """The node lacked blocks that we needed, so a channel may have moved unseen."""
        for name, channel in list(self._follower.trails.items()):
            account = self.house.accounts[name]
            if channel.phase == "unfunded":
                funding = signed_funding(account.terms, account.signatures)
                for coin in self._chain.coins(funding.outputs[0].script):
                    if coin.outpoint == funding.coin(0).outpoint:
                        self._follower.move(name, channel.after(funding, coin.daa_score or 0))
            elif channel.coin and not is_unspent(self._chain, channel):
                lost = KforgeError("This channel moved in blocks that the node no longer has.")
                self._news += self._trouble(account, lost)
        self._missed_steps = False

    def _commit(self, now: int) -> bool:
        due = abs(now - self._cursor_saved_at) >= _CURSOR_EVERY
        try:
            self._store.commit(with_cursor=due)
        except StoreError as error:
            self._news += self._disk.ring(error)
            return False
        self._cursor_saved_at = now if due else self._cursor_saved_at
        self._news += self._disk.clear()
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

    def open_channels(self, wallet: Wallet) -> Iterator[Event]:
        """Call this after `settle`, with a wallet that has just been refreshed."""
        house = self.house
        house.anchors = list(wallet.free)
        for _ in range(min(len(self._waiting), _FUNDINGS_A_TICK)):
            request, unspent, future = self._waiting.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            with self._lock:
                reply = house.answer(request, unspent)
                saved = self._commit(house.now)
            future.set_result(reply if saved else _BUSY)
            if reply["type"] != "funded":
                continue
            account = house.accounts[bytes.fromhex(reply["channel"])]
            self._follower.put(account.terms.id, account.channel)
            funding = signed_funding(account.terms, account.signatures)
            wallet.note_sent(funding, house.now)
            wallet.spend(funding, [])
            house.anchors = list(wallet.free)
            if saved and (duty := house.duty(account)):
                self._duties[account.terms.id] = duty
                yield from self._send(account, duty, Clock(house.now))

    def close(self) -> None:
        with self._lock:
            self._commit(self._cursor_saved_at + _CURSOR_EVERY)
            self._store.close()
