"""The covenant sources that ship with kforge."""

# A game registers here what it adds to an inspection of its template. The function is given the
# script's and the witness's values by name, and is imported only when such a script is met.
FACTS = {
    "dice_game": "kforge_script.dice.facts:game_facts",
    "dice_room": "kforge_script.dice.facts:room_facts",
}

# How a template's script ends, whatever its values. Given that, it is read only for such a script.
ENDINGS = {
    "counter": b"\xbe\xa2\x68",
    "dice_channel": b"\xa1\x68\x68\x68",
    "dice_game": b"\xc3\x87",
    "dice_room": b"\xc3\x87",
    "escrow": b"\x94\xa2\x68",
    "htlc": b"\xac\x68",
    "recovery_vault": b"\x67\x6a\x68\x68\x68\x68",
    "token": b"\x67\x6a\x68\x68\x68\x68",
    "vault": b"\x94\xa2\x68",
}
