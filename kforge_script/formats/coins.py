"""Reading outputs and UTXOs, and joining UTXOs to the transactions that spend them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kforge_script.errors import InputError
from kforge_script.formats import names
from kforge_script.formats.fields import Fields
from kforge_script.tx import Address, Binding, Coin, Outpoint, Output, ScriptPublicKey, Transaction
from kforge_script.tx.mass import storage_mass
from kforge_script.tx.transaction import NATIVE_LANE

_ZEROS = (None, 0, "0", "", NATIVE_LANE.hex())


def is_unknown(fields: Fields, name: str) -> bool:
    if (marked := fields.data.get(names.UNKNOWN)) is None:
        return False
    # A value other than zero has been filled in since we marked it.
    return isinstance(marked, list) and name in marked and fields.get(name) in _ZEROS


def outpoint_from(fields: Fields) -> Outpoint:
    return Outpoint(fields.hex(names.TRANSACTION_ID, 32), fields.omissible(names.INDEX, 32))


def script_from(fields: Fields) -> ScriptPublicKey:
    if not isinstance(fields.get(names.SCRIPT), (str, bytes)):
        parts = fields.child(names.SCRIPT)
        # Only gRPC's empty script may go unwritten, and gRPC writes no version of 0 either.
        grpc = not parts.data or (parts.data.keys() == {"version"} and parts.get("version"))
        empty = b"" if grpc else None
        return ScriptPublicKey(
            parts.hex(names.SCRIPT_BYTES, default=empty), parts.integer("version", 16, 0)
        )
    bare = ScriptPublicKey(fields.hex(names.SCRIPT))
    if len(bare.script) < 2 or bare.kind:
        raise fields.error(names.SCRIPT, "lacks its two version bytes; put 0000 in front")
    return ScriptPublicKey.from_prefixed(bare.script)


def covenant_id_from(fields: Fields) -> bytes | None:
    return fields.hex("covenantId", 32, b"") or None


def is_grpc_script(fields: Fields) -> bool:
    script = fields.get(names.SCRIPT)
    return isinstance(script, (dict, Mapping)) and "script" not in script


def coin_from(fields: Fields, outpoint: Outpoint, *, zeros_omitted: bool = False) -> Coin:
    body = fields.optional(names.COIN_BODY) or fields
    daa_score = None
    if body.get(names.DAA_SCORE) is not None and not is_unknown(body, names.DAA_SCORE):
        daa_score = body.integer(names.DAA_SCORE)
    elif zeros_omitted and not body.has(names.DAA_SCORE):
        daa_score = 0
    covenant_known = zeros_omitted or body.has("covenantId")
    return Coin(
        outpoint,
        body.integer("amount"),
        script_from(body),
        daa_score,
        body.flag("isCoinbase"),
        covenant_id_from(body),
        covenant_known and not is_unknown(body, "covenantId"),
    )


def spent_utxo(fields: Fields, outpoint: Outpoint) -> Coin | None:
    utxo = fields.optional(names.COIN)
    if utxo is None and (verbose := fields.optional("verboseData")):
        utxo = verbose.optional(names.COIN)
        if utxo and (utxo.get("amount") is None or utxo.get(names.SCRIPT) is None):
            return None
    return coin_from(utxo, outpoint, zeros_omitted=is_grpc_script(utxo)) if utxo else None


def network_in(fields: Fields) -> str | None:
    """The network of an address beside a UTXO, an input or an output. Nothing else names one."""
    for holder in (fields.data, fields.get(names.COIN), fields.get("verboseData")):
        address = isinstance(holder, Mapping) and Fields(holder).get(names.ADDRESS)
        if isinstance(address, Mapping):  # the WASM SDK's
            address = f"{address.get('prefix')}:{address.get('payload')}"
        if isinstance(address, str):
            with suppress(InputError):
                return Address.parse(address).network
    return None


def output_from(fields: Fields) -> Output:
    omitted = not fields.has(names.AMOUNT) and is_grpc_script(fields)
    amount = 0 if omitted else fields.integer(names.AMOUNT)
    if fields.get("amount") is not None and fields.integer("amount") != amount:
        raise fields.error("amount", "contradicts the value beside it")
    return Output(amount, script_from(fields), binding_from(fields))


def binding_from(fields: Fields) -> Binding | None:
    binding = fields.optional("covenant")
    # RpcNullableCovenantBinding, in the node's rpc.proto, holds the binding or is empty.
    if binding and (binding.has("covenant") or not binding.data):
        binding = binding.optional("covenant")
    if binding:
        return Binding(binding.omissible("authorizingInput", 16), binding.hex("covenantId", 32))
    if covenant_id_from(fields) or fields.get("covenantAuthorizingInput") is not None:
        return Binding(fields.integer("covenantAuthorizingInput", 16), fields.hex("covenantId", 32))
    return None


def read_coin(listing: Mapping[str, Any] | Fields) -> Coin:
    """One item of a UTXO listing from the node, an SDK or the REST API."""
    fields = listing if isinstance(listing, Fields) else Fields(listing)
    return coin_from(fields, outpoint_from(fields.child("outpoint")))


def merge(old: Coin | None, new: Coin) -> Coin:
    """All that two sources know of one UTXO. The newer one's DAA score wins."""
    if old is None:
        return new
    for what, first, second in (
        ("amounts", old.amount, new.amount),
        ("scripts", old.script, new.script),
        # A UTXO that came through an SDK from REST has a false null, so null contradicts nothing.
        ("covenant ids", old.covenant_id or new.covenant_id, new.covenant_id or old.covenant_id),
    ):
        if first != second:
            raise InputError(f"UTXO {new.outpoint} is given twice, with different {what}")
    return replace(
        new,
        daa_score=old.daa_score if new.daa_score is None else new.daa_score,
        is_coinbase=old.is_coinbase or new.is_coinbase,
        covenant_id=old.covenant_id or new.covenant_id,
        covenant_known=old.covenant_known or new.covenant_known,
    )


def with_coins(tx: Transaction, coins: Iterable[Coin] | Mapping[Outpoint, Coin]) -> Transaction:
    """The transaction with those of the UTXOs that it spends. For a batch, pass a mapping."""
    known = coins if isinstance(coins, Mapping) else {coin.outpoint: coin for coin in coins}
    inputs = tuple(
        replace(each, coin=merge(each.coin, coin)) if (coin := known.get(each.outpoint)) else each
        for each in tx.inputs
    )
    return with_storage_mass(replace(tx, inputs=inputs))


def with_storage_mass(tx: Transaction) -> Transaction:
    """Where the source left it out, the storage mass that a node would commit to."""
    if tx.storage_mass is not None:
        return tx
    return replace(tx, storage_mass=storage_mass(tx.coins or (), tx.outputs))
