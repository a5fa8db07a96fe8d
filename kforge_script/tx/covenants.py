"""Which inputs and outputs belong to which covenant id (KIP-20; txscript's `covenants.rs`)."""

from collections.abc import Sequence
from typing import NamedTuple

from kforge_script.tx.parts import Input, Output


class Covenants(NamedTuple):
    """Indices, in order. An output that starts a covenant is in `geneses` alone."""

    inputs: dict[bytes, list[int]]
    outputs: dict[bytes, list[int]]
    authorized: dict[int, list[int]]
    geneses: dict[tuple[int, bytes], list[int]]


def covenants_of(inputs: Sequence[Input], outputs: Sequence[Output]) -> Covenants:
    found = Covenants({}, {}, {}, {})
    for index, each in enumerate(inputs):
        if each.coin and each.coin.covenant_id:
            found.inputs.setdefault(each.coin.covenant_id, []).append(index)
    for index, output in enumerate(outputs):
        if not output.covenant or output.covenant.authorizing_input >= len(inputs):
            continue
        author, covenant_id = output.covenant.authorizing_input, output.covenant.covenant_id
        coin = inputs[author].coin
        if coin and coin.covenant_id == covenant_id:
            found.outputs.setdefault(covenant_id, []).append(index)
            found.authorized.setdefault(author, []).append(index)
        elif coin:
            found.geneses.setdefault((author, covenant_id), []).append(index)
    return found
