"""One JSON object to one transaction, as the node, the SDKs and PSKTs spell it."""

from dataclasses import replace
from typing import NamedTuple

from kforge_script.errors import InputError
from kforge_script.formats import names
from kforge_script.formats.coins import (
    coin_from,
    covenant_id_from,
    is_grpc_script,
    is_unknown,
    outpoint_from,
    script_from,
    with_storage_mass,
)
from kforge_script.formats.fields import Fields
from kforge_script.formats.pskt import SigningRequest, request_from
from kforge_script.tx import Binding, Coin, Input, Outpoint, Output, Transaction
from kforge_script.tx.parts import FINAL_SEQUENCE
from kforge_script.tx.transaction import NATIVE_LANE

_COVERED_BY_ID = ("version", "inputs", "outputs", "subnetworkId", "gas", "payload")


class Entry(NamedTuple):
    """A transaction, and what its source says beside it.

    Nothing vouches for the stated id and hash. Only a PSKT has `requests`, one for each input.
    """

    transaction: Transaction
    stated_id: bytes | None = None
    stated_hash: bytes | None = None
    requests: tuple[SigningRequest, ...] = ()
    place: str = ""


def node_entry(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    """The spellings of the node and the SDKs, which have a place for every field."""
    version = fields.integer("version", 16, 0)
    no_mass = fields.is_null(names.STORAGE_MASS) or is_unknown(fields, "storageMass")
    tx = transaction_from(
        fields,
        [_input(each, version) for each in inputs],
        [_output(each) for each in outputs],
        None if no_mass else fields.integer(names.STORAGE_MASS, default=0),
    )
    verbose = fields.optional("verboseData") or fields
    stated_id, stated_hash = stated(verbose, names.STATED_ID), stated(verbose, "hash")
    # A node asked for little detail writes null for what it holds back.
    no_locks = fields.is_null("lockTime") or any(each.is_null("sequence") for each in inputs)
    if stated_id is None:
        incomplete = no_locks
    else:
        incomplete = (no_locks or any(map(fields.is_null, _COVERED_BY_ID))) and stated_id != tx.id
    # The SDK's null means "not signed yet", and it writes no verboseData.
    if verbose is not fields and any(_lacks_witness(each, version) for each in inputs):
        incomplete = incomplete or stated_hash != tx.hash
    return Entry(replace(tx, incomplete=True) if incomplete else tx, stated_id, stated_hash)


def _lacks_witness(fields: Fields, version: int) -> bool:
    return fields.is_null("signatureScript") or bool(version and fields.is_null("computeBudget"))


def stated(fields: Fields, name: str) -> bytes | None:
    try:
        return fields.hex(name, 32, b"") or None
    except InputError:
        return None  # We compute our own, so a placeholder or a row number does no harm.


def transaction_from(
    fields: Fields, inputs: list[Input], outputs: list[Output], storage_mass: int | None
) -> Transaction:
    tx = Transaction(
        tuple(inputs),
        tuple(outputs),
        fields.integer("version", 16, 0),
        fields.integer("lockTime", default=0),
        fields.hex("subnetworkId", 20, NATIVE_LANE),
        fields.integer("gas", default=0),
        fields.hex("payload", default=b""),
        storage_mass,
    )
    return with_storage_mass(tx)


def _input(fields: Fields, version: int) -> Input:
    # The WASM SDK puts the outpoint's fields on the input itself.
    flat = not fields.has(names.OUTPOINT) and fields.has(names.TRANSACTION_ID)
    outpoint = outpoint_from(fields if flat else fields.child(names.OUTPOINT))
    counted = bool(version) or not (
        fields.is_null("sigOpCount") or is_unknown(fields, "sigOpCount")
    )
    return input_from(fields, outpoint, _spent_coin(fields, outpoint), counted=counted)


def input_from(fields: Fields, outpoint: Outpoint, coin: Coin | None, *, counted: bool) -> Input:
    return Input(
        outpoint,
        fields.hex(names.SIGNATURE_SCRIPT, default=b""),
        fields.integer("sequence", default=0),
        fields.integer("sigOpCount", 8, 0) if counted else None,
        fields.integer("computeBudget", 16, 0),
        coin,
    )


def _spent_coin(fields: Fields, outpoint: Outpoint) -> Coin | None:
    coin = fields.optional(names.COIN)
    if coin is None and (verbose := fields.optional("verboseData")):
        coin = verbose.optional(names.COIN)
        if coin and (coin.is_null("amount") or coin.is_null(names.SCRIPT)):
            return None
    return coin_from(coin, outpoint, zeros_omitted=is_grpc_script(coin)) if coin else None


def _output(fields: Fields) -> Output:
    omitted = not fields.has(names.AMOUNT) and is_grpc_script(fields)
    amount = 0 if omitted else fields.integer(names.AMOUNT)
    return Output(amount, script_from(fields), binding_from(fields))


def binding_from(fields: Fields) -> Binding | None:
    if binding := fields.optional("covenant"):
        return Binding(binding.omissible("authorizingInput", 16), binding.hex("covenantId", 32))
    if covenant_id_from(fields) or fields.get("covenantAuthorizingInput") is not None:
        return Binding(fields.integer("covenantAuthorizingInput", 16), fields.hex("covenantId", 32))
    return None


def pskt_entry(header: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    version = header.integer("txVersion", 16)
    fallback = header.integer("fallbackLockTime", default=0)
    tx = Transaction(
        tuple(map(_pskt_input, inputs)),
        tuple(map(_output, outputs)),
        version,
        max((each.integer("minTime", default=0) for each in inputs), default=fallback),
        payload=header.hex("payload", default=b"") if header.integer("version", 8, 0) else b"",
        storage_mass=None,
    )
    requests = tuple(map(request_from, inputs))
    return Entry(with_storage_mass(tx), stated(header, names.STATED_ID), requests=requests)


def _pskt_input(fields: Fields) -> Input:
    outpoint = outpoint_from(fields.child(names.OUTPOINT))
    spend = input_from(fields, outpoint, _spent_coin(fields, outpoint), counted=True)
    return replace(spend, sequence=fields.integer("sequence", default=FINAL_SEQUENCE))
