"""Transactions as the Python SDK, the node's wRPC JSON and the WASM SDK spell them.

None of the three has a way to say "unknown", and their readers refuse a null. So an unknown is
written as zero, or no covenant, and listed under `unknown`, which they ignore and we read back.
"""

from typing import Any, Literal, get_args

from kforge_script.errors import InputError, UndecidedError
from kforge_script.formats import names
from kforge_script.tx import Coin, Input, Outpoint, Output, ScriptPublicKey, Transaction

Spelling = Literal["sdk", "rpc", "wasm"]
Json = dict[str, Any]


def write_transaction(tx: Transaction, spelling: Spelling = "sdk") -> Json:
    if spelling not in get_args(Spelling):
        raise InputError(f"cannot write the spelling {spelling!r}; use sdk, rpc or wasm")
    if tx.incomplete:
        raise UndecidedError(
            "fields are missing, and writing zeros for them would make another transaction; "
            "fetch this one from a node"
        )
    mass = _wide(tx.storage_mass, spelling)
    return {
        **({} if spelling == "rpc" else {"id": tx.id.hex()}),
        "version": tx.version,
        "inputs": [_input(each, spelling) for each in tx.inputs],
        "outputs": [_output(each, spelling) for each in tx.outputs],
        "lockTime": _wide(tx.lock_time, spelling),
        "subnetworkId": tx.subnetwork_id.hex(),
        "gas": _wide(tx.gas, spelling),
        "payload": tx.payload.hex(),
        # The WASM SDK takes the two names for one field, and refuses a field given twice.
        **({} if spelling == "wasm" else {"mass": mass}),
        "storageMass": mass,
        **_mark(storageMass=tx.storage_mass is None),
    }


def write_coin(coin: Coin, spelling: Spelling = "sdk") -> Json:
    """A coin as it stands on an input. The `sdk` spelling is also an item of a listing."""
    head: dict[Spelling, Json] = {
        "sdk": {"address": None, "outpoint": _outpoint(coin.outpoint)},
        "wasm": {"address": None},
        "rpc": {},
    }
    return {
        **head[spelling],
        "amount": _wide(coin.amount, spelling),
        "scriptPublicKey": _script(coin.script, spelling),
        "blockDaaScore": _wide(coin.daa_score, spelling),
        "isCoinbase": coin.is_coinbase,
        "covenantId": coin.covenant_id.hex() if coin.covenant_id else None,
        **_mark(blockDaaScore=coin.daa_score is None, covenantId=not coin.covenant_known),
    }


def _wide(value: int | None, spelling: Spelling) -> int | str:
    """JavaScript's numbers cannot hold 64 bits."""
    return str(value or 0) if spelling == "wasm" else value or 0


def _mark(**is_unknown: bool) -> Json:
    unknown = [name for name, missing in is_unknown.items() if missing]
    return {names.UNKNOWN: unknown} if unknown else {}


def _outpoint(outpoint: Outpoint) -> Json:
    return {"transactionId": outpoint.transaction_id.hex(), "index": outpoint.index}


def _script(script: ScriptPublicKey, spelling: Spelling) -> Json | str:
    if spelling == "sdk":
        return {"version": script.version, "script": script.script.hex()}
    return script.prefixed.hex()


def _input(each: Input, spelling: Spelling) -> Json:
    outpoint = _outpoint(each.outpoint)
    coin = write_coin(each.coin, spelling) if each.coin else None
    return {
        **(outpoint if spelling == "wasm" else {"previousOutpoint": outpoint}),
        "signatureScript": each.signature_script.hex(),
        "sequence": _wide(each.sequence, spelling),
        "sigOpCount": each.sig_op_count or 0,
        "computeBudget": each.compute_budget,
        **({"verboseData": coin and {"utxoEntry": coin}} if spelling == "rpc" else {"utxo": coin}),
        **_mark(sigOpCount=each.sig_op_count is None),
    }


def _output(output: Output, spelling: Spelling) -> Json:
    binding = output.covenant
    return {
        "value": _wide(output.amount, spelling),
        "scriptPublicKey": _script(output.script, spelling),
        "covenant": binding
        and {
            "authorizingInput": binding.authorizing_input,
            "covenantId": binding.covenant_id.hex(),
        },
    }
