"""`kforge dice fund`, `settle` and `reclaim`. Each prints one transaction for `kforge send`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kforge_script.chain import Node, spendable_coins
from kforge_script.cli.dice.options import Depth
from kforge_script.cli.dice.verify import transactions_in
from kforge_script.cli.options import ArmMainnet, DaaScore, File, Json
from kforge_script.cli.output import emit, warn
from kforge_script.cli.sources import NodeUrl
from kforge_script.dice import (
    Bet,
    Room,
    build_house_reveal,
    build_room_cancel,
    build_timeout,
    by_hand,
    find_bet,
    load_room,
    verify,
)
from kforge_script.dice.narration import describe_step, duration
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import read_coins, write_transaction
from kforge_script.tx import PrivateKey, Transaction, format_kas, require_armed

Listing = Annotated[
    str | None, Parameter(allow_leading_hyphen=True, help="A file that lists UTXOs.")
]
History = Annotated[
    str | None, Parameter(allow_leading_hyphen=True, help="A file of the room's transactions.")
]


def _room(folder: Path, arm_mainnet: bool) -> Room:
    room = load_room(folder / by_hand.ROOM_FILE)
    require_armed(room.network, arm_mainnet)
    return room


def _print(tx: Transaction, node: str | None, *notes: str, options: str = "") -> None:
    emit(write_transaction(tx))
    warn("\n".join(notes))
    warn(f"Next: save this transaction, and run kforge send FILE --node {node or 'URL'}{options}")


def fund(
    folder: Path,
    /,
    *,
    key: File,
    utxos: Listing = None,
    node: NodeUrl = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = True,
) -> None:
    """Print the transaction that spends the anchor into the room, and record it in room.json.

    Args:
        folder: The room's folder, from `kforge dice room`.
        key: The file of the key that holds the anchor.
    """
    room = _room(folder, arm_mainnet)
    signer, since = PrivateKey.load(key, room.network), None
    if node:
        with Node(node, room.network) as chain:
            if chain.daa_score() >= room.expiry:
                raise RefusedError("the room has expired; compile a new one")
            if room.funding:
                by_hand.refuse_ended(find_bet(chain, room)[0])
            coins = spendable_coins(chain, signer)
            since = chain.tip()
    elif utxos:
        coins = read_coins(utxos)
    else:
        raise InputError("give the house's UTXOs with --node or --utxos")
    _print(
        by_hand.fund(folder, signer, coins, since),
        node,
        f"This puts {format_kas(room.amount)} in the room.",
        f"Give players {folder / by_hand.ROOM_FILE} once it is mined.",
        f"Once one has revealed, run kforge dice settle {folder} within "
        f"{duration(room.terms.house_window)}, or the player takes the pot.",
        f"If nobody joins by DAA score {room.expiry}, run kforge dice reclaim {folder}.",
    )


def _find(
    room: Room, transactions: str | None, utxos: str | None, node: str | None, now: int | None
) -> tuple[Bet, int | None]:
    """The room's own bet, and the DAA score if that is known. A node overrules all files."""
    if node:
        with Node(node, room.network) as chain:
            return by_hand.locate(chain, room)
    proof = verify(
        room, transactions_in(transactions, room=room) if transactions else (), guarded=False
    )
    if not proof.valid:
        raise (UndecidedError if proof.valid is None else RefusedError)(proof.reason)
    return by_hand.with_listing(proof.bet, read_coins(utxos)) if utxos else proof.bet, now


def settle(
    folder: Path,
    /,
    *,
    transactions: History = None,
    utxos: Listing = None,
    node: NodeUrl = None,
    key: File | None = None,
    fee_rate: int | None = None,
    depth: Depth = CONFIRMATION_DEPTH,
    daa_score: DaaScore = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = True,
) -> None:
    """Print the settlement, which reveals the house's seed and pays the winner.

    Args:
        folder: The room's folder.
        key: The house's key file, for a room with signed reveals or to raise the fee.
        fee_rate: Sompi a gram, paid from the key's UTXOs, to replace a settlement that is stuck.
    """
    room, seed = by_hand.load_with_seed(folder)
    require_armed(room.network, arm_mainnet)
    bet, now = _find(room, transactions, utxos, node, daa_score)
    deep = by_hand.require_settleable(bet, now, depth)
    signs = key and (fee_rate or room.terms.reveals == "signed")
    signer = PrivateKey.load(key, room.network) if key and signs else None
    coins = read_coins(utxos) if fee_rate and utxos else []
    if fee_rate and node:
        with Node(node, room.network) as chain:
            coins = spendable_coins(chain, room.house, replacing=bet.outpoint)
    # The payout is what a settlement is for, so no higher fee can be worth paying.
    tx = build_house_reveal(bet, seed, signer, coins, fee_rate, room.terms.payout)
    settled = bet.after(tx)
    notes = [describe_step(settled, settled.steps[-1])]
    if not deep:
        notes.append(
            "Files alone cannot show depth. This holds the seed, so show it to nobody and send it "
            "only with kforge send, which refuses it until the player's reveal is deep enough."
        )
    _print(tx, node, *notes, options="" if depth == CONFIRMATION_DEPTH else f" --depth {depth}")


def reclaim(
    folder: Path,
    /,
    *,
    transactions: History = None,
    utxos: Listing = None,
    node: NodeUrl = None,
    key: File | None = None,
    daa_score: DaaScore = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = True,
) -> None:
    """Print the spend that repays the house, when nobody joined or the player did not reveal.

    Args:
        folder: The room's folder.
        key: The house's key file, to withdraw an open room before its expiry.
    """
    bet, now = _find(_room(folder, arm_mainnet), transactions, utxos, node, daa_score)
    by_hand.require_live(bet)
    if bet.phase == "revealed":
        raise RefusedError(f"the player has revealed; run kforge dice settle {folder}")
    keep = "Keep the secret until it is confirmed: a late join or reveal can still replace it"
    if key and bet.phase == "open":
        withdrawal = build_room_cancel(bet, PrivateKey.load(key, bet.room.network))
        _print(withdrawal, node, f"This withdraws the room. {keep}, and must then be settled.")
        return
    deadline = bet.deadline
    if now is not None and deadline is not None and now < deadline:
        wait = duration(deadline - now)
        wait += "; --key withdraws the room now" * (bet.phase == "open" and bet.room.cancellable)
        raise RefusedError(f"the timeout is not due until DAA score {deadline}, in about {wait}")
    due = f"from DAA score {deadline}" if deadline else f"{bet.window:,} scores after the join"
    _print(
        build_timeout(bet),
        node,
        f"This timeout is valid {due}. {keep}, and must then be settled.",
    )
