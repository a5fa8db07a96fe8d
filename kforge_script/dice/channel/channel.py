"""What the chain has done to a channel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from kforge_script.build.fees import Rate
from kforge_script.chain.interface import replace_coins
from kforge_script.dice.channel.bets import SignedBet
from kforge_script.dice.channel.terms import RESERVE, SETTLEMENT_FEE, ChannelTerms
from kforge_script.dice.room_file import stored_transaction
from kforge_script.errors import RefusedError
from kforge_script.formats import Fields, write_transaction
from kforge_script.tx import Coin, Outpoint, ScriptPublicKey, Transaction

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
    block: bytes | None = None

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
    """A trail for `chain.Follower`, which starts at the funding's input number `root`.

    Where the first steps are not to be had, `found` is a UTXO of the channel and its floor.
    """

    terms: ChannelTerms
    steps: tuple[Step, ...] = ()
    root: int = 0
    found: tuple[Coin, int] | None = None

    @property
    def phase(self) -> Phase:
        if self.steps:
            return _PHASES.get(self.steps[-1].branch, "ended")
        if self.found:
            return "claimed" if self.floor > 0 else "noticed" if self.floor else "open"
        return "unfunded"

    @property
    def ending(self) -> Branch | None:
        return self.steps[-1].branch if self.phase == "ended" else None

    @property
    def floor(self) -> int:
        """The script's state: 0, the round claimed, or minus the round noticed."""
        if not self.steps:
            return self.found[1] if self.found else 0
        last = self.steps[-1]
        if last.branch == "CLAIM":
            return last.bet.round
        return -last.bet.round - 1 if last.branch == "NOTICE" else 0

    @property
    def coin(self) -> Coin | None:
        """The UTXO whose spend is the next step. An address would show copies of the channel."""
        if not self.steps:
            return self.found[0] if self.found else self.terms.spent[self.root]
        last = self.steps[-1]
        return last.transaction.coin(0, last.daa_score) if last.branch in _PHASES else None

    @property
    def outpoint(self) -> Outpoint | None:
        return coin.outpoint if (coin := self.coin) else None

    @property
    def utxo(self) -> Coin:
        """The UTXO that the channel's script locks."""
        if self.phase == "unfunded" or not (coin := self.coin):
            raise RefusedError(f"a channel that is {self.phase} has no UTXO")
        return coin

    @property
    def moved_at(self) -> int:
        """The DAA score of the last step."""
        return self.steps[-1].daa_score if self.steps else self.utxo.daa_score or 0

    @property
    def deadline(self) -> int | None:
        """The DAA score after which a claim can be forfeited, or a notice settled."""
        wait = {"claimed": self.terms.window, "noticed": self.terms.grace}.get(self.phase)
        return wait and self.moved_at + wait

    def is_deep(self, now: int, depth: int) -> bool:
        return self.phase != "unfunded" and now - self.moved_at >= depth

    @property
    def paid(self) -> int:
        """What the ending paid the player."""
        return self._gain(self.terms.payee, 0)

    @property
    def player_profit(self) -> int:
        return self._gain(self.terms.payee, self.terms.deposit + RESERVE + self.terms.fee)

    @property
    def house_profit(self) -> int:
        return self._gain(self.terms.anchor.script, self.terms.backing + RESERVE)

    def _gain(self, script: ScriptPublicKey, brought: int) -> int:
        """What the ending paid a side, less what it brought. Until then, nothing."""
        if self.ending in (None, "NEVER_FUNDED"):
            return 0
        outputs = self.steps[-1].transaction.outputs
        return sum(each.amount for each in outputs if each.script == script) - brought

    @property
    def fees(self) -> int:
        """What the player has paid: every fee, but a flat `SETTLEMENT_FEE` for a SETTLE.

        It goes by what is left of the UTXO, as a node may have pruned the first steps.
        """
        if self.phase == "unfunded" or self.ending == "NEVER_FUNDED":
            return 0
        brought = self.terms.fee + self.terms.amount
        if not self.ending:
            return brought - self.utxo.amount
        last = self.steps[-1].transaction
        held = sum(coin.amount for coin in last.coins or ())
        return brought - held + (SETTLEMENT_FEE if self.ending == "SETTLE" else last.fee or 0)

    def after(self, tx: Transaction, daa_score: int = 0, block: bytes | None = None) -> Self:
        """The channel once this transaction is mined. An unrelated one changes nothing."""
        spent = {each.outpoint for each in tx.inputs}
        branch: Branch
        if self.phase != "unfunded":
            if self.outpoint not in spent:
                return self
            branch, tx = self._branch_of(tx), tx.with_input(0, coin=self.utxo)
        elif spent.isdisjoint(coin.outpoint for coin in self.terms.spent):
            return self
        elif tx.id == self.terms.funding().id:
            branch, tx = "FUNDING", replace_coins(tx, self.terms.spent)
        else:
            branch = "NEVER_FUNDED"
        return replace(self, steps=(*self.steps, Step(branch, tx, daa_score, block)))

    def rewound(self, steps: int) -> Self:
        return replace(self, steps=self.steps[:steps])

    def steps_record(self) -> list[dict[str, Any]]:
        return [
            {
                "transaction": write_transaction(step.transaction),
                "daaScore": step.daa_score,
                "block": step.block and step.block.hex(),
            }
            for step in self.steps
        ]

    def with_steps(self, record: Fields | None) -> Self:
        """The channel after the `steps` that `steps_record` gave."""
        channel = self
        for step in record.children("steps", 4) if record else ():
            tx, block = stored_transaction(step.child("transaction")), step.hex("block", 32, b"")
            channel = channel.after(tx, step.integer("daaScore"), block or None)
        return channel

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
