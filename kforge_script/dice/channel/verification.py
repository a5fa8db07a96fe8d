"""The proof that a stranger can do: that a channel's ending paid what its bets came to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kforge_script.dice.channel.bets import Result
from kforge_script.dice.channel.channel import Channel
from kforge_script.dice.channel.history import ChannelHistory
from kforge_script.dice.channel.terms import RESERVE, as_input
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.rules import check
from kforge_script.tx import Transaction, format_kas


@dataclass(frozen=True)
class ChannelProof:
    """`valid` is None where the evidence cannot decide. `channel` goes as far as was proven.

    `settled` is the result of a bet that the house answered on the chain.
    """

    valid: bool | None
    history: ChannelHistory
    channel: Channel
    settled: Result | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.valid is True

    @property
    def ending(self) -> str | None:
        return self.channel.ending

    @property
    def bets(self) -> int:
        return self.history.voucher.round - 1 + bool(self.settled)

    @property
    def balance(self) -> int:
        """The player's, in the end. A house that is forfeited or punished loses the whole pot."""
        if self.ending in ("FORFEIT", "PUNISH"):
            return self.history.terms.pot
        return self.settled.balance if self.settled else self.history.balance

    def to_dict(self) -> dict[str, Any]:
        return {
            "channelId": self.history.terms.id.hex(),
            "valid": self.valid,
            "reason": self.reason,
            "bets": self.bets,
            "deposit": self.history.terms.deposit,
            "balance": self.balance,
            "paid": self.channel.paid,
            "fees": self.channel.fees,
            "profit": self.channel.player_profit,
            "ending": self.ending,
            "transactionIds": [step.transaction.id.hex() for step in self.channel.steps],
        }


def verify(history: ChannelHistory, transactions: Sequence[Transaction]) -> ChannelProof:
    """Follow the outpoints from the funding, run every script, and check what was paid.

    A `ChannelHistory` has checked each of its bets. The transactions may come in any order.
    """
    channel, left = Channel(history.terms), list(dict.fromkeys(transactions))
    settled = None
    try:
        while rivals := [tx for tx in left if channel.after(tx) is not channel]:
            channel = _advanced(channel, rivals)
            left = [tx for tx in left if tx not in rivals]
        if left:
            raise RefusedError(f"transaction {left[0].id.hex()} is no step of this channel")
        settled = _settled_bet(history, channel)
        _check_ending(history, channel, settled.balance if settled else history.balance)
    except UndecidedError as error:
        return ChannelProof(None, history, channel, settled, str(error))
    except (RefusedError, InputError) as error:
        return ChannelProof(False, history, channel, settled, str(error))
    return ChannelProof(True, history, channel, settled)


def _advanced(channel: Channel, rivals: Sequence[Transaction]) -> Channel:
    for tx in rivals:
        step = channel.after(tx).steps[-1]
        if step.branch == "NEVER_FUNDED":
            if tx.outputs and tx.outputs[0].script == channel.terms.covenant().lock:
                raise RefusedError(f"transaction {tx.id.hex()} is not the funding of these terms")
            continue  # It proves nothing of the bets, and its other inputs are not ours to know.
        for given, known in zip(tx.inputs, step.transaction.inputs, strict=True):
            if given.coin and known.coin and as_input(given.coin) != as_input(known.coin):
                raise RefusedError(f"transaction {tx.id.hex()} misstates the UTXO that it spends")
        report = check(step.transaction)
        if faults := [each for each in report.problems if each.kind == "consensus"]:
            raise RefusedError(f"transaction {tx.id.hex()} is invalid: {faults[0].message}")
        if tx.incomplete or not step.transaction.coins:
            raise RefusedError(f"transaction {tx.id.hex()} is incomplete")
    if len({tx.id for tx in rivals}) > 1:
        raise UndecidedError(
            "two transactions spend one UTXO, and files cannot show which was mined"
        )
    return channel.after(rivals[0])


def _settled_bet(history: ChannelHistory, channel: Channel) -> Result | None:
    bet = history.unanswered
    for step in channel.steps:
        if step.branch in ("CLAIM", "NOTICE", "SETTLE") and step.bet.round > history.voucher.round:
            raise RefusedError(f"the chain shows round {step.bet.round}, so bets are missing here")
        if bet and bet.stake and step.branch == "SETTLE" and step.bet.data == bet.data:
            return Result.of(history.terms.id, bet, step.house_seed)
    return None


def _check_ending(history: ChannelHistory, channel: Channel, balance: int) -> None:
    terms, branch = history.terms, channel.ending
    if branch == "NEVER_FUNDED" and history.voucher.round > 1:
        raise RefusedError("the bets were made on a channel that was never funded")
    if branch not in ("CLOSE", "SETTLE"):
        return
    tx = channel.steps[-1].transaction
    beside = terms.pot + RESERVE + (tx.fee or 0) if branch == "CLOSE" else terms.backed
    held = sum(coin.amount for coin in tx.coins or ())
    if (paid := tx.outputs[0].amount - (held - beside)) != balance:
        amounts = f"{format_kas(paid)}, and the bets here come to {format_kas(balance)}"
        raise RefusedError(f"the {branch} pays a balance of {amounts}")
