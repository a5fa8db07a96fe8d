"""A transaction with the UTXOs that it spends, its hashes, and its covenant ids (KIP-20)."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from struct import pack
from typing import Any, NamedTuple, Self, TypeVar

from kforge_script.errors import InputError, expect, unsigned
from kforge_script.script import instructions, push, pushed_items
from kforge_script.tx.hashes import (
    BLANK,
    encode_outpoint,
    encode_output,
    keyed_blake2b,
    keyed_blake3,
    signing_digest,
    sized,
)
from kforge_script.tx.parts import UNCONFIRMED, Coin, Input, Outpoint, Output


class Covenants(NamedTuple):
    """Indices, in order. An output that starts a covenant is in `geneses` alone."""

    inputs: dict[bytes, list[int]]
    outputs: dict[bytes, list[int]]
    authorized: dict[int, list[int]]
    geneses: dict[tuple[int, bytes], list[int]]


NATIVE_LANE = bytes(20)
COINBASE_LANE = b"\x01" + bytes(19)

# Lock times from here on are milliseconds. Below, they are DAA scores.
LOCK_TIME_THRESHOLD = 500_000_000_000


_WIDTHS = {"amount": 64, "sequence": 64, "sig_op_count": 8, "compute_budget": 16}

Part = TypeVar("Part", Input, Output)


def _changed(
    noun: str, parts: tuple[Part, ...], index: int, changes: dict[str, Any]
) -> tuple[Part, ...]:
    if not -len(parts) <= index < len(parts):
        raise InputError(f"there is no {noun} {index}: the transaction has {len(parts)}")
    kinds = {each.name: each.type for each in fields(parts[index])}
    for name, value in changes.items():
        if name not in kinds:
            raise InputError(f"an {noun} has no field {name!r}; it has {', '.join(kinds)}")
        expect(name, value, kinds[name])  # type: ignore[arg-type]
        if name in _WIDTHS and value is not None:
            unsigned(name, value, bits=_WIDTHS[name])
    changed = list(parts)
    changed[index] = replace(parts[index], **changes)
    return tuple(changed)


@dataclass(frozen=True, repr=False)
class Transaction:
    """`incomplete` marks one whose source left out its true sequences, lock time or gas.

    `omitted` names the fields that the source left out, where nothing shows whether they are zero.
    `storage_mass` is the mass committed to, which `hash` covers, or None where it is not known.
    """

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    version: int = 0
    lock_time: int = 0
    subnetwork_id: bytes = NATIVE_LANE
    gas: int = 0
    payload: bytes = b""
    storage_mass: int | None = 0
    incomplete: bool = False
    omitted: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def id(self) -> bytes:
        if self.version == 0:
            return keyed_blake2b(b"TransactionID", _encode(self, self.payload, witnesses=False))
        payload = keyed_blake3(b"PayloadDigest", self.payload)
        rest = keyed_blake3(b"TransactionRest", _encode(self, b"", witnesses=False))
        return keyed_blake3(b"TransactionV1Id", payload + rest)

    @property
    def hash(self) -> bytes:
        mass = pack("<Q", self.storage_mass or 0) if self.version or self.storage_mass else b""
        return keyed_blake2b(b"TransactionHash", _encode(self, self.payload, witnesses=True) + mass)

    @cached_property
    def signing_digests(self) -> tuple[bytes, ...]:
        """What every input's signature covers, without which signing would take quadratic time."""
        outpoints, sequences, counts, outputs = bytearray(), bytearray(), bytearray(), bytearray()
        for each in self.inputs:
            outpoints += encode_outpoint(each.outpoint)
            sequences += each.sequence.to_bytes(8, "little")
            counts.append(each.sig_op_count or 0)
        for output in self.outputs:
            outputs += encode_output(output, self.version)
        has_payload = self.payload or self.subnetwork_id != NATIVE_LANE
        payload = signing_digest(sized(self.payload)) if has_payload else BLANK
        return (
            signing_digest(outpoints),
            signing_digest(sequences),
            b"" if self.version else signing_digest(counts),
            signing_digest(outputs),
            pack("<Q20sQ32s", self.lock_time, self.subnetwork_id, self.gas, payload),
        )

    @cached_property
    def covenants(self) -> Covenants:
        found = Covenants({}, {}, {}, {})
        for index, each in enumerate(self.inputs):
            if each.coin and each.coin.covenant_id:
                found.inputs.setdefault(each.coin.covenant_id, []).append(index)
        for index, output in enumerate(self.outputs):
            if not output.covenant or output.covenant.authorizing_input >= len(self.inputs):
                continue
            author, covenant_id = output.covenant.authorizing_input, output.covenant.covenant_id
            coin = self.inputs[author].coin
            if coin and coin.covenant_id == covenant_id:
                found.outputs.setdefault(covenant_id, []).append(index)
                found.authorized.setdefault(author, []).append(index)
            elif coin:
                found.geneses.setdefault((author, covenant_id), []).append(index)
        return found

    @property
    def is_coinbase(self) -> bool:
        return self.subnetwork_id == COINBASE_LANE

    @cached_property
    def coins(self) -> tuple[Coin, ...] | None:
        """The UTXOs spent, or None unless all are known."""
        coins = tuple([each.coin for each in self.inputs if each.coin])
        return coins if len(coins) == len(self.inputs) else None

    @property
    def fee(self) -> int | None:
        coins = self.coins
        if not coins:
            return None
        return sum(coin.amount for coin in coins) - sum(each.amount for each in self.outputs)

    def input(self, index: int) -> Input:
        if not 0 <= index < len(self.inputs):
            raise InputError(f"there is no input {index}: the transaction has {len(self.inputs)}")
        return self.inputs[index]

    def coin(self, index: int, daa_score: int = UNCONFIRMED) -> Coin:
        """The UTXO that an output makes."""
        made = self.outputs[index]
        outpoint = Outpoint(self.id, index % len(self.outputs))
        return Coin(
            outpoint, made.amount, made.script, daa_score, self.is_coinbase, made.covenant_id
        )

    def witness(self, index: int) -> list[bytes]:
        """The items that an input pushes, with any redeem script last."""
        items = pushed_items(self.inputs[index].signature_script)
        if items is None:
            raise InputError(f"the signature script of input {index} is not a series of pushes")
        return items

    def with_input(self, index: int, **changes: Any) -> Self:
        return replace(self, inputs=_changed("input", self.inputs, index, changes))

    def with_output(self, index: int, **changes: Any) -> Self:
        return replace(self, outputs=_changed("output", self.outputs, index, changes))

    def with_witness(self, index: int, position: int, item: bytes) -> Self:
        """Change one witness item, and leave the bytes of the others as they are."""
        expect("a witness item", item, bytes)
        expect("a witness item's position", position, int)
        count = len(self.witness(index))
        if not -count <= position < count:
            raise InputError(f"input {index} has {count} witness items, so none at {position}")
        script = self.inputs[index].signature_script
        old = list(instructions(script))[position]
        changed = script[: old.offset] + push(item) + script[old.end :]
        return self.with_input(index, signature_script=changed)

    def __repr__(self) -> str:
        shape = f"version {self.version}, {len(self.inputs)} in, {len(self.outputs)} out"
        return f"Transaction({self.id.hex()}, {shape})"


def _encode(tx: Transaction, payload: bytes, *, witnesses: bool) -> bytes:
    """As in the node's `hashing/tx.rs`."""
    parts = [pack("<HQ", tx.version, len(tx.inputs))]
    for each in tx.inputs:
        parts.append(encode_outpoint(each.outpoint))
        if not witnesses:
            parts.append(pack("<QQ", 0, each.sequence))
        elif tx.version == 0:
            counts = pack("<BQ", each.sig_op_count or 0, each.sequence)
            parts += (sized(each.signature_script), counts)
        else:
            parts += (sized(each.signature_script), pack("<QH", each.sequence, each.compute_budget))
    parts.append(pack("<Q", len(tx.outputs)))
    parts += [encode_output(output, tx.version) for output in tx.outputs]
    parts += (pack("<Q20sQ", tx.lock_time, tx.subnetwork_id, tx.gas), sized(payload))
    return b"".join(parts)


def genesis_id(tx: Transaction, author: int, outputs: list[int]) -> bytes:
    """The id that these outputs must carry to start a covenant from input `author` (KIP-20)."""
    parts = [encode_outpoint(tx.inputs[author].outpoint), pack("<Q", len(outputs))]
    parts += [pack("<I", index) + encode_output(tx.outputs[index], 0) for index in outputs]
    return keyed_blake2b(b"CovenantID", b"".join(parts))
