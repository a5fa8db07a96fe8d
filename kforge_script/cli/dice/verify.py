"""`kforge dice verify`: check a room, and any bet made on it."""

from dataclasses import replace

from kforge_script import dice
from kforge_script.chain import Node
from kforge_script.cli.dice.showing import bet_record, say_wrapped
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say
from kforge_script.cli.sources import NodeUrl, Source, Utxos
from kforge_script.dice import Room, UnsafeRoomError, Verification
from kforge_script.dice.narration import describe_step, describe_terms
from kforge_script.dice.records import read_json
from kforge_script.dice.table.tickets import read_evidence
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.tx import Transaction

_VERDICTS = {
    True: ("valid", "bold green", 0),
    False: ("invalid", "bold red", 1),
    None: ("undecided", "bold yellow", 3),
}
_STANDINGS = {
    "unfunded": "The room has not been funded, as far as this shows.",
    "open": "Nobody has joined, as far as this shows.",
    "joined": "The bet is unfinished: the player has yet to reveal.",
    "revealed": "The bet is unfinished: the house has yet to settle.",
}


def transactions_in(file: str, utxos: str | None = None) -> list[Transaction]:
    with Source(file, utxos) as source:
        entries = source.all()
    for tx, stated_id, *_, place in entries:
        if stated_id not in (None, tx.id) and not tx.incomplete:
            raise UnsafeRoomError(f"{place}: the transaction is not the one that its id names")
    return [entry.transaction for entry in entries]


def verify(
    room: File,
    transactions: File | None = None,
    /,
    *,
    utxos: Utxos = None,
    node: NodeUrl = None,
    json: Json = False,
) -> int:
    """Rebuild a room from its terms, and prove each step of a bet on it.

    Args:
        room: A room.json, a ticket or a receipt.
        transactions: The bet's transactions, in any spelling and order.
    """
    if [room, transactions, utxos].count("-") > 1:
        raise InputError("standard input can stand for only one file")
    try:
        rebuilt, evidence = read_evidence(read_json(room))
        evidence += transactions_in(transactions, utxos) if transactions else []
    except RefusedError as error:
        return _conclude(False, str(error), {} if json else None)
    proof = dice.verify(rebuilt, evidence)
    if node and proof.valid is not False:
        proof = _on_chain(rebuilt, evidence, node)
    if json:
        record = bet_record(proof.bet) if proof.valid else {"gameId": rebuilt.game_id.hex()}
        mined = True if node and proof.valid and proof.bet.steps else None
        return _conclude(proof.valid, proof.reason, record | {"mined": mined})
    _show(proof, bool(node))
    return _conclude(proof.valid, proof.reason, None)


def _on_chain(room: Room, evidence: list[Transaction], url: str) -> Verification:
    """The chain's own account, with which the files must agree."""
    try:
        with Node(url, room.network) as chain:
            found, _ = dice.find_bet(chain, room)
    except UndecidedError as error:
        return Verification(None, dice.Bet(room), str(error))
    if not found.steps:
        reason = "the node shows no spend of the anchor: the funding is not mined, or is pruned"
        return Verification(None, found, reason)
    proof = dice.verify(replace(room, funding=None), found.transactions)
    mined = {tx.id for tx in found.transactions}
    awaited = {step.transaction.inputs[step.input].outpoint for step in found.steps}
    for tx in evidence if proof.valid else ():
        spent = {each.outpoint for each in tx.inputs}
        if tx.id not in mined and spent & awaited:
            return Verification(
                False, found, f"another transaction was mined in place of {tx.id.hex()}"
            )
        if found.outpoint in spent:
            return Verification(None, found, f"transaction {tx.id.hex()} has not been mined")
    return proof


def _show(proof: Verification, from_node: bool) -> None:
    bet, room = proof.bet, proof.bet.room
    say((f"Room {room.game_id.hex()}", "bold"))
    if proof.valid or bet.steps:
        say_wrapped(f"On {room.network}: {describe_terms(room.terms)}.")
        say_wrapped("The script is the one that these terms give, and it passes every guard.")
    for step in bet.steps:
        say("\n", (step.branch, "bold cyan"), " ", (step.transaction.id.hex(), "dim"))
        say_wrapped(describe_step(bet, step), indent="  ")
    say()
    if proof.valid and bet.phase in _STANDINGS:
        say(_STANDINGS[bet.phase])
    if proof.valid and bet.steps:
        unproven = "Files alone cannot show that these were mined; --node can."
        say("The node has accepted each of these." if from_node else unproven)


def _conclude(valid: bool | None, reason: str | None, record: dict[str, object] | None) -> int:
    word, style, status = _VERDICTS[valid]
    if record is None:
        say((word, style), f": {reason}" if reason else "")
    else:
        emit({"valid": valid, "reason": reason, **record})
    return status
