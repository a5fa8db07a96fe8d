"""What all who keep sending a transaction until it is mined have in common."""

from typing import Protocol, TypeVar

from kforge_script.chain import Chain, broadcast
from kforge_script.dice.bet import Bet
from kforge_script.rules import RejectedError
from kforge_script.tx import Transaction

RESEND_AFTER = 5


class _OfBet(Protocol):
    bet: Bet


_Sender = TypeVar("_Sender", bound=_OfBet)


def try_broadcast(chain: Chain, tx: Transaction) -> bool:
    """A refusal is ordinary here: a rival pays more, or the coin has just been spent."""
    try:
        broadcast(chain, tx)
    except RejectedError:
        return False
    return True


def still_for(bet: Bet, sender: _Sender | None) -> _Sender | None:
    """The sender, unless a step or a reorg has since changed the bet's coin."""
    return sender if sender and sender.bet.coin == bet.coin else None
