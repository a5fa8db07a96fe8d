"""`kforge send`: check each transaction against a node's UTXOs and clock, then broadcast it."""

from kforge_script.chain import Node
from kforge_script.chain.node import held_coins, with_held_coins
from kforge_script.cli.options import ArmMainnet, Artifacts, File, Json, Templates
from kforge_script.cli.output import emit, say
from kforge_script.cli.sources import Transactions, Utxos
from kforge_script.dice.by_hand import require_deep_reveal, shows_house_seed
from kforge_script.dice.terms import CONFIRMATION_DEPTH
from kforge_script.errors import RefusedError
from kforge_script.frontends import catalog_of
from kforge_script.transact import sending
from kforge_script.tx import kas, mass_of, require_armed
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
    with Transactions(file, utxos) as source:
        entries = list(source.all())
    with Node(node) as chain:
        require_armed(chain.network, arm_mainnet)
        for entry in entries:
            held = held_coins(chain, entry.transaction)
            tx = with_held_coins(entry.transaction, held)
            settles = list(filter(shows_house_seed, tx.inputs))
            for each in settles:
                # The depth is that of the node's own UTXO, whatever the file says.
                if not (game := held.get(each.outpoint)):
                    raise RefusedError(
                        "the node does not hold this game's UTXO: it is settled, or not mined"
                    )
                require_deep_reveal(chain.daa_score() - (game.daa_score or 0), depth)
            usual = max(_USUAL_MAX_FEE, 2 * mass_of(tx).minimum_fee)
            new = sending.send(chain, tx, typed_kas(max_fee) if max_fee else usual, catalog)
            if json:
                emit({"id": tx.id.hex(), "fee": tx.fee, "new": new})
                continue
            say(("Sent " if new else "The node already has ", "bold green"), tx.id.hex())
            if settles:
                say("Next: anyone can check the bet with kforge dice verify.")
