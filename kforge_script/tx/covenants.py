"""Which inputs and outputs of a transaction belong to which covenant id."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kforge_script.tx.hashes import genesis_covenant_id

if TYPE_CHECKING:
    from kforge_script.tx.transaction import Transaction


class Covenants(NamedTuple):
    """Indices, in order. An output that starts a covenant is in `geneses` alone."""

    inputs: dict[bytes, list[int]]
    outputs: dict[bytes, list[int]]
    authorized: dict[int, list[int]]
    geneses: dict[tuple[int, bytes], list[int]]


def covenants_of(tx: Transaction) -> Covenants:
    found = Covenants({}, {}, {}, {})
    for index, each in enumerate(tx.inputs):
        if each.coin and each.coin.covenant_id:
            found.inputs.setdefault(each.coin.covenant_id, []).append(index)
    for index, output in enumerate(tx.outputs):
        if not output.covenant or output.covenant.authorizing_input >= len(tx.inputs):
            continue
        author, covenant_id = output.covenant.authorizing_input, output.covenant.covenant_id
        coin = tx.inputs[author].coin
        if coin and coin.covenant_id == covenant_id:
            found.outputs.setdefault(covenant_id, []).append(index)
            found.authorized.setdefault(author, []).append(index)
        elif coin:
            found.geneses.setdefault((author, covenant_id), []).append(index)
    return found


def genesis_id(tx: Transaction, author: int, outputs: list[int]) -> bytes:
    """The id that these outputs must carry to start a covenant from input `author`."""
    return genesis_covenant_id(tx.inputs[author].outpoint, [(i, tx.outputs[i]) for i in outputs])
