"""The player's side of a channel, as a state machine with no input or output.

A method that makes a request returns it, and its twin takes the house's reply. Whatever must
outlast a crash has gone to `save` before a request is returned.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from math import ceil
from typing import Self

from kforge_script.build import Signature, pay, prepare
from kforge_script.build.fees import Rate
from kforge_script.dice.channel import builders
from kforge_script.dice.channel.bets import (
    Result,
    SignedBet,
    Voucher,
    bet_data,
    check_limits,
    odds,
    voucher_data,
)
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.history import MAX_BETS, ChannelHistory, Entry
from kforge_script.dice.channel.messages import Message, message, read_reply
from kforge_script.dice.channel.terms import (
    MAX_INPUTS,
    RESERVE,
    ChannelTerms,
    as_input,
    input_record,
)
from kforge_script.dice.narration import duration
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.rules import RejectedError, check
from kforge_script.tx import (
    Address,
    Coin,
    PrivateKey,
    ScriptPublicKey,
    Signer,
    Transaction,
    format_kas,
)
from kforge_script.tx.mass import MINIMUM_FEE_RATE, output_mass, p2pk_input_mass

# In grams: the house's input and change, and what a P2SH output weighs over a P2PK.
_HOUSE_MASS = p2pk_input_mass(0).compute + output_mass(35).compute

Reply = Message | str | bytes
Save = Callable[[Entry], object]


@dataclass(frozen=True)
class Limits:
    """The worst terms that a player takes. The waits are in DAA score."""

    max_edge_bps: int = 500
    min_grace: int = 216_000
    max_window: int = 1_728_000
    house: Address | None = None

    def check(self, terms: ChannelTerms) -> None:
        if self.house and self.house.script != terms.anchor.script:
            fault = f"the house is {Address.of(terms.anchor.script, terms.network)}"
        elif terms.edge_bps > self.max_edge_bps:
            fault = f"the edge is {terms.edge_bps} basis points, over {self.max_edge_bps}"
        elif terms.grace < self.min_grace:
            fault = f"you would have only {duration(terms.grace)} to answer a notice"
        elif terms.window > self.max_window:
            fault = f"the house could hold your money for {duration(terms.window)}"
        else:
            return
        raise RefusedError(f"the house's offer is refused: {fault}")


class Application:
    """A channel that has been asked for. Until `accept`, nothing binds the player."""

    def __init__(
        self,
        network: str,
        wallet: Signer,
        coins: Iterable[Coin],
        deposit: int | None,
        *,
        payee: Address | None = None,
        fee_rate: Rate | None = None,
    ) -> None:
        """`coins` must be confirmed, and a `deposit` of None takes all that they hold.

        The change and the channel's ending go to `payee`, or else back to the wallet.
        """
        self._network, self.wallet = network, wallet
        own = ScriptPublicKey.pay_to_key(wallet.public)
        self._payee = payee.on(network).script if payee else own
        self._secret = os.urandom(32)
        self._key = PrivateKey(self._secret)
        # The wallet's part of the funding, priced as a payment of its own.
        extra = ceil(_HOUSE_MASS * max(fee_rate or 0, MINIMUM_FEE_RATE))
        part = [] if deposit is None else [pay(own, deposit + RESERVE + extra)]
        trial = prepare(
            [], part, payer=wallet, coins=coins, change=self._payee, fee_rate=fee_rate
        ).transaction
        self._inputs = tuple(map(as_input, trial.coins or ()))
        self._fee = (trial.fee or 0) + extra
        self._deposit = trial.outputs[0].amount - RESERVE - extra
        if self._deposit <= 0:
            raise RefusedError(
                f"nothing is left to deposit beside a reserve of {format_kas(RESERVE)}"
            )
        if len(self._inputs) > MAX_INPUTS:
            raise RefusedError(f"a deposit takes at most {MAX_INPUTS} UTXOs; merge yours first")

    def request(self) -> Message:
        return message(
            "open",
            network=self._network,
            player=self._key.public.hex(),
            payee=str(Address.of(self._payee, self._network)),
            deposit=self._deposit,
            inputs=[input_record(coin, self._network) for coin in self._inputs],
            fee=self._fee,
        )

    def terms_in(self, offer: Reply, limits: Limits) -> ChannelTerms:
        """Check the house's offer, to show it before accepting."""
        terms = ChannelTerms.read(read_reply(offer, "offer").child("terms"))
        asked = replace(
            terms,
            network=self._network,
            inputs=self._inputs,
            fee=self._fee,
            player=self._key.public,
            payee=self._payee,
            deposit=self._deposit,
        )
        if terms != asked:
            raise RefusedError("the house's offer is not for the channel that was asked for")
        limits.check(terms)
        return terms

    def accept(
        self, offer: Reply, limits: Limits, since: bytes, save: Save
    ) -> tuple["Player", Message]:
        """Save voucher 1 and the channel's new key, and only then sign.

        `since` is the newest block of the player's node.
        """
        terms, fields = self.terms_in(offer, limits), read_reply(offer, "offer")
        opening = ChannelHistory(terms, Voucher.read(fields.child("voucher")), since).opening()
        history = ChannelHistory.begin(Fields(opening))
        # With bet 0 the house can leave a channel in which the player never bets.
        bet = bet_data(voucher_data(0, terms.deposit, fields.hex("houseCommit", 32)))
        save(opening | {"key": self._secret.hex()})
        funding, indices = terms.funding(), range(1, len(terms.inputs) + 1)
        return Player(history, self._key, save), message(
            "fund",
            channel=terms.id.hex(),
            bet=SignedBet.sign(terms.id, bet, self._key).to_dict(),
            signatures=[Signature(self.wallet).make(funding, i).hex() for i in indices],
        )


class Player:
    def __init__(self, history: ChannelHistory, key: Signer, save: Save) -> None:
        if key.public != history.terms.player:
            raise InputError("this is not the player's key for this channel")
        self.history, self.terms = history, history.terms
        self._key, self._save = key, save
        self._close: Transaction | None = None
        self.signed_close: Transaction | None = None
        self.asked_to_close = False

    @classmethod
    def restore(cls, entries: Sequence[Entry], save: Save) -> Self:
        """The player as it stood when it saved the last of these."""
        (history,) = deque(ChannelHistory.replay(entries), maxlen=1)
        return cls(history, PrivateKey(Fields(entries[0]).hex("key", 32)), save)

    def _record(self, entry: Entry) -> None:
        history = self.history.after(Fields(entry))
        self._save(entry)
        self.history = history

    def _request(self, kind: str, **fields: object) -> Message:
        return message(kind, channel=self.terms.id.hex(), **fields)

    def status(self) -> Message:
        return self._request("status")

    def is_ready(self, reply: Reply) -> bool:
        """Whether the house has seen the funding reach depth, and so takes bets."""
        fields = read_reply(reply, "status")
        self.asked_to_close |= fields.flag("closing")
        return fields.flag("ready")

    def bet(self, stake: int, chance: Decimal | int | str) -> Message:
        """Call this only once the funding is deep on the player's own node."""
        history, terms = self.history, self.terms
        if history.ending:
            raise RefusedError("the channel is ending, and takes no more bets")
        if history.unanswered:
            raise RefusedError("the last bet has no answer yet; send it again, or claim")
        if history.voucher.round > MAX_BETS:
            raise RefusedError(f"a channel holds {MAX_BETS:,} bets at most")
        payout, threshold = odds(terms.returns, stake, chance)
        check_limits(terms, history.balance, stake, payout, threshold)
        self._sign_bet(bet_data(history.voucher.data, stake, payout, threshold, os.urandom(32)))
        return self.repeat()

    def _sign_bet(self, data: bytes) -> None:
        self._record(
            {"type": "bet", "bet": SignedBet.sign(self.terms.id, data, self._key).to_dict()}
        )

    def repeat(self) -> Message:
        """The unanswered bet again. With two bets for one round, the house could choose."""
        if not self.history.unanswered or self.history.ending:
            raise RefusedError("no bet is waiting for an answer")
        return self._request("bet", bet=self.history.unanswered.to_dict())

    def result(self, reply: Reply) -> Result:
        """Check the seed and the next voucher. If this raises, `repeat` or `claim`."""
        fields = read_reply(reply, "result")
        if self.history.ending:
            raise RefusedError("the answer came after the bet was claimed")
        seed, voucher = fields.hex("houseSeed", 32), Voucher.read(fields.child("voucher"))
        self.asked_to_close |= fields.flag("closing")
        self._record({"type": "result", "houseSeed": seed.hex(), "voucher": voucher.to_dict()})
        assert self.history.last
        return self.history.last

    def close(self, channel: Channel, fee_rate: Rate | None = None) -> Message:
        if self.history.unanswered or self.history.claiming:
            raise RefusedError("a channel with an unanswered bet ends by a claim")
        fee = builders.close_fee(channel, self.history.balance, fee_rate)
        draft = builders.draft_close(channel, self.history.balance, fee)
        if not self.history.closing:
            self._record({"type": "close"})
        signature = Signature(self._key).make(draft, 0)
        self._close = draft.with_witness(0, 1, signature)
        voucher = self.history.voucher.to_dict()
        return self._request("close", voucher=voucher, fee=fee, signature=signature.hex())

    def closed(self, reply: Reply) -> Transaction:
        """The finished close. If this raises, or the close is not mined soon, `claim`."""
        signature = read_reply(reply, "closed").hex("signature", 65)
        if self._close is None:
            raise RefusedError("no close was asked for")
        tx = self._close.with_witness(0, 0, signature)
        if faults := check(tx).faults:
            raise RejectedError(tx, faults)
        self.signed_close = tx
        return tx

    def claim(self) -> None:
        """Leave without the house's help. From here on, `duty` does the rest."""
        if not self.history.unanswered:
            self._sign_bet(bet_data(self.history.voucher.data))
        if not self.history.claiming:
            self._record({"type": "claim"})

    def duty(self, channel: Channel, now: int, wallet: Signer | None = None) -> Duty | None:
        """What to send at this DAA score. Only calling off a funding needs the wallet's key."""
        if channel.phase in ("claimed", "noticed"):
            self.claim()
        history, terms = self.history, self.terms
        if punishment := history.punishment(channel):
            return punishment
        if channel.phase == "unfunded" and history.claiming and wallet:
            return Duty("NEVER_FUNDED", partial(builders.build_cancel, terms, wallet))
        if channel.phase in ("open", "noticed") and history.claiming and history.unanswered:
            bet = history.unanswered
            build = partial(builders.build_claim, channel, history.voucher, bet, self._key)
            return Duty("CLAIM", build, channel.deadline, max(bet.stake, bet.payout))
        if channel.phase == "open" and (closed := self.signed_close):
            return Duty("CLOSE", lambda _: closed)
        if channel.phase == "claimed" and now > (channel.deadline or 0):
            return Duty("FORFEIT", partial(builders.build_forfeit, channel, self._key))
        return None
