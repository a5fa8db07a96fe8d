"""A channel with a real house, followed on the player's own node, from deposit to receipt."""

import json
import time
from collections.abc import Iterable
from functools import cached_property

from kforge_script.chain import Node, NodeError
from kforge_script.chain.ledger import MILLISECONDS_PER_SCORE
from kforge_script.dice.channel import Limits, Message
from kforge_script.dice.channel.client import Client, SilenceError, Waits
from kforge_script.dice.channel.messages import socket_url
from kforge_script.dice.events import Event
from kforge_script.errors import KforgeError, RefusedError, UndecidedError
from kforge_script.spans import one_line
from kforge_script.tx import Address, Coin, PrivateKey, Transaction, format_kas
from kforge_script.tx.amounts import typed_kas
from kforge_script.web.browser.deposits import Deposit, Offer
from kforge_script.web.browser.games import TableGame, View
from kforge_script.web.browser.links import JsonRpc, LinkError, Socket
from kforge_script.web.browser.storage import BrowserJournal, StorageError, Visit

_HOUSE_SECONDS = 5

# A bet waits for a poll that is under way, so polls are rarer while bets can be made.
_POLL_SECONDS, _POLL_SECONDS_IN_PLAY = 0.4, 2


class RealGame(TableGame):
    """Nothing here needs the node until `poll`, so a player can always get their files."""

    def __init__(self, visit: Visit) -> None:
        self.visit, self._journal = visit, BrowserJournal(f"channel {visit.channel}")
        super().__init__(self._journal.entries)
        self._key = PrivateKey(bytes.fromhex(visit.key), visit.network)
        self._house, self._rpc = Socket(socket_url(visit.house)), JsonRpc()
        self._client: Client | None = None
        self._coins: list[Coin] = []
        self._offer: Offer | None = None
        self._amount = ""
        self._advertised: dict[str, str] = {}
        self._offered: dict[str, str] = {}
        self._trouble = self._unplayable = ""
        self._polled_at = self._heard_at = 0.0
        self._is_lost = False  # as when the channel ended in blocks that the node has pruned

    @cached_property
    def _chain(self) -> Node:
        return Node(self.visit.node, self.visit.network, transport=self._rpc)

    @cached_property
    def _deposit(self) -> Deposit:
        return Deposit(self._chain, self._ask, self._key, Address.parse(self.visit.payee))

    def _ask(self, request: Message) -> str:
        try:
            return self._house.exchange([json.dumps(request)], _HOUSE_SECONDS)[0]
        except LinkError as error:
            raise SilenceError(f"the house at {error}") from None

    def hang_up(self) -> None:
        self._house.close()
        self._rpc.close()

    def vet_house(self) -> None:
        self._advertised = self._deposit.advertised()

    def poll(self) -> None:
        try:
            self._follow_channel()
            self._watch_address()
            self._trouble, self._is_lost = "", False
        except StorageError:
            raise
        except KforgeError as error:
            self._trouble = one_line(str(error))
            self._is_lost = isinstance(error, UndecidedError) and not isinstance(error, NodeError)
        finally:
            self.rest()

    def rest(self) -> None:
        """Begin the pause before the next poll."""
        self._polled_at = time.time()

    def _follow_channel(self) -> None:
        if self.ending or not self.entries:
            return
        save = self._journal.append
        client = self._client = self._client or Client.resume(
            self._chain, self.entries, save, self._ask, Waits(), self._key
        )
        if not (self.visit.finished and client.done):
            self._note(client.tick())
        if client.is_stranded():
            raise UndecidedError("the deposit is no longer on the chain, so nothing is locked")
        self._heard_at = time.time()
        if client.done:
            self.ending = client.conclude(self.entries)

    def _watch_address(self) -> None:
        # The funding's own inputs are not the player's to take back: `cash_out` calls it off.
        is_funding = self._client and self._client.channel.phase == "unfunded"
        coins = [] if is_funding else self._deposit.coins()
        changed, self._coins = coins != self._coins, coins
        if self.entries:
            return
        if changed or self._unplayable:
            self._ask_for_offer()
        if not self._advertised:
            self.vet_house()

    def _ask_for_offer(self) -> None:
        self._offer, self._unplayable = None, ""
        try:
            if self._coins:
                amount = typed_kas(self._amount) if self._amount else None
                self._offer = self._deposit.offer(self._coins, amount)
                terms = self._offer.terms
                self._offered = {"You play with": format_kas(terms.deposit)}
                self._offered |= self._deposit.describe(terms)
        except NodeError:
            self._coins = []
            raise
        except KforgeError as error:
            self._unplayable = one_line(str(error))

    def _note(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.name != "bet":
                self.log.append(event.message)

    def play_with(self, amount: str) -> None:
        """Deposit only this much, or with no amount all. The rest goes to the payee."""
        self._amount = amount.strip()
        self._ask_for_offer()

    def accept(self) -> None:
        """An offer goes stale, so a new one is taken, if it is just what the player was shown."""
        shown = self._offered
        if self.entries:
            raise RefusedError("the channel is open already")
        self._ask_for_offer()
        if not self._offer or self._offered != shown:
            raise RefusedError(self._unplayable or "the terms have changed; look at them again")
        application, reply, _ = self._offer
        opening = (Limits(), self._journal.append, self._ask, Waits())
        self._client, self._coins = Client.open(self._chain, application, reply, *opening), []
        if self._client.refusal:
            self.log.append(f"The channel was not opened: {self._client.refusal}.")

    def take_back(self) -> None:
        if not self._coins:
            raise RefusedError("there is nothing to take back")
        self.log.append(f"Sent {format_kas(self._deposit.give_back())} back to your address.")
        self._coins, self._offer, self._unplayable, self._amount = [], None, "", ""

    def place(self, stake: int, chance: str) -> None:
        if self._trouble or not self._client:
            raise RefusedError("no bet is made while your node cannot be followed")
        self._note(self._client.bet(stake, chance))

    def cash_out(self) -> None:
        if not self._client:
            raise RefusedError("cashing out needs a node; choose another")
        self._client.leave()
        self._polled_at = 0

    def transactions(self) -> list[Transaction]:
        return [step.transaction for step in self._client.channel.steps] if self._client else []

    def recovery_file(self) -> View:
        return self.download("jsonl", "".join(f"{json.dumps(each)}\n" for each in self.entries))

    def deposit_key(self) -> View:
        return {"download": {"name": "deposit.key", "text": f"{self.visit.key}\n"}}

    @property
    def can_be_left(self) -> bool:
        return not self._coins and bool(self.ending or self._is_lost or not self.entries)

    @property
    def stage(self) -> str:
        client = self._client
        if not self.entries:
            return "offer" if self._coins else "deposit"
        if self.ending:
            return "finished"
        if client is None:
            return "resuming"
        if client.player.history.claiming:
            return "claiming"
        if client.player.history.unanswered:
            return "waiting"
        if client.leaving or client.channel.phase == "ended":
            return "closing"
        return "playing" if client.ready else "opening"

    def view(self) -> View:
        visit, held = self.visit, sum(coin.amount for coin in self._coins)
        pause = _POLL_SECONDS_IN_PLAY if self.stage in ("playing", "finished") else _POLL_SECONDS
        return super().view() | {
            "stage": self.stage,
            "mode": "real",
            "network": visit.network,
            "node": visit.node,
            "payee": visit.payee,
            "address": str(self._key.address),
            "terms": self._offered if self._offer else self._advertised,
            "held": held and format_kas(held),
            "stray": bool(held and self.entries),
            "acceptable": self._offer is not None,
            "unplayable": self._unplayable,
            "trouble": self._trouble,
            "lost": self._is_lost and bool(self.entries),
            "pollIn": max(0, min(pause, self._polled_at + pause - time.time())),
            **self._times(),
        }

    def _times(self) -> View:
        """Unix times in milliseconds, and how near the last step is to being deep."""
        client = self._client
        if client is None or not self._heard_at or client.channel.phase == "unfunded":
            return {}
        channel, now = client.channel, client.now

        def moment(score: int) -> float:
            return 1000 * self._heard_at + (score - now) * MILLISECONDS_PER_SCORE

        times = {"depth": min(1, (now - channel.moved_at) / client.waits.depth)}
        if channel.phase == "claimed" and channel.is_deep(now, client.waits.depth):
            times["forfeitAt"] = moment(channel.deadline or now)
        elif channel.phase in ("open", "noticed"):
            # At worst, the house gives notice of an old bet the moment that the player leaves.
            times["returnBy"] = moment(channel.deadline or now + self.terms.grace)
        return times
