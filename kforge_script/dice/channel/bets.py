"""Vouchers and bets: the bytes that the two sides sign, read as dice_channel.kasm reads them."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import ClassVar, NamedTuple, Self

from blake3 import blake3

from kforge_script.dice import formulas
from kforge_script.dice.channel.terms import ChannelTerms
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.script import ScriptError, decode_number
from kforge_script.script.numbers import encode_fixed
from kforge_script.tx import Signer, format_kas
from kforge_script.tx.curve import SIGNATURE_SIZE, verify_schnorr

_LARGEST = 2**63 - 1


def _numbers(*values: int) -> bytes:
    return b"".join([encode_fixed(value, 8) for value in values])


@dataclass(frozen=True, slots=True)
class _Signed:
    """The bytes are kept as they were signed, since zero has two encodings."""

    SIZE: ClassVar[int]

    data: bytes
    signature: bytes

    @classmethod
    def sign(cls, channel_id: bytes, data: bytes, key: Signer) -> Self:
        return cls(data, key.sign(blake3(channel_id + data).digest()))

    @classmethod
    def read(cls, fields: Fields) -> Self:
        return cls(fields.hex("data", cls.SIZE), fields.hex("signature", SIGNATURE_SIZE))

    def to_dict(self) -> dict[str, str]:
        return {"data": self.data.hex(), "signature": self.signature.hex()}

    def is_signed_by(self, key: bytes, channel_id: bytes) -> bool:
        try:
            return verify_schnorr(self.signature, blake3(channel_id + self.data).digest(), key)
        except ScriptError:
            return False

    @property
    def round(self) -> int:
        return decode_number(self.data[:8])

    @property
    def balance(self) -> int:
        """The player's, before this round's bet."""
        return decode_number(self.data[8:16])

    @property
    def house_commit(self) -> bytes:
        return self.data[16:48]


class Voucher(_Signed):
    """The house's promise to take any bet within the limits, on this balance and commitment."""

    __slots__ = ()
    SIZE = 48


class SignedBet(_Signed):
    """A voucher's bytes and the player's choices, signed by the player."""

    __slots__ = ()
    SIZE = 104

    @property
    def stake(self) -> int:
        return decode_number(self.data[48:56])

    @property
    def payout(self) -> int:
        return decode_number(self.data[56:64])

    @property
    def threshold(self) -> int:
        return decode_number(self.data[64:72])

    @property
    def player_seed(self) -> bytes:
        return self.data[72:]


def voucher_data(round: int, balance: int, house_commit: bytes) -> bytes:
    return _numbers(round, balance) + house_commit


def bet_data(
    voucher: bytes, stake: int = 0, payout: int = 0, threshold: int = 0, seed: bytes = bytes(32)
) -> bytes:
    """By default a bet of nothing, which stands for the voucher's balance."""
    return voucher + _numbers(stake, payout, threshold) + seed


def check_limits(
    terms: ChannelTerms, balance: int, stake: int, payout: int, threshold: int
) -> None:
    """Refuse just the bets that CLAIM refuses. SETTLE would let the house keep or drop those."""
    gain, expected = payout - stake, payout * threshold
    if stake < 0 or payout < 0:
        fault = "neither the stake nor the payout may be negative"
    elif stake > balance:
        fault = f"a stake of {format_kas(stake)} is over the balance, {format_kas(balance)}"
    elif not -_LARGEST <= expected <= stake * terms.returns:
        fault = "the odds do not leave the house its edge"
    elif gain > terms.most:
        fault = f"a win would gain {format_kas(gain)}, over the limit of {format_kas(terms.most)}"
        fault += _largest_stake(terms, balance, threshold)
    elif balance + gain > terms.pot:
        left = format_kas(terms.pot - balance)
        fault = f"a win would gain {format_kas(gain)}, and the house has {left} left in the channel"
        fault += _largest_stake(terms, balance, threshold)
    else:
        return
    raise RefusedError(fault)


def _largest_stake(terms: ChannelTerms, balance: int, threshold: int) -> str:
    room = min(terms.most, terms.pot - balance)
    if room <= 0 or not 0 < threshold < terms.returns:
        return ""
    stake = ((room + 1) * threshold - 1) // (terms.returns - threshold)
    return f"; at this chance, stake at most {format_kas(stake)}" if stake else ""


def check_bet(terms: ChannelTerms, voucher: bytes, bet: SignedBet) -> None:
    if not bet.is_signed_by(terms.player, terms.id):
        raise RefusedError("the player did not sign this bet")
    if not bet.data.startswith(voucher):
        raise RefusedError(f"the bet is not on the voucher of round {decode_number(voucher[:8])}")
    check_limits(terms, bet.balance, bet.stake, bet.payout, bet.threshold)


def odds(returns: int, stake: int, chance: Decimal | int | str) -> tuple[int, int]:
    """The payout and the threshold for a chance in percent.

    The payout is what gets rounded. Rounding the threshold to fit it would raise the edge.
    """
    try:
        percent = Decimal(str(chance).strip().removesuffix("%"))
        sane = abs(percent.adjusted()) < 20
        threshold = int(Fraction(percent) * formulas.OUTCOMES / 100) if sane else 0
    except (ArithmeticError, ValueError):
        shown = str(chance)[:40]
        raise InputError(f"the chance must be a percentage such as 49.5, not {shown!r}") from None
    if not 0 < threshold < returns:
        highest = (returns - 1) * 10_000 // formulas.OUTCOMES / 100
        raise InputError(f"the chance must be from 0.0016 to {highest} percent")
    if stake <= 0:
        raise InputError("the stake must be more than 0, or a win would gain nothing")
    if (payout := returns * stake // threshold) <= stake:
        raise InputError("at this stake and chance, a win would gain nothing")
    return payout, threshold


class Result(NamedTuple):
    bet: SignedBet
    house_seed: bytes
    roll: int

    @classmethod
    def of(cls, channel_id: bytes, bet: SignedBet, house_seed: bytes) -> Self:
        if formulas.house_commitment(channel_id, house_seed) != bet.house_commit:
            raise RefusedError(
                f"the house's seed does not open its commitment of round {bet.round}"
            )
        return cls(bet, house_seed, formulas.roll(channel_id, house_seed, bet.player_seed))

    @property
    def won(self) -> bool:
        return self.roll < self.bet.threshold

    @property
    def balance(self) -> int:
        """The player's, after the bet."""
        return self.bet.balance - self.bet.stake + self.won * self.bet.payout

    def to_dict(self) -> dict[str, int]:
        bet = self.bet
        return {
            "round": bet.round,
            "stake": bet.stake,
            "payout": bet.payout,
            "threshold": bet.threshold,
            "roll": self.roll,
            "won": self.won,
            "balance": self.balance,
        }
