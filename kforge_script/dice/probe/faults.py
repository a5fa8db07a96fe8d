"""Three faults that the design avoids, each put to work and then stopped."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from kforge_script.contract import explained
from kforge_script.covenant import Covenant
from kforge_script.dice import formulas
from kforge_script.dice.bet import Bet
from kforge_script.dice.formulas import BASIS_POINTS, OUTCOMES
from kforge_script.dice.pricing import TYPICAL_EXPIRY, Rehearsal, price
from kforge_script.dice.probe.trial import Sample, Trial
from kforge_script.dice.seeds import PlayerSeed
from kforge_script.dice.terms import Terms
from kforge_script.engine import run_script
from kforge_script.frontends import parse_source
from kforge_script.rules import check
from kforge_script.script import assemble, push
from kforge_script.tx import Input, Output, ScriptPublicKey, Transaction

_TERMS = Terms()
_ZERO_BYTE = "0x00 OpCat"

# The stack holds at most 244 items.
_ROLLS_PER_SCRIPT = 128


class Evidence(NamedTuple):
    """`holds` is whether the measured `figures` bear out the `account`."""

    holds: bool
    account: str
    figures: dict[str, int | str | None]


class Fault(NamedTuple):
    name: str
    title: str
    working: Evidence
    stopped: Evidence


def demonstrate_faults(trial: Trial) -> list[Fault]:
    """On the default terms. The trial gives the seeds that a house could and could not guess."""
    stage = Rehearsal(_TERMS, price(_TERMS).fees, TYPICAL_EXPIRY)
    fair_wins = _winning_rolls(_ZERO_BYTE, _TERMS.threshold)
    return [_chosen_seed(stage, trial), _signed_roll(stage, fair_wins), _modulo(fair_wins)]


def _seed_such_that(wanted: Callable[[bytes], bool]) -> bytes:
    return next(filter(wanted, iter(lambda: os.urandom(32), None)))


def _seed_that_beats(game_id: bytes, player_seed: bytes) -> bytes:
    return _seed_such_that(lambda own: formulas.roll(game_id, own, player_seed) >= _TERMS.threshold)


def _house_wins(game_id: bytes, samples: Iterable[Sample], *, sees: bool = False) -> int:
    """Each time the house picks its seed against the one it has seen, or else its best guess."""
    wins = 0
    for _, seed, guess in samples:
        believed = seed if sees else guess.seed if guess else bytes(32)
        rolled = formulas.roll(game_id, _seed_that_beats(game_id, believed), seed)
        wins += rolled >= _TERMS.threshold
    return wins


def _refusal(t1: Bet, game: Covenant, house_seed: bytes, payee: ScriptPublicKey) -> str | None:
    """Why the engine refuses this settlement of a UTXO under `game`, or None if it passes."""
    assert t1.coin
    coin = replace(t1.coin, script=game.lock)
    spend = Input(coin.outpoint, push(house_seed) + push(game.script), coin=coin)
    tx = Transaction((spend,), (Output(_TERMS.payout, payee),))
    failures = (problem for problem in check(tx).problems if problem.kind == "consensus")
    return next((explained(tx, p).message for p in failures), None)


def _chosen_seed(stage: Rehearsal, trial: Trial) -> Fault:
    game_id, house, winner = stage.room.game_id, stage.room.house, stage.player_seed(wins=True)
    t1, chosen = stage.revealed(winner), _seed_that_beats(game_id, winner.reveal())
    assert t1.covenant
    late = t1.covenant.with_values(house_commit=formulas.house_commitment(game_id, chosen))
    unbound, bound = (_refusal(t1, game, chosen, house.script) for game in (late, t1.covenant))
    bets, weak = len(trial.good), len(trial.weak)
    seen = _house_wins(trial.game_id, trial.good, sees=True)
    guessed, blind = (_house_wins(trial.game_id, samples) for samples in (trial.weak, trial.good))
    working = Evidence(
        (seen, guessed, unbound) == (bets, weak, None),
        f"A house that picks its seed after seeing the player's won {seen:,} of {bets:,} bets, and "
        f"after guessing a weak one from its commitment, {guessed} of {weak}. Where it could "
        f"commit last, the engine {_verdict(unbound, 'its settlement')}",
        {"bets": bets, "houseWins": seen, "weakBets": weak, "weakHouseWins": guessed},
    )
    stopped = Evidence(
        bound is not None and blind < bets and not trial.good_recovered,
        f"Against commitments to random seeds, the same house won {blind:,} of {bets:,}, where "
        f"chance gives about {round(bets * (1 - _TERMS.win_chance)):,}. In a real room it has "
        f"committed first, and the engine {_verdict(bound, 'the seed that it picked later')}",
        {"bets": bets, "houseWins": blind, "refusal": bound},
    )
    return Fault("chosen-seed", "The house picks its seed to win", working, stopped)


def _winning_rolls(preparation: str, threshold: int) -> int:
    """How many of all two-byte rolls the engine finds below the threshold, once so prepared."""
    compare = assemble(f"{preparation} {threshold} OpLessThan")
    wins = 0
    for start in range(0, OUTCOMES, _ROLLS_PER_SCRIPT):
        rolls = (roll.to_bytes(2, "little") for roll in range(start, start + _ROLLS_PER_SCRIPT))
        wins += run_script(b"".join(push(roll) + compare for roll in rolls)).stack.count(b"\x01")
    return wins


def _without_zero_byte(game: Covenant) -> Covenant:
    text = files("kforge_templates").joinpath("dice_game.kasm").read_text("utf-8")
    source = parse_source(text.replace(f"OpSubstr {_ZERO_BYTE}", "OpSubstr"), "signed_roll")
    return Covenant(source.compile(game.values, game.network), game.network)


def _signed_roll(stage: Rehearsal, fair_wins: int) -> Fault:
    game_id, house_seed = stage.room.game_id, stage.house_seed.reveal()
    loser = _seed_such_that(lambda seed: formulas.roll(game_id, house_seed, seed) > 0x7FFF)
    t1, rolled = stage.revealed(PlayerSeed(loser)), formulas.roll(game_id, house_seed, loser)
    assert t1.covenant
    games = (_without_zero_byte(t1.covenant), t1.covenant)
    faulty, real = (_refusal(t1, game, house_seed, stage.player.address.script) for game in games)
    wins = _winning_rolls("", _TERMS.threshold)
    working = Evidence(
        faulty is None and wins > _TERMS.threshold,
        f"Two bytes above 0x7fff read as a negative number. Without its zero byte the script lets "
        f"{_odds(wins)}. On a losing roll of {rolled}, the engine "
        f"{_verdict(faulty, 'a payment to the player')}",
        {"winningRolls": wins, "roll": rolled, "threshold": _TERMS.threshold},
    )
    stopped = Evidence(
        real is not None and fair_wins == _TERMS.threshold,
        f"The real script lets {_odds(fair_wins)}. The engine {_verdict(real, 'that payment')}",
        {"winningRolls": fair_wins, "refusal": real},
    )
    return Fault("signed-roll", "The roll is read as a signed number", working, stopped)


def _modulo(fair_wins: int) -> Fault:
    preimages = Counter(roll % BASIS_POINTS for roll in range(OUTCOMES))
    (fewer, rest), (more, favoured) = sorted(Counter(preimages.values()).items())
    threshold = round(BASIS_POINTS * _TERMS.win_chance)
    wins = _winning_rolls(f"{_ZERO_BYTE} {BASIS_POINTS} OpMod", threshold)
    working = Evidence(
        wins * BASIS_POINTS > threshold * OUTCOMES,
        f"Modulo {BASIS_POINTS:,}, {favoured:,} values come from {more} rolls each and {rest:,} "
        f"from {fewer}. A threshold of {threshold:,} is meant to give "
        f"{threshold / BASIS_POINTS:.2%}, and lets {_odds(wins)}.",
        {"favouredValues": favoured, "threshold": threshold, "winningRolls": wins},
    )
    stopped = Evidence(
        fair_wins == _TERMS.threshold,
        f"The real script takes no modulo, and its threshold of {_TERMS.threshold:,} lets "
        f"{_odds(fair_wins)}.",
        {"threshold": _TERMS.threshold, "winningRolls": fair_wins},
    )
    return Fault("modulo-bias", "The roll is taken modulo 10,000", working, stopped)


def _odds(wins: int) -> str:
    edge = 1 - wins / OUTCOMES * float(_TERMS.multiplier)
    return f"{wins:,} of {OUTCOMES:,} rolls win ({wins / OUTCOMES:.2%}), an edge of {edge:.2%}"


def _verdict(refusal: str | None, what: str) -> str:
    return f"refused {what}: {refusal}." if refusal else f"accepted {what}."
