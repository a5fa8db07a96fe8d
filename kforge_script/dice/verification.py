"""The proof that a stranger can do: that a room is safe, and that a bet on it was fair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import check_room
from kforge_script.dice.room import Room
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.rules import check
from kforge_script.template.failures import with_requirement
from kforge_script.tx import Coin, Outpoint, Transaction, format_kas

# Files never show when a transaction was mined, so these stay open without harm.
_MATTERS_OF_TIME = ("NotFinalized", "SequenceLockConditionsAreNotMet", "ImmatureCoinbaseSpend")


@dataclass(frozen=True)
class Verification:
    """`valid` is None where the evidence cannot decide. `bet` goes as far as was proven."""

    valid: bool | None
    bet: Bet
    reason: str | None = None


def verify(room: Room, transactions: Iterable[Transaction] = ()) -> Verification:
    """Apply the guards, then follow the outpoints from the anchor and run every script.

    The transactions may come in any order, among others that have nothing to do with the room.
    """
    given = list(transactions)
    known = [room.funding, *given] if room.funding else given
    spenders: dict[Outpoint | None, list[Transaction]] = {}
    for tx in known:
        for outpoint in {each.outpoint for each in tx.inputs}:
            spenders.setdefault(outpoint, []).append(tx)
    bet = Bet(room)
    try:
        check_room(room)
        while rivals := spenders.get(bet.outpoint):
            bet = _advanced(bet, rivals)
        _refuse_strays(bet, known, given)
    except UndecidedError as error:
        return Verification(None, bet, str(error))
    except (RefusedError, InputError) as error:
        return Verification(False, bet, str(error))
    return Verification(True, bet)


def _advanced(bet: Bet, rivals: Sequence[Transaction]) -> Bet:
    """One transaction may come in several copies, of which some lack their coins."""
    proven, doubts = [], []
    for tx in dict.fromkeys(rivals):
        try:
            proven.append(_proven(bet, tx))
        except UndecidedError as doubt:
            doubts.append(doubt)
    ids = sorted({tx.id.hex() for tx in rivals})
    if len(ids) > 1:
        raise UndecidedError(
            f"{ids[0]} and {ids[1]} spend the same coin, and files cannot show which was mined"
        )
    if not proven:
        raise doubts[0]
    after = bet.after(proven[0])
    if after.outcome == "never-funded":
        raise RefusedError(f"{ids[0]} spends the anchor, but its output 0 is not this room")
    if after.phase == "open" and after.coin and after.coin.amount != bet.room.amount:
        amounts = f"{format_kas(after.coin.amount)}, not {format_kas(bet.room.amount)}"
        raise RefusedError(f"the room was funded with {amounts}")
    return after


def _proven(bet: Bet, tx: Transaction) -> Transaction:
    """The transaction with the bet's true coin, if it breaks no rule of consensus."""
    if bet.coin:
        tx = _with_coin(tx, bet.coin)
    sources = [bet.covenant.program.source] if bet.covenant else []
    problems = check(tx).problems
    for problem in problems:
        if problem.kind == "consensus":
            message = with_requirement(tx, problem, sources).message
            raise RefusedError(f"transaction {tx.id.hex()} is invalid: {message}")
    for problem in problems:
        if problem.kind == "undecided" and problem.rule not in _MATTERS_OF_TIME:
            raise UndecidedError(f"transaction {tx.id.hex()} cannot be checked: {problem.message}")
    return tx


def _with_coin(tx: Transaction, coin: Coin) -> Transaction:
    index = [each.outpoint for each in tx.inputs].index(coin.outpoint)
    claimed = tx.inputs[index].coin
    if claimed and (claimed.amount, claimed.script) != (coin.amount, coin.script):
        raise RefusedError(
            f"transaction {tx.id.hex()} misstates the coin that input {index} spends"
        )
    # Whatever is mined spends a confirmed coin, and the scripts ask no more of its score.
    score = claimed.daa_score if claimed and claimed.daa_score is not None else 0
    return tx.with_input(index, coin=replace(coin, daa_score=score))


def _refuse_strays(bet: Bet, known: Sequence[Transaction], given: Sequence[Transaction]) -> None:
    room, on_path = bet.room, {tx.id for tx in bet.transactions}
    for tx in known:
        if tx.id not in on_path and any(room.game_id in i.signature_script for i in tx.inputs):
            raise RefusedError(
                f"transaction {tx.id.hex()} runs this room's script on a coin that does not "
                "descend from the anchor: it is a bet on a copy, or a link is forged or missing"
            )
    if room.funding and room.funding.id not in on_path:
        raise RefusedError("the recorded funding does not spend the anchor")
    if given and not any(tx.id in on_path for tx in given):
        raise RefusedError("none of the transactions belongs to this room")
