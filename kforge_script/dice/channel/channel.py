"""What the chain has done to a channel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from kforge_script.build.fees import Rate
from kforge_script.dice.channel.bets import SignedBet
from kforge_script.dice.channel.terms import ChannelTerms
from kforge_script.errors import RefusedError
from kforge_script.tx import Coin, Outpoint, Transaction

Phase = Literal["unfunded", "open", "claimed", "noticed", "ended"]

# NEVER_FUNDED is any other spend of one of the funding's inputs.
Branch = Literal[
    "FUNDING", "NEVER_FUNDED", "CLOSE", "CLAIM", "NOTICE", "SETTLE", "FORFEIT", "PUNISH"
]

_PHASES: dict[Branch, Phase] = {"FUNDING": "open", "CLAIM": "claimed", "NOTICE": "noticed"}


class Step(NamedTuple):
    branch: Branch
    transaction: Transaction
    daa_score: int

    @property
    def bet(self) -> SignedBet:
        """The bet that a CLAIM, a NOTICE or a SETTLE shows."""
        _, _, signature, data, _ = self.transaction.witness(0)
        return SignedBet(data, signature)

    @property
    def house_seed(self) -> bytes:
        """The seed that a NOTICE or a SETTLE shows."""
        return self.transaction.witness(0)[1]


class Duty(NamedTuple):
    """A transaction that one side should now see mined.

    `build` takes a fee rate, or None for the least, and never pays more than its branch allows.
    `at_stake` is lost if the DAA score passes `deadline` first.
    """

    branch: Branch
    build: Callable[[Rate | None], Transaction]
    deadline: int | None = None
    at_stake: int = 0


@dataclass(frozen=True, slots=True)
class Channel:
    """`floor` is the script's state: 0, the round claimed, or minus the round noticed."""

    terms: ChannelTerms
    steps: tuple[Step, ...] = ()
    floor: int = 0

    @property
    def phase(self) -> Phase:
        return _PHASES.get(self.steps[-1].branch, "ended") if self.steps else "unfunded"

    @property
    def outpoints(self) -> list[Outpoint]:
        """Those whose spend is the next step. An address would show copies of the channel too."""
        if not self.steps:
            return [coin.outpoint for coin in (self.terms.anchor, *self.terms.inputs)]
        return [] if self.phase == "ended" else [Outpoint(self.steps[-1].transaction.id, 0)]

    @property
    def coin(self) -> Coin:
        if self.phase in ("unfunded", "ended"):
            raise RefusedError(f"a channel that is {self.phase} has no UTXO")
        return self.steps[-1].transaction.coin(0, self.steps[-1].daa_score)

    @property
    def deadline(self) -> int | None:
        """The DAA score after which a claim can be forfeited, or a notice settled."""
        wait = {"claimed": self.terms.window, "noticed": self.terms.grace}.get(self.phase)
        return wait and self.steps[-1].daa_score + wait

    def is_deep(self, now: int, depth: int) -> bool:
        return bool(self.steps) and now - self.steps[-1].daa_score >= depth

    @property
    def paid(self) -> int:
        """What the ending paid the player."""
        if self.phase != "ended" or self.steps[-1].branch == "NEVER_FUNDED":
            return 0
        outputs = self.steps[-1].transaction.outputs
        return sum(each.amount for each in outputs if each.script == self.terms.payee)

    @property
    def fees(self) -> int:
        """Of the funding and all that followed it, whoever paid them."""
        return sum(s.transaction.fee or 0 for s in self.steps if s.branch != "NEVER_FUNDED")

    def after(self, tx: Transaction, daa_score: int = 0) -> Self:
        """The channel once this transaction is mined. An unrelated one changes nothing."""
        spent = {each.outpoint for each in tx.inputs}
        if spent.isdisjoint(self.outpoints):
            return self
        if not self.steps:
            if tx.id != (funding := self.terms.funding()).id:
                return replace(self, steps=(Step("NEVER_FUNDED", tx, daa_score),))
            inputs = [
                replace(a, coin=b.coin) for a, b in zip(tx.inputs, funding.inputs, strict=True)
            ]
            step = Step("FUNDING", replace(tx, inputs=tuple(inputs)), daa_score)
            return replace(self, steps=(step,))
        step = Step(self._branch_of(tx), tx.with_input(0, coin=self.coin), daa_score)
        floor = self.floor
        if step.branch in _PHASES:
            floor = step.bet.round if step.branch == "CLAIM" else -step.bet.round - 1
        return replace(self, steps=(*self.steps, step), floor=floor)

    def _branch_of(self, tx: Transaction) -> Branch:
        """As the script tells them apart."""
        match [len(item) for item in tx.witness(0)[:-1]]:
            case [_]:
                return "FORFEIT"
            case [_, 65]:
                return "CLOSE"
            case [_, _]:
                return "PUNISH"
            case [_, 32, _, SignedBet.SIZE]:
                return "SETTLE" if self.floor else "NOTICE"
            case [_, _, _, SignedBet.SIZE]:
                return "CLAIM"
        raise RefusedError(f"transaction {tx.id.hex()} takes no branch of the channel")
