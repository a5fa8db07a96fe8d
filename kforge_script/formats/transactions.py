"""One JSON object to one transaction, in whichever spelling it comes."""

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
from kforge_script.tx import Address, Binding, Coin, Input, Outpoint, Output, Transaction, mass_of
from kforge_script.tx.mass import size_of
from kforge_script.tx.parts import FINAL_SEQUENCE
from kforge_script.tx.transaction import NATIVE_LANE

# Ten and sixteen times what a node takes, so that an oversized transaction still gets its verdict.
MAX_ITEMS = 10_000
MAX_SIZE = 4_000_000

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


def entry_from(fields: Fields) -> Entry:
    inputs = fields.children("inputs", MAX_ITEMS)
    outputs = fields.children("outputs", MAX_ITEMS)
    if fields.has("global"):
        entry = _pskt(fields.child("global"), inputs, outputs)
    elif inputs[0].has("previousOutpointHash") if inputs else "transaction_id" in fields.data:
        entry = _rest(fields, _in_order(inputs), _in_order(outputs))
    else:
        entry = _whole(fields, inputs, outputs)
    if (size := size_of(entry.transaction)) > MAX_SIZE:
        raise InputError(f"a transaction of {size:,} bytes is over the limit of {MAX_SIZE:,}")
    return entry


def _whole(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    """The spellings of the node and the SDKs, which have a place for every field."""
    version = fields.integer("version", 16, 0)
    tx = _transaction(fields, version, [_input(each, version) for each in inputs], outputs)
    verbose = fields.optional("verboseData") or fields
    stated_id, stated_hash = _stated(verbose, names.STATED_ID), _stated(verbose, "hash")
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


def _stated(fields: Fields, name: str) -> bytes | None:
    try:
        return fields.hex(name, 32, b"") or None
    except InputError:
        return None  # We compute our own, so a placeholder or a row number does no harm.


def _transaction(
    fields: Fields, version: int, inputs: list[Input], outputs: list[Fields], *, rest: bool = False
) -> Transaction:
    # In REST, `mass` is the compute mass.
    no_mass = rest or fields.is_null(names.STORAGE_MASS) or is_unknown(fields, "storageMass")
    tx = Transaction(
        tuple(inputs),
        tuple([_output(each, prefixed=not rest) for each in outputs]),
        version,
        fields.integer("lockTime", default=0),
        fields.hex("subnetworkId", 20, NATIVE_LANE),
        fields.integer("gas", default=0),
        fields.hex("payload", default=b""),
        None if no_mass else fields.integer(names.STORAGE_MASS, default=0),
    )
    return with_storage_mass(tx)


def _input(fields: Fields, version: int) -> Input:
    # The WASM SDK puts the outpoint's fields on the input itself.
    flat = not fields.has(names.OUTPOINT) and fields.has(names.TRANSACTION_ID)
    outpoint = outpoint_from(fields if flat else fields.child(names.OUTPOINT))
    counted = bool(version) or not (
        fields.is_null("sigOpCount") or is_unknown(fields, "sigOpCount")
    )
    return _spend(fields, outpoint, _spent_coin(fields, outpoint), counted=counted)


def _spend(fields: Fields, outpoint: Outpoint, coin: Coin | None, *, counted: bool) -> Input:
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


def _output(fields: Fields, *, prefixed: bool = True) -> Output:
    omitted = not fields.has(names.AMOUNT) and is_grpc_script(fields)
    return Output(
        0 if omitted else fields.integer(names.AMOUNT),
        script_from(fields, prefixed=prefixed),
        _binding(fields),
    )


def _binding(fields: Fields) -> Binding | None:
    if binding := fields.optional("covenant"):
        return Binding(binding.omissible("authorizingInput", 16), binding.hex("covenantId", 32))
    if covenant_id_from(fields) or fields.get("covenantAuthorizingInput") is not None:
        return Binding(fields.integer("covenantAuthorizingInput", 16), fields.hex("covenantId", 32))
    return None


def _pskt(header: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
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
    return Entry(with_storage_mass(tx), _stated(header, names.STATED_ID), requests=requests)


def _pskt_input(fields: Fields) -> Input:
    outpoint = outpoint_from(fields.child(names.OUTPOINT))
    spend = _spend(fields, outpoint, _spent_coin(fields, outpoint), counted=True)
    return replace(spend, sequence=fields.integer("sequence", default=FINAL_SEQUENCE))


def _in_order(rows: list[Fields]) -> list[Fields]:
    """REST's inputs and outputs are database rows, each with its position."""
    return sorted(rows, key=lambda row: row.integer(names.INDEX, 32, 0))


def _rest(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    """The explorer's spelling, which leaves fields out. Its id, hash and mass test our zeros."""
    version = fields.integer("version", 16, 0)
    spends = [_rest_input(each, version) for each in inputs]
    tx = _transaction(fields, version, spends, outputs, rest=True)
    stated_id, stated_hash = _stated(fields, names.STATED_ID), _stated(fields, "hash")
    if inputs and not stated_id:
        stated_id = _stated(inputs[0], names.TRANSACTION_ID)
    # Older transactions commit to no storage mass, and many have none.
    if tx.storage_mass != 0 and stated_hash:
        massless = replace(tx, storage_mass=0)
        tx = massless if massless.hash == stated_hash else tx
    # The compute mass counts the bytes and the budget of every witness.
    no_witness = any(
        each.get("signatureScript") is None or (version and each.get("computeBudget") is None)
        for each in inputs
    )
    if stated_id != tx.id or (no_witness and mass_of(tx).compute != fields.integer("mass", 64, 0)):
        tx = replace(tx, incomplete=True)
    return Entry(tx, stated_id, stated_hash)


def _rest_input(fields: Fields, version: int) -> Input:
    outpoint = Outpoint(
        fields.hex("previousOutpointHash", 32), fields.integer("previousOutpointIndex", 32)
    )
    counted = bool(version) or fields.get("sigOpCount") is not None
    return _spend(fields, outpoint, _rest_coin(fields, outpoint), counted=counted)


def _rest_coin(fields: Fields, outpoint: Outpoint) -> Coin | None:
    covenant_id = covenant_id_from(fields)
    if made := fields.optional(names.COIN):
        script, covenant_id = (
            script_from(made, prefixed=False),
            covenant_id or covenant_id_from(made),
        )
        return Coin(outpoint, made.integer("amount"), script, None, covenant_id=covenant_id)
    address = fields.text("previousOutpointAddress", "")
    if not address or fields.get("previousOutpointAmount") is None:
        return None
    try:
        script = Address.parse(address).script
    except InputError as error:
        raise fields.error("previousOutpointAddress", f"is wrong: {error}") from None
    amount = fields.integer("previousOutpointAmount")
    return Coin(outpoint, amount, script, None, covenant_id=covenant_id)
