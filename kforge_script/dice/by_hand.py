"""The operator's path by hand: a folder with one room and its secret."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kforge_script.chain import Chain, spendable_coins
from kforge_script.dice.bet import Bet
from kforge_script.dice.builders import build_funding
from kforge_script.dice.guards import check_room, require_some_depth
from kforge_script.dice.history import find_bet, trace_room, unspent_coins
from kforge_script.dice.narration import describe_step
from kforge_script.dice.room import Room
from kforge_script.dice.room_file import load_room, save_room
from kforge_script.dice.seeds import HouseSeed
from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.frontends import source_of
from kforge_script.script import pushed_items
from kforge_script.tx import Coin, Input, PrivateKey, Signer, Transaction
from kforge_script.tx.parts import UNCONFIRMED

ROOM_FILE, SECRET_FILE = "room.json", "house.secret"


def create(folder: Path, room: Room, seed: HouseSeed) -> None:
    """Write the secret first, so that no room exists whose seed is not on disk."""
    for name in (SECRET_FILE, ROOM_FILE):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and is never overwritten; use a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    seed.save(folder / SECRET_FILE)
    save_room(room, folder / ROOM_FILE)


def load_with_seed(folder: Path) -> tuple[Room, HouseSeed]:
    room, seed = load_room(folder / ROOM_FILE), HouseSeed.load(folder / SECRET_FILE)
    if seed.commitment(room.game_id) != room.house_commit:
        raise RefusedError(f"{folder / SECRET_FILE} is not the secret of the room beside it")
    return room, seed


def fund(
    folder: Path, key: Signer, coins: Iterable[Coin], since: bytes | None = None
) -> Transaction:
    """Record the funding in the room file. Asked again, this gives the same transaction.

    Another is built only if the anchor is unspent and the first has lost one of its other UTXOs.
    Both spend the anchor, so at most one can be mined.
    """
    room, _ = load_with_seed(folder)
    check_room(room)
    wallet = list(coins)
    if any(room.expiry <= (coin.daa_score or 0) < UNCONFIRMED for coin in wallet):
        raise RefusedError("the room has expired, as a UTXO listed is newer; compile a new one")
    unspent = {coin.outpoint for coin in wallet}
    if (old := room.funding) and (
        room.anchor not in unspent or all(each.outpoint in unspent for each in old.inputs)
    ):
        return old
    funding = build_funding(room, key, wallet)
    save_room(replace(room, funding=funding, since=room.since or since), folder / ROOM_FILE)
    return funding


def fund_on(chain: Chain, folder: Path, room: Room, key: PrivateKey) -> Transaction:
    if chain.daa_score() >= room.expiry:
        raise RefusedError("the room has expired; compile a new one")
    if room.funding:
        _refuse_ended(find_bet(chain, room)[0])
    return fund(folder, key, spendable_coins(chain, key), chain.tip())


def locate(chain: Chain, room: Room) -> tuple[Bet, int]:
    """The room's bet and the DAA score, even where the node has pruned the room's funding."""
    follower, now = trace_room(chain, room)
    bet = follower.trails[room.house_commit]
    whole = bet.steps and bet.steps[0].block
    if room.funding and not whole and bet.outpoint not in (None, *unspent_coins(chain, [bet])):
        raise UndecidedError(
            "the node holds no UTXO of this room: its funding is not mined, or its history is "
            "pruned and must be given with --transactions"
        )
    return bet, now


def _refuse_ended(bet: Bet) -> None:
    if bet.phase == "ended":
        raise RefusedError(f"the room has ended. {describe_step(bet, bet.steps[-1])}")


def require_live(bet: Bet) -> None:
    _refuse_ended(bet)
    if bet.phase == "unfunded":
        raise RefusedError("the room's funding is not mined; run kforge dice fund, and send it")


def require_settleable(bet: Bet, now: int | None, depth: int) -> bool:
    """Refuse a bet that must not see the house's seed. False means that its depth is unknown."""
    require_some_depth(depth)
    require_live(bet)
    if bet.phase != "revealed":
        state = "nobody has joined" if bet.phase == "open" else "the player has not revealed"
        raise RefusedError(f"{state}, so the seed stays secret; at the deadline, use dice reclaim")
    if now is None or bet.steps[-1].daa_score is None:
        return False
    require_deep_reveal(bet.depth(now), depth)
    return True


def shows_house_seed(spend: Input) -> bool:
    items = pushed_items(spend.signature_script) or []
    game = source_of("dice_game").recognise(items[-1]) if len(items) > 1 else None
    return bool(game and game.values["revealed"])


def require_deep_reveal(age: int, depth: int) -> None:
    """A player who sees the seed while the game can still be undone will join again, and win."""
    if (reached := max(0, age)) < depth:
        raise RefusedError(f"the player's reveal is at depth {reached} of {depth}; try again soon")


def with_listing(bet: Bet, coins: Iterable[Coin]) -> Bet:
    """The bet with its UTXO's DAA score, from a listing of unspent UTXOs that must hold it."""
    if bet.coin is None:
        return bet
    listed = next((coin for coin in coins if coin.outpoint == bet.outpoint), None)
    if listed is None:
        raise RefusedError(
            f"the room's UTXO, {bet.outpoint}, is not in the listing: it is spent, or not yet "
            "mined; other UTXOs at the same address are copies, and are never settled"
        )
    return bet.amended(daa_score=listed.daa_score)
