"""`kforge dice fund`, `settle` and `reclaim`. Each prints one transaction for `kforge send`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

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
    load_room,
    verify,
)
from kforge_script.dice.narration import describe_step, duration
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import read_coins, write_transaction
from kforge_script.tx import PrivateKey, Transaction, format_kas, require_armed


@Parameter(name="*")
@dataclass(frozen=True)
class _Options:
    """A node overrules all files.

    Args:
        utxos: A file that lists UTXOs.
    """

    utxos: File | None = None
    node: NodeUrl = None
    arm_mainnet: ArmMainnet = False
    json: Json = True

    def connected(self, room: Room) -> AbstractContextManager[Node | None]:
        require_armed(room.network, self.arm_mainnet)
        return Node(self.node, room.network) if self.node else nullcontext()

    def show(self, tx: Transaction, *notes: str, more: str = "") -> None:
        emit(write_transaction(tx))
        warn("\n".join(notes))
        command = f"kforge send FILE --node {self.node or 'URL'}{more}"
        warn(f"Next: save this transaction, and run {command}")


@Parameter(name="*")
@dataclass(frozen=True)
class _History(_Options):
    """What shows how far a bet has come.

    Args:
        transactions: A file of the room's transactions.
    """

    transactions: File | None = None
    daa_score: DaaScore = None

    def find(self, room: Room, chain: Node | None) -> tuple[Bet, int | None]:
        """The room's own bet, and the DAA score if that is known."""
        if chain:
            return by_hand.locate(chain, room)
        given = transactions_in(self.transactions, room=room) if self.transactions else ()
        if not (proof := verify(room, given, guarded=False)):
            raise (UndecidedError if proof.valid is None else RefusedError)(proof.reason)
        bet = by_hand.with_listing(proof.bet, read_coins(self.utxos)) if self.utxos else proof.bet
        return bet, self.daa_score


_USUAL, _NO_HISTORY = _Options(), _History()


def fund(folder: Path, /, *, key: File, options: _Options = _USUAL) -> None:
    """Print the transaction that spends the anchor into the room, and record it in room.json.

    Args:
        folder: The room's folder, from `kforge dice room`.
        key: The file of the key that holds the anchor.
    """
    room = load_room(folder / by_hand.ROOM_FILE)
    with options.connected(room) as chain:
        signer = PrivateKey.load(key, room.network)
        if chain:
            funding = by_hand.fund_on(chain, folder, room, signer)
        elif options.utxos:
            funding = by_hand.fund(folder, signer, read_coins(options.utxos))
        else:
            raise InputError("give the house's UTXOs with --node or --utxos")
    options.show(
        funding,
        f"This puts {format_kas(room.amount)} in the room.",
        f"Give players {folder / by_hand.ROOM_FILE} once it is mined.",
        f"Once one has revealed, run kforge dice settle {folder} within "
        f"{duration(room.terms.house_window)}, or the player takes the pot.",
        f"If nobody joins by DAA score {room.expiry}, run kforge dice reclaim {folder}.",
    )


def settle(
    folder: Path,
    /,
    *,
    key: File | None = None,
    fee_rate: int | None = None,
    depth: Depth = CONFIRMATION_DEPTH,
    options: _History = _NO_HISTORY,
) -> None:
    """Print the settlement, which reveals the house's seed and pays the winner.

    Args:
        folder: The room's folder.
        key: The house's key file, for a room with signed reveals or to raise the fee.
        fee_rate: Sompi a gram, paid from the key's UTXOs, to replace a settlement that is stuck.
    """
    room, seed = by_hand.load_with_seed(folder)
    with options.connected(room) as chain:
        bet, now = options.find(room, chain)
        deep = by_hand.require_settleable(bet, now, depth)
        if fee_rate and chain:
            coins = spendable_coins(chain, room.house, replacing=bet.outpoint)
        else:
            coins = read_coins(options.utxos) if fee_rate and options.utxos else []
    signs = fee_rate or room.terms.reveals == "signed"
    signer = PrivateKey.load(key, room.network) if key and signs else None
    # The payout is what a settlement is for, so no higher fee can be worth paying.
    tx = build_house_reveal(bet, seed, signer, coins, fee_rate, room.terms.payout)
    settled = bet.after(tx)
    notes = [describe_step(settled, settled.steps[-1])]
    if not deep:
        notes.append(
            "Files alone cannot show depth. This holds the seed, so show it to nobody and send it "
            "only with kforge send, which refuses it until the player's reveal is deep enough."
        )
    options.show(tx, *notes, more="" if depth == CONFIRMATION_DEPTH else f" --depth {depth}")


def reclaim(folder: Path, /, *, key: File | None = None, options: _History = _NO_HISTORY) -> None:
    """Print the spend that repays the house, when nobody joined or the player did not reveal.

    Args:
        folder: The room's folder.
        key: The house's key file, to withdraw an open room before its expiry.
    """
    room = load_room(folder / by_hand.ROOM_FILE)
    with options.connected(room) as chain:
        bet, now = options.find(room, chain)
    by_hand.require_live(bet)
    if bet.phase == "revealed":
        raise RefusedError(f"the player has revealed; run kforge dice settle {folder}")
    keep = (
        "Keep the secret until it is confirmed: a late join or reveal can still replace it, and "
        "must then be settled."
    )
    if key and bet.phase == "open":
        withdrawal = build_room_cancel(bet, PrivateKey.load(key, room.network))
        options.show(withdrawal, f"This withdraws the room. {keep}")
        return
    deadline = bet.deadline
    if now is not None and deadline is not None and now < deadline:
        wait = duration(deadline - now)
        wait += "; --key withdraws the room now" * (bet.phase == "open" and room.cancellable)
        raise RefusedError(f"the timeout is not due until DAA score {deadline}, in about {wait}")
    due = f"from DAA score {deadline}" if deadline else f"{bet.window:,} scores after the join"
    options.show(build_timeout(bet), f"This timeout is valid {due}. {keep}")
