"""Arena Dice: a provably fair bet between two committed seeds."""

from typing import TYPE_CHECKING

from kforge_script.lazy import exports

if TYPE_CHECKING:
    from kforge_script.dice.bet import Bet as Bet
    from kforge_script.dice.bet import Step as Step
    from kforge_script.dice.builders import build_funding as build_funding
    from kforge_script.dice.builders import build_house_reveal as build_house_reveal
    from kforge_script.dice.builders import build_house_reveal_timeout as build_house_reveal_timeout
    from kforge_script.dice.builders import build_join as build_join
    from kforge_script.dice.builders import build_player_reveal as build_player_reveal
    from kforge_script.dice.builders import (
        build_player_reveal_timeout as build_player_reveal_timeout,
    )
    from kforge_script.dice.builders import build_room_cancel as build_room_cancel
    from kforge_script.dice.builders import build_room_timeout as build_room_timeout
    from kforge_script.dice.builders import build_timeout as build_timeout
    from kforge_script.dice.demo import play_demo as play_demo
    from kforge_script.dice.formulas import game_id as game_id
    from kforge_script.dice.formulas import house_commitment as house_commitment
    from kforge_script.dice.formulas import player_commitment as player_commitment
    from kforge_script.dice.formulas import roll as roll
    from kforge_script.dice.guards import check_room as check_room
    from kforge_script.dice.guards import compile_room as compile_room
    from kforge_script.dice.guards import quote as quote
    from kforge_script.dice.history import find_bet as find_bet
    from kforge_script.dice.pricing import Quote as Quote
    from kforge_script.dice.room import Room as Room
    from kforge_script.dice.room_file import load_room as load_room
    from kforge_script.dice.room_file import save_room as save_room
    from kforge_script.dice.seeds import HouseSeed as HouseSeed
    from kforge_script.dice.seeds import PlayerSeed as PlayerSeed
    from kforge_script.dice.terms import Terms as Terms
    from kforge_script.dice.terms import UnsafeRoomError as UnsafeRoomError
    from kforge_script.dice.verification import Verification as Verification
    from kforge_script.dice.verification import verify as verify

# Loaded on first use, so that an inspection pays for the formulas and not for a chain.
__all__, __getattr__ = exports(
    __name__,
    {
        "bet": "Bet Step",
        "builders": "build_funding build_house_reveal build_house_reveal_timeout build_join "
        "build_player_reveal build_player_reveal_timeout build_room_cancel "
        "build_room_timeout build_timeout",
        "demo": "play_demo",
        "formulas": "game_id house_commitment player_commitment roll",
        "guards": "check_room compile_room quote",
        "history": "find_bet",
        "pricing": "Quote",
        "room": "Room",
        "room_file": "load_room save_room",
        "seeds": "HouseSeed PlayerSeed",
        "terms": "Terms UnsafeRoomError",
        "verification": "Verification verify",
    },
)
