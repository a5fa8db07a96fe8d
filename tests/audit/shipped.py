"""Every shipped template, compiled in each of its states."""

from functools import cache
from hashlib import sha256

from kforge_script.covenant import Template
from kforge_script.dice import Terms, play_demo
from kforge_script.tx import kas
from tests.audit.words import ALICE, BOB, THIEF
from tests.channel.stage import Stage


@cache
def bet(reveals="either", ending="win"):
    return play_demo(Terms(stake=kas(1), reveals=reveals), ending)


def dice(reveals="either"):
    """The Room, T0 and T1 of one bet."""
    played = bet(reveals)
    t0 = played.room.game(played.player, played.player_commit)
    return played.room.covenant, t0, t0.with_values(revealed=True, slot=played.player_seed)


@cache
def others():
    waits = {"delay": 600, "max_fee": kas("0.01")}
    digest = sha256(b"secret").digest()
    htlc = Template.load("htlc").compile(receiver=BOB, sender=ALICE, digest=digest, delay=600)
    vault = Template.load("vault").compile(open=False, hot=ALICE, cold=BOB.address, **waits)
    return {
        "htlc": [htlc, htlc.with_values(sha256=True)],
        "vault": [vault, vault.with_values(open=True)],
        "escrow": [
            Template.load("escrow").compile(buyer=ALICE, seller=BOB, arbiter=THIEF, **waits)
        ],
        "counter": [Template.load("counter").compile(count=0, owner=ALICE)],
        "token": [Template.load("token").compile(initialAmount=100, initialOwner=ALICE)],
        "recovery_vault": [
            Template.load("recovery_vault").compile(
                owner=ALICE, guardians=[BOB, THIEF], delay=600, maxFee=kas("0.01")
            )
        ],
    }


def covenants():
    dealt = [each for reveals in ("either", "signed") for each in dice(reveals)]
    (stage := Stage()).sign()
    dealt += [stage.terms.covenant(floor) for floor in (0, 4, -4)]
    return dealt + [each for states in others().values() for each in states]
