"""The covenant sources that ship with kforge."""

# A game registers here what it adds to an inspection of its template. The function is given the
# script's and the witness's values by name, and is imported only when such a script is met.
FACTS = {
    "dice_game": "kforge_script.dice.facts:game_facts",
    "dice_room": "kforge_script.dice.facts:room_facts",
}
