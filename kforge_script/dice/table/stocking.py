"""Keeping the right number of rooms open, and the wallet in shape for it."""

from contextlib import suppress
from dataclasses import replace

from kforge_script.build import Spend, build
from kforge_script.chain import Chain
from kforge_script.chain.wallet import Wallet
from kforge_script.dice.bet import Bet
from kforge_script.dice.room import Room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.dice.table.books import Books
from kforge_script.dice.table.decisions import expires_soon
from kforge_script.dice.table.escalation import fee_coin_size
from kforge_script.dice.table.events import Event, about
from kforge_script.dice.table.opening import Opener, Policy
from kforge_script.dice.table.sending import RESEND_AFTER, try_broadcast
from kforge_script.dice.table.store import StoreError
from kforge_script.errors import InputError, RefusedError
from kforge_script.tx import PrivateKey, Transaction, format_kas

# A funding that the node has refused for this long no longer counts as a room on its way.
_STALLED_AFTER = 100
_MOST_UNCONFIRMED = 25

# How often the wallet is looked at: when a room or a fee coin is wanted, when the money for
# that was lacking, and otherwise.
_IN_NEED, _WHILE_SHORT, _ROUTINE = 2, 10, 100


class Stock:
    def __init__(self, chain: Chain, key: PrivateKey, books: Books, policy: Policy) -> None:
        self._chain, self._key, self._books, self._policy = chain, key, books, policy
        self.wallet = Wallet(chain, key)
        self._opener = Opener(policy, self.wallet, key, chain.network)
        self._tried_at: dict[bytes, int] = {}
        self._taken_at: dict[bytes, int] = {}
        self._looked_at = -_ROUTINE
        self._short = False

    def on_offer(self, now: int) -> list[Room]:
        """Confirmed, unspent, far from expiry, and with a fee coin standing by."""
        return [
            bet.room
            for name, bet in self._books.bets.items()
            if bet.phase == "open" and name in self.wallet.reserves and self._fresh(bet, now)
        ]

    def _fresh(self, bet: Bet, now: int) -> bool:
        # We delist sooner than players refuse, so that they seldom meet a stale entry.
        stale = expires_soon(bet.room, now, 2 * self._policy.depth)
        return not stale and not self._books.was_played(bet.room.house_commit)

    def _stalled(self, name: bytes, now: int) -> bool:
        return now - self._taken_at.get(name, now) >= _STALLED_AFTER

    def fund(self, bet: Bet, now: int) -> None:
        """Send the one recorded funding again. No other is ever built for the same seed."""
        name, funding = bet.room.house_commit, bet.room.funding
        if self._stalled(name, now) and now > bet.room.expiry:
            self._books.close_room(bet, "never-funded")
        elif funding and now - self._tried_at.get(name, -RESEND_AFTER) >= RESEND_AFTER:
            self._taken_at.setdefault(name, now)
            late = expires_soon(bet.room, now, self._policy.depth)
            if self._withdraw(bet.room, funding, now) if late else self._send(funding, now):
                self._taken_at[name] = now
            self._tried_at[name] = now

    def _withdraw(self, room: Room, funding: Transaction, now: int) -> bool:
        """Spend the anchor, as a funding that was ever sent could be mined until then.

        Gives whether either spend of it is on its way.
        """
        anchor = [each.coin for each in funding.inputs if each.outpoint == room.anchor]
        with suppress(InputError, RefusedError):
            spends = [Spend.of_key(coin, self._key) for coin in anchor if coin]
            if self._send(build(spends, change=self._key.address), now):
                return True
        return any(tx.id == funding.id for tx in self._chain.pending_spends(room.house))

    def _send(self, tx: Transaction, now: int) -> bool:
        if taken := try_broadcast(self._chain, tx):
            self.wallet.note_sent(tx, now)
        return taken

    def look_again(self) -> None:
        """A room has closed, and the house may be about to stop."""
        self._looked_at = -_ROUTINE

    def replenish(self, now: int, draining: bool) -> list[Event]:
        bets = self._books.bets
        live = {
            name: bet
            for name, bet in bets.items()
            if bet.phase != "unfunded" or not self._stalled(name, now)
        }
        paused = draining or self._books.disk.ringing
        wanted = 0 if paused else self._wanted(list(live.values()), now)
        lacking = any(name not in self.wallet.reserves for name in live)
        eager = _WHILE_SHORT if self._short else _IN_NEED
        if now - self._looked_at < (eager if wanted > 0 or lacking else _ROUTINE):
            return []
        unfunded = {name for name, bet in bets.items() if bet.phase == "unfunded"}
        self._taken_at = {name: at for name, at in self._taken_at.items() if name in unfunded}
        self._tried_at = {name: at for name, at in self._tried_at.items() if name in unfunded}
        needs = {name: fee_coin_size(bet.room.terms.payout) for name, bet in live.items()}
        self.wallet.refresh(now, needs)
        self._looked_at = now
        with suppress(RefusedError):
            if plain := self.wallet.untagging():
                self._send(plain, now)
        # A game in play takes any coin at all before a new room does.
        playing = {name: size for name, size in needs.items() if live[name].player}
        self.wallet.reserve_for(playing, modest=False)
        events = self._open(wanted, needs, now)
        if split := self.wallet.splitting(self.wallet.lacking(needs)):
            self._send(split, now)
        self.wallet.reserve_for(needs, modest=False)
        return events or self._tidy(now)

    def _wanted(self, live: list[Bet], now: int) -> int:
        coming = [bet for bet in live if bet.phase in ("unfunded", "open")]
        at_stake = sum(bet.room.amount for bet in live if bet.phase != "ended")
        return min(
            self._policy.rooms - sum(self._fresh(bet, now) for bet in coming),
            (self._policy.capital - at_stake) // self._policy.room_amount,
            _MOST_UNCONFIRMED - sum(bet.phase == "unfunded" for bet in coming),
        )

    def _open(self, wanted: int, needs: dict[bytes, int], now: int) -> list[Event]:
        opened: list[tuple[Bet, HouseSeed]] = []
        events = []
        for _ in range(wanted):
            try:
                room, seed = self._opener.open(now, needs)
            except RefusedError as error:
                events += [] if opened else self._report_shortage(error)
                break
            opened.append((Bet(replace(room, since=self._books.cursor)), seed))
            self._short = False
        try:
            if opened:
                self._books.add(opened)
        except StoreError as error:
            self.wallet.refresh(now, needs)
            return self._books.disk.ring(error)
        for bet, _ in opened:
            self.fund(bet, now)
            message = f"Funding a room with {format_kas(bet.room.amount)}."
            events.append(about(bet, "opening", message, expiry=bet.room.expiry))
        return events

    def _report_shortage(self, error: RefusedError) -> list[Event]:
        # Change that is on its way is no shortage.
        if self._short or any(bet.phase == "unfunded" for bet in self._books.bets.values()):
            return []
        self._short = True
        return [Event("short", f"Cannot open a room: {error}. Pay {self._key.address}.", {})]

    def _tidy(self, now: int) -> list[Event]:
        tx = self.wallet.tidying(self._policy.room_amount, spare=self._policy.rooms)
        if tx is None or not self._send(tx, now):
            return []
        merged = {"transactionId": tx.id.hex(), "fee": tx.fee}
        return [Event("tidied", f"Merged {len(tx.inputs)} small coins.", merged)]
