"""`kforge send`: check each transaction against a node's UTXOs and clock, then broadcast it."""

from kforge_script.chain import Node, broadcast
from kforge_script.chain.node import held_coins, with_held_coins
from kforge_script.cli.options import ArmMainnet, Artifacts, File, Json, Templates
from kforge_script.cli.output import emit, say
from kforge_script.cli.sources import Source, Utxos
from kforge_script.cli.transacting import require_sendable
from kforge_script.dice.by_hand import require_deep_reveal
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import RefusedError
from kforge_script.frontends import catalog_of, source_of
from kforge_script.rules import Report
from kforge_script.script import pushed_items
from kforge_script.tx import Coin, Input, format_kas, kas, require_armed
from kforge_script.tx.amounts import typed_kas

# Above the builders' own limit, since a fee that was raised on purpose must get through.
_USUAL_MAX_FEE = kas(1)


def send(
    file: File,
    /,
    *,
    node: list[str],
    utxos: Utxos = None,
    template: Templates = None,
    artifact: Artifacts = None,
    max_fee: str | None = None,
    depth: int = CONFIRMATION_DEPTH,
    arm_mainnet: ArmMainnet = False,
    json: Json = False,
) -> None:
    """Check each transaction, then broadcast it. One that pays more replaces a pending rival.

    Args:
        file: Transactions, parents first.
        node: A node, such as ws://127.0.0.1:17210. Repeat it to name spares.
        max_fee: The highest fee to allow, in KAS. By default 1, or twice the minimum if more.
        depth: How far a player's reveal must be confirmed before a dice settlement is sent.
    """
    catalog = catalog_of(template or (), artifact or ())
    with Source(file, utxos) as source:
        entries = source.all()
    with Node(node) as chain:
        require_armed(chain.network, arm_mainnet)
        for entry in entries:
            held = held_coins(chain, entry.transaction)
            tx = with_held_coins(entry.transaction, held)
            settles = [each for each in tx.inputs if _shows_house_seed(each)]
            _limit_fee(require_sendable(chain, tx, catalog), max_fee)
            for each in settles:
                _require_deep(chain, held.get(each.outpoint), depth)
            new = broadcast(chain, tx)
            if json:
                emit({"id": tx.id.hex(), "fee": tx.fee, "new": new})
                continue
            say(("Sent " if new else "The node already has ", "bold green"), tx.id.hex())
            if settles:
                say("Next: anyone can check the bet with kforge dice verify.")


def _limit_fee(report: Report, max_fee: str | None) -> None:
    fee, usual = report.fee or 0, max(_USUAL_MAX_FEE, 2 * report.minimum_fee)
    if fee > (typed_kas(max_fee) if max_fee else usual):
        raise RefusedError(f"the fee is {format_kas(fee)}; allow that with --max-fee")


def _shows_house_seed(spend: Input) -> bool:
    items = pushed_items(spend.signature_script) or []
    game = source_of("dice_game").recognise(items[-1]) if len(items) > 1 else None
    return bool(game and game.values["revealed"])


def _require_deep(chain: Node, coin: Coin | None, depth: int) -> None:
    """`coin` is the game's UTXO as the node holds it, whatever the file says."""
    if coin is None:
        raise RefusedError("the node does not hold this game's UTXO: it is settled, or not mined")
    require_deep_reveal(chain.daa_score() - (coin.daa_score or 0), depth)
