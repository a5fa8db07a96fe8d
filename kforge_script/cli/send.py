"""`kforge send`: check each transaction against a node's coins and clock, then broadcast it."""

from kforge_script.chain import Node, broadcast
from kforge_script.chain.node import find_coins
from kforge_script.cli.options import ArmMainnet, File, Json
from kforge_script.cli.output import emit, say
from kforge_script.cli.sources import Source
from kforge_script.dice.guards import require_armed
from kforge_script.errors import RefusedError, UndecidedError
from kforge_script.explain import inspect
from kforge_script.rules import RejectedError, check
from kforge_script.template import shipped_sources
from kforge_script.template.failures import with_requirements
from kforge_script.tx import Transaction, format_kas, kas

_NEXT_STEPS = {
    "DICE_JOIN": "the player reveals once this is confirmed to depth.",
    "PLAYER_REVEAL": "the house runs kforge dice settle once this is confirmed to depth.",
    "HOUSE_REVEAL_WIN": "anyone can check the bet with kforge dice verify.",
    "HOUSE_REVEAL_LOSE": "anyone can check the bet with kforge dice verify.",
}


def send(
    file: File,
    /,
    *,
    node: str,
    max_fee: str | None = None,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Check each transaction, then broadcast it. One that pays more replaces a pending rival.

    Args:
        file: Transactions, parents first.
        node: A node, such as ws://127.0.0.1:17210.
        max_fee: The highest fee to allow, in KAS. By default 1, or twice the minimum if more.
    """
    with Source(file) as source:
        entries = source.all()
    with Node(node) as chain:
        require_armed(chain.network, arm_mainnet)
        for entry in entries:
            tx = find_coins(chain, entry.transaction)
            _vet(chain, tx, kas(max_fee) if max_fee else None)
            new = broadcast(chain, tx)
            if json:
                emit({"id": tx.id.hex(), "fee": tx.fee, "new": new})
                continue
            say(("Sent " if new else "The node already has ", "bold green"), tx.id.hex())
            if step := _NEXT_STEPS.get(inspect(tx).inputs[0].branch or ""):
                say(f"Next: {step}")


def _vet(chain: Node, tx: Transaction, max_fee: int | None) -> None:
    """What stays undecided, such as a proof, is left to the node."""
    if tx.incomplete:
        raise UndecidedError("fields of the transaction are missing, so it cannot be sent")
    report = check(tx, daa_score=chain.daa_score(), median_time=chain.median_time())
    if report.faults:
        raise with_requirements(RejectedError(tx, report.faults), shipped_sources())
    limit = max(kas(1), 2 * report.minimum_fee) if max_fee is None else max_fee
    if (tx.fee or 0) > limit:
        raise RefusedError(f"the fee is {format_kas(tx.fee or 0)}; allow that with --max-fee")
