"""`kforge dice probe`: measure the game's fairness, or attack one commitment."""

import re
import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kforge_script.cli.dice.options import USUAL_TERMS
from kforge_script.cli.dice.probe_report import Findings, findings_record, show_findings
from kforge_script.cli.dice.showing import say_wrapped
from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say
from kforge_script.cli.progress import Progress
from kforge_script.dice import Terms, verify
from kforge_script.dice.formulas import BASIS_POINTS
from kforge_script.dice.probe import Clues, demonstrate_faults, rates_of, search, try_dictionary
from kforge_script.dice.probe.dictionary import Side
from kforge_script.dice.records import read_json
from kforge_script.dice.room_file import read_evidence
from kforge_script.dice.terms import Reveals
from kforge_script.errors import InputError
from kforge_script.formats.fields import parse_hex
from kforge_script.tx.amounts import typed_kas

Values = Annotated[list[str] | None, Parameter(consume_multiple=True)]

STAKES = ("0.1", "1", "100", "10000")
MULTIPLIERS = ("1.5", "2", "5", "10", "32", "100")
MAX_ROOMS = 1_000

# A day of the clock's seconds, in a few seconds of work.
OWN_EFFORT = 24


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
    findings = _measure(list(dict.fromkeys(grid)), 1 if effort is None else effort)
    if json:
        emit(findings_record(findings))
    else:
        show_findings(findings)
    return 0 if findings.passed else 1


def _listed(values: list[str] | None) -> list[str]:
    for value in values or ():
        if re.search(r",0[0-9]", value):
            raise InputError(f"{value[:40]!r} may be one number or two; write 1000, or 1.05")
    return " ".join(values or ()).replace(",", " ").split()


def _measure(grid: list[Terms], effort: int) -> Findings:
    with Progress("guesses") as progress:
        trial = try_dictionary(effort, progress.advance)
    rates = []
    with Progress("rooms", len(grid)) as progress:
        for terms in grid:
            rates.append(rates_of(terms))
            progress.advance()
    return Findings(rates, trial, demonstrate_faults(trial))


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
