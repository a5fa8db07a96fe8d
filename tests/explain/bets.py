"""Honest spends of every dice branch, from the demo's ledger."""

from functools import cache

from kforge_script.dice import Terms, play_demo
from kforge_script.tx import kas

# The ending that shows each branch, and its place among that bet's transactions.
BRANCHES = {
    "DICE_JOIN": ("win", 1),
    "ROOM_TIMEOUT": ("room-timeout", 1),
    "PLAYER_REVEAL": ("win", 2),
    "PLAYER_REVEAL_TIMEOUT": ("player-timeout", 2),
    "HOUSE_REVEAL_WIN": ("win", 3),
    "HOUSE_REVEAL_LOSE": ("lose", 3),
    "HOUSE_REVEAL_TIMEOUT": ("house-timeout", 3),
}


def bet(ending, reveals="either"):
    return _played(ending, reveals)


@cache
def _played(ending, reveals):
    return play_demo(Terms(stake=kas(1), reveals=reveals), ending)


def spend(branch, reveals="either"):
    ending, position = BRANCHES[branch]
    return bet(ending, reveals).transactions[position]
