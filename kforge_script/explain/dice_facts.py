"""What a dice spend shows beyond its template's own values: the phase, the seeds and the roll."""

from collections.abc import Iterator

from kforge_script.explain.anatomy import Anatomy
from kforge_script.explain.values import Value
from kforge_script.template import load_source

_TEMPLATES = ("dice_room", "dice_game")


def dice_facts(anatomy: Anatomy) -> Iterator[Value]:
    program = anatomy.identity.program if anatomy.identity else None
    if program is None or (name := program.source.name) not in _TEMPLATES:
        return
    if program.source.texts.get(program.source.file) != _shipped_text(name):
        return  # a user's own template of the same name
    from kforge_script.dice import formulas

    values = program.values | {part.name: part.value for part in anatomy.witness}
    if "revealed" not in program.values:
        yield Value("phase", "", "Room", "derived")
        if commitment := values.get("player_commit"):
            yield Value("player_commit", "bytes32", commitment, "derived")
    elif not values["revealed"]:
        yield Value("phase", "", "T0", "derived")
        yield Value("player_commit", "bytes32", values["slot"], "derived")
    else:
        game, seed = values["game_id"], values["slot"]
        yield Value("phase", "", "T1", "derived")
        yield Value("player_commit", "bytes32", formulas.player_commitment(game, seed), "derived")
        yield Value("player_seed", "bytes32", seed, "derived")
        house_seed = values.get("house_seed")
        if house_seed and formulas.house_commitment(game, house_seed) == values["house_commit"]:
            yield Value("roll", "number", formulas.roll(game, house_seed, seed), "derived")


def _shipped_text(name: str) -> str:
    source = load_source(name)
    return source.texts[source.file]
