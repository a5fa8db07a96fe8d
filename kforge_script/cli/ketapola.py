"""`kforge ketapola`: compute a round of Ketapola Dice, or verify a file of them."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from kforge_script.cli.options import File, Json
from kforge_script.cli.output import emit, say, warn
from kforge_script.cli.progress import Progress
from kforge_script.errors import InputError
from kforge_script.files import read_text
from kforge_script.ketapola import Finding, Round, Tally, Verdict, commit, verify_file
from kforge_script.ketapola.fields import parse_number
from kforge_script.ketapola.scheme import HEX_64, without_spaces
from kforge_script.spans import one_line
from kforge_script.tx.amounts import refuse_ambiguous

app = App(name="ketapola", help="Compute or verify rounds of Ketapola Dice.")

MAX_SEED_FILE = 1024
STATUS = {Verdict.VERIFIED: 0, Verdict.MISMATCH: 1, Verdict.UNREADABLE: 2, Verdict.UNDECIDED: 3}


def _server_seed(published: str | None, file: str | None) -> str:
    if published is not None and file is None:
        return published
    if file is not None and published is None:
        if HEX_64.search(file) and not Path(file).exists():
            # The usual message would repeat the name, which is likely the secret itself.
            raise InputError("--server-seed-file names no file, and looks like a seed")
        # The line ending is the editor's, and no part of the seed.
        return read_text(file, MAX_SEED_FILE).rstrip("\r\n")
    raise InputError(
        "give either --server-seed-file (a file, or - for standard input) "
        "or, for a seed that is already published, --server-seed"
    )


def _typed(name: str, text: str) -> Any:
    """Numbers come as text so that they read as they do in a file, where 7.0 is 7."""
    refuse_ambiguous(text, name)
    return parse_number(name, text)


@app.command
def roll(
    *,
    client_seed: Annotated[str, Parameter(allow_leading_hyphen=True)],
    nonce: str,
    server_seed_file: File | None = None,
    server_seed: str | None = None,
    low_weight: str = "48",
    high_weight: str = "48",
    json: Json = False,
) -> None:
    """Compute one round.

    Args:
        client_seed: The player's seed, exactly as it was sent.
        nonce: The round's number under these seeds.
        server_seed_file: A file that holds the server seed, or - for standard input.
        server_seed: A seed that is already published. Other users can see your arguments.
        low_weight: LOW's share of the chances.
        high_weight: HIGH's share of the chances.
    """
    seed = _server_seed(server_seed, server_seed_file)
    low, high = _typed("lowWeight", low_weight), _typed("highWeight", high_weight)
    round_ = Round(seed, client_seed, _typed("nonce", nonce), low, high)
    if seed != without_spaces(seed).lower():
        warn("The server seed has spaces or capitals. They are kept, and they change the result.")
    side, total = round_.roll()
    if json:
        working = {"digest": round_.digest.hex(), "threshold": round_.threshold}
        emit({"outcomeSide": side, "outcomeSum": total, "serverSeedHash": commit(seed), **working})
        return
    side_draw, face_draw = round_.draws
    relation = "below" if side == "LOW" else "not below"
    weights = f"weights {low:.15g} and {high:.15g}"
    say((f"{side} {total}", "bold"))
    say(f"commitment  {commit(seed)}")
    say(f"digest      {round_.digest.hex()}")
    say(f"side        {side_draw} is {relation} {round_.threshold}, the threshold for {weights}")
    say(f"face        {face_draw} modulo 3 is {face_draw % 3}")


@app.command
def verify(
    file: File,
    /,
    *,
    low_weight: str | None = None,
    high_weight: str | None = None,
    json: Json = False,
) -> int:
    """Check rounds from JSON, JSON lines or CSV, and list each one that does not verify.

    Args:
        low_weight: LOW's share of the chances, for rounds that do not give it, such as proofs.
        high_weight: HIGH's share, likewise.
    """
    low = None if low_weight is None else _typed("lowWeight", low_weight)
    high = None if high_weight is None else _typed("highWeight", high_weight)
    tally = Tally()
    with Progress("rounds checked") as progress:
        for number, finding in enumerate(verify_file(file, low_weight=low, high_weight=high), 1):
            tally.add(finding)
            if not finding:
                progress.clear()
                _show_finding(number, finding, json)
            progress.advance()
    _show_tally(tally, json)
    return STATUS[tally.verdict]


def _show_finding(number: int, finding: Finding, json: bool) -> None:
    if json:
        place = {"round": number, "line": finding.line}
        emit(
            place | {"verdict": finding.verdict, "problems": finding.problems, "hint": finding.hint}
        )
        return
    line = f" (line {finding.line})" if finding.line else ""
    say(f"Round {number}{line}: ", (finding.verdict, "red"), f": {'; '.join(finding.problems)}")
    if finding.hint:
        say(f"  Note: {finding.hint}.")


def _show_tally(tally: Tally, json: bool) -> None:
    counts, rounds, valid = tally.counts, tally.counts.total(), tally.verdict is Verdict.VERIFIED
    if json:
        totals = {verdict.value: counts[verdict] for verdict in Verdict}
        summary = {"valid": valid, "verdict": tally.verdict, "rounds": rounds}
        emit({**summary, **totals, "committed": tally.committed, "ignored": sorted(tally.ignored)})
        return
    verified = counts[Verdict.VERIFIED]
    rest = "".join(f", {n:,} {kind}" for kind, n in counts.items() if kind is not Verdict.VERIFIED)
    say((f"{verified:,} of {rounds:,} rounds verified{rest}.", "green" if valid else "bold red"))
    if tally.ignored:
        say(f"Not compared: {', '.join(one_line(name[:40]) for name in sorted(tally.ignored))}.")
    if uncommitted := verified - tally.committed:
        say(
            f"{uncommitted:,} of those came with no serverSeedHash, "
            "so nothing shows that the seed was fixed before play."
        )
