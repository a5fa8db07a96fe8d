"""The player's client: a `Player` driven against a chain and a house. It never sleeps or prints."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from kforge_script.chain import Chain, Clock
from kforge_script.dice.channel.builders import cancelled_input
from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.history import Entry, last_of
from kforge_script.dice.channel.messages import ChannelError, Message, read_reply
from kforge_script.dice.channel.narration import about, describe_result, progress_of
from kforge_script.dice.channel.on_chain import (
    Courier,
    Lookout,
    congestion_rate,
    found_by_address,
    is_unspent,
    last_seen,
)
from kforge_script.dice.channel.player import Application, Limits, Player, Reply, Save
from kforge_script.dice.channel.receipts import Receipt
from kforge_script.dice.channel.verification import ChannelProof, verify
from kforge_script.dice.events import Event
from kforge_script.dice.narration import duration
from kforge_script.errors import InputError, KforgeError, RefusedError, UndecidedError
from kforge_script.formats import Fields
from kforge_script.tx import Signer

# Sends one request to the house and gives its reply, or raises `SilenceError`.
Ask = Callable[[Message], Reply]

_CHECKPOINT_EVERY = 6_000
_ANCHOR, _OWN_INPUT = b"anchor", b"own input"


class SilenceError(UndecidedError):
    """The house did not answer. It may have had the request all the same."""


@dataclass(frozen=True)
class Waits:
    """In DAA score. A house that is silent for `patience` is claimed against.

    The player closes after `idle` with no bet, which is long before a house gives notice.
    """

    depth: int = 100
    patience: int = 300
    idle: int = 6_000

    @property
    def opening(self) -> int:
        """For the funding to be mined, and to be deep for the house too."""
        return self.depth + 4 * self.patience


def _standing(channel: Channel) -> tuple[int, int]:
    """Of two spends that call off a funding, the earlier is kept, as a reorg undoes it last."""
    return len(channel.steps), -channel.moved_at if channel.steps else 0


class Client:
    """Call `tick` often, `bet` while `ready`, and `leave` at the end. Then tick until `done`."""

    def __init__(
        self,
        chain: Chain,
        player: Player,
        save: Save,
        ask: Ask | None,
        waits: Waits,
        wallet: Signer | None = None,
        seen: Fields | None = None,
    ) -> None:
        self.channel, cursor = last_seen(chain, player.history, seen)
        if wallet:
            cancelled_input(player.terms, wallet)
        self.player, self.terms, self.waits = player, player.terms, waits
        self._chain, self._save, self._ask, self._wallet = chain, save, ask, wallet
        # A spend of either side's input decides whether the channel opens.
        self._follower = Lookout(chain, cursor)
        self._follower.put(_ANCHOR, self.channel)
        self._follower.put(_OWN_INPUT, replace(self.channel, root=cancelled_input(self.terms)))
        self._courier = Courier(chain)
        self.now = self._noted_at = chain.daa_score()
        self._since = self.now  # when the present wait, for the house or for a bet, began
        self._house_is_ready = self._leaving = self._told_of_closing = False
        self._told_of_wait: int | None = None
        self.refusal: KforgeError | None = None

    @classmethod
    def open(
        cls,
        chain: Chain,
        application: Application,
        offer: Reply,
        limits: Limits,
        save: Save,
        ask: Ask,
        waits: Waits,
    ) -> Self:
        """Accept an offer. A house that then refuses holds the signed funding all the same.

        So its answer goes to `refusal`, and the client must still be ticked until `done`.
        """
        player, request = application.accept(offer, limits, chain.tip(), save)
        client = cls(chain, player, save, ask, waits, application.wallet)
        try:
            read_reply(ask(request), "funded")
        except SilenceError:
            pass
        except KforgeError as error:
            client.refusal, client._leaving = error, True
        return client

    @classmethod
    def resume(
        cls,
        chain: Chain,
        entries: Sequence[Entry],
        save: Save,
        ask: Ask | None,
        waits: Waits,
        wallet: Signer | None = None,
    ) -> Self:
        """Go on from the saved entries. With no way to `ask` the house, that means claiming."""
        seen = last_of("seen", entries)
        return cls(chain, Player.restore(entries, save), save, ask, waits, wallet, seen)

    @property
    def ready(self) -> bool:
        history = self.player.history
        is_open = self.channel.phase == "open" and self._is_deep
        return is_open and self._house_is_ready and not (self.leaving or history.unanswered)

    @property
    def leaving(self) -> bool:
        return self._leaving or self.player.history.ending or self.player.asked_to_close

    @property
    def done(self) -> bool:
        return self.channel.phase == "ended" and self._is_deep

    def is_stranded(self) -> bool:
        """Whether a reorg has taken the player's own input, so that nothing can end the channel.

        No money is locked then. It could be again only if that input came back.
        """
        stalled = self.now - self._since > self.waits.opening + self.waits.patience
        if not (stalled and self.channel.phase == "unfunded" and self.player.history.claiming):
            return False
        if is_unspent(self._chain, self._follower.trails[_OWN_INPUT]):
            return False
        list(self._follow())  # It may have been spent just now.
        return self.channel.phase == "unfunded"

    @property
    def _is_deep(self) -> bool:
        return self.channel.is_deep(self.now, self.waits.depth)

    def bet(self, stake: int, chance: Decimal | int | str) -> list[Event]:
        """Gives a `bet` event if the house answers. If it does not, `tick` sees the bet through."""
        if not self.ready:
            raise RefusedError("the channel is not ready for a bet")
        self.player.bet(stake, chance)
        self._since = self.now
        return list(self._talk())

    def leave(self) -> None:
        if not self._leaving and not self.player.history.unanswered:
            self._since = self.now
        self._leaving = True

    def tick(self) -> Iterator[Event]:
        yield from self._follow()
        if self.channel.phase in ("unfunded", "open") and not self.player.history.claiming:
            yield from self._talk()
        if duty := self.player.duty(self.channel, self.now, self._wallet):
            yield from self._courier.push(self.channel, duty, Clock(self.now, self._chain.lag()))

    def _follow(self) -> Iterator[Event]:
        follower, before = self._follower, self.channel
        now = follower.look()
        channel = max(follower.trails.values(), key=_standing)
        if follower.sought:
            channel = found_by_address(self._chain, self.player.history, channel)
            for name in (_ANCHOR, _OWN_INPUT):
                follower.put(name, replace(channel, root=follower.trails[name].root))
            follower.sought.clear()
        worth_noting = channel.steps != before.steps or now - self._noted_at >= _CHECKPOINT_EVERY
        if worth_noting and follower.cursor and not channel.found:
            cursor, steps = follower.cursor.hex(), channel.steps_record()
            self._save({"type": "seen", "cursor": cursor, "steps": steps})
            self._noted_at = now
        self.channel, self.now = channel, now
        yield from progress_of(before, channel)

    def _talk(self) -> Iterator[Event]:
        """Ask the house for whatever is owed, and claim if it lies or has stalled too long."""
        waited = self.now - self._since
        if self._ask is None:
            yield from self._claim("The channel is being finished from its file.")
        elif self.channel.phase == "unfunded":
            if waited > (self.waits.patience if self._leaving else self.waits.opening):
                yield from self._claim("The funding has not been mined.")
        else:
            try:
                yield from self._converse(self._ask, waited)
            except (SilenceError, RefusedError, InputError) as error:
                yield from self._bear_with(error, waited)

    def _converse(self, ask: Ask, waited: int) -> Iterator[Event]:
        player = self.player
        if player.history.unanswered:
            result = player.result(ask(player.repeat()))
            yield about(self.terms, "bet", describe_result(result), **result.to_dict())
            self._since = self.now
        elif self.leaving:
            yield from self._tell_of_closing()
            self.leave()
            if self.now - self._since > self.waits.patience:
                raise RefusedError("no close has been mined in time")
            if not player.signed_close:
                player.closed(ask(player.close(self.channel, congestion_rate(self._chain))))
        elif self._house_is_ready:
            if waited > self.waits.idle:
                self.leave()
                yield about(self.terms, "idle", "No bet has come for a while; closing.")
        elif waited > self.waits.opening:
            self.leave()
        elif self._is_deep and player.is_ready(ask(player.status())):
            self._house_is_ready, self._since = True, self.now

    def _bear_with(self, error: KforgeError, waited: int) -> Iterator[Event]:
        is_busy = isinstance(error, ChannelError) and error.code == "busy"
        if not (is_busy or isinstance(error, SilenceError)):
            yield from self._claim(f"The house has broken off: {error}.")
        elif self.player.history.unanswered or self.leaving:
            if waited > self.waits.patience:
                yield from self._claim(f"The house has not answered: {error}.")
            elif waited > 0:
                yield from self._tell_of_wait(self.waits.patience - waited)

    def _tell_of_closing(self) -> Iterator[Event]:
        if self.player.asked_to_close and not self._told_of_closing:
            self._told_of_closing = True
            yield about(self.terms, "closing", "The house is winding down, and asks to close.")

    def _tell_of_wait(self, left: int) -> Iterator[Event]:
        if self._told_of_wait != self._since:
            self._told_of_wait, bet = self._since, self.player.history.unanswered
            message = (
                f"No answer yet to {f'bet {bet.round}' if bet else 'the close'}. Asking again for "
                f"{duration(left)}, and then claiming on the chain."
            )
            yield about(self.terms, "waiting", message)

    def _claim(self, reason: str) -> Iterator[Event]:
        self.player.claim()
        yield about(self.terms, "claiming", f"{reason} Leaving without the house.")

    def conclude(self, entries: Iterable[Entry]) -> tuple[Receipt, ChannelProof]:
        """Check all that was saved once more, with the chain's account of the ending."""
        steps = () if self.channel.found else self.channel.steps
        receipt = Receipt.of(entries, [step.transaction for step in steps])
        if self.channel.found:
            reason = "the node has pruned the channel's first transactions"
            return receipt, ChannelProof(None, receipt.history, self.channel, reason=reason)
        return receipt, verify(receipt.history, receipt.transactions)
