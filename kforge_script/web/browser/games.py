"""What the table shows of a channel, with play money or real. Amounts reach the page as text."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

from kforge_script.dice import formulas
from kforge_script.dice.channel import (
    ChannelProof,
    ChannelTerms,
    Receipt,
    Result,
    SignedBet,
    Table,
    odds,
)
from kforge_script.dice.channel import verify as verify_channel
from kforge_script.dice.channel.bets import check_limits
from kforge_script.dice.channel.demo import PracticeTable
from kforge_script.dice.channel.history import Entry
from kforge_script.dice.channel.narration import describe_step
from kforge_script.dice.channel.terms import RESERVE
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.tx import SOMPI_PER_KAS, Transaction, format_kas, kas
from kforge_script.tx.amounts import typed_kas

View = dict[str, Any]

_CENT = SOMPI_PER_KAS // 100


def figure(sompi: int, sign: str = "") -> str:
    """Exact, with no unit, and with at least two decimals."""
    whole, _, fraction = f"{Decimal(sompi) / SOMPI_PER_KAS:{sign},.8f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}".replace("-", "−")


def _rounded(sompi: int, sign: str = "") -> str:
    """Cut to two decimals, unless that would leave nothing."""
    cents = abs(sompi) - abs(sompi) % _CENT or abs(sompi)
    return figure(cents if sompi > 0 else -cents, sign)


def _amount(name: str, text: str) -> int:
    if not text.strip():
        raise InputError(f"give a {name}")
    try:
        return typed_kas(text)
    except InputError as error:
        raise InputError(f"check the {name}: {error}") from None


def _roll_shown(roll: int) -> str:
    """From 0.00 to 99.99, rounded so that it is under a chance of two decimals just if it wins."""
    return f"{((roll + 1) * 10_000 - 1) // formulas.OUTCOMES / 100:.2f}"


def _chance_of(threshold: int) -> str:
    """The shortest percentage from which `odds` gives this threshold."""
    for places in (2, 3):
        scaled = -(-threshold * 100 * 10**places // formulas.OUTCOMES)
        if scaled * formulas.OUTCOMES // (100 * 10**places) == threshold:
            break
    return str(Decimal(scaled).scaleb(-places))


def _multiplier(stake: int, payout: int) -> str:
    return f"{payout * 10_000 // stake / 10_000:.4f}"


def _threshold_for(multiplier: str, edge_bps: int) -> int:
    multiplier = multiplier.strip().rstrip("xX×")
    try:
        if 1 < float(multiplier) < formulas.OUTCOMES:
            return formulas.threshold(Fraction(multiplier), edge_bps)
    except ValueError:
        pass
    raise InputError("the multiplier must be a number over 1, such as 2.5")


class TableGame(ABC):
    """`entries` are those of the channel's file, and `log` is what has happened on the chain."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.log: list[str] = []
        self.ending: tuple[Receipt, ChannelProof] | None = None
        self._terms: ChannelTerms | None = None
        self._results: list[Result] = []
        self._entries_read = self._results_sent = self._wins = self._wagered = 0
        self._last_bet: SignedBet | None = None

    @abstractmethod
    def place(self, stake: int, chance: str) -> None: ...

    @abstractmethod
    def cash_out(self) -> None: ...

    @property
    def terms(self) -> ChannelTerms:
        if not self.entries:
            raise RefusedError("no channel is open")
        self._terms = self._terms or ChannelTerms.read(Fields(self.entries[0]["terms"]))
        return self._terms

    @property
    def results(self) -> list[Result]:
        for entry in map(Fields, self.entries[self._entries_read :]):
            if entry.text("type") == "bet":
                self._last_bet = SignedBet.read(entry.child("bet"))
            elif entry.text("type") == "result" and self._last_bet:
                result = Result.of(self.terms.id, self._last_bet, entry.hex("houseSeed", 32))
                self._results.append(result)
                self._wins += result.won
                self._wagered += result.bet.stake
        self._entries_read = len(self.entries)
        return self._results

    def balance_after(self, bets: int | None = None) -> int:
        results = self.results
        bets = len(results) if bets is None else bets
        return results[bets - 1].balance if bets else self.terms.deposit

    def quote(self, stake: str, chance: str, multiplier: str | None = None) -> View:
        """What a bet would pay. If it cannot be made, `refusal` says why, and `field` where."""
        terms, quote, field = self.terms, View(), "chance" if multiplier is None else "multiplier"
        try:
            if multiplier is not None:
                chance = quote["chance"] = _chance_of(_threshold_for(multiplier, terms.edge_bps))
            quote["multiplier"] = _multiplier(kas(1), odds(terms.returns, kas(1), chance)[0])
            field = "stake"
            sompi = _amount("stake", stake)
            payout, threshold = odds(terms.returns, sompi, chance)
            quote["gain"] = _rounded(payout - sompi, "+")
            check_limits(terms, self.balance_after(), sompi, payout, threshold)
        except (InputError, RefusedError) as error:
            quote |= {"refusal": str(error), "field": field}
        return {"quote": quote}

    def scaled(self, stake: str, factor: float) -> View:
        sompi = max(1, min(self.balance_after(), int(typed_kas(stake) * Fraction(factor))))
        # Exactly three decimals could be read as thousands, so `typed_kas` would refuse them.
        return {"stake": re.sub(r"(\.\d{3})$", r"\g<1>0", figure(sompi).replace(",", ""))}

    def bet(self, stake: str, chance: str, stop_loss: str | None = None, since: int = 0) -> View:
        """The stop-loss counts from the balance after `since` bets, and is never passed."""
        sompi = _amount("stake", stake)
        if stop_loss is not None:
            loss = self.balance_after(since) - self.balance_after() + sompi
            if loss > (limit := _amount("stop-loss", stop_loss)):
                return {"stopped": f"another bet could pass the stop-loss of {format_kas(limit)}"}
        self.place(sompi, chance)
        return {}

    def explain(self, round: int) -> View:
        result = self.results[round - 1]
        bet, channel = result.bet, self.terms.id
        digest = formulas.roll_digest(channel, result.house_seed, bet.player_seed)
        return {
            "explained": self._row(result)
            | {
                "stake": figure(bet.stake),
                "gain": figure(result.balance - bet.balance, "+"),
                "channel": channel.hex(),
                "commitment": bet.house_commit.hex(),
                "playerSeed": bet.player_seed.hex(),
                "houseSeed": result.house_seed.hex(),
                "domain": formulas.ROLL_DOMAIN.decode(),
                "digest": digest.hex(),
                "number": f"{result.roll:,}",
                "threshold": f"{bet.threshold:,}",
            }
        }

    def receipt(self) -> View:
        receipt = self.ending[0] if self.ending else Receipt.of(self.entries, self.transactions())
        return self.download("receipt.json", receipt.to_json())

    @abstractmethod
    def transactions(self) -> list[Transaction]: ...

    def download(self, suffix: str, text: str) -> View:
        return {"download": {"name": f"channel-{self.terms.id.hex()[:16]}.{suffix}", "text": text}}

    def view(self) -> View:
        """Each bet is sent once: `rows` follow the first `kept` that the page holds."""
        kept, self._results_sent = self._results_sent, len(self.results)
        view: View = {"kept": kept, "rows": list(map(self._row, self.results[kept:]))}
        view["log"] = self.log
        if not self.entries:
            return view
        terms, balance = self.terms, self.ending[1].balance if self.ending else self.balance_after()
        view |= {
            "balance": _rounded(balance),
            "exactBalance": figure(balance),
            "profit": _rounded(balance - terms.deposit, "+"),
            "exactProfit": figure(balance - terms.deposit, "+"),
            "reserve": format_kas(RESERVE),
            "bets": f"{len(self.results):,}",
            "wins": f"{self._wins:,}",
            "wagered": _rounded(self._wagered),
            "edge": f"{terms.edge_bps / 100:g}%",
            "most": format_kas(terms.most),
        }
        if self.ending and self.ending[1].ending == "NEVER_FUNDED":
            view["unopened"] = True
        elif self.ending:
            proof = self.ending[1]
            verdict = "Every bet and the ending are valid." if proof else proof.reason
            view |= {"paid": figure(proof.channel.paid), "verdict": verdict}
            view["fees"] = format_kas(proof.channel.fees)
        return view

    def _row(self, result: Result) -> View:
        bet = result.bet
        return {
            "round": bet.round,
            "stake": _rounded(bet.stake),
            "chance": _chance_of(bet.threshold),
            "multiplier": _multiplier(bet.stake, bet.payout),
            "roll": _roll_shown(result.roll),
            "won": result.won,
            "gain": _rounded(result.balance - bet.balance, "+"),
            "plotted": (result.balance - self.terms.deposit) / SOMPI_PER_KAS,
        }


class Practice(TableGame):
    def __init__(self) -> None:
        rich = Table(max_backing=kas(100_000), total_backing=kas(100_000), most=kas(10_000))
        self._table = PracticeTable(kas(1_000), rich)
        super().__init__(self._table.entries)

    def place(self, stake: int, chance: str) -> None:
        self._table.bet(stake, chance)

    def cash_out(self) -> None:
        receipt = self._table.end()
        self.ending = receipt, verify_channel(receipt.history, receipt.transactions)
        self.log += (describe_step(self.terms, step) for step in self._table.channel.steps)

    def transactions(self) -> list[Transaction]:
        return [step.transaction for step in self._table.channel.steps]

    def view(self) -> View:
        return super().view() | {"stage": "finished" if self.ending else "playing", "mode": "play"}
