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


class Entry(NamedTuple):
    """A transaction, and what its source says beside it.

    Nothing vouches for `stated_id`. A PSKT has a request for each input, and others have none.
    """

    transaction: Transaction
    stated_id: bytes | None = None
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
    stated_id = _stated_id(fields.optional("verboseData") or fields)
    # A node asked for little detail writes null for what it holds back.
    no_locks = fields.is_null("lockTime") or any(each.is_null("sequence") for each in inputs)
    if stated_id is None:
        incomplete = no_locks
    else:
        held_back = no_locks or any(map(fields.is_null, _COVERED_BY_ID))
        incomplete = held_back and stated_id != tx.id
    return Entry(replace(tx, incomplete=True) if incomplete else tx, stated_id)


_COVERED_BY_ID = ("version", "inputs", "outputs", "subnetworkId", "gas", "payload")


def _stated_id(fields: Fields) -> bytes | None:
    try:
        return fields.hex("transactionId id", 32)
    except InputError:
        return None  # We compute the id, so a placeholder or a row number does no harm.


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


def _input(fields: Fields, version: int, sequence: int = 0) -> Input:
    # The WASM SDK puts the outpoint's fields on the input itself.
    flat = not fields.has(names.OUTPOINT) and fields.has(names.TRANSACTION_ID)
    outpoint = outpoint_from(fields if flat else fields.child(names.OUTPOINT))
    no_count = not version and (fields.is_null("sigOpCount") or is_unknown(fields, "sigOpCount"))
    return Input(
        outpoint,
        fields.hex(names.SIGNATURE_SCRIPT, default=b""),
        fields.integer("sequence", default=sequence),
        None if no_count else fields.integer("sigOpCount", 8, 0),
        fields.integer("computeBudget", 16, 0),
        _spent_coin(fields, outpoint),
    )


def _spent_coin(fields: Fields, outpoint: Outpoint) -> Coin | None:
    coin = fields.optional(names.COIN)
    if coin is None and (verbose := fields.optional("verboseData")):
        coin = verbose.optional(names.COIN)
        if coin and (coin.is_null("amount") or coin.is_null(names.SCRIPT)):
            return None
    return coin and coin_from(coin, outpoint, zeros_omitted=is_grpc_script(coin))


def _output(fields: Fields, *, prefixed: bool = True) -> Output:
    omitted = not fields.has(names.AMOUNT) and is_grpc_script(fields)
    return Output(
        0 if omitted else fields.integer(names.AMOUNT),
        script_from(fields, prefixed=prefixed),
        _binding(fields),
    )


def _binding(fields: Fields) -> Binding | None:
    if binding := fields.optional("covenant"):
        return Binding(binding.integer("authorizingInput", 16, 0), binding.hex("covenantId", 32))
    if covenant_id_from(fields) or fields.get("covenantAuthorizingInput") is not None:
        return Binding(fields.integer("covenantAuthorizingInput", 16), fields.hex("covenantId", 32))
    return None


def _pskt(header: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    version = header.integer("txVersion", 16)
    spends = [_input(each, version, FINAL_SEQUENCE) for each in inputs]
    fallback = header.integer("fallbackLockTime", default=0)
    tx = Transaction(
        tuple(replace(each, sig_op_count=each.sig_op_count or 0) for each in spends),
        tuple(map(_output, outputs)),
        version,
        max((each.integer("minTime", default=0) for each in inputs), default=fallback),
        payload=header.hex("payload", default=b"") if header.integer("version", 8, 0) else b"",
        storage_mass=None,
    )
    return Entry(with_storage_mass(tx), _stated_id(header), tuple(map(request_from, inputs)))


def _in_order(rows: list[Fields]) -> list[Fields]:
    """REST's inputs and outputs are database rows, each with its position."""
    return sorted(rows, key=lambda row: row.integer(names.INDEX, 32, 0))


def _rest(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    """The explorer's spelling, which leaves fields out. Its id, hash and mass test our zeros."""
    version = fields.integer("version", 16, 0)
    spends = [_rest_input(each, version) for each in inputs]
    tx = _transaction(fields, version, spends, outputs, rest=True)
    stated_id = _stated_id(fields) or (_stated_id(inputs[0]) if inputs else None)
    # Older transactions commit to no storage mass, and many have none.
    if tx.storage_mass != 0 and (stated_hash := fields.hex("hash", 32, b"")):
        massless = replace(tx, storage_mass=0)
        tx = massless if massless.hash == stated_hash else tx
    no_budget = version and any(each.get("computeBudget") is None for each in inputs)
    if stated_id != tx.id or (no_budget and mass_of(tx).compute != fields.integer("mass", 64, 0)):
        tx = replace(tx, incomplete=True)
    return Entry(tx, stated_id)


def _rest_input(fields: Fields, version: int) -> Input:
    outpoint = Outpoint(
        fields.hex("previousOutpointHash", 32), fields.integer("previousOutpointIndex", 32)
    )
    no_count = not version and fields.get("sigOpCount") is None
    return Input(
        outpoint,
        fields.hex(names.SIGNATURE_SCRIPT, default=b""),
        fields.integer("sequence", default=0),
        None if no_count else fields.integer("sigOpCount", 8, 0),
        fields.integer("computeBudget", 16, 0),
        _rest_coin(fields, outpoint),
    )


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
