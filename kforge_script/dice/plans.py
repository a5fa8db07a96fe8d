"""What each branch spends and pays, before any fee UTXO or signature."""

from typing import Any, NamedTuple

from kforge_script.build import Spend
from kforge_script.dice.bet import TIMEOUTS, Bet
from kforge_script.errors import RefusedError
from kforge_script.tx import Input, Mass, Output, ScriptPublicKey, Signer, Transaction, mass_of


class Plan(NamedTuple):
    spend: Spend
    outputs: list[Output]
    lock_time: int = 0

    @property
    def lightest(self) -> Mass:
        """The mass with nothing added."""
        spend = self.spend
        only = Input(
            spend.coin.outpoint, spend.signature_script(), 0, spend.signatures, 0, spend.coin
        )
        return mass_of(Transaction((only,), tuple(self.outputs)))


def _unlock(bet: Bet, branch: str, signer: Signer | None = None, **witness: Any) -> Spend:
    assert bet.coin
    if bet.covenant is None:
        raise RefusedError("the node cannot show whose key joined, so only the player can act")
    if signer:
        witness["signature"] = signer
    return bet.covenant.unlock(bet.coin, branch, **witness)


def join(bet: Bet, player: ScriptPublicKey, commitment: bytes) -> Plan:
    game = bet.room.game(player, commitment).output(bet.room.t0_amount)
    return Plan(_unlock(bet, "DICE_JOIN", player_commit=commitment), [game])


def player_reveal(bet: Bet, seed: bytes, signer: Signer | None) -> Plan:
    successor = bet.revealed_with(seed).covenant
    assert successor
    spend = _unlock(bet, "PLAYER_REVEAL", signer, player_seed=seed)
    return Plan(spend, [successor.output(bet.room.t1_amount)])


def house_reveal(bet: Bet, seed: bytes, signer: Signer | None) -> Plan:
    assert bet.player
    branch = bet.settlement(seed)
    winner = bet.player if branch == "HOUSE_REVEAL_WIN" else bet.room.house.script
    return Plan(
        _unlock(bet, branch, signer, house_seed=seed), [Output(bet.room.terms.payout, winner)]
    )


def cancel(bet: Bet, signer: Signer) -> Spend:
    return _unlock(bet, "ROOM_CANCEL", signer)


def timeout(bet: Bet) -> Plan:
    """The timeout of whichever phase the bet is in."""
    assert bet.coin
    room, branch = bet.room, TIMEOUTS[bet.phase]
    if bet.phase == "open":
        refund = Output(max(0, bet.coin.amount - room.fees.room_timeout), room.house.script)
        return Plan(_unlock(bet, branch), [refund], room.expiry)
    spend = _unlock(bet, branch, sequence=bet.window)
    assert bet.player
    outputs = [Output(room.forfeit, bet.player)]
    if bet.phase == "joined":
        outputs = [
            Output(room.terms.stake, bet.player),
            Output(room.house_refund, room.house.script),
        ]
    return Plan(spend, outputs)
