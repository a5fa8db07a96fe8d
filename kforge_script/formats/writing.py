"""Transactions as the Python SDK, the node's wRPC JSON and the WASM SDK write them.

None of the three has a way to say "unknown", and their readers refuse a null. So an unknown is
written as zero, or no covenant, and listed under `unknown`, which they ignore and we read back.
"""

import json
from dataclasses import replace
from typing import Any, Literal, get_args

from kforge_script.errors import InputError, UndecidedError
from kforge_script.formats import names
from kforge_script.tx import (
    Binding,
    Coin,
    HashType,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
)
from kforge_script.tx.signatures import PLACEHOLDER_MARK, awaited, is_p2pk, with_placeholders

Format = Literal["sdk", "rpc", "wasm"]
_FORMATS = get_args(Format)
Json = dict[str, Any]


def write_transaction(tx: Transaction, spelling: Format = "sdk") -> Json:
    """`spelling` is the format. Released programs pass it by that keyword."""
    if spelling not in _FORMATS:
        raise InputError(f"cannot write the format {spelling!r}; use sdk, rpc or wasm")
    if tx.incomplete:
        raise UndecidedError(
            f"the source omits {', '.join(tx.omitted) or 'fields'}, and zeros would make another "
            "transaction than the one whose id or hash it states; fetch this one from a node"
        )
    mass = _wide(tx.storage_mass, spelling)
    return {
        **({} if spelling == "rpc" else {"id": tx.id.hex()}),
        "version": tx.version,
        "inputs": [_input(each, spelling, tx.omitted) for each in tx.inputs],
        "outputs": [_output(each, spelling) for each in tx.outputs],
        "lockTime": _wide(tx.lock_time, spelling),
        "subnetworkId": tx.subnetwork_id.hex(),
        "gas": _wide(tx.gas, spelling),
        "payload": tx.payload.hex(),
        # The WASM SDK takes the two names for one field, and refuses a field given twice.
        **({} if spelling == "wasm" else {"mass": mass}),
        "storageMass": mass,
        **(_header_marks(tx) if tx.omitted or tx.storage_mass is None else {}),
    }


def _header_marks(tx: Transaction) -> Json:
    """Here `covenant` stands for the bindings of all the outputs."""
    omitted = {name: name in tx.omitted for name in (*names.HEADER, "covenant")}
    return _mark(storageMass=tx.storage_mass is None, **omitted)


def wallet_request(tx: Transaction) -> Json:
    """What KCC-12's `kaspa_signTransaction` takes: the transaction, and the inputs to sign."""
    if tx.coins is None:
        raise InputError("a wallet needs the UTXO of every input; give them with --utxos or --node")
    requests, inputs = [], list(tx.inputs)
    for index, each in enumerate(with_placeholders(tx).inputs):
        for key, hash_type in awaited(each.signature_script)[:1]:
            scheme = "ecdsa" if len(key) == 33 else "schnorr"
            redeem = {} if is_p2pk(each) else {"redeemScript": tx.witness(index)[-1].hex()}
            requests.append(
                {"index": index, "sighashType": int(hash_type), "signatureType": scheme, **redeem}
            )
            inputs[index] = replace(each, signature_script=b"")
    if not requests:
        raise InputError("no input awaits a signature")
    text = json.dumps(write_transaction(replace(tx, inputs=tuple(inputs)), "wasm"))
    return {"transaction": text, "signInputs": requests}


def write_coin(coin: Coin, format: Format = "sdk") -> Json:
    """A UTXO as it stands on an input. The `sdk` format is also an item of a listing."""
    return {
        **({} if format == "rpc" else {"address": None}),
        **({"outpoint": write_outpoint(coin.outpoint)} if format == "sdk" else {}),
        "amount": _wide(coin.amount, format),
        "scriptPublicKey": _script(coin.script, format),
        "blockDaaScore": _wide(coin.daa_score, format),
        "isCoinbase": coin.is_coinbase,
        "covenantId": coin.covenant_id.hex() if coin.covenant_id else None,
        **_mark(blockDaaScore=coin.daa_score is None, covenantId=not coin.covenant_known),
    }


def _wide(value: int | None, format: Format) -> int | str:
    """JavaScript's numbers cannot hold 64 bits."""
    return str(value or 0) if format == "wasm" else value or 0


def _mark(**is_unknown: bool) -> Json:
    if True not in is_unknown.values():
        return {}
    return {names.UNKNOWN: [name for name, missing in is_unknown.items() if missing]}


def write_binding(binding: Binding | None) -> Json | None:
    if binding is None:
        return None
    return {"authorizingInput": binding.authorizing_input, "covenantId": binding.covenant_id.hex()}


def write_outpoint(outpoint: Outpoint) -> Json:
    return {"transactionId": outpoint.transaction_id.hex(), "index": outpoint.index}


def _script(script: ScriptPublicKey, format: Format) -> Json | str:
    if format == "sdk":
        return {"version": script.version, "script": script.script.hex()}
    return script.prefixed.hex()


def _input(each: Input, format: Format, omitted: tuple[str, ...]) -> Json:
    # Other tools expect an unsigned P2PK input to be empty, and we read it back the same.
    wanted = PLACEHOLDER_MARK in each.signature_script and awaited(each.signature_script)
    unsigned = wanted and is_p2pk(each) and [kind for _, kind in wanted] == [HashType.ALL]
    outpoint = write_outpoint(each.outpoint)
    coin = write_coin(each.coin, format) if each.coin else None
    return {
        **(outpoint if format == "wasm" else {"previousOutpoint": outpoint}),
        "signatureScript": "" if unsigned else each.signature_script.hex(),
        "sequence": _wide(each.sequence, format),
        "sigOpCount": each.sig_op_count or 0,
        "computeBudget": each.compute_budget,
        **({"verboseData": coin and {"utxoEntry": coin}} if format == "rpc" else {"utxo": coin}),
        **_mark(
            sigOpCount=each.sig_op_count is None,
            sequence="sequence" in omitted,
            computeBudget="computeBudget" in omitted,
        ),
    }


def _output(output: Output, format: Format) -> Json:
    return {
        "value": _wide(output.amount, format),
        "scriptPublicKey": _script(output.script, format),
        "covenant": write_binding(output.covenant),
    }
