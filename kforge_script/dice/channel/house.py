"""The house's side of its channels, as a state machine with no input or output.

Each account that changes goes to `save`. A reply or a transaction may leave only once everything
saved before it is on disk.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Self

from kforge_script.build import Signature
from kforge_script.dice import formulas
from kforge_script.dice.channel import builders
from kforge_script.dice.channel.bets import (
    Result,
    SignedBet,
    Voucher,
    bet_data,
    check_bet,
    voucher_data,
)
from kforge_script.dice.channel.channel import Channel, Duty
from kforge_script.dice.channel.messages import ChannelError, Message, message, read_message
from kforge_script.dice.channel.terms import (
    MAX_POT,
    RESERVE,
    ChannelTerms,
    as_input,
    read_inputs,
    read_script,
    returns_at,
)
from kforge_script.errors import InputError, KforgeError, RefusedError
from kforge_script.formats import Fields
from kforge_script.formats.fields import parse_hex
from kforge_script.rules import check
from kforge_script.tx import (
    Address,
    Coin,
    PrivateKey,
    ScriptPublicKey,
    format_kas,
    kas,
)
from kforge_script.tx.parts import SEQUENCE_MASK
from kforge_script.tx.signatures import is_signed_by

MAX_OFFERS = 2_000

# What an anchor holds beyond the backing. Smaller change would be heavy in storage mass.
ANCHOR_SPARE = RESERVE + kas(1)


@dataclass(frozen=True)
class Table:
    """What a house offers. The waits are in DAA score.

    A channel is backed with `leverage` times its deposit, up to `max_backing`, and all channels
    together with up to `total_backing`. Once half of that is out, a deposit is only matched. One
    bet can gain at most `most`. The house gives notice after `idle` with no bet, and calls off a
    funding that is not mined within `patience`.
    """

    edge_bps: int = 100
    min_deposit: int = kas("0.1")
    leverage: int = 10
    max_backing: int = kas(100)
    total_backing: int = kas(500)
    most: int = kas(20)
    grace: int = 864_000
    window: int = 216_000
    idle: int = 36_000
    patience: int = 1_200
    depth: int = 100
    max_channels: int = 10_000
    max_unfunded: int = 64

    def __post_init__(self) -> None:
        if not 0 <= self.edge_bps < formulas.BASIS_POINTS:
            raise InputError("the edge must be from 0 to 9,999 basis points")
        if not 0 <= 4 * self.depth < min(self.window, self.grace):
            raise InputError("a channel's window and grace must be over four times the depth")
        if min(self.leverage, self.max_backing, self.idle) < 1:
            raise InputError("a channel's leverage, backing and idle time must be above 0")
        if self.max_backing > MAX_POT // 2 or max(self.window, self.grace) > SEQUENCE_MASK:
            raise InputError("a channel's backing, window or grace is beyond what its script takes")

    def within(self, money: int, risk: Fraction) -> Self:
        """The table of a house with so much money, of which one bet may lose the share `risk`."""
        most = max(1, money * risk // kas(1)) * kas(1)
        return replace(
            self,
            most=min(self.most, most),
            max_backing=min(self.max_backing, 2 * most),
            total_backing=min(self.total_backing, money // 2),
        )


@dataclass(slots=True)
class Account:
    """What the house keeps of one channel.

    `signatures` are the funding's. `bet` is the newest that it holds, and has been answered unless
    it came from a claim. Once `ending`, the house takes no other.

    An account that is `doubted` may be an old copy: its seeds may be public and its notice would be
    punished, so it only closes and settles. One is `lost` if the node has neither its UTXO nor a
    block that spent it.
    """

    terms: ChannelTerms
    signatures: Sequence[bytes]
    bet: SignedBet
    active_at: int
    answered: bool = True
    ending: bool = False
    doubted: bool = False
    lost: bool = False
    wagered: int = 0
    channel: Channel = field(init=False)

    def __post_init__(self) -> None:
        self.channel = Channel(self.terms)


class House:
    """The driver keeps `now`, `anchors` and each account's channel, by `observe`, up to date.

    `anchors` are the house's confirmed UTXOs that nothing else is about to spend. While
    `closing`, it opens no channel and asks players to close. `draining` hastens notices.
    """

    def __init__(
        self,
        network: str,
        key: PrivateKey,
        table: Table,
        save: Callable[[Account], object],
        accounts: Iterable[Account] = (),
    ) -> None:
        self.network, self.table = network, table
        self._key, self._save = key, save
        self.accounts: dict[bytes, Account] = {}
        self.backing = 0
        self.now = 0
        self.anchors: Sequence[Coin] = ()
        self.closing = self.draining = False
        self._backings: dict[bytes, int] = {}  # of the channels that hold the house's money
        self._unfunded: dict[bytes, Account] = {}
        self._offers: dict[bytes, ChannelTerms] = {}
        self._turns = count()
        for account in accounts:
            self.observe(account, account.channel)

    def answer(self, request: Message | str | bytes, unspent: Iterable[Coin] = ()) -> Message:
        """A request that is refused gets an `error`, and changes nothing.

        For `fund`, `unspent` is what the house's node holds under `scripts_to_look_up`.
        """
        try:
            fields = read_message(request)
            match fields.text("type"):
                case "bet":
                    return self._bet(self._account(fields), SignedBet.read(fields.child("bet")))
                case "table":
                    return self._describe()
                case "open":
                    return self._offer(fields)
                case "fund":
                    return self._fund(fields, unspent)
                case "status":
                    return self._status(self._account(fields))
                case "close":
                    return self._close(self._account(fields), fields)
            raise InputError("the type must be table, open, fund, status, bet or close")
        except ChannelError as error:
            return error.to_message()
        except KforgeError as error:
            code = "malformed" if isinstance(error, InputError) else "refused"
            return ChannelError(code, str(error)[:300]).to_message()

    def _account(self, request: Fields) -> Account:
        if account := self.accounts.get(request.hex("channel", 32)):
            return account
        raise ChannelError("unknown", "there is no such channel")

    # Seeds and vouchers

    def _seed(self, terms: ChannelTerms, round: int) -> bytes:
        label = b"KFORGE_DICE_CHANNEL_SEED" + terms.id + round.to_bytes(8, "little", signed=True)
        return self._key.derive(label)

    def _voucher_data(self, terms: ChannelTerms, round: int, balance: int) -> bytes:
        commitment = formulas.house_commitment(terms.id, self._seed(terms, round))
        return voucher_data(round, balance, commitment)

    def _voucher(self, terms: ChannelTerms, round: int, balance: int) -> dict[str, str]:
        data = self._voucher_data(terms, round, balance)
        return Voucher.sign(terms.id, data, self._key).to_dict()

    def last_result(self, account: Account) -> Result:
        terms, bet = account.terms, account.bet
        return Result.of(terms.id, bet, self._seed(terms, bet.round))

    # Opening

    def _describe(self) -> Message:
        table = self.table
        return message(
            "table",
            network=self.network,
            house=str(Address.of(self._key.address.script, self.network)),
            open=not self.closing,
            edgeBps=table.edge_bps,
            returns=returns_at(table.edge_bps),
            reserve=RESERVE,
            minDeposit=table.min_deposit,
            leverage=table.leverage,
            maxBacking=table.max_backing,
            most=table.most,
            grace=table.grace,
            window=table.window,
        )

    def _free_anchors(self) -> list[Coin]:
        taken = {account.terms.anchor.outpoint for account in self._unfunded.values()}
        return [coin for coin in self.anchors if coin.outpoint not in taken]

    def _backing_for(self, deposit: int) -> int:
        if self.closing:
            raise ChannelError("refused", "the house is winding down, and opens no channels")
        table = self.table
        if len(self._backings) >= table.max_channels or len(self._unfunded) >= table.max_unfunded:
            raise ChannelError("busy", "the house has all the channels that it can take")
        # Leaving an idle player takes the whole grace, so the last money must cost as much to hold.
        leverage = table.leverage if self.backing < table.total_backing // 2 else 1
        return min(leverage * deposit, table.max_backing, table.total_backing - self.backing)

    def _offer(self, request: Fields) -> Message:
        """An offer holds nothing back, so asking for many costs the house nothing."""
        table, deposit = self.table, request.integer("deposit")
        if request.text("network") != self.network:
            raise RefusedError(f"the house is on {self.network}")
        highest = MAX_POT - table.max_backing
        if deposit < table.min_deposit:
            raise RefusedError(f"the deposit must be at least {format_kas(table.min_deposit)}")
        if deposit > highest:
            raise RefusedError(f"the deposit must be at most {format_kas(highest)}")
        anchor, backing = self._anchor_for(deposit)
        terms = ChannelTerms(
            self.network,
            as_input(anchor),
            read_inputs(request, self.network),
            request.integer("fee"),
            request.hex("player", 32),
            read_script(request, "payee", self.network),
            deposit,
            backing,
            min(table.most, backing),
            table.edge_bps,
            table.grace,
            table.window,
        )
        self._offers[terms.id] = terms
        if len(self._offers) > MAX_OFFERS:
            del self._offers[next(iter(self._offers))]
        return message(
            "offer",
            terms=terms.to_dict(),
            voucher=self._voucher(terms, 1, deposit),
            houseCommit=formulas.house_commitment(terms.id, self._seed(terms, 0)).hex(),
        )

    def _anchor_for(self, deposit: int) -> tuple[Coin, int]:
        """Anchors take turns, so that two players who open at once seldom race for one."""
        anchors = self._free_anchors()
        largest = max((coin.amount for coin in anchors), default=0)
        backing = min(self._backing_for(deposit), largest - ANCHOR_SPARE)
        if backing < max(1, min(self.table.max_backing, deposit) // 2):
            raise ChannelError("busy", "the house has no money free to back a channel")
        enough = [coin for coin in anchors if coin.amount >= backing + ANCHOR_SPARE]
        return enough[next(self._turns) % len(enough)], backing

    def scripts_to_look_up(self, request: Message) -> list[ScriptPublicKey]:
        """Those of the player's inputs, if this is a `fund` that they have all signed.

        A node's answer can be long, so nobody may have us ask about another's address.
        """
        try:
            terms, _ = self._signed_offer(read_message(request))
        except KforgeError:
            return []
        return list({coin.script for coin in terms.inputs})

    def _signed_offer(self, request: Fields) -> tuple[ChannelTerms, list[bytes]]:
        channel_id = request.hex("channel", 32)
        if channel_id in self.accounts:
            raise RefusedError("this channel has been funded already")
        if not (terms := self._offers.get(channel_id)):
            raise ChannelError("taken", "the offer has lapsed; ask for another")
        given = request.get("signatures")
        if not isinstance(given, list) or len(given) != len(terms.inputs):
            raise InputError("signatures must be a list, with one for each of the player's inputs")
        # The house signs last, and only input 0.
        own = Signature(self._key).make(terms.funding(), 0)
        signatures = [own, *(parse_hex(str(each), "a signature", 65) for each in given)]
        if faults := check(builders.signed_funding(terms, signatures)).faults:
            raise RefusedError(f"a node would refuse the funding: {faults[0].message}")
        return terms, signatures

    def _fund(self, request: Fields, unspent: Iterable[Coin]) -> Message:
        terms, signatures = self._signed_offer(request)
        bet = SignedBet.read(request.child("bet"))
        opening = self._voucher_data(terms, 0, terms.deposit)
        check_bet(terms, opening, bet)
        if bet.data != bet_data(opening):
            raise RefusedError("bet 0 must be a bet of nothing")
        self._check_inputs(terms, unspent)
        account = Account(terms, signatures, bet, self.now)
        self._save(account)
        self.observe(account, account.channel)
        del self._offers[terms.id]
        return message("funded", channel=terms.id.hex(), transactionId=terms.funding().id.hex())

    def _check_inputs(self, terms: ChannelTerms, unspent: Iterable[Coin]) -> None:
        anchors = map(as_input, self._free_anchors())
        if terms.backing > self._backing_for(terms.deposit) or terms.anchor not in anchors:
            raise ChannelError("taken", "another has taken the house's input; ask again")
        confirmed = {as_input(coin) for coin in unspent if not coin.covenant_id}
        pledged = {coin for each in self._unfunded.values() for coin in each.terms.inputs}
        for coin in terms.inputs:
            if coin not in confirmed or coin in pledged:
                raise ChannelError("busy", f"input {coin.outpoint} is not a free, confirmed UTXO")

    # Betting

    def _takes_bets(self, account: Account) -> bool:
        channel = account.channel
        is_open = channel.phase == "open" and channel.is_deep(self.now, self.table.depth)
        return is_open and not (account.ending or account.doubted or account.lost)

    def _status(self, account: Account) -> Message:
        closing = self.closing or account.ending or account.doubted
        return message("status", ready=self._takes_bets(account), closing=closing)

    def _bet(self, account: Account, bet: SignedBet) -> Message:
        terms, last = account.terms, self.last_result(account)
        # Bet 0 has no answer: its next voucher came with the offer.
        if not (bet == account.bet and account.answered and bet.round > 0):
            self._notice_if_old(account, bet)
            if account.ending or account.doubted:
                raise ChannelError("ending", "the channel is ending, and takes no more bets")
            if not self._takes_bets(account):
                raise ChannelError("busy", "the funding is not deep yet")
            check_bet(terms, self._voucher_data(terms, last.bet.round + 1, last.balance), bet)
            account.bet = bet
            if not self.draining:  # A player who bets on must not keep a house from draining.
                account.active_at = self.now
            account.wagered += bet.stake
            self._save(account)
            last = self.last_result(account)
        voucher = self._voucher(terms, bet.round + 1, last.balance)
        seed = last.house_seed.hex()
        return message("result", houseSeed=seed, voucher=voucher, closing=self.closing)

    # Ending

    def _close(self, account: Account, request: Fields) -> Message:
        terms, voucher = account.terms, Voucher.read(request.child("voucher"))
        if account.channel.phase == "unfunded":
            raise ChannelError("busy", "the funding is not mined yet")
        if account.channel.phase != "open" or not account.answered:
            raise ChannelError("ending", f"a channel that is {account.channel.phase} cannot close")
        # A voucher later than the house's own record shows only that the record is an old copy.
        if not voucher.is_signed_by(terms.house, terms.id) or voucher.round <= account.bet.round:
            raise RefusedError("a close needs the house's newest voucher")
        draft = builders.draft_close(account.channel, voucher.balance, request.integer("fee"))
        if not is_signed_by(terms.player, request.hex("signature", 65), draft, 0):
            raise RefusedError("the player did not sign this close")
        self._notice_if_old(account, voucher)
        self._end(account)
        return message("closed", signature=Signature(self._key).make(draft, 0).hex())

    def _end(self, account: Account) -> None:
        account.ending = True
        self._save(account)

    def observe(self, account: Account, channel: Channel) -> None:
        """Take in what the chain now shows of an account's channel."""
        terms, phase = account.terms, channel.phase
        self.accounts[terms.id], account.channel = account, channel
        live = phase != "ended" and not account.lost
        self.backing -= self._backings.pop(terms.id, 0)
        if live:
            self._backings[terms.id] = terms.backing
            self.backing += terms.backing
        self._unfunded.pop(terms.id, None)
        if live and phase == "unfunded":
            self._unfunded[terms.id] = account
        elif phase not in ("unfunded", "open") and not account.ending:
            self._end(account)

    def forget(self, account: Account) -> None:
        """Call this once the channel's ending is too deep for any reorg."""
        del self.accounts[account.terms.id]

    def _doubt_all(self) -> None:
        """A player holds a voucher that the house has no record of, so its records are old."""
        for account in self.accounts.values():
            if not account.doubted:
                account.doubted = True
                self._save(account)

    def _notice_if_old(self, account: Account, shown: SignedBet | Voucher) -> None:
        """Only a voucher that the house gave out can have shown a later round's commitment."""
        if shown.round > account.bet.round + 1 and not account.doubted:
            genuine = self._voucher_data(account.terms, shown.round, shown.balance)
            if shown.data.startswith(genuine):
                self._doubt_all()

    def duty(self, account: Account) -> Duty | None:
        """What to send for this channel, once all that has been saved is on disk."""
        channel, terms, table, key = account.channel, account.terms, self.table, self._key
        quiet = self.now - account.active_at
        if channel.phase == "unfunded":
            if quiet < table.patience:
                return Duty("FUNDING", lambda _: builders.signed_funding(terms, account.signatures))
            return Duty("NEVER_FUNDED", partial(builders.build_cancel, terms, key))
        if channel.phase == "open":
            # A player who is there when the house drains has had time to close.
            if account.doubted or quiet < (table.patience if self.draining else table.idle):
                return None
            if not account.ending:
                self._end(account)
            last = self.last_result(account)
            return Duty("NOTICE", partial(builders.build_notice, channel, last, key))
        depth = min(table.depth, terms.window // 4)  # The table may have changed since.
        if channel.phase == "claimed" and channel.is_deep(self.now, depth):
            self._take_claimed_bet(account)
            deadline = channel.deadline
        elif channel.phase == "noticed" and self.now > (channel.deadline or 0):
            # An old copy lacks the bet of a later notice, and then only the player can end it.
            if account.bet.round < -channel.floor - 1:
                return None
            deadline = None
        else:
            return None
        last = self.last_result(account)
        build = partial(builders.build_settle, channel, last, key)
        return Duty("SETTLE", build, deadline, terms.backed - last.balance)

    def _take_claimed_bet(self, account: Account) -> None:
        """Two claims with different bets have one transaction id, so the first seen is kept."""
        terms, step = account.terms, account.channel.steps[-1]
        if step.bet.round <= account.bet.round:
            return
        voucher = Voucher(step.bet.data[: Voucher.SIZE], step.transaction.witness(0)[1])
        if not voucher.is_signed_by(terms.house, terms.id):
            raise RefusedError("the house did not sign the claim's voucher")
        check_bet(terms, voucher.data, step.bet)
        self._notice_if_old(account, voucher)
        account.bet, account.answered = step.bet, False
        account.wagered += step.bet.stake
        self._save(account)
