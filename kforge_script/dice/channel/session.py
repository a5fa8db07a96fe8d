"""A channel from its opening to its receipt, for a program that can wait and has a disk."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from kforge_script.chain import Chain, spendable_coins
from kforge_script.dice.channel.client import Ask, Client, SilenceError, Waits
from kforge_script.dice.channel.journal import Journal, read_entries
from kforge_script.dice.channel.messages import ChannelError
from kforge_script.dice.channel.narration import about, describe_proof
from kforge_script.dice.channel.on_chain import congestion_rate
from kforge_script.dice.channel.player import Application, Limits, Reply
from kforge_script.dice.channel.terms import ChannelTerms, as_input
from kforge_script.dice.events import Event, pause, poll_until_done
from kforge_script.dice.narration import duration
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import Coin, PrivateKey, Signer, format_kas

Wait = Callable[[], object]
_Try = tuple[Client, Journal]

_ATTEMPTS = 20
_BUSY_SECONDS, _RETRY_SECONDS, _TICK_SECONDS = 60, 1, 0.5


class Wager(NamedTuple):
    stake: int
    chance: Decimal | int | str


@dataclass
class Session:
    """`approve` is shown the house's terms before anything is signed, and may raise to refuse them.

    `stop`, which a signal handler may call, closes the channel in good order.
    """

    chain: Chain
    wallet: PrivateKey
    ask: Ask
    folder: Path
    limits: Limits = field(default_factory=Limits)
    waits: Waits = field(default_factory=Waits)
    approve: Callable[[ChannelTerms], object] = lambda terms: None
    wait: Wait = pause
    stopping: bool = False

    def stop(self) -> None:
        self.stopping = True

    def play(
        self,
        deposit: int,
        wagers: Iterable[Wager | None],
        stop_loss: int | None = None,
        *,
        persistent: bool = False,
    ) -> Iterator[Event]:
        """Open, bet until `wagers` runs out, and close. A None among them is a bet yet to come.

        A bet that cannot be made ends the play, unless it is `persistent`.
        """
        with ExitStack() as held:
            *lost, (client, journal) = yield from self._apply(deposit, held)
            yield from self._until(client, lambda: client.ready or client.leaving or client.done)
            for other, its_journal in lost:
                # Its file stays, and the channel in play matters more.
                with suppress(UndecidedError):
                    yield from self._abandon(other, its_journal)
            if client.ready:
                yield about(client.terms, "ready", "The channel is open.")
                yield from self._bets(client, wagers, stop_loss, persistent)
            client.leave()
            yield from _until_done(client, self.wait)
            last_word = conclude(client, journal)
            yield last_word
            if last_word.data["ending"] == "NEVER_FUNDED" and not self.stopping:
                cause = client.refusal or "the funding was never mined"
                raise RefusedError(f"no channel was opened, and nothing was deposited: {cause}")

    def _apply(self, deposit: int, held: ExitStack) -> Generator[Event, None, list[_Try]]:
        """Sign a funding, and another each time that the house's input has gone to someone else.

        The house keeps each one, so they all share an input: at most one can ever be mined.
        """
        tries: list[_Try] = []
        while len(tries) < _ATTEMPTS and (not tries or self._may_retry(tries[-1][0])):
            pledged = tries[-1][0].terms.inputs if tries else ()
            try:
                application, offer = self._offer(deposit, pledged)
            except (RefusedError, InputError):
                if tries:
                    break
                raise
            journal = held.enter_context(closing(Journal(self.folder)))
            opening = (self.limits, journal.append, self.ask, self.waits)
            client = Client.open(self.chain, application, offer, *opening)
            tries.append((client, journal))
            message = f"The channel's file is {journal.path}. Waiting for the funding."
            if again := self._may_retry(client):
                message = f"The offer fell through; asking again. Keep {journal.path} for now."
            yield about(client.terms, "opening", message, file=str(journal.path), again=again)
        return tries

    def _abandon(self, client: Client, journal: Journal) -> Iterator[Event]:
        """See an earlier try to its end, quietly unless it costs a fee or was funded after all."""
        for event in _until_done(client, self.wait):
            is_void = client.channel.phase == "unfunded" or client.channel.ending == "NEVER_FUNDED"
            if event.name == "sent" or not is_void:
                yield replace(event, message=f"Of the earlier offer: {event.message}")
        last = conclude(client, journal)
        message = f"Of the earlier offer: {last.message}"
        if last.data["ending"] == "NEVER_FUNDED":
            message = f"The earlier offer is void, so {journal.path} has nothing to claim."
        yield replace(last, name="abandoned", message=message)

    def _may_retry(self, client: Client) -> bool:
        refusal = client.refusal
        passing = isinstance(refusal, ChannelError) and refusal.code in ("taken", "busy")
        return passing and not self.stopping

    def _offer(self, deposit: int, pledged: Sequence[Coin]) -> tuple[Application, Reply]:
        """An offer that the player approves. If any UTXOs are `pledged`, it spends no others."""
        chain, began = self.chain, time.monotonic()
        while True:
            free = spendable_coins(chain, self.wallet)
            coins = [coin for coin in free if not pledged or as_input(coin) in pledged]
            rate = congestion_rate(chain)
            application = Application(chain.network, self.wallet, coins, deposit, fee_rate=rate)
            asked = time.monotonic()
            try:
                offer = self.ask(application.request())
                terms = application.terms_in(offer, self.limits)
            except SilenceError as error:  # Nothing is signed yet, so nothing is undecided.
                raise InputError(str(error)) from None
            except ChannelError as error:
                if error.code != "busy" or asked - began > _BUSY_SECONDS or self.stopping:
                    raise
                while time.monotonic() - asked < _RETRY_SECONDS:
                    self.wait()
            else:
                self.approve(terms)
                if self.stopping:
                    raise RefusedError("no channel was opened")
                return application, offer

    def _until(self, client: Client, done: Callable[[], bool]) -> Iterator[Event]:
        def tick() -> Iterator[Event]:
            if self.stopping:
                client.leave()
            return client.tick()

        return poll_until_done(tick, done, self.wait)

    def _bets(
        self,
        client: Client,
        wagers: Iterable[Wager | None],
        stop_loss: int | None,
        persistent: bool,
    ) -> Iterator[Event]:
        terms, ticked_at = client.terms, time.monotonic()

        def settled() -> bool:
            return client.ready or client.leaving or client.channel.phase == "ended"

        for wager in wagers:
            if wager is None:
                self.wait()
            elif not self.stopping:
                try:
                    loss = terms.deposit - client.player.history.balance + wager.stake
                    if stop_loss is not None and loss > stop_loss:
                        raise RefusedError(
                            f"it could pass the stop-loss of {format_kas(stop_loss)}"
                        )
                    yield from client.bet(*wager)
                except (RefusedError, InputError) as error:
                    yield about(terms, "refused", f"This bet is not made: {error}.")
                    if not persistent:
                        return
            if self.stopping or not client.ready or time.monotonic() - ticked_at > _TICK_SECONDS:
                yield from self._until(client, settled)
                ticked_at = time.monotonic()
            if not client.ready:
                return


def _until_done(
    client: Client, wait: Wait, can_go: Callable[[], bool] = lambda: False
) -> Iterator[Event]:
    def tick() -> Iterator[Event]:
        yield from client.tick()
        if client.is_stranded():
            raise UndecidedError(
                "the funding's input is not on the chain, so nothing is locked; keep the file, and "
                "claim again if that UTXO comes back"
            )

    return poll_until_done(tick, lambda: client.done or can_go(), wait)


def conclude(client: Client, journal: Journal) -> Event:
    """Check the whole file once more, and write the receipt. The file stays, in case of a reorg."""
    receipt, proof = client.conclude(read_entries(journal.path))
    if proof.ending == "NEVER_FUNDED":
        return Event("finished", describe_proof(proof), proof.to_dict())
    path = journal.save_receipt(receipt)
    verdict = "Every bet and the ending are valid" if proof else f"Not verified: {proof.reason}"
    message = f"{describe_proof(proof)} {verdict}. The receipt is {path}."
    return Event("finished", message, proof.to_dict() | {"receipt": str(path)})


def finish(
    chain: Chain,
    path: Path,
    waits: Waits,
    wallet: Signer | None = None,
    *,
    stay: bool = False,
    wait: Wait = pause,
) -> Iterator[Event]:
    """End a channel from its file, with no help from the house.

    Unless told to `stay`, this raises `UndecidedError` once the rest is a long wait.
    """
    journal, entries = Journal.reopen(path)
    with closing(journal):
        client = Client.resume(chain, entries, journal.append, None, waits, wallet)
        began = client.now

        def can_go() -> bool:
            channel = client.channel
            since = max(began, channel.moved_at) if channel.phase != "unfunded" else began
            return not stay and client.now - since > waits.depth + waits.patience

        yield from _until_done(client, wait, can_go)
        if not client.done:
            raise UndecidedError(f"{_outlook(client, wallet)}; claim again later, or pass --wait")
        yield conclude(client, journal)


def _outlook(client: Client, wallet: Signer | None) -> str:
    channel = client.channel
    if channel.phase == "unfunded" and not wallet:
        return "the funding is not mined and may still be, unless your --key calls it off"
    if channel.phase == "claimed" and (left := (channel.deadline or 0) - client.now) > 0:
        return f"the house has about {duration(left)} to settle, and then the pot is yours"
    return "what was sent is not mined yet"
