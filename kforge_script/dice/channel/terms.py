"""All that two sides agree on to open a channel. Its id, script and funding follow from that."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

from blake3 import blake3

from kforge_script.covenant import Covenant, Template
from kforge_script.dice.formulas import BASIS_POINTS, OUTCOMES
from kforge_script.errors import InputError, RefusedError
from kforge_script.formats import Fields
from kforge_script.script import push
from kforge_script.tx import (
    Address,
    Coin,
    Input,
    Outpoint,
    Output,
    ScriptPublicKey,
    Transaction,
    format_kas,
    kas,
    mass_of,
    network_named,
)
from kforge_script.tx.amounts import MAX_SOMPI
from kforge_script.tx.curve import is_schnorr_key
from kforge_script.tx.hashes import encode_outpoint
from kforge_script.tx.parts import SEQUENCE_MASK

# Channels of one program version always compile to the same bytes.
CHANNEL_PROGRAM = 1

# What each side adds to the pot, to pay its fees and to keep its last output minable.
RESERVE = kas("0.3")
# What a SETTLE costs the house. It comes out of the player's reserve, unless the two close.
SETTLEMENT_FEE = kas("0.005")
# The least that an ending leaves either side. A smaller output is too heavy in storage (KIP-9).
LEAST_OUTPUT = kas("0.1")
# The script multiplies amounts by up to 65,536, in signed numbers of 64 bits.
MAX_POT = (2**63 - 1) // OUTCOMES
MAX_INPUTS = 16

_BLANK_SIGNATURE = push(bytes(65))


@cache
def _template() -> Template:
    return Template.load("dice_channel")


def returns_at(edge_bps: int) -> int:
    """What a bet gives back on average, in 65,536ths of its stake."""
    return OUTCOMES * (BASIS_POINTS - edge_bps) // BASIS_POINTS


@dataclass(frozen=True)
class ChannelTerms:
    """`anchor` is the house's one input, and `inputs` are the player's. The player pays `fee`.

    `backing` is the house's part of the pot, and `most` is the most that one bet can gain. `grace`
    and `window` are in DAA score.
    """

    network: str
    anchor: Coin
    inputs: tuple[Coin, ...]
    fee: int
    player: bytes
    payee: ScriptPublicKey
    deposit: int
    backing: int
    most: int
    edge_bps: int
    grace: int
    window: int

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise RefusedError(f"these terms are unsafe: {fault}")

    def _fault(self) -> str | None:
        outpoints = {coin.outpoint for coin in self.spent}
        scripts = {coin.script for coin in self.inputs}
        rules = {
            "the house's input must be a Schnorr P2PK UTXO": self.anchor.script.kind == "pubkey",
            "each key must be a point on the curve": all(
                map(is_schnorr_key, (self.house, self.player))
            ),
            "the two sides must have different keys": self.house != self.player,
            f"the player must give 1 to {MAX_INPUTS} inputs": 0 < len(self.inputs) <= MAX_INPUTS,
            "no input may be given twice": len(outpoints) == len(self.inputs) + 1,
            "the player's inputs must be P2PK UTXOs": all(
                script.kind in ("pubkey", "pubkey-ecdsa") for script in scripts
            ),
            "the player's inputs and payee must not be the house's": self.anchor.script
            not in {*scripts, self.payee},
            "the payee must be a standard script": self.payee.kind is not None,
            "the deposit must be more than nothing": self.deposit > 0,
            "no amount may be negative": min(self.backing, self.most, self.fee) >= 0,
            f"the pot must be at most {format_kas(MAX_POT)}": max(self.pot, self.most) <= MAX_POT,
            "the inputs cannot hold more KAS than there is": sum(c.amount for c in self.spent)
            <= MAX_SOMPI,
            "the inputs must cover the funding": min(self._changes()) >= 0,
            "the edge must be from 0 to 9,999 basis points": 0 <= self.edge_bps < BASIS_POINTS,
            f"the grace and the window must be from 1 to {SEQUENCE_MASK:,}": all(
                0 < wait <= SEQUENCE_MASK for wait in (self.grace, self.window)
            ),
        }
        return next((rule for rule, holds in rules.items() if not holds), None)

    @property
    def house(self) -> bytes:
        return self.anchor.script.payload

    @property
    def spent(self) -> tuple[Coin, ...]:
        """The funding's inputs."""
        return (self.anchor, *self.inputs)

    @property
    def returns(self) -> int:
        return returns_at(self.edge_bps)

    @property
    def pot(self) -> int:
        return self.deposit + self.backing

    @property
    def amount(self) -> int:
        """What the funding puts in the channel's UTXO."""
        return self.pot + 2 * RESERVE

    @property
    def backed(self) -> int:
        """What a SETTLE shares out by the balance. The rest of the UTXO is the player's."""
        return self.pot + RESERVE + SETTLEMENT_FEE

    @property
    def least(self) -> int:
        """What a CLAIM must leave in the UTXO."""
        return self.backed + LEAST_OUTPUT

    @cached_property
    def id(self) -> bytes:
        """The anchor can be spent once, so no two funded channels share an id."""
        return blake3(self.preimage()).digest()

    def preimage(self) -> bytes:
        """A header, and then each part behind one byte of length."""
        numbers = (self.fee, self.deposit, self.backing, self.most, self.edge_bps)
        parts = [
            self.network.encode(),
            self.player,
            self.payee.prefixed,
            b"".join(n.to_bytes(8, "little") for n in (*numbers, self.grace, self.window)),
            *(
                encode_outpoint(c.outpoint) + c.amount.to_bytes(8, "little") + c.script.prefixed
                for c in self.spent
            ),
        ]
        header = b"KFORGE_DICE_CHANNEL_ID" + bytes([CHANNEL_PROGRAM])
        return header + b"".join(bytes([len(part)]) + part for part in parts)

    def covenant(self, floor: int = 0) -> Covenant:
        """Not kept, as a house holds thousands of channels and seldom needs a script."""
        return _template().compile(
            self.network,
            floor=floor,
            player=self.player,
            house=self.house,
            payee=self.payee,
            channel_id=self.id,
            pot=self.pot,
            backed=self.backed,
            least=self.least,
            most=self.most,
            returns=self.returns,
            grace=self.grace,
            window=self.window,
        )

    def _changes(self) -> tuple[int, int]:
        given = sum(coin.amount for coin in self.inputs)
        return (
            self.anchor.amount - self.backing - RESERVE,
            given - self.deposit - RESERVE - self.fee,
        )

    def funding(self) -> Transaction:
        """With blank signatures. Each side builds it, and so has checked every input and output."""
        changes = zip(self._changes(), (self.anchor.script, self.payee), strict=True)
        outputs = [Output(amount, script) for amount, script in changes if amount]
        draft = Transaction(
            tuple(
                Input(coin.outpoint, _BLANK_SIGNATURE, sig_op_count=1, coin=coin)
                for coin in self.spent
            ),
            (self.covenant().output(self.amount), *outputs),
        )
        return replace(draft, storage_mass=mass_of(draft).storage or 0)

    def to_dict(self) -> dict[str, Any]:
        return {
            "program": CHANNEL_PROGRAM,
            "network": self.network,
            "anchor": input_record(self.anchor, self.network),
            "inputs": [input_record(coin, self.network) for coin in self.inputs],
            "fee": self.fee,
            "player": self.player.hex(),
            "payee": str(Address.of(self.payee, self.network)),
            "deposit": self.deposit,
            "backing": self.backing,
            "most": self.most,
            "edgeBps": self.edge_bps,
            "grace": self.grace,
            "window": self.window,
        }

    @classmethod
    def read(cls, fields: Fields) -> Self:
        if (program := fields.integer("program")) != CHANNEL_PROGRAM:
            known = f"this kforge knows only {CHANNEL_PROGRAM}"
            raise InputError(f"the channel has program version {program}, and {known}")
        network = network_named(fields.text("network"))
        return cls(
            network,
            read_input(fields.child("anchor"), network),
            read_inputs(fields, network),
            fields.integer("fee"),
            fields.hex("player", 32),
            read_script(fields, "payee", network),
            *map(fields.integer, ("deposit", "backing", "most", "edgeBps", "grace", "window")),
        )


def input_record(coin: Coin, network: str) -> dict[str, Any]:
    address = str(Address.of(coin.script, network))
    return {"outpoint": str(coin.outpoint), "amount": coin.amount, "address": address}


def read_script(fields: Fields, name: str, network: str) -> ScriptPublicKey:
    return fields.parsed(name, lambda text: Address.parse(text, network)).script


def read_input(fields: Fields, network: str) -> Coin:
    script = read_script(fields, "address", network)
    return Coin(Outpoint.parse(fields.text("outpoint")), fields.integer("amount", 62), script)


def read_inputs(fields: Fields, network: str) -> tuple[Coin, ...]:
    return tuple(read_input(each, network) for each in fields.children("inputs", MAX_INPUTS))


def as_input(coin: Coin) -> Coin:
    """A UTXO with only what the terms say of it."""
    return Coin(coin.outpoint, coin.amount, coin.script)
