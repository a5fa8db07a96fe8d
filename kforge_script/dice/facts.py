"""What a dice spend shows beyond its template's own values: the phase, the seeds and the roll."""

from collections.abc import Iterator, Mapping
from typing import Any

from kforge_script.dice import formulas


def room_facts(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "phase", "Room"
    if commitment := values.get("player_commit"):
        yield "player_commit", commitment


def game_facts(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    game, slot, house_seed = values["game_id"], values["slot"], values.get("house_seed")
    if not values["revealed"]:
        yield from (("phase", "T0"), ("player_commit", slot))
        return
    yield "phase", "T1"
    yield "player_commit", formulas.player_commitment(game, slot)
    yield "player_seed", slot
    if house_seed and formulas.house_commitment(game, house_seed) == values["house_commit"]:
        yield "roll", formulas.roll(game, house_seed, slot)
