"""The proof that a stranger can do: that a room is safe, and that a bet on it was fair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kforge_script.chain import Chain
from kforge_script.contract import Catalog, explained
from kforge_script.dice.bet import Bet
from kforge_script.dice.guards import check_room
from kforge_script.dice.history import find_bet
from kforge_script.dice.room import Room
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import with_coins
from kforge_script.formats.coins import merge
from kforge_script.rules import check
from kforge_script.tx import Coin, Outpoint, Transaction, format_kas

# Files never show when a transaction was mined, so these stay open without harm.
_MATTERS_OF_TIME = ("NotFinalized", "SequenceLockConditionsAreNotMet", "ImmatureCoinbaseSpend")


@dataclass(frozen=True)
class Verification:
    """`valid` is None where the evidence cannot decide. `bet` goes as far as was proven."""

    valid: bool | None
    bet: Bet
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.valid is True


def verify(
    room: Room, transactions: Iterable[Transaction] = (), *, guarded: bool = True
) -> Verification:
    """Apply the guards, then follow the outpoints from the anchor and run every script.

    The transactions may come in any order, among others that have nothing to do with the room.
    A house that only wants its money back from a room can leave the guards off.
    """
    given = list(transactions)
    known = list(dict.fromkeys([room.funding, *given] if room.funding else given))
    parents = {tx.id: tx for tx in known if not tx.incomplete}
    spenders: dict[Outpoint | None, list[Transaction]] = {}
    for tx in known:
        for outpoint in _spent_by(tx):
            spenders.setdefault(outpoint, []).append(tx)
    bet = Bet(room)
    try:
        if guarded:
            check_room(room)
        while rivals := spenders.get(bet.outpoint):
            bet = _advanced(bet, _with_pooled_coins(rivals, parents))
            if guarded and bet.phase == "open" and bet.coin and bet.coin.amount != room.amount:
                amounts = f"{format_kas(bet.coin.amount)}, not {format_kas(room.amount)}"
                raise RefusedError(f"the room was funded with {amounts}")
        _refuse_strays(bet, known, given)
    except UndecidedError as error:
        return Verification(None, bet, str(error))
    except (RefusedError, InputError) as error:
        return Verification(False, bet, str(error))
    return Verification(True, bet)


def verify_on_chain(
    chain: Chain, room: Room, transactions: Iterable[Transaction] = ()
) -> Verification:
    """Verify the chain's own account of the room, with which any transactions must agree."""
    given = list(transactions)
    if (filed := verify(room, given)).valid is False:
        return filed
    try:
        found, _ = find_bet(chain, room)
    except UndecidedError as error:
        return Verification(None, Bet(room), str(error))
    if not found.steps:
        reason = "the node shows no spend of the anchor: the funding is not mined, or is pruned"
        return Verification(None, found, reason)
    takers = {
        step.transaction.inputs[step.input].outpoint: step.transaction for step in found.steps
    }
    shown, kept = {tx.id for tx in given}, []
    for tx in given:
        winners = {takers[outpoint].id for outpoint in _spent_by(tx) if outpoint in takers}
        if tx.incomplete:
            continue  # Its id is unknown, and the chain has the whole of it.
        if winners <= {tx.id}:
            kept.append(tx)
        elif not winners <= shown:
            reason = f"another transaction was mined in place of {tx.id.hex()}"
            return Verification(False, Bet(room), reason)
    proof = verify(replace(room, funding=None), [*found.transactions, *kept])
    if proof and (unmined := proof.bet.transactions[len(found.steps) :]):
        return Verification(None, found, f"transaction {unmined[0].id.hex()} has not been mined")
    return proof


def with_locks(room: Room, tx: Transaction, stated_id: bytes | None) -> Transaction:
    """An explorer leaves out a timeout's lock. The terms give it, and the id confirms it."""
    if not tx.incomplete or len(tx.inputs) != 1 or not tx.inputs[0].signature_script:
        return tx
    whole, terms = replace(tx, incomplete=False), room.terms
    candidates = (
        replace(whole, lock_time=room.expiry),
        *(whole.with_input(0, sequence=wait) for wait in (terms.player_window, terms.house_window)),
    )
    return next((each for each in candidates if each.id == stated_id != tx.id), tx)


def _spent_by(tx: Transaction) -> set[Outpoint]:
    return {each.outpoint for each in tx.inputs}


def _with_pooled_coins(
    rivals: Sequence[Transaction], parents: dict[bytes, Transaction]
) -> list[Transaction]:
    """A UTXO is known from the transaction that made it, or from any copy of one that spends it."""
    coins: dict[Outpoint, Coin] = {}
    for tx in rivals:
        for index, each in enumerate(tx.inputs):
            try:
                for coin in filter(None, (_made(each.outpoint, parents), each.coin)):
                    coins[each.outpoint] = merge(coins.get(each.outpoint), coin)
            except InputError as error:
                spend = f"input {index} of transaction {tx.id.hex()}"
                raise RefusedError(f"{spend} misstates its UTXO: {error}") from None
    # Whatever is mined spends confirmed UTXOs, and the scripts ask no more of a score.
    coins = {name: replace(coin, daa_score=coin.daa_score or 0) for name, coin in coins.items()}
    return [with_coins(tx, coins) for tx in rivals]


def _made(outpoint: Outpoint, parents: dict[bytes, Transaction]) -> Coin | None:
    parent = parents.get(outpoint.transaction_id)
    if parent is None:
        return None
    if outpoint.index >= len(parent.outputs):
        raise InputError(f"there is no output {outpoint}")
    return replace(parent.coin(outpoint.index), daa_score=None)


def _advanced(bet: Bet, rivals: Sequence[Transaction]) -> Bet:
    """One transaction may come in several copies. Any that is forged makes the whole invalid."""
    proven, doubts = [], []
    for tx in dict.fromkeys(rivals):
        if doubt := _doubt_about(bet, tx):
            doubts.append(doubt)
        else:
            proven.append(tx)
    ids = sorted({tx.id.hex() for tx in rivals})
    if len(ids) > 1:
        raise UndecidedError(
            f"{ids[0]} and {ids[1]} spend the same UTXO, and files cannot show which was mined"
        )
    if not proven:
        raise UndecidedError(doubts[0])
    after = bet.after(proven[0])
    if after.outcome == "never-funded":
        raise RefusedError(f"{ids[0]} spends the anchor, but its output 0 is not this room")
    return after


def _doubt_about(bet: Bet, tx: Transaction) -> str | None:
    """Refuse a transaction that breaks a rule of consensus, or say what could not be checked."""
    sources = [bet.covenant.contract.source] if bet.covenant else []
    problems = check(tx).problems
    for problem in problems:
        if problem.kind == "consensus":
            message = explained(tx, problem, Catalog(sources)).message
            raise RefusedError(f"transaction {tx.id.hex()} is invalid: {message}")
    for problem in problems:
        if problem.kind == "undecided" and problem.rule not in _MATTERS_OF_TIME:
            return f"transaction {tx.id.hex()} cannot be checked: {problem.message}"
    return None


def _refuse_strays(bet: Bet, known: Sequence[Transaction], given: Sequence[Transaction]) -> None:
    room, on_path = bet.room, {tx.id for tx in bet.transactions}
    for tx in known:
        if tx.id in on_path:
            continue
        if any(room.game_id in each.signature_script for each in tx.inputs):
            raise RefusedError(
                f"transaction {tx.id.hex()} runs this room's script on a UTXO that does not "
                "descend from the anchor: it is a bet on a copy, or a link is forged or missing"
            )
        # Anyone may pay the room's address, but one that could not be mined is a forged funding.
        pays_room = any(output.script == room.covenant.lock for output in tx.outputs)
        if pays_room and (doubt := _doubt_about(bet, tx)) and tx.incomplete:
            raise UndecidedError(doubt)
    if room.funding and room.funding.id not in on_path:
        raise RefusedError("the recorded funding does not spend the anchor")
    if given and not any(tx.id in on_path for tx in given):
        raise RefusedError("none of the transactions belongs to this room")
