"""One JSON object to one transaction, in the formats of the node and the SDKs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kforge_script.errors import InputError
from kforge_script.formats import names
from kforge_script.formats.coins import (
    is_grpc_script,
    is_unknown,
    network_in,
    outpoint_from,
    output_from,
    spent_utxo,
    with_storage_mass,
)
from kforge_script.formats.fields import Fields
from kforge_script.formats.pskt import Pskt, SigningRequest
from kforge_script.formats.recovery import with_budgets, with_sequences
from kforge_script.tx import Coin, Input, Outpoint, Output, Transaction, mass_of, network_named
from kforge_script.tx.transaction import NATIVE_LANE


class Entry(NamedTuple):
    """A transaction, and what its source says beside it.

    Nothing vouches for the stated id and hash. Only a PSKT has `requests`, one for each input.
    """

    transaction: Transaction
    stated_id: bytes | None = None
    stated_hash: bytes | None = None
    pskt: Pskt | None = None
    place: str = ""
    samples: Sequence[Fields] = ()  # its first input and output, as the source wrote them

    @property
    def network(self) -> str | None:
        """The one that the source names, or writes its addresses for."""
        if self.pskt and (named := self.pskt.notes.text("network", "")):
            return network_named(named)
        return next(filter(None, map(network_in, self.samples)), None)

    @property
    def requests(self) -> tuple[SigningRequest, ...]:
        return self.pskt.requests if self.pskt else ()

    @property
    def notes(self) -> list[str]:
        """What the source says that was set aside, and what it leaves out that was made up."""
        tx, notes = self.transaction, []
        if self.stated_id and self.stated_id != tx.id and not tx.incomplete:
            stated_id = self.stated_id.hex()
            notes.append(f"the stated id, {stated_id}, is not the computed one, and is ignored")
        if tx.omitted and not tx.incomplete:
            notes.append(f"the source omits {', '.join(tx.omitted)}, taken here as zero")
        return notes + (self.pskt.remarks if self.pskt else [])


def node_entry(fields: Fields, inputs: list[Fields], outputs: list[Fields]) -> Entry:
    """The formats of the node and the SDKs, which have a place for every field."""
    no_mass = fields.is_null(names.STORAGE_MASS) or is_unknown(fields, "storageMass")
    # gRPC leaves out every zero. Any other source that leaves a field out has not said what it is.
    writes_zeros = fields.get("lockTime") in (0, "0") or fields.get("gas") in (0, "0")
    terse = not writes_zeros and any(map(is_grpc_script, outputs))
    version = fields.integer("version", 16, 0) if terse else version_of(fields, inputs)
    tx = transaction_from(
        fields,
        version,
        [_input(each, version, terse) for each in inputs],
        [output_from(each) for each in outputs],
        None if no_mass else fields.integer(names.STORAGE_MASS, default=0),
    )
    verbose = fields.optional("verboseData") or fields
    stated_id, stated_hash = stated(verbose, names.STATED_ID), stated(verbose, "hash")
    omitted = _omissions(fields, inputs, outputs, version, terse)
    if omitted and any(names.UNKNOWN in each.data for each in (fields, *inputs)):
        stated_id = None  # We wrote it ourselves, from the zeros, so it proves nothing.
    if "sequence" in omitted and not any(each.sequence for each in tx.inputs):
        tx = with_sequences(tx, stated_id)
    if omitted and stated_id == tx.id:
        omitted = []
    incomplete = bool(omitted) and (stated_id is not None or _held_back(fields, inputs, omitted))
    compute_mass = verbose.integer("computeMass", default=0)
    if version and any(_omits(each, "computeBudget", terse) for each in inputs):
        tx = with_budgets(tx, compute_mass, stated_hash)
        if stated_hash != tx.hash and (stated_hash or compute_mass != mass_of(tx).compute):
            omitted.append("computeBudget")
            incomplete |= verbose is not fields and bool(stated_hash or compute_mass)
    # The SDK's null means "not signed yet", and it writes no verboseData.
    no_witness = (_omits(each, "signatureScript", terse) for each in inputs)
    if verbose is not fields and any(no_witness) and stated_hash != tx.hash:
        omitted.append("signatureScript")
        incomplete = True
    if omitted:
        tx = replace(tx, incomplete=incomplete, omitted=tuple(omitted))
    return Entry(tx, stated_id, stated_hash)


def version_of(fields: Fields, inputs: list[Fields]) -> int:
    """Where it is not given, a compute budget shows it to be 1."""
    if fields.get("version") is None:
        return int(any(each.integer("computeBudget", 16, 0) for each in inputs))
    return fields.integer("version", 16)


def _omissions(
    fields: Fields, inputs: list[Fields], outputs: list[Fields], version: int, terse: bool
) -> list[str]:
    """Of the fields that the id covers, those that the source does not give."""
    omitted = [name for name in names.HEADER if _omits(fields, name, terse)]
    if any(_omits(each, "sequence", terse) for each in inputs):
        omitted.append("sequence")
    may_bind = not terse and (version or "version" in omitted)
    unsaid = may_bind and not all(each.has("covenant covenantId") for each in outputs)
    if unsaid or is_unknown(fields, "covenant"):
        omitted.append("covenant")
    return omitted + [name for name in ("inputs", "outputs") if _omits(fields, name, terse)]


def _held_back(fields: Fields, inputs: list[Fields], omitted: list[str]) -> bool:
    """A node asked for little detail writes null for what it holds back."""
    no_locks = fields.is_null("lockTime") or any(each.is_null("sequence") for each in inputs)
    return no_locks or "inputs" in omitted or "outputs" in omitted


def _omits(fields: Fields, name: str, terse: bool) -> bool:
    if fields.get(name) is None:
        return not terse or fields.has(name)
    return is_unknown(fields, name)


def stated(fields: Fields, name: str) -> bytes | None:
    """We compute our own, so a row number, or the zeros that KCC-12 allows, do no harm."""
    try:
        digest = fields.hex(name, 32, b"")
    except InputError:
        return None
    return digest if any(digest) else None


def transaction_from(
    fields: Fields,
    version: int,
    inputs: list[Input],
    outputs: list[Output],
    storage_mass: int | None,
) -> Transaction:
    tx = Transaction(
        tuple(inputs),
        tuple(outputs),
        version,
        fields.integer("lockTime", default=0),
        fields.hex("subnetworkId", 20, NATIVE_LANE),
        fields.integer("gas", default=0),
        fields.hex("payload", default=b""),
        storage_mass,
    )
    return with_storage_mass(tx)


def _input(fields: Fields, version: int, terse: bool) -> Input:
    # The WASM SDK puts the outpoint's fields on the input itself.
    flat = not fields.has(names.OUTPOINT) and fields.has(names.TRANSACTION_ID)
    outpoint = outpoint_from(fields if flat else fields.child(names.OUTPOINT))
    counted = bool(version) or not _omits(fields, "sigOpCount", terse)
    return input_from(fields, outpoint, spent_utxo(fields, outpoint), counted=counted)


def input_from(fields: Fields, outpoint: Outpoint, coin: Coin | None, *, counted: bool) -> Input:
    return Input(
        outpoint,
        fields.hex(names.SIGNATURE_SCRIPT, default=b""),
        fields.integer("sequence", default=0),
        fields.integer("sigOpCount", 8, 0) if counted else None,
        fields.integer("computeBudget", 16, 0),
        coin,
    )
