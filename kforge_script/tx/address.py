"""Addresses, and the networks that they belong to, as in kaspa-addresses' `bech32.rs`."""

import re
from dataclasses import dataclass
from typing import Self

from kforge_script.errors import InputError, RefusedError
from kforge_script.tx.parts import STANDARD_FORMS, ScriptKind, ScriptPublicKey

_PREFIXES = {"mainnet": "kaspa", "testnet": "kaspatest", "simnet": "kaspasim", "devnet": "kaspadev"}
_NETWORKS = {prefix: network for network, prefix in _PREFIXES.items()}
_VERSIONS: dict[ScriptKind, int] = {"pubkey": 0, "pubkey-ecdsa": 1, "script-hash": 8}
_KINDS = {version: kind for kind, version in _VERSIONS.items()}
_ALPHABET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_GENERATORS = (0x98F2BC8E61, 0x79B76D99E2, 0xF33E5FB3C4, 0xAE2EABE2A8, 0x1E4F43E470)
_CHECKSUM_DIGITS = 8


def network_named(name: str) -> str:
    """A network's name as nodes report it. `testnet` alone means testnet-10."""
    name = name.strip().lower()
    if name == "testnet":
        return "testnet-10"
    if name not in _PREFIXES and not re.fullmatch(r"testnet-[1-9][0-9]{0,2}", name):
        raise InputError(f"{name!r} is not a network; use mainnet, testnet-10, simnet or devnet")
    return name


def require_armed(network: str, arm_mainnet: bool) -> None:
    if network == "mainnet" and not arm_mainnet:
        raise RefusedError("mainnet is off until you pass --arm-mainnet; nothing here is audited")


def prefix_of(network: str) -> str:
    return _PREFIXES[network_named(network).partition("-")[0]]


def _digits(value: int, count: int) -> list[int]:
    return [value >> 5 * place & 31 for place in reversed(range(count))]


def _checksum(prefix: str, digits: list[int]) -> list[int]:
    state = 1
    for digit in [ord(letter) & 31 for letter in prefix] + [0, *digits] + [0] * _CHECKSUM_DIGITS:
        overflow, state = state >> 35, (state & 2**35 - 1) << 5 ^ digit
        for bit, generator in enumerate(_GENERATORS):
            if overflow >> bit & 1:
                state ^= generator
    return _digits(state ^ 1, _CHECKSUM_DIGITS)


@dataclass(frozen=True, slots=True, repr=False)
class Address:
    """A standard script, as one network writes it."""

    prefix: str
    script: ScriptPublicKey

    @classmethod
    def of(cls, script: ScriptPublicKey, network: str) -> Self:
        if script.kind is None:
            raise InputError("only a standard script has an address")
        return cls(prefix_of(network), script)

    @classmethod
    def parse(cls, text: str, network: str | None = None) -> Self:
        """Read an address, refusing one of any other network than that given."""
        # The text is never quoted back: it may be a private key pasted in the wrong place.
        prefix, _, body = text.strip().lower().partition(":")
        if prefix not in _NETWORKS:
            raise InputError("an address starts with kaspa:, kaspatest:, kaspasim: or kaspadev:")
        if stray := next((letter for letter in body if letter not in _ALPHABET), None):
            raise InputError(f"the address holds {stray!r}, which no address does")
        if len(body) not in (61, 63):
            raise InputError(f"an address has 61 or 63 characters after the colon, not {len(body)}")
        digits = [_ALPHABET.index(letter) for letter in body]
        digits, checksum = digits[:-_CHECKSUM_DIGITS], digits[-_CHECKSUM_DIGITS:]
        if checksum != _checksum(prefix, digits):
            raise InputError("the address fails its checksum, so a character is mistyped")
        size, padding = divmod(5 * len(digits), 8)
        value = sum(digit << 5 * place for place, digit in enumerate(reversed(digits)))
        data = (value >> padding).to_bytes(size)
        kind = _KINDS.get(data[0])
        if kind is None or STANDARD_FORMS[kind][1] != size - 1:
            raise InputError(
                f"the address has version {data[0]} and {size - 1} bytes: no such kind"
            )
        address = cls(prefix, ScriptPublicKey.standard(kind, data[1:]))
        return address.on(network) if network else address

    @property
    def network(self) -> str:
        """All testnets share one prefix, which reads as testnet-10."""
        return network_named(_NETWORKS[self.prefix])

    def on(self, network: str) -> Self:
        """This address, provided that it belongs to `network`."""
        if self.prefix != prefix_of(network):
            raise InputError(f"the address is for {_NETWORKS[self.prefix]}, not {network}")
        return self

    def __str__(self) -> str:
        data = bytes([_VERSIONS[self.script.kind or "pubkey"]]) + self.script.payload
        padding = -8 * len(data) % 5
        digits = _digits(int.from_bytes(data) << padding, (8 * len(data) + padding) // 5)
        digits += _checksum(self.prefix, digits)
        return f"{self.prefix}:{''.join(_ALPHABET[digit] for digit in digits)}"

    def __repr__(self) -> str:
        return f"Address({self})"
