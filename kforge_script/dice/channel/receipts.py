"""A channel's receipt: every bet and every transaction, in one public document."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from kforge_script.dice.channel.bets import Result, SignedBet, Voucher
from kforge_script.dice.channel.history import MAX_BETS, Entry, History
from kforge_script.dice.records import versioned
from kforge_script.dice.room_file import stored_transaction
from kforge_script.errors import RefusedError
from kforge_script.formats import Fields, write_transaction
from kforge_script.tx import Transaction, format_kas

RECEIPT_FORMAT = 1
MAX_RECEIPT_SIZE = 1_000 * MAX_BETS


@dataclass(frozen=True)
class Receipt:
    """Every bet in it has been checked. `verify` checks the transactions."""

    history: History
    opening: Entry
    bets: Sequence[dict[str, Any]]
    transactions: Sequence[Transaction]

    @classmethod
    def of(cls, entries: Iterable[Entry], transactions: Sequence[Transaction] = ()) -> Self:
        """From all that a player has saved."""
        histories = History.replay(entries)
        history = next(histories)
        opening, bets = history.opening(), list[dict[str, Any]]()
        for history in histories:
            if history.voucher.round - 1 > len(bets):
                bets.append(_last_bet(history))
        return cls(history, opening, bets, transactions)

    def last_results(self, count: int) -> list[Result]:
        return [
            Result(SignedBet.read(row.child("bet")), row.hex("houseSeed", 32), row.integer("roll"))
            for row in map(Fields, self.bets[-count:])
        ]

    def to_dict(self) -> dict[str, Any]:
        unanswered = self.history.unanswered
        return {
            "format": RECEIPT_FORMAT,
            "channelId": self.history.terms.id.hex(),
            "channel": self.opening,
            "bets": list(self.bets),
            "unanswered": unanswered and unanswered.to_dict(),
            "transactions": [write_transaction(tx) for tx in self.transactions],
        }

    @classmethod
    def read(cls, fields: Fields) -> Self:
        """A bet that breaks a rule, or is not what its signed bytes say, raises `RefusedError`."""
        versioned(fields, "channel's receipt", RECEIPT_FORMAT)
        history = History.begin(fields.child("channel"))
        if fields.hex("channelId", 32) != history.terms.id:
            raise RefusedError("the channel's id is not the one that its terms give")
        opening, bets = history.opening(), []
        for each in fields.children("bets", MAX_BETS):
            try:
                history = _after_round(history, each)
            except RefusedError as error:
                raise RefusedError(f"{each.path}: {error}") from None
            bets.append(_last_bet(history))
        if unanswered := fields.optional("unanswered"):
            history = history.after_bet(SignedBet.read(unanswered))
        transactions = [stored_transaction(each) for each in fields.children("transactions", 16)]
        return cls(history, opening, bets, transactions)


def _after_round(history: History, row: Fields) -> History:
    history = history.after_bet(SignedBet.read(row.child("bet")))
    history = history.after_result(row.hex("houseSeed", 32), Voucher.read(row.child("voucher")))
    assert history.last
    for name, value in history.last.to_dict().items():
        if (row.flag(name) if name == "won" else row.integer(name)) != value:
            raise RefusedError(f"by the signed bytes, {_stated(name, value)}")
    return history


def _stated(name: str, value: int) -> str:
    if name == "won":
        return f"it was {'won' if value else 'lost'}"
    return f"its {name} is {format_kas(value) if name in ('stake', 'payout', 'balance') else value}"


def _last_bet(history: History) -> dict[str, Any]:
    assert history.last
    return {
        **history.last.to_dict(),
        "bet": history.last.bet.to_dict(),
        "houseSeed": history.last.house_seed.hex(),
        "voucher": history.voucher.to_dict(),
    }
