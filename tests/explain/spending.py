"""Spends of scripts that no builder would send."""

import json
from dataclasses import replace

from kforge_script.formats import write_transaction
from kforge_script.script import assemble, push
from kforge_script.tx import ScriptPublicKey
from tests.engine.spends import spend_of

# It puts 200 copies of its own signature script on the stack, stirs them, and fails at the end.
SELF_COPYING = assemble(
    "0 0 0 OpTxInputScriptSigLen OpTxInputScriptSigSubstr "
    + "OpDup " * 199
    + "199 OpRoll " * 5_000
    + f"0x{'ab' * 60} OpDrop " * 2_500
    + "OpDrop " * 200
    + "1 2 OpEqual"
)


def spending(script, pushes=b"", budget=5_000, payload=b""):
    script = assemble(script) if isinstance(script, str) else script
    tx = spend_of(ScriptPublicKey.pay_to_script(script).script, pushes + push(script), budget)
    return replace(tx, payload=payload)


def saved(folder, *transactions, name="tx.json"):
    path = folder / name
    path.write_text("\n".join(json.dumps(write_transaction(tx)) for tx in transactions))
    return path
