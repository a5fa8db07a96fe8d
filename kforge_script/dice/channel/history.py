"""What has passed between the two sides, as the player keeps it. It holds no secret."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from kforge_script.dice.channel.bets import Result, SignedBet, Voucher, check_bet
from kforge_script.dice.channel.builders import build_punish
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.terms import ChannelTerms
from kforge_script.dice.records import versioned
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields

HISTORY_FORMAT = 1

# So that a receipt stays within what `verify` reads.
MAX_BETS = 100_000

# One line of a channel's file: `channel` first, then `bet`, `result`, `close`, `claim` or `seen`.
Entry = dict[str, Any]


@dataclass(frozen=True)
class ChannelHistory:
    """`voucher` is the newest, and `unanswered` is the one bet that the player has signed on it.

    `since` is a block from before the funding.
    """

    terms: ChannelTerms
    voucher: Voucher
    since: bytes
    unanswered: SignedBet | None = None
    last: Result | None = None
    closing: bool = False
    claiming: bool = False

    @classmethod
    def begin(cls, entry: Fields) -> Self:
        versioned(entry, "channel's file", HISTORY_FORMAT)
        terms = ChannelTerms.read(entry.child("terms"))
        voucher = Voucher.read(entry.child("voucher"))
        _check_voucher(terms, voucher, 1, terms.deposit)
        return cls(terms, voucher, entry.hex("since", 32))

    def opening(self) -> Entry:
        """The first entry, for a history that has had no bet."""
        return {
            "format": HISTORY_FORMAT,
            "type": "channel",
            "terms": self.terms.to_dict(),
            "voucher": self.voucher.to_dict(),
            "since": self.since.hex(),
        }

    def after(self, entry: Fields) -> Self:
        """Check one more entry against every rule, and take it in."""
        match entry.text("type"):
            case "bet":
                return self.after_bet(SignedBet.read(entry.child("bet")))
            case "result":
                return self.after_result(entry)
            case "close":
                return replace(self, closing=True)
            case "claim":
                return replace(self, claiming=True)
            case "seen":  # a client's note of how far it has followed the chain
                return self
        raise InputError("an entry's type must be bet, result, close, claim or seen")

    @classmethod
    def replay(cls, entries: Iterable[Entry]) -> Iterator[Self]:
        """The history after each entry. An error names its entry."""
        history: Self | None = None
        for number, entry in enumerate(map(Fields, entries), 1):
            try:
                history = history.after(entry) if history else cls.begin(entry)
            except (InputError, RefusedError) as error:
                kind = InputError if isinstance(error, InputError) else RefusedError
                raise kind(f"entry {number:,} of the channel's file: {error}") from None
            yield history
        if history is None:
            raise InputError("the channel's file is empty")

    def after_bet(self, bet: SignedBet) -> Self:
        if self.unanswered:
            raise RefusedError(f"round {self.voucher.round} has a bet already")
        check_bet(self.terms, self.voucher.data, bet)
        return replace(self, unanswered=bet)

    def after_result(self, entry: Fields) -> Self:
        house_seed, voucher = entry.hex("houseSeed", 32), Voucher.read(entry.child("voucher"))
        if not self.unanswered:
            raise RefusedError(f"round {self.voucher.round} has no bet to answer")
        result = Result.of(self.terms.id, self.unanswered, house_seed)
        _check_voucher(self.terms, voucher, self.voucher.round + 1, result.balance)
        return replace(self, voucher=voucher, unanswered=None, last=result)

    def after_voucher(self, entry: Fields) -> Self:
        """Skip ahead to a `result` entry's voucher, for a watcher, who needs no bets."""
        voucher = Voucher.read(entry.child("voucher"))
        _check_voucher(self.terms, voucher, voucher.round, voucher.balance)
        return replace(self, voucher=voucher)

    @property
    def balance(self) -> int:
        return self.voucher.balance

    @property
    def ending(self) -> bool:
        return self.closing or self.claiming

    def punishment(self, channel: Channel) -> Duty | None:
        """All that a watcher has to do."""
        if channel.phase != "noticed" or self.voucher.round <= -channel.floor:
            return None
        build = partial(build_punish, channel, self.voucher)
        return Duty("PUNISH", build, channel.deadline, self.terms.pot)


def last_of(kind: str, entries: Sequence[Entry]) -> Fields | None:
    return next((each for each in map(Fields, reversed(entries)) if each.get("type") == kind), None)


def _check_voucher(terms: ChannelTerms, voucher: Voucher, round: int, balance: int) -> None:
    if not voucher.is_signed_by(terms.house, terms.id):
        raise RefusedError(f"the house did not sign the voucher of round {round}")
    if (voucher.round, voucher.balance) != (round, balance):
        raise RefusedError(
            f"the voucher must be for round {round} and {balance:,} sompi, "
            f"and is for round {voucher.round} and {voucher.balance:,}"
        )
