"""A channel's receipt: every bet and every transaction, in one public document."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from kforge_script.dice.channel.bets import Result, SignedBet, Voucher
from kforge_script.dice.channel.history import MAX_BETS, ChannelHistory, Entry
from kforge_script.dice.records import versioned
from kforge_script.dice.room_file import stored_transaction
from kforge_script.errors import RefusedError
from kforge_script.formats import Fields, write_transaction
from kforge_script.tx import Transaction, format_kas

RECEIPT_FORMAT = 1
MAX_RECEIPT_SIZE = 1_000 * MAX_BETS

# A bet's result, and the voucher that came with it.
_Answered = tuple[Result, Voucher]


@dataclass(frozen=True)
class Receipt:
    """Every bet in it has been checked. `verify` checks the transactions."""

    history: ChannelHistory
    opening: Entry
    bets: Sequence[_Answered]
    transactions: Sequence[Transaction]

    @classmethod
    def of(cls, entries: Iterable[Entry], transactions: Sequence[Transaction] = ()) -> Self:
        """From all that a player has saved."""
        histories = ChannelHistory.replay(entries)
        history = next(histories)
        opening, bets = history.opening(), list[_Answered]()
        for history in histories:
            if history.last and history.last.bet.round > len(bets):
                bets.append((history.last, history.voucher))
        return cls(history, opening, bets, transactions)

    def to_dict(self) -> dict[str, Any]:
        unanswered = self.history.unanswered
        return {
            "format": RECEIPT_FORMAT,
            "channelId": self.history.terms.id.hex(),
            "channel": self.opening,
            "bets": [_row(*each) for each in self.bets],
            "unanswered": unanswered and unanswered.to_dict(),
            "transactions": [write_transaction(tx) for tx in self.transactions],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1) + "\n"

    @classmethod
    def read(cls, fields: Fields) -> Self:
        """A bet that breaks a rule, or is not what its signed bytes say, raises `RefusedError`."""
        versioned(fields, "channel's receipt", RECEIPT_FORMAT)
        history = ChannelHistory.begin(fields.child("channel"))
        if fields.hex("channelId", 32) != history.terms.id:
            raise RefusedError("the channel's id is not the one that its terms give")
        opening, bets = history.opening(), []
        for each in fields.children("bets", MAX_BETS):
            try:
                history, result = _after_round(history, each)
            except RefusedError as error:
                raise RefusedError(f"{each.path}: {error}") from None
            bets.append((result, history.voucher))
        if unanswered := fields.optional("unanswered"):
            history = history.after_bet(SignedBet.read(unanswered))
        transactions = [stored_transaction(each) for each in fields.children("transactions", 16)]
        return cls(history, opening, bets, transactions)


def _after_round(history: ChannelHistory, row: Fields) -> tuple[ChannelHistory, Result]:
    history = history.after_bet(SignedBet.read(row.child("bet"))).after_result(row)
    assert history.last
    for name, value in history.last.to_dict().items():
        if (row.flag(name) if name == "won" else row.integer(name)) != value:
            raise RefusedError(f"by the signed bytes, {_stated(name, value)}")
    return history, history.last


def _stated(name: str, value: int) -> str:
    if name == "won":
        return f"it was {'won' if value else 'lost'}"
    return f"its {name} is {format_kas(value) if name in ('stake', 'payout', 'balance') else value}"


def _row(result: Result, voucher: Voucher) -> dict[str, Any]:
    signed = {"bet": result.bet.to_dict(), "houseSeed": result.house_seed.hex()}
    return result.to_dict() | signed | {"voucher": voucher.to_dict()}
