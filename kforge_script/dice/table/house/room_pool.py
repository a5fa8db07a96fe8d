"""Keeping the right rooms open, and the wallet in shape for it."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from kforge_script.build import Spend, build
from kforge_script.chain import Chain, Clock, Wallet
from kforge_script.chain.sender import RESEND_AFTER, try_broadcast
from kforge_script.dice.bet import Bet
from kforge_script.dice.database import StoreError
from kforge_script.dice.events import Alarm, Event, about
from kforge_script.dice.room import Room
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.house.books import Books
from kforge_script.dice.table.house.derivation import Note
from kforge_script.dice.table.house.funding import Funder
from kforge_script.dice.table.house.policy import Policy
from kforge_script.dice.table.house.throttle import Throttle
from kforge_script.dice.table.spends import fee_coin_size, tidied
from kforge_script.dice.terms import Terms
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import PrivateKey, Transaction, format_kas

# A funding that the node has refused for this long no longer counts as a room on its way.
_STALLED_AFTER = 100
_MOST_UNCONFIRMED = 25
_TAKE_OVER_AFTER = 600

# How often the wallet is looked at: when a room or a fee UTXO is wanted, when the money for
# that was lacking, and otherwise.
_IN_NEED, _WHILE_SHORT, _ROUTINE = 2, 10, 100


class RoomPool:
    """`twins` are the rooms that another house on the same key has made since this one started."""

    def __init__(self, chain: Chain, key: PrivateKey, books: Books, policy: Policy) -> None:
        self._chain, self._key, self._books, self._policy = chain, key, books, policy
        self.wallet = Wallet(chain, key)
        self.twins: set[bytes] = set()
        self.closing = False
        self._since = chain.daa_score()
        self._funder, self._throttle = Funder(self.wallet, books.keys), Throttle(policy)
        self._tried_at: dict[bytes, int] = {}
        self._taken_at: dict[bytes, int] = {}
        self._looked_at = -_ROUTINE
        self._short = False
        self._too_risky: set[Terms] = set()
        self._full = Alarm("bankroll", "Opening no rooms", "Opening rooms again.")

    def set_closing(self, closing: bool, now: int) -> None:
        """A twin may have stopped, so a house that is closing takes over its rooms now and then."""
        if closing and (not self.closing or now - self._since >= _TAKE_OVER_AFTER):
            self.twins, self._since = set(), now
        self.closing = closing

    def notice_twins(self) -> list[Event]:
        """Withdrawing a running twin's rooms would only have it fund them again, without end."""
        known = bool(self.twins)
        self.twins &= self._books.bets.keys()
        while self._books.found:
            room = self._books.found.pop().room
            if (note := self._books.keys.note_in(room.funding)) and note.made > self._since:
                self.twins.add(room.house_commit)
        message = (
            "Another house is funding rooms with this key. Each settles all; stop one of them."
        )
        return [Event("twin", message)] if self.twins and not known else []

    def is_unwanted(self, bet: Bet) -> bool:
        """Whether the room, while nobody has joined it, should be withdrawn."""
        room = bet.room
        if self._books.is_spoilt(room.house_commit):
            return True
        if room.house_commit in self.twins:
            return False
        is_adopted = not (room.funding and room.funding.payload)
        offered = room.terms in self._policy.offers and room.terms not in self._too_risky
        return self.closing or not (is_adopted or offered)

    def on_offer(self, clock: Clock) -> list[Room]:
        """Confirmed, unspent, far from expiry, and with a fee UTXO standing by."""
        return [
            bet.room
            for name, bet in self._books.bets.items()
            if bet.phase == "open" and name in self.wallet.reserves and self._is_fresh(bet, clock)
        ]

    def _is_fresh(self, bet: Bet, clock: Clock) -> bool:
        # We delist sooner than players refuse, so that they seldom meet a stale entry.
        stale = expires_soon(bet.room, clock, 2 * self._policy.depth)
        foreign = bet.room.house_commit in self.twins and bet.room.terms not in self._policy.offers
        gone = self._books.is_missing(bet)
        return not (stale or foreign or gone or self.closing or self.is_unwanted(bet))

    def _stalled(self, name: bytes, now: int) -> bool:
        return now - self._taken_at.get(name, now) >= _STALLED_AFTER

    def fund(self, bet: Bet, clock: Clock) -> None:
        """Send the one recorded funding again. No other is ever built for the same seed."""
        name, funding, now = bet.room.house_commit, bet.room.funding, clock.now
        late = expires_soon(bet.room, clock, self._policy.depth) or self.is_unwanted(bet)
        if late and self._stalled(name, now):
            self._books.close_room(bet, "never-funded")
        elif funding and abs(now - self._tried_at.get(name, -RESEND_AFTER)) >= RESEND_AFTER:
            self._taken_at.setdefault(name, now)
            if self._void(bet.room, funding, now) if late else self._send(funding, now):
                self._taken_at[name] = now
            self._tried_at[name] = now

    def _void(self, room: Room, funding: Transaction, now: int) -> bool:
        """Spend the anchor, as a funding that was ever sent could be mined until then.

        Gives whether either spend of it is on its way.
        """
        held = self._chain.coins(room.house)
        with suppress(InputError, RefusedError):
            spends = [Spend.of_key(c, self._key) for c in held if c.outpoint == room.anchor]
            if spends and self._send(build(spends, change=self._key.address), now):
                return True
        return self._chain.pending(funding.id) is not None

    def _send(self, tx: Transaction, now: int) -> bool:
        self._books.remember_utxos(tx.coins or ())
        if taken := try_broadcast(self._chain, tx):
            self.wallet.note_sent(tx, now)
        return taken

    def look_again(self) -> None:
        """A room has closed, and the house may be about to stop."""
        self._looked_at = -_ROUTINE

    def replenish(self, clock: Clock, *, paused: bool) -> list[Event]:
        bets, now = self._books.bets, clock.now
        live = {
            name: bet
            for name, bet in bets.items()
            if bet.phase != "unfunded" or not self._stalled(name, now)
        }
        self._throttle.observe(bets, now)
        wanted, events = ([], []) if paused or self.closing else self._wanted(live, clock)
        lacking = any(name not in self.wallet.reserves for name in live)
        eager = _WHILE_SHORT if self._short or self._too_risky else _IN_NEED
        if abs(now - self._looked_at) < (eager if wanted or lacking else _ROUTINE):
            return events
        unfunded = {name for name, bet in bets.items() if bet.phase == "unfunded"}
        self._taken_at = {name: at for name, at in self._taken_at.items() if name in unfunded}
        self._tried_at = {name: at for name, at in self._tried_at.items() if name in unfunded}
        needs = {name: fee_coin_size(bet.room.terms.payout) for name, bet in live.items()}
        self.wallet.refresh(now, needs)
        self._looked_at = now
        with suppress(RefusedError):
            if plain := self.wallet.untagging():
                self._send(plain, now)
        # A game in play takes any UTXO at all before a new room does.
        playing = {name: size for name, size in needs.items() if live[name].player_commit}
        self.wallet.reserve_for(playing, modest=False)
        events += self.weigh_risks()
        opened = self._open([each for each in wanted if each not in self._too_risky], needs, clock)
        if split := self.wallet.splitting(self.wallet.lacking(needs)):
            self._send(split, now)
        self.wallet.reserve_for(needs, modest=False)
        return events + (opened or self._tidy(now))

    def excess_risks(self) -> tuple[int, dict[Terms, str]]:
        """The house's money, if it matters, and the offers that are too risky for it, with why."""
        policy = self._policy
        if not any(policy.excess_risk(terms, 0) for terms in policy.offers):
            return 0, {}
        in_rooms = sum(bet.room.amount for bet in self._books.bets.values() if bet.coin)
        money = in_rooms + sum(coin.amount for coin in self._chain.coins(self._key))
        return money, {t: why for t in policy.offers if (why := policy.excess_risk(t, money))}

    def weigh_risks(self) -> list[Event]:
        """Stop offering terms that the house's money no longer bears, and say so once."""
        money, excess = self.excess_risks()
        new = [why for terms, why in excess.items() if money and terms not in self._too_risky]
        self._too_risky = set(excess)
        return [Event("too-risky", f"Not on offer: {why}.", {"money": money}) for why in new]

    @property
    def offers(self) -> list[Terms]:
        return [terms for terms in self._policy.offers if terms not in self._too_risky]

    def _wanted(self, live: dict[bytes, Bet], clock: Clock) -> tuple[list[Terms], list[Event]]:
        """The terms of each room to open now, the least served first."""
        policy, coming = self._policy, [b for b in live.values() if b.phase in ("unfunded", "open")]
        held = Counter(bet.room.terms for bet in coming if self._is_fresh(bet, clock))
        lacking = [t for turn in range(policy.rooms) for t in policy.offers if held[t] <= turn]
        spare = policy.capital - sum(b.room.amount for b in live.values() if b.phase != "ended")
        wanted = []
        for terms in sorted(lacking, key=self._too_risky.__contains__):
            if (amount := policy.offers[terms].room_amount) <= spare:
                spare -= amount
                wanted.append(terms)
        full = f"all the bankroll of {format_kas(policy.capital)} is in games"
        events = self._full.ring(full) if lacking and not (wanted or held) else self._full.clear()
        allowed, news = self._throttle.allowance(held.total(), len(wanted))
        unfunded = sum(bet.phase == "unfunded" for bet in coming)
        return wanted[: max(0, min(allowed, _MOST_UNCONFIRMED - unfunded))], events + news

    def _open(self, wanted: list[Terms], needs: dict[bytes, int], clock: Clock) -> list[Event]:
        opened, events, refused = list[Bet](), list[Event](), set[Terms]()
        for terms in (each for each in wanted if each not in refused):
            note = Note(clock.now, clock.now + self._policy.life, terms)
            try:
                room = self._funder.open(note, needs)
                opened.append(Bet(replace(room, since=self._books.cursor)))
                self._short = False
            except RefusedError as error:
                refused.add(terms)
                events += [] if opened else self._report_shortage(error)
        try:
            if opened:
                self._books.add(opened)
        except StoreError as error:
            self.wallet.refresh(clock.now, needs)
            return self._books.disk.ring(error)
        for bet in opened:
            self.fund(bet, clock)
            message = f"Funding a room with {format_kas(bet.room.amount)}."
            events.append(about(bet, "opening", message, expiry=bet.room.expiry))
        return events

    def _report_shortage(self, error: RefusedError) -> list[Event]:
        # Change that is on its way is no shortage.
        if self._short or any(bet.phase == "unfunded" for bet in self._books.bets.values()):
            return []
        self._short = True
        return [Event("short", f"Cannot open a room: {error}. Pay {self._key.address}.")]

    def _tidy(self, now: int) -> list[Event]:
        rooms = [priced.room_amount for priced in self._policy.offers.values()]
        tx = self.wallet.tidying(min(rooms, default=0), spare=self._policy.rooms * len(rooms))
        return [tidied(tx)] if tx and not self.closing and self._send(tx, now) else []
