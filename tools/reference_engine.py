"""The node's own script engine, as built from tools/reference, called from Python."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from kforge_script.formats import write_transaction
from kforge_script.tx import Transaction

PROGRAM = "kaspa-reference"


def judge(
    transactions: Iterable[Transaction], chain: Mapping[bytes, bytes] | None = None
) -> list[dict[str, Any]]:
    """Each transaction's `id`, `hash`, `size`, `mass`, and `inputs` or else `covenantError`.

    An input has `error`, `scriptUnits`, `sighash` and `sighashEcdsa`. One that ends unclean adds
    its `stack`, and one that may have run out of units adds its `unlimited` result. `chain` maps
    blocks to sequence commitments; without it OpChainblockSeqCommit is an invalid opcode.
    """
    extra = {} if chain is None else {"chain": {k.hex(): v.hex() for k, v in chain.items()}}
    return _ask([], (write_transaction(tx) | extra for tx in transactions))


def native_microseconds(transactions: Iterable[Transaction]) -> list[float]:
    """The best time to run all the scripts of each transaction. Each takes half a second."""
    answers = _ask(["time"], map(write_transaction, transactions))
    return [answer["microseconds"] for answer in answers]


def wallet_pskt(**question: Any) -> dict[str, Any]:
    """The answer of the wallet's own PSKT crate. `tools/reference/src/pskt.rs` has the fields."""
    return _ask(["pskt"], [question])[0]


def _ask(arguments: list[str], questions: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    lines = "".join(json.dumps(question) + "\n" for question in questions).encode()
    done = subprocess.run([PROGRAM, *arguments], input=lines, stdout=subprocess.PIPE, check=True)
    return list(map(json.loads, done.stdout.splitlines()))
