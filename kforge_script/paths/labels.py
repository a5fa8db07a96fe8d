"""Naming the items of a real witness, from the path that it takes."""

from kforge_script.engine import Machine, Oracle, run_input
from kforge_script.engine.machine import NO_ANSWERS
from kforge_script.engine.meter import MAX_UNITS
from kforge_script.engine.run import REDEEM_SCRIPT
from kforge_script.paths.layouts import Declarations
from kforge_script.paths.listing import paths_of
from kforge_script.paths.report import Item, Path
from kforge_script.paths.walk import Walk
from kforge_script.script import CODES, is_true, pushed_items
from kforge_script.tx import Coin, ScriptPublicKey, Transaction

_ENTERS_ON = {CODES["OpIf"]: True, CODES["OpNotIf"]: False}


def turns_taken(
    tx: Transaction, index: int, stage: str = REDEEM_SCRIPT, oracle: Oracle = NO_ANSWERS
) -> dict[int, bool]:
    """Whether the engine enters each OpIf that it reaches, by offset, up to any failure."""
    turns = {}

    def watch(machine: Machine, offset: int) -> None:
        enters_on = _ENTERS_ON.get(machine.script[offset])
        if (
            enters_on is not None
            and machine.stage == stage
            and machine.stack
            and not machine.skipping
        ):
            turns[offset] = is_true(machine.stack[-1]) == enters_on

    run_input(tx, index, hook=watch, oracle=oracle, limit=MAX_UNITS)
    return turns


def path_taken(tx: Transaction, index: int) -> Path | None:
    """The path of an input that spends a script hash: its `witness` names the items in order.

    The coin need not be known, and the spend need not pass: past a failure, the path is the one
    that suits and uses the most items. None if no path has that many.
    """
    spend = tx.inputs[index]
    pushed = pushed_items(spend.signature_script)
    if not pushed:
        return None
    *items, script = pushed
    if spend.coin is None:
        coin = Coin(spend.outpoint, 1, ScriptPublicKey.pay_to_script(script))
        tx = tx.with_input(index, coin=coin)
    walk = Walk(script, turns_taken(tx, index))
    best, best_fit = None, (-1, -1)
    for path in paths_of(walk, Declarations(script)):
        if len(path.witness) == len(items) and (fit := _fit(path, items)) > best_fit:
            best, best_fit = path, fit
        if best_fit == (len(items), len(items)):
            break
    return best


def _fit(path: Path, items: list[bytes]) -> tuple[int, int]:
    """How many of the items suit the path, and for how many it has a use."""
    used = sum(each.kind != "unused" for each in path.witness)
    return sum(map(Item.admits, path.witness, items)), used
