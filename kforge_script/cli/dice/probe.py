"""`kforge dice probe`: measure the game's fairness, or attack one commitment."""

import re
import time
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter

from kforge_script.cli.dice.options import USUAL_TERMS
from kforge_script.cli.dice.showing import say_wrapped
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say, table
from kforge_script.cli.progress import Progress
from kforge_script.dice import Terms, verify
from kforge_script.dice.formulas import BASIS_POINTS
from kforge_script.dice.guards import MAX_OVERSHOOT_PPM
from kforge_script.dice.pricing import RIVALS, Dominance
from kforge_script.dice.probe.dictionary import Clues, Side, search
from kforge_script.dice.probe.faults import Evidence, Fault, demonstrate_faults
from kforge_script.dice.probe.rates import Rates, rates_of
from kforge_script.dice.probe.trial import Trial, try_dictionary
from kforge_script.dice.records import read_json
from kforge_script.dice.room_file import read_evidence
from kforge_script.dice.terms import Reveals
from kforge_script.errors import InputError
from kforge_script.formats.fields import parse_hex
from kforge_script.spans import Span
from kforge_script.tx import format_kas
from kforge_script.tx.amounts import typed_kas

Values = Annotated[list[str] | None, Parameter(consume_multiple=True)]

STAKES = ("0.1", "1", "100", "10000")
MULTIPLIERS = ("1.5", "2", "5", "10", "32", "100")
MAX_ROOMS = 1_000

# A day of the clock's seconds, in a few seconds of work.
OWN_EFFORT = 24


class _Report(NamedTuple):
    rates: list[Rates]
    trial: Trial
    faults: list[Fault]

    @property
    def odds(self) -> list[Terms]:
        """The stake has no bearing on the odds."""
        return list({each.terms.multiplier: each.terms for each in self.rates}.values())

    @property
    def passed(self) -> bool:
        """A room that the guards refuse is no failure: they are there to refuse it."""
        return self.trial.passed and all(f.working.holds and f.stopped.holds for f in self.faults)


def probe(
    file: File | None = None,
    /,
    *,
    commitment: str | None = None,
    game_id: str | None = None,
    side: Side | None = None,
    effort: int | None = None,
    stake: Values = None,
    multiplier: Values = None,
    edge_bps: int = USUAL_TERMS.edge_bps,
    reveals: Reveals = USUAL_TERMS.reveals,
    margin: str = USUAL_TERMS.margin,
    json: Json = False,
) -> int:
    """Compute the odds and the fee margins, and try the attacks that the design must stop.

    Given a file or a commitment, try only to guess its seed, and exit with 1 if it falls.

    Args:
        file: A ticket or a receipt, for the player's commitment, or a room.json for the house's.
        commitment: A commitment in hex. Its game is that of the file, or of --game-id.
        game_id: The game's id in hex, as in room.json.
        side: Whose commitment it is. The player's, where there is one.
        effort: How far the dictionary reaches: 1 for the report, and 24 for one commitment.
        stake: Stakes in KAS, with spaces or commas between.
        multiplier: Multipliers, with spaces or commas between.
        edge_bps: The house's edge, in hundredths of a percent.
        reveals: Whether a reveal may be bare, or must be signed.
        margin: What a reveal pays over the relay minimum.
    """
    if any(given is not None for given in (file, commitment, game_id, side)):
        if stake or multiplier:
            raise InputError("--stake and --multiplier are for the report, not for one commitment")
        target = _target(file, commitment, game_id, side)
        return _attack(*target, OWN_EFFORT if effort is None else effort, json)
    stakes, multipliers = list(map(typed_kas, _listed(stake) or STAKES)), _listed(multiplier)
    if len(stakes) * len(multipliers or MULTIPLIERS) > MAX_ROOMS:
        raise InputError(f"the stakes and multipliers make more than {MAX_ROOMS:,} rooms")
    if not 0 <= edge_bps < BASIS_POINTS:
        raise InputError("the edge must be 0 to 9,999 bps")
    grid = [
        Terms(sompi, each, edge_bps, reveals, margin)
        for sompi in stakes
        for each in multipliers or MULTIPLIERS
    ]
    report = _measure(list(dict.fromkeys(grid)), 1 if effort is None else effort)
    if json:
        emit(_record(report))
    else:
        _show(report)
    return 0 if report.passed else 1


def _listed(values: list[str] | None) -> list[str]:
    for value in values or ():
        if re.search(r",0[0-9]", value):
            raise InputError(f"{value[:40]!r} may be one number or two; write 1000, or 1.05")
    return " ".join(values or ()).replace(",", " ").split()


def _measure(grid: list[Terms], effort: int) -> _Report:
    with Progress("guesses") as progress:
        trial = try_dictionary(effort, progress.advance)
    rates = []
    with Progress("rooms", len(grid)) as progress:
        for terms in grid:
            rates.append(rates_of(terms))
            progress.advance()
    return _Report(rates, trial, demonstrate_faults(trial))


def _target(
    file: str | None, commitment: str | None, game_id: str | None, side: Side | None
) -> tuple[bytes, Clues, Side]:
    stated = None if commitment is None else parse_hex(commitment, "the commitment", 32)
    if file is None and stated and game_id:
        return stated, Clues(parse_hex(game_id, "the game's id", 32)), side or "player"
    if file is None or game_id is not None:
        raise InputError("give a ticket, or --commitment with either its room.json or --game-id")
    room, transactions = read_evidence(read_json(file))
    proof = verify(room, transactions)
    if transactions and not proof.bet.player_commit and not proof:
        raise InputError(f"{file} shows no sound join: {proof.reason}")
    player, known = proof.bet.player, stated or proof.bet.player_commit
    public = [room.house_commit, room.anchor.transaction_id, room.house.script.payload]
    public += [tx.id for tx in proof.bet.transactions[:1]]
    public += [player.payload] if player else []
    # A ticket is saved just after its seed is chosen.
    saved = () if file == "-" else (Path(file).stat().st_mtime,)
    clues = Clues(room.game_id, tuple(public), (time.time(), *saved))
    if side == "house" or not (side or known):
        return stated or room.house_commit, clues, "house"
    if known is None:
        raise InputError(f"{file} holds no player's commitment; add --commitment")
    return known, clues, "player"


def _attack(commitment: bytes, clues: Clues, side: Side, effort: int, json: bool) -> int:
    """The seed itself is never shown: its owner has it, and nobody else should."""
    with Progress("guesses") as progress:
        found, tried = search([commitment], clues, side, effort, progress.advance)
    guess, guesses = found.get(commitment), sum(tried.values())
    if json:
        names = {"gameId": clues.game_id.hex(), "commitment": commitment.hex(), "side": side}
        family = guess.family if guess else None
        emit(names | {"recovered": bool(guess), "family": family, "guesses": guesses})
    elif guess:
        say(("recovered", "bold red"), f": the {side}'s seed is among {guess.family}.")
        say_wrapped("The other side can do the same. Take seeds from the system's own generator.")
    else:
        say(("not recovered", "bold green"), f": the {side}'s seed withstood {guesses:,} guesses.")
        say_wrapped("That rules out these guesses, in this game. It cannot prove a seed random.")
    return 1 if guess else 0


def _record(report: _Report) -> dict[str, Any]:
    return {
        "passed": report.passed,
        "odds": [_odds_record(terms) for terms in report.odds],
        "dominance": [_rates_record(rates) for rates in report.rates],
        "weakSeeds": _trial_record(report.trial),
        "faults": [
            {"name": name, "working": _evidence(working), "stopped": _evidence(stopped)}
            for name, _, working, stopped in report.faults
        ],
    }


def _odds_record(terms: Terms) -> dict[str, Any]:
    return {
        "multiplier": str(terms.multiplier),
        "edgeBps": terms.edge_bps,
        "threshold": terms.threshold,
        "winChance": float(terms.win_chance),
        "winChanceExact": str(terms.win_chance),
        "realisedEdge": float(terms.realised_edge),
        "overshootPpm": float(terms.overshoot_ppm),
    }


def _rates_record(rates: Rates) -> dict[str, Any]:
    spends = [
        {
            "branch": branch,
            "timeout": RIVALS[branch],
            "honestRate": float(pair.honest_rate),
            "timeoutRate": float(pair.timeout_rate),
            "margin": float(pair.margin),
        }
        for branch, pair in rates.spends.items()
    ]
    room = {"stake": rates.terms.stake, "multiplier": str(rates.terms.multiplier)}
    return room | {"spends": spends, "refusal": rates.refusal}


def _trial_record(trial: Trial) -> dict[str, Any]:
    weak = [
        {
            "name": sample.name,
            "recovered": bool(sample.guess),
            "family": sample.guess.family if sample.guess else None,
            "refused": sample.refused,
        }
        for sample in trial.weak
    ]
    good = {"count": len(trial.good), "recovered": trial.good_recovered}
    return {"guesses": trial.tried, "weak": weak, "good": good}


def _evidence(evidence: Evidence) -> dict[str, Any]:
    return {"holds": evidence.holds, "account": evidence.account, **evidence.figures}


def _show(report: _Report) -> None:
    _show_odds(report.odds)
    _show_rates(report.rates)
    _show_trial(report.trial)
    for fault in report.faults:
        say("\n", (f"Fault: {fault.title}", "bold cyan"))
        for label, evidence in (("Working", fault.working), ("Stopped", fault.stopped)):
            label = label if evidence.holds else f"NOT {label.upper()}"
            say_wrapped(f"{label}. {evidence.account}", indent="  ")
    say("\n", ("passed", "bold green") if report.passed else ("failed", "bold red"))


def _show_odds(odds: list[Terms]) -> None:
    say((f"Odds, at a stated edge of {odds[0].edge_bps} bps", "bold cyan"))
    rows: list[list[Span]] = [
        [
            f"{terms.multiplier}×",
            f"{terms.threshold:,}",
            str(terms.win_chance),
            f"{float(terms.win_chance):.4%}",
            f"{float(terms.realised_edge):.4%}",
            f"{float(terms.overshoot_ppm):,.1f}",
            ("refused" if terms.overshoot_ppm >= MAX_OVERSHOOT_PPM else "", "yellow"),
        ]
        for terms in odds
    ]
    header = ("multiplier", "threshold", "exact chance", "chance", "edge", "overshoot, ppm", "")
    table(header, rows, ">>>>>><")


def _cells(pairs: list[Dominance]) -> list[Span]:
    if not pairs:
        return ["-"] * 3
    worst = min(pairs, key=lambda pair: pair.margin)
    margin = (f"{float(worst.margin):.3f}×", "" if worst.margin > 1 else "red")
    return [f"{float(worst.honest_rate):.1f}", f"{float(worst.timeout_rate):.1f}", margin]


def _show_rates(measured: list[Rates]) -> None:
    say("\n", ("Fee rates of each honest spend and its timeout, in sompi a gram", "bold cyan"))
    rows: list[list[Span]] = []
    notes: dict[str, int] = {}
    for terms, spends, refusal in measured:
        reveal, settle = (
            _cells([pair for branch, pair in spends.items() if branch.startswith(side)])
            for side in ("PLAYER", "HOUSE")
        )
        note = f"refused ({notes.setdefault(refusal, len(notes) + 1)})" if refusal else ""
        room = (format_kas(terms.stake), f"{terms.multiplier}×")
        rows.append([*room, *reveal, *settle, (note, "yellow")])
    header = ("stake", "pays", "reveal", "timeout", "margin", "settle", "timeout", "margin", "")
    table(header, rows, ">>>>>>>><")
    for refusal, number in notes.items():
        say_wrapped(f"({number}) {refusal}")


def _show_trial(trial: Trial) -> None:
    say("\n", (f"{sum(trial.tried.values()):,} guesses against commitments", "bold cyan"))
    rows: list[list[Span]] = [
        [
            sample.name,
            sample.guess.family if sample.guess else ("NOT RECOVERED", "red"),
            "refuses" if sample.refused else "cannot tell",
        ]
        for sample in trial.weak
    ]
    table(("weak seed", "recovered among", "from_entropy"), rows, "<<<")
    say(f"Of {len(trial.good):,} seeds from the system, {trial.good_recovered} were recovered.")
