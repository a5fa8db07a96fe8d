"""Arena Dice: a provably fair bet between two committed seeds."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kforge_script.dice.bet import Bet, Step
    from kforge_script.dice.builders import (
        build_funding,
        build_house_reveal,
        build_house_reveal_timeout,
        build_join,
        build_player_reveal,
        build_player_reveal_timeout,
        build_room_cancel,
        build_room_timeout,
        build_timeout,
    )
    from kforge_script.dice.demo import play_demo
    from kforge_script.dice.formulas import game_id, house_commitment, player_commitment, roll
    from kforge_script.dice.guards import check_room, compile_room, quote
    from kforge_script.dice.history import find_bet
    from kforge_script.dice.pricing import Quote
    from kforge_script.dice.room import Room
    from kforge_script.dice.room_file import load_room, save_room
    from kforge_script.dice.seeds import HouseSeed, PlayerSeed
    from kforge_script.dice.terms import Terms, UnsafeRoomError
    from kforge_script.dice.verification import Verification, verify

__all__ = [
    "Bet",
    "HouseSeed",
    "PlayerSeed",
    "Quote",
    "Room",
    "Step",
    "Terms",
    "UnsafeRoomError",
    "Verification",
    "build_funding",
    "build_house_reveal",
    "build_house_reveal_timeout",
    "build_join",
    "build_player_reveal",
    "build_player_reveal_timeout",
    "build_room_cancel",
    "build_room_timeout",
    "build_timeout",
    "check_room",
    "compile_room",
    "find_bet",
    "game_id",
    "house_commitment",
    "load_room",
    "play_demo",
    "player_commitment",
    "quote",
    "roll",
    "save_room",
    "verify",
]

# Lightest first, as they are searched in this order.
_MODULES = (
    "formulas", "terms", "seeds", "room", "bet", "room_file", "pricing", "guards", "builders",
    "history", "verification", "demo",
)  # fmt: skip


def __getattr__(name: str) -> object:
    # Loaded on first use, so that an inspection pays for the formulas and not for a chain.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
    value = globals()[name] = next(getattr(each, name) for each in modules if hasattr(each, name))
    return value
