"""`kforge dice demo`: one bet on the built-in ledger."""

import json as jsonlib
from pathlib import Path
from typing import Literal, cast, get_args

from kforge_script.cli.dice.options import USUAL_TERMS, TermOptions
from kforge_script.cli.dice.showing import bet_record, say_wrapped
from kforge_script.cli.options import Json
from kforge_script.cli.output import emit, say
from kforge_script.contract import Catalog, dissect_input
from kforge_script.dice import Bet, Step, load_room, play_demo, save_room
from kforge_script.dice.by_hand import ROOM_FILE, SECRET_FILE
from kforge_script.dice.demo import ChannelEnding, Ending
from kforge_script.dice.narration import describe_step, describe_terms
from kforge_script.errors import InputError
from kforge_script.files import write_file
from kforge_script.formats import write_transaction
from kforge_script.script import abbreviate
from kforge_script.tx import format_kas, mass_of

TRANSACTIONS_FILE = "transactions.jsonl"


def demo(
    *,
    terms: TermOptions = USUAL_TERMS,
    channel: bool = False,
    ending: Literal[Ending, ChannelEnding] | None = None,
    out: Path | None = None,
    json: Json = False,
) -> None:
    """Open a room on the built-in ledger, and play one bet. Needs no node and no money.

    Args:
        channel: Open a channel instead, and play ten bets in it.
        ending: How it ends. From close on, these are a channel's. Without it, the roll decides.
        out: A folder for room.json and transactions.jsonl, or for the channel's receipt.
    """
    if ending not in (None, *(endings := get_args(ChannelEnding if channel else Ending))):
        raise InputError(f"a {'channel' if channel else 'room'} ends by {', '.join(endings)}")
    if channel:
        from kforge_script.cli.dice.channel_proof import demo_channel

        demo_channel(terms.read(), cast(ChannelEnding, ending or "close"), out, json)
        return
    if out and _holds_a_real_room(out):
        raise InputError(f"{out} holds a real room; give the demo another folder")
    bet = play_demo(terms.read(), cast(Ending | None, ending))
    if out:
        out.mkdir(parents=True, exist_ok=True)
        save_room(bet.room, out / ROOM_FILE)
        lines = (jsonlib.dumps(write_transaction(tx)) + "\n" for tx in bet.transactions)
        write_file(out / TRANSACTIONS_FILE, "".join(lines))
    if json:
        emit(bet_record(bet) | {"fee": _bet_fee(bet)})
        return
    say_wrapped(f"A room on the built-in ledger: {describe_terms(bet.room.terms)}.")
    for step in bet.steps:
        _show(bet, step)
    say()
    rolled = "" if bet.roll is None else f"Roll {bet.roll}, threshold {bet.room.terms.threshold}: "
    verdict = (f"{rolled}{bet.outcome}", "bold green" if bet.outcome == "win" else "bold")
    say(verdict, f". Fees after the funding: {format_kas(_bet_fee(bet))}.")
    if out:
        say(f"Next: kforge dice verify {out / ROOM_FILE} {out / TRANSACTIONS_FILE}")


def _holds_a_real_room(folder: Path) -> bool:
    """An earlier demo may be overwritten. It has no secret, and its room is on simnet."""
    if (folder / SECRET_FILE).exists():
        return True
    room = folder / ROOM_FILE
    return room.exists() and (
        load_room(room).network != "simnet" or not (folder / TRANSACTIONS_FILE).exists()
    )


def _bet_fee(bet: Bet) -> int:
    return sum(tx.fee or 0 for tx in bet.transactions[1:])


def _show(bet: Bet, step: Step) -> None:
    tx = step.transaction
    cost = f"{mass_of(tx).charged:,} grams, fee {format_kas(tx.fee or 0)}"
    say()
    say((f"{step.branch:22}", "bold cyan"), (f"{tx.id.hex()[:16]}…  ", "dim"), cost)
    say_wrapped(describe_step(bet, step), indent="  ")
    for part in dissect_input(tx, step.input, Catalog()).witness:
        say(f"  {part.name:20}", (abbreviate(part.item or b""), "dim"))
