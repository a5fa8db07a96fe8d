"""Partially signed transactions, as the node's `wallet/pskt` crate and KCC-12 define them.

A PSKT has no field for a compute budget, a lane, gas, or the order of a covenant's witness. Those
go under `proprietaries.kforge`, which other signers and combiners carry along.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from kforge_script.errors import InputError, RefusedError, UndecidedError
from kforge_script.formats import names
from kforge_script.formats.coins import outpoint_from, output_from, spent_utxo, with_storage_mass
from kforge_script.formats.fields import Fields, parse_hex
from kforge_script.formats.writing import Json, write_binding, write_coin, write_outpoint
from kforge_script.script import push, pushed_items
from kforge_script.tx import Coin, HashType, Input, Output, Transaction
from kforge_script.tx.curve import SIGNATURE_SIZE, from_der, to_der
from kforge_script.tx.parts import FINAL_SEQUENCE
from kforge_script.tx.sighash import HASH_TYPES
from kforge_script.tx.signatures import (
    awaited,
    is_signed_by,
    keys_in,
    likely_signers,
    looks_signed,
    placeholder,
    signers_of,
    threshold_of,
    with_placeholders,
)
from kforge_script.tx.transaction import NATIVE_LANE

OURS = "kforge"
OUR_FORMAT = 1
# No signature covers these, so copies may differ in them.
_UNSIGNED_FIELDS = (
    "global.version", "Modifiable", ".blockDaaScore", ".isCoinbase", f".{names.UNKNOWN}",
    ".finalScriptSig", ".signatureScript",
)  # fmt: skip
MAX_SIGNATURES = 64  # of one input
_MAX_PATH = 300


class SigningRequest(NamedTuple):
    """What a PSKT asks of those who sign one input, and what they have signed so far.

    `signatures` maps public keys to signatures as the PSKT holds them: 64 bytes for Schnorr and
    DER for ECDSA, with no hash type.
    """

    hash_type: HashType
    redeem_script: bytes | None
    signatures: Mapping[bytes, bytes]


class Pskt:
    """A PSKT's JSON, kept whole so that other tools' fields survive, and what it describes."""

    def __init__(self, document: Mapping[str, Any] | Fields) -> None:
        fields = document if isinstance(document, Fields) else Fields(document)
        self.document = fields.data
        self._global = fields.child("global")
        self._inputs = fields.children("inputs", names.MAX_ITEMS)
        self._outputs = fields.children("outputs", names.MAX_ITEMS)
        self.requests = tuple(map(_request, self._inputs))
        self.notes = _ours(self._global)
        if (version := self.notes.integer("format", default=1)) > OUR_FORMAT:
            raise InputError(f"the PSKT's kforge fields have format {version}; upgrade kforge")

    @classmethod
    def of(cls, tx: "Transaction | Pskt", **notes: Any) -> "Pskt":
        """A draft or a signed transaction. `notes` is JSON for signers, and proves nothing."""
        if isinstance(tx, Pskt):
            return tx
        if tx.incomplete or any(each.sig_op_count is None for each in tx.inputs):
            raise UndecidedError("fields that signatures cover are missing, so there is no PSKT")
        tx, bound = with_placeholders(tx), any(output.covenant for output in tx.outputs)
        if tx.subnetwork_id != NATIVE_LANE or tx.gas:
            notes |= {"subnetworkId": tx.subnetwork_id.hex(), "gas": tx.gas}
        header = {
            "version": 2 if bound else 1,
            "txVersion": tx.version,
            "fallbackLockTime": tx.lock_time or None,
            "inputsModifiable": False,
            "outputsModifiable": False,
            "inputCount": len(tx.inputs),
            "outputCount": len(tx.outputs),
            "xpubs": {},
            "id": tx.id.hex(),
            "proprietaries": {OURS: {"format": OUR_FORMAT, **notes}},
            "payload": tx.payload.hex() or None,
        }
        inputs = [_written_input(tx, index) for index in range(len(tx.inputs))]
        outputs = list(map(_written_output, tx.outputs))
        return cls({"global": header, "inputs": inputs, "outputs": outputs})

    @cached_property
    def transaction(self) -> Transaction:
        """With each signature in its place, and a placeholder for each that is awaited."""
        header = self._global
        # As in the crate, the fallback counts only where there are no inputs.
        times = [each.integer("minTime", default=0) for each in self._inputs]
        tx = Transaction(
            tuple(map(_input, self._inputs, self.requests)),
            tuple(map(output_from, self._outputs)),
            header.integer("txVersion", 16),
            max(times, default=header.integer("fallbackLockTime", default=0)),
            self.notes.hex("subnetworkId", 20, NATIVE_LANE),
            self.notes.integer("gas", default=0),
            header.hex("payload", default=b"") if header.integer("version", 8, 0) else b"",
            storage_mass=None,
        )
        if tx.version:
            tx = replace(tx, inputs=tuple(replace(each, sig_op_count=0) for each in tx.inputs))
        return with_storage_mass(_with_budgets(tx) if self._lacks_budgets else tx)

    @property
    def _lacks_budgets(self) -> bool:
        given = all(_ours(each).has("computeBudget") for each in self._inputs)
        return self._global.integer("txVersion", 16) > 0 and not given

    @property
    def remarks(self) -> list[str]:
        """What its transaction makes up, and what it sets aside as the crate does."""
        tx, header, remarks = self.transaction, self._global, []
        if self._lacks_budgets:
            remarks.append("the PSKT gives no computeBudget, so the least that suffices is taken")
        if header.integer("fallbackLockTime", default=0) not in (0, tx.lock_time):
            remarks.append("fallbackLockTime is ignored: only the inputs' minTime sets a lock time")
        if header.get("payload") and not tx.payload:
            remarks.append("the payload is ignored, as a PSKT of version 0 cannot have one")
        return remarks

    @property
    def is_complete(self) -> bool:
        scripts = [each.signature_script for each in self.transaction.inputs]
        return all(scripts) and not any(map(awaited, scripts))

    def wanted_from(self, key: bytes) -> list[int]:
        """The inputs that await a signature, and would take this key's."""
        tx = with_placeholders(self.transaction)
        return [index for index, each in enumerate(tx.inputs) if self._wants(index, each, key)]

    def _wants(self, index: int, spend: Input, key: bytes) -> bool:
        fields, request = self._inputs[index], self.requests[index]
        if fields.get("finalScriptSig") or key in _signatures(fields):
            return False
        keys = [whose for whose, _ in awaited(spend.signature_script)]
        if request.redeem_script and not _ours(fields).has("signatureScript"):
            # Nobody has chosen the signers, so any key that the script names may be one.
            has_room = keys or not threshold_of(request.redeem_script)
            return bool(has_room) and key in keys_in(request.redeem_script)
        return key in keys

    def verify_signatures(self) -> None:
        """Refuses a partial signature that is not for this transaction."""
        tx = self.transaction
        for index, (fields, request) in enumerate(zip(self._inputs, self.requests, strict=True)):
            for key, signature in _signatures(fields).items():
                if not is_signed_by(key, signature + bytes([request.hash_type]), tx, index):
                    raise RefusedError(
                        f"the signature by key {key.hex()} on input {index} is not valid; "
                        "the transaction may have been changed since it was signed"
                    )

    def with_signatures(self, key: bytes, signatures: Mapping[int, bytes]) -> Self:
        """Add this key's signatures of 64 bytes, by input."""
        changes = {}
        for index, signature in signatures.items():
            name, written = _written_signature(key, signature)
            earlier = self._inputs[index].get("partialSigs") or {}
            changes[index] = {"partialSigs": {**earlier, name: written}}
        return self._with(changes)

    def with_utxos(self, tx: Transaction) -> Self:
        """With the UTXOs as this copy of the transaction has them."""
        pairs = enumerate(zip(self.transaction.inputs, tx.inputs, strict=True))
        return self._with(
            {
                index: {"utxoEntry": write_coin(new.coin, "rpc")}
                for index, (old, new) in pairs
                if new.coin and new.coin != old.coin
            }
        )

    def finalize(self) -> Self:
        """With every input's `finalScriptSig` and the id, as the crate's extractor needs them."""
        tx = self.extract()
        finals = {
            index: {"finalScriptSig": each.signature_script.hex(), "sequence": each.sequence}
            for index, each in enumerate(tx.inputs)
        }
        return self._with(finals, id=tx.id.hex())

    def _with(self, changes: Mapping[int, Json], **header: Any) -> Self:
        if not (changes or header):
            return self
        inputs = [{**each.data, **changes.get(at, {})} for at, each in enumerate(self._inputs)]
        return type(self)(
            {**self.document, "global": {**self._global.data, **header}, "inputs": inputs}
        )

    def extract(self) -> Transaction:
        if not self.is_complete:
            raise RefusedError("the PSKT still awaits signatures")
        return self.transaction

    def encode(self) -> str:
        return _encoded("PSKT", self.document)

    def __repr__(self) -> str:
        return f"Pskt({self.transaction.id.hex()}, {'signed' if self.is_complete else 'waiting'})"


def encode_bundle(pskts: Iterable[Pskt]) -> str:
    """A PSKB, which is what KCC-12's `kaspa_signPskb` takes."""
    return _encoded("PSKB", [each.document for each in pskts])


def combine(*copies: Pskt | Transaction) -> Pskt:
    """Merge cosigners' copies of one transaction. Each signature is verified."""
    if not copies:
        raise InputError("there is nothing to combine")
    # A PSKT knows how its witnesses are laid out, where a wallet's reply may not, so it leads.
    ordered = sorted(enumerate(copies, 1), key=lambda pair: not isinstance(pair[1], Pskt))
    first, document = Pskt.of(ordered[0][1]), None
    for number, copy in ordered:
        try:
            pskt = copy if isinstance(copy, Pskt) else Pskt.of(_like(first, copy))
            _require_same(first, pskt)
            # A field that one copy's version ignores may count once it is merged.
            merged = _require_same(first, Pskt(document := _merged(document, pskt.document)))
            pskt.with_utxos(merged).verify_signatures()
        except RefusedError as error:
            raise RefusedError(f"copy {number}: {error}") from None
    combined = Pskt(Fields(document))
    _require_finals_to_pass(first, combined)
    return combined


def _require_same(first: Pskt, copy: Pskt) -> Transaction:
    if (tx := copy.transaction).id != first.transaction.id:
        ids = f"{tx.id.hex()}, and not {first.transaction.id.hex()}"
        raise RefusedError(f"it is of another transaction: {ids}")
    return tx


def _like(draft: Pskt, reply: Transaction) -> Transaction:
    """A wallet may give back no UTXOs, and for a P2SH input its signature alone."""
    if reply.id != draft.transaction.id:
        return reply
    inputs = []
    for each, ours, request in zip(
        reply.inputs, draft.transaction.inputs, draft.requests, strict=True
    ):
        script, items = each.signature_script, pushed_items(each.signature_script) or []
        if request.redeem_script and len(items) == 1 and looks_signed(items[0]):
            script += push(request.redeem_script)
        inputs.append(replace(each, signature_script=script, coin=each.coin or ours.coin))
    return replace(reply, inputs=tuple(inputs))


def _require_finals_to_pass(first: Pskt, combined: Pskt) -> None:
    """A finished script displaces the awaited signatures, so a bad one must not get in."""
    from kforge_script.engine import run_input

    tx = combined.transaction
    for index, (before, after) in enumerate(zip(first._inputs, combined._inputs, strict=True)):
        finished = after.get("finalScriptSig") and not before.get("finalScriptSig")
        if finished and tx.inputs[index].coin and (run := run_input(tx, index)).error:
            raise RefusedError(f"a copy's signature script for input {index} fails: {run.message}")


def _merged(ours: Any, theirs: Any, path: str = "") -> Any:
    """Whatever one copy lacks comes from the other, and they may not disagree."""
    if ours is None or theirs is None or ours == theirs:
        return theirs if ours is None else ours
    if len(path) > _MAX_PATH:
        raise RefusedError(f"it differs deep in {path[1:60]}")
    if path.endswith("].partialSigs") and isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        # One key's signatures differ each time, and a Schnorr key may come with either prefix.
        known = {key[2:].lower() for key in ours}
        return {**ours, **{key: theirs[key] for key in theirs if key[2:].lower() not in known}}
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        return {
            key: _merged(ours.get(key), theirs.get(key), f"{path}.{key}")
            for key in {**ours, **theirs}
        }
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        pairs = enumerate(zip(ours, theirs, strict=True))
        return [_merged(one, other, f"{path}[{at}]") for at, (one, other) in pairs]
    if path.endswith(_UNSIGNED_FIELDS):
        return ours
    raise RefusedError(f"it differs in {path[1:]}")


def _encoded(prefix: str, document: object) -> str:
    return prefix + json.dumps(document, separators=(",", ":")).encode().hex()


def _ours(fields: Fields) -> Fields:
    proprietaries = fields.optional("proprietaries")
    return (proprietaries and proprietaries.optional(OURS)) or Fields({})


def _request(fields: Fields) -> SigningRequest:
    hash_type = fields.integer("sighashType", 8, HashType.ALL)
    if hash_type not in HASH_TYPES:
        raise fields.error("sighashType", "must be 1, 2, 4, 129, 130 or 132")
    held = {key: each.hex("schnorr eCDSA ecdsa") for key, each in _partial_signatures(fields)}
    redeem_script = fields.hex("redeemScript", default=b"") or None
    return SigningRequest(HashType(hash_type), redeem_script, held)


def _partial_signatures(fields: Fields) -> list[tuple[bytes, Fields]]:
    signed = fields.optional("partialSigs") or Fields({})
    if len(signed.data) > MAX_SIGNATURES:
        raise fields.error("partialSigs", f"is over the limit of {MAX_SIGNATURES} signatures")
    return [
        (parse_hex(key, f"a key of {signed.path}"), Fields(each, f"{signed.path}.{key}"))
        for key, each in signed.data.items()
    ]


def _signatures(fields: Fields) -> dict[bytes, bytes]:
    """Keys and signatures as scripts hold them: x-only for Schnorr, and compact for ECDSA."""
    signatures = {}
    for key, each in sorted(_partial_signatures(fields), key=lambda pair: pair[0]):
        if each.has("schnorr"):
            signatures[key[-32:]] = each.hex("schnorr", SIGNATURE_SIZE)
            continue
        der = each.hex("eCDSA ecdsa")
        try:
            signatures[key] = from_der(der)
        except ValueError:
            raise each.error("eCDSA ecdsa", "is not a signature in DER") from None
    return signatures


def _input(fields: Fields, request: SigningRequest) -> Input:
    outpoint, ours = outpoint_from(fields.child(names.OUTPOINT)), _ours(fields)
    utxo, signatures = spent_utxo(fields, outpoint), _signatures(fields)
    script = fields.hex("finalScriptSig", default=b"")
    if not script:
        script = ours.hex("signatureScript", default=b"") or _usual_script(
            utxo, request, signatures
        )
        suffix = bytes([request.hash_type])
        for key, signature in signatures.items():
            script = script.replace(placeholder(key) + suffix, signature + suffix)
    return Input(
        outpoint,
        script,
        fields.integer("sequence", default=FINAL_SEQUENCE),
        fields.integer("sigOpCount", 8, 0),
        ours.integer("computeBudget", 16, 0),
        utxo,
    )


def _usual_script(utxo: Coin | None, request: SigningRequest, signed: Iterable[bytes]) -> bytes:
    """The signatures, then any redeem script, as KCC-12 finalizes; a multisig's in key order."""
    keys, redeem_script = list(signed), request.redeem_script
    if redeem_script is None:
        if utxo and utxo.script.kind in ("pubkey", "pubkey-ecdsa"):
            keys = keys or [utxo.script.payload]
    elif threshold_of(redeem_script):
        keys = likely_signers(redeem_script, keys)
    else:
        keys = keys or keys_in(redeem_script)[:1]
    items = [placeholder(key) + bytes([request.hash_type]) for key in keys]
    return b"".join(map(push, [*items, redeem_script] if redeem_script else items))


def _with_budgets(tx: Transaction) -> Transaction:
    """No signature covers a budget, so whoever extracts the transaction chooses it."""
    from kforge_script.engine import Oracle
    from kforge_script.rules.scripts import run_scripts, with_least_budgets

    if tx.coins is None:
        return replace(tx, omitted=("computeBudget",))
    reports, _ = run_scripts(tx, Oracle(placeholders_pass=True))
    return with_least_budgets(tx, reports, range(len(tx.inputs)))


def _written_input(tx: Transaction, index: int) -> Json:
    spend, made = tx.inputs[index], signers_of(tx, index)
    blank = spend.signature_script
    for item, key in made.items():
        blank = blank.replace(item, placeholder(key) + item[-1:])
    hash_types = {hash_type for _, hash_type in awaited(blank)}
    if len(hash_types) > 1:
        raise InputError(f"input {index} mixes hash types, and a PSKT has one for each input")
    is_p2sh = spend.coin is not None and spend.coin.script.kind == "script-hash"
    *_, last = pushed_items(blank) or [b""]
    redeem_script = last if is_p2sh and last else None
    request = SigningRequest(min(hash_types, default=HashType.ALL), redeem_script, {})
    ours: Json = {"computeBudget": spend.compute_budget} if tx.version else {}
    # Any key of a plain multisig may sign. Other scripts say nothing of whose signature goes where.
    plain = redeem_script is None or threshold_of(redeem_script)
    if hash_types and not (plain and blank == _usual_script(spend.coin, request, made.values())):
        ours["signatureScript"] = blank.hex()
    return {
        "utxoEntry": spend.coin and write_coin(spend.coin, "rpc"),
        "previousOutpoint": write_outpoint(spend.outpoint),
        "sequence": spend.sequence,
        "minTime": tx.lock_time or None,
        "partialSigs": dict(_written_signature(key, item[:-1]) for item, key in made.items()),
        "sighashType": int(request.hash_type),
        "redeemScript": redeem_script and redeem_script.hex(),
        "sigOpCount": spend.sig_op_count,
        "bip32Derivations": {},
        "finalScriptSig": None if hash_types else blank.hex() or None,
        "proprietaries": {OURS: ours} if ours else {},
    }


def _written_signature(key: bytes, signature: bytes) -> tuple[str, Json]:
    if len(key) == 33:
        return key.hex(), {"eCDSA": to_der(signature).hex()}
    # The crate wants a whole point, and BIP-340 takes an x-only key for the one with even y.
    return f"02{key.hex()}", {"schnorr": signature.hex()}


def _written_output(output: Output) -> Json:
    return {
        "amount": output.amount,
        "scriptPublicKey": output.script.prefixed.hex(),
        "redeemScript": None,
        "bip32Derivations": {},
        "covenant": write_binding(output.covenant),
        "proprietaries": {},
    }
