"""`kforge dice verify`: check a room, and any bet made on it."""

from pathlib import Path

from kforge_script import dice
from kforge_script.cli.dice.showing import bet_record, say_wrapped
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say
from kforge_script.cli.sources import NodeUrl, Transactions, Utxos
from kforge_script.dice import Bet, Room, UnsafeRoomError, Verification
from kforge_script.dice.by_hand import ROOM_FILE
from kforge_script.dice.narration import describe_step, describe_terms
from kforge_script.dice.records import is_of_a_channel, read_json
from kforge_script.dice.room_file import read_evidence
from kforge_script.dice.verification import verify_on_chain, with_locks
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Entry, Fields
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
_SHOWN = {
    "FUNDING": "houseCommit",
    "DICE_JOIN": "playerCommit",
    "PLAYER_REVEAL": "playerSeed",
    "HOUSE_REVEAL_WIN": "houseSeed",
    "HOUSE_REVEAL_LOSE": "houseSeed",
}


def transactions_in(
    file: str, utxos: str | None = None, room: Room | None = None
) -> list[Transaction]:
    with Transactions(file, utxos) as source:
        return [_as_named(entry, room) for entry in source.all()]


def _as_named(entry: Entry, room: Room | None) -> Transaction:
    tx, stated_id, *_ = entry
    if stated_id not in (None, tx.id) and not tx.incomplete:
        raise UnsafeRoomError(f"{entry.place}: the transaction is not the one that its id names")
    return with_locks(room, tx, stated_id) if room else tx


def verify(
    room: File,
    transactions: File | None = None,
    /,
    *,
    utxos: Utxos = None,
    node: NodeUrl = None,
    json: Json = False,
) -> int:
    """Rebuild a room from its terms, and prove each step of a bet on it. Or prove a channel.

    Args:
        room: A room.json or its folder, a ticket, a receipt, or a channel's file.
        transactions: The bet's transactions, in any format and order.
    """
    if [room, transactions, utxos].count("-") > 1:
        raise InputError("standard input can stand for only one file")
    if transactions and _holds_a_room(transactions):
        raise InputError(f"{transactions} is a ticket or a receipt too; verify one at a time")
    if room != "-" and Path(room).is_dir():
        room = str(Path(room, ROOM_FILE))
    try:
        document = None if is_of_a_channel(room) else read_json(room)
        if document is None or document.has("channelId"):
            return _verify_channel(document or room, transactions, node, json)
        rebuilt, evidence = read_evidence(document)
        evidence += transactions_in(transactions, utxos, rebuilt) if transactions else []
    except RefusedError as error:
        return _conclude(False, str(error), {} if json else None)
    proof = _on_node(rebuilt, evidence, node) if node else dice.verify(rebuilt, evidence)
    used = {tx.id for tx in proof.bet.transactions}
    ignored = sorted({tx.id.hex() for tx in evidence if tx.id not in used}) if proof else []
    if json:
        record = _record(proof, bool(node)) | ({"ignored": ignored} if ignored else {})
        return _conclude(proof.valid, proof.reason, record)
    _show(proof, bool(node))
    if ignored:
        listed = ", ".join(ignored[:3]) + f" and {len(ignored) - 3:,} more" * (len(ignored) > 3)
        say_wrapped(f"Ignored, as no step of this bet: {listed}.")
    return _conclude(proof.valid, proof.reason, None)


def _verify_channel(source: Fields | str, file: str | None, node: str | None, json: bool) -> int:
    from kforge_script.cli.dice.channel_proof import proof_of, receipt_in, show_proof

    receipt = receipt_in(source, transactions_in(file) if file else [])
    proof = proof_of(receipt, node)
    if not json:
        show_proof(receipt, proof, bool(node))
    record = proof.to_dict() | {"mined": bool(node and proof) or None}
    return _conclude(proof.valid, proof.reason, record if json else None)


def _holds_a_room(file: str) -> bool:
    """Read as mere transactions, another bet's receipt would be passed over, forged or not."""
    try:
        return Path(file).is_file() and file != "-" and read_json(file).has("room")
    except InputError:
        return False


def _on_node(room: Room, evidence: list[Transaction], url: str) -> Verification:
    from kforge_script.chain import Node

    with Node(url, room.network) as chain:
        return verify_on_chain(chain, room, evidence)


def _openings(bet: Bet) -> dict[str, bytes | None]:
    """All that it takes to work out the roll by other means."""
    return {
        "houseCommit": bet.room.house_commit,
        "playerCommit": bet.player_commit,
        "playerSeed": bet.player_seed,
        "houseSeed": bet.house_seed,
    }


def _record(proof: Verification, from_node: bool) -> dict[str, object]:
    bet = proof.bet
    if not proof:
        return {"gameId": bet.room.game_id.hex(), "mined": None}
    openings = {name: value and value.hex() for name, value in _openings(bet).items()}
    return bet_record(bet) | openings | {"mined": from_node or None}


def _show(proof: Verification, from_node: bool) -> None:
    bet, room = proof.bet, proof.bet.room
    say((f"Room {room.game_id.hex()}", "bold"))
    if proof.valid or bet.steps:
        say_wrapped(f"On {room.network}: {describe_terms(room.terms)}.")
        say_wrapped("The script is the one that these terms give, and it passes every guard.")
    for step in bet.steps:
        say("\n", (step.branch, "bold cyan"), " ", (step.transaction.id.hex(), "dim"))
        say_wrapped(describe_step(bet, step), indent="  ")
        if name := _SHOWN.get(step.branch):
            say((f"  {name:13}{(_openings(bet)[name] or b'').hex()}", "dim"))
    say()
    if proof.valid and bet.phase in _STANDINGS:
        say(_STANDINGS[bet.phase])
    if proof.valid and bet.steps:
        waited = ", or that the wait had passed" if "timeout" in (bet.outcome or "") else ""
        unproven = f"Files alone cannot show that these were mined{waited}; --node can."
        say_wrapped("The node has accepted each of these." if from_node else unproven)


def _conclude(valid: bool | None, reason: str | None, record: dict[str, object] | None) -> int:
    word, style, status = _VERDICTS[valid]
    if record is None:
        say((word, style), f": {reason}" if reason else "")
    else:
        emit({"valid": valid, "reason": reason, **record})
    return status
