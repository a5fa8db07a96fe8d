"""The format of the explorer's REST API, which leaves fields out.

Its indexer may be told to skip columns, so a null is either "none" or "not kept". The stated id,
hash and compute mass tell which, as far as they cover the field.
"""

from dataclasses import replace

from kforge_script.formats import names
from kforge_script.formats.coins import binding_from, covenant_id_from, script_from
from kforge_script.formats.fields import Fields
from kforge_script.formats.recovery import with_sequences
from kforge_script.formats.transactions import (
    Entry,
    input_from,
    stated,
    transaction_from,
    version_of,
)
from kforge_script.tx import (
    Address,
    Coin,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
    mass_of,
)


def rest_entry(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    inputs, version = _in_order(inputs), version_of(fields, inputs)
    keeps_ids = any(map(covenant_id_from, inputs))
    spends = [_input(each, version, keeps_ids) for each in inputs]
    tx = transaction_from(
        fields, version, spends, [_output(each) for each in _in_order(outputs)], None
    )
    stated_id, stated_hash = stated(fields, names.STATED_ID), stated(fields, "hash")
    if inputs and not stated_id:
        stated_id = stated(inputs[0], names.TRANSACTION_ID)
    tx = with_sequences(tx, stated_id)
    if stated_hash and tx.storage_mass != 0:
        tx = _with_committed_mass(tx, stated_hash)
    # `mass` is the compute mass, which counts every witness's bytes, budget and sigops.
    mass_agrees = mass_of(tx).compute == fields.integer("mass", default=0)
    if not version and not mass_agrees:
        # The server writes 0 for a sigop count that it has not kept.
        doubted = [replace(each, sig_op_count=each.sig_op_count or None) for each in tx.inputs]
        tx = replace(tx, inputs=tuple(doubted))
    no_witness = any(
        each.get("signatureScript") is None or (version and each.get("computeBudget") is None)
        for each in inputs
    )
    omitted = _omissions(fields, tx) if stated_id != tx.id else ()
    if no_witness and not mass_agrees:
        omitted += ("signatureScript", "computeBudget") if version else ("signatureScript",)
    if omitted:
        tx = replace(tx, incomplete=True, omitted=omitted)
    return Entry(tx, stated_id, stated_hash)


def _omissions(fields: Fields, tx: Transaction) -> tuple[str, ...]:
    """What could make the id differ: the fields that no server keeps, and any null."""
    nulls = [name for name in ("version", "subnetworkId", "payload") if fields.get(name) is None]
    if (tx.version or "version" in nulls) and not any(each.covenant for each in tx.outputs):
        nulls.append("covenant")
    return ("sequence", "lockTime", "gas", *nulls)


def _in_order(rows: list[Fields]) -> list[Fields]:
    """Inputs and outputs are database rows, each with its position."""
    return sorted(rows, key=lambda row: row.integer(names.INDEX, 32, 0))


def _with_committed_mass(tx: Transaction, stated_hash: bytes) -> Transaction:
    # Older transactions commit to no storage mass, and many have none.
    if (massless := replace(tx, storage_mass=0)).hash == stated_hash:
        return massless
    # A UTXO's covenant id changes the storage mass, so without it ours may be wrong.
    guessed = tx.version and not all(coin.covenant_known for coin in tx.coins or ())
    return replace(tx, storage_mass=None) if guessed and tx.hash != stated_hash else tx


def _input(fields: Fields, version: int, keeps_ids: bool) -> Input:
    outpoint = Outpoint(
        fields.hex("previousOutpointHash", 32), fields.integer("previousOutpointIndex", 32)
    )
    counted = bool(version) or fields.get("sigOpCount") is not None
    return input_from(fields, outpoint, _coin(fields, outpoint, keeps_ids), counted=counted)


def _coin(fields: Fields, outpoint: Outpoint, keeps_ids: bool) -> Coin | None:
    """A null covenant id means "none" only if another input shows that the server keeps them."""
    covenant_id, made = covenant_id_from(fields), fields.optional(names.COIN)
    if made and made.get("amount") is not None and made.get(names.SCRIPT) is not None:
        amount, script = made.integer("amount"), _script(made)
        covenant_id = covenant_id or covenant_id_from(made)
    elif fields.get("previousOutpointAddress") and fields.get("previousOutpointAmount") is not None:
        amount = fields.integer("previousOutpointAmount")
        script = fields.parsed("previousOutpointAddress", Address.parse).script
    else:
        return None
    known = keeps_ids or covenant_id is not None
    return Coin(outpoint, amount, script, None, covenant_id=covenant_id, covenant_known=known)


def _output(fields: Fields) -> Output:
    return Output(fields.integer(names.AMOUNT), _script(fields), binding_from(fields))


def _script(fields: Fields) -> ScriptPublicKey:
    script = fields.get(names.SCRIPT)
    if script is None and fields.get("scriptPublicKeyAddress"):
        return fields.parsed("scriptPublicKeyAddress", Address.parse).script
    bare = isinstance(script, str | bytes)  # with no version in front
    return ScriptPublicKey(fields.hex(names.SCRIPT)) if bare else script_from(fields)
